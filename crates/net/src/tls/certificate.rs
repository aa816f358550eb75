//! A server's certificate, read by Java's rules.
//!
//! webpki checks chains, but refuses certificates that ZooKeeper clusters commonly have: those of version 1, those
//! marked `CA:TRUE`, and those with only a common name. So it is given a *normal form* of the certificate, and each
//! signature that it checks over that form is checked over the bytes that the issuer really signed.

use std::net::IpAddr;

use der::asn1::{AnyRef, BitStringRef, ObjectIdentifier, OctetString};
use der::oid::AssociatedOid;
use der::oid::db::{rfc4519, rfc5280};
use der::{Decode, Encode, Sequence, Tag, TagNumber, Tagged};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName, SignatureVerificationAlgorithm,
};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{
    BasicConstraints, CertificatePolicies, ExtendedKeyUsage, KeyUsage, SubjectAltName,
};

/// The tags of a `GeneralName`.
const DNS_NAME: Tag = Tag::ContextSpecific { constructed: false, number: TagNumber(2) };
const IP_ADDRESS: Tag = Tag::ContextSpecific { constructed: false, number: TagNumber(7) };

#[derive(Sequence)]
struct Signed<'a> {
    fields: AnyRef<'a>,
    algorithm: AnyRef<'a>,
    signature: AnyRef<'a>,
}

/// `TBSCertificate` of RFC 5280. What is not looked into is passed on as it is.
#[derive(Sequence)]
struct Fields<'a> {
    #[asn1(context_specific = "0", optional = "true")]
    version: Option<u8>,
    serial: AnyRef<'a>,
    algorithm: AnyRef<'a>,
    issuer: AnyRef<'a>,
    validity: AnyRef<'a>,
    subject: AnyRef<'a>,
    key: AnyRef<'a>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    issuer_id: Option<BitStringRef<'a>>,
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    subject_id: Option<BitStringRef<'a>>,
    #[asn1(context_specific = "3", optional = "true")]
    extensions: Option<Vec<Extension>>,
}

#[derive(Debug)]
pub(super) struct Certificate {
    /// Version 3, with no `CA:TRUE`, and with its names as alternative names, to which name constraints apply.
    pub normal_form: CertificateDer<'static>,
    /// Its alternative names or, if it has none, its common name.
    pub names: Vec<Name>,
    /// Its `SubjectPublicKeyInfo`.
    pub key: Vec<u8>,
    /// Whether its key usage, if it has one, allows a handshake.
    pub may_serve: bool,
    signed_fields: Vec<u8>,
    normal_fields: Vec<u8>,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> der::Result<Certificate> {
        let signed = Signed::from_der(der)?;
        let mut fields: Fields<'_> = signed.fields.decode_as()?;
        let mut extensions = fields.extensions.take().unwrap_or_default();
        let mut names = Vec::new();
        for extension in extensions.iter().filter(|extension| extension.extn_id == SubjectAltName::OID) {
            let listed = Vec::<AnyRef<'_>>::from_der(extension.extn_value.as_bytes())?;
            names.extend(listed.into_iter().filter_map(Name::from_general));
        }
        if names.is_empty()
            && let Some(name) = common_name(fields.subject)
        {
            extensions.retain(|extension| extension.extn_id != SubjectAltName::OID);
            extensions.push(name.to_extension()?);
            names.push(name);
        }
        let may_serve = !extensions.iter().any(forbids_handshakes);
        extensions.retain(|extension| !asks_nothing_of_a_server(extension));
        let normal = Fields {
            version: Some(2),
            issuer_id: None,
            subject_id: None,
            extensions: Some(extensions),
            ..fields
        };
        let normal_fields = normal.to_der()?;
        let normal_form = Signed { fields: AnyRef::from_der(&normal_fields)?, ..signed }.to_der()?.into();
        Ok(Certificate {
            normal_form,
            names,
            key: normal.key.to_der()?,
            may_serve,
            signed_fields: signed.fields.to_der()?,
            normal_fields,
        })
    }

    /// `algorithm`, for a chain that starts with the normal form.
    pub fn over_signed_bytes<'a>(
        &'a self,
        algorithm: &'a dyn SignatureVerificationAlgorithm,
    ) -> impl SignatureVerificationAlgorithm + 'a {
        OverSignedBytes { certificate: self, algorithm }
    }
}

fn forbids_handshakes(extension: &Extension) -> bool {
    let allows =
        |usage: KeyUsage| usage.digital_signature() || usage.key_encipherment() || usage.key_agreement();
    extension.extn_id == KeyUsage::OID
        && !KeyUsage::from_der(extension.extn_value.as_bytes()).map_or(true, allows)
}

fn asks_nothing_of_a_server(extension: &Extension) -> bool {
    match extension.extn_id {
        BasicConstraints::OID | CertificatePolicies::OID => true,
        ExtendedKeyUsage::OID => ExtendedKeyUsage::from_der(extension.extn_value.as_bytes())
            .is_ok_and(|usage| usage.0.contains(&rfc5280::ANY_EXTENDED_KEY_USAGE)),
        _ => false,
    }
}

/// The last, and so the most specific, of a subject's common names.
fn common_name(subject: AnyRef<'_>) -> Option<Name> {
    const CN: ObjectIdentifier = rfc4519::COMMON_NAME;
    let subject = x509_cert::name::Name::from_der(&subject.to_der().ok()?).ok()?;
    let text = str::from_utf8(subject.iter().filter(|part| part.oid == CN).last()?.value.value()).ok()?;
    Some(text.parse().map_or_else(|_| Name::Dns(text.to_ascii_lowercase()), Name::Ip))
}

#[derive(Debug)]
pub(super) enum Name {
    /// In lower case. One `*` stands for any text with no dot.
    Dns(String),
    Ip(IpAddr),
}

impl Name {
    fn from_general(name: AnyRef<'_>) -> Option<Name> {
        let bytes = name.value();
        match name.tag() {
            DNS_NAME => Some(Name::Dns(String::from_utf8_lossy(bytes).to_ascii_lowercase())),
            IP_ADDRESS if bytes.len() == 4 => Some(Name::Ip(<[u8; 4]>::try_from(bytes).ok()?.into())),
            IP_ADDRESS => Some(Name::Ip(<[u8; 16]>::try_from(bytes).ok()?.into())),
            _ => None,
        }
    }

    fn to_extension(&self) -> der::Result<Extension> {
        let (tag, bytes) = match self {
            Name::Dns(name) => (DNS_NAME, name.as_bytes().to_vec()),
            Name::Ip(IpAddr::V4(ip)) => (IP_ADDRESS, ip.octets().to_vec()),
            Name::Ip(IpAddr::V6(ip)) => (IP_ADDRESS, ip.octets().to_vec()),
        };
        let extn_value = OctetString::new(vec![AnyRef::new(tag, &bytes)?].to_der()?)?;
        Ok(Extension { extn_id: SubjectAltName::OID, critical: false, extn_value })
    }

    pub fn covers(&self, host: &ServerName<'_>) -> bool {
        match (self, host) {
            (Name::Ip(own), ServerName::IpAddress(host)) => *own == IpAddr::from(*host),
            (Name::Dns(own), ServerName::DnsName(host)) => {
                let host = host.as_ref().trim_end_matches('.').to_ascii_lowercase();
                let Some((before, after)) = own.split_once('*') else { return *own == host };
                let wild = host.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
                // Only in the first label, as name constraints know of no other wildcard.
                !before.contains('.') && wild.is_some_and(|wild| !wild.contains('.'))
            }
            _ => false,
        }
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Name::Dns(name) => name.escape_debug().fmt(f),
            Name::Ip(ip) => ip.fmt(f),
        }
    }
}

#[derive(Debug)]
struct OverSignedBytes<'a> {
    certificate: &'a Certificate,
    algorithm: &'a dyn SignatureVerificationAlgorithm,
}

impl SignatureVerificationAlgorithm for OverSignedBytes<'_> {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let Certificate { normal_fields, signed_fields, .. } = self.certificate;
        let message = if message == normal_fields { signed_fields } else { message };
        self.algorithm.verify_signature(key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
