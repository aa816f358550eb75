//! `wait`

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use znode_client::{Client, ErrorKind, Watch};

use crate::cluster::Live;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Kind, Result};
use crate::values::Time;

/// However short the timeout, the first look gets this long.
const FIRST_LOOK: Duration = Duration::from_secs(5);

/// How often it looks with no event. A server withholds those of a node that the session may not read.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// Wait until a node exists, is gone or has a value
///
/// It goes on through reconnects and session expiry, and exits with 1 if the time runs out.
#[derive(clap::Args)]
pub(crate) struct Wait {
    /// Until the node exists, which is the default
    #[arg(long, group = "until")]
    exists: bool,
    /// Until the node does not exist
    #[arg(long, group = "until")]
    gone: bool,
    /// Until the node's data is exactly this
    #[arg(long, group = "until", value_name = "DATA", allow_hyphen_values = true)]
    value: Option<String>,
    /// Give up after this long, such as 30s or 5m; 0 looks once [default: never]
    #[arg(short, long, value_name = "TIME")]
    timeout: Option<Time>,
    /// The node, here or on another cluster
    #[arg(value_name = "PATH")]
    path: String,
}

impl Command for Wait {
    const EXAMPLES: &[(&str, &str)] = &[
        ("wait /app/leader -t 30s", "Until there is a leader, for half a minute at most"),
        ("wait /app/lock --gone", "Until the lock is free"),
        ("wait /app/state --value ready", "Until the data says so"),
    ];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let live = Live::parse(ctx, &self.path)?;
        let name = format!("{}{}", live.prefix, live.path);
        let (started, limit) = (Instant::now(), self.timeout.map_or(Duration::MAX, |limit| limit.0));
        let client = live.lasting_client(ctx).await?;
        let progress = ctx.out.stopwatch("waiting");
        let left = || limit.saturating_sub(started.elapsed());
        let mut patience = limit.max(FIRST_LOOK);
        let mut change = None;
        loop {
            let Ok(look) = timeout(patience, self.look(&client, &live.path)).await else {
                return Err(self.timed_out(&client, &name));
            };
            // The new watch is in place before the old one goes, so the server keeps its own.
            let (is_over, watch) = look?;
            drop(std::mem::replace(&mut change, watch));
            if is_over {
                break;
            }
            if left().is_zero() {
                return Err(self.timed_out(&client, &name));
            }
            let pause = left().min(LOOK_INTERVAL);
            match &mut change {
                // A watch that fails has lost its session, and the next look finds out what that means.
                Some(change) => _ = timeout(pause, change).await,
                None => sleep(pause).await,
            }
            patience = left().max(LOOK_INTERVAL);
        }
        drop(progress);
        ctx.out.done(|| json!({ "path": name, "waited_ms": started.elapsed().as_millis() as u64 })).await?;
        Ok(Exit::OK)
    }
}

impl Wait {
    /// Whether the wait is over, and a watch for the next change if the node may be read.
    async fn look(&self, client: &Client, path: &str) -> Result<(bool, Option<Watch>)> {
        loop {
            match self.look_once(client, path).await {
                // It was deleted between the two reads.
                Err(error) if error.kind() == ErrorKind::NoNode => {}
                Err(error)
                    if matches!(error.kind(), ErrorKind::ConnectionLoss | ErrorKind::SessionExpired) =>
                {
                    client.connected().await?;
                }
                result => return Ok(result?),
            }
        }
    }

    async fn look_once(&self, client: &Client, path: &str) -> znode_client::Result<(bool, Option<Watch>)> {
        let (stat, change) = match client.exists_and_watch(path).await {
            // Only a node that is there has an ACL.
            Err(error) if error.kind() == ErrorKind::NoAuth && self.value.is_none() => {
                return Ok((!self.gone, None));
            }
            read => read?,
        };
        let is_over = match (&self.value, stat) {
            (Some(value), Some(_)) => *client.get(path).await?.0 == *value.as_bytes(),
            (_, stat) => stat.is_none() == self.gone,
        };
        Ok((is_over, Some(change)))
    }

    fn timed_out(&self, client: &Client, path: &str) -> Error {
        let goal = match (&self.value, self.gone) {
            (Some(_), _) => "have the value",
            (None, true) => "go",
            (None, false) => "exist",
        };
        let message = format!("Timed out waiting for {path} to {goal}");
        let error = if client.state().is_connected() {
            Error::new(Kind::TimedOut, message)
        } else {
            Error::no_connection(format_args!("{message}, with no server in reach"))
        };
        error.with_path(path)
    }
}
