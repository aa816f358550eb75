//! The client's certificate and key.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::certificate::Certificate;
use super::pem::Pem;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) enum Identity {
    Pem { chain: Pem, key: Pem },
    Der { chain: Vec<CertificateDer<'static>>, key: Arc<PrivateKeyDer<'static>> },
}

impl Identity {
    /// The key and its chain, with its own certificate first.
    pub fn load(&self, provider: &CryptoProvider) -> Result<CertifiedKey> {
        let (mut chain, key) = match self {
            Identity::Der { chain, key } => (chain.clone(), key.clone_key()),
            Identity::Pem { chain, key } => {
                (chain.sections("certificate")?, key.sections("unencrypted private key")?.swap_remove(0))
            }
        };
        let key = provider.key_provider.load_private_key(key).map_err(|_| {
            Error::new(
                "the client key must be RSA of 2048 to 8192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519",
            )
        })?;
        let public = key.public_key();
        let fits = |der: &CertificateDer<'_>| {
            Certificate::parse(der).is_ok_and(|certificate| public.as_deref() == Some(&certificate.key))
        };
        let own = chain.iter().position(fits);
        let own =
            own.ok_or_else(|| Error::new("the client key does not belong to the client certificate"))?;
        chain[..=own].rotate_right(1);
        Ok(CertifiedKey::new(chain, key))
    }
}
