//! `get`

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use znode_client::Data;
use znode_transfer::source::Reads;

use crate::commands::common::classic_flags::WatchFlag;
use crate::commands::common::survey::need_stats;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::repl::watches::WatchKind;
use crate::ui::{Text, json};

/// Print a node's data, and a newline
#[derive(clap::Args)]
pub(crate) struct Get {
    /// Print the node's stat too
    #[arg(short, long)]
    stat: bool,
    /// Print the data as base64
    #[arg(short, long)]
    base64: bool,
    /// Print the data as a hex dump
    #[arg(short = 'x', long)]
    hex: bool,
    /// The node, here, on another cluster or in an export
    #[arg(value_name = "PATH")]
    path: String,
    #[command(flatten)]
    watch: WatchFlag,
}

impl Command for Get {
    const EXAMPLES: &[(&str, &str)] = &[
        ("get /app/config", "The data"),
        ("get -s -w /app/config", "The data and the stat, and a watch for the next change"),
        ("get -x /app/blob", "Binary data, readably"),
    ];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let (path, data, stat) = if self.watch.is_set() {
            let path = ctx.path(&self.path)?;
            let (data, stat, watch) = ctx.client().await?.get_and_watch(&path).await?;
            ctx.watches.add(WatchKind::Data, watch);
            (path, data, Some(stat))
        } else {
            let tree = ctx.subtree(&self.path).await?;
            if self.stat {
                need_stats(&tree, "-s")?;
            }
            let node = tree.node(&Reads::new().data()).await?;
            (tree.name(tree.path()), node.data, node.stat)
        };
        let text = |text: &mut Text<'_>| {
            if self.hex {
                hex_dump(text, &data);
            } else if self.base64 {
                text.line(BASE64_STANDARD.encode(&data));
            } else {
                text.bytes(or_null(&data)).line("");
            }
            if let Some(stat) = stat.filter(|_| self.stat) {
                text.stat(&stat);
            }
        };
        ctx.out.emit(|| node_json(&path, &data, stat), text).await?;
        Ok(Exit::OK)
    }
}

pub(crate) fn or_null(data: &Data) -> &[u8] {
    if data.is_null() { b"null" } else { data }
}

pub(crate) fn node_json(path: &str, data: &Data, stat: Option<znode_client::Stat>) -> Value {
    json!({ "path": path, "data": json::data(data), "stat": stat.as_ref().map(json::stat) })
}

/// The layout of zkCli, which is Netty's.
fn hex_dump(text: &mut Text<'_>, data: &[u8]) {
    const RULE: &str = "+--------+-------------------------------------------------+----------------+";
    if data.is_empty() {
        return text.line("");
    }
    text.line("         +-------------------------------------------------+");
    text.line("         |  0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f |");
    text.line(RULE);
    for (row, bytes) in data.chunks(16).enumerate() {
        let hex: String = bytes.iter().map(|byte| format!(" {byte:02x}")).collect();
        let shown = |byte: &u8| if (b' '..=b'~').contains(byte) { char::from(*byte) } else { '.' };
        let ascii: String = bytes.iter().map(shown).collect();
        text.line(format_args!("|{:08x}|{hex:48} |{ascii:16}|", row * 16));
    }
    text.line(RULE);
}
