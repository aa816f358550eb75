//! What `import` and `cp` have in common.

use std::path::PathBuf;

use indicatif::HumanCount;
use serde_json::json;
use znode_client::Client;
use znode_transfer::{
    Change, CopyOptions, CopySummary, Counters, Destination, Existing, Plan, Planner, Subtree, check_acl,
    has_login,
};

use super::carried_quotas::CarriedQuotas;
use super::import_key::Key;
use crate::cluster::Live;
use crate::commands::Effect;
use crate::commands::common::summary::{describe_left_out, warn_of_changes};
use crate::context::{Context, Mode, pinned};
use crate::error::{Error, Result};
use crate::ui::{Output, Text, count, prompt, style};
use crate::unblock;
use crate::values::AclList;

#[derive(clap::Args)]
pub(crate) struct CopyFlags {
    /// Replace the data and ACL of nodes that differ
    #[arg(long)]
    overwrite: bool,
    /// Overwrite, and delete the nodes that the source lacks
    #[arg(long)]
    pub mirror: bool,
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
    #[arg(long, value_name = "ACL", value_parser = portable_acl)]
    acl: Option<AclList>,
    /// Carry the quotas of a server or its files too. Those in an export always are
    #[arg(long)]
    quotas: bool,
    /// Make containers and nodes with a time to live persistent
    #[arg(long)]
    persistent: bool,
    /// How far to advance sequence counters; cp needs -r for it
    #[arg(long, value_enum, ignore_case = true, default_value_t, value_name = "HOW")]
    counters: CounterRule,
    /// Refuse if the counters need more steps than this in all
    #[arg(long, value_name = "STEPS", default_value_t = 1_000_000)]
    max_advance: u64,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum CounterRule {
    /// As far as in the source, so that no number is given out twice
    #[default]
    All,
    /// Only past the numbers of the children that are copied
    Children,
    /// Not at all
    None,
}

fn portable_acl(text: &str) -> Result<AclList> {
    let acl: AclList = text.parse()?;
    check_acl(&acl.0).map_err(Error::usage)?;
    Ok(acl)
}

impl CopyFlags {
    pub fn effect(&self, destination: &str) -> Effect {
        if self.dry_run { Effect::Reads } else { Effect::WritesTo(destination.into()) }
    }

    fn existing(&self) -> Existing {
        match self {
            CopyFlags { mirror: true, .. } => Existing::Mirror,
            CopyFlags { overwrite: true, .. } => Existing::Overwrite,
            CopyFlags { keep: true, .. } => Existing::Keep,
            _ => Existing::Report,
        }
    }

    fn options(&self, recursive: bool) -> CopyOptions {
        let counters = match self.counters {
            CounterRule::All => Counters::All,
            CounterRule::Children => Counters::Children,
            CounterRule::None => Counters::None,
        };
        let options = CopyOptions::new()
            .existing(self.existing())
            .keep_modes(!self.persistent)
            .recursive(recursive)
            .dry_run(self.dry_run)
            .counters(counters)
            .max_advance(self.max_advance);
        match &self.acl {
            Some(AclList(acl)) => options.acl(&acl[..]),
            None => options,
        }
    }

    pub async fn copy(&self, ctx: &Context, source: &Subtree, to: &Live, recursive: bool) -> Result<()> {
        let mut client = to.client(ctx).await?;
        let folder = dirs::state_dir().or_else(dirs::data_local_dir).map(|folder| folder.join("zk"));
        let hosts = Vec::from_iter(to.target(ctx)?.address.hosts().iter().map(ToString::to_string));
        let key_file = folder.map(|folder| Key::file(&folder, hosts));
        // An earlier run may have left nodes that only its key opens.
        let file = key_file.clone();
        let mut uses_key = false;
        if let Some(key) = unblock(move || Key::load(&file?)).await
            && !self.has_login(ctx, to, &client).await?
        {
            client = log_in(ctx, to, client, &key).await?;
            uses_key = true;
        }

        let source = if self.quotas { source.clone().with_quotas() } else { source.clone() };
        let plan = plan(ctx, &source, &to.destination(&client), &self.options(recursive)).await?;
        let quotas = CarriedQuotas::of(&plan, &to.prefix, self.existing())?;
        if plan.names_creator() && (uses_key || !self.has_login(ctx, to, &client).await?) {
            return Err(Error::usage("The default ACL has an auth entry, and this session has no login"));
        }
        if self.dry_run {
            quotas.carry(ctx, &client, true).await?;
            return print_summary(ctx, &plan.summary(), true).await;
        }
        let deleted = plan.summary().deleted;
        if deleted > 0 && !self.yes && (prompt::can_ask() || to.path == "/") {
            let question = format!("Delete {} below {}{}?", count(deleted, "node"), to.prefix, to.path);
            prompt::confirm(&ctx.out, question).await?;
        }
        if plan.needs_login() && !has_login(&client).await? {
            client = log_in(ctx, to, client, &new_key(ctx, key_file).await?).await?;
        }
        let mut reminder = Reminder(Some(&ctx.out));
        let summary = plan.apply(&to.destination(&client), &ctx.out.progress("writing", None)).await?;
        quotas.carry(ctx, &client, false).await?;
        reminder.0 = None;
        if summary.unfinished > 0 {
            ctx.out.warn(format_args!(
                "The final ACL of {} waits for what failed below: run the command again to finish",
                count(summary.unfinished, "node")
            ));
        }
        print_summary(ctx, &summary, false).await
    }

    /// Only a write makes a server say for certain, so a dry run goes by the credentials that the session was given.
    async fn has_login(&self, ctx: &Context, to: &Live, client: &Client) -> Result<bool> {
        if !self.dry_run {
            return Ok(has_login(client).await?);
        }
        Ok(to.target(ctx)?.has_credentials() || (to.is_in_use() && !ctx.digest_ids.borrow().is_empty()))
    }
}

/// A session with the key, which no later command uses.
async fn log_in(ctx: &Context, to: &Live, mut client: Client, key: &Key) -> Result<Client> {
    if to.is_in_use() && ctx.mode != Mode::OneShot {
        client = pinned(&ctx.extra_session(&ctx.target()?, |builder| builder).await?);
    }
    key.log_in(&client).await?;
    Ok(client)
}

async fn plan(
    ctx: &Context,
    source: &Subtree,
    destination: &Destination,
    options: &CopyOptions,
) -> Result<Plan> {
    let progress = ctx.out.progress("reading", None);
    let mut planner = Planner::start(source, destination, options, &progress).await?;
    while let Some((path, change)) = planner.next_change().await? {
        let json = || {
            let mut object = json!(change);
            object["path"] = json!(path);
            object
        };
        ctx.out.emit(json, |text| print_change(text, &path, change)).await?;
    }
    Ok(planner.finish().await?)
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
        Change::Create => (style::ADDED, "create ", String::new()),
        Change::Delete => (style::REMOVED, "delete ", String::new()),
        Change::Update { data: true, acl: true } => (style::WARNING, "update ", " (data, ACL)".into()),
        Change::Update { data: true, .. } => (style::WARNING, "update ", " (data)".into()),
        Change::Update { .. } => (style::WARNING, "update ", " (ACL)".into()),
        Change::Advance { from, to } => (style::FAINT, "advance", format!(" (counter {from} to {to})")),
    };
    text.styled(style, verb).line(format_args!(" {path}{detail}"));
}

async fn print_summary(ctx: &Context, summary: &CopySummary, dry_run: bool) -> Result<()> {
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
    warn_of_changes(&ctx.out, summary.changed_meanwhile, "copy");
    let (start, end) = (if dry_run { "Dry run: " } else { "" }, describe_left_out(summary.left_out));
    ctx.out.emit(json, |text| text.line(format_args!("{start}{line}{end}"))).await
}
