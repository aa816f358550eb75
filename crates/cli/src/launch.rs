//! The program's own arguments: the launch flags, and where the command begins.

use std::ffi::OsString;

use clap::error::ErrorKind::{DisplayHelp, DisplayVersion};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, Args, FromArgMatches};
use znode_client::ConnectString;

use crate::cluster::{ConnectionFlags, SecurityFlags};
use crate::commands;
use crate::commands::Entry;
use crate::context::DataFlags;
use crate::error::{Error, Result};
use crate::ui::Output;

// Every long flag here also works with one dash, as in zkCli, and after the command.
#[derive(Args, Debug)]
pub(crate) struct Launch {
    #[command(flatten)]
    pub connection: ConnectionFlags,
    /// Print results, notices and errors as JSON, one object a line
    #[arg(long)]
    pub json: bool,
    /// Stop a script at its first failure
    #[arg(long)]
    pub fail_fast: bool,
    /// Log to stderr; twice for every request
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    #[command(flatten)]
    pub security: SecurityFlags,
    #[command(flatten)]
    pub files: DataFlags,
}

/// What the program was asked to do.
pub(crate) struct Invocation {
    pub launch: Launch,
    /// Whether the servers were named among the arguments, and not by a variable.
    pub names_servers: bool,
    /// The command and its arguments; empty for a script or the shell.
    pub command: Vec<String>,
}

impl Launch {
    /// The program's own flags, with no commands.
    pub fn definition() -> clap::Command {
        let program = clap::Command::new("zk")
            .version(env!("CARGO_PKG_VERSION"))
            .override_usage("zk [HOSTS] [OPTIONS] [COMMAND [ARGS]...]")
            .args_override_self(true);
        Launch::augment_args(program).about("A shell for Apache ZooKeeper")
    }

    /// Reads the program's arguments. The first word that is neither a flag's nor the servers is the command.
    pub fn parse(args: impl Iterator<Item = OsString>, out: &Output) -> Result<Invocation> {
        let not_text = |_| Error::usage("An argument is not valid UTF-8. Pass binary data with --file.");
        let words = args.map(|word| word.into_string().map_err(not_text)).collect::<Result<Vec<_>>>()?;
        out.hide_secrets(&words);
        let definition = Launch::definition().no_binary_name(true);
        let (mut flags, mut command) = split_flags(&definition, &words);
        let mut hosts = None;
        if let Some((first, rest)) = command.split_first() {
            let (more, rest) = split_flags(&definition, rest);
            if is_servers(first, &rest) {
                hosts = Some(format!("--server={first}"));
                flags.extend(more);
                command = rest;
            }
        }
        flags.extend(take_flags(&definition, &mut command));
        let json = flags.iter().any(|flag| flag == "--json");
        out.set_json(json);
        let is_server =
            |word: &String| long_flag(&definition, word).is_some_and(|arg| arg.get_id() == "server");
        if hosts.is_some() && flags.iter().any(is_server) {
            return Err(Error::usage("The servers are named twice: as the first word, and with --server"));
        }
        flags.splice(..0, hosts);
        let mut matches = match definition.clone().try_get_matches_from(flags) {
            Ok(matches) => matches,
            Err(error) if matches!(error.kind(), DisplayHelp | DisplayVersion) => {
                let instead = if error.kind() == DisplayHelp { "help" } else { "version" };
                command.truncate(1);
                command.insert(0, instead.to_owned());
                definition.ignore_errors(true).get_matches_from(json.then_some("--json"))
            }
            Err(error) => return Err(error.into()),
        };
        let names_servers = matches.value_source("server") == Some(ValueSource::CommandLine);
        Ok(Invocation { launch: Launch::from_arg_matches_mut(&mut matches)?, names_servers, command })
    }

    /// Whether `word` is a long launch flag.
    pub fn has_flag(word: &str) -> bool {
        long_flag(&Launch::definition(), word).is_some()
    }
}

/// Kafka's shell takes the servers as its first word. With no port they must have a command after them.
fn is_servers(word: &str, rest: &[String]) -> bool {
    let has_command = || rest.first().is_some_and(|name| Entry::find(name).is_some());
    word.parse::<ConnectString>().is_ok()
        && (word.contains(':') || (commands::meant(word).is_none() && has_command()))
}

/// The long flag that `word` is, with one dash or two, and with or without its value.
fn long_flag<'a>(definition: &'a clap::Command, word: &str) -> Option<&'a Arg> {
    let name =
        word.strip_prefix('-')?.trim_start_matches('-').split('=').next().filter(|name| name.len() > 1)?;
    definition.get_arguments().find(|arg| {
        arg.get_long() == Some(name) || arg.get_all_aliases().is_some_and(|all| all.contains(&name))
    })
}

/// Whether the word after `word` is its value.
fn takes_next(definition: &clap::Command, word: &str) -> bool {
    let is_short = |arg: &&Arg| arg.get_short().is_some_and(|short| word == format!("-{short}"));
    let arg = long_flag(definition, word).or_else(|| definition.get_arguments().find(is_short));
    !word.contains('=') && arg.is_some_and(|arg| arg.get_action().takes_values())
}

fn with_two_dashes(word: &str) -> String {
    format!("--{}", word.trim_start_matches('-'))
}

/// Parts the flags at the start from the rest, and gives zkCli's long flags their second dash.
fn split_flags(definition: &clap::Command, words: &[String]) -> (Vec<String>, Vec<String>) {
    let mut words = words.iter().cloned().peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next_if(|word| word.starts_with('-')) {
        if word == "--" {
            break;
        }
        let value = words.next_if(|_| takes_next(definition, &word));
        let is_long =
            long_flag(definition, &word).is_some() || ["-help", "-version"].contains(&word.as_str());
        flags.push(if is_long { with_two_dashes(&word) } else { word });
        flags.extend(value);
    }
    (flags, words.collect())
}

/// Takes the long launch flags out of a command's words. A flag of the command's own wins, and `--` ends them.
fn take_flags(definition: &clap::Command, command: &mut Vec<String>) -> Vec<String> {
    let Some(entry) = command.first().and_then(|name| Entry::find(name)) else { return Vec::new() };
    if !command.iter().any(|word| long_flag(definition, word).is_some()) {
        return Vec::new();
    }
    let (own, mut flags) = (entry.definition(), Vec::new());
    let mut words = std::mem::take(command).into_iter().peekable();
    while let Some(word) = words.next_if(|word| word != "--") {
        // Each command has a `--json` for a line of a script, where zkCli's one dash is not known.
        if word == "-json" || (long_flag(definition, &word).is_some() && long_flag(&own, &word).is_none()) {
            flags.push(with_two_dashes(&word));
            flags.extend(words.next_if(|_| takes_next(definition, &word)));
        } else {
            let value = words.next_if(|_| takes_next(&own, &word));
            command.extend([word].into_iter().chain(value));
        }
    }
    command.extend(words);
    flags
}
