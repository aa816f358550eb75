//! The program from start to exit.

use std::panic::AssertUnwindSafe;
use std::process::ExitCode;

use futures_util::FutureExt;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::cluster::Clusters;
use crate::commands;
use crate::context::{Context, Mode};
use crate::error::{Error, Exit, Result};
use crate::launch::{Invocation, Launch};
use crate::repl::{script, shell};
use crate::ui::Output;

/// Runs `zk` with the arguments of this process.
pub fn run() -> ExitCode {
    let out = Output::new();
    let code = start(&out).unwrap_or_else(|error| {
        out.error(&error);
        out.drain();
        error.exit()
    });
    ExitCode::from(code.0)
}

fn start(out: &Output) -> Result<Exit> {
    let Invocation { launch, names_servers, command } = Launch::parse(std::env::args_os().skip(1), out)?;
    // A command that uses no server works even if a profile or a Java setting is at fault.
    let clusters = if commands::is_local(&command) {
        Clusters::unsecured(&launch.connection)
    } else {
        Clusters::load(&launch.connection, &launch.security, names_servers)?
    };
    start_logging(launch.verbose, out.clone())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let code = runtime.block_on(async {
        let mode = if !command.is_empty() {
            Mode::OneShot
        } else if shell::is_possible() {
            Mode::Shell
        } else {
            Mode::Script
        };
        let ctx = Context::new(launch, clusters, out.clone(), mode)?;
        let work = async {
            match mode {
                Mode::OneShot => commands::execute(&ctx, &command).await,
                Mode::Script => script::run(&ctx).await,
                Mode::Shell => shell::run(&ctx).await,
            }
        };
        // Libraries that draw can panic when the terminal has hung up, and the session must still be closed.
        let code = AssertUnwindSafe(work).catch_unwind().await.unwrap_or(Exit::PANIC);
        Ok(ctx.finish(code).await)
    });
    // A thread may still be waiting for input that nobody needs.
    runtime.shutdown_background();
    code
}

/// Logs to stderr if `-v` or `RUST_LOG` asks for it.
fn start_logging(verbosity: u8, out: Output) -> Result<()> {
    let filter = match (verbosity, std::env::var("RUST_LOG")) {
        (0, Ok(text)) if !text.trim().is_empty() => {
            text.trim().parse::<Targets>().map_err(|error| Error::usage(format_args!("RUST_LOG: {error}")))?
        }
        (0, _) => return Ok(()),
        (1, _) => Targets::new().with_target("znode", LevelFilter::DEBUG),
        _ => Targets::new().with_target("znode", LevelFilter::TRACE),
    };
    let colour = crate::ui::takes_colour(&std::io::stderr());
    let log = tracing_subscriber::fmt::layer().with_writer(move || out.log()).with_ansi(colour);
    tracing_subscriber::registry().with(filter).with(log).init();
    Ok(())
}
