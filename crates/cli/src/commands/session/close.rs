//! `close`

use serde_json::json;

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// Close the session; commands then fail until connect
#[derive(clap::Args)]
pub(crate) struct Close {}

impl Command for Close {
    const EXAMPLES: &[(&str, &str)] = &[("close", "End the session, and with it its ephemeral nodes")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        ctx.close().await?;
        ctx.out.done(|| json!({ "closed": true })).await?;
        Ok(Exit::OK)
    }
}
