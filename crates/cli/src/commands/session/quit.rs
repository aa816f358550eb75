//! `quit`

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// Close the session, and end the shell or the script
#[derive(clap::Args)]
pub(crate) struct Quit {}

impl Command for Quit {
    const EXAMPLES: &[(&str, &str)] = &[("quit", "As does Ctrl-D")];

    fn effect(&self) -> Effect {
        Effect::Local
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        ctx.quitting.set(true);
        Ok(Exit::OK)
    }
}
