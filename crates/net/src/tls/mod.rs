//! TLS settings, and the handshake.

mod algorithms;
mod builder;
mod causes;
mod certificate;
mod handshake;
mod identity;
mod pem;
mod verifier;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// The TLS library, for the types in this module's signatures.
pub use rustls;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;

pub use self::builder::TlsBuilder;
pub use self::causes::explain;
use crate::{Error, Result};

type Source = dyn Fn() -> Result<Arc<ClientConfig>> + Send + Sync;

/// TLS settings.
///
/// They come from [`Tls::builder`], from [`Tls::from_fn`], or from a ready [`ClientConfig`] with `into`.
#[derive(Clone)]
pub struct Tls {
    source: Arc<Source>,
    /// What the source last gave.
    latest: Arc<Mutex<Option<Arc<ClientConfig>>>>,
    server_name: Option<String>,
}

impl Tls {
    /// Starts with the system's certificate authorities, TLS 1.2 and 1.3, and no client certificate.
    pub fn builder() -> TlsBuilder {
        TlsBuilder::default()
    }

    /// Asks `source` for the settings at every connect, so that renewed certificates are picked up. It may
    /// block. While it fails, its last good settings stay in use; its error reaches logs, so it must hold no
    /// secret.
    pub fn from_fn<E: fmt::Display>(
        source: impl Fn() -> Result<Arc<ClientConfig>, E> + Send + Sync + 'static,
    ) -> Tls {
        Tls::new(move || source().map_err(Error::new), None)
    }

    fn new(
        source: impl Fn() -> Result<Arc<ClientConfig>> + Send + Sync + 'static,
        first: Option<Arc<ClientConfig>>,
    ) -> Tls {
        Tls { source: Arc::new(source), latest: Arc::new(Mutex::new(first)), server_name: None }
    }

    /// As [`TlsBuilder::server_name`], for settings of any origin. HTTPS keeps to the name of the builder or the URL.
    #[must_use]
    pub fn with_server_name(self, name: impl Into<String>) -> Tls {
        Tls { server_name: Some(name.into()), ..self }
    }

    /// The settings that a connect would use now. It reads files, so it blocks.
    pub fn client_config(&self) -> Result<Arc<ClientConfig>> {
        let fresh = (self.source)();
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        match fresh {
            Ok(config) => Ok(latest.insert(config).clone()),
            // A renewal may be half done, and the old certificate is likely still good.
            Err(error) => {
                let Some(earlier) = latest.clone() else { return Err(error) };
                tracing::warn!(cause = %error, "keeping the earlier TLS settings");
                Ok(earlier)
            }
        }
    }
}

fn server_name(host: &str) -> Result<ServerName<'static>> {
    // A certificate knows nothing of the zone of an IPv6 address.
    let bare = host.split('%').next().unwrap_or(host);
    ServerName::try_from(bare.to_owned())
        .map_err(|_| Error::new(format_args!("{host:?} is not a name that a certificate can hold")))
}

impl From<Arc<ClientConfig>> for Tls {
    fn from(config: Arc<ClientConfig>) -> Tls {
        Tls::new(move || Ok(config.clone()), None)
    }
}

impl From<ClientConfig> for Tls {
    fn from(config: ClientConfig) -> Tls {
        Arc::new(config).into()
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").field("server_name", &self.server_name).finish_non_exhaustive()
    }
}
