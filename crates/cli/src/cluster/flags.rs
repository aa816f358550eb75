//! The launch flags for secure clusters.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::password::Password;
use super::policy::{ParentKind, Policy};
use super::settings::{Kerberos, Login, Sasl, Settings, Store, TlsSettings};
use crate::error::Result;

pub(crate) const PASSWORD: &str = "ZK_PASSWORD";
pub(super) const KEY_PASSWORD: &str = "ZK_TLS_PASSWORD";
pub(super) const CA_PASSWORD: &str = "ZK_TLS_CA_PASSWORD";

#[derive(Args, Debug)]
#[command(next_help_heading = "Security", group(ArgGroup::new("mechanism").args(["jaas", "sasl", "kerberos"])))]
pub(crate) struct SecurityFlags {
    /// Take the servers, the credentials and no-write from a profile in profiles.toml
    #[arg(long, env = "ZK_PROFILE", value_name = "NAME")]
    pub(super) profile: Option<String>,
    /// zkCli's properties file, or that of Kafka's -zk-tls-config-file
    #[arg(long, alias = "zk-tls-config-file", value_name = "FILE")]
    pub(super) client_configuration: Option<PathBuf>,
    /// Log in as the Client section of this JAAS file says
    #[arg(long, value_name = "FILE")]
    pub(super) jaas: Option<PathBuf>,
    /// Add a digest identity, as addauth does
    #[arg(long, value_name = "USER")]
    digest: Option<String>,
    /// Log in with SASL DIGEST-MD5
    #[arg(long, value_name = "USER")]
    sasl: Option<String>,
    /// The password for --digest and --sasl [default: $ZK_PASSWORD, or ask]
    #[arg(long, value_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// Log in with Kerberos, by default with the ticket from kinit
    #[arg(long)]
    kerberos: bool,
    /// The Kerberos principal to log in as
    #[arg(long, value_name = "NAME", requires = "kerberos")]
    principal: Option<String>,
    /// Get Kerberos tickets with this keytab
    #[arg(long, value_name = "FILE", requires = "kerberos")]
    keytab: Option<PathBuf>,
    /// The ACL of new nodes that are given none; with PATH, of those at or below it. It can be repeated
    #[arg(long, value_name = "[PATH=]ACL")]
    default_acl: Vec<String>,
    /// What missing parents are created as [default: containers for lock, else persistent]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    parent_kind: Option<ParentKind>,
    /// Use TLS; the other --tls flags, but for those with a password, imply it
    #[arg(long)]
    tls: bool,
    /// The certificates to trust, as PEM, PKCS#12 or JKS [default: the system's]
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The client certificate, as PEM, PKCS#12 or JKS
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its key as PEM, if that is in another file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The password of the client's key or key store [default: $ZK_TLS_PASSWORD, or ask]
    #[arg(long, value_name = "FILE")]
    tls_password_file: Option<PathBuf>,
    /// The password of the trust store [default: $ZK_TLS_CA_PASSWORD, or ask]
    #[arg(long, value_name = "FILE")]
    tls_ca_password_file: Option<PathBuf>,
    /// Refuse servers that this PEM revocation list names
    #[arg(long, value_name = "FILE")]
    tls_crl: Option<PathBuf>,
    /// The name to expect in the servers' certificates [default: the host]
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Accept a trusted certificate for any host, which lets its holder pose as a server
    #[arg(long, conflicts_with = "tls_server_name")]
    tls_no_verify_hostname: bool,
}

impl SecurityFlags {
    /// What the flags say by themselves, with no passwords.
    pub(super) fn settings(&self) -> Result<Settings> {
        let store = |file: &Option<PathBuf>| file.clone().map(|file| Store { file, password: None });
        let login = |user: &Option<String>| user.as_deref().map(|user| Login::new(user, None)).transpose();
        let uses_tls = self.tls
            || self.tls_no_verify_hostname
            || self.tls_server_name.is_some()
            || [&self.tls_ca, &self.tls_cert, &self.tls_crl].into_iter().any(Option::is_some);
        let tls = uses_tls.then(|| TlsSettings {
            trust: store(&self.tls_ca),
            identity: store(&self.tls_cert),
            key: self.tls_key.clone(),
            crl: self.tls_crl.clone(),
            server_name: self.tls_server_name.clone(),
            // A name that is asked for is checked, whatever a weaker setting says.
            accepts_any_name: self
                .tls_no_verify_hostname
                .then_some(true)
                .or(self.tls_server_name.as_ref().and(Some(false))),
            ..TlsSettings::default()
        });
        let (principal, keytab) = (self.principal.clone(), self.keytab.clone());
        let kerberos =
            self.kerberos.then(|| Sasl::Kerberos(Kerberos { principal, keytab, ..Kerberos::default() }));
        let sasl = login(&self.sasl)?.map(Sasl::Digest).or(kerberos);
        let policy = Policy::parse(&self.default_acl, self.parent_kind)?;
        Ok(Settings { tls, sasl, digest: login(&self.digest)?, policy, ..Settings::default() })
    }

    /// Gives each login and store the password from its flag or, if it has none, from its variable.
    pub(super) fn add_passwords(&self, settings: &mut Settings) -> Result<()> {
        let sasl = match &mut settings.sasl {
            Some(Sasl::Digest(login)) => Some(login),
            _ => None,
        };
        let logins = settings.digest.iter_mut().chain(sasl).map(|login| &mut login.password).collect();
        let (key, ca) =
            settings.tls.as_mut().map_or((None, None), |tls| (tls.identity.as_mut(), tls.trust.as_mut()));
        let [key, ca] = [key, ca].map(|store| Vec::from_iter(store.map(|store| &mut store.password)));
        for (slots, file, variable) in [
            (logins, &self.password_file, PASSWORD),
            (key, &self.tls_password_file, KEY_PASSWORD),
            (ca, &self.tls_ca_password_file, CA_PASSWORD),
        ] {
            if let Some(file) = file.as_ref().filter(|_| slots.is_empty()) {
                return Err(super::files::fault(file, "there is no user or store that this password is for"));
            }
            let flagged = file.clone().map(|file| Password::File(file).settle()).transpose()?;
            for slot in slots {
                *slot = flagged.clone().or(slot.take()).or_else(|| Password::from_variable(variable));
            }
        }
        Ok(())
    }
}
