//! From TLS settings to what a client takes, asking for the passwords that are missing.

use std::path::Path;
use std::sync::{Arc, Mutex};

use secrecy::ExposeSecret;
use znode_client::tls::Tls;
use znode_client::tls::rustls::ClientConfig;

use super::files::{fault, invalid, read};
use super::password::{PROFILE_HINT, Password};
use super::settings::{Store, TlsSettings};
use super::stores::{self, Fault};
use crate::error::{Error, Result};
use crate::ui::Output;
use crate::{lock, unblock};

#[derive(Clone, Copy)]
enum Role {
    Trust,
    Identity,
}

enum Failure {
    Locked(Role),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Other(error)
    }
}

impl TlsSettings {
    /// Opens the stores, and keeps the passwords that it had to ask for. `is_launched` says whether the
    /// launch flags apply to them.
    pub async fn open(&mut self, out: &Output, is_launched: bool) -> Result<Tls> {
        for store in self.trust.iter_mut().chain(&mut self.identity) {
            store.password = store.password.take().map(Password::settle).transpose()?;
        }
        let first = loop {
            let settings = self.clone();
            let (store, hint) = match unblock(move || settings.load()).await {
                Ok(config) => break config,
                Err(Failure::Other(error)) => return Err(error),
                Err(Failure::Locked(Role::Trust)) => {
                    (&mut self.trust, "use --tls-ca-password-file or ZK_TLS_CA_PASSWORD")
                }
                Err(Failure::Locked(Role::Identity)) => {
                    (&mut self.identity, "use --tls-password-file or ZK_TLS_PASSWORD")
                }
            };
            if let Some(Store { file, password }) = store {
                let hint = if is_launched { hint } else { PROFILE_HINT };
                *password = Some(Password::ask(out, &file.display().to_string(), hint).await?);
            }
        };
        // A pipe can be read only once. Files are read again for each later connection, and may be renewed.
        let tls = if self.files().all(|file| file.is_file()) {
            let (settings, first) = (self.clone(), Mutex::new(Some(first)));
            Tls::from_fn(move || match lock(&first).take().map_or_else(|| settings.load(), Ok) {
                Ok(config) => Ok(config),
                Err(Failure::Locked(_)) => Err(invalid("a store now needs a password")),
                Err(Failure::Other(error)) => Err(error),
            })
        } else {
            first.into()
        };
        Ok(match &self.server_name {
            Some(name) => tls.with_server_name(name),
            None => tls,
        })
    }

    fn files(&self) -> impl Iterator<Item = &std::path::PathBuf> {
        self.trust.iter().chain(&self.identity).map(|store| &store.file).chain(&self.key).chain(&self.crl)
    }

    fn load(&self) -> Result<Arc<ClientConfig>, Failure> {
        let mut tls = Tls::builder().danger_accept_any_host_name(self.accepts_any_name == Some(true));
        if let Some(name) = &self.server_name {
            tls = tls.server_name(name);
        }
        if let Some(versions) = &self.versions {
            tls = tls.versions(versions.clone());
        }
        if let Some(suites) = &self.suites {
            tls = tls.cipher_suites(suites.clone());
        }
        if let Some(file) = &self.crl {
            tls = tls.crl_file(file);
        }
        if let Some(store) = &self.trust {
            tls = store.with(Role::Trust, None, |bytes, password| stores::trust(tls, bytes, password))?;
        }
        if let Some(store) = &self.identity {
            let key = self.key.as_deref().map(read).transpose()?;
            let identify =
                |bytes: &[u8], password: Option<&str>| stores::identify(tls, bytes, key.as_deref(), password);
            tls = store.with(Role::Identity, self.key.as_deref(), identify)?;
        }
        tls.build().and_then(|tls| tls.client_config()).map_err(|error| {
            let files = Vec::from_iter(self.files().map(|file| format!(" {}", file.display()))).join(",");
            let with = if files.is_empty() { "" } else { " with" };
            invalid(format_args!("Cannot set up TLS{with}{files}: {}", error)).into()
        })
    }
}

impl Store {
    fn with<T>(
        &self,
        role: Role,
        key_file: Option<&Path>,
        open: impl FnOnce(&[u8], Option<&str>) -> Result<T, Fault>,
    ) -> Result<T, Failure> {
        let password = self.password.as_ref().map(Password::read).transpose()?;
        let opened = open(&read(&self.file)?, password.as_ref().map(ExposeSecret::expose_secret));
        opened.map_err(|why| failure(why, role, &self.file, key_file))
    }
}

fn failure(why: Fault, role: Role, file: &Path, key_file: Option<&Path>) -> Failure {
    match why {
        Fault::Locked => Failure::Locked(role),
        Fault::WrongPassword => fault(file, "the password is wrong, or the file is damaged").into(),
        Fault::Bad(why) => fault(file, why).into(),
        Fault::InKey(why) => failure(*why, role, key_file.unwrap_or(file), None),
    }
}
