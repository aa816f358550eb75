use std::sync::Arc;

use znode_net::tls::{self as shared, rustls::ClientConfig};

use crate::Result;

/// TLS settings, for HTTPS and for four-letter words on a secure client port.
///
/// Build them from PEM material, or convert those of `znode-client` or a ready [`ClientConfig`] with `into`.
/// The rules of trust are those of `znode-client`.
///
/// ```no_run
/// use znode_admin_client::{AdminClient, Tls};
///
/// let tls = Tls::builder()
///     .ca_pem(&std::fs::read("ca.pem")?)?
///     .identity_pem(&std::fs::read("client.pem")?, &std::fs::read("client.key")?)?
///     .build()?;
/// let admin = AdminClient::builder("https://zk1:8080").tls(tls).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tls(pub(crate) shared::Tls);

impl Tls {
    /// Starts with the system's certificate authorities and no client certificate.
    pub fn builder() -> TlsBuilder {
        TlsBuilder(shared::Tls::builder())
    }
}

impl From<shared::Tls> for Tls {
    fn from(tls: shared::Tls) -> Self {
        Self(tls)
    }
}

impl From<ClientConfig> for Tls {
    fn from(config: ClientConfig) -> Self {
        Self(config.into())
    }
}

impl From<Arc<ClientConfig>> for Tls {
    fn from(config: Arc<ClientConfig>) -> Self {
        Self(config.into())
    }
}

/// Collects PEM material for [`Tls`].
#[derive(Clone, Debug)]
#[must_use]
pub struct TlsBuilder(shared::TlsBuilder);

impl TlsBuilder {
    /// Trusts the certificates in `pem`, in place of the system's. They are authorities, or servers' own
    /// certificates, which vouch for no other unless they are marked as a CA's. May be repeated.
    pub fn ca_pem(self, pem: &[u8]) -> Result<Self> {
        Ok(Self(self.0.ca_pem(pem).checked()?))
    }

    /// Presents this certificate chain and unencrypted key. One buffer that holds both may be passed twice.
    pub fn identity_pem(self, chain: &[u8], key: &[u8]) -> Result<Self> {
        Ok(Self(self.0.identity_pem(chain, key).checked()?))
    }

    /// Expects this name or address in every server's certificate, in place of the host that is dialled.
    pub fn server_name(self, name: impl Into<String>) -> Self {
        Self(self.0.server_name(name))
    }

    /// Loads the system's authorities if none were given.
    pub fn build(self) -> Result<Tls> {
        Ok(Tls(self.0.build()?))
    }
}
