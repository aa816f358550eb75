//! `delete`

use znode_client::OpResult;

use crate::commands::common::classic_flags::Version;
use crate::commands::common::writes::print_result;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// Delete a node that has no children
#[derive(clap::Args)]
pub(crate) struct Delete {
    /// The node
    #[arg(value_name = "PATH")]
    path: String,
    #[command(flatten)]
    version: Version,
}

impl Delete {
    /// The path and the version.
    pub(super) fn parts(&self, ctx: &Context) -> Result<(String, i32)> {
        Ok((ctx.path(&self.path)?, self.version.get()))
    }
}

impl Command for Delete {
    const EXAMPLES: &[(&str, &str)] = &[
        ("delete /app/old", "Whatever its version"),
        ("delete -v 3 /app/old", "Only if its data has version 3"),
    ];

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let (path, version) = self.parts(ctx)?;
        ctx.client().await?.delete_if(&path, version).await?;
        print_result(&ctx.out, &path, &OpResult::Deleted, false).await?;
        Ok(Exit::OK)
    }
}
