//! Java's JKS format: a list of entries, and a SHA-1 of the password and that list.

use pkcs8::der::asn1::{AnyRef, OctetStringRef};
use pkcs8::der::{self, Decode};
use sha1::{Digest, Sha1};
use znode_client::tls::rustls::pki_types::CertificateDer;

use super::{Contents, Fault, KeyEntry};
use crate::error::Result;

pub(super) const MAGIC: &[u8] = b"\xfe\xed\xfe\xed";
const HASH_LEN: usize = 20;
const KEY_ENTRY: u32 = 1;
const CERTIFICATE_ENTRY: u32 = 2;

/// Reads the store. As in Java, its certificates can be had without the password, unchecked.
pub(super) fn read(bytes: &[u8], password: Option<&str>, wants_keys: bool) -> Result<Contents, Fault> {
    let damaged = || Fault::Bad("the JKS file is damaged or cut short".into());
    let (body, hash) = bytes.split_last_chunk::<HASH_LEN>().ok_or_else(damaged)?;
    let (mut contents, sealed) = entries(Input(body)).ok_or_else(damaged)?;
    let Some(password) = password else { return if wants_keys { Err(Fault::Locked) } else { Ok(contents) } };
    let password: Vec<u8> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    if sha1(&[&password, b"Mighty Aphrodite", body]) != *hash {
        return Err(Fault::WrongPassword);
    }
    for (entry, sealed) in contents.keys.iter_mut().zip(sealed).filter(|_| wants_keys) {
        entry.key = unseal(sealed, &password).ok_or_else(|| {
            Fault::Bad("the key has another password than its store; `keytool -keypasswd` changes it".into())
        })?;
    }
    Ok(contents)
}

/// The entries with empty keys, and those keys as they are stored.
fn entries(mut input: Input<'_>) -> Option<(Contents, Vec<&[u8]>)> {
    let (_magic, version, count) = (input.number()?, input.number()?, input.number()?);
    let (mut contents, mut sealed) = (Contents::default(), Vec::new());
    for _ in 0..count {
        let (kind, alias, _created) = (input.number()?, input.text()?, input.take(8)?);
        match kind {
            KEY_ENTRY => {
                sealed.push(input.buffer()?);
                let chain =
                    (0..input.number()?).map(|_| input.certificate(version)).collect::<Option<_>>()?;
                contents.keys.push(KeyEntry {
                    alias: String::from_utf8_lossy(alias).into(),
                    chain,
                    key: Vec::new(),
                });
            }
            CERTIFICATE_ENTRY => contents.trusted.push(input.certificate(version)?),
            _ => return None,
        }
    }
    Some((contents, sealed))
}

/// A key is stored as a salt, the key under a chain of hashes that starts from it, and a hash to check.
fn unseal(sealed: &[u8], password: &[u8]) -> Option<Vec<u8>> {
    let data = AnyRef::from_der(sealed).ok()?.sequence(|fields| {
        AnyRef::decode(fields)?;
        Ok::<_, der::Error>(<&OctetStringRef>::decode(fields)?.as_bytes())
    });
    let (salt, rest) = data.ok()?.split_first_chunk::<HASH_LEN>()?;
    let (hidden, check) = rest.split_last_chunk::<HASH_LEN>()?;
    let hashes = std::iter::successors(Some(*salt), |last| Some(sha1(&[password, last]))).skip(1);
    let key: Vec<u8> = hidden.iter().zip(hashes.flatten()).map(|(byte, mask)| byte ^ mask).collect();
    (sha1(&[password, &key]) == *check).then_some(key)
}

fn sha1(parts: &[&[u8]]) -> [u8; HASH_LEN] {
    parts.iter().fold(Sha1::new(), Sha1::chain_update).finalize().into()
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    fn number(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let len = u16::from_be_bytes(self.take(2)?.try_into().ok()?);
        self.take(len.into())
    }

    fn buffer(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.take(len.try_into().ok()?)
    }

    /// From version 2, the name of its type comes first.
    fn certificate(&mut self, version: u32) -> Option<CertificateDer<'static>> {
        if version >= 2 {
            self.text()?;
        }
        Some(self.buffer()?.to_vec().into())
    }
}
