use std::fmt;
use std::sync::Arc;

use znode_proto::jute::DecodeError;
use znode_proto::{ErrorCode, OpCode};

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The node, or the parent of a new one, does not exist.
    NoNode,
    /// The node exists already.
    NodeExists,
    /// The node has children.
    NotEmpty,
    /// The node has another version than the one given.
    BadVersion,
    /// The ACL of the node, or of its parent, does not allow it.
    NoAuth,
    /// Ephemeral nodes cannot have children.
    NoChildrenForEphemerals,
    /// The ACL is empty or malformed, or names the creator of a session with no login.
    InvalidAcl,
    /// A hard quota would be exceeded.
    QuotaExceeded,
    /// A write reached a read-only server.
    ReadOnly,
    /// The server was too busy, and did not apply the request.
    Throttled,
    /// Another answer from the server: see [`Error::code`].
    Server,
    /// The path breaks ZooKeeper's rules.
    InvalidPath,
    /// An argument or a setting is invalid.
    InvalidArgument,
    /// A node's data or name is not what the caller's format requires.
    InvalidData,
    /// The request is over [`Builder::max_request_size`](crate::Builder::max_request_size).
    RequestTooLarge,
    /// The reply is over [`Builder::max_reply_size`](crate::Builder::max_reply_size).
    ReplyTooLarge,
    /// The server is too old for the call, or has it turned off.
    Unsupported,
    /// The server's reply could not be decoded.
    Protocol,
    /// No server accepted the first connection: see [`Error::attempts`].
    ConnectFailed,
    /// The connection broke, in whatever way. The session may live on.
    ConnectionLoss,
    /// The call's deadline passed.
    Timeout,
    /// The session is over, and its ephemeral nodes are gone or about to go.
    SessionExpired,
    /// The server refused the credentials, or demands some.
    AuthFailed,
    /// The client was closed.
    Closed,
    /// A lock, lease or leadership is no longer certain to be held.
    LockLost,
}

impl ErrorKind {
    fn from_code(code: ErrorCode) -> Self {
        match code {
            ErrorCode::NO_NODE => Self::NoNode,
            ErrorCode::NODE_EXISTS => Self::NodeExists,
            ErrorCode::NOT_EMPTY => Self::NotEmpty,
            ErrorCode::BAD_VERSION => Self::BadVersion,
            ErrorCode::NO_AUTH => Self::NoAuth,
            ErrorCode::NO_CHILDREN_FOR_EPHEMERALS => Self::NoChildrenForEphemerals,
            ErrorCode::INVALID_ACL => Self::InvalidAcl,
            ErrorCode::QUOTA_EXCEEDED => Self::QuotaExceeded,
            ErrorCode::NOT_READ_ONLY => Self::ReadOnly,
            ErrorCode::THROTTLED => Self::Throttled,
            ErrorCode::BAD_ARGUMENTS => Self::InvalidArgument,
            ErrorCode::UNIMPLEMENTED | ErrorCode::RECONFIG_DISABLED => Self::Unsupported,
            ErrorCode::CONNECTION_LOSS | ErrorCode::SESSION_MOVED => Self::ConnectionLoss,
            ErrorCode::OPERATION_TIMEOUT => Self::Timeout,
            ErrorCode::SESSION_EXPIRED => Self::SessionExpired,
            ErrorCode::AUTH_FAILED | ErrorCode::SESSION_CLOSED_REQUIRE_AUTH => Self::AuthFailed,
            _ => Self::Server,
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoNode => "no such node",
            Self::NodeExists => "the node exists already",
            Self::NotEmpty => "the node has children",
            Self::BadVersion => "the version does not match",
            Self::NoAuth => "permission denied",
            Self::NoChildrenForEphemerals => "an ephemeral node cannot have children",
            Self::InvalidAcl => "invalid ACL",
            Self::QuotaExceeded => "quota exceeded",
            Self::ReadOnly => "the server is read-only",
            Self::Throttled => "the server is too busy",
            Self::Server => "server error",
            Self::InvalidPath => "invalid path",
            Self::InvalidArgument => "invalid argument",
            Self::InvalidData => "invalid data",
            Self::RequestTooLarge => "request too large",
            Self::ReplyTooLarge => "reply too large",
            Self::Unsupported => "not supported by this server",
            Self::Protocol => "malformed reply",
            Self::ConnectFailed => "could not connect",
            Self::ConnectionLoss => "connection lost",
            Self::Timeout => "timed out",
            Self::SessionExpired => "session expired",
            Self::AuthFailed => "authentication failed",
            Self::Closed => "the client is closed",
            Self::LockLost => "the lock is not held",
        })
    }
}

/// What became of a failed request.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Outcome {
    /// It never left the client, and never will. Repeating it is safe.
    NotSent,
    /// The server answered, and changed nothing.
    Refused,
    /// It was sent, and may or may not have been applied. Read to find out.
    Unknown,
}

/// One failed try at connecting.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Attempt {
    /// The host as given, followed by the address that it resolved to if that differs.
    pub address: String,
    /// Why it failed.
    pub cause: String,
}

/// Where in a [walk](crate::Client::walk) a node stands that could not be read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Position {
    /// How far it is below the first node, whose depth is 0.
    pub depth: usize,
    /// Whether it was the last among its siblings when their parent was listed.
    pub is_last: bool,
}

/// A failure as the session knows it, before the caller adds the operation and the path.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub kind: ErrorKind,
    pub outcome: Outcome,
    pub code: ErrorCode,
    detail: Option<Arc<String>>,
}

impl Fault {
    pub fn new(kind: ErrorKind, outcome: Outcome) -> Self {
        Fault { kind, outcome, code: ErrorCode::OK, detail: None }
    }

    pub fn unsent(kind: ErrorKind, detail: impl fmt::Display) -> Self {
        Self::new(kind, Outcome::NotSent).because(detail)
    }

    pub fn from_code(code: ErrorCode) -> Self {
        // These codes stand for a failure inside the server, at any point of its work.
        let in_doubt = code.name().is_none()
            || matches!(
                code,
                ErrorCode::SYSTEM_ERROR
                    | ErrorCode::CONNECTION_LOSS
                    | ErrorCode::MARSHALLING_ERROR
                    | ErrorCode::OPERATION_TIMEOUT
            );
        let outcome = if in_doubt { Outcome::Unknown } else { Outcome::Refused };
        Fault { kind: ErrorKind::from_code(code), outcome, code, detail: None }
    }

    pub fn too_old_for(op: OpCode) -> Self {
        let (major, minor) = op.since();
        Self::unsent(ErrorKind::Unsupported, format_args!("{op} needs ZooKeeper {major}.{minor} or later"))
    }

    /// Adds the cause that a server does not give for refusing to create a node with `op`.
    pub fn of_create(self, op: OpCode) -> Self {
        if op == OpCode::CREATE_TTL && self.kind == ErrorKind::Unsupported {
            return self
                .because("a time to live needs ZooKeeper 3.5.3 or later, with extendedTypesEnabled=true");
        }
        self
    }

    pub fn because(self, detail: impl fmt::Display) -> Self {
        Fault { detail: Some(Arc::new(detail.to_string())), ..self }
    }

    pub fn with_outcome(&self, outcome: Outcome) -> Self {
        Fault { outcome, ..self.clone() }
    }

    /// The error of the call `op` on `path`.
    #[cold]
    pub fn at(self, op: OpCode, path: Option<&str>) -> Error {
        let mut error = Error::from(self);
        error.0.op = Some(op);
        error.0.path = path.map(str::to_owned);
        error
    }
}

impl From<DecodeError> for Fault {
    fn from(error: DecodeError) -> Self {
        Fault::new(ErrorKind::Protocol, Outcome::Unknown).because(error)
    }
}

/// The error of every call.
///
/// ```
/// # async fn demo(client: znode_client::Client) {
/// use znode_client::{ErrorKind, Outcome};
///
/// match client.create("/job", "data").await {
///     Ok(_) => println!("created"),
///     Err(error) if error.kind() == ErrorKind::NodeExists => println!("was there already"),
///     Err(error) if error.outcome() == Outcome::Unknown => println!("read /job to find out"),
///     Err(error) => println!("not created: {error}"),
/// }
/// # }
/// ```
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    fault: Fault,
    op: Option<OpCode>,
    path: Option<String>,
    index: Option<usize>,
    position: Option<Position>,
    attempts: Vec<Attempt>,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Error(Box::new(Inner {
            fault,
            op: None,
            path: None,
            index: None,
            position: None,
            attempts: Vec::new(),
        }))
    }
}

impl From<znode_net::Error> for Error {
    fn from(error: znode_net::Error) -> Self {
        Error::new(ErrorKind::InvalidArgument, error)
    }
}

impl Error {
    /// An error of your own, for code built on the client. Its outcome is [`Outcome::NotSent`].
    pub fn new(kind: ErrorKind, detail: impl fmt::Display) -> Self {
        Fault::unsent(kind, detail).into()
    }

    /// Sets the path that the error is about.
    #[must_use]
    pub fn with_path(mut self, path: impl Into<String>) -> Self {
        self.0.path = Some(path.into());
        self
    }

    /// Sets what became of the request.
    #[must_use]
    pub fn with_outcome(mut self, outcome: Outcome) -> Self {
        self.0.fault.outcome = outcome;
        self
    }

    pub(crate) fn with_index(mut self, index: usize) -> Self {
        self.0.index = Some(index);
        self
    }

    pub(crate) fn with_position(mut self, position: Position) -> Self {
        self.0.position = Some(position);
        self
    }

    /// The error of an operation in a multi, as that of a call of its own.
    pub(crate) fn of_call(mut self, op: OpCode) -> Self {
        (self.0.op, self.0.index) = (Some(op), None);
        self
    }

    pub(crate) fn connect_failed(attempts: Vec<Attempt>) -> Self {
        let mut error = Error::from(Fault::new(ErrorKind::ConnectFailed, Outcome::NotSent));
        error.0.attempts = attempts;
        error
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.fault.kind
    }

    /// Whether the request can have been applied.
    pub fn outcome(&self) -> Outcome {
        self.0.fault.outcome
    }

    /// The path as the caller gave it. In a multi, that of the operation that failed.
    pub fn path(&self) -> Option<&str> {
        self.0.path.as_deref()
    }

    /// In a multi, the index of the operation that failed.
    pub fn index(&self) -> Option<usize> {
        self.0.index
    }

    /// In a walk that goes on after it, the place of the node at [`path`](Self::path).
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// The server's own code, if the server gave the error.
    pub fn code(&self) -> Option<ErrorCode> {
        Some(self.0.fault.code).filter(|code| *code != ErrorCode::OK)
    }

    /// What is known beyond the kind.
    pub fn detail(&self) -> Option<&str> {
        self.0.fault.detail.as_deref().map(String::as_str)
    }

    /// For [`ErrorKind::ConnectFailed`], each address that was tried and why it failed.
    pub fn attempts(&self) -> &[Attempt] {
        &self.0.attempts
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Inner { fault, op, path, index, attempts, .. } = &*self.0;
        let mut subject = Vec::from_iter(op.map(|op| op.to_string()));
        subject.extend(index.map(|index| format!("(operation {index})")));
        // An invalid path can hold anything, so it is quoted and escaped.
        let quoted = fault.kind == ErrorKind::InvalidPath;
        subject.extend(path.as_ref().map(|path| if quoted { format!("{path:?}") } else { path.clone() }));
        if !subject.is_empty() {
            write!(f, "{}: ", subject.join(" "))?;
        }
        write!(f, "{}", fault.kind)?;
        if let Some(detail) = &fault.detail {
            write!(f, ": {detail}")?;
        } else if fault.kind == ErrorKind::Server || fault.code == ErrorCode::RECONFIG_DISABLED {
            write!(f, ": {}", fault.code)?;
        }
        for (n, attempt) in attempts.iter().enumerate() {
            write!(f, "{} {}: {}", if n == 0 { ":" } else { ";" }, attempt.address, attempt.cause)?;
        }
        if op.is_some_and(OpCode::is_write) && fault.outcome == Outcome::Unknown {
            f.write_str(" (it may or may not have been applied)")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Error({:?}, {:?}, {:?})", self.kind(), self.outcome(), self.to_string())
    }
}

impl std::error::Error for Error {}
