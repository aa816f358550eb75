//! One cluster's settings, and the credentials that they become.

use std::cell::Cell;

use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;
use znode_client::sasl::DigestMd5;
use znode_client::tls::Tls;
use znode_client::{Builder, ConnectString, Host};

use super::password::{PROFILE_HINT, Password};
use super::profile::Profile;
use super::settings::{Login, Sasl, Settings};
use crate::error::{Error, Result};
use crate::ui::Output;

pub(super) const TLS_HINT: &str = "For a secure port, add --tls or --tls-ca FILE.";

#[derive(Default)]
pub(crate) struct Cluster {
    /// The servers and the chroot, if they come from a profile.
    pub address: Option<ConnectString>,
    pub no_write: bool,
    /// None, or one for each host.
    pub(super) admin_urls: Vec<String>,
    /// The hosts that its credentials may go to.
    pub(super) hosts: Vec<Host>,
    /// Whether the launch flags apply to it.
    pub(super) is_launched: bool,
    /// What to say at the first connection.
    pub(super) warning: Cell<Option<String>>,
    pub(super) settings: Settings,
    pub(super) opened: Opened,
}

/// What has been read or asked for already.
#[derive(Default)]
pub(super) struct Opened {
    tls: OnceCell<Tls>,
    digest: OnceCell<Password>,
    sasl: OnceCell<Password>,
}

impl Cluster {
    /// The profile's cluster, with no settings yet.
    pub(super) fn of(profile: &Profile) -> Cluster {
        Cluster {
            address: Some(profile.address.clone()),
            admin_urls: profile.admin_urls.clone(),
            no_write: profile.no_write,
            hosts: profile.address.hosts().to_vec(),
            ..Cluster::default()
        }
    }

    /// Names are compared as they are written: what a name server says is no reason to send a password.
    fn position(&self, host: &Host) -> Option<usize> {
        self.hosts.iter().position(|own| own.canonical() == host.canonical())
    }

    pub(super) fn has_all(&self, address: &ConnectString) -> bool {
        address.hosts().iter().all(|host| self.position(host).is_some())
    }

    /// Whether `address` can lead to one of its servers.
    pub fn has_any(&self, address: &ConnectString) -> bool {
        address.hosts().iter().any(|host| self.position(host).is_some())
    }

    /// The profile's AdminServers for the servers in `address`: none, or one for each.
    pub fn admin_urls(&self, address: &ConnectString) -> Vec<String> {
        address.hosts().iter().filter_map(|host| self.admin_urls.get(self.position(host)?).cloned()).collect()
    }

    /// Whether `url` is one of the profile's, or on one of the hosts.
    pub(super) fn has_admin(&self, url: &str) -> bool {
        let authority = url.trim().splitn(2, "://").last().and_then(|rest| rest.split('/').next());
        let host = authority.and_then(|text| text.parse::<Host>().ok());
        self.admin_urls.iter().any(|own| own == url)
            || host
                .is_some_and(|host| self.hosts.iter().any(|own| own.name().eq_ignore_ascii_case(host.name())))
    }

    pub fn uses_tls(&self) -> bool {
        self.settings.tls.is_some()
    }

    pub fn has_certificate(&self) -> bool {
        self.settings.tls.as_ref().is_some_and(|tls| tls.identity.is_some())
    }

    /// The user of its DIGEST-MD5 login.
    pub fn sasl_user(&self) -> Option<&str> {
        match &self.settings.sasl {
            Some(Sasl::Digest(login)) => Some(&login.user),
            _ => None,
        }
    }

    /// Adds the remedy for a port that may want TLS, if that is not in use.
    pub fn suggest_tls(&self, error: Error, may_want_tls: bool) -> Error {
        if may_want_tls && !self.uses_tls() { error.hint(TLS_HINT) } else { error }
    }

    /// Adds its TLS settings and logins. The first call asks for the passwords that are missing.
    pub async fn secure(&self, mut builder: Builder, out: &Output) -> Result<Builder> {
        if let Some(warning) = self.warning.take() {
            out.warn(warning);
        }
        if let Some(timeout) = self.settings.request_timeout {
            builder = builder.request_timeout(timeout);
        }
        builder = self.settings.policy.apply(builder);
        if let Some(tls) = self.tls(out).await? {
            builder = builder.tls(tls.clone());
        }
        if let Some((user, password)) = self.digest(out).await? {
            builder = builder.auth("digest", format!("{user}:{}", password.expose_secret()));
        }
        match &self.settings.sasl {
            None => Ok(builder),
            Some(Sasl::Kerberos(kerberos)) => kerberos.log_in(builder),
            Some(Sasl::Digest(login)) => {
                let (user, password) =
                    (login.user.clone(), self.password(login, &self.opened.sasl, out).await?);
                let source =
                    move || Ok::<_, Error>((user.clone(), password.read()?.expose_secret().to_owned()));
                Ok(builder.sasl(DigestMd5::from_fn(source)))
            }
        }
    }

    pub async fn tls(&self, out: &Output) -> Result<Option<&Tls>> {
        let Some(mut settings) = self.settings.tls.clone() else { return Ok(None) };
        self.opened.tls.get_or_try_init(|| settings.open(out, self.is_launched)).await.map(Some)
    }

    /// The user and the password of its `digest` identity.
    pub async fn digest(&self, out: &Output) -> Result<Option<(&str, SecretString)>> {
        let Some(login) = &self.settings.digest else { return Ok(None) };
        Ok(Some((&login.user, self.password(login, &self.opened.digest, out).await?.read()?)))
    }

    async fn password(&self, login: &Login, known: &OnceCell<Password>, out: &Output) -> Result<Password> {
        let hint = if self.is_launched { "use --password-file or ZK_PASSWORD" } else { PROFILE_HINT };
        let whose = format!("{}@{}", login.user, self.hosts.first().map_or("", Host::name));
        let get = async || match login.password.clone() {
            Some(password) => password.settle(),
            None => Password::ask(out, &whose, hint).await,
        };
        known.get_or_try_init(get).await.cloned()
    }
}
