//! What watches report. The session makes these, and users receive them.

mod queue;

use std::fmt;
use std::sync::Arc;

use znode_proto::EventType;

pub(crate) use self::queue::EventQueue;
#[cfg(doc)]
use crate::WatchStream;

/// A change to a watched node.
#[derive(Clone)]
pub struct Event {
    change: Change,
    server_path: Arc<str>,
    chroot_len: usize,
}

/// An event without its path.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Change {
    pub kind: EventType,
    /// Negative if the server does not say.
    pub zxid: i64,
}

impl Event {
    pub(crate) fn new(change: Change, server_path: Arc<str>) -> Self {
        Event { change, server_path, chroot_len: 0 }
    }

    /// Makes it the event of a handle whose chroot has this many bytes.
    pub(crate) fn set_chroot(&mut self, len: usize) {
        self.chroot_len = len;
    }

    /// What happened.
    pub fn kind(&self) -> EventType {
        self.change.kind
    }

    /// The node, as seen from the chroot of the handle that set the watch.
    pub fn path(&self) -> &str {
        user_path(&self.server_path, self.chroot_len)
    }

    /// The transaction that made the change. Servers give it from 3.9, except for a change that
    /// happened during a disconnect. The events of one multi share it.
    pub fn zxid(&self) -> Option<i64> {
        Some(self.change.zxid).filter(|zxid| *zxid > 0)
    }
}

pub(crate) fn user_path(server_path: &str, chroot_len: usize) -> &str {
    server_path.get(chroot_len..).filter(|path| !path.is_empty()).unwrap_or("/")
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        self.change == other.change && self.path() == other.path()
    }
}

impl Eq for Event {}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Event");
        out.field("kind", &self.kind()).field("path", &self.path()).field("zxid", &self.zxid()).finish()
    }
}

/// Why a [`WatchStream`] may have missed changes.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum Gap {
    /// The stream was read too slowly, and more than
    /// [`watch_capacity`](crate::Builder::watch_capacity) events piled up.
    Lagged,
    /// The connection was down. The server does not replay what happened meanwhile.
    Reconnected,
    /// The session expired, and the client carries on in a new one.
    NewSession,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Gap::Lagged => "the events were read too slowly",
            Gap::Reconnected => "the connection was lost",
            Gap::NewSession => "the session expired",
        })
    }
}

/// An item of a [`WatchStream`].
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Notification {
    /// A change.
    Event(Event),
    /// Changes may be missing here. Read again what you depend on: the stream reports all that
    /// happens after that read, or marks another gap.
    Gap(Gap),
}
