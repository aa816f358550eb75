#![doc = include_str!("../README.md")]

mod address;
mod command;
pub mod ensemble;
mod error;
mod http;
mod id;
pub mod reply;
pub mod secrets;
#[cfg(feature = "tls")]
mod tls;
mod version;
pub mod words;

pub use address::Address;
pub use command::Command;
pub use ensemble::{Ensemble, Member};
pub use error::{Error, ErrorKind, Result};
pub use http::{AdminClient, AdminClientBuilder, Auth, RawReply};
pub use id::{SessionId, Zxid};
#[cfg(feature = "tls")]
pub use tls::{Tls, TlsBuilder};
pub use version::Version;
pub use words::WordClient;
#[cfg(feature = "tls")]
pub use znode_net::tls::rustls;

use std::time::Duration;

/// How long a command may take, from connecting to the last byte, unless set otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// The largest reply that is read into memory, in bytes, unless set otherwise. Snapshots are exempt.
pub const DEFAULT_MAX_REPLY_SIZE: usize = 64 << 20;
