//! The users' side of the lease that `session::lease` works out.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use crate::Result;
use crate::session::{Command, lease_margin};
use crate::shared::Shared;

/// Proof that a session, and so its ephemeral nodes, cannot have expired. Every lock's guard has one.
///
/// While one exists, the session sends a sync and a transaction that changes nothing about seven times in each
/// session timeout, unless its own writes do that work. It belongs to one session, even if the client
/// [renews](crate::Builder::renew_session) them.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// let session = client.pin_session();
/// session.create_with("/primary", "db1", &znode_client::CreateOptions::ephemeral()).await?;
/// let lease = session.lease();
/// lease.valid().await?;
/// while lease.is_valid() {
///     // One short step of the primary's work.
/// }
/// # Ok(()) }
/// ```
#[must_use = "dropping it ends its heartbeats"]
pub struct SessionLease {
    shared: Arc<Shared>,
    session_id: i64,
}

impl SessionLease {
    pub(crate) fn new(shared: Arc<Shared>, session_id: i64) -> Self {
        shared.inbox.send(Command::AddLease(session_id));
        SessionLease { shared, session_id }
    }

    /// The least time from the last moment at which a lease is valid until the ensemble can expire the session:
    /// a third of the session timeout.
    pub fn margin(session_timeout: Duration) -> Duration {
        lease_margin(session_timeout)
    }

    /// Whether the session is connected, and certain to live for the [`margin`](Self::margin) from now. It reads
    /// a clock that also counts the time for which the process was paused or the machine suspended.
    pub fn is_valid(&self) -> bool {
        self.shared.state_cell.has_lease(self.session_id, crate::clock::now())
    }

    /// Waits until it [is valid](Self::is_valid). Fails once the session is over.
    pub async fn valid(&self) -> Result<()> {
        loop {
            let changed = self.shared.state_cell.changed();
            if self.is_valid() {
                return Ok(());
            }
            if let Some(end) = self.shared.state_cell.end_of(self.session_id) {
                return Err(end.into());
            }
            changed.await;
        }
    }

    /// Waits until it is not [valid](Self::is_valid). It may be again later. The clock is read each time that
    /// this is polled, as the session's task may not have run since a pause.
    pub async fn lapsed(&self) {
        let mut changed = pin!(self.shared.state_cell.changed());
        poll_fn(|cx| {
            while changed.as_mut().poll(cx).is_ready() {
                changed.set(self.shared.state_cell.changed());
            }
            if self.is_valid() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await
    }
}

impl Drop for SessionLease {
    fn drop(&mut self) {
        self.shared.inbox.send(Command::DropLease(self.session_id));
    }
}

impl fmt::Debug for SessionLease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("SessionLease");
        out.field("session", &format_args!("{:#x}", self.session_id))
            .field("is_valid", &self.is_valid())
            .finish()
    }
}
