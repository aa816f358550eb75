//! `reconfig`

use std::path::PathBuf;

use super::config::config_json;
use crate::commands::common::writes::read_file;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Result};
use crate::ui::Text;

/// Change the ensemble's members (ZooKeeper 3.5)
///
/// A member reads server.ID=HOST:QUORUM_PORT:ELECTION_PORT;CLIENT_PORT. The servers need
/// reconfigEnabled=true, and the session the right to write /zookeeper/config. The long flags also
/// work with one dash.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub(crate) struct Reconfig {
    /// Print the stat of /zookeeper/config too
    #[arg(short, long)]
    stat: bool,
    /// Fail unless the configuration has this version, in hex as config shows it
    #[arg(short, long, value_name = "HEX", value_parser = parse_hex, allow_negative_numbers = true)]
    version: Option<i64>,
    /// Members to add or change, with commas between them
    #[arg(long, group = "change", value_name = "MEMBERS", value_delimiter = ',')]
    add: Vec<String>,
    /// Ids of members to remove, with commas between them
    #[arg(long, group = "change", value_name = "IDS", value_delimiter = ',')]
    #[arg(value_parser = |id: &str| id.trim().parse::<i64>())]
    remove: Vec<i64>,
    /// All the members, with commas between them
    #[arg(long, group = "change", value_delimiter = ',', conflicts_with_all = ["add", "remove", "file"])]
    members: Vec<String>,
    /// A file with all the members, one a line
    #[arg(long, group = "change", value_name = "FILE", conflicts_with_all = ["add", "remove"])]
    file: Option<PathBuf>,
}

fn parse_hex(text: &str) -> Result<i64, std::num::ParseIntError> {
    i64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16)
}

impl Command for Reconfig {
    const EXAMPLES: &[(&str, &str)] = &[
        ("reconfig -add server.4=zk4:2888:3888;2181", "Add a member, which must be running"),
        ("reconfig -v 100000003 -remove 2", "Remove one, unless the configuration has changed"),
        ("reconfig -file members.cfg", "Replace them all"),
    ];
    const ONE_DASH_FLAGS: bool = true;

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let tidy = |members: &[String]| members.iter().map(|member| member.trim().to_lowercase()).collect();
        let change = match &self.file {
            Some(file) => {
                let text = String::from_utf8(read_file(ctx, file).await?);
                let text = text.map_err(|_| Error::usage(format_args!("{} is not UTF-8", file.display())))?;
                znode_client::Reconfig::Replace(tidy(&member_lines(&text)))
            }
            None if self.members.is_empty() => {
                znode_client::Reconfig::Change { add: tidy(&self.add), remove: self.remove }
            }
            None => znode_client::Reconfig::Replace(tidy(&self.members)),
        };
        let config = ctx.client().await?.reconfig(&change, self.version).await?;
        let text = |text: &mut Text<'_>| {
            text.line(format_args!("Committed new configuration:\n{}", config.text));
            if self.stat {
                text.stat(&config.stat);
            }
        };
        ctx.out.emit(|| config_json(&config), text).await?;
        Ok(Exit::OK)
    }
}

/// The lines of a dynamic configuration file, which the server parses. The version is the server's to set.
fn member_lines(text: &str) -> Vec<String> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let counts =
        |line: &&str| !line.is_empty() && !line.starts_with(['#', '!']) && !line.starts_with("version");
    lines.filter(counts).map(str::to_owned).collect()
}
