//! Checks every file, and finds the spans that can be restored.

use std::path::PathBuf;

use super::base::Base;
use super::{Folder, LogFile, open};
use crate::{Error, LogReader, Point, Span};

/// The state of a server's files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Oldest first.
    pub snapshots: Vec<SnapshotReport>,
    /// Oldest first.
    pub logs: Vec<LogReport>,
    /// Damaged files, holes and digests that do not match. A member that caught up by snapshot has a hole.
    pub problems: Vec<Error>,
    /// The moments that can be restored exactly, oldest first.
    pub spans: Vec<Span>,
    /// Whether a snapshot can be read, and the logs after it replay to their end.
    pub loads: bool,
}

/// A snapshot in a [`Report`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SnapshotReport {
    /// The file.
    pub path: PathBuf,
    /// The last transaction before it began, if its name tells.
    pub start: Option<i64>,
    /// The last transaction that it may hold a part of, and its number of nodes; or why it cannot be read.
    pub contents: Result<(i64, usize), Error>,
    /// What stopped the replay from it, before the next snapshot took over.
    obstacle: Option<Error>,
}

/// A log in a [`Report`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LogReport {
    /// The file.
    pub path: PathBuf,
    /// Its transactions, as far as they can be read.
    pub transactions: u64,
    /// The first and the last of them.
    pub span: Option<Span>,
    /// Why it cannot be read to its end.
    pub damage: Option<Error>,
}

impl Folder {
    /// Reads everything, and replays from each snapshot to the next.
    pub fn verify(&self) -> Report {
        let mut snapshots = Vec::new();
        let spans = self.spans(&mut snapshots);
        let logs = Vec::from_iter(self.logs.iter().map(check_log));
        let mut problems = Vec::from_iter(snapshots.iter().filter_map(|file| file.contents.clone().err()));
        problems.extend(logs.iter().filter_map(|file| file.damage.clone()));
        self.find_holes(&mut problems);
        for obstacle in snapshots.iter().filter_map(|file| file.obstacle.clone()) {
            if !problems.iter().any(|known| known.to_string() == obstacle.to_string()) {
                problems.push(obstacle);
            }
        }
        let last_logged = logs.iter().filter_map(|file| file.span).map(|span| span.last.zxid).max();
        let loads = match snapshots.iter().rfind(|file| file.contents.is_ok()) {
            Some(newest) => {
                let end = newest.contents.as_ref().map_or(0, |(end, _)| *end);
                // A snapshot that began after the logs is exact, or else the hole before it is named already.
                let unfinished = last_logged.filter(|last| newest.start <= Some(*last) && *last < end);
                problems.extend(unfinished.map(|after| Error::Hole { after, before: end + 1 }));
                newest.obstacle.is_none() && unfinished.is_none()
            }
            None if !snapshots.is_empty() => false,
            // Only 3.4 begins with no snapshot, and its logs have no digests.
            None if self.initial_base().is_some_and(|base| base.tree.get("/zookeeper/config").is_none()) => {
                spans.last().is_some_and(|span| Some(span.last.zxid) == last_logged)
            }
            None => {
                problems.push(Error::NoSnapshot);
                false
            }
        };
        Report { snapshots, logs, problems, spans, loads }
    }

    /// The moments that can be restored exactly. It adds a report on each snapshot.
    pub(super) fn spans(&self, reports: &mut Vec<SnapshotReport>) -> Vec<Span> {
        // From the newest back, so that each replay can stop where the later one is exact.
        let mut spans = Vec::new();
        for file in self.snapshots.iter().rev() {
            let base = self.base(file);
            let contents = base.as_ref().map(|base| (base.end, base.tree.node_count())).map_err(Error::clone);
            let obstacle =
                base.ok().filter(|_| file.start.is_some()).and_then(|base| self.extend(&mut spans, base));
            reports.push(SnapshotReport { path: file.path.clone(), start: file.start, contents, obstacle });
        }
        reports.reverse();
        if spans.last().is_none_or(|span| span.first.zxid > 0)
            && let Some(base) = self.initial_base()
        {
            self.extend(&mut spans, base);
        }
        spans.reverse();
        spans
    }

    /// Adds what `base` can restore before the earliest span so far, and returns what stopped it.
    fn extend(&self, spans: &mut Vec<Span>, mut base: Base) -> Option<Error> {
        let replay = self.replay(&mut base, spans.last().map(|later| later.first.zxid));
        match (replay.exact_from, spans.last_mut()) {
            (None, _) => {}
            (Some(first), Some(later)) if replay.is_at_goal => later.first = first,
            (Some(first), _) => spans.push(Span { first, last: replay.reached }),
        }
        replay.obstacle
    }

    fn find_holes(&self, problems: &mut Vec<Error>) {
        let (mut transactions, mut last) = (self.transactions(0), None);
        loop {
            match transactions.read() {
                Ok(None) => return problems.extend(last.and_then(|last| self.hole_after_logs(last))),
                Ok(Some(next)) => {
                    let after = last.replace(next.zxid).filter(|after| next.zxid != after + 1);
                    if let Some(after) = after.filter(|after| !self.is_next_epoch(*after, &next)) {
                        problems.push(Error::Hole { after, before: next.zxid });
                    }
                }
                // It is in that log's report.
                Err(Error::File { .. }) => {}
                Err(error) => {
                    problems.push(error);
                    last = None;
                }
            }
        }
    }
}

fn check_log(file: &LogFile) -> LogReport {
    let mut report = LogReport { path: file.path.clone(), transactions: 0, span: None, damage: None };
    let mut read = || {
        let mut reader = LogReader::new(open(&file.path)?);
        while let Some(transaction) = reader.read().map_err(Error::file(&file.path))? {
            let point = Point { zxid: transaction.zxid, time: Some(transaction.time) };
            report.span.get_or_insert(Span { first: point, last: point }).last = point;
            report.transactions += 1;
        }
        Ok(())
    };
    report.damage = read().err();
    report
}
