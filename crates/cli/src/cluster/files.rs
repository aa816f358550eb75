//! Reading the small files that hold settings and secrets.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Kind, Result};

/// Far above a JVM's whole trust store, which is the largest of these files.
const MAX_FILE: u64 = 16 << 20;

/// A setting that cannot be used. Exit code 2.
pub(crate) fn invalid(message: impl Display) -> Error {
    Error::new(Kind::Configuration, message)
}

/// A fault in `file`.
pub(super) fn fault(file: &Path, why: impl Display) -> Error {
    invalid(why).context(file.display())
}

pub(super) fn read(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|open| open.take(MAX_FILE + 1).read_to_end(&mut bytes));
    if read.map_err(|error| fault(file, error))? as u64 > MAX_FILE {
        return Err(fault(file, format_args!("the file is over {} MiB", MAX_FILE >> 20)));
    }
    Ok(bytes)
}

pub(super) fn read_text(file: &Path) -> Result<String> {
    String::from_utf8(read(file)?).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        fault(file, format_args!("line {line}: the text is not UTF-8"))
    })
}

/// The number of the line that the byte at `offset` is on.
pub(super) fn line_at(text: &[u8], offset: usize) -> usize {
    text.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1
}

/// The one of `known` that `word` is most likely a slip for.
pub(super) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.chars().take(100).collect::<String>().to_lowercase();
    let distances = known.into_iter().map(|own| (strsim::osa_distance(&word, &own.to_lowercase()), own));
    distances.min().filter(|(distance, _)| *distance <= 2).map(|(_, own)| own)
}
