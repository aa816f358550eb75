//! What snapshots tell of transactions that the logs lack. A member that catches up by snapshot never logs those.

use super::{Folder, SnapshotFile};
use crate::moment::{counter, follows};
use crate::tree::newest_zxid;
use crate::{Error, Transaction, Tree};

impl Folder {
    /// Whether `next` begins an epoch with nothing missing after `zxid`, as far as the zxids in snapshots show.
    pub(super) fn is_next_epoch(&self, zxid: i64, next: &Transaction<'_>) -> bool {
        // If a snapshot cannot be read, only a digest can tell.
        follows(zxid, next.zxid)
            && self
                .between(zxid, next.zxid)
                .all(|file| file.shows_more_than(zxid).map_or(next.digest.is_some(), |more| !more))
    }

    /// Whether a snapshot from between the two is not `tree`. A new ACL leaves no zxid there.
    pub(super) fn has_other_tree(&self, after: i64, before: i64, tree: &mut Tree) -> bool {
        let mut others = self.between(after, before).filter_map(|file| file.read(Tree::load).ok());
        others.any(|((mut other, _), _)| !tree.has_digest(other.digest()))
    }

    /// The hole between the last logged transaction and a later snapshot, if there is one.
    pub(super) fn hole_after_logs(&self, last: i64) -> Option<Error> {
        let later = self.between(last, i64::MAX).find(|file| file.shows_more_than(last) == Some(true))?;
        Some(Error::Hole { after: last, before: later.start? })
    }

    fn between(&self, after: i64, before: i64) -> impl Iterator<Item = &SnapshotFile> {
        self.snapshots.iter().filter(move |file| file.start > Some(after) && file.start < Some(before))
    }
}

impl SnapshotFile {
    /// For one that began after `zxid`: whether anything happened between the two. `None` if it cannot be read.
    fn shows_more_than(&self, zxid: i64) -> Option<bool> {
        if self.start.map(counter) != Some(0) {
            return Some(true);
        }
        let newest = self.read(|snapshot| {
            let mut newest = 0;
            while let Some(node) = snapshot.read()? {
                newest = newest_zxid(&node).max(newest);
            }
            Ok(newest)
        });
        newest.ok().map(|(newest, _)| newest > zxid)
    }
}
