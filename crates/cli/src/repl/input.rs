//! The lines of a script or of a `multi`, as users save them.

use std::io::{self, BufRead, Read};

use crate::error::{Error, Result};
use crate::line;

/// The longest line. It holds the base64 of a node many times the server's default limit.
pub(crate) const MAX_LINE: usize = 64 << 20;

/// A line without its ending.
pub(crate) struct Line {
    /// As much of it as could be read.
    pub text: String,
    fault: Option<&'static str>,
}

impl Line {
    /// The text, if it is exactly what was written.
    pub fn usable(&self) -> Result<&str> {
        self.fault.map_or(Ok(&self.text), |why| Err(Error::usage(why)))
    }
}

/// The next line, or `None` at the end of the input. After an error, no more can be read.
pub(crate) fn read_line(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut bytes = Vec::new();
    if input.take(MAX_LINE as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    if bytes.len() > MAX_LINE {
        return Err(io::Error::other("a line is longer than 64 MiB"));
    }
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(io::Error::other("the text is UTF-16: save it as UTF-8"));
    }
    let whole = String::from_utf8_lossy(&bytes);
    // Files that were joined have a byte-order mark in the middle too.
    let text = whole.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if has_bare_return(text.trim_ascii()) {
        return Err(io::Error::other("a line ends in CR alone: save the text with LF or CRLF"));
    }
    let is_exact = whole.as_bytes() == bytes || line::is_comment(text);
    Ok(Some(Line { text: text.to_owned(), fault: (!is_exact).then_some("The line is not valid UTF-8") }))
}

/// Whether a CR stands outside quotes. Taken for a space, it would make the next command this one's data.
fn has_bare_return(text: &str) -> bool {
    let quoted = || line::words(text).map(|word| word.text.matches('\r').count()).sum::<usize>();
    text.contains('\r') && (line::is_comment(text) || quoted() < text.matches('\r').count())
}
