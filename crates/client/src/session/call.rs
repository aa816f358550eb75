//! What handles ask of the session.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tokio::sync::oneshot;
use znode_proto::multi::{Multi, MultiOp};
use znode_proto::records::{PathRecord, VersionRequest};
use znode_proto::{ANY_VERSION, OpCode, jute};

use super::lease::Reach;
use super::merge::MergeSlot;
use super::registry::Subscription;
use crate::Host;
use crate::error::{Fault, Outcome};

/// A reply's body, which the caller decodes.
pub(crate) type Reply = Result<Bytes, Fault>;

pub(crate) enum Command {
    Call(Call),
    /// Takes the place of the call that was [`Role::Granted`], or gives that place up.
    Fill(Option<Call>),
    /// A watcher of this server path was dropped.
    Unwatch(Arc<str>),
    SetHosts(Vec<Host>),
    /// A [`SessionLease`](crate::SessionLease) of the session with this id was made, or dropped.
    AddLease(i64),
    DropLease(i64),
    /// Finishes the calls made so far, and then ends the client.
    Leave {
        keep_session: bool,
        done: Option<oneshot::Sender<Reply>>,
    },
}

pub(crate) enum Role {
    Plain,
    /// Sets a watch. The session encodes the request, as it depends on the path's other watches.
    Watching(Box<Subscription>),
    /// Holds the place of a large request for which the queue has no room. It is answered when it
    /// reaches the front.
    Reserved,
    /// That place, until [`Command::Fill`] arrives.
    Granted,
    /// Restores watches on this connection.
    Restore,
    /// Brings this connection's server up to date, ahead of all calls.
    CatchUp,
    /// A step of the renewal of the lease.
    Heartbeat,
    /// Other upkeep of this connection, which nobody waits for.
    Internal,
}

pub(crate) struct Call {
    pub op: OpCode,
    pub body: Bytes,
    pub role: Role,
    pub reply: Option<oneshot::Sender<Reply>>,
    pub deadline: Option<Instant>,
    /// The only session in which it may be sent; 0 for any.
    pub pin: i64,
    /// How many connections it has been lost with.
    pub losses: u8,
    /// Whether its caller has said that the node is small.
    pub is_small: bool,
    pub merge_slot: MergeSlot,
}

impl Call {
    #[inline]
    pub fn new(op: OpCode, body: Bytes, role: Role) -> Self {
        Call {
            op,
            body,
            role,
            reply: None,
            deadline: None,
            pin: 0,
            losses: 0,
            is_small: false,
            merge_slot: MergeSlot::default(),
        }
    }

    /// A request that changes nothing: a transaction if it must reach a quorum, and otherwise a sync.
    pub(super) fn round_trip(reach: Reach, role: Role) -> Self {
        let (op, body) = if reach == Reach::Quorum {
            // It is a transaction even if an ACL fails the check.
            let check = MultiOp::Check(VersionRequest { path: "/", version: ANY_VERSION });
            (OpCode::MULTI, jute::to_vec(&Multi(vec![check])))
        } else {
            (OpCode::SYNC, jute::to_vec(&PathRecord { path: "/" }))
        };
        Call::new(op, body.unwrap_or_default().into(), role)
    }

    /// Whether it means nothing on another connection.
    pub fn is_upkeep(&self) -> bool {
        matches!(self.role, Role::Restore | Role::CatchUp | Role::Heartbeat | Role::Internal)
    }

    /// Whether its caller has gone, or has been answered.
    #[inline]
    pub fn is_abandoned(&self) -> bool {
        match &self.reply {
            Some(reply) => reply.is_closed(),
            None => !self.is_upkeep() && !matches!(self.role, Role::Granted),
        }
    }

    #[inline]
    pub fn is_late(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }

    /// Answers the caller, and returns whether one was there.
    #[inline]
    pub fn answer(&mut self, reply: Reply) -> bool {
        self.deadline = None;
        self.reply.take().is_some_and(|sender| sender.send(reply).is_ok())
    }

    /// Fails a call that waits in the queue.
    pub fn fail_queued(&mut self, fault: &Fault) {
        let outcome = if self.losses == 0 { Outcome::NotSent } else { Outcome::Unknown };
        self.answer(Err(fault.with_outcome(outcome)));
    }
}
