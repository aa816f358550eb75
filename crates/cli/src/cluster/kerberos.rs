//! Kerberos. Its library takes the keytab, the ticket cache and `krb5.conf` from the environment alone, and a
//! process cannot safely change its own. So `zk` starts itself again when they differ.

use std::ffi::OsString;
use std::process::Command;

use znode_client::Builder;

use super::files::{fault, invalid};
use super::java::JavaFiles;
use super::settings::Kerberos;
use crate::error::Result;

/// The variables for the keytab, the ticket cache and `krb5.conf`.
const VARIABLES: [&str; 3] = ["KRB5_CLIENT_KTNAME", "KRB5CCNAME", "KRB5_CONFIG"];

/// Where the user's own value is kept while `zk` has replaced it. It is empty if there was none.
fn saved_as(name: &str) -> String {
    format!("ZK_SAVED_{name}")
}

/// Another program, with the Kerberos settings that the user had, and not those that `zk` took for itself.
pub(crate) fn child_command(program: &str) -> Command {
    let mut command = Command::new(program);
    for name in VARIABLES {
        let Some(saved) = std::env::var_os(saved_as(name)) else { continue };
        command.env_remove(saved_as(name)).env_remove(name);
        if !saved.is_empty() {
            command.env(name, saved);
        }
    }
    command
}

impl Kerberos {
    fn variables(&self) -> Vec<(&'static str, OsString)> {
        let own_cache = self.keytab.as_ref().map(|_| "MEMORY:zk".into());
        let values = [self.keytab.clone(), self.ticket_cache.clone().or(own_cache), self.config.clone()];
        VARIABLES.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?.into()))).collect()
    }

    fn is_in_effect(&self) -> bool {
        self.variables().iter().all(|(name, value)| std::env::var_os(name).as_ref() == Some(value))
    }

    /// Makes these the process's settings. It must come before any input is read or output written, but for
    /// `java`, which is then read again.
    pub fn adopt(&self, java: &JavaFiles) -> Result<()> {
        if !cfg!(feature = "kerberos") {
            return Err(missing());
        }
        for file in self.keytab.iter().chain(&self.config) {
            std::fs::File::open(file).map_err(|error| fault(file, error))?;
        }
        let pipe = java.properties.iter().chain(&java.jaas).find(|file| !file.is_file());
        if let Some(pipe) = pipe.filter(|_| !self.is_in_effect()) {
            let why =
                "with a keytab, a ticket cache or a krb5.conf, zk reads this twice: it cannot be a pipe";
            return Err(fault(pipe, why));
        }
        #[cfg(unix)]
        if !self.is_in_effect() {
            use std::os::unix::process::CommandExt;
            let mut again = Command::new(std::env::current_exe()?);
            for (name, value) in self.variables() {
                again.env(saved_as(name), std::env::var_os(name).unwrap_or_default()).env(name, value);
            }
            let error = again.args(std::env::args_os().skip(1)).exec();
            return Err(crate::error::Error::io("Cannot start zk again with the Kerberos settings", error));
        }
        Ok(())
    }

    /// Checks that a second cluster gets its own login, and not the `adopted` one.
    pub fn check_beside(&self, adopted: Option<&Kerberos>) -> Result<()> {
        if !cfg!(feature = "kerberos") {
            return Err(missing());
        }
        let own = self.variables();
        let taken = adopted.map(Kerberos::variables).unwrap_or_default();
        if self.is_in_effect() && taken.iter().all(|variable| own.contains(variable)) {
            return Ok(());
        }
        Err(invalid(
            "One run of zk has one keytab, ticket cache and krb5.conf, and these are not the ones that it started \
             with. Start it with this profile, and name the other cluster's in the command.",
        ))
    }

    #[cfg(feature = "kerberos")]
    pub fn log_in(&self, builder: Builder) -> Result<Builder> {
        use znode_client::sasl::Gssapi;
        let mut login = Gssapi::new().canonicalize_host(self.canonicalize.unwrap_or(true));
        if let Some(principal) = &self.principal {
            login = login.principal(principal);
        }
        if let Some(service) = &self.service {
            login = login.service(service);
        }
        if let Some(realm) = &self.realm {
            login = login.realm(realm);
        }
        if let Some(principal) = &self.server_principal {
            login = login.server_principal(principal);
        }
        Ok(builder.sasl(login))
    }

    #[cfg(not(feature = "kerberos"))]
    pub fn log_in(&self, _: Builder) -> Result<Builder> {
        Err(missing())
    }
}

fn missing() -> crate::error::Error {
    invalid("This zk was built without Kerberos. Build it with `--features kerberos`.")
}
