use std::{fmt, str::FromStr};

use znode_net::Host;

use crate::{Error, Result};

/// The host and port of a server's client port.
///
/// ```
/// use znode_admin_client::Address;
///
/// assert_eq!("zk1".parse::<Address>()?.to_string(), "zk1:2181");
/// assert_eq!("[::1]:2182".parse::<Address>()?.host(), "::1");
/// assert_eq!(Address::list("zk1:2181, zk2:2181/app")?.len(), 2);
/// # Ok::<(), znode_admin_client::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address(Host);

impl Address {
    /// The port of an address that names none.
    pub const DEFAULT_PORT: u16 = Host::DEFAULT_PORT;

    /// The addresses in a connect string, in order and each once. A chroot is ignored.
    pub fn list(connect_string: &str) -> Result<Vec<Self>> {
        let mut list = Vec::new();
        for address in Host::list(connect_string)?.0.into_iter().map(Self::from) {
            if !list.contains(&address) {
                list.push(address);
            }
        }
        Ok(list)
    }

    /// The name or IP address, without brackets.
    pub fn host(&self) -> &str {
        self.0.name()
    }

    /// The host as it is written in a URL: an IPv6 address has brackets.
    pub fn url_host(&self) -> String {
        if self.host().contains(':') { format!("[{}]", self.host()) } else { self.host().to_owned() }
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.0.port()
    }

    pub(crate) fn with_port(&self, port: u16) -> Self {
        Self(Host::new(self.host(), port))
    }
}

impl From<Host> for Address {
    fn from(host: Host) -> Self {
        Self(host.canonical())
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(text.parse::<Host>()?.into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_string())
    }
}
