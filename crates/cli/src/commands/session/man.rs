//! `man`

use clap_mangen::roff::{Roff, roman};
use serde_json::json;

use super::help::{DESCRIPTION, program};
use crate::commands;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Result};

const EXIT_CODES: &str = "0 success; 1 the server refused, or part of the work failed; 2 wrong usage; \
                          3 no connection; 127 unknown command; 130 interrupted; \
                          141 a closed pipe cut a script short.";

/// Print the manual page, in roff
#[derive(clap::Args)]
pub(crate) struct Man {}

impl Command for Man {
    const EXAMPLES: &[(&str, &str)] = &[("man", "To pipe into man -l -, or to save as man1/zk.1")];

    fn effect(&self) -> Effect {
        Effect::Local
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let front = clap_mangen::Man::new(program().long_about(DESCRIPTION));
        let mut page = Vec::new();
        front.render_title(&mut page)?;
        front.render_name_section(&mut page)?;
        let mut synopsis = Roff::new();
        synopsis.control("SH", ["SYNOPSIS"]).text([roman("zk [HOSTS] [OPTIONS] [COMMAND [ARGS]...]")]);
        synopsis.to_writer(&mut page)?;
        front.render_description_section(&mut page)?;
        front.render_options_section(&mut page)?;
        let mut rest = Roff::new();
        rest.control("SH", ["COMMANDS"]);
        for entry in commands::all() {
            rest.control("SS", [entry.name]).control("nf", []);
            for line in entry.definition().term_width(72).render_help().to_string().lines() {
                rest.text([roman(line)]);
            }
            rest.control("fi", []);
        }
        rest.control("SH", ["EXIT STATUS"]).text([roman(EXIT_CODES)]).to_writer(&mut page)?;
        print_document(ctx, str::from_utf8(&page).map_err(Error::failed)?).await?;
        Ok(Exit::OK)
    }
}

pub(super) async fn print_document(ctx: &Context, document: &str) -> Result<()> {
    ctx.out.emit(|| json!({ "text": document }), |text| _ = text.push(document)).await
}
