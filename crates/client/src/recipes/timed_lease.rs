//! A lease that ends at a time, in the layout of kazoo's `NonBlockingLease`.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::deadline::in_time;
use super::{LockOptions, Mutex, Naming, Typed};
use crate::{Client, Error, ErrorKind, Result, path};

/// Over a hundred years.
const MAX_DURATION: Duration = Duration::from_secs(1 << 32);

#[derive(Deserialize, Serialize)]
struct Record {
    version: u32,
    holder: String,
    /// In UTC, in whole seconds and with no zone.
    end: String,
}

/// A lease that lasts for a time, whatever becomes of the session: for a job that one of several hosts should run now and
/// then. It is kazoo's `NonBlockingLease`.
///
/// It rests on the hosts' clocks, and nothing fences its holder. For work that must never overlap, use a [`Mutex`].
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// let lease = znode_client::recipes::TimedLease::new(&client, "/leases/report");
/// if lease.try_take("host-1", std::time::Duration::from_secs(3600)).await? {
///     println!("this hour's report is ours");
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct TimedLease {
    client: Client,
    path: String,
}

impl TimedLease {
    /// The lease at `path`, which is made when it is needed.
    pub fn new(client: &Client, path: impl Into<String>) -> Self {
        TimedLease { client: client.clone(), path: path.into() }
    }

    /// Takes or renews it for `duration`, unless another holder's time has not passed. Returns whether it did.
    pub async fn try_take(&self, holder: &str, duration: Duration) -> Result<bool> {
        in_time(&self.client, &self.path, self.take(holder, duration.min(MAX_DURATION))).await
    }

    async fn take(&self, holder: &str, duration: Duration) -> Result<bool> {
        let options = LockOptions::new().naming(Naming::Kazoo).data(holder);
        let guard = Mutex::new(&self.client, &self.path).with_options(options).lock().await?;
        let node = path::join(&self.path, "lease_holder");
        let stored = Typed::<Record>::json(&self.client, &node).fenced(guard.check());
        if let Some((record, _)) = stored.get().await? {
            let end = humantime::parse_rfc3339_weak(&record.end).ok().filter(|_| record.version == 1);
            let end = end.ok_or_else(|| {
                Error::new(ErrorKind::InvalidData, "this is no lease of version 1").with_path(node)
            })?;
            if record.holder != holder && SystemTime::now() <= end {
                return Ok(false);
            }
        }
        loop {
            // Only whole seconds are stored.
            let end = SystemTime::now() + duration + Duration::from_secs(1);
            let text = humantime::format_rfc3339_seconds(end).to_string().replace('Z', "");
            stored.set(&Record { version: 1, holder: holder.into(), end: text }).await?;
            // The write waits through an outage, which must not have used up much of the time.
            if SystemTime::now() + duration / 2 < end {
                return Ok(true);
            }
        }
    }
}
