//! Cuts a stream of operations into multis that can be in flight together.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::task::{Context, Poll, ready};

use foldhash::HashSet;
use foldhash::fast::FixedState;
use futures_util::{Stream, StreamExt};

use crate::{Client, Op};

const BATCH_BYTES: usize = 512 * 1024;
/// The request header and the end marker.
const MULTI_OVERHEAD: usize = 17;
/// Enough for the server to work on one while the next is on its way.
const BATCHES_IN_FLIGHT: usize = 4;

/// The node that an operation acts on, unless the server is yet to name it.
pub(super) fn target(op: &Op) -> Option<&str> {
    match op {
        Op::Create { options, .. } if options.is_sequential() => None,
        _ => Some(op.path()),
    }
}

#[derive(Default)]
struct Batch {
    ops: Vec<Op>,
    bytes: usize,
    /// The hashes of its targets. A collision costs only a wait.
    targets: HashSet<u64>,
}

/// A multi that fails is done again after those behind it, so two in flight never share a node.
pub(super) struct Batcher<'a> {
    client: &'a Client,
    max_ops: usize,
    max_bytes: usize,
    open: Batch,
    full: Option<Batch>,
    /// The targets of each batch in flight, oldest first.
    in_flight: VecDeque<HashSet<u64>>,
}

impl<'a> Batcher<'a> {
    pub fn new(client: &'a Client, max_ops: usize) -> Self {
        let max_bytes = BATCH_BYTES.min(client.max_request_size()).saturating_sub(MULTI_OVERHEAD);
        Batcher { client, max_ops, max_bytes, open: Batch::default(), full: None, in_flight: VecDeque::new() }
    }

    /// The next batch to send. It is `None` at the end, and until an earlier one is
    /// [settled](Self::settle) if it must wait for that. `ops` is fused.
    pub fn poll_batch(
        &mut self,
        ops: &mut (impl Stream<Item = Op> + Unpin),
        cx: &mut Context<'_>,
    ) -> Poll<Option<Vec<Op>>> {
        if self.in_flight.len() == BATCHES_IN_FLIGHT {
            return Poll::Ready(None);
        }
        while self.full.is_none() {
            match ready!(ops.poll_next_unpin(cx)) {
                Some(op) => self.add(op),
                None if self.open.ops.is_empty() => break,
                None => self.full = Some(std::mem::take(&mut self.open)),
            }
        }
        let free =
            self.full.take_if(|full| self.in_flight.iter().all(|busy| busy.is_disjoint(&full.targets)));
        Poll::Ready(free.map(|batch| {
            self.in_flight.push_back(batch.targets);
            batch.ops
        }))
    }

    /// The oldest batch in flight is done with.
    pub fn settle(&mut self) {
        self.in_flight.pop_front();
    }

    fn add(&mut self, op: Op) {
        let size = self.client.op_size(&op);
        let fits = self.open.ops.len() < self.max_ops
            && self.open.bytes + size <= self.max_bytes.min(self.client.send_window());
        if !fits && !self.open.ops.is_empty() {
            self.full = Some(std::mem::take(&mut self.open));
        }
        self.open.targets.extend(target(&op).map(|node| FixedState::default().hash_one(node)));
        self.open.ops.push(op);
        self.open.bytes += size;
    }
}
