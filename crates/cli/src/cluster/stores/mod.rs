//! Key stores and trust stores: JKS, PKCS#12 and PEM, told apart by their contents.

mod jks;

use p12_keystore::error::Error as P12Error;
use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12Archive, Pkcs12ImportPolicy};
use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::der::Decode;
use znode_client::tls::TlsBuilder;
use znode_client::tls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::error::Result;

const JCEKS_MAGIC: &[u8] = b"\xce\xce\xce\xce";
/// The first byte of a DER sequence.
const SEQUENCE: &[u8] = b"\x30";

pub(super) enum Fault {
    /// A password is needed, and there is none.
    Locked,
    WrongPassword,
    Bad(String),
    /// The fault lies in the key, which may have a file of its own.
    InKey(Box<Fault>),
}

#[derive(Default)]
struct Contents {
    trusted: Vec<CertificateDer<'static>>,
    keys: Vec<KeyEntry>,
}

struct KeyEntry {
    alias: String,
    chain: Vec<CertificateDer<'static>>,
    /// In PKCS#8.
    key: Vec<u8>,
}

/// Trusts what Java would: a store's certificate entries, and the own certificate of each of its keys.
pub(super) fn trust(tls: TlsBuilder, bytes: &[u8], password: Option<&str>) -> Result<TlsBuilder, Fault> {
    if let Some(text) = as_pem(bytes) {
        return require_certificate(&text).map(|()| tls.ca_pem(bytes));
    }
    let Contents { mut trusted, keys } = open(bytes, password, false)?;
    trusted.extend(keys.into_iter().filter_map(|entry| entry.chain.into_iter().next()));
    if trusted.is_empty() {
        return Err(Fault::Bad("the store holds no certificate".into()));
    }
    Ok(tls.ca_der(trusted))
}

/// Presents the certificate in a store, with its key from there or from the PEM text `key`.
pub(super) fn identify(
    tls: TlsBuilder,
    bytes: &[u8],
    key: Option<&[u8]>,
    password: Option<&str>,
) -> Result<TlsBuilder, Fault> {
    if let Some(text) = as_pem(bytes) {
        require_certificate(&text)?;
        let key = plain_key(&String::from_utf8_lossy(key.unwrap_or(bytes)), password);
        return Ok(tls.identity_pem(bytes, key.map_err(|fault| Fault::InKey(Box::new(fault)))?));
    }
    if key.is_some() {
        return Err(Fault::Bad("a separate key goes only with a certificate in PEM".into()));
    }
    match <[KeyEntry; 1]>::try_from(open(bytes, password, true)?.keys) {
        Ok([entry]) => Ok(tls.identity_der(entry.chain, PrivateKeyDer::Pkcs8(entry.key.into()))),
        Err(keys) if keys.is_empty() => Err(Fault::Bad("the store holds no private key".into())),
        Err(keys) => Err(Fault::Bad(format!(
            "the store holds several keys ({}); `keytool -importkeystore -srcalias` copies one out",
            Vec::from_iter(keys.into_iter().map(|entry| entry.alias)).join(", ")
        ))),
    }
}

fn as_pem(bytes: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    Some(String::from_utf8_lossy(bytes)).filter(|text| text.contains("-----BEGIN "))
}

fn require_certificate(text: &str) -> Result<(), Fault> {
    let why = match () {
        () if text.contains("BEGIN CERTIFICATE-") => return Ok(()),
        () if text.contains("CERTIFICATE REQUEST-") => {
            "this is a request for a certificate, which a CA has yet to sign"
        }
        () if text.contains("BEGIN TRUSTED CERTIFICATE-") => {
            "this is OpenSSL's own form; `openssl x509 -in FILE` converts it"
        }
        () if text.contains("BEGIN PKCS7-") => {
            "this is PKCS#7; `openssl pkcs7 -print_certs -in FILE` converts it"
        }
        () => "there is no certificate in the PEM text",
    };
    Err(Fault::Bad(why.into()))
}

/// PEM text with the key in the clear.
fn plain_key(text: &str, password: Option<&str>) -> Result<String, Fault> {
    let old_cipher = || {
        Fault::Bad("the key's encryption is too old; `openssl pkcs8 -topk8 -v2 aes256` converts it".into())
    };
    if !text.contains("PRIVATE KEY-----") {
        return Err(Fault::Bad(
            "there is no private key in the PEM text: name its file with --tls-key".into(),
        ));
    }
    if text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(old_cipher());
    }
    // Text that was pasted from YAML is indented.
    let sections = pem::parse_many(Vec::from_iter(text.lines().map(str::trim)).join("\n"));
    let sections = sections.map_err(|_| Fault::Bad("the key is damaged or cut short".into()))?;
    let Some(sealed) = sections.iter().find(|section| section.tag() == "ENCRYPTED PRIVATE KEY") else {
        return Ok(text.to_owned());
    };
    let sealed = EncryptedPrivateKeyInfoRef::from_der(sealed.contents()).ok();
    let sealed = sealed.filter(|key| key.encryption_algorithm.pbes2().is_some()).ok_or_else(old_cipher)?;
    let key = sealed.decrypt(password.ok_or(Fault::Locked)?).map_err(|_| Fault::WrongPassword)?;
    Ok(pem::encode(&pem::Pem::new("PRIVATE KEY", key.as_bytes())))
}

fn open(bytes: &[u8], password: Option<&str>, wants_keys: bool) -> Result<Contents, Fault> {
    if bytes.starts_with(jks::MAGIC) {
        jks::read(bytes, password, wants_keys)
    } else if bytes.starts_with(JCEKS_MAGIC) {
        Err(Fault::Bad("this is a JCEKS store; `keytool -importkeystore` converts it to PKCS#12".into()))
    } else if !bytes.starts_with(SEQUENCE) {
        Err(unknown_format())
    } else if let Ok(certificate) = p12_keystore::Certificate::from_der(bytes) {
        Ok(Contents { trusted: vec![decoded(&certificate)], keys: Vec::new() })
    } else {
        pkcs12(bytes, password.unwrap_or_default(), wants_keys).map_err(|error| match error {
            P12Error::MacError(_) if password.is_none() => Fault::Locked,
            P12Error::MacError(_) => Fault::WrongPassword,
            P12Error::DerError(_) => unknown_format(),
            error => Fault::Bad(format!("cannot read the PKCS#12 store: {error}")),
        })
    }
}

fn unknown_format() -> Fault {
    Fault::Bad("this is not a whole JKS, PKCS#12 or PEM file".into())
}

fn decoded(certificate: &p12_keystore::Certificate) -> CertificateDer<'static> {
    certificate.as_der().to_vec().into()
}

fn pkcs12(bytes: &[u8], password: &str, wants_keys: bool) -> Result<Contents, P12Error> {
    if !wants_keys {
        // `openssl pkcs12 -nokeys` marks no certificate as trusted, and means them all.
        let Pkcs12Archive { keys, certs, .. } = Pkcs12Archive::from_pkcs12(bytes, password)?;
        let trusted = certs.iter().filter(|bag| keys.is_empty() || bag.trusted || bag.local_key_id.is_some());
        return Ok(Contents { trusted: trusted.map(|bag| decoded(&bag.cert)).collect(), keys: Vec::new() });
    }
    let store = KeyStore::from_pkcs12(bytes, password, Pkcs12ImportPolicy::Strict)?;
    let keys = store.entries().filter_map(|(alias, entry)| match entry {
        KeyStoreEntry::PrivateKeyChain(own) => Some(KeyEntry {
            alias: alias.clone(),
            chain: own.certs().iter().map(decoded).collect(),
            key: own.key().as_der().to_vec(),
        }),
        _ => None,
    });
    Ok(Contents { trusted: Vec::new(), keys: keys.collect() })
}
