//! The cryptography: rustls's usual set, and what a Java server may use beyond it.

use aws_lc_rs::agreement;
use aws_lc_rs::signature::{self, RsaParameters, UnparsedPublicKey};
use rustls::crypto::{ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup};
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use rustls::{Error, NamedGroup, PeerMisbehaved, SignatureScheme};

pub(super) fn provider() -> CryptoProvider {
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    provider.kx_groups.push(&P521);
    provider
}

/// `sha1WithRSAEncryption`, with its null parameters.
const RSA_SHA1: AlgorithmIdentifier =
    AlgorithmIdentifier::from_slice(b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x05\x05\x00");
/// `id-RSASSA-PSS` with no parameters, as the kind of a key.
const PSS_KEY: AlgorithmIdentifier =
    AlgorithmIdentifier::from_slice(b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0a");

/// `rsa_pss_pss_sha256` of RFC 8446, and what checks it.
pub(super) const PSS_KEY_SCHEME: SignatureScheme = SignatureScheme::Unknown(0x0809);
pub(super) static PSS_KEY_SHA256: Rsa =
    Rsa { key: PSS_KEY, signature: alg_id::RSA_PSS_SHA256, parameters: &signature::RSA_PSS_2048_8192_SHA256 };

/// Signatures on certificates that Java accepts under an authority of the user's, and not under a public one.
pub(super) static OF_PRIVATE_AUTHORITIES: [&dyn SignatureVerificationAlgorithm; 4] = [
    &Rsa::pkcs1(RSA_SHA1, &signature::RSA_PKCS1_1024_8192_SHA1_FOR_LEGACY_USE_ONLY),
    &Rsa::pkcs1(alg_id::RSA_PKCS1_SHA256, &signature::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY),
    &Rsa::pkcs1(alg_id::RSA_PKCS1_SHA512, &signature::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY),
    &PSS_KEY_SHA256,
];

#[derive(Debug)]
pub(super) struct Rsa {
    key: AlgorithmIdentifier,
    signature: AlgorithmIdentifier,
    parameters: &'static RsaParameters,
}

impl Rsa {
    const fn pkcs1(signature: AlgorithmIdentifier, parameters: &'static RsaParameters) -> Rsa {
        Rsa { key: alg_id::RSA_ENCRYPTION, signature, parameters }
    }
}

impl SignatureVerificationAlgorithm for Rsa {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        UnparsedPublicKey::new(self.parameters, key).verify(message, signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.key
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.signature
    }
}

/// In TLS 1.2 a server uses its key on P-521 only if the client also offers that curve for the key exchange.
#[derive(Debug)]
struct P521;

struct P521Exchange {
    private: agreement::PrivateKey,
    public: agreement::PublicKey,
}

impl SupportedKxGroup for P521 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let failed = |_| Error::FailedToGetRandomBytes;
        let private = agreement::PrivateKey::generate(&agreement::ECDH_P521).map_err(failed)?;
        Ok(Box::new(P521Exchange { public: private.compute_public_key().map_err(failed)?, private }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for P521Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let peer = agreement::UnparsedPublicKey::new(&agreement::ECDH_P521, peer);
        agreement::agree(&self.private, peer, PeerMisbehaved::InvalidKeyShare.into(), |secret| {
            Ok(secret.into())
        })
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
