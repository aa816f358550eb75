//! The requests that are sent and not yet answered, oldest first.

use std::collections::{HashSet, VecDeque};
use std::time::Instant;

use znode_proto::records::PathRecord;
use znode_proto::{OpCode, jute};

use super::Call;

/// The server stops reading at this many unanswered requests, from all clients together. More would
/// only wait in socket buffers, where they can no longer be called back.
const MAX_REQUESTS: usize = 1000;

/// Requests in flight are also kept to this many bytes of replies, judged by recent ones, which spares the heap of
/// the server and of the client.
const MAX_REPLY_BYTES: usize = 8 << 20;

/// One request.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flight {
    pub xid: i32,
    pub op: OpCode,
    pub sent_at: Instant,
    /// How many requests were sent before it.
    pub serial: u64,
    pub bytes: usize,
    /// How many calls it carries: more than one if reads were merged.
    pub calls: usize,
    /// What was in flight once it was sent, all of which the link has carried when its reply comes.
    pub reads_in_flight: usize,
    pub bytes_in_flight: usize,
}

#[derive(Default)]
pub(super) struct Pipeline {
    flights: VecDeque<Flight>,
    /// The calls of all flights, in the same order.
    pub calls: VecDeque<Call>,
    pub bytes: usize,
    writes: usize,
    /// The nodes whose ACLs are being set.
    acl_changes: HashSet<String>,
    pub next_serial: u64,
    pub last_xid: i32,
    /// The size of the largest recent reply. It fades with each smaller one, and outlasts the connection.
    pub reply_size: usize,
}

impl Pipeline {
    /// Counts from 1 and wraps to 1: zero and below are reserved.
    pub fn next_xid(&mut self) -> i32 {
        self.last_xid = self.last_xid.checked_add(1).unwrap_or(1);
        self.last_xid
    }

    /// How many requests in flight are no writes.
    pub fn reads(&self) -> usize {
        self.flights.len() - self.writes
    }

    pub fn is_empty(&self) -> bool {
        self.flights.is_empty()
    }

    pub fn has_room(&self) -> bool {
        let count = self.flights.len();
        count < MAX_REQUESTS && count.saturating_mul(self.reply_size) < MAX_REPLY_BYTES
    }

    #[inline]
    pub fn note_reply(&mut self, size: usize) {
        self.reply_size = size.max(self.reply_size - self.reply_size / 4);
    }

    pub fn oldest(&self) -> Option<&Flight> {
        self.flights.front()
    }

    /// Whether the server would check this call against an ACL that a request in flight replaces. It learns of
    /// a new ACL only when that is committed.
    #[inline]
    pub fn would_meet_old_acl(&self, call: &Call) -> bool {
        !self.acl_changes.is_empty()
            && call.op.is_write()
            && (call.op != OpCode::SET_ACL || self.acl_changes.contains(path_of(call)))
    }

    /// Records a request whose calls were just added to [`calls`](Self::calls).
    pub fn push(&mut self, xid: i32, op: OpCode, bytes: usize, calls: usize, sent_at: Instant) {
        let (serial, reads_in_flight) = (self.next_serial, self.reads() + usize::from(!op.is_write()));
        self.next_serial += 1;
        self.bytes += bytes;
        self.writes += usize::from(op.is_write());
        if let Some(call) = self.calls.back().filter(|_| op == OpCode::SET_ACL) {
            self.acl_changes.insert(path_of(call).to_owned());
        }
        let bytes_in_flight = self.bytes;
        self.flights.push_back(Flight {
            xid,
            op,
            sent_at,
            serial,
            bytes,
            calls,
            reads_in_flight,
            bytes_in_flight,
        });
    }

    /// Takes the oldest request off. Its calls are then the first in [`calls`](Self::calls).
    pub fn pop(&mut self) -> Option<Flight> {
        let flight = self.flights.pop_front()?;
        self.forget(&flight, 0);
        Some(flight)
    }

    /// Takes off a request whose reply has overtaken others, if its call is such a one. That must be no read,
    /// as those share requests.
    pub fn remove_if(&mut self, xid: i32, is_such: impl Fn(&Call) -> bool) -> Option<Call> {
        let (index, first_call) = self.position(xid).filter(|(_, call)| is_such(&self.calls[*call]))?;
        let flight = self.flights.remove(index)?;
        self.forget(&flight, first_call);
        self.calls.remove(first_call)
    }

    #[inline]
    fn forget(&mut self, flight: &Flight, first_call: usize) {
        self.bytes -= flight.bytes;
        self.writes -= usize::from(flight.op.is_write());
        if flight.op == OpCode::SET_ACL {
            self.acl_changes.remove(path_of(&self.calls[first_call]));
        }
    }

    /// The request with this xid and its first call, for a reply that overtakes others.
    pub fn find(&mut self, xid: i32) -> Option<(Flight, &mut Call)> {
        let (index, first_call) = self.position(xid)?;
        Some((self.flights[index], self.calls.get_mut(first_call)?))
    }

    fn position(&self, xid: i32) -> Option<(usize, usize)> {
        let index = self.flights.iter().position(|flight| flight.xid == xid)?;
        Some((index, self.flights.iter().take(index).map(|flight| flight.calls).sum()))
    }

    /// Empties the pipeline, and returns its calls.
    pub fn take(&mut self) -> VecDeque<Call> {
        let empty = Pipeline { last_xid: self.last_xid, reply_size: self.reply_size, ..Pipeline::default() };
        std::mem::replace(self, empty).calls
    }
}

/// The path that a request's body starts with.
fn path_of(call: &Call) -> &str {
    jute::from_slice::<PathRecord>(&call.body).map_or("", |record| record.path)
}
