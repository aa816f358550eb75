//! Node data, and changes to it, for people to read.

use std::time::Duration;

use anstyle::Style;
use similar::{ChangeTag, TextDiff};
use znode_client::Acl;
use znode_client::Data;

use crate::ui::{Text, count, style};

/// After this long, the search for the shortest diff settles for a longer one.
const PATIENCE: Duration = Duration::from_millis(500);

/// The data, unless it is binary.
pub(crate) fn as_text(data: &[u8]) -> Option<&str> {
    str::from_utf8(data).ok().filter(|text| !text.contains('\0'))
}

/// The data on one line, cut after `limit` characters.
pub(crate) fn preview(data: &Data, limit: usize) -> String {
    let text = match as_text(data) {
        _ if data.is_null() => return "(null)".into(),
        Some("") => return "(empty)".into(),
        Some(text) => text,
        None => return format!("({} of binary data)", count(data.len() as u64, "byte")),
    };
    let mut line = String::new();
    for (index, c) in text.chars().enumerate() {
        match c {
            _ if index == limit => return line + "…",
            c if c.is_control() => line.extend(c.escape_default()),
            c => line.push(c),
        }
    }
    line
}

/// Prints a unified diff, or a line in its place if that would show nothing.
pub(crate) fn print_diff(text: &mut Text<'_>, indent: &str, old: &Data, new: &Data) {
    let (Some(old), Some(new)) = as_text(old).zip(as_text(new)).filter(|(old, new)| old != new).unzip()
    else {
        return text.line(format_args!("{indent}data: {} -> {}", preview(old, 40), preview(new, 40)));
    };
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    // Between two values that lack a final newline, saying so is only noise.
    let marks_endings = old.ends_with('\n') != new.ends_with('\n');
    for hunk in diff.unified_diff().iter_hunks() {
        if diff.old_slices().len().max(diff.new_slices().len()) > 1 {
            text.push(indent).styled(style::FAINT, hunk.header()).line("");
        }
        for change in hunk.iter_changes() {
            let style = match change.tag() {
                ChangeTag::Delete => style::REMOVED,
                ChangeTag::Insert => style::ADDED,
                ChangeTag::Equal => Style::new(),
            };
            let line = change.value().strip_suffix('\n').unwrap_or(change.value());
            text.push(indent).styled(style, format_args!("{}{line}", change.tag())).line("");
            if marks_endings && change.missing_newline() {
                text.push(indent).styled(style::FAINT, "\\ No newline at the end").line("");
            }
        }
    }
}

/// Prints an indented line with an ACL before and after.
pub(crate) fn print_acl_change(text: &mut Text<'_>, old: &[Acl], new: &[Acl]) {
    let list = |acl: &[Acl]| Vec::from_iter(acl.iter().map(ToString::to_string)).join(",");
    text.push("    acl: ")
        .styled(style::REMOVED, list(old))
        .push(" -> ")
        .styled(style::ADDED, list(new))
        .line("");
}
