//! `find`

use std::time::Duration;

use glob::Pattern;
use jiff::Timestamp;
use serde_json::json;
use znode_client::{Acl, Perms, Stat, path};
use znode_transfer::Node;
use znode_transfer::source::Reads;

use crate::commands::common::survey::{Survey, need_stats, no_acls};
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::ui::{Text, json};
use crate::values::{Size, Time};

/// Find nodes by name, size, age, child count, owner or ACL
///
/// A node is printed if it passes every test that is given.
#[derive(clap::Args)]
pub(crate) struct Find {
    /// The top, here, on another cluster or in an export [default: the working node]
    #[arg(value_name = "PATH")]
    path: Option<String>,
    /// Its name matches this pattern, with *, ? and [a-z]
    #[arg(long, value_name = "GLOB", value_parser = parse_name)]
    name: Option<Pattern>,
    /// Its data has at least this size, such as 500 or 64K
    #[arg(long, value_name = "SIZE")]
    min_size: Option<Size>,
    /// Its data has at most this size
    #[arg(long, value_name = "SIZE")]
    max_size: Option<Size>,
    /// Its data last changed longer ago than this, such as 90m or 7d
    #[arg(long, value_name = "TIME")]
    older_than: Option<Time>,
    /// Its data last changed within this time
    #[arg(long, value_name = "TIME")]
    newer_than: Option<Time>,
    /// Count the age from its creation
    #[arg(long)]
    created: bool,
    /// It has at least this many children
    #[arg(long, value_name = "N")]
    min_children: Option<u64>,
    /// It has at most this many children
    #[arg(long, value_name = "N")]
    max_children: Option<u64>,
    /// It is ephemeral
    #[arg(short, long)]
    ephemeral: bool,
    /// It belongs to this session, as 0x... or in decimal
    #[arg(long, value_name = "SESSION", value_parser = parse_session, allow_negative_numbers = true)]
    owner: Option<i64>,
    /// An entry of its ACL matches SCHEME[:ID[:PERMS]]: the first two are patterns, and it grants at least PERMS
    #[arg(long, value_name = "ENTRY", value_parser = AclPattern::parse)]
    acl: Option<AclPattern>,
    /// Go no more than this many levels down
    #[arg(short = 'L', long, alias = "depth", value_name = "N")]
    max_depth: Option<usize>,
    /// Also print the size, the child count and the time of the last change
    #[arg(short, long)]
    long: bool,
}

impl Command for Find {
    const EXAMPLES: &[(&str, &str)] = &[
        ("find /app --name 'lock-*' --older-than 1d", "Old locks"),
        ("find / --min-size 512K -l", "Large nodes, with their sizes"),
        ("find / --owner 0x100000a2b3c0001", "The ephemeral nodes of one session"),
        ("find /app --acl world:anyone:w", "Nodes that anyone may write"),
    ];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let tree = ctx.subtree_or_cwd(self.path.as_deref()).await?;
        if self.older_than.or(self.newer_than).is_some() || self.owner.is_some() || self.ephemeral {
            need_stats(&tree, "This test")?;
        }
        let now = Timestamp::now().as_millisecond();
        let mut survey = Survey::start(&ctx.out, &tree, &self.reads(ctx));
        while let Some((path, node, children)) = survey.next_node().await? {
            if self.acl.is_some() && node.acl.is_none() {
                return Err(no_acls(&path));
            }
            if self.matches(&path, &node, children, now) {
                let json = || self.to_json(&path, &node);
                ctx.out.emit(json, |text| self.print(text, &path, &node, children)).await?;
            }
        }
        Ok(Exit::OK)
    }
}

impl Find {
    fn reads(&self, ctx: &Context) -> Reads {
        let mut reads = Reads::new().max_depth(self.max_depth);
        reads.acl = self.acl.is_some();
        reads.shape = self.min_children.or(self.max_children).is_some() || self.long;
        reads.stat = reads.shape
            || self.min_size.or(self.max_size).is_some()
            || self.older_than.or(self.newer_than).is_some()
            || self.owner.is_some()
            || self.ephemeral
            || ctx.out.is_json();
        reads
    }

    fn matches(&self, path: &str, node: &Node, children: usize, now: i64) -> bool {
        let (size, children) = (node.size(), children as u64);
        self.name.as_ref().is_none_or(|name| name.matches(path::name(path)))
            && self.acl.as_ref().is_none_or(|acl| node.acl.iter().flatten().any(|entry| acl.matches(entry)))
            && self.min_size.is_none_or(|least| size >= least.0)
            && self.max_size.is_none_or(|most| size <= most.0)
            && self.min_children.is_none_or(|least| children >= least)
            && self.max_children.is_none_or(|most| children <= most)
            && (!self.ephemeral || node.is_ephemeral())
            && node.stat.is_none_or(|stat| self.matches_stat(&stat, now))
    }

    fn matches_stat(&self, stat: &Stat, now: i64) -> bool {
        let since = if self.created { stat.ctime } else { stat.mtime };
        let age = Duration::from_millis(now.saturating_sub(since).max(0).unsigned_abs());
        self.older_than.is_none_or(|limit| age > limit.0)
            && self.newer_than.is_none_or(|limit| age <= limit.0)
            && self.owner.is_none_or(|owner| stat.ephemeral_owner == owner)
    }

    fn print(&self, text: &mut Text<'_>, path: &str, node: &Node, children: usize) {
        if self.long {
            text.push(format_args!("{:>8} {children:>7}  ", node.size()));
            if let Some(stat) = node.stat {
                text.time(stat.mtime).push("  ");
            }
        }
        text.line(path);
    }

    fn to_json(&self, path: &str, node: &Node) -> serde_json::Value {
        let mut object = json!({ "path": path, "stat": node.stat.as_ref().map(json::stat) });
        if let Some(acl) = node.acl.as_ref().filter(|_| self.acl.is_some()) {
            object["acl"] = json::acl(acl);
        }
        object
    }
}

fn parse_name(text: &str) -> Result<Pattern, String> {
    if text.contains('/') {
        return Err("a name has no slash: give the start of the path as PATH".into());
    }
    Pattern::new(text).map_err(|error| error.msg.into())
}

fn parse_session(text: &str) -> Result<i64, &'static str> {
    let id = match text.trim().to_lowercase().strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).map(u64::cast_signed),
        None => text.trim().parse(),
    };
    id.map_err(|_| "expected a session id such as 0x100000a2b3c0001")
}

/// Whether `last` can be what follows a colon in an id of this scheme.
fn can_end_id(scheme: &str, last: &str) -> bool {
    let is_word = last.bytes().all(|byte| byte.is_ascii_alphabetic());
    match scheme {
        "world" | "sasl" => false,
        "digest" => !is_word || last == "x",
        "ip" => !is_word || last.bytes().all(|byte| byte.is_ascii_hexdigit()),
        // Under a pattern, a word there is far more likely meant for permissions.
        _ if scheme.contains(['*', '?', '[']) => !is_word,
        _ => true,
    }
}

/// An id can hold colons, so the text is tried both with and without permissions at its end.
#[derive(Clone)]
struct AclPattern {
    scheme: Pattern,
    readings: Vec<(Pattern, Perms)>,
}

impl AclPattern {
    fn parse(text: &str) -> Result<AclPattern, &'static str> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or((text.trim(), "*"));
        let (scheme, parts) = (scheme.to_lowercase(), rest.rsplit_once(':'));
        let with_perms = parts.and_then(|(id, perms)| Some((id, perms.parse().ok()?)));
        // `world:anyone:write` would find nothing, and pass for a clean bill.
        if with_perms.is_none() && parts.is_some_and(|(_, last)| !can_end_id(&scheme, last)) {
            return Err("permissions are letters from cdrwa");
        }
        let readings = with_perms.into_iter().chain([(rest, Perms::NONE)]);
        let readings = readings.map(|(id, perms)| Ok((Pattern::new(id).map_err(|error| error.msg)?, perms)));
        let scheme = Pattern::new(&scheme).map_err(|error| error.msg)?;
        Ok(AclPattern { scheme, readings: readings.collect::<Result<_, &str>>()? })
    }

    fn matches(&self, entry: &Acl) -> bool {
        let user = entry.id.split_once(':').filter(|_| entry.scheme == "digest").map(|(user, _)| user);
        let is_named = |id: &Pattern| id.matches(&entry.id) || user.is_some_and(|user| id.matches(user));
        self.scheme.matches(&entry.scheme.to_lowercase())
            && self.readings.iter().any(|(id, perms)| is_named(id) && entry.perms.contains(*perms))
    }
}
