//! The interactive shell.
//!
//! The line editor blocks, so it runs on another thread, while this one keeps the session alive and
//! hands it what is to be printed above the line.

mod complete;
mod highlight;
mod history;
mod nodes;
mod prompt;

use std::convert::Infallible;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reedline::{
    ColumnarMenu, DefaultHinter, Emacs, ExternalOutput, KeyCode, KeyModifiers, MenuBuilder, Reedline,
    ReedlineEvent, ReedlineMenu, Signal as Entered,
};

use self::complete::Completer;
use self::nodes::Nodes;
use self::prompt::Prompt;
use crate::context::Context;
use crate::error::{Error, Exit, Kind, Result};
use crate::repl::script::Runner;
use crate::signals::Signal;
use crate::ui::Output;
use crate::{lock, unblock};

const MENU: &str = "completions";
/// How soon the editor notices output and completions that came from the session.
const POLL: Duration = Duration::from_millis(40);
const HANGUP_POLL: Duration = Duration::from_millis(250);

/// Whether the terminal can take a line editor, which asks it questions through stdout and draws on stderr.
pub(crate) fn is_possible() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && io::stderr().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Whole lines that wait to be printed above the prompt.
#[derive(Clone, Default)]
struct Above(Arc<Mutex<Vec<String>>>);

impl Above {
    /// Takes the terminal's output while `edit` runs, and then prints what is left of it. It blocks.
    fn during<T>(mut self, out: &Output, edit: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let lines = self.0.clone();
        out.set_printer(Some(Arc::new(move |bytes| {
            lock(&lines).push(String::from_utf8_lossy(bytes).into())
        })));
        let edited = edit();
        // Newer output waits for stdout.
        let _in_order = io::stdout().lock();
        out.set_printer(None);
        self.drain()?.iter().try_for_each(|text| io::stderr().write_all(text.as_bytes()))?;
        edited
    }
}

impl ExternalOutput for Above {
    fn drain(&mut self) -> io::Result<Vec<String>> {
        Ok(std::mem::take(&mut lock(&self.0)))
    }
}

/// Runs the shell until the user leaves it, and returns the program's exit code.
pub(crate) async fn run(ctx: &Context) -> Exit {
    let ended = async {
        greet(ctx).await?;
        converse(ctx).await
    };
    ended.await.map_or_else(|error| ctx.out.error(&error), |()| Exit::OK)
}

/// Makes the first connection, or restores the tree of `--data`. The shell is of use without one, unless the flags are wrong or demand it.
async fn greet(ctx: &Context) -> Result<()> {
    match ctx.until_interrupted(ctx.here("/".into())).await {
        Ok(_) => ctx.out.notice("Type help for the commands. Tab completes, Ctrl-R searches, Ctrl-D quits."),
        Err(error) if error.exit() == Exit::NO_CONNECTION && !ctx.launch.connection.wait_for_connection => {
            ctx.out.error(&error);
            ctx.out.notice("Each command will try again. To use other servers, type connect HOST:PORT.");
        }
        // `log` and `verify` need no tree.
        Err(error) if error.kind() == Kind::NotRestorable => _ = ctx.out.error(&error),
        Err(error) => return Err(error),
    }
    Ok(())
}

async fn converse(ctx: &Context) -> Result<()> {
    let (above, nodes, stop) = (Above::default(), Nodes::default(), Arc::new(AtomicBool::new(false)));
    let mut editor = editor(ctx, nodes.clone())
        .with_external_printer(above.clone())
        .with_poll_interval(POLL)
        .with_break_signal(stop.clone());
    let mut runner = Runner::default();
    while !ctx.quitting.get() && ctx.signals.last() != Some(Signal::Terminate) {
        let terminated = || ctx.signals.wait(|signal| signal == Signal::Terminate);
        tokio::select! {
            // The next result meets the same failure.
            _ = ctx.out.flush() => {}
            () = terminated() => break,
        }
        nodes.reset(ctx);
        let (prompt, out, above) = (Prompt::new(ctx, runner.is_in_block()), ctx.out.clone(), above.clone());
        let stop_on_request = async {
            terminated().await;
            // Only the editor can give the terminal back as it was.
            stop.store(true, Ordering::Relaxed);
            std::future::pending::<Infallible>().await
        };
        let entered;
        (entered, editor) = tokio::select! {
            read = unblock(move || (above.during(&out, || editor.read_line(&prompt)), editor)) => read,
            never = stop_on_request => match never {},
            () = hung_up() => break,
        };
        ctx.signals.clear_interrupt();
        match entered.map_err(|error| Error::io("Cannot read from the terminal", error))? {
            Entered::Success(text) => {
                if let Err(error) = editor.sync_history() {
                    ctx.out.warn(format_args!("The history is not saved: {error}"));
                }
                run_lines(ctx, &mut runner, &text).await;
            }
            Entered::CtrlC(_) => _ = runner.abandon(ctx),
            Entered::CtrlD => break,
            _ => {}
        }
    }
    runner.abandon(ctx);
    Ok(())
}

/// Waits until the terminal is gone. The editor does not notice that, and never returns.
async fn hung_up() {
    while io::stdin().is_terminal() {
        tokio::time::sleep(HANGUP_POLL).await;
    }
}

/// Text that was pasted can hold several lines. Ctrl-C drops the rest of them.
async fn run_lines(ctx: &Context, runner: &mut Runner, text: &str) {
    for line in text.lines() {
        let code = runner.run_line(ctx, line).await;
        if code == Exit::INTERRUPTED || ctx.quitting.get() || ctx.signals.last().is_some() {
            return;
        }
    }
}

fn editor(ctx: &Context, nodes: Nodes) -> Reedline {
    let mut keys = reedline::default_emacs_keybindings();
    let complete = ReedlineEvent::UntilFound(vec![ReedlineEvent::Menu(MENU.into()), ReedlineEvent::MenuNext]);
    keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, complete);
    keys.add_binding(KeyModifiers::SHIFT, KeyCode::BackTab, ReedlineEvent::MenuPrevious);
    let menu =
        ColumnarMenu::default().with_name(MENU).with_marker("").with_text_style(nu_ansi_term::Style::new());
    let editor = Reedline::create()
        .with_edit_mode(Box::new(Emacs::new(keys)))
        .use_bracketed_paste(true)
        .with_completer(Box::new(Completer::new(nodes)))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(menu)))
        .with_quick_completions(true)
        .with_partial_completions(true)
        .with_history(history::open(&ctx.out))
        .with_history_exclusion_prefix(Some(" ".into()))
        .with_highlighter(Box::new(highlight::Highlighter))
        .with_ansi_colors(ctx.out.has_colour());
    // With no colour, a hint would look like part of the line.
    if !ctx.out.has_colour() {
        return editor;
    }
    editor.with_hinter(Box::new(DefaultHinter::default().with_style(nu_ansi_term::Color::DarkGray.normal())))
}
