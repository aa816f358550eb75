use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Moment, Point, Span};

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a snapshot or a log cannot be read on.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The system's error, or that of decompression.
    #[error(transparent)]
    Io(Arc<io::Error>),
    /// It is another kind of file, or of an unknown version.
    #[error("this is no {0} of ZooKeeper")]
    Foreign(&'static str),
    /// A snapshot ends early.
    #[error("it is cut short, after {0} bytes")]
    Cut(u64),
    /// Its bytes are not those that were written.
    #[error("it is damaged near byte {offset}: {what}")]
    Damaged {
        /// Where, not counting compression.
        offset: u64,
        /// What is wrong there.
        what: String,
    },
}

impl ReadError {
    pub(crate) fn damaged(offset: u64, what: impl ToString) -> ReadError {
        ReadError::Damaged { offset, what: what.to_string() }
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> ReadError {
        ReadError::Io(error.into())
    }
}

/// What is wrong with a server's files, or with the moment that was asked of them.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or a folder cannot be read.
    #[error("{}: {source}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// Why.
        source: ReadError,
    },
    /// A folder has neither snapshots nor logs, also not in its `version-2`.
    #[error("{} has no snapshot and no log", .0.display())]
    NoFiles(PathBuf),
    /// Two folders have logs, so they are not one server's.
    #[error("{} and {} both have logs: give the files of one server", .0.display(), .1.display())]
    TwoServers(PathBuf, PathBuf),
    /// A snapshot is to be replayed, and only its name could tell from where.
    #[error("{} goes with other files only under its own name, snapshot.ZXID, which tells where it began", .0.display())]
    Unnamed(PathBuf),
    /// Transactions are missing from the logs.
    #[error("the logs have a hole between {after:#x} and {before:#x}")]
    Hole {
        /// The last zxid before it.
        after: i64,
        /// The first zxid after it.
        before: i64,
    },
    /// Zxids were given out a second time, as after a snapshot was restored.
    #[error("the logs go back from {from:#x} to {to:#x}, as after a restore")]
    Rewound {
        /// The last zxid of the earlier history.
        from: i64,
        /// The first of the later one.
        to: i64,
    },
    /// The replayed tree is not the one that the server had after this transaction.
    #[error(
        "the tree at {0:#x} does not have the digest that the server recorded, as after damage or a restore"
    )]
    DigestMismatch(i64),
    /// The moment is earlier than any snapshot that can be read.
    #[error("the history begins later")]
    TooEarly,
    /// The moment is later than the last transaction, which is this.
    #[error("the history ends at {0:#x}")]
    TooLate(i64),
    /// The time has not come yet.
    #[error("that is in the future")]
    Future,
    /// The logs go from an earlier zxid to a later epoch.
    #[error("no log has that zxid")]
    NoSuchZxid,
    /// A time was asked of snapshots alone.
    #[error("only logs tell times, and there are none. If the server has a dataLogDir, give that too")]
    NoLogs,
    /// There are logs alone, which a server from 3.5 refuses.
    #[error("there is no snapshot. If this is the server's dataLogDir, give its dataDir too")]
    NoSnapshot,
    /// The only snapshot before the moment was still being written then.
    #[error("{} was being written until {end:#x}, and no older snapshot covers that", path.display())]
    Fuzzy {
        /// The snapshot.
        path: PathBuf,
        /// The last transaction that it may hold a part of.
        end: i64,
    },
    /// The files cannot give the tree of a moment exactly.
    #[error("cannot restore {moment}: {cause}. {}", possible(spans))]
    Refused {
        /// What was asked for.
        moment: Moment,
        /// Why not.
        cause: Box<Error>,
        /// What they can give.
        spans: Vec<Span>,
    },
}

impl Error {
    pub(crate) fn file<E: Into<ReadError>>(path: &Path) -> impl FnOnce(E) -> Error {
        move |source| Error::File { path: path.to_owned(), source: source.into() }
    }
}

fn possible(spans: &[Span]) -> String {
    if spans.is_empty() {
        return "These files give no moment exactly".to_owned();
    }
    format!("What can be restored is {}", Vec::from_iter(spans.iter().map(Span::to_string)).join(", and "))
}

/// What users must be told of a tree that was restored all the same.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Notice {
    /// A snapshot cannot be read, and an older one was used.
    #[error("{0}. An older snapshot is used")]
    Skipped(Error),
    /// The tree is this snapshot's, with no logs to make it exact or to bring it up to date.
    #[error(
        "{} has no log after it, so it may be fuzzy, with only some of the changes made while it was written, and it \
         lacks all later ones. If the server has a dataLogDir, give that too",
        .0.display()
    )]
    Fuzzy(PathBuf),
    /// The logs end at this transaction: before the time that was asked for, or before the snapshot that was used.
    #[error("the logs end at {0}: what a server has logged since is not in these files")]
    LogsEnd(Point),
}
