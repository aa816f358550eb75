//! `listquota`

use serde_json::{Value, json};

use crate::commands::common::survey::need_stats;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::quota;
use crate::quota::{Limit, Quota};
use crate::ui::Text;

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

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let Some(typed) = &self.path else {
            if ctx.offline.is_some() {
                for quota in quota::stored::list(&ctx.here("/".into()).await?).await? {
                    print(ctx, &quota).await?;
                }
                return Ok(Exit::OK);
            }
            for quota in quota::list(&ctx.client().await?).await? {
                match quota {
                    Ok(quota) => print(ctx, &quota).await?,
                    Err(error) => ctx.out.report(error),
                }
            }
            return Ok(Exit::OK);
        };
        let tree = ctx.subtree(typed).await?;
        let quota = match tree.source().client() {
            Some(client) => quota::get(client, tree.path()).await?,
            None => {
                need_stats(&tree, "listquota")?;
                quota::stored::list(&tree).await?.into_iter().find(|quota| quota.path == tree.path())
            }
        };
        match quota {
            Some(quota) => print(ctx, &quota).await?,
            None => {
                ctx.out.notice(format_args!("quota for {} does not exist.", tree.name(tree.path())));
                ctx.out.done(|| quota_json(tree.path(), None)).await?;
            }
        }
        Ok(Exit::OK)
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

/// With no quota, the limits and the usage are null.
pub(super) fn quota_json(path: &str, quota: Option<&Quota>) -> Value {
    let limits = quota.map(|quota| {
        let [count, bytes, hard_count, hard_bytes] = Limit::ALL.map(|limit| quota.limits.get(limit));
        json!({ "count": count, "bytes": bytes, "hard_count": hard_count, "hard_bytes": hard_bytes })
    });
    let usage = quota
        .and_then(|quota| quota.usage)
        .map(|usage| json!({ "count": usage.count, "bytes": usage.bytes }));
    json!({ "path": path, "limits": limits, "usage": usage })
}
