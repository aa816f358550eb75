//! Replays the logs from a snapshot to a moment.

use super::Folder;
use super::base::Base;
use crate::moment::{counter, follows};
use crate::tree::newest_zxid;
use crate::{Error, LogReader, Moment, Notice, Point, Result, Transaction, Tree};

/// The tree of a moment.
#[derive(Debug)]
#[non_exhaustive]
pub struct Restored {
    /// Its nodes.
    pub tree: Tree,
    /// The last transaction that it has; `None` if it is [fuzzy](Notice::Fuzzy).
    pub at: Option<Point>,
    /// What users must be told of it.
    pub notices: Vec<Notice>,
}

/// How far a replay came.
pub(super) struct Replay {
    /// The first and the last point at which the tree was exact.
    pub exact_from: Option<Point>,
    pub reached: Point,
    /// What stopped it, if not its goal or the end of the logs.
    pub obstacle: Option<Error>,
    pub is_at_goal: bool,
}

impl Folder {
    /// The tree as it was at `moment`.
    ///
    /// It starts from the newest snapshot that can be read and was finished by then. A moment that the files
    /// cannot give exactly is [refused](Error::Refused). The one exception is the latest tree where the logs do not
    /// reach the end of a snapshot, as with a lone snapshot, which comes with a notice.
    pub fn tree_at(&self, moment: Moment) -> Result<Restored> {
        self.restore(moment).map_err(|cause| match cause {
            Error::File { .. } if !self.has_logs() => cause,
            _ => Error::Refused { moment, cause: Box::new(cause), spans: self.spans(&mut Vec::new()) },
        })
    }

    fn restore(&self, moment: Moment) -> Result<Restored> {
        let goal = match moment {
            Moment::Latest => None,
            Moment::Zxid(zxid) => Some(zxid),
            Moment::Time(time) => Some(self.zxid_at(time)?),
        };
        let is_by_goal = |zxid: i64| goal.is_none_or(|goal| zxid <= goal);
        let (mut notices, mut cause, mut chosen) = (Vec::new(), Error::TooEarly, None);
        for file in self.snapshots.iter().rev().filter(|file| is_by_goal(file.start.unwrap_or(0))) {
            match self.base(file) {
                Ok(base) if is_by_goal(base.end) && (goal.is_none() || file.start.is_some()) => {
                    chosen = Some((base, Some(file)));
                    break;
                }
                Ok(_) if file.start.is_none() => cause = Error::Unnamed(file.path.clone()),
                Ok(base) => cause = Error::Fuzzy { path: file.path.clone(), end: base.end },
                Err(error) => {
                    notices.push(Notice::Skipped(error.clone()));
                    cause = error;
                }
            }
        }
        let (mut base, file) =
            chosen.or_else(|| Some((self.initial_base()?, None))).ok_or_else(|| cause.clone())?;
        let replay = self.replay(&mut base, goal);
        match replay.obstacle {
            // An older snapshot was tried in vain, and what kept the nearer one from use says more.
            Some(Error::Hole { .. }) if !matches!(cause, Error::TooEarly) => return Err(cause),
            Some(obstacle) => return Err(obstacle),
            None if goal.is_some() && !replay.is_at_goal => return Err(Error::TooLate(replay.reached.zxid)),
            None => {}
        }
        let is_exact = replay.exact_from.is_some() && (goal.is_some() || self.has_logs());
        if let Some(file) = file.filter(|_| !is_exact) {
            notices.push(Notice::Fuzzy(file.path.clone()));
        }
        base.tree.count_quotas();
        Ok(Restored { tree: base.tree, at: is_exact.then_some(replay.reached), notices })
    }

    /// The last transaction before the first that is later than `time`.
    fn zxid_at(&self, time: i64) -> Result<i64> {
        let mut transactions = self.transactions(self.last_log_before(time));
        let (mut last, mut damage) = (None, None);
        let next = loop {
            match transactions.advance() {
                Ok(Some(header)) if header.time <= time => {
                    last = Some(header.zxid);
                    damage = None;
                }
                Ok(next) => break next.map(|header| header.zxid),
                Err(error) => damage = Some(error),
            }
        };
        match (last, next, damage) {
            (_, _, Some(damage)) => Err(damage),
            (Some(after), Some(before), _) if !follows(after, before) => Err(Error::Hole { after, before }),
            // The replay looks closer at the end of an epoch if it is asked for the last moment of that.
            (Some(_), Some(next), _) => Ok(next - 1),
            (Some(last), None, _) => Ok(last),
            (None, ..) if self.initial_base().is_some() => Ok(0),
            (None, ..) => Err(Error::TooEarly),
        }
    }

    /// The zxid before the last log that began by `time`.
    pub(super) fn last_log_before(&self, time: i64) -> i64 {
        let began = |log: &&super::LogFile| {
            let first = super::open(&log.path).ok().and_then(|file| LogReader::new(file).advance().ok()?);
            first.is_some_and(|header| header.time <= time)
        };
        self.logs.iter().rfind(began).map_or(0, |log| log.first - 1)
    }

    /// Applies the transactions up to `goal`, and checks each digest once the tree is exact.
    pub(super) fn replay(&self, base: &mut Base, goal: Option<i64>) -> Replay {
        let mut replay = Replay {
            exact_from: None,
            reached: Point { zxid: base.start, time: None },
            obstacle: None,
            is_at_goal: false,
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
            let is_next = zxid == at + 1;
            if !is_next && (damage.is_some() || !self.is_next_epoch(at, &transaction)) {
                break damage.or(Some(hole));
            }
            damage = None;
            if goal.is_some_and(|goal| zxid > goal) {
                replay.is_at_goal = true;
                break None;
            }
            transaction.operations.iter().for_each(|operation| base.tree.apply(&transaction, operation));
            if zxid >= base.end {
                if !digest.is_none_or(|digest| base.tree.has_digest(digest))
                    || !matches_own_digest(base, zxid)
                {
                    break Some(if is_next { Error::DigestMismatch(zxid) } else { hole });
                }
                replay.exact_from.get_or_insert(Point { zxid, time: Some(time) });
            }
            replay.reached = Point { zxid, time: Some(time) };
        };
        let start = Point { zxid: base.start, time: transactions.start_time };
        if base.start >= base.end {
            replay.exact_from = Some(start);
        }
        if replay.reached.zxid == base.start {
            replay.reached = start;
        }
        replay
    }

    /// Whether `next` begins an epoch with nothing missing after `zxid`. A member that caught up by snapshot has
    /// one from between the two, with changes that its logs lack.
    pub(super) fn is_next_epoch(&self, zxid: i64, next: &Transaction<'_>) -> bool {
        let mut between =
            self.snapshots.iter().filter(|file| file.start > Some(zxid) && file.start < Some(next.zxid));
        follows(zxid, next.zxid)
            && between.all(|file| {
                let newest = || {
                    file.read(|snapshot| {
                        let mut newest = 0;
                        while let Some(node) = snapshot.read()? {
                            newest = newest_zxid(&node).max(newest);
                        }
                        Ok(newest)
                    })
                };
                // If that cannot be read, only a digest can tell.
                file.start.map(counter) == Some(0)
                    && newest().map_or(next.digest.is_some(), |(newest, _)| newest <= zxid)
            })
    }
}

/// Whether a tree that is exact at `zxid` agrees with the digest in its snapshot, if that is of the same moment.
fn matches_own_digest(base: &mut Base, zxid: i64) -> bool {
    let own = base.digest.filter(|(own, _)| *own == zxid && zxid >= base.end);
    own.is_none_or(|(_, digest)| base.tree.has_digest(digest))
}
