//! Java properties, from zkCli's file and from `-D` flags.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;

use encoding_rs::{UTF_8, WINDOWS_1252};
use java_properties::{Line, LineContent, PropertiesIter};

use super::files::{fault, invalid, nearest, read};
use crate::error::{Error, Result};

/// Every key that is read, and those of the same families that mean nothing to this client.
const KNOWN: [&str; 39] = [
    "java.security.auth.login.config",
    "java.security.krb5.conf",
    "java.security.krb5.kdc",
    "java.security.krb5.realm",
    "jute.maxbuffer",
    "zookeeper.client.secure",
    "zookeeper.fips-mode",
    "zookeeper.request.timeout",
    "zookeeper.sasl.client",
    "zookeeper.sasl.client.allowReverseDnsLookup",
    "zookeeper.sasl.client.canonicalize.hostname",
    "zookeeper.sasl.client.username",
    "zookeeper.sasl.clientconfig",
    "zookeeper.sasl.serverconfig",
    "zookeeper.server.principal",
    "zookeeper.server.realm",
    "zookeeper.ssl.allowReverseDnsLookup",
    "zookeeper.ssl.authProvider",
    "zookeeper.ssl.ciphersuites",
    "zookeeper.ssl.clientAuth",
    "zookeeper.ssl.clientHostnameVerification",
    "zookeeper.ssl.context.supplier.class",
    "zookeeper.ssl.crl",
    "zookeeper.ssl.enabledProtocols",
    "zookeeper.ssl.handshakeDetectionTimeoutMillis",
    "zookeeper.ssl.hostnameVerification",
    "zookeeper.ssl.keyStore.location",
    "zookeeper.ssl.keyStore.password",
    "zookeeper.ssl.keyStore.passwordPath",
    "zookeeper.ssl.keyStore.type",
    "zookeeper.ssl.ocsp",
    "zookeeper.ssl.protocol",
    "zookeeper.ssl.sslProvider",
    "zookeeper.ssl.trustStore.location",
    "zookeeper.ssl.trustStore.password",
    "zookeeper.ssl.trustStore.passwordPath",
    "zookeeper.ssl.trustStore.type",
    "javax.net.ssl.trustStore",
    "javax.net.ssl.trustStorePassword",
];

const KAFKA_NAME_CHECK: &str = "zookeeper.ssl.endpoint.identification.algorithm";

/// Kafka's names for them. Those of the stores differ only in letter case.
const KAFKA: [(&str, &str); 6] = [
    ("zookeeper.ssl.client.enable", "zookeeper.client.secure"),
    ("zookeeper.ssl.enabled.protocols", "zookeeper.ssl.enabledProtocols"),
    ("zookeeper.ssl.cipher.suites", "zookeeper.ssl.ciphersuites"),
    (KAFKA_NAME_CHECK, "zookeeper.ssl.hostnameVerification"),
    ("zookeeper.ssl.crl.enable", "zookeeper.ssl.crl"),
    ("zookeeper.ssl.ocsp.enable", "zookeeper.ssl.ocsp"),
];

/// Settings by key, in any letter case. A later one wins.
#[derive(Default)]
pub(super) struct Properties(HashMap<String, Property>);

pub(super) struct Property {
    pub value: String,
    key: String,
    /// The file or the variable that it came from.
    origin: Rc<str>,
    pub is_from_file: bool,
}

impl Property {
    /// The fault of this setting. `why` follows its key.
    pub fn fault(&self, why: impl Display) -> Error {
        // With a wrong mark in place of its `=`, a key runs on into the password.
        let end = self.key.find(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        let (key, cut) = end.map_or((&*self.key, ""), |end| (&self.key[..end], "…"));
        invalid(format_args!("{}: {key}{cut} {why}", self.origin))
    }
}

impl Properties {
    /// Adds the `-Dkey=value` words of a variable, which zkCli's script splits at spaces.
    pub fn add_flags(&mut self, variable: &str, flags: &str) -> Result<()> {
        let origin = Rc::from(variable);
        let settings = flags.split_whitespace().filter_map(|word| unquoted(word).strip_prefix("-D"));
        settings.map(|setting| setting.split_once('=').unwrap_or((setting, ""))).try_for_each(
            |(key, value)| {
                self.add(Property {
                    value: value.into(),
                    key: key.into(),
                    origin: Rc::clone(&origin),
                    is_from_file: false,
                })
            },
        )
    }

    /// Adds a properties file. As in Java its text is ISO 8859-1, but here a byte-order mark overrides that.
    pub fn add_file(&mut self, file: &Path) -> Result<()> {
        let (bytes, origin) = (read(file)?, Rc::from(file.display().to_string()));
        // Without a line end after it, the reader drops a last line that ends in a backslash.
        let text = WINDOWS_1252.decode(&bytes).0.replace("\r\n", "\n") + "\n";
        let lines = Vec::from_iter(text.split(['\r', '\n']));
        let is_comment = |number: usize| {
            lines.get(number - 1).is_some_and(|line| line.trim_start().starts_with(['#', '!']))
        };
        let mut pairs = Vec::new();
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            // The reader's own message can quote a password.
            match line.map(Line::consume_content).map_err(|error| error.line_number().unwrap_or(1)) {
                Ok(LineContent::KVPair(key, value)) => pairs.push((key, value)),
                Ok(LineContent::Comment(_)) => {}
                // Unlike Java, it looks for escapes in comments too, and trips over `C:\users`.
                Err(number) if is_comment(number) => {}
                Err(number) => {
                    return Err(fault(file, format_args!("line {number}: a \\u escape is not valid")));
                }
            }
        }
        if pairs.iter().any(|(key, _)| key.contains('\0')) {
            return Err(fault(file, "this is not a properties file"));
        }
        pairs.into_iter().try_for_each(|(key, value)| {
            let (key, value) = (key.trim().to_owned(), value.trim().to_owned());
            self.add(Property { value, key, origin: Rc::clone(&origin), is_from_file: true })
        })
    }

    /// Other programs' keys pass. A slip for one of ours does not, nor a key that was plainly meant to turn TLS on.
    fn add(&mut self, mut property: Property) -> Result<()> {
        let mut key = property.key.to_lowercase();
        if key == KAFKA_NAME_CHECK {
            property.value = match property.value.to_uppercase().as_str() {
                "HTTPS" => "true".into(),
                "" => "false".into(),
                _ => return Err(property.fault("must be HTTPS, or empty")),
            };
        }
        if let Some((_, ours)) = KAFKA.iter().find(|(kafkas, _)| *kafkas == key) {
            key = ours.to_lowercase();
        }
        if !KNOWN.iter().any(|known| known.eq_ignore_ascii_case(&key)) {
            let turns_tls_on = ["client.secure", "zookeeper.ssl.enable", "zookeeper.ssl.enabled"]
                .contains(&&*key)
                && !property.value.eq_ignore_ascii_case("false");
            let meant =
                turns_tls_on.then_some("zookeeper.client.secure").or(meant(&key, property.is_from_file));
            if let Some(meant) = meant {
                return Err(property.fault(format_args!("is not a setting. Did you mean {meant}?")));
            }
            if ["zookeeper.ssl.truststore.", "zookeeper.ssl.crl."].iter().any(|start| key.starts_with(start))
            {
                return Err(property.fault("is not a setting, and without it more servers would be trusted"));
            }
            // Java skips the whole line, so it would hide a setting.
            if property.is_from_file && KNOWN.iter().any(|known| starts_with_key(&property.value, known)) {
                return Err(property.fault("stands before a setting on its line"));
            }
        }
        self.0.insert(key, property);
        Ok(())
    }

    /// An empty value counts as none.
    pub fn get(&self, key: &str) -> Option<&Property> {
        self.0.get(&key.to_lowercase()).filter(|property| !property.value.is_empty())
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(|property| property.value.clone())
    }

    /// Java takes any other word for `false`, which would turn a check off in silence.
    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        let parse =
            |own: &Property| own.value.to_lowercase().parse().map_err(|_| own.fault("must be true or false"));
        self.get(key).map(parse).transpose()
    }

    pub fn number(&self, key: &str) -> Result<Option<u32>> {
        let parse = |own: &Property| {
            let value = own.value.to_lowercase();
            let number =
                value.strip_prefix("0x").map_or_else(|| value.parse(), |hex| u32::from_str_radix(hex, 16));
            number.map_err(|_| own.fault("must be a whole number"))
        };
        self.get(key).map(parse).transpose()
    }
}

/// The setting that an unknown key, in lower case, is a slip for.
fn meant(key: &str, is_from_file: bool) -> Option<&'static str> {
    let key = if is_from_file { key.trim_start_matches("-d") } else { key };
    // With a wrong mark in place of its `=`, a key runs on into its value.
    let name = key.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).next().unwrap_or(key);
    nearest(name, KNOWN.into_iter().chain(KAFKA.map(|(kafkas, _)| kafkas)))
}

/// A word without the quote that it starts with, and the same one at its end.
fn unquoted(word: &str) -> &str {
    let inside = |quote| word.strip_prefix(quote).map(|rest| rest.strip_suffix(quote).unwrap_or(rest));
    inside('"').or(inside('\'')).unwrap_or(word)
}

fn starts_with_key(text: &str, key: &str) -> bool {
    text.strip_prefix(key).is_some_and(|rest| rest.trim_start().starts_with('='))
}
