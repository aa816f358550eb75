//! An export, as a source.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use flate2::bufread::MultiGzDecoder;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};

use super::{Reads, Source, Walk, ordered};
use crate::{Error, Reader, Result};

const BUFFER: usize = 128 << 10;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// Far more than the header of an export takes.
const HEAD: u64 = 64 << 10;

/// An export, plain or compressed with gzip. Each walk reads and checks all of it.
pub struct ExportFile {
    path: PathBuf,
    /// If this is set, `path` is only a name.
    stream: Option<Mutex<Option<Box<dyn Read + Send>>>>,
    /// Whether a walk has found it to be of a version with modes and quotas.
    may_have_extras: Arc<AtomicBool>,
}

impl ExportFile {
    /// The export in a file or a named pipe.
    pub fn new(path: impl Into<PathBuf>) -> ExportFile {
        ExportFile { path: path.into(), stream: None, may_have_extras: Arc::default() }
    }

    /// The export that `input` gives, which can be walked once. Messages call it `name`.
    pub fn from_reader(name: &str, input: impl Read + Send + 'static) -> ExportFile {
        ExportFile { stream: Some(Mutex::new(Some(Box::new(input)))), ..ExportFile::new(name) }
    }

    /// Whether a regular file starts as an export of some version does. It blocks.
    pub fn recognizes(path: &Path) -> bool {
        let head = File::open(path).and_then(decoded).map(|input| input.take(HEAD));
        head.is_ok_and(crate::format::has_header)
    }
}

fn decoded(mut input: impl Read + 'static) -> io::Result<Box<dyn BufRead>> {
    let mut start = Vec::new();
    input.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    let is_gzip = start == GZIP_MAGIC;
    let input = BufReader::with_capacity(BUFFER, io::Cursor::new(start).chain(input));
    Ok(if is_gzip {
        Box::new(BufReader::with_capacity(BUFFER, MultiGzDecoder::new(input)))
    } else {
        Box::new(input)
    })
}

impl Source for ExportFile {
    fn walk(&self, path: &str, reads: &Reads) -> Walk {
        let (file, may_have_extras) = (self.path.clone(), self.may_have_extras.clone());
        let stream =
            self.stream.as_ref().map(|stream| stream.lock().unwrap_or_else(PoisonError::into_inner).take());
        ordered(path, reads, move || {
            let input = match stream {
                None => File::open(&file).and_then(decoded),
                Some(Some(stream)) => decoded(stream),
                Some(None) => Err(io::Error::other("it has been read already")),
            };
            let input = input.map_err(Error::io(file.display()))?;
            let unsound = move |source| Error::Format { file: file.display().to_string(), source };
            let reader = Reader::new(input).map_err(&unsound)?;
            may_have_extras.store(reader.version() > 1, Ordering::Relaxed);
            Ok(reader.map(move |record| record.map_err(&unsound)))
        })
    }

    fn has_extras<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<bool>> {
        async move {
            let may_have = self.may_have_extras.load(Ordering::Relaxed);
            // A stream cannot be read ahead.
            if !may_have || self.stream.is_some() || !self.path.is_file() {
                return Ok(may_have);
            }
            self.walk(path, &Reads::new())
                .try_any(async |visit| visit.node.is_ok_and(|node| node.has_extras()))
                .await
        }
        .boxed()
    }
}

impl fmt::Debug for ExportFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExportFile").field("path", &self.path).finish_non_exhaustive()
    }
}
