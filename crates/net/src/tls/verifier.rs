//! Which servers' certificates are accepted.

use std::cmp::Reverse;
use std::sync::Arc;

use der::Decode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SignatureVerificationAlgorithm, TrustAnchor,
    UnixTime,
};
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme};
use webpki::{
    CertRevocationList, EndEntityCert, ExpirationPolicy, OwnedCertRevocationList, RevocationCheckDepth,
    RevocationOptionsBuilder,
};
use x509_cert::certificate::{CertificateInner, Raw, Version};
use x509_cert::crl::CertificateList;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage};

use super::algorithms::{OF_PRIVATE_AUTHORITIES, PSS_KEY_SCHEME, PSS_KEY_SHA256};
use super::causes;
use super::certificate::Certificate;

/// Which name a certificate must hold.
#[derive(Debug)]
pub(super) enum NameCheck {
    Dialled,
    Fixed(ServerName<'static>),
    Off,
}

/// The usual checks, by the rules of Java's trust stores. One is that a server's own certificate can be trusted in
/// place of its issuer's, which is how ZooKeeper's manual sets a cluster up.
#[derive(Debug)]
pub(super) struct Verifier {
    system: RootCertStore,
    authorities: RootCertStore,
    /// Empty when revocation is checked, which needs an issuer.
    pinned: Vec<CertificateDer<'static>>,
    revocations: Vec<CertRevocationList<'static>>,
    names: NameCheck,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Why a certificate is trusted.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Trust {
    Pinned,
    /// One that the user named.
    Authority,
    System,
}

impl Verifier {
    pub fn new(
        system: RootCertStore,
        trusted: Vec<CertificateDer<'static>>,
        mut revocations: Vec<CertificateRevocationListDer<'static>>,
        names: NameCheck,
        provider: &CryptoProvider,
    ) -> crate::Result<Self> {
        let mut authorities = RootCertStore::empty();
        // An old authority may be beyond the strict parser. rustls then judges whether it is sound.
        for certificate in trusted.iter().filter(|certificate| is_authority(certificate).unwrap_or(true)) {
            authorities
                .add(certificate.clone())
                .map_err(|_| crate::Error::new("a trusted certificate is not valid X.509"))?;
        }
        if system.is_empty() && authorities.is_empty() && !revocations.is_empty() {
            return Err(crate::Error::new("a revocation list needs its CA among the trusted certificates"));
        }
        // Only an issuer's first list is consulted.
        revocations.sort_by_cached_key(|list| {
            let list = CertificateList::<Raw>::from_der(list).ok();
            Reverse(list.map(|list| list.tbs_cert_list.this_update.to_unix_duration()))
        });
        let revocations: Vec<CertRevocationList<'static>> = revocations
            .iter()
            .map(|list| OwnedCertRevocationList::from_der(list).map(Into::into))
            .collect::<Result<_, _>>()
            .map_err(|error| crate::Error::new(causes::of_revocation_list(&error)))?;
        let pinned = if revocations.is_empty() { trusted } else { Vec::new() };
        let algorithms = provider.signature_verification_algorithms;
        Ok(Verifier { system, authorities, pinned, revocations, names, algorithms })
    }

    fn check_trust(
        &self,
        own: &Certificate,
        is_pinned: bool,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<Trust, webpki::Error> {
        let chain_to = |anchors, extra| self.check_chain(own, intermediates, anchors, extra, now);
        if is_pinned {
            // With no issuer in sight this always fails, but for that reason only if the rest is in order.
            return match self.check_chain(own, &[], &[], &[], now) {
                Ok(()) | Err(webpki::Error::UnknownIssuer) => Ok(Trust::Pinned),
                Err(error) => Err(error),
            };
        }
        match chain_to(&self.authorities.roots, &OF_PRIVATE_AUTHORITIES) {
            Err(webpki::Error::UnknownIssuer) => chain_to(&self.system.roots, &[]).map(|()| Trust::System),
            verdict => verdict.map(|()| Trust::Authority),
        }
    }

    fn check_chain(
        &self,
        own: &Certificate,
        intermediates: &[CertificateDer<'_>],
        anchors: &[TrustAnchor<'_>],
        extra: &[&'static dyn SignatureVerificationAlgorithm],
        now: UnixTime,
    ) -> Result<(), webpki::Error> {
        // Of those that fit a key, webpki tries the first alone.
        let algorithms = extra.iter().chain(self.algorithms.all);
        let algorithms: Vec<_> = algorithms.map(|algorithm| own.over_signed_bytes(*algorithm)).collect();
        let algorithms: Vec<_> = algorithms.iter().map(|algorithm| algorithm as _).collect();
        let lists: Vec<_> = self.revocations.iter().collect();
        let revocation = RevocationOptionsBuilder::new(&lists).ok().map(|options| {
            options
                .with_depth(RevocationCheckDepth::EndEntity)
                .with_expiration_policy(ExpirationPolicy::Enforce)
                .build()
        });
        let usage = webpki::KeyUsage::server_auth();
        EndEntityCert::try_from(&own.normal_form)?
            .verify_for_usage(&algorithms, anchors, intermediates, now, usage, revocation, None)
            .map(drop)
    }
}

/// Whether a trusted certificate may vouch for others. rustls would take any as an authority.
fn is_authority(certificate: &[u8]) -> der::Result<bool> {
    let certificate = CertificateInner::<Raw>::from_der(certificate)?;
    let fields = certificate.tbs_certificate();
    let is_ca = fields.get_extension::<BasicConstraints>()?.is_some_and(|(_, constraints)| constraints.ca);
    let may_sign = || {
        fields.get_extension::<KeyUsage>().map(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
    };
    Ok(if fields.version() == Version::V3 {
        is_ca && may_sign()?
    } else {
        fields.issuer() == fields.subject()
    })
}

fn parse(certificate: &[u8]) -> Result<Certificate, Error> {
    Certificate::parse(certificate).map_err(|_| refusal(causes::of_chain(&webpki::Error::BadDer)))
}

/// Carries a cause through rustls, to `explain`.
fn refusal(cause: impl std::fmt::Display) -> Error {
    CertificateError::Other(OtherError(Arc::new(crate::Error::new(cause)))).into()
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        dialled: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let own = parse(der)?;
        let trust = self
            .check_trust(&own, self.pinned.contains(der), intermediates, now)
            .map_err(|error| refusal(causes::of_chain(&error)))?;
        if trust != Trust::Pinned && !own.may_serve {
            return Err(refusal(causes::NOT_FOR_SERVERS));
        }
        let expected = match &self.names {
            NameCheck::Dialled => dialled,
            NameCheck::Fixed(name) => name,
            NameCheck::Off => return Ok(ServerCertVerified::assertion()),
        };
        if !own.names.iter().any(|name| name.covers(expected)) {
            return Err(refusal(causes::wrong_name(&own.names, &expected.to_str())));
        }
        // Anyone can get a certificate from a public authority, so there the web's rules for names hold too.
        let holds_name = |own: EndEntityCert<'_>| own.verify_is_valid_for_subject_name(expected).is_ok();
        if trust == Trust::System && !EndEntityCert::try_from(der).is_ok_and(holds_name) {
            return Err(refusal(causes::LOOSE_NAME));
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, &parse(certificate)?.normal_form, signature, &self.algorithms)
            .map_err(|_| refusal(causes::BAD_HANDSHAKE_SIGNATURE))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let own = parse(certificate)?.normal_form;
        let is_valid = if signature.scheme == PSS_KEY_SCHEME {
            EndEntityCert::try_from(&own).is_ok_and(|own| {
                own.verify_signature(&PSS_KEY_SHA256, message, signature.signature()).is_ok()
            })
        } else {
            verify_tls13_signature(message, &own, signature, &self.algorithms).is_ok()
        };
        if !is_valid {
            return Err(refusal(causes::BAD_HANDSHAKE_SIGNATURE));
        }
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        // Java presents a certificate that is signed with SHA-1 only if that is listed. A handshake that is signed
        // with it is refused.
        let extra = [PSS_KEY_SCHEME, SignatureScheme::RSA_PKCS1_SHA1];
        self.algorithms.supported_schemes().into_iter().chain(extra).collect()
    }
}

#[cfg(test)]
mod tests;
