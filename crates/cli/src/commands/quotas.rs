//! `setquota`, `listquota` and `delquota`

use serde_json::{Value, json};
use znode_client::ErrorKind;

use super::Command;
use crate::context::Context;
use crate::error::{Error, Result, exit};
use crate::output::Text;
use crate::quota::{self, Limit, Quota};

impl From<quota::Error> for Error {
    fn from(error: quota::Error) -> Self {
        match error {
            quota::Error::Client(error) => error.into(),
            quota::Error::OutOfRange { .. } => Error::usage(error),
            quota::Error::HardLimitUnsupported => Error::new("unsupported", exit::FAILED, error),
            quota::Error::NotEnforced | quota::Error::EnforcementUnknown => {
                Error::new("not_enforced", exit::FAILED, error)
            }
            _ => Error::new("quota", exit::FAILED, error),
        }
    }
}

/// With no quota, the limits and the usage are null.
fn quota_json(path: &str, quota: Option<&Quota>) -> Value {
    let limits = quota.map(|quota| {
        let [count, bytes, hard_count, hard_bytes] = Limit::ALL.map(|limit| quota.limits.get(limit));
        json!({ "count": count, "bytes": bytes, "hard_count": hard_count, "hard_bytes": hard_bytes })
    });
    let usage = quota
        .and_then(|quota| quota.usage)
        .map(|usage| json!({ "count": usage.count, "bytes": usage.bytes }));
    json!({ "path": path, "limits": limits, "usage": usage })
}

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
    #[arg(short = 'b', long, group = "limit", value_name = "N")]
    bytes: Option<u64>,
    /// The hard limit on nodes
    #[arg(short = 'N', long, group = "limit", value_name = "N")]
    hard_count: Option<u64>,
    /// The hard limit on bytes
    #[arg(short = 'B', long, group = "limit", value_name = "N")]
    hard_bytes: Option<u64>,
    /// The top of the subtree
    #[arg(value_name = "PATH")]
    path: String,
}

impl Command for SetQuota {
    const EXAMPLES: &[(&str, &str)] = &[
        ("setquota -n 10000 /app", "Warn in the server's log above 10,000 nodes"),
        ("setquota -N 20000 -B 50000000 /app", "Refuse writes above 20,000 nodes or 50 MB"),
    ];

    fn writes(&self) -> bool {
        true
    }

    async fn run(self, ctx: &Context) -> Result<()> {
        let path = ctx.path(&self.path)?;
        let values = Limit::ALL.into_iter().zip([self.count, self.bytes, self.hard_count, self.hard_bytes]);
        let limits: Vec<_> = values.filter_map(|(limit, value)| Some((limit, value?))).collect();
        let quota = quota::set(&ctx.client().await?, &path, &limits).await.map_err(|error| match error {
            // These are zkCli's words.
            quota::Error::Client(error)
                if error.kind() == ErrorKind::NoNode && error.path() == Some(&path) =>
            {
                Error::new("no_node", exit::FAILED, format_args!("{path} does not exist.")).with_path(&path)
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
        ctx.out.done(|| quota_json(&path, Some(&quota))).await
    }
}

/// Print a quota and its usage, or all of them
#[derive(clap::Args)]
pub(crate) struct ListQuota {
    /// The top of the subtree [default: every quota]
    #[arg(value_name = "PATH")]
    path: Option<String>,
}

impl Command for ListQuota {
    const EXAMPLES: &[(&str, &str)] =
        &[("listquota /app", "Its limits, where -1 is none, and its usage"), ("listquota", "All")];

    fn writes(&self) -> bool {
        false
    }

    async fn run(self, ctx: &Context) -> Result<()> {
        let path = self.path.map(|typed| ctx.path(&typed)).transpose()?;
        let client = ctx.client().await?;
        let Some(path) = path else {
            for quota in quota::list(&client).await? {
                match quota {
                    Ok(quota) => print(ctx, &quota).await?,
                    Err(error) => ctx.report(error),
                }
            }
            return Ok(());
        };
        match quota::get(&client, &path).await? {
            Some(quota) => print(ctx, &quota).await,
            None => {
                ctx.out.notice(format_args!("quota for {path} does not exist."));
                ctx.out.done(|| quota_json(&path, None)).await
            }
        }
    }
}

async fn print(ctx: &Context, quota: &Quota) -> Result<()> {
    let Quota { path, limits, usage } = quota;
    let text = |text: &mut Text<'_>| {
        text.line(format_args!("Output quota for {path} {limits}"));
        if let Some(usage) = usage {
            text.line(format_args!("Output stat for {path} {usage}"));
        }
    };
    ctx.out.emit(|| quota_json(path, Some(quota)), text).await?;
    if usage.is_none() {
        ctx.out.warn(format_args!("The quota on {path} is half made and not in force: setquota repairs it"));
    }
    Ok(())
}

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

    fn writes(&self) -> bool {
        true
    }

    async fn run(self, ctx: &Context) -> Result<()> {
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
        ctx.out.done(|| quota_json(&path, left.as_ref())).await
    }
}
