use std::sync::Arc;

use tokio::sync::watch;

use crate::error::Fault;
use crate::inbox::Inbox;
use crate::state::StateCell;

/// What the handles, the watchers and the session's task have in common.
pub(crate) struct Shared {
    pub inbox: Inbox,
    pub state_cell: Arc<StateCell>,
    pub runtime: tokio::runtime::Handle,
    pub max_request: usize,
    pub watch_capacity: usize,
    pub renews: bool,
    pub merges_reads: bool,
    /// Whether a close has been asked for. It waits until all receivers are gone.
    pub closing: watch::Sender<bool>,
}

impl Shared {
    /// Why the client is over.
    pub fn end(&self) -> Fault {
        self.state_cell.end()
    }
}
