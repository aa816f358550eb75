//! The progress of long work.

use std::fmt;
use std::io::{self, Write};
use std::sync::Mutex;
use std::time::Duration;

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, TermLike};
use znode_transfer::{Failure, Observer};

use super::{Output, Stream};
use crate::lock;

/// Work that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(400);
const FRAME: Duration = Duration::from_millis(100);
const MAX_FRAMES_A_SECOND: u8 = 20;
const OUT_OF_TOTAL: &str = "{prefix} [{bar:30}] {human_pos} of {human_len}, {eta} left";

/// A counter, which shows on stderr if that is a terminal and the work takes a while. It goes when its last clone
/// is dropped. As the observer of a transfer it also reports the nodes that fail.
#[derive(Clone)]
pub(crate) struct Progress {
    out: Output,
    bar: ProgressBar,
}

impl Progress {
    pub fn add(&self, steps: u64) {
        self.bar.inc(steps);
    }

    pub fn set(&self, steps: u64) {
        self.bar.set_position(steps);
    }

    pub fn done(&self) -> u64 {
        self.bar.position()
    }

    /// Takes it off the terminal now.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Observer for Progress {
    fn failed(&self, failure: Failure) {
        self.out.report(failure);
    }

    fn stage(&self, name: &'static str, steps: u64) {
        self.bar.reset();
        self.bar.set_length(steps);
        self.bar.set_prefix(name);
        set_template(&self.bar, OUT_OF_TOTAL);
    }

    fn advanced(&self, steps: u64) {
        self.add(steps);
    }
}

fn set_template(bar: &ProgressBar, template: &str) {
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style.progress_chars("=> "));
    }
}

impl Output {
    /// Counts steps, out of `total` if that is known.
    pub fn progress(&self, label: &'static str, total: Option<u64>) -> Progress {
        let template = if total.is_some() { OUT_OF_TOTAL } else { "{prefix} {human_pos} ({elapsed})" };
        Progress { out: self.clone(), bar: self.bar(label, total, template) }
    }

    /// Shows only the time that has passed.
    pub fn stopwatch(&self, label: &'static str) -> Progress {
        Progress { out: self.clone(), bar: self.bar(label, None, "{prefix} ({elapsed})") }
    }

    fn bar(&self, label: &'static str, total: Option<u64>, template: &str) -> ProgressBar {
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        if !self.0.stderr.terminal || self.is_json() || console::is_dumb() {
            return bar;
        }
        set_template(&bar, template);
        bar.set_prefix(label);
        let (weak, out) = (bar.downgrade(), self.clone());
        tokio::spawn(async move {
            tokio::time::sleep(DELAY).await;
            if let Some(bar) = weak.upgrade() {
                let line = Box::new(BarLine { out, text: Mutex::default() });
                bar.set_draw_target(ProgressDrawTarget::term_like_with_hz(line, MAX_FRAMES_A_SECOND));
            }
            while weak.upgrade().map(|bar| bar.tick()).is_some() {
                tokio::time::sleep(FRAME).await;
            }
        });
        bar
    }

    /// Puts `bar` in the place of the one on the terminal. It blocks.
    ///
    /// The cursor rests at the start of the bar. At the right edge the echo of `^C` would wrap to the next
    /// line, and that line would then be cleared in place of the bar.
    pub(super) fn draw_bar(&self, bar: &[u8]) {
        let bar = bar.trim_ascii_end();
        let earlier = std::mem::replace(&mut lock(&self.0.state).bar, bar.to_vec());
        // There is nowhere left to report that stderr is broken.
        if !earlier.is_empty() {
            let _ = Term::stderr().clear_line();
        }
        if !bar.is_empty() {
            let _ = io::stderr().write_all(&[bar, b"\r"].concat());
        }
    }
}

/// Takes the bar's frames to the output's queue. They are drawn on the session's thread, which must not wait
/// for a terminal.
struct BarLine {
    out: Output,
    text: Mutex<String>,
}

impl fmt::Debug for BarLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BarLine").finish_non_exhaustive()
    }
}

impl TermLike for BarLine {
    fn flush(&self) -> io::Result<()> {
        let text = std::mem::take(&mut *lock(&self.text));
        // A bar is one line of narrow characters. The space keeps an empty one in the queue.
        let frame = String::from_iter(text.chars().take(self.width().into()).chain([' ']));
        let mut state = lock(&self.out.0.state);
        state.queue.push(Stream::Bar, |bytes| bytes.extend_from_slice(frame.as_bytes()));
        self.out.plan_flush(&mut state);
        Ok(())
    }

    fn width(&self) -> u16 {
        Term::stderr().width()
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        lock(&self.text).push_str(text);
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        Ok(())
    }
}
