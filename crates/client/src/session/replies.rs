//! Matches what the server sends to requests and watchers.

use std::sync::atomic::Ordering;
use std::time::Instant;

use bytes::{Buf, Bytes};
use znode_proto::jute::{self, DecodeError, Encode, Reader};
use znode_proto::records::{MultiHeader, ReplyHeader, WatcherEvent};
use znode_proto::{ErrorCode, EventType, OpCode, multi, xid};

use super::describe::MAX_DESCRIPTION;
use super::frames::Frame;
use super::lease::{Answer, Reach};
use super::pipeline::Flight;
use super::{Call, Phase, Purpose, Reply, Role, Session, WatchKind};
use crate::error::{ErrorKind, Fault, Outcome};
use crate::event::Change;

/// Why the connection cannot be used any further.
pub(super) struct Broken(pub String);

impl From<DecodeError> for Broken {
    fn from(error: DecodeError) -> Self {
        Broken(format!("the server sent a malformed frame: {error}"))
    }
}

/// A reply's body, or the length of one that was over the limit.
type Body = Result<Bytes, usize>;

impl Session {
    /// Handles the `count` bytes that were appended to the [`input`](Self::input).
    pub fn received(&mut self, count: usize, now: Instant) {
        self.state_cell.counters.bytes_received.add(count);
        if self.phase == Phase::Describing {
            if self.link.input.pending().len() > MAX_DESCRIPTION {
                self.described(now);
            }
        } else if let Err(Broken(cause)) = self.read_frames(now) {
            self.link_failed(cause, now);
        }
        if !self.pipeline.is_empty() && self.link.input.is_within_reply() {
            self.link.flowed = Some(now);
            if let Some(leaving) = &mut self.leaving {
                leaving.extend(now);
            }
        }
        self.state_cell.set_silence_limit(self.silence_limit());
    }

    fn read_frames(&mut self, now: Instant) -> Result<(), Broken> {
        // A frame that ends the connection also empties the input.
        loop {
            if self.phase == Phase::Greeting {
                self.check_greeting_length()?;
            }
            let limit =
                if self.phase == Phase::Ready { self.config.max_reply } else { self.handshake_limit() };
            let (mut payload, excess) = match self.link.input.next(limit) {
                Ok(None) => return Ok(()),
                Ok(Some(Frame::Whole(payload))) => (payload, None),
                Ok(Some(Frame::TooLarge(header, len))) => (header, Some(len)),
                Err(error) => return Err(Broken(format!("the server sent an {error}"))),
            };
            if self.phase == Phase::Greeting {
                self.greeted(&payload, now)?;
                continue;
            }
            let header: ReplyHeader = jute::from_slice(&payload)?;
            payload.advance(header.encoded_len());
            self.reply(header, excess.map_or(Ok(payload), Err), now)?;
        }
    }

    #[inline]
    fn reply(&mut self, header: ReplyHeader, body: Body, now: Instant) -> Result<(), Broken> {
        match (header.xid, header.error) {
            (_, ErrorCode::SESSION_CLOSED_REQUIRE_AUTH) => self.login_demanded(),
            (_, ErrorCode::SESSION_EXPIRED) => match self.link.purpose {
                Purpose::Serve => self.expire(false, now),
                Purpose::Close => self.closed_abandoned(now),
                _ => return Err(Broken("the read-only server has ended its session".into())),
            },
            (_, ErrorCode::SESSION_MOVED) => {
                return Err(Broken("the session moved to another server".into()));
            }
            (xid::EVENT, _) => self.event(header.zxid, body)?,
            _ if !matches!(self.phase, Phase::Ready | Phase::Restoring(_)) => {
                self.handshake_reply(header, body.unwrap_or_default(), now)?;
            }
            (xid::PING, _) => {
                if let Some(sent_at) = self.link.pings.pop_front() {
                    self.confirm(Reach::Member, sent_at, 0, now);
                }
            }
            // Only a refused opcode has no zxid. Its reply overtakes others, and the server hangs up.
            (xid, ErrorCode::UNIMPLEMENTED) if header.zxid < 0 => self.opcode_refused(xid, now)?,
            (xid, code) => match self.pipeline.oldest().filter(|flight| flight.xid == xid) {
                // One of the merged reads can make the whole reply too large, or make the server throw. They
                // are repeated singly, and in order.
                Some(flight)
                    if flight.calls > 1 && (body.is_err() || code == ErrorCode::MARSHALLING_ERROR) =>
                {
                    self.redial(now);
                }
                Some(_) => self.answered(header, body, now)?,
                None => self.overtook(xid, code)?,
            },
        }
        Ok(())
    }

    /// Takes a reply to a request that is not the oldest. A read-only server refuses writes ahead of its queue,
    /// and with `enableEagerACLCheck` any server does.
    fn overtook(&mut self, xid: i32, code: ErrorCode) -> Result<(), Broken> {
        let may_overtake =
            matches!(code, ErrorCode::NOT_READ_ONLY | ErrorCode::NO_AUTH | ErrorCode::INVALID_ACL);
        let is_refusable = |call: &Call| {
            call.op == OpCode::CLOSE_SESSION
                || (!call.is_upkeep() && (call.op.is_write() || call.op == OpCode::SYNC))
        };
        let Some(mut call) = self.pipeline.remove_if(xid, |call| may_overtake && is_refusable(call)) else {
            return Err(Broken(format!("the server answered request {xid} out of turn")));
        };
        let refusal = Err(Fault::from_code(code));
        if call.op == OpCode::CLOSE_SESSION {
            self.closed(&refusal);
        }
        call.answer(refusal);
        Ok(())
    }

    /// Notes that a request has been answered, for the connection and for the lease.
    #[inline]
    fn confirm(&mut self, reach: Reach, sent: Instant, serial: u64, now: Instant) {
        self.liveness.confirmed = self.liveness.confirmed.max(sent);
        let answer = Answer { reach, sent, serial, next_serial: self.pipeline.next_serial };
        if self.lease.answered(answer, self.grant.timeout, now) && !self.link.close_sent {
            self.state_cell.publish(|published| published.lease_end = self.lease.end(self.grant.timeout));
        }
    }

    /// An event never moves `last_zxid`: others of the same transaction may be yet to come.
    fn event(&mut self, zxid: i64, body: Body) -> Result<(), Broken> {
        let body = body.map_err(|len| Broken(format!("the server sent an event of {len} bytes")))?;
        let event: WatcherEvent = jute::from_slice(&body)?;
        if let (Some(kind), Some(path)) = (EventType::from_code(event.kind), event.path) {
            tracing::trace!(?kind, path, "event");
            self.state_cell.counters.events.add(1);
            self.registry.fire(Change { kind, zxid }, path);
        }
        Ok(())
    }

    fn opcode_refused(&mut self, xid: i32, now: Instant) -> Result<(), Broken> {
        let Some((flight, call)) = self.pipeline.find(xid) else {
            return Err(Broken(format!("the server refused request {xid}, which was not sent")));
        };
        // Merged reads are repeated singly.
        if flight.calls == 1 {
            call.answer(Err(Fault::too_old_for(flight.op).with_outcome(Outcome::Refused)));
            call.role = Role::Internal;
        }
        self.support.refused(flight.op);
        self.redial(now);
        Ok(())
    }

    /// Takes the reply to the oldest request.
    #[inline]
    fn answered(&mut self, header: ReplyHeader, body: Body, now: Instant) -> Result<(), Broken> {
        let Some(flight) = self.pipeline.pop() else { return Ok(()) };
        self.pipeline.note_reply(body.as_ref().map_or_else(|len| *len, Bytes::len));
        self.link.window.answered(&flight, self.pipeline.reply_size, self.grant.timeout, now);
        self.link.flowed = Some(now);
        tracing::trace!(xid = header.xid, zxid = header.zxid, result = %header.error, "reply");
        let reach = reach(flight.op, header.error, &body);
        // A credential is answered without the session being touched.
        if flight.op != OpCode::AUTH {
            self.confirm(reach, flight.sent_at, flight.serial, now);
        }
        if let Some(leaving) = &mut self.leaving {
            leaving.extend(now);
        }
        if let Phase::Restoring(left) = self.phase {
            // Its zxid is not taken: if the connection breaks now, the watches that are still to be
            // restored must be measured against the old one.
            self.pipeline.calls.pop_front();
            return self.restored(header.error, left);
        }
        match self.pipeline.calls.front().map(|call| &call.role) {
            Some(Role::CatchUp) if reach == Reach::Member => {
                self.pipeline.calls.pop_front();
                return Err(Broken(format!("the server did not catch up with the leader: {}", header.error)));
            }
            Some(Role::CatchUp) => self.recovery.catch_up = None,
            Some(Role::Heartbeat) => self.lease.stepped(reach == Reach::Member, self.grant.timeout, now),
            _ => {}
        }
        if header.zxid > self.grant.last_zxid {
            self.grant.last_zxid = header.zxid;
            self.state_cell.last_zxid.store(header.zxid, Ordering::Relaxed);
        }
        if std::mem::take(&mut self.link.alone) {
            self.support.answered(flight.op);
        }
        self.link.merger.replied(header.zxid, flight.op.is_write(), now);
        let reply = match body {
            _ if header.error != ErrorCode::OK => Err(Fault::from_code(header.error)),
            Ok(body) => Ok(body),
            Err(len) => Err(Fault::new(ErrorKind::ReplyTooLarge, Outcome::Unknown)
                .because(format_args!("{len} bytes, and the limit is {}", self.config.max_reply))),
        };
        if flight.calls > 1 {
            return self.split_merged(flight, reply);
        }
        if let Some(call) = self.pipeline.calls.pop_front() {
            self.complete(call, reply, header.error, now);
        }
        Ok(())
    }

    /// Gives each merged read the reply that it would have got alone.
    fn split_merged(&mut self, flight: Flight, reply: Reply) -> Result<(), Broken> {
        let mut input = Reader::new(reply.as_deref().unwrap_or_default());
        for _ in 0..flight.calls {
            let Some(call) = self.pipeline.calls.front_mut() else { break };
            let own = match &reply {
                Ok(body) => multi::split_read(&mut input, call.op)?
                    .map(|own| body.slice_ref(own))
                    .map_err(Fault::from_code),
                Err(fault) => Err(fault.clone()),
            };
            self.link.merger.settle(call.merge_slot, size_of_reply(&own));
            call.answer(own);
            self.pipeline.calls.pop_front();
        }
        Ok(())
    }

    #[inline]
    fn complete(&mut self, mut call: Call, reply: Reply, code: ErrorCode, now: Instant) {
        self.link.merger.settle(call.merge_slot, size_of_reply(&reply));
        match std::mem::replace(&mut call.role, Role::Plain) {
            // The watcher is in place before the next frame is read, which may be its event.
            Role::Watching(subscription) => {
                let set = match code {
                    ErrorCode::OK => Some(subscription.kind),
                    ErrorCode::NO_NODE if call.op == OpCode::EXISTS => Some(WatchKind::Exist),
                    _ => None,
                };
                self.registry.settle(*subscription, set, !call.is_abandoned());
                self.state_cell.counters.watches.set(self.registry.len());
            }
            Role::Internal if call.op == OpCode::CLOSE_SESSION => self.closed(&reply),
            _ if call.op == OpCode::AUTH && code == ErrorCode::OK => self.keep_credential(&call.body),
            // The server hangs up after refusing a credential, but the session lives.
            _ if call.op == OpCode::AUTH => self.redial(now),
            _ => {}
        }
        call.answer(reply);
    }
}

/// How far a request is certain to have gone. A refusal may have come from the member itself.
#[inline]
fn reach(op: OpCode, code: ErrorCode, body: &Body) -> Reach {
    // A multi fails inside its reply, also for a session that is over.
    let finds_session = || {
        let first = body.as_ref().ok().and_then(|body| jute::from_slice::<MultiHeader>(body).ok());
        first.is_some_and(|first| {
            !matches!(first.error, ErrorCode::SESSION_EXPIRED | ErrorCode::SESSION_MOVED)
        })
    };
    match op {
        _ if code != ErrorCode::OK => Reach::Member,
        OpCode::SYNC => Reach::Leader,
        OpCode::MULTI if !finds_session() => Reach::Member,
        _ if op.is_write() => Reach::Quorum,
        _ => Reach::Member,
    }
}

fn size_of_reply(reply: &Reply) -> usize {
    match reply {
        Ok(body) => body.len(),
        Err(fault) if fault.kind == ErrorKind::NoNode => 0,
        // A node that was refused can be of any size, and a login can open it with no transaction.
        Err(_) => usize::MAX,
    }
}
