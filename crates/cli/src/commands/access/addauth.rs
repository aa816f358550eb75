//! `addauth`

use serde_json::json;

use crate::commands::common::lockout;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// Add an identity to the session
///
/// The line is kept out of the history. A wrong digest password is no error: it names another identity.
#[derive(clap::Args)]
pub(crate) struct AddAuth {
    /// The scheme, usually digest
    scheme: String,
    /// The credential; for digest, user:password
    #[arg(allow_hyphen_values = true)]
    auth: String,
}

impl Command for AddAuth {
    const EXAMPLES: &[(&str, &str)] =
        &[("addauth digest alice:secret", "Act as alice too, until the session is closed")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        ctx.client().await?.add_auth(&self.scheme, &self.auth).await?;
        lockout::note_credential(ctx, &self.scheme, &self.auth);
        ctx.out.done(|| json!({ "scheme": self.scheme })).await?;
        Ok(Exit::OK)
    }
}
