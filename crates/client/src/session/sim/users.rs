//! The callers and watchers of a simulated session, and what they are promised.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::oneshot::{self, error::TryRecvError};
use znode_proto::jute;
use znode_proto::records::{ReadRequest, SetDataRequest, Stat};
use znode_proto::{EventType, OpCode, path};

use super::model::{Model, PATHS};
use super::world::World;
use crate::error::{ErrorKind, Fault, Outcome};
use crate::event::{Change, EventQueue, Notification};
use crate::session::{Call, Command, Reply, Role, Sink, Subscription, WatchKind};

/// Small, so that streams lag.
const STREAM_CAPACITY: usize = 6;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Ask {
    Get,
    Set,
    Watch(WatchKind),
}

enum Watcher {
    Once(oneshot::Receiver<Result<Change, Fault>>),
    Stream(Arc<EventQueue>),
}

struct User {
    ask: Ask,
    node: usize,
    waiting: Option<oneshot::Receiver<Reply>>,
    result: Option<Result<(), Fault>>,
    /// The zxid at which the server answered.
    served: Option<usize>,
    /// Whether it was dropped while its request was still in the queue.
    withdrawn: bool,
    watcher: Option<Watcher>,
    /// For a stream: the last zxid that it was told of, or `None` just after a gap.
    heard: Option<usize>,
    /// How many connections there had been when it was answered.
    connections: usize,
}

#[derive(Default)]
pub struct Users {
    users: Vec<User>,
    /// The newest zxid that any reply has shown.
    shown: usize,
}

/// The events that a watcher of this kind on this path is owed, after one zxid and up to another.
fn owed(
    model: &Model,
    kind: WatchKind,
    watched: &str,
    after: usize,
    until: usize,
) -> Vec<(usize, EventType, String)> {
    let hears = |event: EventType, path: &str| match kind {
        WatchKind::Data | WatchKind::Exist => path == watched && event != EventType::ChildrenChanged,
        WatchKind::Child => {
            path == watched && matches!(event, EventType::ChildrenChanged | EventType::Deleted)
        }
        WatchKind::Persistent => path == watched,
        WatchKind::Recursive => {
            event != EventType::ChildrenChanged && path::strip_root(path, watched).is_some()
        }
    };
    let events =
        (after + 1..=until).flat_map(|zxid| model.log[zxid].events.iter().map(move |event| (zxid, event)));
    events
        .filter(|(_, (event, path))| hears(*event, path))
        .map(|(zxid, (e, path))| (zxid, *e, (*path).into()))
        .collect()
}

impl Users {
    pub fn call(&mut self, world: &mut World, ask: Ask, node: usize, timeout: Option<Duration>) {
        let (path, id) = (PATHS[node], self.users.len() as i32);
        let mut watcher = None;
        let mut call = match ask {
            Ask::Get => Call::new(
                OpCode::GET_DATA,
                jute::to_vec(&ReadRequest { path, watch: false }).unwrap().into(),
                Role::Plain,
            ),
            Ask::Set => {
                let body = jute::to_vec(&SetDataRequest { path, data: None, version: id }).unwrap();
                Call::new(OpCode::SET_DATA, body.into(), Role::Plain)
            }
            Ask::Watch(kind) => {
                let sink = if kind >= WatchKind::Persistent {
                    let queue = Arc::new(EventQueue::new(STREAM_CAPACITY));
                    watcher = Some(Watcher::Stream(queue.clone()));
                    Sink::Stream { queue, renews: true }
                } else {
                    let (sender, receiver) = oneshot::channel();
                    watcher = Some(Watcher::Once(receiver));
                    Sink::Once(sender)
                };
                let (op, kind) = match kind {
                    WatchKind::Data => (OpCode::GET_DATA, kind),
                    WatchKind::Exist => (OpCode::EXISTS, WatchKind::Data),
                    WatchKind::Child => (OpCode::GET_CHILDREN2, kind),
                    _ => (OpCode::ADD_WATCH, kind),
                };
                Call::new(
                    op,
                    Default::default(),
                    Role::Watching(Box::new(Subscription { path: path.into(), kind, sink })),
                )
            }
        };
        let (reply, waiting) = oneshot::channel();
        (call.reply, call.deadline) = (Some(reply), timeout.map(|timeout| world.now + timeout));
        world.session.command(Command::Call(call), world.now);
        let waiting = Some(waiting);
        let (result, served, heard) = (None, None, None);
        self.users.push(User {
            ask,
            node,
            waiting,
            result,
            served,
            withdrawn: false,
            watcher,
            heard,
            connections: 0,
        });
    }

    /// Drops the call and the watcher of the user that is `back` from the newest.
    pub fn cancel(&mut self, world: &mut World, back: usize) {
        let Some(id) = self.users.len().checked_sub(back + 1) else { return };
        let user = &mut self.users[id];
        let is_own =
            |call: &Call| call.op == OpCode::SET_DATA && call.body.ends_with(&(id as i32).to_be_bytes());
        user.withdrawn |= world.session.queue.calls.iter().any(is_own);
        user.waiting = None;
        if let Some(watcher) = user.watcher.take() {
            match watcher {
                Watcher::Stream(queue) => queue.close(),
                Watcher::Once(receiver) => drop(receiver),
            }
            world.session.command(Command::Unwatch(PATHS[user.node].into()), world.now);
        }
    }

    pub fn cancel_all(&mut self, world: &mut World) {
        (0..self.users.len()).for_each(|back| self.cancel(world, back));
    }

    /// Takes the replies that have come, and checks the one-shot watches against them.
    pub fn observe(&mut self, world: &World) {
        for user in &mut self.users {
            let reply = match user.waiting.as_mut().map(|waiting| waiting.try_recv()) {
                None | Some(Err(TryRecvError::Empty)) => continue,
                Some(reply) => reply.expect("a call was dropped with no answer"),
            };
            (user.waiting, user.connections) = (None, world.model.connections.len());
            match &reply {
                Ok(body) => {
                    let stat: Stat = jute::from_slice(&body[body.len() - 68..]).unwrap();
                    assert_eq!(stat.mtime as usize, user.node, "a call got another's reply");
                    user.served = Some(stat.ctime as usize);
                }
                // This reply has no body to say when it was served. The node was missing at some time up to now.
                Err(fault) if fault.kind == ErrorKind::NoNode && user.ask == Ask::Watch(WatchKind::Exist) => {
                }
                Err(_) => user.watcher = None,
            }
            user.heard = user.served;
            user.result = Some(reply.map(drop));
            self.shown = self.shown.max(user.served.unwrap_or(0));
        }
        self.users
            .iter_mut()
            .filter(|user| user.result.is_some())
            .for_each(|user| user.check_once(world, self.shown));
    }

    /// Reads the streams to their ends, and checks that each has every event or a gap in its place.
    pub fn read_streams(&mut self, world: &World) {
        for user in self.users.iter_mut().filter(|user| user.result.is_some()) {
            let (Some(Watcher::Stream(queue)), Ask::Watch(kind)) = (&user.watcher, user.ask) else {
                continue;
            };
            let owed = |after, until| owed(&world.model, kind, PATHS[user.node], after, until);
            loop {
                match queue.poll_pop(None) {
                    Poll::Ready(Ok(Notification::Gap(_))) => user.heard = None,
                    // An event with no zxid is a late word on a change in the gap before it.
                    Poll::Ready(Ok(Notification::Event(event))) => {
                        let Some(zxid) = event.zxid().map(|zxid| zxid as usize) else { continue };
                        let expected = owed(user.heard.unwrap_or(zxid - 1), zxid);
                        assert_eq!(
                            expected,
                            [(zxid, event.kind(), event.path().to_owned())],
                            "a stream went wrong"
                        );
                        user.heard = Some(zxid);
                    }
                    Poll::Ready(Err(_)) => break user.watcher = None,
                    Poll::Pending => {
                        let heard = user.heard.unwrap_or(self.shown);
                        assert_eq!(owed(heard, self.shown), [], "a stream lost events");
                        break;
                    }
                }
            }
        }
    }

    /// Checks the whole history, once every call has had the time to end.
    pub fn check_history(&self, model: &Model) {
        let mut newest = 0;
        for (id, user) in self.users.iter().enumerate() {
            assert!(user.waiting.is_none(), "call {id} hangs");
            let applied = model.log.iter().filter(|txn| txn.call == Some(id as i32)).count();
            let allowed = match &user.result {
                _ if user.ask != Ask::Set || user.withdrawn => 0..=0,
                Some(Ok(())) => 1..=1,
                Some(Err(fault)) if fault.outcome != Outcome::Unknown => 0..=0,
                _ => 0..=1,
            };
            assert!(allowed.contains(&applied), "call {id} was applied {applied} times: {:?}", user.result);
            if let Some(served) = user.served {
                assert!(served >= newest, "call {id} went back in time");
                let is_later = |txn: &super::model::Txn| txn.call > Some(id as i32);
                assert!(!model.log[..=served].iter().any(is_later), "call {id} saw a later write");
                newest = served;
            }
        }
        assert!(model.log.iter().filter_map(|txn| txn.call).is_sorted(), "writes were reordered");
    }

    pub fn live_streams_heard(&self) -> impl Iterator<Item = Option<usize>> {
        self.users
            .iter()
            .filter(|user| matches!(user.watcher, Some(Watcher::Stream(_))))
            .map(|user| user.heard)
    }
}

impl User {
    fn check_once(&mut self, world: &World, shown: usize) {
        let (Some(Watcher::Once(receiver)), Ask::Watch(kind)) = (&mut self.watcher, self.ask) else { return };
        let model = &world.model;
        let owed = |after, until| owed(model, kind, PATHS[self.node], after, until);
        match (receiver.try_recv(), self.served) {
            (Err(TryRecvError::Closed), _) => panic!("a watch was dropped with no notice"),
            (Err(TryRecvError::Empty), Some(served)) => {
                return assert_eq!(owed(served, shown), [], "a watch was lost");
            }
            (Err(TryRecvError::Empty), None) => {
                // The node was missing. It must not have been shown since, as far as that can be told.
                let since = *self.heard.get_or_insert(model.log.len() - 1);
                let missed = if self.connections == model.connections.len() {
                    !owed(since, shown).is_empty()
                } else {
                    shown > since && model.exists(self.node, shown)
                };
                return assert!(!missed, "a watch for creation was lost");
            }
            (Ok(Ok(change)), Some(served)) => {
                let first =
                    owed(served, model.log.len() - 1).into_iter().next().expect("a watch fired for nothing");
                assert!(
                    change.zxid < 0 || (change.zxid as usize, change.kind) == (first.0, first.1),
                    "{change:?} {first:?}"
                );
            }
            (Ok(_), _) => {}
        }
        self.watcher = None;
    }
}
