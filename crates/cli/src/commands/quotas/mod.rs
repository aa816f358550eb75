//! Limits on subtrees.

mod delquota;
mod listquota;
mod setquota;

use super::{Entry, entry};

pub(super) static COMMANDS: &[Entry] = &[
    entry::<setquota::SetQuota>("setquota"),
    entry::<listquota::ListQuota>("listquota"),
    entry::<delquota::DelQuota>("delquota"),
];
