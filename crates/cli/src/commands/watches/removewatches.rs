//! `removewatches`

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Kind, Result};
use crate::repl::watches::WatchKind;

/// Remove this session's watches from a node
#[derive(clap::Args)]
pub(crate) struct RemoveWatches {
    /// Those on its list of children
    #[arg(short, long)]
    children: bool,
    /// Those on its data or existence
    #[arg(short, long)]
    data: bool,
    /// The persistent one
    #[arg(short, long)]
    persistent: bool,
    /// The recursive one
    #[arg(short, long)]
    recursive: bool,
    /// All of them, which is the default
    #[arg(short, long)]
    any: bool,
    /// Has no effect: removing a watch never needs a connection
    #[arg(short, long)]
    local: bool,
    /// The node
    #[arg(value_name = "PATH")]
    path: String,
}

impl Command for RemoveWatches {
    const EXAMPLES: &[(&str, &str)] = &[
        ("removewatches /app", "All watches on the node"),
        ("removewatches -d /app", "Only those of get and stat"),
    ];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let path = ctx.path(&self.path)?;
        let kinds = [
            (self.children, WatchKind::Child, "ChildWatchRemoved"),
            (self.data, WatchKind::Data, "DataWatchRemoved"),
            (self.persistent, WatchKind::Persistent, "PersistentWatchRemoved"),
            (self.recursive, WatchKind::Recursive, "PersistentWatchRemoved"),
        ];
        let any = self.any || kinds.iter().all(|(chosen, ..)| !chosen);
        let removed =
            kinds.iter().filter(|(chosen, kind, _)| (any || *chosen) && ctx.watches.remove(&path, *kind));
        let mut events: Vec<&str> = removed.map(|(.., event)| *event).collect();
        events.dedup();
        if events.is_empty() {
            let why = format!("KeeperErrorCode = No such watcher for {path}");
            return Err(Error::new(Kind::NoWatcher, why).with_path(path));
        }
        for event in events {
            ctx.watches.announce(event, &path).await?;
        }
        Ok(Exit::OK)
    }
}
