//! Applies the logs to a snapshot.

use super::Folder;
use super::base::Base;
use crate::{Error, Point, Transaction};

/// How far a replay came.
pub(super) struct Replay {
    /// The first and the last point at which the tree was exact.
    pub exact_from: Option<Point>,
    pub reached: Point,
    /// What stopped it, if not its goal or the end of the logs.
    pub obstacle: Option<Error>,
    pub is_at_goal: bool,
    /// Whether the goal lay between two epochs. The tree then has the transaction after `reached` too, whose digest
    /// has shown that nothing is missing.
    pub has_overshot: bool,
    /// The newest transaction that it read.
    pub last_logged: Option<Point>,
}

impl Folder {
    /// Applies the transactions up to `goal`, and checks each digest once the tree is exact.
    pub(super) fn replay(&self, base: &mut Base, goal: Option<i64>) -> Replay {
        let mut replay = Replay {
            exact_from: None,
            reached: Point { zxid: base.start, time: None },
            obstacle: None,
            is_at_goal: false,
            has_overshot: false,
            last_logged: None,
        };
        let mut transactions = self.transactions(base.start);
        // It counts only if it has cost a transaction that is needed.
        let mut damage = None;
        if self.has_logs() && !matches_own_digest(base, base.start) {
            return Replay { obstacle: Some(Error::DigestMismatch(base.start)), ..replay };
        }
        replay.obstacle = loop {
            let at = replay.reached.zxid;
            replay.is_at_goal = Some(at) == goal;
            if replay.is_at_goal {
                break None;
            }
            let transaction = match transactions.read() {
                Ok(Some(transaction)) => transaction,
                Ok(None) => break damage,
                Err(error @ Error::File { .. }) => {
                    damage.get_or_insert(error);
                    continue;
                }
                Err(error) => break Some(error),
            };
            let Transaction { zxid, time, digest, .. } = transaction;
            let hole = Error::Hole { after: at, before: zxid };
            let (is_next, is_exact) = (zxid == at + 1, zxid >= base.end);
            if !is_next
                && (damage.is_some()
                    || !self.is_next_epoch(at, &transaction)
                    || (at >= base.end && self.has_other_tree(at, zxid, &mut base.tree)))
            {
                break damage.or(Some(hole));
            }
            damage = None;
            transaction.operations.iter().for_each(|operation| base.tree.apply(&transaction, operation));
            let mut has_digests =
                || digest.is_none_or(|digest| base.tree.has_digest(digest)) && matches_own_digest(base, zxid);
            if is_exact && !has_digests() {
                break Some(if is_next { Error::DigestMismatch(zxid) } else { hole });
            }
            if goal.is_some_and(|goal| zxid > goal) {
                (replay.is_at_goal, replay.has_overshot) = (true, true);
                break None;
            }
            if is_exact {
                replay.exact_from.get_or_insert(Point { zxid, time: Some(time) });
            }
            replay.reached = Point { zxid, time: Some(time) };
        };
        replay.last_logged = transactions.newest;
        let start = Point { zxid: base.start, time: transactions.start_time };
        if base.start >= base.end {
            replay.exact_from = Some(start);
        }
        if replay.reached.zxid == base.start {
            replay.reached = start;
        }
        replay
    }
}
/// Whether a tree that is exact at `zxid` agrees with the digest in its snapshot, if that is of the same moment.
fn matches_own_digest(base: &mut Base, zxid: i64) -> bool {
    let own = base.digest.filter(|(own, _)| *own == zxid && zxid >= base.end);
    own.is_none_or(|(_, digest)| base.tree.has_digest(digest))
}
