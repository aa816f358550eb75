//! Who watches which server path, and what the server holds for them.
//!
//! Before 3.9, watch modes on one path overwrite each other on the server. So a path that has a stream
//! gets exactly one mode there, the widest that was asked for, and its other watchers are served from
//! that mode's events. A recursive watch has no children-changed event, so that one is derived from the
//! creations and deletions directly below.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;
use tokio::sync::oneshot;
use znode_proto::jute::{self, Encode};
use znode_proto::records::{AddWatchRequest, ReadRequest, WatchesRequest};
use znode_proto::{AddWatchMode, EventType, OpCode, WatcherType, path};

use super::restore::Restorer;
use crate::error::Fault;
use crate::event::{Change, Event, EventQueue, Gap, Notification};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum WatchKind {
    Data,
    /// On a node that was missing.
    Exist,
    Child,
    Persistent,
    Recursive,
}

pub(crate) enum Sink {
    Once(oneshot::Sender<Result<Change, Fault>>),
    Stream {
        queue: Arc<EventQueue>,
        /// Whether it goes on in a new session.
        renews: bool,
    },
}

/// A watch that has been asked for.
pub(crate) struct Subscription {
    pub path: Arc<str>,
    pub kind: WatchKind,
    pub sink: Sink,
}

struct Watcher {
    kind: WatchKind,
    sink: Sink,
}

impl Watcher {
    fn is_gone(&self) -> bool {
        match &self.sink {
            Sink::Once(sender) => sender.is_closed(),
            Sink::Stream { queue, .. } => queue.is_closed(),
        }
    }
}

#[derive(Default)]
struct Entry {
    watchers: SmallVec<[Watcher; 1]>,
    server: OnServer,
}

/// What this connection has on the server for one path.
#[derive(Default)]
struct OnServer {
    /// Unanswered requests that set a watch, and whether one is for a stream.
    pending: u32,
    adding_stream: bool,
    mode: Option<AddWatchMode>,
    data: bool,
    child: bool,
    /// Whether the child watch must be set again, as adding a recursive watch may have replaced it.
    lost_child: bool,
    is_stale: bool,
}

impl Entry {
    fn has(&self, kind: WatchKind) -> bool {
        self.watchers.iter().any(|watcher| watcher.kind == kind)
    }

    /// Whether a one-shot watcher of this kind needs a watch of its own on the server. A real child
    /// watch beside a recursive one is safe, and also reports children that this client may not read.
    fn needs_own_watch(&self, kind: WatchKind) -> bool {
        match self.server.mode {
            None => true,
            Some(mode) => mode == AddWatchMode::Recursive && kind == WatchKind::Child,
        }
    }

    /// Which of the server's watches nobody wants any more.
    fn surplus(&self) -> Option<WatcherType> {
        let OnServer { mode, data, child, .. } = self.server;
        if self.watchers.is_empty() {
            (mode.is_some() || data || child).then_some(WatcherType::Any)
        } else if mode.is_some() {
            // Removing anything else would damage the mode that serves the remaining watchers.
            None
        } else if child && !self.has(WatchKind::Child) {
            Some(WatcherType::Children)
        } else {
            (data && !self.has(WatchKind::Data) && !self.has(WatchKind::Exist)).then_some(WatcherType::Data)
        }
    }

    /// Tells each watcher whose kind `hears` the change. Returns whether that used up any.
    fn deliver(
        &mut self,
        change: Change,
        path: &mut LazyPath<'_>,
        hears: impl Fn(WatchKind) -> bool,
    ) -> bool {
        let before = self.watchers.len();
        let mut index = 0;
        while let Some(watcher) = self.watchers.get(index) {
            match &watcher.sink {
                _ if !hears(watcher.kind) => index += 1,
                Sink::Stream { queue, .. } => {
                    queue.push(Notification::Event(Event::new(change, path.shared())));
                    index += 1;
                }
                Sink::Once(_) => {
                    if let Sink::Once(sender) = self.watchers.swap_remove(index).sink {
                        _ = sender.send(Ok(change));
                    }
                }
            }
        }
        self.watchers.len() < before
    }
}

/// An event's path, copied only if a stream wants it, and then only once.
struct LazyPath<'a>(&'a str, Option<Arc<str>>);

impl LazyPath<'_> {
    fn shared(&mut self) -> Arc<str> {
        self.1.get_or_insert_with(|| self.0.into()).clone()
    }
}

#[derive(Default)]
pub(super) struct Registry {
    /// Dense, so that a reconnect reads it straight through, and its index is small enough to stay cached.
    entries: IndexMap<Arc<str>, Entry, RandomState>,
    /// Paths whose watches on the server may need changing.
    stale_paths: VecDeque<Arc<str>>,
    /// False only if no path has a recursive watch, which spares looking at an event's ancestors.
    may_have_recursive: bool,
}

fn encoded(record: &impl Encode) -> Bytes {
    // Paths were checked against the request limit, which is below jute's own.
    jute::to_vec(record).unwrap_or_default().into()
}

/// The request for a subscription.
pub(super) enum WatchRequest<'a> {
    Read(ReadRequest<'a>),
    Add(AddWatchRequest<'a>),
}

impl Registry {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The request that sets this watch, or `None` until the path's earlier requests are answered:
    /// which request it takes depends on whether they succeed.
    pub fn admit<'a>(&mut self, subscription: &'a Subscription) -> Option<WatchRequest<'a>> {
        let Subscription { path, kind, .. } = subscription;
        let entry = self.entries.entry(path.clone()).or_default();
        let is_stream = *kind >= WatchKind::Persistent;
        if entry.server.adding_stream || (is_stream && entry.server.pending > 0) {
            return None;
        }
        entry.server.pending += 1;
        entry.server.adding_stream = is_stream;
        Some(if is_stream {
            WatchRequest::Add(AddWatchRequest { path, mode: widest(entry.server.mode, *kind) })
        } else {
            WatchRequest::Read(ReadRequest { path, watch: entry.needs_own_watch(*kind) })
        })
    }

    /// Takes the answer to an admitted request: the kind of watch that it set, if any.
    pub fn settle(&mut self, subscription: Subscription, set: Option<WatchKind>, is_awaited: bool) {
        let Subscription { path, sink, .. } = subscription;
        let Some((at, _, entry)) = self.entries.get_full_mut(&path) else { return };
        entry.server.pending = entry.server.pending.saturating_sub(1);
        entry.server.adding_stream = false;
        if let Some(kind) = set {
            let has_own = entry.needs_own_watch(kind);
            match kind {
                WatchKind::Data | WatchKind::Exist => entry.server.data |= has_own,
                WatchKind::Child => entry.server.child |= has_own,
                WatchKind::Persistent | WatchKind::Recursive => {
                    let mode = widest(entry.server.mode, kind);
                    entry.server.mode = Some(mode);
                    entry.server.lost_child = mode == AddWatchMode::Recursive && entry.has(WatchKind::Child);
                    self.may_have_recursive |= mode == AddWatchMode::Recursive;
                }
            }
            let watcher = Watcher { kind, sink };
            if is_awaited && !watcher.is_gone() {
                entry.watchers.push(watcher);
            }
        }
        self.tidy(at);
    }

    /// Forgets the dropped watchers of a path.
    pub fn prune(&mut self, path: &str) {
        if let Some((at, _, entry)) = self.entries.get_full_mut(path) {
            entry.watchers.retain(|watcher| !watcher.is_gone());
            self.tidy(at);
        }
    }

    /// Drops the entry at an index if it is of no more use, or notes that the server must be told something.
    fn tidy(&mut self, at: usize) {
        let Some((path, entry)) = self.entries.get_index_mut(at) else { return };
        if entry.server.pending > 0 || entry.server.is_stale {
            return;
        }
        if entry.surplus().is_some() || entry.server.lost_child {
            entry.server.is_stale = true;
            self.stale_paths.push_back(path.clone());
        } else if entry.watchers.is_empty() {
            self.entries.swap_remove_index(at);
            if self.entries.is_empty() && self.entries.capacity() > 4096 {
                *self = Registry::default();
            }
        }
    }

    /// The next request that brings the server's watches in line. It must be sent before any other.
    pub fn next_correction(&mut self) -> Option<(OpCode, Bytes)> {
        while let Some(path) = self.stale_paths.pop_front() {
            let Some((at, _, entry)) = self.entries.get_full_mut(&path) else { continue };
            entry.server.is_stale = false;
            let mut request = None;
            if entry.server.pending > 0 {
                continue;
            } else if let Some(kind) = entry.surplus() {
                match kind {
                    WatcherType::Children => entry.server.child = false,
                    WatcherType::Data => entry.server.data = false,
                    _ => entry.server = OnServer::default(),
                }
                request = Some((OpCode::REMOVE_WATCHES, encoded(&WatchesRequest { path: &path, kind })));
            } else if std::mem::take(&mut entry.server.lost_child) && entry.has(WatchKind::Child) {
                request = Some((OpCode::GET_CHILDREN, encoded(&ReadRequest { path: &path, watch: true })));
            }
            self.tidy(at);
            if request.is_some() {
                return request;
            }
        }
        None
    }

    /// Hands one event from the server to everyone whose watch it matches.
    pub fn fire(&mut self, change: Change, event_path: &str) {
        use WatchKind::{Child, Persistent, Recursive};
        let mut path = LazyPath(event_path, None);
        let for_data = change.kind != EventType::ChildrenChanged;
        let for_child = matches!(change.kind, EventType::ChildrenChanged | EventType::Deleted);
        if let Some((at, _, entry)) = self.entries.get_full_mut(event_path) {
            let is_recursive = entry.server.mode == Some(AddWatchMode::Recursive);
            entry.server.data &= !for_data;
            entry.server.child &= !for_child;
            entry.deliver(change, &mut path, |kind| match kind {
                Child => for_child,
                Persistent => for_data || !is_recursive,
                _ => for_data,
            });
            if entry.watchers.is_empty() {
                self.tidy(at);
            }
        }
        if !self.may_have_recursive || !for_data {
            return;
        }
        let mut changes_children = change.kind != EventType::DataChanged;
        for ancestor in std::iter::successors(path::parent(event_path), |path| path::parent(path)) {
            let is_parent = std::mem::take(&mut changes_children);
            let Some((at, _, entry)) = self.entries.get_full_mut(ancestor) else { continue };
            entry.deliver(change, &mut path, |kind| kind == Recursive);
            if is_parent && entry.server.mode == Some(AddWatchMode::Recursive) {
                let derived = Change { kind: EventType::ChildrenChanged, ..change };
                if entry.deliver(derived, &mut LazyPath(ancestor, None), |kind| {
                    matches!(kind, Child | Persistent)
                }) {
                    self.tidy(at);
                }
            }
        }
    }

    /// The server forgets a connection's watches with it.
    pub fn disconnected(&mut self) {
        self.stale_paths.clear();
        self.may_have_recursive = false;
        self.entries.retain(|_, entry| {
            entry.server = OnServer::default();
            !entry.watchers.is_empty()
        });
    }

    /// Lists every watch for a new connection, and marks the gap in each stream.
    pub fn restore(&mut self, restorer: &mut Restorer, gap: Gap) {
        for (path, entry) in &mut self.entries {
            let mut listed = [false; 3];
            for Watcher { kind, sink } in &entry.watchers {
                match sink {
                    Sink::Stream { queue, .. } => {
                        queue.push(Notification::Gap(gap));
                        entry.server.mode = Some(widest(entry.server.mode, *kind));
                    }
                    // Beside a stream too: only these lists make the server report what was missed.
                    Sink::Once(_) => {
                        if listed.get_mut(*kind as usize).is_some_and(|seen| !std::mem::replace(seen, true)) {
                            restorer.add(*kind, path);
                        }
                    }
                }
            }
            let [data, exist, child] = listed;
            (entry.server.data, entry.server.child) = (data || exist, child);
            match entry.server.mode {
                None => {}
                Some(AddWatchMode::Recursive) => {
                    restorer.add(WatchKind::Recursive, path);
                    self.may_have_recursive = true;
                    (entry.server.lost_child, entry.server.is_stale) = (child, child);
                    self.stale_paths.extend(child.then(|| path.clone()));
                }
                Some(_) => restorer.add(WatchKind::Persistent, path),
            }
        }
    }

    /// Ends the watchers that `ends` picks. Call it only while the server holds no watches.
    pub fn end(&mut self, fault: &Fault, ends: impl Fn(&Sink) -> bool) {
        self.entries.retain(|_, entry| {
            for watcher in std::mem::take(&mut entry.watchers) {
                match watcher.sink {
                    ref sink if !ends(sink) => entry.watchers.push(watcher),
                    Sink::Once(sender) => _ = sender.send(Err(fault.clone())),
                    Sink::Stream { queue, .. } => queue.end(fault.clone()),
                }
            }
            !entry.watchers.is_empty()
        });
    }
}

fn widest(held: Option<AddWatchMode>, kind: WatchKind) -> AddWatchMode {
    if kind == WatchKind::Recursive {
        AddWatchMode::Recursive
    } else {
        held.unwrap_or(AddWatchMode::Persistent)
    }
}
