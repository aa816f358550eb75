//! How a line of the shell or of a script is split into words.
//!
//! The rules are zkCli's. Words are parted by ASCII whitespace. A word that starts with `"` or `'` runs
//! to the next quote of that kind, and loses the pair. Any other quote, and every backslash, is literal.
//!
//! Where zkCli would cut data short, this is stricter or richer: a quote that never closes is an error,
//! quoted pieces with nothing between them form one word, and any other text straight after a closing
//! quote is an error. A line whose first word starts with `#` is a comment.
//!
//! ```
//! use znode_cli::line;
//!
//! assert_eq!(line::split(r#"create /a {"k":"v"}"#)?, ["create", "/a", r#"{"k":"v"}"#]);
//! assert_eq!(line::split("set '/my node' \"\"")?, ["set", "/my node", ""]);
//! assert!(line::split("set /a 'cut short").is_err());
//! assert_eq!(line::quote("/my node"), "'/my node'");
//! # Ok::<(), line::SplitError>(())
//! ```

use std::borrow::Cow;
use std::ops::Range;

use crate::error::Result;

const QUOTES: [char; 2] = ['\'', '"'];

/// Why a line cannot be split. Columns count characters from 1.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SplitError {
    /// A quote never closes.
    #[error("The quote in column {column} is never closed")]
    UnclosedQuote {
        /// Where it opens.
        column: usize,
    },
    /// A word goes on after its closing quote.
    #[error(
        "Text follows the closing quote in column {column}. A backslash escapes nothing: use the other kind of quote."
    )]
    TextAfterQuote {
        /// Where it closes.
        column: usize,
    },
}

/// A word, as far as it can be read from a line that may be unfinished.
#[derive(Debug)]
pub(crate) struct Word {
    pub text: String,
    /// Its bytes in the line, quotes included.
    pub span: Range<usize>,
    pub fault: Option<Fault>,
}

/// What is wrong with a word, at which byte of the line.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Unclosed(usize),
    TextAfter(usize),
}

/// Splits a line. A blank line or a comment has no words.
pub fn split(line: &str) -> Result<Vec<String>, SplitError> {
    let column = |at: usize| line[..at].chars().count() + 1;
    let checked = |word: Word| match word.fault {
        None => Ok(word.text),
        Some(Fault::Unclosed(at)) => Err(SplitError::UnclosedQuote { column: column(at) }),
        Some(Fault::TextAfter(at)) => Err(SplitError::TextAfterQuote { column: column(at) }),
    };
    if is_comment(line) { Ok(Vec::new()) } else { words(line).map(checked).collect() }
}

/// The way to type `word` so that [`split`] gives it back. It has quotes only if it needs them.
pub fn quote(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && !word.starts_with(['\'', '"', '#']) && !word.contains(is_space) {
        return word.into();
    }
    let mut quoted = String::new();
    let mut rest = word;
    loop {
        let reach = |quote| rest.find(quote).unwrap_or(rest.len());
        let quote = if reach('\'') >= reach('"') { '\'' } else { '"' };
        let (piece, after) = rest.split_at(reach(quote));
        quoted.extend([quote].into_iter().chain(piece.chars()).chain([quote]));
        rest = after;
        if rest.is_empty() {
            return quoted.into();
        }
    }
}

pub(crate) fn is_comment(line: &str) -> bool {
    line.trim_start_matches(is_space).starts_with('#')
}

/// Java's `\s`.
fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\x0b'
}

/// The words of a line, with faults marked and not refused.
pub(crate) fn words(line: &str) -> impl Iterator<Item = Word> {
    let mut rest = line;
    let offset = move |rest: &str| line.len() - rest.len();
    std::iter::from_fn(move || {
        rest = Some(rest.trim_start_matches(is_space)).filter(|rest| !rest.is_empty())?;
        let start = offset(rest);
        let (mut text, mut fault) = (String::new(), None);
        while let Some(quote) = rest.chars().next().filter(|c| QUOTES.contains(c)) {
            let (piece, after) = rest[1..].split_once(quote).unwrap_or_else(|| {
                fault = Some(Fault::Unclosed(offset(rest)));
                (&rest[1..], "")
            });
            text.push_str(piece);
            rest = after;
        }
        let (bare, after) = rest.split_at(rest.find(is_space).unwrap_or(rest.len()));
        if !bare.is_empty() && offset(rest) > start {
            fault = Some(Fault::TextAfter(offset(rest) - 1));
        }
        text.push_str(bare);
        rest = after;
        Some(Word { text, span: start..offset(rest), fault })
    })
}
