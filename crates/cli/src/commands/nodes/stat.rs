//! `stat`

use serde_json::json;
use znode_transfer::source::Reads;

use crate::commands::common::classic_flags::WatchFlag;
use crate::commands::common::survey::need_stats;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Result};
use crate::repl::watches::WatchKind;
use crate::ui::json;

/// Print a node's versions, times and sizes
#[derive(clap::Args)]
pub(crate) struct Stat {
    /// The node, here or on another cluster
    #[arg(value_name = "PATH")]
    path: String,
    #[command(flatten)]
    watch: WatchFlag,
}

impl Command for Stat {
    const EXAMPLES: &[(&str, &str)] = &[
        ("stat /app/config", "The stat"),
        ("stat -w /app/ready", "Also tell when it next changes, or is created if it is missing"),
    ];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let (path, stat) = if self.watch.is_set() {
            let path = ctx.path(&self.path)?;
            let (stat, watch) = ctx.client().await?.exists_and_watch(&path).await?;
            ctx.watches.add(WatchKind::Data, watch);
            (path, stat)
        } else {
            let tree = ctx.subtree(&self.path).await?;
            need_stats(&tree, "stat")?;
            (tree.name(tree.path()), tree.node(&Reads::new().stat()).await?.stat)
        };
        let stat = stat.ok_or_else(|| Error::no_node(&path))?;
        ctx.out.emit(|| json!({ "path": path, "stat": json::stat(&stat) }), |text| text.stat(&stat)).await?;
        Ok(Exit::OK)
    }
}
