#![doc = include_str!("../README.md")]

mod host;
#[cfg(feature = "tls")]
pub mod tls;

use std::fmt;

pub use crate::host::Host;

/// An address or a TLS setting that cannot be used, or a handshake that failed. It holds no secret.
///
/// `?` turns it into the error of either client.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Error(String);

impl Error {
    fn new(cause: impl fmt::Display) -> Error {
        Error(cause.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

type Result<T, E = Error> = std::result::Result<T, E>;
