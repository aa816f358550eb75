//! `version`

use serde_json::json;

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::ui::Text;

/// Print the version of this program
#[derive(clap::Args)]
pub(crate) struct Version {}

impl Command for Version {
    const EXAMPLES: &[(&str, &str)] = &[("version", "That of zk, not of the server")];

    fn effect(&self) -> Effect {
        Effect::Local
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let version = env!("CARGO_PKG_VERSION");
        let text =
            |text: &mut Text<'_>| text.line(format_args!("ZooKeeper CLI version: {version} (znode zk)"));
        ctx.out.emit(|| json!({ "version": version }), text).await?;
        Ok(Exit::OK)
    }
}
