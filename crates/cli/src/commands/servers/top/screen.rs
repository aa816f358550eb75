//! The terminal, while `top` has it.

use std::io::{self, Stdout};
use std::pin::pin;
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::{execute, terminal};
use futures_util::{Stream, StreamExt, stream};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use znode_admin_client::ensemble::Sample;

use super::view::View;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::unblock;

/// Draws the samples until the user quits.
pub(super) async fn run(ctx: &Context, samples: impl Stream<Item = Sample>) -> Result<()> {
    ctx.out.flush().await?;
    let mut screen =
        FullScreen::enter().map_err(|error| Error::io("Cannot take over the terminal", error))?;
    let terminal = screen.0.insert(Terminal::new(CrosstermBackend::new(io::stdout()))?);
    let (mut samples, mut events) = (pin!(samples), pin!(events()));
    let (mut view, started) = (View::new(ctx.out.has_colour()), Instant::now());
    loop {
        terminal.draw(|frame| view.draw(frame))?;
        tokio::select! {
            Some(sample) = samples.next() => view.add(started.elapsed().as_secs_f64(), sample),
            Some(event) = events.next() => {
                let Event::Key(key) = event? else { continue };
                match (key.code, key.modifiers == KeyModifiers::CONTROL) {
                    _ if key.kind == KeyEventKind::Release => {}
                    (KeyCode::Char('q' | 'Q') | KeyCode::Esc, _) | (KeyCode::Char('c' | 'd'), true) => return Ok(()),
                    (KeyCode::Char(' '), _) => view.is_held = !view.is_held,
                    _ => {}
                }
            }
        }
    }
}

fn events() -> impl Stream<Item = io::Result<Event>> {
    stream::repeat(()).filter_map(|()| async {
        // Short waits leave no reader behind to take the shell's next key.
        let is_ready = unblock(|| event::poll(Duration::from_millis(100))).await;
        is_ready.and_then(|is_ready| is_ready.then(event::read).transpose()).transpose()
    })
}

/// Gives the terminal back, however `top` ends.
struct FullScreen(Option<Terminal<CrosstermBackend<Stdout>>>);

impl FullScreen {
    fn enter() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = FullScreen(None);
        execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::Clear(terminal::ClearType::All))?;
        Ok(screen)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        // All of these fail only if the terminal is gone. Ratatui's drop would say so on stderr, and panic.
        if self.0.as_mut().is_some_and(|terminal| terminal.show_cursor().is_err()) {
            std::mem::forget(self.0.take());
        }
        let _ = execute!(io::stdout(), terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}
