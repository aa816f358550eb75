//! `setAcl`

use indicatif::HumanCount;
use serde_json::json;
use znode_client::{ANY_VERSION, Acl};
use znode_transfer::source::Reads;
use znode_transfer::{Subtree, same_acl};

use crate::commands::common::bulk::Bulk;
use crate::commands::common::classic_flags::Version;
use crate::commands::common::lockout;
use crate::commands::common::survey::Survey;
use crate::commands::common::writes::explain_refusal;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Result};
use crate::ui::data::print_acl_change;
use crate::ui::{Text, count, json};
use crate::values::AclList;

/// Replace the ACL of a node or a subtree
///
/// The version is that of the ACL, which stat shows as aclVersion.
#[derive(clap::Args)]
pub(crate) struct SetAcl {
    /// Print the node's new stat
    #[arg(short, long)]
    stat: bool,
    /// Change all below the node too, children before their parent
    #[arg(short = 'R', short_alias = 'r', long)]
    recursive: bool,
    /// List the nodes that differ, with both ACLs, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Go ahead even if you are left with no admin right
    #[arg(long)]
    force: bool,
    /// The node
    #[arg(value_name = "PATH")]
    path: String,
    /// The ACL, as scheme:id:perms,... with perms from cdrwa
    acl: String,
    #[command(flatten)]
    version: Version,
}

impl Command for SetAcl {
    const EXAMPLES: &[(&str, &str)] = &[
        ("setAcl /app auth::cdrwa,world:anyone:r", "All rights for the present login, and reading for all"),
        ("setAcl -R /app ip:10.0.0.0/8:cdrwa", "A whole subtree, for one network"),
        ("setAcl -R --dry-run /app world:anyone:cdrwa", "See which nodes would change"),
    ];

    fn effect(&self) -> Effect {
        if self.dry_run { Effect::Reads } else { Effect::Writes }
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let (path, acl, version) =
            (ctx.path(&self.path)?, self.acl.parse::<AclList>()?.0, self.version.get());
        if self.recursive && version != ANY_VERSION {
            return Err(Error::usage("A version belongs to one node, and cannot be used with -R"));
        }
        let client = ctx.client().await?;
        if !self.force {
            lockout::check_admin_is_kept(ctx, &client, &path, &acl).await?;
        }
        if self.dry_run {
            let reads = Reads::new().acl().max_depth((!self.recursive).then_some(0));
            dry_run(ctx, Survey::start(&ctx.out, &Subtree::live(&client, path), &reads), &acl).await?;
            return Ok(Exit::OK);
        }
        if self.recursive {
            let bulk = Bulk::new(ctx, "Changed", None);
            let report = client
                .set_acl_tree_with(&path, &acl, &bulk.options())
                .await
                .map_err(|error| explain_refusal(error, &acl))?;
            bulk.finish(&path, "changed", report).await?;
            return Ok(Exit::OK);
        }
        let stat =
            client.set_acl_if(&path, &acl, version).await.map_err(|error| explain_refusal(error, &acl))?;
        let text = |text: &mut Text<'_>| {
            if self.stat {
                text.stat(&stat);
            }
        };
        ctx.out.emit(|| json!({ "path": path, "stat": json::stat(&stat) }), text).await?;
        Ok(Exit::OK)
    }
}

/// A masked entry or an `auth` entry cannot be compared, so its node counts as one that differs.
async fn dry_run(ctx: &Context, mut survey: Survey<'_>, new: &[Acl]) -> Result<()> {
    let (mut differ, mut alike) = (0, 0);
    while let Some((path, node, _)) = survey.next_node().await? {
        let old = node.acl.unwrap_or_default();
        if same_acl(&old, new) {
            alike += 1;
            continue;
        }
        differ += 1;
        let json = || json!({ "path": path, "dry_run": true, "old": json::acl(&old), "new": json::acl(new) });
        let text = |text: &mut Text<'_>| {
            text.line(&path);
            print_acl_change(text, &old, new);
        };
        ctx.out.emit(json, text).await?;
    }
    let nodes = count(differ, "node");
    let rest =
        if alike > 0 { format!(", and leave {} that match", HumanCount(alike)) } else { String::new() };
    ctx.out.notice(format_args!("Would set the ACL of {nodes}{rest}. Nothing was changed."));
    Ok(())
}
