use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::SingleCertAndKey;
use rustls::{CipherSuite, ClientConfig, ProtocolVersion, RootCertStore};

use super::identity::Identity;
use super::pem::Pem;
use super::verifier::{NameCheck, Verifier};
use super::{Tls, algorithms, server_name};
use crate::{Error, Result};

/// Collects the settings of a [`Tls`].
///
/// Files are read again at every connect, so renewed certificates are picked up. While they cannot be read,
/// or the key does not fit its certificate, the last good ones stay in use.
#[derive(Clone, Default)]
#[must_use]
pub struct TlsBuilder {
    authorities: Vec<Pem>,
    /// An empty list still takes the place of the system's.
    authorities_der: Option<Vec<CertificateDer<'static>>>,
    also_system: bool,
    revocations: Vec<Pem>,
    identity: Option<Identity>,
    versions: Option<Vec<ProtocolVersion>>,
    suites: Option<Vec<CipherSuite>>,
    server_name: Option<String>,
    accepts_any_name: bool,
}

impl TlsBuilder {
    /// Trusts the certificates in a PEM file, in place of the system's. They are authorities, or servers' own
    /// certificates, which vouch for no other unless they are marked as a CA's. May be repeated.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.authorities.push(Pem::File(path.into()));
        self
    }

    /// As [`ca_file`](Self::ca_file), from PEM text.
    pub fn ca_pem(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.authorities.push(Pem::text(pem.as_ref()));
        self
    }

    /// As [`ca_file`](Self::ca_file), from decoded certificates.
    pub fn ca_der(mut self, certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> Self {
        self.authorities_der.get_or_insert_default().extend(certificates);
        self
    }

    /// Trusts the system's authorities even if others are given.
    pub fn system_roots(mut self) -> Self {
        self.also_system = true;
        self
    }

    /// Refuses servers whose certificate is on a revocation list in this PEM file, or whose issuer has no
    /// list in it that is still current. Of an issuer's lists the newest counts. May be repeated.
    pub fn crl_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.revocations.push(Pem::File(path.into()));
        self
    }

    /// Presents the certificate chain in one PEM file, with the unencrypted key in another or in the same.
    pub fn identity_files(mut self, chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.identity = Some(Identity::Pem { chain: Pem::File(chain.into()), key: Pem::File(key.into()) });
        self
    }

    /// As [`identity_files`](Self::identity_files), from PEM text.
    pub fn identity_pem(mut self, chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        self.identity =
            Some(Identity::Pem { chain: Pem::text(chain.as_ref()), key: Pem::text(key.as_ref()) });
        self
    }

    /// As [`identity_files`](Self::identity_files), from a decoded chain and key.
    pub fn identity_der(mut self, chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Self {
        self.identity = Some(Identity::Der { chain, key: Arc::new(key) });
        self
    }

    /// Offers only those of TLS 1.2 and 1.3 that are listed.
    pub fn versions(mut self, versions: impl IntoIterator<Item = ProtocolVersion>) -> Self {
        self.versions = Some(Vec::from_iter(versions));
        self
    }

    /// Offers only those of the usual cipher suites that are listed.
    pub fn cipher_suites(mut self, suites: impl IntoIterator<Item = CipherSuite>) -> Self {
        self.suites = Some(Vec::from_iter(suites));
        self
    }

    /// Expects this name or address in every server's certificate, in place of the host that is dialled. It is
    /// for servers behind a tunnel or a load balancer.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    /// Accepts a trusted certificate whatever name it is for. Then anyone with a certificate from the same
    /// authority, other clients included, can pose as a server. Prefer [`server_name`](Self::server_name),
    /// which is checked in any case.
    pub fn danger_accept_any_host_name(mut self, accept: bool) -> Self {
        self.accepts_any_name = accept;
        self
    }

    /// Reads and checks the certificates and the key that were given so far, as [`build`](Self::build) will.
    pub fn checked(self) -> Result<Self> {
        self.trusted()?;
        if let Some(identity) = &self.identity {
            identity.load(&algorithms::provider())?;
        }
        Ok(self)
    }

    fn trusted(&self) -> Result<Vec<CertificateDer<'static>>> {
        let mut trusted = self.authorities_der.clone().unwrap_or_default();
        for pem in &self.authorities {
            trusted.extend(pem.sections("certificate")?);
        }
        Ok(trusted)
    }

    /// Reads and checks everything, so it blocks for a moment.
    pub fn build(self) -> Result<Tls> {
        let mut system = RootCertStore::empty();
        if self.also_system || (self.authorities.is_empty() && self.authorities_der.is_none()) {
            system.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let first = self.load(system.clone())?;
        let server_name = self.server_name.clone();
        Ok(Tls { server_name, ..Tls::new(move || self.load(system.clone()), Some(first)) })
    }

    fn load(&self, roots: RootCertStore) -> Result<Arc<ClientConfig>> {
        let mut provider = algorithms::provider();
        provider.cipher_suites.retain(|suite| allows(&self.suites, suite.suite()));
        let mut versions = rustls::ALL_VERSIONS.to_vec();
        versions.retain(|version| {
            allows(&self.versions, version.version)
                && provider.cipher_suites.iter().any(|suite| suite.version() == *version)
        });
        let provider = Arc::new(provider);
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)
            .map_err(|_| {
                Error::new(
                    "the settings allow no TLS version and cipher suite that the client has: it speaks TLS 1.2 \
                     and 1.3, with ECDHE and AES-GCM or ChaCha20",
                )
            })?;

        let trusted = self.trusted()?;
        if trusted.is_empty() && roots.is_empty() {
            return Err(Error::new(match self.authorities_der {
                Some(_) => "the list of CA certificates is empty",
                None => "no CA certificate was given, and the system has none",
            }));
        }
        let mut revocations = Vec::new();
        for pem in &self.revocations {
            revocations.extend(pem.sections("revocation list")?);
        }
        let names = match &self.server_name {
            Some(name) => NameCheck::Fixed(server_name(name)?),
            None if self.accepts_any_name => NameCheck::Off,
            None => NameCheck::Dialled,
        };
        let verifier = Verifier::new(roots, trusted, revocations, names, &provider)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some(identity) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.load(&provider)?)))
            }
            None => builder.with_no_client_auth(),
        };
        // A resumed TLS session would keep the identity of an earlier certificate.
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config))
    }
}

fn allows<T: PartialEq>(list: &Option<Vec<T>>, item: T) -> bool {
    list.as_ref().is_none_or(|list| list.contains(&item))
}

impl fmt::Debug for TlsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsBuilder").field("identity", &self.identity.is_some()).finish_non_exhaustive()
    }
}
