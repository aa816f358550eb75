//! `whoami`

use serde_json::json;

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::ui::Text;

/// Print the session's identities (ZooKeeper 3.7)
#[derive(clap::Args)]
pub(crate) struct WhoAmI {}

impl Command for WhoAmI {
    const EXAMPLES: &[(&str, &str)] = &[("whoami", "The identities that ACLs are checked against")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let identities = ctx.client().await?.who_am_i().await?;
        let json = || {
            let all =
                identities.iter().map(|identity| json!({ "scheme": identity.scheme, "id": identity.user }));
            json!({ "identities": all.collect::<Vec<_>>() })
        };
        let text = |text: &mut Text<'_>| {
            text.line("Auth scheme: User");
            for identity in &identities {
                text.line(format_args!("{}: {}", identity.scheme, identity.user));
            }
        };
        ctx.out.emit(json, text).await?;
        Ok(Exit::OK)
    }
}
