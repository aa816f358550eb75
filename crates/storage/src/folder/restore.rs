//! Chooses the snapshot and the transactions that give a moment.

use jiff::Timestamp;

use super::Folder;
use crate::moment::{counter, follows};
use crate::{Error, LogReader, Moment, Notice, Point, Result, Tree};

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
        let time = match moment {
            Moment::Latest => return self.restore_to(None, i64::MAX),
            Moment::Zxid(zxid) => return self.restore_to(Some(zxid), zxid),
            Moment::Time(time) => time,
        };
        match self.around(time)? {
            // Between two epochs, the replay must show that nothing is missing.
            (last, Some(next)) => self.restore_to(Some(next - 1), last.zxid),
            (_, None) if time > Timestamp::now().as_millisecond() => Err(Error::Future),
            (last, None) => {
                self.hole_after_logs(last.zxid).map_or(Ok(()), Err)?;
                let mut restored = self.restore_to(Some(last.zxid), last.zxid)?;
                restored.notices.extend((last.time < Some(time)).then_some(Notice::LogsEnd(last)));
                Ok(restored)
            }
        }
    }

    /// It starts from a snapshot that had ended by `latest_base`.
    fn restore_to(&self, goal: Option<i64>, latest_base: i64) -> Result<Restored> {
        let is_by_goal = |zxid: i64| zxid <= latest_base;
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
            None if replay.has_overshot && goal.map(counter) != Some(0) => return Err(Error::NoSuchZxid),
            None if replay.has_overshot => {
                drop(base);
                return self.restore_to(Some(replay.reached.zxid), replay.reached.zxid);
            }
            None => {}
        }
        let is_exact = replay.exact_from.is_some() && (goal.is_some() || self.has_logs());
        if let Some(file) = file.filter(|_| !is_exact) {
            notices.push(Notice::Fuzzy(file.path.clone()));
        } else if let Some(last) = replay.last_logged.filter(|_| goal.is_none())
            && self.hole_after_logs(last.zxid).is_some()
        {
            notices.push(Notice::LogsEnd(last));
        }
        base.tree.count_quotas();
        Ok(Restored { tree: base.tree, at: is_exact.then_some(replay.reached), notices })
    }

    /// The last transaction before the first that is later than `time`, and the zxid of that one.
    fn around(&self, time: i64) -> Result<(Point, Option<i64>)> {
        let mut transactions = self.transactions(self.last_log_before(time));
        let (mut last, mut damage) = (None, None);
        let next = loop {
            match transactions.advance() {
                Ok(Some(header)) if header.time <= time => {
                    last = Some(Point { zxid: header.zxid, time: Some(header.time) });
                    damage = None;
                }
                Ok(next) => break next.map(|header| header.zxid),
                Err(error) => damage = Some(error),
            }
        };
        match (last, next, damage) {
            (_, _, Some(damage)) => Err(damage),
            (Some(last), Some(before), _) if !follows(last.zxid, before) => {
                Err(Error::Hole { after: last.zxid, before })
            }
            (Some(last), next, _) => Ok((last, next)),
            (None, ..) if self.has_logs() => Err(Error::TooEarly),
            (None, ..) => Err(Error::NoLogs),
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
}
