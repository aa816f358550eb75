//! `import` and `cp`

use std::path::PathBuf;

use indicatif::HumanCount;
use serde_json::json;
use znode_client::Acl;

use super::changes::{ADDED, REMOVED};
use super::location::Location;
use super::monitor::{Monitor, describe_left_out, read_export};
use super::units::count;
use crate::commands::Command;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::output::{Output, Text, style};
use crate::transfer::access::{Key, is_anonymous};
use crate::transfer::apply::apply;
use crate::transfer::counter::Counters;
use crate::transfer::overlap;
use crate::transfer::plan::{Change, Existing, Options, Plan, Planner, Summary};
use crate::transfer::record::check_acl;
use crate::transfer::source::{Place, Scope, Source};
use crate::{prompt, unblock};

/// Load an export into a subtree
///
/// The whole file is checked before the first write. If it is interrupted, run it again to finish.
#[derive(clap::Args)]
pub(crate) struct Import {
    /// The export, or - for stdin
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Where the export's top goes, here or on another cluster
    #[arg(value_name = "PATH")]
    path: String,
    #[command(flatten)]
    flags: Flags,
}

/// Copy a node or a subtree, within a cluster or between two
///
/// The destination becomes the copy: nothing is put inside it under the source's name. Data, ACLs and
/// sequence counters carry over. If it is interrupted, run it again to finish.
#[derive(clap::Args)]
pub(crate) struct Cp {
    /// Copy all below it too
    #[arg(short, short_alias = 'R', long)]
    recursive: bool,
    /// The source: a path, zk://HOSTS/PATH or profile://NAME/PATH
    #[arg(value_name = "PATH")]
    source: String,
    /// The destination, in the same forms
    #[arg(value_name = "PATH")]
    destination: String,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
struct Flags {
    /// Replace the data and ACL of nodes that differ
    #[arg(long)]
    overwrite: bool,
    /// Overwrite, and delete the nodes that the source lacks
    #[arg(long)]
    mirror: bool,
    /// Leave nodes that differ as they are, without failing
    #[arg(long, conflicts_with_all = ["overwrite", "mirror"])]
    keep: bool,
    /// Show the plan, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Do not ask before --mirror deletes
    #[arg(short, long)]
    yes: bool,
    /// Give every node this ACL in place of its own
    #[arg(long, value_name = "ACL", value_parser = parse_acl)]
    acl: Option<Box<[Acl]>>,
    /// How far to advance sequence counters; cp needs -r for it
    #[arg(long, value_enum, ignore_case = true, default_value_t, value_name = "HOW")]
    counters: Counters,
    /// Refuse if the counters need more steps than this in all
    #[arg(long, value_name = "STEPS", default_value_t = 1_000_000)]
    max_advance: u64,
}

fn parse_acl(text: &str) -> Result<Box<[Acl]>, String> {
    let acl = Acl::parse_list(text).map_err(|error| error.to_string())?;
    check_acl(&acl).map(|()| acl.into())
}

impl Command for Import {
    const EXAMPLES: &[(&str, &str)] = &[
        ("import app.jsonl /app", "Create what is missing, and name the nodes that differ"),
        ("import --mirror --dry-run app.jsonl /app", "Show what it takes to make /app just like the file"),
    ];

    // It is the destination's no-write that counts, which is checked when that is opened.
    fn writes(&self) -> bool {
        false
    }

    async fn run(self, ctx: &Context) -> Result<()> {
        let source = read_export(ctx, &self.file)?;
        let mut destination = Location::open_for(ctx, &self.path, !self.flags.dry_run).await?;
        let result = self.flags.copy(ctx, source, &mut destination).await;
        destination.close().await;
        result
    }
}

impl Command for Cp {
    const EXAMPLES: &[(&str, &str)] = &[
        ("cp -r /app /app-old", "Copy a subtree"),
        ("cp -r /app zk://new1:2181,new2:2181/app", "Copy it to another cluster"),
        ("cp -r --mirror /app profile://standby/app", "Also overwrite and delete, until both are alike"),
    ];

    // It is the destination's no-write that counts, which is checked when that is opened.
    fn writes(&self) -> bool {
        false
    }

    async fn run(mut self, ctx: &Context) -> Result<()> {
        if !self.recursive {
            if self.flags.mirror {
                return Err(Error::usage("--mirror needs -r"));
            }
            self.flags.counters = Counters::None;
        }
        let source = Location::open(ctx, &self.source).await?;
        let result = async {
            let mut destination = Location::open_for(ctx, &self.destination, !self.flags.dry_run).await?;
            let result = self.copy(ctx, &source, &mut destination).await;
            destination.close().await;
            result
        };
        let result = result.await;
        source.close().await;
        result
    }
}

impl Cp {
    async fn copy(&self, ctx: &Context, source: &Location, destination: &mut Location) -> Result<()> {
        let (from, flags) = (&source.place, &self.flags);
        if self.recursive {
            overlap::check(from, &destination.place, flags.overwrite || flags.mirror).await?;
        } else if from.client.exists(&from.path).await?.is_some_and(|stat| stat.num_children > 0) {
            ctx.out.warn(format_args!("The children of {} are copied only with -r", from.label));
        }
        let source =
            Source::live(from, Scope { acls: flags.acl.is_none(), recursive: self.recursive }).await?;
        flags.copy(ctx, source, destination).await
    }
}

impl Flags {
    fn options(&self) -> Options {
        let existing = match self {
            Flags { mirror: true, .. } => Existing::Mirror,
            Flags { overwrite: true, .. } => Existing::Overwrite,
            Flags { keep: true, .. } => Existing::Keep,
            _ => Existing::Report,
        };
        let Flags { counters, max_advance, dry_run, .. } = *self;
        Options { existing, counters, max_advance, dry_run, acl: self.acl.as_deref().map(Vec::from) }
    }

    async fn copy(&self, ctx: &Context, source: Source, destination: &mut Location) -> Result<()> {
        let folder = dirs::state_dir().or_else(dirs::data_local_dir).map(|folder| folder.join("zk"));
        let hosts = destination.hosts(ctx)?;
        let key_file = folder.map(|folder| Key::file(&folder, hosts));
        // An earlier run may have left nodes that only its key opens.
        let file = key_file.clone();
        let uses_key = match unblock(move || Key::load(&file?)).await {
            Some(key) if is_anonymous(&destination.place.client).await? => {
                key.log_in(destination.unshare(ctx).await?).await?;
                true
            }
            _ => false,
        };

        let plan = self.plan(ctx, source, destination).await?;
        if plan.names_creator && (uses_key || is_anonymous(&destination.place.client).await?) {
            return Err(Error::usage("The default ACL has an auth entry, and this session has no login"));
        }
        if self.dry_run {
            return print_summary(ctx, &plan.summary, true).await;
        }
        let Place { path, label, .. } = &destination.place;
        if plan.summary.deleted > 0 && !self.yes && (prompt::can_ask() || path == "/") {
            let question = format!("Delete {} below {label}?", count(plan.summary.deleted, "node"));
            prompt::confirm(&ctx.out, question).await?;
        }
        if plan.needs_login && is_anonymous(&destination.place.client).await? {
            new_key(ctx, key_file).await?.log_in(destination.unshare(ctx).await?).await?;
        }
        let mut reminder = Reminder(Some(&ctx.out));
        let summary = apply(plan, &destination.place, &Monitor::new(ctx, "writing")).await?;
        reminder.0 = None;
        if summary.unfinished > 0 {
            ctx.out.warn(format_args!(
                "The final ACL of {} waits for what failed below: run the command again to finish",
                count(summary.unfinished, "node")
            ));
        }
        print_summary(ctx, &summary, false).await
    }

    async fn plan(&self, ctx: &Context, source: Source, destination: &Location) -> Result<Plan> {
        let (options, monitor) = (self.options(), Monitor::new(ctx, "reading"));
        let mut planner = Planner::start(source, &destination.place, &options, &monitor).await?;
        while let Some((path, change)) = planner.next_change().await? {
            let json = || {
                let mut object = json!(change);
                object["path"] = json!(path);
                object
            };
            ctx.out.emit(json, |text| print_change(text, &path, change)).await?;
        }
        Ok(planner.finish()?)
    }
}

async fn new_key(ctx: &Context, file: Option<PathBuf>) -> Result<Key> {
    let key = Key::generate()?;
    let new = key.clone();
    let stored =
        unblock(move || new.store(&file.ok_or_else(|| std::io::Error::other("no home folder"))?)).await;
    Ok(stored.unwrap_or_else(|error| {
        ctx.out.warn(format_args!(
            "Cannot save the key to restricted nodes ({error}): if this is interrupted, only their own \
             admins can finish it"
        ));
        key
    }))
}

/// Speaks up if the writes end early, by an error or by Ctrl-C.
struct Reminder<'a>(Option<&'a Output>);

impl Drop for Reminder<'_> {
    fn drop(&mut self) {
        if let Some(out) = self.0 {
            out.warn("The copy is not complete: run the same command again to finish it");
        }
    }
}

fn print_change(text: &mut Text<'_>, path: &str, change: Change) {
    let (style, verb, detail) = match change {
        Change::Create => (ADDED, "create ", String::new()),
        Change::Delete => (REMOVED, "delete ", String::new()),
        Change::Update { data: true, acl: true } => (style::WARNING, "update ", " (data, ACL)".into()),
        Change::Update { data: true, .. } => (style::WARNING, "update ", " (data)".into()),
        Change::Update { .. } => (style::WARNING, "update ", " (ACL)".into()),
        Change::Advance { from, to } => (style::FAINT, "advance", format!(" (counter {from} to {to})")),
    };
    text.styled(style, verb).line(format_args!(" {path}{detail}"));
}

async fn print_summary(ctx: &Context, summary: &Summary, dry_run: bool) -> Result<()> {
    let json = || {
        let mut object = json!(summary);
        object["dry_run"] = json!(dry_run);
        object
    };
    let mut line = format!("{} created", count(summary.created, "node"));
    for (number, what) in [
        (summary.updated, "updated"),
        (summary.deleted, "deleted"),
        (summary.unchanged, "unchanged"),
        (summary.kept, "kept"),
        (summary.failed, "failed"),
    ] {
        if number > 0 {
            line += &format!(", {} {what}", HumanCount(number));
        }
    }
    if summary.advanced > 0 {
        line += &format!("; {} advanced", count(summary.advanced, "sequence counter"));
    }
    let (start, end) = (if dry_run { "Dry run: " } else { "" }, describe_left_out(summary.left_out));
    ctx.out.emit(json, |text| text.line(format_args!("{start}{line}{end}"))).await
}
