//! Decides which waiting reads may share a multiRead.
//!
//! The server builds a merged reply in memory, outside the cache that single reads share, and a node's size is
//! unknown until it has been read. So a plain read is merged only if it is known to be safe:
//!
//! - Its caller has said that the node is small.
//! - Its node was seen to be small, and no transaction that could have made it large has happened since. Every reply
//!   carries the server's newest zxid.
//! - It lists children. Listings of different nodes are together smaller than what the server holds for those
//!   children anyway.
//!
//! The last two count a node once, so one that is already in flight goes alone.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use foldhash::fast::RandomState;
use znode_proto::OpCode;

use super::Call;

/// A reply above this gains little from merging.
const SMALL: usize = 4096;
/// For how long after a reply its zxid is taken for the server's newest.
const FRESH: Duration = Duration::from_millis(50);
/// No more nodes than this are remembered as small.
const MAX_SMALL: usize = 100_000;

/// What the merger must be told again when a read is answered.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum MergeSlot {
    #[default]
    None,
    /// The hash of the request, and `Merger::changes` when it was sent. Writes behind it are not in its reply.
    Data(u64, u64),
    Listing(u64),
}

#[derive(Default)]
pub(super) struct Merger {
    hasher: RandomState,
    /// The nodes that have been seen to be small since the last change, and are not in flight.
    small: HashSet<u64>,
    /// The listings in flight.
    listings: HashSet<u64>,
    /// How often a node may have become large.
    changes: u64,
    zxid: i64,
    replied_at: Option<Instant>,
}

impl Merger {
    /// Gives a plain read its ticket, as it is about to be sent, and returns whether it may be merged.
    #[inline]
    pub fn admit(&mut self, call: &mut Call, now: Instant) -> bool {
        if call.op == OpCode::GET_DATA && call.is_small {
            return true;
        }
        let key = self.hasher.hash_one(&call.body[..]);
        if call.op == OpCode::GET_CHILDREN {
            let is_first = self.listings.insert(key);
            if is_first {
                call.merge_slot = MergeSlot::Listing(key);
            }
            return is_first;
        }
        call.merge_slot = MergeSlot::Data(key, self.changes);
        self.small.remove(&key) && self.replied_at.is_some_and(|at| now.saturating_duration_since(at) < FRESH)
    }

    /// Notes a write of ours as it is sent: reads behind it see what it stores.
    pub fn writing(&mut self, bytes: usize) {
        if bytes > SMALL {
            self.changed();
        }
    }

    /// Notes any reply. `own_write` says that one of the transactions it shows is the request itself.
    #[inline]
    pub fn replied(&mut self, zxid: i64, own_write: bool, now: Instant) {
        if zxid.saturating_sub(own_write.into()) > self.zxid {
            self.changed();
        }
        self.zxid = self.zxid.max(zxid);
        self.replied_at = Some(now);
    }

    fn changed(&mut self) {
        self.changes += 1;
        self.small = HashSet::default();
    }

    /// Notes the size of a read's reply.
    #[inline]
    pub fn settle(&mut self, ticket: MergeSlot, size: usize) {
        match ticket {
            MergeSlot::Data(key, changes)
                if changes == self.changes && size <= SMALL && self.small.len() < MAX_SMALL =>
            {
                self.small.insert(key);
            }
            MergeSlot::Listing(key) => _ = self.listings.remove(&key),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::Role;

    fn read(op: OpCode, node: u32) -> Call {
        Call::new(op, node.to_be_bytes().to_vec().into(), Role::Plain)
    }

    fn merged(merger: &mut Merger, op: OpCode, nodes: impl Iterator<Item = u32>, now: Instant) -> usize {
        nodes.filter(|node| merger.admit(&mut read(op, *node), now)).count()
    }

    fn seen(nodes: u32, size: usize, now: Instant) -> Merger {
        let mut merger = Merger::default();
        merger.replied(1, false, now);
        for mut call in (0..nodes).map(|node| read(OpCode::GET_DATA, node)) {
            merger.admit(&mut call, now);
            merger.settle(call.merge_slot, size);
        }
        merger
    }

    #[test]
    fn only_distinct_nodes_that_cannot_have_grown_are_merged() {
        let (now, get) = (Instant::now(), OpCode::GET_DATA);
        assert_eq!(merged(&mut seen(100, 100, now), get, (0..200).chain(0..200), now), 100);
        assert_eq!(merged(&mut seen(100, SMALL + 1, now), get, 0..100, now), 0);
        assert_eq!(merged(&mut seen(100, 100, now), get, 0..100, now + FRESH), 0);
        assert_eq!(merged(&mut Merger::default(), OpCode::GET_CHILDREN, (0..100).chain(0..100), now), 100);
        for (zxid, own_write, left) in [(1, false, 100), (2, true, 100), (2, false, 0), (3, true, 0)] {
            let mut merger = seen(100, 100, now);
            merger.replied(zxid, own_write, now);
            assert_eq!(merged(&mut merger, get, 0..100, now), left, "zxid {zxid}");
        }

        // A large write of our own, sent behind the read that then reports the node as small.
        let (mut merger, mut call) = (seen(1, 100, now), read(get, 0));
        merger.admit(&mut call, now);
        merger.writing(1 << 20);
        merger.settle(call.merge_slot, 100);
        assert_eq!(merged(&mut merger, get, 0..1, now), 0);
    }

    #[test]
    fn the_set_of_small_nodes_stays_bounded_when_every_path_is_new() {
        assert_eq!(seen(250_000, 100, Instant::now()).small.len(), MAX_SMALL);
    }
}
