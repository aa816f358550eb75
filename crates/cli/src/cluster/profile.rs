//! Named profiles, in `profiles.toml`. This is a stored format, which `docs/security.md` describes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use znode_client::ConnectString;

use super::files::{fault, invalid, line_at, nearest, read_text};
use super::java::JavaFiles;
use super::password::Password;
use super::policy::{ParentKind, Policy};
use super::settings::{Kerberos, Login, Sasl, Settings, Store, TlsSettings};
use crate::error::Result;

/// The version of the format that this program reads.
const VERSION: i64 = 1;

#[derive(Debug)]
pub(super) struct Profile {
    pub address: ConnectString,
    pub admin_urls: Vec<String>,
    pub no_write: bool,
    pub java: JavaFiles,
    pub settings: Settings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<i64>,
    #[serde(default)]
    profile: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a table")]
struct Entry {
    hosts: List,
    chroot: Option<String>,
    admin_urls: Option<List>,
    #[serde(default)]
    no_write: bool,
    default_acl: Option<List>,
    parent_kind: Option<ParentKind>,
    client_configuration: Option<FileName>,
    jaas: Option<FileName>,
    tls: Option<TlsEntry>,
    digest: Option<LoginEntry>,
    sasl: Option<LoginEntry>,
    kerberos: Option<KerberosEntry>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
enum List {
    Joined(String),
    Items(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a table")]
struct TlsEntry {
    ca: Option<FileName>,
    ca_password: Option<String>,
    ca_password_file: Option<FileName>,
    ca_password_env: Option<String>,
    cert: Option<FileName>,
    key: Option<FileName>,
    password: Option<String>,
    password_file: Option<FileName>,
    password_env: Option<String>,
    crl: Option<FileName>,
    server_name: Option<String>,
    verify_hostname: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a table")]
struct LoginEntry {
    user: String,
    password: Option<String>,
    password_file: Option<FileName>,
    password_env: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a table")]
struct KerberosEntry {
    principal: Option<String>,
    keytab: Option<FileName>,
    ticket_cache: Option<FileName>,
    krb5_conf: Option<FileName>,
    service: Option<String>,
    realm: Option<String>,
    server_principal: Option<String>,
    canonicalize_hostname: Option<bool>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct FileName(String);

impl TryFrom<String> for FileName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<FileName, Self::Error> {
        if name.trim().is_empty() { Err("the file's name is empty") } else { Ok(FileName(name)) }
    }
}

impl List {
    /// The items as they are, for those that hold commas themselves.
    fn whole(self) -> Vec<String> {
        match self {
            List::Joined(text) => vec![text],
            List::Items(items) => items,
        }
    }

    fn items(&self) -> Vec<String> {
        let items = match self {
            List::Joined(text) => text.split(',').collect(),
            List::Items(items) => Vec::from_iter(items.iter().map(String::as_str)),
        };
        items.into_iter().map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }
}

impl Profile {
    pub fn load(name: &str) -> Result<Profile> {
        let usual = || Some(dirs::config_dir()?.join("zk").join("profiles.toml"));
        let file = std::env::var_os("ZK_PROFILES_FILE").filter(|file| !file.is_empty()).map(PathBuf::from);
        let file =
            file.or_else(usual).ok_or_else(|| invalid("There is no home folder: set ZK_PROFILES_FILE"))?;
        Profile::read(&file, name)
    }

    fn read(file: &Path, name: &str) -> Result<Profile> {
        let mut profiles = parse(&read_text(file)?).map_err(|why| fault(file, why))?.profile;
        let Some(entry) = profiles.remove(name) else {
            let names = Vec::from_iter(profiles.keys().map(String::as_str));
            let hint = match nearest(name, names.iter().copied()) {
                Some(meant) => format!("Did you mean {meant}?"),
                None if names.is_empty() => "There are none.".to_owned(),
                None => format!("There are: {}.", names.join(", ")),
            };
            return Err(fault(file, format_args!("no profile is named {name}. {hint}")));
        };
        let profile = Reader { file }.profile(entry);
        profile.map_err(|error| error.context(format_args!("{}: profile {name}", file.display())))
    }
}

fn parse(text: &str) -> Result<File, String> {
    #[derive(Deserialize)]
    struct Head {
        version: Option<i64>,
    }
    // The error's own text quotes the line, and for a wrong type the value. Either can be a password.
    let explain = |error: toml::de::Error| {
        let message = match error.message().rsplit_once(", expected ") {
            Some((start, wanted)) if start.starts_with("invalid") => {
                format!("expected {}", wanted.replace("i64", "a number"))
            }
            _ => error
                .message()
                .replace("unknown field", "unknown key")
                .replace("missing field", "missing key"),
        };
        format!("line {}: {message}", line_at(text.as_bytes(), error.span().map_or(0, |span| span.start)))
    };
    match toml::from_str::<Head>(text).map_err(explain)?.version {
        None | Some(VERSION) => toml::from_str(text).map_err(explain),
        Some(other) => Err(format!("this is version {other} of the format, and zk reads version {VERSION}")),
    }
}

struct Reader<'a> {
    file: &'a Path,
}

impl Reader<'_> {
    fn profile(&self, entry: Entry) -> Result<Profile> {
        if let List::Items(hosts) = &entry.hosts
            && hosts.iter().rev().skip(1).any(|host| host.contains('/'))
        {
            return Err(invalid("hosts has a path before its last host: give it once, as chroot"));
        }
        let (hosts, chroot) = (entry.hosts.items().join(","), entry.chroot.unwrap_or_default());
        if !chroot.is_empty() && (!chroot.starts_with('/') || hosts.contains('/')) {
            return Err(invalid("chroot must start with /, and hosts must then have none"));
        }
        if [entry.jaas.is_some(), entry.sasl.is_some(), entry.kerberos.is_some()]
            .map(u8::from)
            .iter()
            .sum::<u8>()
            > 1
        {
            return Err(invalid("give only one of jaas, sasl and kerberos"));
        }
        let kerberos = entry.kerberos.map(|entry| Kerberos {
            principal: entry.principal,
            keytab: self.path(entry.keytab),
            // A name such as KEYRING:persistent:1000 is no path.
            ticket_cache: match entry.ticket_cache {
                Some(FileName(name)) if name.contains(':') => Some(name.into()),
                file => self.path(file),
            },
            config: self.path(entry.krb5_conf),
            service: entry.service,
            realm: entry.realm,
            server_principal: entry.server_principal,
            canonicalize: entry.canonicalize_hostname,
        });
        let sasl = entry.sasl.map(|login| self.login(login)).transpose()?;
        let address = (hosts + &chroot).parse::<ConnectString>();
        let address = address.map_err(|error| invalid(error.detail().unwrap_or("hosts is not valid")))?;
        let admin_urls = entry.admin_urls.as_ref().map(List::items).unwrap_or_default();
        if !admin_urls.is_empty() && admin_urls.len() != address.hosts().len() {
            return Err(invalid("admin-urls must have one URL for each host, in their order"));
        }
        Ok(Profile {
            address,
            admin_urls,
            no_write: entry.no_write,
            java: JavaFiles {
                properties: self.path(entry.client_configuration),
                jaas: self.path(entry.jaas),
            },
            settings: Settings {
                tls: entry.tls.map(|tls| self.tls(tls)).transpose()?,
                digest: entry.digest.map(|login| self.login(login)).transpose()?,
                sasl: sasl.map(Sasl::Digest).or(kerberos.map(Sasl::Kerberos)),
                policy: Policy::parse(
                    &entry.default_acl.map(List::whole).unwrap_or_default(),
                    entry.parent_kind,
                )?,
                ..Settings::default()
            },
        })
    }

    fn tls(&self, entry: TlsEntry) -> Result<TlsSettings> {
        let ca_password = self.password(entry.ca_password, entry.ca_password_file, entry.ca_password_env)?;
        let password = self.password(entry.password, entry.password_file, entry.password_env)?;
        if entry.cert.is_none() && (entry.key.is_some() || password.is_some()) {
            return Err(invalid("tls has a key or a password, but no cert"));
        }
        if entry.ca.is_none() && ca_password.is_some() {
            return Err(invalid("tls has a password for ca, but no ca"));
        }
        Ok(TlsSettings {
            trust: self.path(entry.ca).map(|file| Store { file, password: ca_password }),
            identity: self.path(entry.cert).map(|file| Store { file, password }),
            key: self.path(entry.key),
            crl: self.path(entry.crl),
            server_name: entry.server_name,
            accepts_any_name: entry.verify_hostname.map(|verify| !verify),
            ..TlsSettings::default()
        })
    }

    fn login(&self, entry: LoginEntry) -> Result<Login> {
        Login::new(&entry.user, self.password(entry.password, entry.password_file, entry.password_env)?)
    }

    fn password(
        &self,
        text: Option<String>,
        file: Option<FileName>,
        variable: Option<String>,
    ) -> Result<Option<Password>> {
        match (text, self.path(file), variable) {
            (None, None, None) => Ok(None),
            (Some(_), None, None) if !self.is_private() => {
                Err(invalid("it holds a password, and others can read the file: chmod 600 it"))
            }
            (Some(text), None, None) => Ok(Some(Password::Known(text.into()))),
            (None, Some(file), None) => Ok(Some(Password::File(file))),
            (None, None, Some(name)) => Ok(Some(Password::Variable(name))),
            _ => Err(invalid("give only one of password, password-file and password-env")),
        }
    }

    fn is_private(&self) -> bool {
        #[cfg(unix)]
        return self.file.metadata().is_ok_and(|own| std::os::unix::fs::MetadataExt::mode(&own) & 0o044 == 0);
        #[cfg(not(unix))]
        return true;
    }

    /// A path starts from the file's folder, or with `~` from the home folder.
    fn path(&self, name: Option<FileName>) -> Option<PathBuf> {
        let path = PathBuf::from(name?.0);
        Some(match (path.strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.file.parent().unwrap_or(Path::new("")).join(path),
        })
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    /// Every release must read this file as this test says. It is never to be changed.
    const VERSION_1: &str = include_str!("../../tests/fixtures/profiles-v1.toml");

    fn source(password: &Option<Password>) -> String {
        match password {
            Some(Password::Known(text)) => text.expose_secret().into(),
            Some(Password::File(file)) => file.display().to_string(),
            Some(Password::Variable(name)) => format!("${name}"),
            None => "asked".into(),
        }
    }

    #[test]
    fn every_key_of_a_version_1_file_is_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, VERSION_1).unwrap();
        let read = |name| Profile::read(file.path(), name).unwrap();
        let beside = |name| Some(file.path().with_file_name(name));
        let store =
            |store: &Option<Store>| store.as_ref().map(|own| (own.file.clone(), source(&own.password)));
        let login = |login: &Login| format!("{} {}", login.user, source(&login.password));

        let prod = read("prod");
        assert_eq!((&*prod.address.to_string(), prod.no_write), ("zk1:2281,zk2:2281/app", true));
        assert_eq!(prod.admin_urls, ["https://zk1:8080", "https://zk2:8080"]);
        let tls = prod.settings.tls.unwrap();
        assert_eq!(store(&tls.trust), beside("ca.p12").zip(Some("/etc/ca.txt".into())));
        let at_home = dirs::home_dir().map(|home| home.join("me.pem"));
        assert_eq!(store(&tls.identity), at_home.zip(Some("$KEY_PASSWORD".into())));
        assert_eq!([tls.key, tls.crl], [beside("me.key"), beside("crl.pem")]);
        assert_eq!((tls.server_name.as_deref(), tls.accepts_any_name), (Some("zk.example"), Some(false)));
        assert_eq!(login(&prod.settings.digest.unwrap()), "ops /etc/ops.txt");
        assert!(matches!(&prod.settings.sasl, Some(Sasl::Digest(own)) if login(own) == "bob $BOB"));

        let inline = read("inline").settings;
        let tls = inline.tls.unwrap();
        assert_eq!([store(&tls.trust).unwrap().1, store(&tls.identity).unwrap().1], ["one", "two"]);
        assert_eq!(tls.accepts_any_name, Some(true));
        assert_eq!(login(&inline.digest.unwrap()), "ops three");
        assert!(matches!(&inline.sasl, Some(Sasl::Digest(own)) if login(own) == "bob asked"));

        let legacy = read("legacy");
        assert_eq!((&*legacy.address.to_string(), legacy.no_write), ("old1:2181,old2:2181/x", false));
        assert_eq!(legacy.admin_urls, ["old1:8080", "old2:8080"]);
        assert_eq!(
            [legacy.java.properties, legacy.java.jaas],
            [beside("client.properties"), beside("jaas.conf")]
        );
        let tls = legacy.settings.tls.unwrap();
        assert_eq!([store(&tls.trust).unwrap().1, store(&tls.identity).unwrap().1], ["$CA", "/etc/me.txt"]);

        let own = read("kerberos").settings.kerberos().unwrap().clone();
        let files = [beside("robot.keytab"), Some("KEYRING:persistent:1000".into()), beside("krb5.conf")];
        assert_eq!([own.keytab, own.ticket_cache, own.config], files);
        let names = [own.principal, own.service, own.realm, own.server_principal].map(Option::unwrap);
        assert_eq!(names, ["robot", "keeper", "EXAMPLE.COM", "keeper/all"]);
        assert_eq!(own.canonicalize, Some(false));

        let bare = read("bare").settings;
        assert!(bare.tls.is_some() && bare.kerberos().is_some());
    }
}
