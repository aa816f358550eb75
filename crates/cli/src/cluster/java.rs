//! What zkCli's properties and JAAS file mean for this client.

use std::path::{Path, PathBuf};
use std::time::Duration;

use znode_client::tls::rustls::{CipherSuite, ProtocolVersion};

use super::files::{fault, nearest, read};
use super::jaas::{self, Module};
use super::password::Password;
use super::properties::{Properties, Property};
use super::settings::{Kerberos, Login, Sasl, Settings, Store, TlsSettings};
use crate::error::Result;

/// The options of `Krb5LoginModule` that are used. The others change nothing for a client of ours.
const KERBEROS_OPTIONS: [&str; 5] = ["principal", "useKeyTab", "keyTab", "useTicketCache", "ticketCache"];

/// The Java client's files.
#[derive(Clone, Debug, Default)]
pub(super) struct JavaFiles {
    pub properties: Option<PathBuf>,
    pub jaas: Option<PathBuf>,
}

impl JavaFiles {
    /// Completes `own` with what these files say, and the files with what `properties` holds already.
    pub fn under(
        &self,
        mut own: Settings,
        mut properties: Properties,
        warning: &mut Option<String>,
    ) -> Result<Settings> {
        if let Some(file) = &self.properties {
            properties.add_file(file)?;
        }
        if own.sasl.is_none() {
            own.sasl = sasl(&properties, self.jaas.as_deref(), warning)?;
        }
        let timeout = properties.number("zookeeper.request.timeout")?.filter(|millis| *millis > 0);
        let java = Settings {
            tls: tls(&properties, own.tls.is_some())?,
            sasl: own.kerberos().map(|_| kerberos_servers(&properties)).transpose()?.map(Sasl::Kerberos),
            digest: None,
            max_request: properties.number("jute.maxbuffer")?.map(|bytes| bytes as usize),
            request_timeout: timeout.map(|millis| Duration::from_millis(millis.into())),
            ..Settings::default()
        };
        Ok(own.over(java))
    }
}

fn tls(properties: &Properties, is_on: bool) -> Result<Option<TlsSettings>> {
    let ssl = |name: &str| properties.get(&format!("zookeeper.ssl.{name}"));
    let secure = properties.flag("zookeeper.client.secure")?;
    if !is_on && secure != Some(true) {
        // JVMFLAGS often holds a server's stores, but a client's own file holds them to be used.
        let mut stores = ["keyStore.location", "trustStore.location"].into_iter().filter_map(ssl);
        return match stores.find(|store| store.is_from_file && secure.is_none()) {
            Some(store) => Err(store.fault("needs zookeeper.client.secure=true, or in Kafka's words zookeeper.ssl.client.enable=true; or =false for plain text")),
            None => Ok(None),
        };
    }
    if let Some(class) = ssl("context.supplier.class") {
        return Err(class.fault("names Java code, which zk cannot run"));
    }
    for (name, why) in [
        ("crl", "cannot be honoured, as zk fetches no lists: set it to false, and use --tls-crl"),
        ("ocsp", "cannot be honoured, as zk has no OCSP"),
    ] {
        if let (Some(setting), Some(true)) = (ssl(name), properties.flag(&format!("zookeeper.ssl.{name}"))?) {
            return Err(setting.fault(why));
        }
    }
    let jvm_trust = properties.text("javax.net.ssl.trustStore").map(|file| Store {
        file: file.into(),
        password: properties
            .text("javax.net.ssl.trustStorePassword")
            .map(|text| Password::Known(text.into())),
    });
    Ok(Some(TlsSettings {
        trust: store(properties, "trustStore")?.or(jvm_trust),
        identity: store(properties, "keyStore")?,
        accepts_any_name: properties.flag("zookeeper.ssl.hostnameVerification")?.map(|verify| !verify),
        versions: versions(ssl("enabledProtocols"), ssl("protocol"))?,
        suites: ssl("ciphersuites").map(suites),
        ..TlsSettings::default()
    }))
}

fn store(properties: &Properties, name: &str) -> Result<Option<Store>> {
    let get = |part: &str| properties.get(&format!("zookeeper.ssl.{name}.{part}"));
    let Some(location) = get("location") else { return Ok(None) };
    // Among these three the contents tell, as they do for Java between the first two.
    if let Some(kind) =
        get("type").filter(|kind| !matches!(&*kind.value.to_uppercase(), "JKS" | "PKCS12" | "PEM"))
    {
        return Err(kind.fault("must be JKS, PKCS12 or PEM; `keytool -importkeystore` converts the others"));
    }
    let password = get("passwordPath").map(|file| Password::File(file.value.clone().into()));
    let password =
        password.or_else(|| get("password").map(|text| Password::Known(text.value.clone().into())));
    Ok(Some(Store { file: location.value.clone().into(), password }))
}

fn list(property: &Property) -> impl Iterator<Item = String> {
    property.value.split(',').map(|item| item.trim().to_uppercase())
}

fn versions(enabled: Option<&Property>, newest: Option<&Property>) -> Result<Option<Vec<ProtocolVersion>>> {
    use ProtocolVersion::{TLSv1_2, TLSv1_3};
    let Some(setting) = enabled.or(newest) else { return Ok(None) };
    let named = |name: String| match name.as_str() {
        "TLSV1.3" | "TLS" if enabled.is_none() => vec![TLSv1_2, TLSv1_3],
        "TLSV1.3" => vec![TLSv1_3],
        "TLSV1.2" => vec![TLSv1_2],
        _ => Vec::new(),
    };
    match Vec::from_iter(list(setting).flat_map(named)) {
        versions if versions.is_empty() => Err(setting.fault("must allow TLSv1.2 or TLSv1.3")),
        versions => Ok(Some(versions)),
    }
}

/// Those on the list that rustls has. It has its own prefix for the suites of TLS 1.3.
fn suites(setting: &Property) -> Vec<CipherSuite> {
    let names = Vec::from_iter(list(setting));
    let all =
        znode_client::tls::rustls::crypto::aws_lc_rs::ALL_CIPHER_SUITES.iter().map(|suite| suite.suite());
    all.filter(|suite| suite.as_str().is_some_and(|name| names.contains(&name.replace("TLS13_", "TLS_"))))
        .collect()
}

fn kerberos_servers(properties: &Properties) -> Result<Kerberos> {
    let mut unusable = ["java.security.krb5.kdc", "java.security.krb5.realm"].into_iter();
    if let Some(setting) = unusable.find_map(|key| properties.get(key)) {
        return Err(setting.fault("cannot be honoured: put it in a krb5.conf, for java.security.krb5.conf"));
    }
    Ok(Kerberos {
        config: properties.text("java.security.krb5.conf").map(PathBuf::from),
        service: properties.text("zookeeper.sasl.client.username"),
        realm: properties.text("zookeeper.server.realm"),
        server_principal: properties.text("zookeeper.server.principal"),
        canonicalize: properties.flag("zookeeper.sasl.client.canonicalize.hostname")?,
        ..Kerberos::default()
    })
}

/// The login in the JAAS file that was `asked` for, or else in the one that the properties name.
fn sasl(properties: &Properties, asked: Option<&Path>, warning: &mut Option<String>) -> Result<Option<Sasl>> {
    let (named, is_on) =
        (properties.get("java.security.auth.login.config"), properties.flag("zookeeper.sasl.client")?);
    let file = match (asked, named) {
        (Some(file), _) => file,
        (None, Some(named)) if is_on != Some(false) => {
            let location = named.value.trim_start_matches('=');
            Path::new(location.strip_prefix("file://").or(location.strip_prefix("file:")).unwrap_or(location))
        }
        _ => return Ok(None),
    };
    // As in Java, a comment may be in any encoding.
    let sections = jaas::parse(&String::from_utf8_lossy(&read(file)?)).map_err(|error| fault(file, error))?;
    let chosen = properties.text("zookeeper.sasl.clientconfig");
    let name = chosen.as_deref().unwrap_or("Client");
    let is_exact = sections.iter().any(|section| section.name == name);
    let mut found =
        sections.iter().filter(|own| own.name == name || (!is_exact && own.name.eq_ignore_ascii_case(name)));
    let module = match (found.next().map(|section| &section.modules[..]), found.next()) {
        (Some([module]), None) => module,
        (Some(_), None) => {
            return Err(fault(file, format_args!("the section {name} must have one login module")));
        }
        (Some(_), Some(_)) => return Err(fault(file, format_args!("the section {name} is there twice"))),
        // On a server's host JVMFLAGS names the server's file, and zkCli goes on without SASL.
        (None, _)
            if asked.is_none()
                && chosen.is_none()
                && is_on.is_none()
                && named.is_some_and(|own| !own.is_from_file) =>
        {
            *warning = Some(format!("{} has no Client section, so there is no SASL login", file.display()));
            return Ok(None);
        }
        (None, _) => return Err(fault(file, format_args!("there is no section {name}"))),
    };
    let login =
        login(module, properties).map_err(|why| fault(file, format_args!("section {name}: {why}")))?;
    if let (Sasl::Digest(_), Some(true), Some(fips)) =
        (&login, properties.flag("zookeeper.fips-mode")?, properties.get("zookeeper.fips-mode"))
    {
        return Err(fips.fault("forbids the DIGEST-MD5 login in the JAAS file"));
    }
    Ok(Some(login))
}

fn login(module: &Module, properties: &Properties) -> Result<Sasl, String> {
    let option = |name: &str| {
        let found = module.options.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
        found
            .map(|(_, value)| {
                expand(value, properties).ok_or(format!("{name} has a ${{property}} that is not set"))
            })
            .transpose()
    };
    let is_set =
        |name| option(name).map(|value| value.is_some_and(|value| value.eq_ignore_ascii_case("true")));
    match module.class.as_str() {
        "org.apache.zookeeper.server.auth.DigestLoginModule"
        | "org.apache.kafka.common.security.plain.PlainLoginModule" => {
            match (option("username")?, option("password")?) {
                (Some(user), Some(password)) => {
                    Ok(Sasl::Digest(Login { user, password: Some(Password::Known(password.into())) }))
                }
                _ => Err("expected a username and a password".into()),
            }
        }
        "com.sun.security.auth.module.Krb5LoginModule" => {
            for (key, _) in &module.options {
                let meant = nearest(key, KERBEROS_OPTIONS).filter(|meant| !meant.eq_ignore_ascii_case(key));
                if let Some(meant) = meant {
                    return Err(format!("{key} is not an option. Did you mean {meant}?"));
                }
            }
            let (uses_keytab, uses_cache) = (is_set("useKeyTab")?, is_set("useTicketCache")?);
            let keytab = option("keyTab")?.map(|file| PathBuf::from(file.trim_start_matches("file:")));
            let keytab = keytab.filter(|file| uses_keytab && (!uses_cache || file.exists()));
            if keytab.is_none() && !uses_cache {
                return Err(
                    "expected useKeyTab=true with a keyTab, or useTicketCache=true after a kinit".into()
                );
            }
            let ticket_cache = option("ticketCache")?.filter(|_| keytab.is_none()).map(PathBuf::from);
            Ok(Sasl::Kerberos(Kerberos {
                principal: option("principal")?,
                keytab,
                ticket_cache,
                ..Kerberos::default()
            }))
        }
        class => Err(format!("zk has DigestLoginModule and Krb5LoginModule, and not {class}")),
    }
}

/// Replaces each `${property}`, as Java does.
fn expand(value: &str, properties: &Properties) -> Option<String> {
    let (mut text, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        text += before;
        text += &properties.text(name).or_else(|| match name {
            "/" | "file.separator" => Some(std::path::MAIN_SEPARATOR.into()),
            "user.home" => dirs::home_dir()?.to_str().map(str::to_owned),
            "user.dir" => std::env::current_dir().ok()?.to_str().map(str::to_owned),
            "user.name" => std::env::var("USER").ok(),
            _ => None,
        })?;
        rest = after;
    }
    Some(text + rest)
}
