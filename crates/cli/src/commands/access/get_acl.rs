//! `getAcl`

use serde_json::json;
use znode_transfer::source::Reads;

use crate::commands::common::survey::{need_stats, no_acls};
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::ui::{Text, json};

/// Print a node's ACL
#[derive(clap::Args)]
pub(crate) struct GetAcl {
    /// Print the node's stat too
    #[arg(short, long)]
    stat: bool,
    /// The node, here, on another cluster or in an export
    #[arg(value_name = "PATH")]
    path: String,
}

impl Command for GetAcl {
    const EXAMPLES: &[(&str, &str)] =
        &[("getAcl /app", "Who may do what: create, delete, read, write, admin")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let tree = ctx.subtree(&self.path).await?;
        if self.stat {
            need_stats(&tree, "-s")?;
        }
        let (path, node) = (tree.name(tree.path()), tree.node(&Reads::new().acl()).await?);
        let (acl, stat) = (node.acl.ok_or_else(|| no_acls(&path))?, node.stat);
        let text = |text: &mut Text<'_>| {
            for entry in &acl {
                text.line(format_args!("'{},'{}\n: {}", entry.scheme, entry.id, entry.perms));
            }
            if let Some(stat) = stat.filter(|_| self.stat) {
                text.stat(&stat);
            }
        };
        ctx.out
            .emit(
                || json!({ "path": path, "acl": json::acl(&acl), "stat": stat.as_ref().map(json::stat) }),
                text,
            )
            .await?;
        Ok(Exit::OK)
    }
}
