//! The client against real servers.

#[cfg(feature = "blocking")]
mod blocking;
mod calls;
mod connecting;
mod ensemble;
mod limits;
mod links;
mod load;
mod merging;
mod old_servers;
mod parents;
#[cfg(feature = "recipes")]
mod recipes;
mod refusals;
mod security;
mod sessions;
mod support;
mod traits;
mod tree;
mod watches;
