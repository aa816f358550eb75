//! `connect`

use serde_json::json;

use crate::cluster::parse_address;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::ui::json;

/// Close the session, and start a new one
///
/// Ephemeral nodes, watches and identities from addauth go with the old session.
#[derive(clap::Args)]
pub(crate) struct Connect {
    /// The servers, as host[:port],...[/chroot] [default: the same as before]
    hosts: Option<String>,
}

impl Command for Connect {
    const EXAMPLES: &[(&str, &str)] =
        &[("connect zk1:2181,zk2:2181/app", "Other servers, with a chroot"), ("connect", "The same servers")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let address = self.hosts.as_deref().map_or_else(|| ctx.address(), parse_address)?;
        let client = ctx.connect(address.clone()).await?;
        ctx.out
            .done(|| json!({ "server": address.to_string(), "session": json::id(client.session_id()) }))
            .await?;
        Ok(Exit::OK)
    }
}
