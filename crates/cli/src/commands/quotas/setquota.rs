//! `setquota`

use znode_client::ErrorKind;

use super::listquota::quota_json;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Kind, Result};
use crate::quota;
use crate::quota::Limit;
use crate::values::Size;

/// Limit the nodes or bytes of a subtree
///
/// Limits that are not named stay as they are. A soft limit only makes the server log a warning. A hard
/// one refuses writes, on ZooKeeper 3.7 and later with enforceQuota=true. Without that setting it is
/// stored, and the exit code is 1.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("limit").required(true).multiple(true))]
pub(crate) struct SetQuota {
    /// The soft limit on nodes, the top one included
    #[arg(short = 'n', long, group = "limit", value_name = "N")]
    count: Option<u64>,
    /// The soft limit on bytes of data
    #[arg(short = 'b', long, group = "limit", value_name = "SIZE")]
    bytes: Option<Size>,
    /// The hard limit on nodes
    #[arg(short = 'N', long, group = "limit", value_name = "N")]
    hard_count: Option<u64>,
    /// The hard limit on bytes
    #[arg(short = 'B', long, group = "limit", value_name = "SIZE")]
    hard_bytes: Option<Size>,
    /// The top of the subtree
    #[arg(value_name = "PATH")]
    path: String,
}

impl Command for SetQuota {
    const EXAMPLES: &[(&str, &str)] = &[
        ("setquota -n 10000 /app", "Warn in the server's log above 10,000 nodes"),
        ("setquota -N 20000 -B 50000000 /app", "Refuse writes above 20,000 nodes or 50 MB"),
    ];

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let path = ctx.path(&self.path)?;
        let [bytes, hard_bytes] = [self.bytes, self.hard_bytes].map(|size| size.map(|size| size.0));
        let values = Limit::ALL.into_iter().zip([self.count, bytes, self.hard_count, hard_bytes]);
        let limits: Vec<_> = values.filter_map(|(limit, value)| Some((limit, value?))).collect();
        let quota = quota::set(&ctx.client().await?, &path, &limits).await.map_err(|error| match error {
            // These are zkCli's words.
            quota::Error::Client(error)
                if error.kind() == ErrorKind::NoNode && error.path() == Some(&path) =>
            {
                Error::new(Kind::NoNode, format_args!("{path} does not exist.")).with_path(&path)
            }
            error => error.into(),
        })?;
        for (limit, value) in limits {
            let used = quota.usage.unwrap_or_default().of(limit);
            if i128::from(value) < i128::from(used) {
                let what = if limit.is_count() { "count" } else { "bytes" };
                ctx.out.warn(format_args!(
                    "[Warning]: the {what} quota you create is less than the existing {what}:{used}"
                ));
            }
        }
        ctx.out.done(|| quota_json(&path, Some(&quota))).await?;
        Ok(Exit::OK)
    }
}
