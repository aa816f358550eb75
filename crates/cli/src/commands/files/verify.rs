//! `verify`

use std::path::Path;

use indicatif::HumanCount;
use serde_json::{Value, json};
use znode_storage::{Point, Report, Span};

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::ui::table::{Table, or_unknown};
use crate::ui::{Text, count, json, style};
use crate::unblock;

/// Check the snapshots and logs of --data, and show what can be restored
///
/// It reads every file, and replays from each snapshot to the next. It exits with 1 if a file is damaged, transactions
/// are missing, a digest does not match, or a server could not load the folder.
#[derive(clap::Args)]
pub(crate) struct Verify {}

impl Command for Verify {
    const EXAMPLES: &[(&str, &str)] = &[("verify", "After zk --data /var/lib/zookeeper")];

    fn effect(&self) -> Effect {
        Effect::Local
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let folder = ctx.folder("verify").await?;
        let progress = ctx.out.stopwatch("verifying");
        let report = unblock(move || folder.verify()).await;
        drop(progress);
        ctx.out.emit(|| to_json(&report), |text| print(text, &report)).await?;
        Ok(if report.loads && report.problems.is_empty() { Exit::OK } else { Exit::FAILED })
    }
}

fn name(file: &Path) -> String {
    file.file_name().unwrap_or(file.as_os_str()).display().to_string()
}

fn zxid(zxid: Option<i64>) -> String {
    or_unknown(zxid.map(|zxid| format!("{zxid:#x}")))
}

fn print(text: &mut Text<'_>, report: &Report) {
    let mut table = Table::new(&["FILE", "FROM", "TO", "HOLDS"]);
    for file in &report.snapshots {
        let (end, holds) = match file.contents {
            Ok((end, nodes)) => (Some(end), count(nodes as u64, "node")),
            Err(_) => (None, "damaged".into()),
        };
        table.row([name(&file.path), zxid(file.start), zxid(end), holds]);
    }
    for file in &report.logs {
        let [first, last] =
            [file.span.map(|span| span.first.zxid), file.span.map(|span| span.last.zxid)].map(zxid);
        let end = if file.damage.is_some() { ", then damaged" } else { "" };
        table.row([name(&file.path), first, last, count(file.transactions, "transaction") + end]);
    }
    table.write(text);
    text.line("");
    for problem in &report.problems {
        text.styled(style::BAD, "Problem:").line(format_args!(" {problem}"));
    }
    for span in &report.spans {
        text.line(format_args!("Can be restored {span}"));
    }
    if report.logs.is_empty() {
        text.line("There are no logs. If the server has a dataLogDir, add it with another --data");
    }
    match (report.loads, report.problems.len()) {
        (true, 0) if report.logs.is_empty() => text.styled(style::WARNING, "The snapshots are whole"),
        (true, 0) => text.styled(style::ADDED, "It is whole, and would load"),
        (true, problems) => text
            .styled(style::WARNING, format_args!("It would load. Problems: {}", HumanCount(problems as u64))),
        (false, _) => text.styled(style::BAD, "It would not load whole"),
    }
    .line("");
}

fn to_json(report: &Report) -> Value {
    let point = |point: Point| json!({ "zxid": json::id(point.zxid), "time": point.time });
    let span = |span: &Span| json!({ "first": point(span.first), "last": point(span.last) });
    let snapshots = report.snapshots.iter().map(|file| {
        let contents = file.contents.as_ref().ok();
        json!({
            "file": file.path.display().to_string(),
            "start": file.start.map(json::id),
            "end": contents.map(|(end, _)| json::id(*end)),
            "nodes": contents.map(|(_, nodes)| nodes),
            "damage": file.contents.as_ref().err().map(ToString::to_string),
        })
    });
    let logs = report.logs.iter().map(|file| {
        json!({
            "file": file.path.display().to_string(),
            "transactions": file.transactions,
            "span": file.span.as_ref().map(span),
            "damage": file.damage.as_ref().map(ToString::to_string),
        })
    });
    json!({
        "loads": report.loads,
        "problems": Vec::from_iter(report.problems.iter().map(ToString::to_string)),
        "spans": Vec::from_iter(report.spans.iter().map(span)),
        "snapshots": Vec::from_iter(snapshots),
        "logs": Vec::from_iter(logs),
    })
}
