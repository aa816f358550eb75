//! The command table, and the conventions that every command follows.
//!
//! # Adding a command
//!
//! Derive `clap::Args` on a struct, implement [`Command`] for it, and add a row to [`TABLE`]. That row
//! serves one-shot use, scripts, the shell, `help`, Tab, `zk completions` and the man page. `nodes/read.rs`
//! is a short model.
//!
//! - The struct's doc comment is the help, and its first paragraph the summary. `--json` and `--help` are
//!   added to every command. A test parses all [`Command::EXAMPLES`].
//! - A value named `PATH` completes as a node, one named `FILE` as a file.
//! - [`Command::writes`] is what `--no-write` checks, and [`Command::secret_from`] what keeps a line out
//!   of the history.
//!
//! # The [`Context`]
//!
//! - `ctx.client().await?` connects at its first use, so a command that never calls it needs no server.
//!   Check the arguments first. `ctx.lasting_client()` goes on after an expiry outside the shell too.
//! - `ctx.path(typed)?` gives the valid, absolute path of what the user typed.
//! - `ctx.address()?` names the servers. `ctx.launch.target(address, &ctx.out).await?.connect()` makes a
//!   second session, which the command must close. `Launch::remote` does so for `zk://` and `profile://`.
//! - `ctx.stdin()?` gives stdin as data. Files are opened, read and written off the session's thread.
//! - Everything runs on one thread with the session, so blocking work goes to `crate::unblock`.
//!
//! # Output
//!
//! Never `print!`. Results go to stdout through `ctx.out`, which buffers them, writes them out within
//! milliseconds, escapes control characters on a terminal, and colours only where colour is wanted.
//!
//! - `ctx.out.emit(|| json, |text| …).await?` prints one result: a JSON object on one line, or text.
//!   `done` is for a command that prints no text, and `bytes` for exact bytes. Pass their errors on with
//!   `?`: that is how a closed pipe ends a command quietly.
//! - In JSON, keys are in snake case, and `output::json` has the forms of data, ids, stats and ACLs.
//! - `ctx.out.notice(…)` and `warn` go to stderr. `ctx.out.progress(…)` shows a counter on a terminal.
//! - `prompt::confirm` asks, and fails if there is nobody to ask; `prompt::can_ask` tells beforehand.
//!
//! # Failure
//!
//! - `?` turns the client's errors into zkCli's words and the right exit code. For others, [`Error`] has
//!   `failed` (1), `usage` (2), `no_connection` (3), `io`, `new` for any kind and code, and `exit` for a
//!   code with no message.
//! - `ctx.report(error)` prints the failure of one part and lets the rest go on. The command then exits with 1.
//! - Ctrl-C, SIGTERM and SIGHUP drop the command's future, and the exit code is 130. A command that must
//!   clean up sets [`Command::HANDLES_INTERRUPT`], and waits on `ctx.interrupted()` itself.

mod acl;
mod acl_text;
mod admin;
mod bulk;
mod digest;
mod ensemble;
mod lock;
mod lockout;
mod manual;
mod nodes;
mod operator;
mod quotas;
mod session;
mod watching;

use clap::{Arg, ArgAction, ArgMatches};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

pub(crate) use self::acl_text::password_in_acl;
use crate::context::{Context, Mode};
use crate::error::{Error, Result, exit};
use crate::line;
use crate::signals::Signal;

/// How far into a line that starts with no command one is looked for. It is more than all launch flags take.
const MAX_WORDS_BEFORE_COMMAND: usize = 64;

/// Every command, in the order of `help`.
pub(crate) static TABLE: &[Entry] = &[
    entry::<nodes::Ls>("ls", Group::Nodes),
    entry::<nodes::Get>("get", Group::Nodes),
    entry::<nodes::Cat>("cat", Group::Nodes),
    entry::<nodes::Stat>("stat", Group::Nodes),
    entry::<nodes::Create>("create", Group::Nodes),
    entry::<nodes::Set>("set", Group::Nodes),
    entry::<nodes::Delete>("delete", Group::Nodes),
    entry::<nodes::Multi>("multi", Group::Nodes),
    entry::<nodes::Sync>("sync", Group::Nodes),
    entry::<nodes::Ephemerals>("getEphemerals", Group::Nodes),
    entry::<bulk::DeleteAll>("deleteall", Group::Trees),
    entry::<nodes::Descendants>("getAllChildrenNumber", Group::Trees),
    entry::<acl::GetAcl>("getAcl", Group::Access),
    entry::<acl::SetAcl>("setAcl", Group::Access),
    entry::<acl::AddAuth>("addauth", Group::Access),
    entry::<acl::WhoAmI>("whoami", Group::Access),
    entry::<watching::AddWatch>("addWatch", Group::Watches),
    entry::<watching::RemoveWatches>("removewatches", Group::Watches),
    entry::<watching::PrintWatches>("printwatches", Group::Watches),
    entry::<quotas::SetQuota>("setquota", Group::Quotas),
    entry::<quotas::ListQuota>("listquota", Group::Quotas),
    entry::<quotas::DelQuota>("delquota", Group::Quotas),
    entry::<ensemble::Config>("config", Group::Servers),
    entry::<ensemble::Reconfig>("reconfig", Group::Servers),
    entry::<session::Cd>("cd", Group::Session),
    entry::<session::Pwd>("pwd", Group::Session),
    entry::<session::Connect>("connect", Group::Session),
    entry::<session::Close>("close", Group::Session),
    entry::<session::History>("history", Group::Session),
    entry::<session::Redo>("redo", Group::Session),
    entry::<session::Quit>("quit", Group::Session),
    entry::<session::Exit>("exit", Group::Session),
    entry::<manual::Help>("help", Group::Session),
    entry::<manual::Version>("version", Group::Session),
    entry::<manual::Completions>("completions", Group::Session),
    entry::<manual::Man>("man", Group::Session),
    entry::<nodes::Ls2>("ls2", Group::Classic),
    entry::<nodes::Aget>("aget", Group::Classic),
    entry::<bulk::Rmr>("rmr", Group::Classic),
    entry::<digest::Digest>("digest", Group::Access),
    entry::<admin::Health>("health", Group::Servers),
    entry::<admin::Top>("top", Group::Servers),
    entry::<admin::Owner>("owner", Group::Servers),
    entry::<admin::Admin>("admin", Group::Servers),
    entry::<admin::Word>("4lw", Group::Servers),
    entry::<operator::Tree>("tree", Group::Trees),
    entry::<operator::Find>("find", Group::Trees),
    entry::<operator::Grep>("grep", Group::Trees),
    entry::<operator::Du>("du", Group::Trees),
    entry::<operator::Export>("export", Group::Trees),
    entry::<operator::Import>("import", Group::Trees),
    entry::<operator::Cp>("cp", Group::Trees),
    entry::<operator::Diff>("diff", Group::Trees),
    entry::<operator::Edit>("edit", Group::Nodes),
    entry::<operator::Watch>("watch", Group::Watches),
    entry::<operator::Wait>("wait", Group::Watches),
    entry::<lock::Lock>("lock", Group::Nodes),
    entry::<operator::Bench>("bench", Group::Servers),
];

/// The headings of `help`, in their order.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Group {
    Nodes,
    Trees,
    Access,
    Watches,
    Quotas,
    Servers,
    Session,
    Classic,
}

/// A command's arguments, and what it does with them.
pub(crate) trait Command: clap::Args + 'static {
    /// Whole lines as they are typed in the shell, each with what it does.
    const EXAMPLES: &[(&str, &str)];

    /// Whether the command is left to end by itself after Ctrl-C or SIGTERM.
    const HANDLES_INTERRUPT: bool = false;

    /// Whether its long flags also work with one dash, as some of zkCli's do.
    const ONE_DASH_FLAGS: bool = false;

    /// Whether these arguments change anything on a server.
    fn writes(&self) -> bool;

    /// The index of the first of `args` that is secret, if any is. They need not parse.
    fn secret_from(_args: &[String]) -> Option<usize> {
        None
    }

    async fn run(self, ctx: &Context) -> Result<()>;
}

/// A row of the table.
pub(crate) struct Entry {
    pub name: &'static str,
    pub group: Group,
    pub examples: &'static [(&'static str, &'static str)],

    one_dash_flags: bool,
    augment: fn(clap::Command) -> clap::Command,
    secret_from: fn(&[String]) -> Option<usize>,
    start: for<'a> fn(&'static str, ArgMatches, &'a Context) -> LocalBoxFuture<'a, Result<()>>,
}

const fn entry<C: Command>(name: &'static str, group: Group) -> Entry {
    let (examples, one_dash_flags) = (C::EXAMPLES, C::ONE_DASH_FLAGS);
    let (augment, secret_from) = (C::augment_args, C::secret_from);
    Entry { name, group, examples, one_dash_flags, augment, secret_from, start: start::<C> }
}

fn start<'a, C: Command>(
    name: &'static str,
    mut matches: ArgMatches,
    ctx: &'a Context,
) -> LocalBoxFuture<'a, Result<()>> {
    async move {
        let command = C::from_arg_matches_mut(&mut matches)?;
        if ctx.launch.no_write() && command.writes() {
            return Err(Error::no_write(name));
        }
        let writes = command.writes();
        tokio::select! {
            biased;
            () = ctx.interrupted(), if !C::HANDLES_INTERRUPT => {}
            result = ctx.paced(command.run(ctx)) => return result,
        }
        if writes && ctx.open_client().is_some() {
            let why = "Interrupted. A change that was already sent may still take effect.";
            return Err(Error::new("interrupted", exit::INTERRUPTED, why).in_doubt());
        }
        Err(Error::interrupted())
    }
    .boxed_local()
}

impl Entry {
    pub fn find(name: &str) -> Option<&'static Entry> {
        TABLE.iter().find(|entry| entry.name == name)
    }

    /// The command's arguments and help.
    pub fn definition(&self) -> clap::Command {
        let json = Arg::new("json").long("json").action(ArgAction::SetTrue).global(true).help("Print JSON");
        let examples = self.examples.iter().map(|(line, what)| format!("\n  # {what}\n  {line}"));
        (self.augment)(clap::Command::new(self.name))
            .arg(json)
            .after_help(format!("Examples:{}", examples.collect::<String>()))
    }

    fn parse(&self, words: &[String]) -> Result<ArgMatches, clap::Error> {
        let definition = self.definition();
        let is_long = |name| definition.get_arguments().any(|arg| arg.get_long() == Some(name));
        let words = words.iter().map(|word| match word.strip_prefix('-') {
            Some("?") if words.len() == 2 => "--help".to_owned(),
            Some(name) if self.one_dash_flags && is_long(name) => format!("-{word}"),
            _ => word.clone(),
        });
        let words: Vec<String> = words.collect();
        definition.try_get_matches_from(words)
    }

    async fn run(&self, words: &[String], ctx: &Context) -> Result<()> {
        let is_help = |error: &clap::Error| error.kind() == clap::error::ErrorKind::DisplayHelp;
        let matches = match self.parse(words) {
            Ok(matches) => matches,
            // The data in `set /a -h` must not pass for a success that wrote nothing.
            Err(help) if is_help(&help) && words.len() > 2 && !self.definition().has_subcommands() => {
                return Err(help.into());
            }
            Err(help) if is_help(&help) => {
                return manual::print_help(ctx, self.name, &help.render()).await;
            }
            // Clap quotes the word that it did not expect.
            Err(_) if (self.secret_from)(&words[1..]).is_some() => {
                return Err(Error::usage(self.definition().render_usage()));
            }
            Err(error) => return Err(error.into()),
        };
        ctx.out.set_json(ctx.launch.json || matches.get_flag("json"));
        (self.start)(self.name, matches, ctx).await
    }
}

/// Runs a command, prints its error if it has one, and returns its exit code.
pub(crate) async fn execute(ctx: &Context, words: &[String]) -> u8 {
    let Some(name) = words.first() else { return exit::OK };
    // Until the arguments have parsed, a guess decides the form of an error.
    let asks_for_json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    ctx.out.set_json(ctx.launch.json || asks_for_json);
    let result = match Entry::find(name) {
        Some(entry) => entry.run(words, ctx).await,
        None => Err(unknown(name)),
    };
    let code = result.map_or_else(|error| ctx.out.error(&error.on_line(ctx.line.get())), |()| exit::OK);
    ctx.out.set_json(ctx.launch.json);
    let print = async {
        ctx.watches.catch_up().await;
        ctx.out.end_command().await;
    };
    tokio::select! {
        biased;
        () = print => {}
        // The program is ending, and a reader that takes nothing must not keep the session open.
        () = ctx.signals.wait(|signal| signal == Signal::Terminate || ctx.mode != Mode::Shell) => {}
    }
    if ctx.take_partial_failure() && code == exit::OK { exit::FAILED } else { code }
}

/// The command that `name` is most likely a slip for.
fn nearest(name: &str) -> Option<&'static Entry> {
    let name = name.chars().take(40).collect::<String>().to_lowercase();
    let distance = |entry: &Entry| strsim::osa_distance(&name, &entry.name.to_lowercase());
    TABLE.iter().min_by_key(|entry| distance(entry)).filter(|entry| distance(entry) <= name.len().div_ceil(4))
}

fn unknown(name: &str) -> Error {
    let hint = match nearest(name) {
        Some(entry) => format!("Did you mean {}?", entry.name),
        None => "help lists the commands.".to_owned(),
    };
    Error::new("unknown_command", exit::UNKNOWN_COMMAND, format_args!("Command not found: {name}. {hint}"))
}

/// The command that `name` names, or else is a slip for.
pub(crate) fn meant(name: &str) -> Option<&'static Entry> {
    Entry::find(name).or_else(|| nearest(name))
}

/// The byte at which a line's secret starts, if it has one. A misspelt command counts as the one that was
/// meant, and so does one behind other words, as in a comment or after `zk -server HOST`.
pub(crate) fn secret_start(line: &str) -> Option<usize> {
    let (words, starts): (Vec<_>, Vec<_>) =
        line::words(line).map(|word| (word.text, word.span.start)).unzip();
    let name = words.first()?;
    let reach = if Entry::find(name).is_some() { 1 } else { MAX_WORDS_BEFORE_COMMAND };
    let entries = std::iter::once(meant(name)).chain(words[1..].iter().map(|word| Entry::find(word)));
    entries
        .take(reach)
        .enumerate()
        .find_map(|(at, entry)| starts[at + 1..].get((entry?.secret_from)(&words[at + 1..])?).copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_wherever_users_type_one() {
        for (kept, secret) in [
            ("# addauth digest ", "u:pw"),
            ("zk -server h addauth digest ", "u:pw"),
            ("setAcl /a ", "auth:u:pw:cdrwa"),
            ("setacl -R /a ", "world:anyone:r,digest:u:pw:cdrwa"),
            ("create /a x ", "digest:u:pw"),
            ("multi 'delete /b' ", "\"create /a x 'auth:u:pw:r'\""),
            ("setAcl /a digest:u:Jq7wMyA/w2Vd5WIDAKdu4OIIFEQ=:cdrwa,auth::r,auth:u:r,digest:u:x:r", ""),
            ("create /addauth addauth x", ""),
            ("set /a auth:u:pw:r", ""),
        ] {
            let start = (!secret.is_empty()).then_some(kept.len());
            assert_eq!(secret_start(&format!("{kept}{secret}")), start, "{kept}");
        }
    }

    #[test]
    fn every_command_has_a_summary_and_examples_that_parse() {
        for entry in TABLE {
            entry.definition().debug_assert();
            assert!(std::ptr::eq(Entry::find(entry.name).unwrap(), entry), "{} is there twice", entry.name);
            assert!(entry.definition().get_about().is_some() && !entry.examples.is_empty(), "{}", entry.name);
            for (example, _) in entry.examples {
                let words = line::split(example).unwrap();
                assert_eq!(words[0], entry.name);
                if let Err(error) = entry.parse(&words) {
                    panic!("{example}: {error}");
                }
            }
        }
    }
}
