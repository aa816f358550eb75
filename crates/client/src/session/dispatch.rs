//! Moves calls from the queue to the wire, in order.

use std::time::Instant;

use bytes::Bytes;
use znode_proto::frame::{PREFIX_LEN, Raw};
use znode_proto::jute::Encode;
use znode_proto::records::RequestHeader;
use znode_proto::{OpCode, multi, xid};

use super::registry::WatchRequest;
use super::support::Known;
use super::window::holders_reads;
use super::{Call, Phase, Role, Session};
use crate::error::{ErrorKind, Fault, Outcome};

/// The most that is handed to the socket at once. What stays in the queue can still be called back.
const BATCH_BYTES: usize = 128 * 1024;
/// The most reads in one request. Several requests in flight keep both the server and the client busy.
const MAX_MERGED: usize = 128;
/// Reads are merged only up to this many calls in flight, which bounds the sum of their replies.
const MAX_CALLS: usize = 1024;
/// Below this reply limit merged replies could often be too large, which costs a connection.
const MIN_REPLY_LIMIT_TO_MERGE: usize = 64 << 20;

/// Whether the call at the front of the queue was dealt with.
#[derive(Eq, PartialEq)]
enum Step {
    Taken,
    Blocked,
}

impl Session {
    pub(super) fn dispatch(&mut self, now: Instant) {
        if !matches!(self.phase, Phase::Ready | Phase::Restoring(_)) {
            return;
        }
        let is_moving = self.link.moving && self.phase == Phase::Ready;
        while !is_moving
            && !self.link.alone
            && self.link.output.len() < BATCH_BYTES
            && self.pipeline.has_room()
            && self.pipeline.bytes < self.link.window.bytes
        {
            if self.step(now) == Step::Blocked {
                break;
            }
        }
        if is_moving && self.pipeline.is_empty() {
            self.move_on(now);
        } else if self.phase == Phase::Ready && self.queue.calls.is_empty() && !self.link.alone {
            self.finish_leaving(now);
        }
    }

    fn step(&mut self, now: Instant) -> Step {
        if self.phase == Phase::Ready
            && !self.queue.calls.front().is_some_and(Call::is_upkeep)
            && self.leaving.is_none()
            && let Some((op, body)) = self.registry.next_correction()
        {
            self.queue.calls.push_front(Call::new(op, body, Role::Internal));
        }
        let Some(call) = self.queue.calls.front() else { return Step::Blocked };
        if matches!(call.role, Role::Restore) {
            // Apache's client gives them all one reserved xid, which would not tell which one was refused.
            let xid = self.pipeline.next_xid();
            return self.send_front(xid, now);
        }
        if self.phase != Phase::Ready || matches!(call.role, Role::Granted) {
            return Step::Blocked;
        }
        if let Some(fault) = self.obstacle(call, now) {
            if let Some(mut call) = self.queue.calls.pop_front() {
                call.fail_queued(&fault);
            }
            return Step::Taken;
        }
        if matches!(call.role, Role::Reserved) {
            return self.grant_front();
        }
        if self.pipeline.would_meet_old_acl(call) || (!call.op.is_write() && !self.has_room_for_read()) {
            return Step::Blocked;
        }
        if self.is_mergeable(call) {
            return self.send_reads(now);
        }
        // The server hangs up on a scheme or an opcode that it does not know.
        let is_auth = call.op == OpCode::AUTH;
        let alone = is_auth || self.support.of(call.op) == Known::Untried;
        if alone && !self.pipeline.is_empty() {
            return Step::Blocked;
        }
        let xid = if is_auth { xid::AUTH } else { self.pipeline.next_xid() };
        let step = self.send_front(xid, now);
        self.link.alone = alone && step == Step::Taken;
        step
    }

    #[inline]
    fn has_room_for_read(&self) -> bool {
        let reads = self.pipeline.reads();
        reads < self.link.window.reads
            && self.pipeline.calls.len() < MAX_CALLS
            && !(self.has_holders() && reads >= holders_reads(self.grant.timeout))
    }

    /// Why a call must not be sent.
    #[inline]
    fn obstacle(&self, call: &Call, now: Instant) -> Option<Fault> {
        if call.is_abandoned() || call.is_late(now) {
            Some(Fault::new(ErrorKind::Timeout, Outcome::NotSent))
        } else if self.support.of(call.op) == Known::No {
            Some(Fault::too_old_for(call.op))
        } else {
            self.outlived(call)
        }
    }

    fn grant_front(&mut self) -> Step {
        let Some(call) = self.queue.calls.front_mut() else { return Step::Blocked };
        if call.answer(Ok(Bytes::new())) {
            call.role = Role::Granted;
        }
        Step::Taken
    }

    /// Sends the call at the front as a request of its own.
    fn send_front(&mut self, xid: i32, now: Instant) -> Step {
        let Some(mut call) = self.queue.calls.pop_front() else { return Step::Blocked };
        let (op, start) = (call.op, self.link.output.len());
        match &call.role {
            Role::Watching(subscription) => match self.registry.admit(subscription) {
                Some(WatchRequest::Read(request)) => self.write(xid, op, &request, now),
                Some(WatchRequest::Add(request)) => self.write(xid, op, &request, now),
                None => {
                    self.queue.calls.push_front(call);
                    return Step::Blocked;
                }
            },
            _ => self.write(xid, op, &Raw(&call.body), now),
        }
        if op.is_write() {
            self.link.merger.writing(call.body.len());
            // A write is never sent again, but the pipeline reads the path of a new ACL.
            if op != OpCode::SET_ACL {
                call.body = Bytes::new();
            }
        }
        self.pipeline.calls.push_back(call);
        self.launch(xid, op, self.link.output.len() - start, 1, now);
        Step::Taken
    }

    pub(super) fn send_upkeep(&mut self, call: Call, now: Instant) {
        self.queue.calls.push_front(call);
        let xid = self.pipeline.next_xid();
        self.send_front(xid, now);
    }

    fn launch(&mut self, xid: i32, op: OpCode, bytes: usize, calls: usize, now: Instant) {
        tracing::trace!(xid, %op, calls, bytes, "request");
        self.pipeline.push(xid, op, bytes, calls, now);
        self.state_cell.counters.requests.add(1);
        self.state_cell.counters.calls.add(calls);
    }

    #[inline]
    fn is_mergeable(&self, call: &Call) -> bool {
        self.config.merge_reads
            && call.losses == 0
            && matches!((call.op, &call.role), (OpCode::GET_DATA | OpCode::GET_CHILDREN, Role::Plain))
            && self.config.max_reply >= MIN_REPLY_LIMIT_TO_MERGE
            && self.support.of(OpCode::MULTI_READ) == Known::Yes
    }

    /// Sends as many of the plain reads at the front as may share a request.
    fn send_reads(&mut self, now: Instant) -> Step {
        let header_len = multi::END.encoded_len();
        let mut len = RequestHeader { xid: 0, op: OpCode::MULTI_READ }.encoded_len() + header_len;
        let mut count = 0;
        while let Some(call) = self.queue.calls.get(count).filter(|_| count < MAX_MERGED) {
            let longer = len + header_len + call.body.len();
            let fits = longer <= self.config.max_request.min(BATCH_BYTES);
            if count > 0 && !(fits && self.is_mergeable(call) && self.obstacle(call, now).is_none()) {
                break;
            }
            if !self.link.merger.admit(&mut self.queue.calls[count], now) {
                break;
            }
            (count, len) = (count + 1, longer);
        }
        let xid = self.pipeline.next_xid();
        if count < 2 {
            return self.send_front(xid, now);
        }
        let output = &mut self.link.output;
        output.reserve(PREFIX_LEN + len);
        (len as i32).encode(output);
        RequestHeader { xid, op: OpCode::MULTI_READ }.encode(output);
        for call in self.queue.calls.drain(..count) {
            multi::op_header(call.op).encode(output);
            output.extend_from_slice(&call.body);
            self.pipeline.calls.push_back(call);
        }
        multi::END.encode(output);
        self.liveness.last_sent = now;
        self.state_cell.counters.merged_reads.add(count);
        self.launch(xid, OpCode::MULTI_READ, PREFIX_LEN + len, count, now);
        Step::Taken
    }

    /// With the queue empty, takes the last step of a close or a detach.
    fn finish_leaving(&mut self, now: Instant) {
        match &self.leaving {
            Some(leaving) if leaving.keep_session && self.pipeline.is_empty() => self.left(Ok(())),
            Some(leaving) if !leaving.keep_session && !self.link.close_sent => {
                self.link.close_sent = true;
                self.state_cell.publish(|published| published.lease_end = None);
                self.send_upkeep(Call::new(OpCode::CLOSE_SESSION, Bytes::new(), Role::Internal), now);
            }
            _ => {}
        }
    }
}
