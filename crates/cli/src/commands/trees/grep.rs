//! `grep`

use regex::bytes::{Regex, RegexBuilder};
use serde_json::json;
use znode_transfer::source::Reads;

use crate::commands::common::survey::Survey;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Result};
use crate::ui::data::as_text;
use crate::ui::{Text, json, style};

/// Search the data of a subtree
///
/// It prints each matching line after its node's path, and exits with 1 if there is none. A top that
/// cannot be read gives 2.
#[derive(clap::Args)]
pub(crate) struct Grep {
    /// Ignore letter case
    #[arg(short, long)]
    ignore_case: bool,
    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    fixed_strings: bool,
    /// Print only the paths
    #[arg(short = 'l', long)]
    paths_only: bool,
    /// Go no more than this many levels down
    #[arg(short = 'L', long, alias = "depth", value_name = "N")]
    max_depth: Option<usize>,
    /// A regular expression, matched against each line
    pattern: String,
    /// The top, here, on another cluster or in an export [default: the working node]
    #[arg(value_name = "PATH")]
    path: Option<String>,
}

impl Command for Grep {
    const EXAMPLES: &[(&str, &str)] = &[
        ("grep -F 10.0.0.7 /services", "Where an address is stored"),
        ("grep -il 'password|secret' /", "Only the paths, in any letter case"),
    ];

    const ANSWERS_WITH_1: bool = true;

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let pattern = if self.fixed_strings { regex::escape(&self.pattern) } else { self.pattern.clone() };
        let regex = RegexBuilder::new(&pattern).case_insensitive(self.ignore_case).build();
        let regex = regex.map_err(|error| Error::usage(format_args!("Invalid pattern: {error}")))?;
        let tree = ctx.subtree_or_cwd(self.path.as_deref()).await?;
        let mut survey = Survey::start(&ctx.out, &tree, &Reads::new().data().max_depth(self.max_depth));
        let mut is_found = false;
        while let Some((path, node, _)) = survey.next_node().await? {
            let (path, data) = (&path, &*node.data);
            let mut hits = lines(data).zip(1u64..).filter(|(line, _)| regex.is_match(line)).peekable();
            if hits.peek().is_none() {
                continue;
            }
            is_found = true;
            if self.paths_only {
                ctx.out.emit(|| json!({ "path": path }), |text| text.line(path)).await?;
            } else if as_text(data).is_none() && !ctx.out.is_json() {
                ctx.out.text(|text| text.styled(style::NAME, path).line(": binary data matches")).await?;
            } else {
                for (line, number) in hits {
                    let json = || json!({ "path": path, "line": number, "text": json::data(line) });
                    ctx.out
                        .emit(json, |text| highlight(text.styled(style::NAME, path).push(':'), &regex, line))
                        .await?;
                }
            }
        }
        Ok(if is_found { Exit::OK } else { Exit::FAILED })
    }
}

/// Without their endings, of either kind.
fn lines(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = data.split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line))
}

fn highlight(text: &mut Text<'_>, regex: &Regex, line: &[u8]) {
    let mut done = 0;
    for hit in regex.find_iter(line).filter(|hit| !hit.is_empty()) {
        if let Ok(matched) = str::from_utf8(hit.as_bytes()) {
            text.bytes(&line[done..hit.start()]).styled(style::BAD.bold(), matched);
            done = hit.end();
        }
    }
    text.bytes(&line[done..]).line("");
}
