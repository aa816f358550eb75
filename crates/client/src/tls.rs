//! TLS, for a server's `secureClientPort`.
//!
//! ```
//! # async fn demo() -> znode_client::Result<()> {
//! use znode_client::{Client, tls::Tls};
//!
//! let tls = Tls::builder().ca_file("ca.pem").identity_files("client.pem", "client.key").build()?;
//! let client = Client::builder().tls(tls).connect("zk1.example.com:2281").await?;
//! # Ok(()) }
//! ```
//!
//! A client certificate gives the identity `x509:SUBJECT`, with no further login.

pub use znode_net::Error;
pub use znode_net::tls::{Tls, TlsBuilder, rustls};
