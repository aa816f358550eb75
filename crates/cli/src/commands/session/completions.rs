//! `completions`

use super::help::program;
use super::man::print_document;
use crate::commands;
use crate::commands::{Command, Effect, Entry};
use crate::context::Context;
use crate::error::{Error, Exit, Result};
use crate::launch::Launch;

/// Print a script that completes zk's commands and flags in your own shell
#[derive(clap::Args)]
pub(crate) struct Completions {
    /// Your shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Command for Completions {
    const EXAMPLES: &[(&str, &str)] =
        &[("completions bash", "To save as ~/.local/share/bash-completion/completions/zk")];

    fn effect(&self) -> Effect {
        Effect::Local
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let mut all =
            program().disable_help_subcommand(true).subcommands(commands::all().map(Entry::definition));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut all, "zk", &mut script);
        let script = String::from_utf8(script).map_err(Error::failed)?;
        let is_zsh = self.shell == clap_complete::Shell::Zsh;
        print_document(ctx, &if is_zsh { allow_one_dash(&script) } else { script }).await?;
        Ok(Exit::OK)
    }
}

/// zsh completes nothing after a flag that it does not know, so it is shown `-server` as `--server`.
fn allow_one_dash(zsh_script: &str) -> String {
    const START: &str = "_zk() {\n";
    let program = Launch::definition();
    let names = Vec::from_iter(program.get_arguments().filter_map(clap::Arg::get_long)).join("|");
    let add_dash = format!(r#"words=("${{(@)words/#%(#m)-({names})/-$MATCH}}")"#);
    zsh_script.replacen(START, &format!("{START}    local MATCH MBEGIN MEND\n    {add_dash}\n"), 1)
}
