//! A model ensemble: one log, servers that lag behind it, sessions, and watches per connection.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use znode_proto::jute::{Encode, Reader, Strings};
use znode_proto::multi::{Multi, MultiOp, MultiResult};
use znode_proto::records::*;
use znode_proto::{AddWatchMode, ErrorCode, EventType, OpCode, WatcherType, frame, path, xid};

use super::quorum::{Cut, Quorum, Trip};

pub const PATHS: [&str; 4] = ["/a", "/a/x", "/a/x/y", "/b"];
pub const TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Release {
    /// 3.4: no multiRead, no streams, no removal of watches.
    Old,
    /// 3.6 to 3.8: watch modes on one path overwrite each other.
    Overwriting,
    Current,
}

#[derive(Clone, Copy, Default)]
struct Node {
    exists: bool,
    mzxid: i64,
    pzxid: i64,
}

/// One transaction. Its zxid is its index in the log.
#[derive(Clone, Default)]
pub struct Txn {
    tree: [Node; PATHS.len()],
    pub events: Vec<(EventType, &'static str)>,
    /// The call that made it, if a client did.
    pub call: Option<i32>,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Mode {
    Once,
    Persistent,
    Recursive,
}

pub struct Connection {
    pub server: usize,
    pub inbound: Vec<u8>,
    pub outbound: VecDeque<u8>,
    pub closed: bool,
    session: Option<i64>,
    /// By whether the watch is in the table for children, its path and its mode.
    watches: BTreeSet<(bool, String, Mode)>,
}

pub struct Model {
    pub log: Vec<Txn>,
    /// The newest zxid that each server has applied.
    pub applied: [usize; 3],
    pub releases: [Release; 3],
    pub connections: Vec<Connection>,
    pub quorum: Quorum,
}

fn index(path: &str) -> usize {
    PATHS.iter().position(|known| *known == path).expect("a path of the model")
}

impl Connection {
    pub fn has_watches(&self) -> bool {
        !self.watches.is_empty()
    }

    fn send(&mut self, header: &impl Encode, body: &impl Encode) {
        let mut bytes = Vec::new();
        frame::write(&mut bytes, header, body).unwrap();
        self.outbound.extend(bytes);
    }

    fn notify(&mut self, kind: EventType, path: &str, zxid: i64) {
        let event = WatcherEvent { kind: kind.code(), state: 3, path: Some(path) };
        self.send(&ReplyHeader { xid: xid::EVENT, zxid, error: ErrorCode::OK }, &event);
    }

    fn watch(&mut self, release: Release, children: bool, path: &str, mode: Mode) {
        if release == Release::Overwriting {
            self.watches.retain(|watch| (watch.0, &*watch.1) != (children, path));
        }
        self.watches.insert((children, path.to_owned(), mode));
    }

    fn watch_stream(&mut self, release: Release, path: &str, mode: Mode) {
        self.watch(release, false, path, mode);
        if mode == Mode::Persistent || release == Release::Overwriting {
            self.watch(release, true, path, mode);
        }
    }

    fn trigger(&mut self, kind: EventType, path: &str, zxid: i64) {
        let mut matched = false;
        self.watches.retain(|(children, watched, mode)| {
            let in_table = kind == EventType::Deleted || *children == (kind == EventType::ChildrenChanged);
            let hit = in_table
                && match mode {
                    Mode::Recursive => {
                        kind != EventType::ChildrenChanged && path::strip_root(path, watched).is_some()
                    }
                    _ => watched == path,
                };
            matched |= hit;
            !(hit && *mode == Mode::Once)
        });
        if matched {
            self.notify(kind, path, zxid);
        }
    }
}

impl Model {
    pub fn new(releases: [Release; 3], leader: usize, now: Instant) -> Self {
        let (log, quorum) = (vec![Txn::default()], Quorum::new(leader, now));
        let mut model = Model { log, applied: [0; 3], releases, connections: Vec::new(), quorum };
        for node in [0, 1, 3] {
            model.write(node, false, None);
        }
        model
    }

    pub fn exists(&self, node: usize, zxid: usize) -> bool {
        self.log[zxid].tree[node].exists
    }

    /// Sets a node, creates it if it is missing, or with `delete` deletes it, as far as the tree allows.
    pub fn write(&mut self, node: usize, delete: bool, call: Option<i32>) {
        let zxid = self.log.len() as i64;
        let mut tree = self.log[self.log.len() - 1].tree;
        let parent = path::parent(PATHS[node]).filter(|parent| *parent != "/").map(index);
        let has_child =
            (0..PATHS.len()).any(|n| tree[n].exists && path::parent(PATHS[n]) == Some(PATHS[node]));
        let kind = match (tree[node].exists, delete) {
            (true, true) if !has_child => Some(EventType::Deleted),
            (true, _) => Some(EventType::DataChanged),
            (false, _) => parent.is_none_or(|parent| tree[parent].exists).then_some(EventType::Created),
        };
        let mut events = Vec::from_iter(kind.map(|kind| (kind, PATHS[node])));
        match kind {
            Some(EventType::DataChanged) => tree[node].mzxid = zxid,
            Some(kind) => {
                tree[node] = Node { exists: kind == EventType::Created, mzxid: zxid, pzxid: zxid };
                if let Some(parent) = parent {
                    tree[parent].pzxid = zxid;
                    events.push((EventType::ChildrenChanged, PATHS[parent]));
                }
            }
            None => {}
        }
        self.log.push(Txn { tree, events, call });
    }

    pub fn catch_up(&mut self, server: usize) {
        for zxid in self.applied[server] + 1..self.log.len() {
            for connection in self.connections.iter_mut().filter(|c| c.server == server && !c.closed) {
                for (kind, path) in &self.log[zxid].events {
                    connection.trigger(*kind, path, zxid as i64);
                }
            }
        }
        self.applied[server] = self.log.len() - 1;
    }

    pub fn accept(&mut self, server: usize) -> usize {
        let (inbound, outbound, watches) = Default::default();
        self.connections.push(Connection {
            server,
            inbound,
            outbound,
            closed: false,
            session: None,
            watches,
        });
        self.connections.len() - 1
    }

    pub fn end_session(&mut self, id: i64) {
        self.quorum.sessions[id as usize - 1] = None;
        self.close_connections(id);
    }

    fn close_connections(&mut self, session: i64) {
        let hears = |c: &&mut Connection| c.session == Some(session) && Some(c.server) != self.quorum.deposed;
        self.connections.iter_mut().filter(hears).for_each(|c| c.closed = true);
    }

    /// Does what the leader does when time has passed.
    pub fn tick(&mut self, now: Instant) {
        for id in 1..=self.quorum.sessions.len() {
            if self.quorum.sessions[id - 1].is_some_and(|heard| now >= heard + TIMEOUT) {
                self.end_session(id as i64);
            }
        }
        self.quorum.ping_if_due(now);
    }

    /// The followers elect a new leader, and drop their clients for that. The old leader hears nothing.
    pub fn depose_leader(&mut self, now: Instant) {
        let old = self.quorum.leader;
        self.connections.iter_mut().filter(|c| c.server != old).for_each(|c| c.closed = true);
        self.quorum.depose(now);
    }

    /// Mends the links between the members. A deposed leader finds out, and drops its clients.
    pub fn reunite(&mut self, now: Instant) {
        let deposed = self.quorum.deposed.take();
        self.connections.iter_mut().filter(|c| Some(c.server) == deposed).for_each(|c| c.closed = true);
        (0..3).for_each(|member| self.quorum.cut(member, Cut::default(), now));
    }

    /// Handles the next request of a connection, and returns whether it could.
    pub fn serve(&mut self, at: usize, now: Instant) -> bool {
        let connection = &mut self.connections[at];
        if connection.closed {
            return false;
        }
        if connection.inbound == b"srvr" {
            connection.outbound.extend(format!("Zxid: {:#x}\n", self.applied[connection.server]).bytes());
            connection.closed = true;
            return true;
        }
        let Some((payload, _)) = frame::split(&connection.inbound, usize::MAX).unwrap() else { return false };
        let (payload, server, session) = (payload.to_vec(), connection.server, connection.session);
        let mut input = Reader::new(&payload);
        let trip = match session {
            None => match input.clone().read::<ConnectRequest>().unwrap() {
                request if request.last_zxid_seen > self.applied[server] as i64 => {
                    connection.closed = true;
                    return true;
                }
                ConnectRequest { session_id: 0, .. } => Some(Trip::Commit),
                ConnectRequest { session_id, .. } => Some(Trip::Resume(session_id)),
            },
            Some(id) => {
                if !self.quorum.is_forwarded(at) {
                    self.quorum.touch(server, id, now);
                }
                match input.clone().read::<RequestHeader>().unwrap().op {
                    OpCode::SYNC => Some(Trip::Sync),
                    op if op.is_write() || op == OpCode::CLOSE_SESSION => Some(Trip::Commit),
                    _ => None,
                }
            }
        };
        if trip.is_some_and(|trip| !self.quorum.forward(server, at, trip, now)) {
            return false;
        }
        connection.inbound.drain(..frame::PREFIX_LEN + payload.len());
        match session {
            None => self.greet(at, input.read().unwrap(), now),
            Some(id) => self.request(at, id, input.read().unwrap(), input),
        }
        true
    }

    fn greet(&mut self, at: usize, request: ConnectRequest<'_>, now: Instant) {
        let mut id = request.session_id;
        if id == 0 {
            self.quorum.sessions.push(Some(now));
            id = self.quorum.sessions.len() as i64;
        }
        let is_live = self.quorum.sessions[id as usize - 1].is_some();
        self.close_connections(id);
        let (timeout, session_id) = if is_live { (TIMEOUT.as_millis() as i32, id) } else { (0, 0) };
        let connection = &mut self.connections[at];
        connection.send(
            &ConnectResponse { protocol_version: 0, timeout, session_id, password: Some(&[7; 16]) },
            &false,
        );
        (connection.session, connection.closed) = (Some(id), !is_live);
    }

    /// A stat that says which node was read, in `mtime`, and at which zxid, in `ctime`.
    fn stat(&self, server: usize, path: &str) -> Stat {
        Stat { ctime: self.applied[server] as i64, mtime: index(path) as i64, ..Stat::default() }
    }

    fn request(&mut self, at: usize, session: i64, header: RequestHeader, mut input: Reader<'_>) {
        let server = self.connections[at].server;
        let release = self.releases[server];
        let tree = self.log[self.applied[server]].tree;
        let mut error = ErrorCode::OK;
        let mut body = Vec::new();
        match header.op {
            op if release == Release::Old && op.since() > (3, 4) => {
                let refusal = ReplyHeader { xid: header.xid, zxid: -1, error: ErrorCode::UNIMPLEMENTED };
                self.connections[at].send(&refusal, &());
                self.connections[at].closed = true;
                return;
            }
            OpCode::PING => {}
            OpCode::SYNC => self.catch_up(server),
            // The only multi here is the session's own, which changes nothing.
            OpCode::MULTI => {
                self.log.push(Txn { tree: self.log[self.log.len() - 1].tree, ..Txn::default() });
                (0..3).for_each(|member| self.catch_up(member));
                Multi(vec![MultiResult::Checked(())]).encode(&mut body);
            }
            OpCode::CLOSE_SESSION => self.end_session(session),
            OpCode::SET_DATA => {
                let request: SetDataRequest = input.read().unwrap();
                self.write(index(request.path), false, Some(request.version));
                self.catch_up(server);
                self.stat(server, request.path).encode(&mut body);
            }
            OpCode::GET_DATA | OpCode::EXISTS | OpCode::GET_CHILDREN | OpCode::GET_CHILDREN2 => {
                let ReadRequest { path, watch } = input.read().unwrap();
                let exists = tree[index(path)].exists;
                if watch && (exists || header.op == OpCode::EXISTS) {
                    let children = matches!(header.op, OpCode::GET_CHILDREN | OpCode::GET_CHILDREN2);
                    self.connections[at].watch(release, children, path, Mode::Once);
                }
                error = if exists { ErrorCode::OK } else { ErrorCode::NO_NODE };
                GetDataResponse { data: None, stat: self.stat(server, path) }.encode(&mut body);
            }
            OpCode::MULTI_READ => {
                let read = |op| match op {
                    MultiOp::GetData(ReadRequest { path, .. }) if tree[index(path)].exists => {
                        MultiResult::Data(GetDataResponse { data: None, stat: self.stat(server, path) })
                    }
                    _ => MultiResult::Failed(ErrorCode::NO_NODE),
                };
                Multi(input.read::<Multi<MultiOp>>().unwrap().0.into_iter().map(read).collect())
                    .encode(&mut body);
            }
            OpCode::ADD_WATCH => {
                let AddWatchRequest { path, mode } = input.read().unwrap();
                let mode = if mode == AddWatchMode::Recursive { Mode::Recursive } else { Mode::Persistent };
                self.connections[at].watch_stream(release, path, mode);
                self.stat(server, path).encode(&mut body);
            }
            OpCode::REMOVE_WATCHES => {
                let WatchesRequest { path, kind } = input.read().unwrap();
                self.connections[at].watches.retain(|(children, watched, mode)| {
                    let is_named = *children == (kind == WatcherType::Children)
                        && (*mode == Mode::Once || release == Release::Overwriting);
                    watched != path || !(kind == WatcherType::Any || is_named)
                });
            }
            OpCode::SET_WATCHES | OpCode::SET_WATCHES2 => self.set_watches(at, &tree, input),
            op => panic!("the model has no {op}"),
        }
        let zxid = self.applied[server] as i64;
        self.connections[at].send(&ReplyHeader { xid: header.xid, zxid, error }, &frame::Raw(&body));
    }

    fn set_watches(&mut self, at: usize, tree: &[Node], mut input: Reader<'_>) {
        use EventType::{ChildrenChanged, Created, DataChanged, Deleted};
        let connection = &mut self.connections[at];
        let release = self.releases[connection.server];
        let SetWatchesRequest { relative_zxid, data, exist, child } = input.read().unwrap();
        for (list, paths) in [data, exist, child].iter().enumerate() {
            for path in paths {
                let node = tree[index(path)];
                let missed = match list {
                    1 => node.exists.then_some(Created),
                    _ if !node.exists => Some(Deleted),
                    0 => (node.mzxid > relative_zxid).then_some(DataChanged),
                    _ => (node.pzxid > relative_zxid).then_some(ChildrenChanged),
                };
                match missed {
                    Some(kind) => connection.notify(kind, path, -1),
                    None => connection.watch(release, list == 2, path, Mode::Once),
                }
            }
        }
        for mode in [Mode::Persistent, Mode::Recursive] {
            for path in &input.read::<Strings>().unwrap_or_default() {
                connection.watch_stream(release, path, mode);
            }
        }
    }
}
