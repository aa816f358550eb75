//! `pwd`

use serde_json::json;

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// Print the working node
#[derive(clap::Args)]
pub(crate) struct Pwd {}

impl Command for Pwd {
    const EXAMPLES: &[(&str, &str)] = &[("pwd", "Where relative paths start")];

    fn effect(&self) -> Effect {
        Effect::Local
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let path = ctx.path_or_cwd(None)?;
        ctx.out.emit(|| json!({ "path": path }), |text| text.line(&path)).await?;
        Ok(Exit::OK)
    }
}
