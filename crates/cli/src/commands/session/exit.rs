//! `exit`

use super::quit::Quit;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// Another name for quit
#[derive(clap::Args)]
pub(crate) struct ExitShell {}

impl Command for ExitShell {
    const EXAMPLES: &[(&str, &str)] = &[("exit", "As does Ctrl-D")];

    fn effect(&self) -> Effect {
        Effect::Local
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        Quit {}.run(ctx).await
    }
}
