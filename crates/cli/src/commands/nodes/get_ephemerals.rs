//! `getEphemerals`

use serde_json::json;

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// List this session's ephemeral nodes (ZooKeeper 3.6)
#[derive(clap::Args)]
pub(crate) struct GetEphemerals {
    /// Only those whose paths start with this text
    #[arg(value_name = "PATH", default_value = "/")]
    prefix: String,
}

impl Command for GetEphemerals {
    const EXAMPLES: &[(&str, &str)] = &[("getEphemerals", "All of them"), ("getEphemerals /locks", "Some")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let prefix = ctx.path_prefix(&self.prefix)?;
        let paths = ctx.client().await?.ephemerals(&prefix).await?;
        ctx.out
            .emit(|| json!({ "ephemerals": paths }), |text| text.list(paths.iter().map(String::as_str)))
            .await?;
        Ok(Exit::OK)
    }
}
