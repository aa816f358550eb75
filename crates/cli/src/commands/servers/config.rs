//! `config`

use serde_json::{Value, json};
use znode_client::{EnsembleConfig, Host};
use znode_transfer::source::Reads;

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Kind, Result};
use crate::repl::watches::WatchKind;
use crate::ui::{Text, json};

/// Print the ensemble's members (ZooKeeper 3.5)
#[derive(clap::Args)]
pub(crate) struct Config {
    /// Print only the version and a connect string
    #[arg(short, long)]
    client: bool,
    /// Leave a watch, which prints the next change
    #[arg(short, long)]
    watch: bool,
    /// Print the stat of /zookeeper/config too
    #[arg(short, long)]
    stat: bool,
}

impl Command for Config {
    const EXAMPLES: &[(&str, &str)] = &[
        ("config", "A line for each member, and the version"),
        ("config -c", "The version and the client addresses"),
    ];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let config = self.read(ctx).await.map_err(|error| match error.kind() {
            Kind::NoNode => Error::new(Kind::Unsupported, "config needs ZooKeeper 3.5 or later"),
            _ => error,
        })?;
        let text = |text: &mut Text<'_>| {
            if !self.client {
                text.line(&config.text);
            } else if config.members.is_empty() {
                text.line(' ');
            } else {
                let hosts = config.members.iter().filter_map(|member| member.client_host.as_ref());
                let hosts: Vec<String> = hosts.map(Host::to_string).collect();
                text.line(format_args!("{:x} {}", config.version, hosts.join(",")));
            }
            if self.stat {
                text.stat(&config.stat);
            }
        };
        ctx.out.emit(|| config_json(&config), text).await?;
        Ok(Exit::OK)
    }
}

impl Config {
    async fn read(&self, ctx: &Context) -> Result<EnsembleConfig> {
        if self.watch {
            let (config, watch) = ctx.client().await?.config_and_watch().await?;
            ctx.watches.add(WatchKind::Data, watch);
            return Ok(config);
        }
        let Some(offline) = &ctx.offline else { return Ok(ctx.client().await?.config().await?) };
        let node = offline.open(ctx, "/zookeeper/config").await?.node(&Reads::new().data()).await?;
        Ok(EnsembleConfig::parse(&node.data, node.stat.unwrap_or_default())?)
    }
}

pub(super) fn config_json(config: &EnsembleConfig) -> Value {
    let members = config.members.iter().map(|member| {
        let client = member.client_host.as_ref().map(Host::to_string);
        json!({ "id": member.id.to_string(), "observer": member.observer, "client": client })
    });
    json!({
        "version": json::id(config.version),
        "members": members.collect::<Vec<_>>(),
        "text": config.text,
        "stat": json::stat(&config.stat),
    })
}
