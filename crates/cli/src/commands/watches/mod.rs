//! Commands that wait for changes.

mod add_watch;
mod printwatches;
mod removewatches;
mod wait;
mod watch;

use super::{Entry, entry};

pub(super) static COMMANDS: &[Entry] = &[
    entry::<add_watch::AddWatch>("addWatch"),
    entry::<removewatches::RemoveWatches>("removewatches"),
    entry::<printwatches::PrintWatches>("printwatches"),
    entry::<watch::Watch>("watch"),
    entry::<wait::Wait>("wait"),
];
