//! The kinds of failure, and the exit codes.

use serde::Serialize;

/// An exit code.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
pub(crate) struct Exit(pub u8);

impl Exit {
    pub const OK: Exit = Exit(0);
    /// The server refused, or part of the work failed.
    pub const FAILED: Exit = Exit(1);
    pub const USAGE: Exit = Exit(2);
    pub const NO_CONNECTION: Exit = Exit(3);
    /// A lock was not to be had. It is `EX_TEMPFAIL`.
    pub const BUSY: Exit = Exit(75);
    /// A lock was in doubt or lost while its command ran.
    pub const LOCK_LOST: Exit = Exit(76);
    /// As for any Rust program.
    pub const PANIC: Exit = Exit(101);
    /// As in a shell, for a program that is there but cannot be run.
    pub const CANNOT_RUN: Exit = Exit(126);
    pub const UNKNOWN_COMMAND: Exit = Exit(127);
    /// As for a program ended by SIGINT.
    pub const INTERRUPTED: Exit = Exit(130);
    /// As for a program ended by SIGPIPE.
    pub const CLOSED_PIPE: Exit = Exit(141);

    /// This code, unless it is a success.
    pub fn or(self, later: Exit) -> Exit {
        if self == Exit::OK { later } else { self }
    }
}

/// The `error` field under `--json`, in snake case. Scripts rest on these names.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    // The server's refusals.
    NoNode,
    NodeExists,
    NotEmpty,
    BadVersion,
    NoAuth,
    EphemeralParent,
    InvalidAcl,
    QuotaExceeded,
    ReadOnly,
    BadArguments,
    InvalidData,
    TooLarge,
    Unsupported,
    AuthFailed,
    Server,
    // An AdminServer's.
    NotAllowed,
    RateLimited,
    BadReply,
    // Work that could not be done.
    Failed,
    Io,
    NoWrite,
    Declined,
    Refused,
    NodeFailed,
    InvalidExport,
    InvalidJson,
    Damaged,
    NotRestorable,
    Conflict,
    Lockout,
    NoWatcher,
    Quota,
    NotEnforced,
    TimedOut,
    NotEphemeral,
    NotConnected,
    ClientUnknown,
    // Wrong usage.
    Usage,
    InvalidPath,
    Configuration,
    UnknownCommand,
    // No connection.
    NoConnection,
    ConnectionLoss,
    Timeout,
    SessionExpired,
    Tls,
    WrongPort,
    NotServing,
    // Of `lock`.
    Busy,
    LockLost,
    CannotRun,
    // The user's own doing.
    Interrupted,
    /// The reader of stdout has gone. It ends a command quietly.
    ClosedPipe,
}

impl Kind {
    pub fn exit(self) -> Exit {
        use Kind::*;
        match self {
            Usage | InvalidPath | Configuration => Exit::USAGE,
            NoConnection | ConnectionLoss | Timeout | SessionExpired | Tls | WrongPort | NotServing => {
                Exit::NO_CONNECTION
            }
            Busy => Exit::BUSY,
            LockLost => Exit::LOCK_LOST,
            CannotRun => Exit::CANNOT_RUN,
            UnknownCommand => Exit::UNKNOWN_COMMAND,
            Interrupted => Exit::INTERRUPTED,
            ClosedPipe => Exit::OK,
            _ => Exit::FAILED,
        }
    }
}
