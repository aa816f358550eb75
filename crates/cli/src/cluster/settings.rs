//! How to secure the connections to one cluster, wherever that was said.

use std::path::PathBuf;
use std::time::Duration;

use znode_client::tls::rustls::{CipherSuite, ProtocolVersion};

use super::files::invalid;
use super::password::Password;
use super::policy::Policy;
use crate::error::Result;

#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    pub tls: Option<TlsSettings>,
    /// A credential in the `digest` scheme.
    pub digest: Option<Login>,
    pub sasl: Option<Sasl>,
    pub max_request: Option<usize>,
    pub request_timeout: Option<Duration>,
    pub policy: Policy,
}

#[derive(Clone, Debug, Default)]
pub(super) struct TlsSettings {
    pub trust: Option<Store>,
    pub identity: Option<Store>,
    /// The PEM key of `identity`, if that does not hold it.
    pub key: Option<PathBuf>,
    pub crl: Option<PathBuf>,
    pub server_name: Option<String>,
    pub accepts_any_name: Option<bool>,
    pub versions: Option<Vec<ProtocolVersion>>,
    pub suites: Option<Vec<CipherSuite>>,
}

/// A JKS, PKCS#12 or PEM file.
#[derive(Clone, Debug)]
pub(super) struct Store {
    pub file: PathBuf,
    pub password: Option<Password>,
}

#[derive(Clone, Debug)]
pub(super) struct Login {
    pub user: String,
    /// With none, the user is asked.
    pub password: Option<Password>,
}

#[derive(Clone, Debug)]
pub(super) enum Sasl {
    Digest(Login),
    Kerberos(Kerberos),
}

#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "kerberos"), allow(dead_code))]
pub(super) struct Kerberos {
    pub principal: Option<String>,
    pub keytab: Option<PathBuf>,
    pub ticket_cache: Option<PathBuf>,
    /// In place of the system's `krb5.conf`.
    pub config: Option<PathBuf>,
    pub service: Option<String>,
    pub realm: Option<String>,
    pub server_principal: Option<String>,
    pub canonicalize: Option<bool>,
}

impl Settings {
    /// These settings, with `weaker` ones where these say nothing. A login is taken whole, from one side.
    pub fn over(self, weaker: Settings) -> Settings {
        let tls = match (self.tls, weaker.tls) {
            (Some(own), Some(weaker)) => Some(TlsSettings {
                key: if own.identity.is_some() { own.key } else { weaker.key },
                trust: own.trust.or(weaker.trust),
                identity: own.identity.or(weaker.identity),
                crl: own.crl.or(weaker.crl),
                server_name: own.server_name.or(weaker.server_name),
                accepts_any_name: own.accepts_any_name.or(weaker.accepts_any_name),
                versions: own.versions.or(weaker.versions),
                suites: own.suites.or(weaker.suites),
            }),
            (own, weaker) => own.or(weaker),
        };
        let sasl = match (self.sasl, weaker.sasl) {
            // What is known of the servers holds whoever logs in.
            (Some(Sasl::Kerberos(own)), Some(Sasl::Kerberos(weaker))) => Some(Sasl::Kerberos(own.at(weaker))),
            (own, weaker) => own.or(weaker),
        };
        Settings {
            tls,
            sasl,
            digest: self.digest.or(weaker.digest),
            max_request: self.max_request.or(weaker.max_request),
            request_timeout: self.request_timeout.or(weaker.request_timeout),
            policy: self.policy.over(weaker.policy),
        }
    }

    /// What may be used with another cluster: encryption, and nothing that says who we are. The policy
    /// stays, so that nothing is created open there that was meant to be protected.
    pub fn anonymous(&self) -> Settings {
        let tls =
            self.tls.clone().map(|tls| TlsSettings { identity: None, key: None, server_name: None, ..tls });
        Settings { tls, digest: None, sasl: None, ..self.clone() }
    }

    pub fn has_credentials(&self) -> bool {
        self.digest.is_some()
            || self.sasl.is_some()
            || self.tls.as_ref().is_some_and(|tls| tls.identity.is_some())
    }

    pub fn kerberos(&self) -> Option<&Kerberos> {
        match &self.sasl {
            Some(Sasl::Kerberos(kerberos)) => Some(kerberos),
            _ => None,
        }
    }
}

impl Kerberos {
    /// This login, with what `other` says of the servers and the realms where this says nothing.
    pub fn at(self, other: Kerberos) -> Kerberos {
        Kerberos {
            config: self.config.or(other.config),
            service: self.service.or(other.service),
            realm: self.realm.or(other.realm),
            server_principal: self.server_principal.or(other.server_principal),
            canonicalize: self.canonicalize.or(other.canonicalize),
            ..self
        }
    }
}

impl Login {
    pub fn new(user: &str, password: Option<Password>) -> Result<Login> {
        Ok(Login { user: check_user(user)?.to_owned(), password })
    }
}

/// The error does not quote `user`, which then holds a password.
pub(crate) fn check_user(user: &str) -> Result<&str> {
    if user.is_empty() || user.contains(':') {
        return Err(invalid(
            "Give the user's name alone. The password comes from a file, a variable or a prompt.",
        ));
    }
    Ok(user)
}
