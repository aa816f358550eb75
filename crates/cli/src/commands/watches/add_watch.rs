//! `addWatch`

use clap::ValueEnum;
use serde_json::json;

use crate::commands::{Command, Effect};
use crate::context::{Context, Mode};
use crate::error::{Exit, Result};
use crate::repl::watches::WatchKind;

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
enum WatchMode {
    Persistent,
    PersistentRecursive,
}

/// Leave a watch that prints every change (ZooKeeper 3.6)
#[derive(clap::Args)]
pub(crate) struct AddWatch {
    /// Whether to watch the node and its list of children, or its whole subtree
    #[arg(short, long, ignore_case = true, default_value = "PERSISTENT_RECURSIVE")]
    mode: WatchMode,
    /// The node, which need not exist
    #[arg(value_name = "PATH")]
    path: String,
}

impl Command for AddWatch {
    const EXAMPLES: &[(&str, &str)] = &[
        ("addWatch /app", "Every change in the subtree, while other commands go on"),
        ("addWatch -m PERSISTENT /app", "Only the node and its list of children"),
    ];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let path = ctx.path(&self.path)?;
        let client = ctx.client().await?;
        let (kind, stream) = match self.mode {
            WatchMode::Persistent => (WatchKind::Persistent, client.watch(&path).await?),
            WatchMode::PersistentRecursive => (WatchKind::Recursive, client.watch_recursive(&path).await?),
        };
        ctx.watches.add_stream(kind, stream);
        if ctx.mode == Mode::OneShot {
            ctx.out.notice("The watch ends with this run. To wait for changes, use zk watch.");
        }
        ctx.out.done(|| json!({ "path": path, "recursive": kind == WatchKind::Recursive })).await?;
        Ok(Exit::OK)
    }
}
