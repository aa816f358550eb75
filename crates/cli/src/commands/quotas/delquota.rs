//! `delquota`

use super::listquota::quota_json;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::quota;
use crate::quota::Limit;

/// Remove a quota, or some of its limits
#[derive(clap::Args)]
pub(crate) struct DelQuota {
    /// Only the soft limit on nodes
    #[arg(short = 'n', long)]
    count: bool,
    /// Only the soft limit on bytes
    #[arg(short = 'b', long)]
    bytes: bool,
    /// Only the hard limit on nodes
    #[arg(short = 'N', long)]
    hard_count: bool,
    /// Only the hard limit on bytes
    #[arg(short = 'B', long)]
    hard_bytes: bool,
    /// The top of the subtree
    #[arg(value_name = "PATH")]
    path: String,
}

impl Command for DelQuota {
    const EXAMPLES: &[(&str, &str)] =
        &[("delquota /app", "The whole quota"), ("delquota -N /app", "One limit")];

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let path = ctx.path(&self.path)?;
        let flags = Limit::ALL.into_iter().zip([self.count, self.bytes, self.hard_count, self.hard_bytes]);
        let limits: Vec<_> = flags.filter_map(|(limit, chosen)| chosen.then_some(limit)).collect();
        let client = ctx.client().await?;
        let (existed, left) = if limits.is_empty() {
            (quota::remove(&client, &path).await?, None)
        } else {
            quota::clear(&client, &path, &limits).await.map(|left| (left.is_some(), left))?
        };
        if !existed {
            ctx.out.notice(format_args!("Quota does not exist for {path}"));
        }
        ctx.out.done(|| quota_json(&path, left.as_ref())).await?;
        Ok(Exit::OK)
    }
}
