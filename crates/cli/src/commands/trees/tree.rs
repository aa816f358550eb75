//! `tree`

use serde_json::json;
use znode_client::path;
use znode_transfer::Node;
use znode_transfer::source::{Reads, Visit};

use crate::commands::common::survey::Survey;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::ui::data::preview;
use crate::ui::{Text, json, style};

const PREVIEW_CHARS: usize = 60;

/// Draw a subtree
#[derive(clap::Args)]
pub(crate) struct Tree {
    /// Go no more than this many levels down
    #[arg(short = 'L', long, alias = "depth", value_name = "N")]
    max_depth: Option<usize>,
    /// Show the start of each node's data, and mark ephemeral nodes
    #[arg(short, long)]
    data: bool,
    /// The top, here, on another cluster or in an export [default: the working node]
    #[arg(value_name = "PATH")]
    path: Option<String>,
}

impl Command for Tree {
    const EXAMPLES: &[(&str, &str)] =
        &[("tree -L 2 /", "The top two levels"), ("tree -d /app/config", "With each node's data")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let reads = Reads::new().shape().max_depth(self.max_depth);
        let tree = ctx.subtree_or_cwd(self.path.as_deref()).await?;
        let mut survey = Survey::start(&ctx.out, &tree, &if self.data { reads.data() } else { reads });
        // For each level down to the current node, whether it is the last there.
        let mut lasts = Vec::new();
        while let Some(Visit { path, depth, is_last, node, .. }) = survey.next().await? {
            lasts.truncate(depth.saturating_sub(1));
            if depth > 0 {
                lasts.push(is_last);
            }
            let json = || {
                let mut object = json!({ "path": path, "depth": depth });
                if let Some(node) = node.as_ref().ok().filter(|_| self.data) {
                    object["data"] = json::data(&node.data);
                    object["stat"] = json!(node.stat.as_ref().map(json::stat));
                }
                object
            };
            ctx.out.emit(json, |text| draw(text, &lasts, &path, node.as_ref().ok())).await?;
        }
        Ok(Exit::OK)
    }
}

fn draw(text: &mut Text<'_>, lasts: &[bool], path: &str, node: Option<&Node>) {
    if let Some((is_last, above)) = lasts.split_last() {
        let mut lines: String = above.iter().map(|is_last| if *is_last { "    " } else { "│   " }).collect();
        lines.push_str(if *is_last { "└── " } else { "├── " });
        text.styled(style::FAINT, lines).push(path::name(path));
    } else {
        text.push(path);
    }
    match node {
        None => _ = text.styled(style::BAD, " (unreadable)"),
        Some(node) => {
            if node.is_ephemeral() {
                text.styled(style::WARNING, " (ephemeral)");
            }
            if !node.data.is_empty() {
                text.styled(style::FAINT, " = ").styled(style::NAME, preview(&node.data, PREVIEW_CHARS));
            }
        }
    }
    text.line("");
}
