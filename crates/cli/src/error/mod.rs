//! Failures, their messages and their exit codes.

mod kind;
mod libraries;

use std::fmt::{self, Display};
use std::io;

use serde_json::{Value, json};

pub(crate) use self::kind::{Exit, Kind};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command ended early.
#[derive(Debug)]
pub(crate) struct Error(Box<Inner>);

#[derive(Debug)]
struct Inner {
    kind: Kind,
    exit: Exit,
    message: String,
    path: Option<String>,
    line: Option<usize>,
    in_doubt: bool,
}

impl Error {
    pub fn new(kind: Kind, message: impl Display) -> Self {
        let message = message.to_string();
        Error(Box::new(Inner { kind, exit: kind.exit(), message, path: None, line: None, in_doubt: false }))
    }

    /// The work could not be done.
    pub fn failed(message: impl Display) -> Self {
        Self::new(Kind::Failed, message)
    }

    /// The user asked for something that makes no sense.
    pub fn usage(message: impl Display) -> Self {
        Self::new(Kind::Usage, message)
    }

    /// No server could be reached.
    pub fn no_connection(message: impl Display) -> Self {
        Self::new(Kind::NoConnection, message)
    }

    /// Ctrl-C, or another request to stop.
    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "Interrupted")
    }

    /// A file or the like, named by `what`, could not be used.
    pub fn io(what: impl Display, error: io::Error) -> Self {
        Self::new(Kind::Io, format_args!("{what}: {error}"))
    }

    /// The server's own error for a missing node, for calls that return `None` instead.
    pub fn no_node(path: &str) -> Self {
        znode_transfer::Error::no_node(path).into()
    }

    /// Gives it another exit code than that of its kind.
    pub fn with_exit(mut self, exit: Exit) -> Self {
        self.0.exit = exit;
        self
    }

    /// Names the node that it is about, for `--json`.
    pub fn with_path(mut self, path: impl Into<String>) -> Self {
        self.0.path = Some(path.into());
        self
    }

    /// Marks that a change may have been made all the same, for `--json`.
    pub fn in_doubt(mut self) -> Self {
        self.0.in_doubt = true;
        self
    }

    /// Puts `prefix` and a colon before the message.
    pub fn context(mut self, prefix: impl Display) -> Self {
        self.0.message = format!("{prefix}: {}", self.0.message);
        self
    }

    /// Adds the remedy, on a line of its own, so that the first stays as scripts know it.
    pub fn hint(mut self, remedy: impl Display) -> Self {
        self.0.message = format!("{}\n{remedy}", self.0.message);
        self
    }

    /// Names the line of the script, for `--json`.
    pub fn on_line(mut self, line: Option<usize>) -> Self {
        self.0.line = line;
        self
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    pub fn exit(&self) -> Exit {
        self.0.exit
    }

    pub fn is_closed_pipe(&self) -> bool {
        self.0.kind == Kind::ClosedPipe
    }

    pub fn to_json(&self) -> Value {
        let Inner { kind, exit, message, path, line, in_doubt } = &*self.0;
        let mut object = json!({ "error": kind, "message": message, "exit_code": exit });
        if let Some(path) = path {
            object["path"] = json!(path);
        }
        if let Some(line) = line {
            object["line"] = json!(line);
        }
        if *in_doubt {
            object["outcome"] = json!("unknown");
        }
        object
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(Kind::Io, error)
    }
}

impl From<clap::Error> for Error {
    fn from(error: clap::Error) -> Self {
        let text = error.render().to_string();
        Self::usage(text.trim_end())
    }
}

impl std::error::Error for Error {}
