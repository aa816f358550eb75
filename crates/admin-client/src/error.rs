use std::{error::Error as StdError, fmt, io, sync::Arc, time::Duration};

/// The result of this crate's fallible calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a server without a quorum says, on either route.
pub(crate) const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests";

/// What went wrong, for code to act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An address, URL, name, credential, certificate or file given by the caller cannot be used.
    /// Nothing was sent.
    InvalidInput,
    /// No connection could be made.
    Connect,
    /// The TLS handshake failed, or the server turned the client's certificate down.
    Tls,
    /// The time ran out. A command that changes state may still have run.
    Timeout,
    /// The peer hung up without answering, or answered in another protocol: most often a wrong port.
    WrongPort,
    /// The connection broke, or the data ended, part of the way through a reply or a snapshot.
    Interrupted,
    /// The server is running, but is starting up or has no quorum.
    NotServing,
    /// The server does not have this command.
    UnknownCommand,
    /// The four-letter word is not in the server's `4lw.commands.whitelist`.
    NotAllowed,
    /// The command needs credentials, and none or malformed ones were given (HTTP 401).
    Unauthenticated,
    /// The identity lacks a permission on `/` (HTTP 403).
    Forbidden,
    /// The server allows no further snapshot or restore yet (HTTP 429).
    RateLimited,
    /// The server ran the command and reported an error of its own.
    Command,
    /// An HTTP error status came with JSON that gives no reason.
    Status,
    /// The reply is an HTML page or something else that is not JSON.
    NotJson,
    /// The reply is a redirect. These are never followed.
    Redirect,
    /// The reply is larger than the limit.
    TooLarge,
    /// The reply lacks a field or has one of the wrong form.
    Malformed,
    /// A local file, reader or writer failed.
    Io,
}

/// A failed call: a [kind](Error::kind), the request it belongs to, and a message that names the cause.
///
/// The message includes the underlying cause. It never holds credentials, but may
/// quote text from the server, so escape it before it goes to a terminal.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}{}", self.0.request.as_ref().map(|request| format!("{request}: ")).unwrap_or_default(), self.0.message)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    request: Option<String>,
    status: Option<u16>,
    io: Option<Arc<io::Error>>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the request that `Display` puts before it.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The HTTP status, if the error was read from an HTTP reply.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The error of the local file, reader or writer, for [`ErrorKind::Io`].
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.io.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), request: None, status: None, io: None }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn malformed(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Malformed, format!("cannot read the reply: {cause}"))
    }

    pub(crate) fn timeout(after: Duration) -> Self {
        Self::new(ErrorKind::Timeout, format!("no answer within {after:?}"))
    }

    pub(crate) fn too_large(limit: usize) -> Self {
        Self::new(ErrorKind::TooLarge, format!("the reply is larger than the limit of {limit} bytes"))
    }

    pub(crate) fn not_serving() -> Self {
        Self::new(ErrorKind::NotServing, "not serving requests: the server is starting or has no quorum")
    }

    pub(crate) fn io(action: impl fmt::Display, cause: io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, format!("cannot {action}: {cause}"));
        error.0.io = Some(Arc::new(cause));
        error
    }

    /// Describes a failure on the network, as [`ErrorKind::Tls`] if that layer is its cause.
    pub(crate) fn network(kind: ErrorKind, what: &str, cause: &(dyn StdError + 'static)) -> Self {
        #[cfg(feature = "tls")]
        if let Some(cause) = znode_net::tls::explain(cause) {
            return Self::new(ErrorKind::Tls, cause);
        }
        let root = std::iter::successors(Some(cause), |&cause| cause.source()).last().unwrap_or(cause);
        Self::new(kind, format!("{what}: {root}"))
    }

    pub(crate) fn with_request(mut self, request: impl fmt::Display) -> Self {
        self.0.request.get_or_insert_with(|| request.to_string());
        self
    }

    pub(crate) fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }
}

impl From<znode_net::Error> for Error {
    fn from(error: znode_net::Error) -> Self {
        Self::invalid(error.to_string())
    }
}

/// Runs `call` for at most `limit`.
pub(crate) async fn within<T>(limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, call).await.unwrap_or_else(|_| Err(Error::timeout(limit)))
}
