//! What a replay starts from, and from which transaction on it is exact.

use std::collections::{HashMap, HashSet};
use std::time::UNIX_EPOCH;

use super::{Folder, SnapshotFile};
use crate::moment::follows;
use crate::{Operation, Result, Transaction, Tree};

/// The first transaction of a standalone server, and of an ensemble whose first leader held.
const FIRST_ZXIDS: [i64; 2] = [1, 0x1_0000_0001];

pub(super) struct Base {
    pub tree: Tree,
    /// The tree has all transactions up to this one, and may have parts of those up to `end`.
    pub start: i64,
    pub end: i64,
    /// A zxid, and the digest that the server had after it.
    pub digest: Option<(i64, i64)>,
}

impl Folder {
    /// The empty tree, if the logs go back to the very beginning. 3.4 takes no snapshot of that.
    pub(super) fn initial_base(&self) -> Option<Base> {
        let mut transactions = self.transactions(0);
        let first = transactions.read().ok()??;
        let tree = Tree::initial(first.digest.is_some());
        FIRST_ZXIDS.contains(&first.zxid).then_some(Base { tree, start: 0, end: 0, digest: None })
    }

    pub(super) fn base(&self, file: &SnapshotFile) -> Result<Base> {
        let (((tree, newest), sessions), tail) = file.read(|snapshot| {
            let sessions = HashSet::from_iter(snapshot.sessions().iter().map(|session| session.id));
            Ok((Tree::load(snapshot)?, sessions))
        })?;
        let start = file.start.unwrap_or(0);
        // A server that has applied nothing since it loaded writes an older digest, or none.
        let digest = tail.digest.filter(|(zxid, _)| *zxid >= start && *zxid > 0);
        let recorded = tail.last_zxid.max(digest.map(|(zxid, _)| zxid));
        // A transaction is recorded only once it has been applied, and a server writes one snapshot at a time.
        let next_start = self.snapshots.iter().filter_map(|other| other.start).find(|other| *other > start);
        let limit = recorded.or(next_start).map_or(i64::MAX, |zxid| zxid.saturating_add(1));
        let written = file.path.metadata().and_then(|file| file.modified()).ok();
        let written = written.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        // A time from before the logs began is not the server's.
        let began = self.first_logged().and_then(|first| first.time).unwrap_or(0);
        let written = written.filter(|time| time.as_secs() as i64 >= began / 1000 - 1);
        let mut traces = Traces {
            tree: &tree,
            born: HashMap::new(),
            sessions: if recorded.is_some() { HashSet::new() } else { sessions },
            // An archive keeps whole seconds, or every other one.
            written: written.map_or(i64::MAX, |time| {
                time.as_millis() as i64 + if time.subsec_nanos() == 0 { 2000 } else { 0 }
            }),
        };
        let mut end = start.max(newest).max(recorded.unwrap_or(0));
        let (mut transactions, mut last, mut is_over) = (self.transactions(start), start, recorded.is_some());
        let is_whole = loop {
            match transactions.read() {
                Ok(Some(next)) if follows(last, next.zxid) && next.zxid <= limit => {
                    if traces.shows(&next) {
                        end = end.max(next.zxid);
                    }
                    last = next.zxid;
                    is_over |= next.time > traces.written;
                }
                Ok(Some(next)) => break follows(last, next.zxid),
                Ok(None) => break self.has_logs(),
                // A replay meets the same damage, and names it.
                Err(_) => break false,
            }
        };
        // It may hold a trace of what the logs lack.
        if !is_whole && !is_over && start > 0 {
            end = end.max(last.saturating_add(1));
        }
        Ok(Base { tree, start, end, digest })
    }
}

/// Finds the changes in a snapshot that leave no zxid there: a deletion whose parent was written earlier, and a new ACL.
struct Traces<'a> {
    tree: &'a Tree,
    /// The paths that were created or deleted since it began, with the zxid of the node that is there now.
    born: HashMap<String, Option<i64>>,
    /// The sessions that it began with, if it does not record its end, and the time of its file.
    sessions: HashSet<i64>,
    written: i64,
}

impl Traces<'_> {
    fn shows(&mut self, transaction: &Transaction<'_>) -> bool {
        let mut shows = false;
        for operation in &transaction.operations {
            match operation {
                Operation::Create { path, .. } => {
                    _ = self.born.insert((*path).to_owned(), Some(transaction.zxid))
                }
                Operation::Delete { path, .. } => shows |= self.is_gone_early(path),
                Operation::CloseSession(Some(paths)) => {
                    paths.iter().for_each(|path| shows |= self.is_gone_early(path))
                }
                // Nothing tells which nodes it took, so only the clock can rule it out.
                Operation::CloseSession(None) => {
                    shows |= self.sessions.contains(&transaction.session) && transaction.time <= self.written;
                }
                Operation::SetAcl { path, version, .. } => {
                    shows |= self.tree.get(path).map(|node| node.stat()).is_some_and(|stat| {
                        stat.aversion >= *version
                            && self.born.get(*path).is_none_or(|born| *born == Some(stat.czxid))
                    });
                }
                _ => {}
            }
        }
        shows
    }

    /// Notes a deletion. Returns whether the node was there when the snapshot began, and yet is not in it.
    fn is_gone_early(&mut self, path: &str) -> bool {
        self.born.insert(path.to_owned(), None).is_none() && self.tree.get(path).is_none()
    }
}
