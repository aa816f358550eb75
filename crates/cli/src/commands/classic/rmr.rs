//! `rmr`

use crate::commands::trees::deleteall::DeleteAll;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// The classic name of deleteall
#[derive(clap::Args)]
pub(crate) struct Rmr {
    #[command(flatten)]
    inner: DeleteAll,
}

impl Command for Rmr {
    const EXAMPLES: &[(&str, &str)] = &[("rmr /app/old", "The same as deleteall /app/old")];

    fn effect(&self) -> Effect {
        self.inner.effect()
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        self.inner.run(ctx).await
    }
}
