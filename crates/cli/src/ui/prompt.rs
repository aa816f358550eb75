//! Questions to the user.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::terminal;

use crate::error::{Error, Kind, Result};
use crate::ui::{Output, is_hazard};
use crate::unblock;

/// Whether someone is there to answer.
pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a question, and fails unless the answer is yes. With nobody to ask, it fails and names `--yes`.
pub(crate) async fn confirm(out: &Output, question: impl Display) -> Result<()> {
    if !can_ask() {
        return Err(Error::usage(format_args!("{question} There is no terminal to ask on: pass --yes.")));
    }
    let answer = ask(out, format_args!("{question} [y/N] ")).await?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::new(Kind::Declined, "Nothing was changed")),
    }
}

/// Shows `question` on stderr, and reads a password from the terminal, even if stdin is something else.
pub(crate) async fn ask_password(out: &Output, question: impl Display) -> Result<String> {
    // Raw mode keeps what is typed early from showing, and gives the terminal back if this future is dropped.
    let _raw = show(out, question).await?;
    let config = || rpassword::ConfigBuilder::new().output_discard().build();
    unblock(move || rpassword::read_password_with_config(config())).await.map_err(|error| {
        match error.kind() {
            io::ErrorKind::Interrupted | io::ErrorKind::UnexpectedEof => Error::interrupted(),
            _ => Error::io("Cannot ask on the terminal", error),
        }
    })
}

async fn show(out: &Output, question: impl Display) -> Result<RawMode> {
    out.flush().await?;
    let question = question.to_string().replace(char::is_control, " ").replace(is_hazard, "?");
    let raw = RawMode::enter().map_err(|error| Error::io("Cannot ask on the terminal", error))?;
    write!(io::stderr(), "{question}")?;
    Ok(raw)
}

/// Shows `question` on stderr, and reads a short answer from the terminal.
pub(crate) async fn ask(out: &Output, question: impl Display) -> Result<String> {
    let _raw = show(out, question).await?;
    let mut answer = String::new();
    loop {
        // Short waits leave no reader behind if this future is dropped.
        if !unblock(|| event::poll(Duration::from_millis(100))).await? {
            continue;
        }
        let Event::Key(key) = event::read()? else { continue };
        let shown = match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            _ if key.kind == KeyEventKind::Release => continue,
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return Ok(answer),
            (KeyCode::Char('c' | 'd'), true) => return Err(Error::interrupted()),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) if answer.pop().is_some() => {
                "\x08 \x08".into()
            }
            (KeyCode::Char('u'), true) => "\x08 \x08".repeat(std::mem::take(&mut answer).chars().count()),
            (KeyCode::Char(c), false) => {
                answer.push(c);
                c.to_string()
            }
            _ => continue,
        };
        write!(io::stderr(), "{shown}")?;
    }
}

struct RawMode;

impl RawMode {
    fn enter() -> io::Result<Self> {
        terminal::enable_raw_mode().map(|()| RawMode)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // Both fail only if the terminal is gone. In raw mode, Ctrl-S cannot hold up the write.
        let _ = write!(io::stderr(), "\r\n");
        let _ = terminal::disable_raw_mode();
    }
}
