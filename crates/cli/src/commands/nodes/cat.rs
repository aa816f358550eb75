//! `cat`

use znode_transfer::source::Reads;

use super::get::node_json;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// Write a node's data exactly, with nothing added
#[derive(clap::Args)]
pub(crate) struct Cat {
    /// The node, here, on another cluster or in an export
    #[arg(value_name = "PATH")]
    path: String,
}

impl Command for Cat {
    const EXAMPLES: &[(&str, &str)] = &[("cat /app/keystore", "The bytes, to send to a file or a pipe")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let tree = ctx.subtree(&self.path).await?;
        let node = tree.node(&Reads::new().data()).await?;
        if ctx.out.is_json() {
            ctx.out.done(|| node_json(&tree.name(tree.path()), &node.data, node.stat)).await?;
            return Ok(Exit::OK);
        }
        ctx.out.bytes(&node.data).await?;
        // A prompt would be drawn over an unfinished line.
        if ctx.out.is_terminal() && node.data.last().is_some_and(|byte| *byte != b'\n') {
            ctx.out.bytes(b"\n").await?;
        }
        Ok(Exit::OK)
    }
}
