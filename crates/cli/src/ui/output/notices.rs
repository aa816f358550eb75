//! Notices and errors, on stderr.

use std::fmt::Display;

use anstyle::Style;
use serde_json::{Value, json};

use super::{Output, Text, style};
use crate::error::{Error, Exit};
use crate::{lock, secrets};

/// A shorter text would be found inside ordinary words.
const MIN_SECRET: usize = 4;

impl Output {
    /// Tells the user something on stderr: under `--json` as `{"notice": …}`.
    pub fn notice(&self, message: impl Display) {
        self.tell(Style::new(), &message, || json!({ "notice": message.to_string() }));
    }

    /// A notice that should stand out.
    pub fn warn(&self, message: impl Display) {
        self.tell(style::WARNING, &message, || json!({ "notice": message.to_string() }));
    }

    /// Prints the error that ended a command, and returns its exit code.
    pub fn error(&self, error: &Error) -> Exit {
        if error.exit() == Exit::INTERRUPTED && self.0.stderr.terminal {
            // This goes over the terminal's own `^C`.
            self.send_to_stderr(b"\r");
        }
        if !error.is_closed_pipe() {
            self.tell(style::BAD, error, || error.to_json());
        }
        error.exit()
    }

    /// Prints the failure of one part, and lets the command go on. It then exits with 1.
    pub fn report(&self, error: impl Into<Error>) {
        self.error(&error.into().on_line(self.line()));
        lock(&self.0.state).has_reported = true;
    }

    /// Whether the running command has [reported](Self::report) a failure.
    pub fn has_reported(&self) -> bool {
        lock(&self.0.state).has_reported
    }

    /// The same, and the next command starts with none.
    pub fn take_reported(&self) -> bool {
        std::mem::take(&mut lock(&self.0.state).has_reported)
    }

    /// The number of the script's line that is running.
    pub fn line(&self) -> Option<usize> {
        lock(&self.0.state).line
    }

    pub fn set_line(&self, line: Option<usize>) {
        lock(&self.0.state).line = line;
    }

    /// Masks the secrets among `words` in notices and errors, until the next call.
    pub fn hide_secrets(&self, words: &[String]) {
        let mut texts = secrets::among(words);
        texts.extend(Vec::from_iter(texts.iter().map(|text| text.escape_debug().to_string())));
        texts.retain(|text| text.len() >= MIN_SECRET);
        lock(&self.0.state).secrets = texts;
    }

    fn masked(&self, text: String) -> String {
        lock(&self.0.state).secrets.iter().fold(text, |text, secret| text.replace(secret, "***"))
    }

    fn tell(&self, style: Style, message: &dyn Display, json: impl FnOnce() -> Value) {
        let mut bytes = Vec::new();
        let mut text = Text::new(&mut bytes, self.0.stderr);
        if self.is_json() {
            let mut object = json();
            for value in object.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
                if let Value::String(text) = value {
                    *text = self.masked(std::mem::take(text));
                }
            }
            text.json(&object.to_string());
        } else {
            let message = self.masked(message.to_string());
            let (first, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
            text.styled(style, first).line(rest);
        }
        self.send_to_stderr(&bytes);
    }
}
