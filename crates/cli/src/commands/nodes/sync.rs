//! `sync`

use serde_json::json;

use crate::cluster::Live;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// Wait until the connected server has caught up with the leader
#[derive(clap::Args)]
pub(crate) struct Sync {
    /// Any path; the node need not exist
    #[arg(value_name = "PATH")]
    path: String,
}

impl Command for Sync {
    const EXAMPLES: &[(&str, &str)] = &[("sync /app", "The next read sees all that others have written")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let live = Live::parse(ctx, &self.path)?;
        live.client(ctx).await?.sync(&live.path).await?;
        let path = live.prefix + &live.path;
        ctx.out.emit(|| json!({ "path": path }), |text| text.line("Sync is OK")).await?;
        Ok(Exit::OK)
    }
}
