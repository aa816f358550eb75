//! Failures of TLS, in users' words.

use std::error::Error as StdError;
use std::io;
use std::time::Duration;

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError, Error};

use super::certificate::Name;

const UNKNOWN_CA: &str =
    "the server's certificate is from an unknown CA: add its issuer to the trusted certificates";

pub(super) const NOT_FOR_SERVERS: &str = "the key usage of the server's certificate allows no handshake";
pub(super) const LOOSE_NAME: &str = "under a public authority, the server's certificate must hold the host among its \
     alternative names, with a wildcard only for a whole label below a domain";
pub(super) const BAD_HANDSHAKE_SIGNATURE: &str = "the server's signature on the handshake cannot be verified: its key may be RSA of under 2048 bits, or not that \
     of its certificate";

/// The likely cause, if TLS is behind `error`. In TLS 1.3 the server's verdict on the client's certificate
/// arrives after the handshake, as the error of a read.
pub fn explain(error: &(dyn StdError + 'static)) -> Option<String> {
    // `io::Error::source` skips the error that it wraps.
    let mut chain = std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    });
    let error: &Error = chain.find_map(|error| error.downcast_ref())?;
    Some(match error {
        Error::InvalidCertificate(CertificateError::Other(cause)) => cause.to_string(),
        // These two come from the verifier of a ready config.
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => UNKNOWN_CA.into(),
        Error::InvalidCertificate(why) => format!("the server's certificate is not valid: {why}"),
        Error::AlertReceived(alert) => of_alert(*alert),
        Error::PeerIncompatible(_) => {
            "the server and the client have no TLS version or cipher suite in common".into()
        }
        Error::InvalidMessage(_) => "the answer is no TLS message: does this port speak TLS?".into(),
        Error::DecryptError => "a TLS message was changed on its way".into(),
        _ => format!("TLS failed: {error}"),
    })
}

fn of_alert(alert: AlertDescription) -> String {
    use AlertDescription::*;
    let cause = match alert {
        CertificateRequired => "the server requires a client certificate",
        BadCertificate => "the server requires a client certificate that it trusts",
        CertificateExpired => "the client certificate has expired",
        UnknownCA | CertificateUnknown | CertificateRevoked | UnsupportedCertificate => {
            "the server does not trust the client certificate, or that is not for this client's host"
        }
        ProtocolVersion => "the server and the client have no TLS version in common",
        HandshakeFailure | InsufficientSecurity => {
            "the server refused the TLS handshake: it may want a client certificate or other cipher suites, or its \
             key may be DSA or Ed448"
        }
        UnrecognisedName => "the server has no certificate for this host name",
        InternalError => "the server failed in the TLS handshake: its log has the cause",
        other => return format!("the server ended the TLS connection with alert {}", u8::from(other)),
    };
    cause.to_owned()
}

pub(super) fn of_chain(error: &webpki::Error) -> String {
    use webpki::Error::*;
    let fault = match error {
        UnknownIssuer => return UNKNOWN_CA.into(),
        UnknownRevocationStatus => return "no revocation list covers the server's certificate".into(),
        CrlExpired { next_update, .. } => {
            return format!(
                "the revocation list is out of date since {}, and needs renewing",
                date(*next_update)
            );
        }
        InvalidCrlSignatureForPublicKey | IssuerNotCrlSigner | UnsupportedCrlSignatureAlgorithmContext(_) => {
            return "the revocation list has no valid signature of the server's CA".into();
        }
        CertExpired { not_after, .. } => &format!("or its issuer's expired at {}", date(*not_after)),
        CertNotValidYet { not_before, .. } => {
            &format!("or its issuer's is not valid before {}", date(*not_before))
        }
        CertRevoked => "is revoked",
        InvalidSignatureForPublicKey | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            "is from an unknown CA that has the name of a trusted one, or the CA's key is too weak"
        }
        UnsupportedSignatureAlgorithmContext(_) => {
            "is signed with an algorithm that the client lacks: it has RSA, ECDSA with SHA-256 to SHA-512, and Ed25519"
        }
        RequiredEkuNotFoundContext(_) | EmptyEkuExtension => {
            "or its issuer's is not for servers: its extended key usage lacks serverAuth"
        }
        EndEntityUsedAsCa => "was issued by a certificate that is not a CA's",
        NameConstraintViolation | MalformedDnsIdentifier => "is for a name that its CA may not issue",
        PathLenConstraintViolated | MaximumPathDepthExceeded => {
            "has a longer chain of issuers than is allowed"
        }
        UnsupportedCriticalExtension => {
            "or its issuer's has a critical extension that the client does not know"
        }
        CertDistrusted => "is from a CA that is no longer trusted",
        _ => "or its issuer's is not valid X.509",
    };
    format!("the server's certificate {fault}")
}

pub(super) fn of_revocation_list(error: &webpki::Error) -> String {
    use webpki::Error::*;
    let fault = match error {
        UnsupportedCrlVersion => "it is of version 1; give the CA a crlnumber",
        UnsupportedDeltaCrl | UnsupportedIndirectCrl | UnsupportedRevocationReasonsPartitioning => {
            "it is not the CA's own, whole list"
        }
        _ => "it is not a valid list of version 2",
    };
    format!("cannot use a revocation list: {fault}")
}

pub(super) fn wrong_name(names: &[Name], expected: &str) -> String {
    let names: Vec<String> = names.iter().map(Name::to_string).collect();
    let names = if names.is_empty() { "no host".to_owned() } else { names.join(", ") };
    format!("the server's certificate is for another host name: it names {names}, not {expected}")
}

fn date(time: UnixTime) -> String {
    let date = der::DateTime::from_unix_duration(Duration::from_secs(time.as_secs()));
    date.map_or_else(|_| "a date out of range".to_owned(), |date| date.to_string())
}
