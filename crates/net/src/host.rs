use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use crate::{Error, Result};

/// A name or address, and a port.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Host {
    name: String,
    port: u16,
}

impl Host {
    /// The port of a host that names none.
    pub const DEFAULT_PORT: u16 = 2181;

    /// A host by name or address. An IPv6 address is given with no brackets.
    pub fn new(name: impl Into<String>, port: u16) -> Self {
        Host { name: name.into(), port }
    }

    /// The hosts of a connect string, `host[:port],…[/chroot]`, and its chroot, which is `/` if there is none.
    /// There is at least one host. The chroot is not checked against the rules for paths.
    pub fn list(connect_string: &str) -> Result<(Vec<Host>, &str)> {
        let invalid = |why| Error::new(format_args!("connect string {connect_string:?}: {why}"));
        let text = connect_string.trim();
        let (hosts, chroot) = text.find('/').map_or((text, "/"), |at| text.split_at(at));
        if hosts.ends_with(':') && chroot.starts_with("//") {
            return Err(invalid("expected host:port,host:port/chroot, not a URL"));
        }
        // `a/app,b/app` would otherwise be one host under a very odd chroot.
        let names_host = |part: &str| {
            part.contains([':', '/'])
                && part.split('/').next().is_some_and(|host| host.parse::<Host>().is_ok())
        };
        if chroot.split(',').skip(1).any(names_host) {
            return Err(invalid("the chroot goes once, after the last host"));
        }
        let hosts: Vec<Host> =
            hosts.split(',').filter(|host| !host.trim().is_empty()).map(str::parse).collect::<Result<_>>()?;
        if hosts.is_empty() {
            return Err(invalid("no host"));
        }
        Ok((hosts, chroot))
    }

    /// The same host in one spelling: a name in lower case, an IPv6 address in its short form.
    #[must_use]
    pub fn canonical(&self) -> Host {
        let (name, zone) = self.name.split_at(self.name.find('%').unwrap_or(self.name.len()));
        let name = name.parse::<Ipv6Addr>().map_or_else(|_| name.to_lowercase(), |ip| ip.to_string());
        Host::new(name + zone, self.port)
    }

    /// The name or address, with no brackets.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Host { name, port } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

/// Parses `host`, `host:port`, `[ipv6]` or `[ipv6]:port`. An IPv6 address may have a zone, as in `[fe80::1%eth0]`.
impl FromStr for Host {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let invalid = |why| Error::new(format_args!("host {text:?}: {why}"));
        let (name, port) = match text.strip_prefix('[').map(|rest| rest.split_once(']')) {
            Some(Some((name, ""))) if is_ipv6(name) => (name, None),
            Some(Some((name, port))) if is_ipv6(name) && port.starts_with(':') => (name, Some(&port[1..])),
            Some(_) => return Err(invalid("expected [IPv6 address] or [IPv6 address]:port")),
            None => match text.rsplit_once(':') {
                // As in Java, the last colon starts the port even without brackets.
                Some((name, port)) if !name.contains(':') || is_ipv6(name) => (name, Some(port)),
                Some(_) if text.contains('@') => return Err(invalid("an address holds no user or password")),
                Some(_) if !is_ipv6(text) => {
                    return Err(invalid("put an IPv6 address in brackets, and commas between hosts"));
                }
                _ => (text, None),
            },
        };
        if !is_ipv6(name) && !is_name(name) {
            return Err(invalid("not a host name or address"));
        }
        let port = port.map_or(Some(Host::DEFAULT_PORT), |port| port.parse().ok().filter(|port| *port != 0));
        Ok(Host::new(name, port.ok_or_else(|| invalid("the port must be a number from 1 to 65535"))?))
    }
}

fn is_name(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric) && text.chars().all(|c| c.is_alphanumeric() || "-._".contains(c))
}

fn is_ipv6(text: &str) -> bool {
    match text.split_once('%') {
        Some((address, zone)) => address.parse::<Ipv6Addr>().is_ok() && is_name(zone),
        None => text.parse::<Ipv6Addr>().is_ok(),
    }
}
