//! The client for programs that have no async runtime. Needs the feature `blocking`.
//!
//! Each call blocks on its async namesake. The session runs on a thread of its own, which ends with it,
//! so it stays alive however long the program is busy. Handles can be shared between threads, whose calls
//! are then pipelined.
//!
//! A resolver, or a task on the session's runtime, runs on that thread and must not block on the session, which
//! cannot run until it returns: it should await the [async handle](Client::as_async).
//!
//! ```no_run
//! use znode_client::blocking::Client;
//!
//! let client = Client::connect("127.0.0.1:2181")?;
//! client.create("/greeting", "hello")?;
//! let (_data, _stat, mut changed) = client.get_and_watch("/greeting")?;
//! client.set("/greeting", "bye")?;
//! println!("{:?}", changed.wait()?.kind());
//! client.close()?;
//! # Ok::<(), znode_client::Error>(())
//! ```
//!
//! With the feature `recipes`, locks and elections are here too. For the other recipes, and for many
//! calls at once, give [`Client::as_async`] to them and their futures to [`block_on`].

/// Methods that block on their namesakes in the async type `$link`, which `self` wraps.
macro_rules! blocking {
    ($link:literal; $(fn $name:ident($($arg:ident: $ty:ty),*) -> $out:ty $(=> $wrap:expr)?;)*) => {$(
        #[doc = concat!("Blocks on the async [`", stringify!($name), "`](", $link, "::", stringify!($name), ").")]
        pub fn $name(&self, $($arg: $ty),*) -> $out {
            $crate::blocking::block_on(self.0.$name($($arg),*))$(.map($wrap))?
        }
    )*};
}

/// Methods that never wait, passed on as they are.
macro_rules! immediate {
    ($link:literal; $(fn $name:ident($($arg:ident: $ty:ty),*) -> $out:ty;)*) => {$(
        #[doc = concat!("The same as the async [`", stringify!($name), "`](", $link, "::", stringify!($name), ").")]
        pub fn $name(&self, $($arg: $ty),*) -> $out {
            self.0.$name($($arg),*)
        }
    )*};
}

mod client;
#[cfg(feature = "recipes")]
mod locks;
mod streams;
mod thread;
mod wait;

pub use self::client::Client;
#[cfg(feature = "recipes")]
pub use self::locks::{Election, Guard, Mutex, RwLock, Semaphore};
pub use self::streams::{Iter, Watch};
pub use self::wait::{block_on, block_on_timeout};
