//! `ls2`

use crate::commands::common::classic_flags::WatchFlag;
use crate::commands::nodes::ls::Ls;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// The classic form of ls -s
#[derive(clap::Args)]
pub(crate) struct Ls2 {
    /// The node
    #[arg(value_name = "PATH")]
    path: String,
    #[command(flatten)]
    watch: WatchFlag,
}

impl Command for Ls2 {
    const EXAMPLES: &[(&str, &str)] = &[("ls2 /app", "The children, and then the stat")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        Ls::with_stat(self.path, self.watch).run(ctx).await
    }
}
