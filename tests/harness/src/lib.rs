//! Real Apache ZooKeeper servers and a fault proxy, for tests.
//!
//! | Need | Use |
//! |---|---|
//! | A server and a corner of its tree | [`Server::shared`] and [`unique_path`] |
//! | A server to stop, or with other settings | [`Server::start`], [`Server::builder`] |
//! | Several members | [`Ensemble::start`], [`Builder::start_ensemble`] |
//! | Network faults, or a look at the wire | [`Proxy`] |
//! | Faults between members | [`Builder::proxied_links`], [`Ensemble::link`] |
//! | Apache's own clients | [`ZkCli`], [`Java`] |
//! | Certificates, Kerberos | [`Authority`] and [`Builder::tls`], [`Kdc`] and [`Builder::kerberos`] |
//! | A newer server | [`require_version!`], [`version`] |
//! | Waiting | [`wait_until`], [`eventually`], [`unblock`] |
//! | Any other program | [`Process`], [`Scratch`], [`Port`] |
//!
//! The server is the one in `ZOOKEEPER_HOME`, else the system's package. Everything listens on loopback only.
//! Processes and files go when their handle is dropped, or at the latest when this process ends, however it ends.
//!
//! A failure here is a failed test, so these functions panic. They block, and need no runtime. In an async test
//! a slow call such as [`Server::restart`] also holds up the client under test, whose session can then expire:
//! pass it to [`unblock`].

mod builder;
mod ensemble;
mod install;
mod java;
mod kdc;
pub mod opcode;
mod pki;
mod port;
mod process;
mod proxy;
mod raw;
mod server;
mod wait;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use builder::{Builder, SAFE_DIFFS, SUPER_AUTH};
pub use ensemble::Ensemble;
#[doc(hidden)]
pub use install::skip_unless_at_least;
pub use install::{Installation, Version, version};
pub use java::{Java, ZkCli};
pub use kdc::Kdc;
pub use pki::{Authority, Issued};
pub use port::Port;
pub use process::{Output, Process, Scratch};
pub use proxy::{Action, Direction, Frame, Proxy, Trigger};
pub use raw::{Payload, RawReply, RawSession, expire_session, four_letter_word};
pub use server::{Mode, Server};
pub use wait::{PATIENCE, eventually, unblock, wait_for, wait_until};

/// A top-level path that no other call in this process returns, named after the running test.
///
/// The node is not created; [`Server::unique_node`] does that too.
pub fn unique_path() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let thread = std::thread::current();
    let test = thread.name().and_then(|name| name.rsplit("::").next()).unwrap_or("test");
    let test: String = test.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(24).collect();
    // The number is closed by a dash, so that no path is a prefix of another.
    format!("/t{}-{test}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Locks through poison: clean-up must still work after a test has panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
