//! Connect strings: `host[:port],…[/chroot]`.

use std::fmt;
use std::str::FromStr;

use znode_proto::path;

use crate::{Error, ErrorKind, Host, Result};

/// The servers to connect to, and the chroot.
///
/// ```
/// let target: znode_client::ConnectString = "zk1, [::1]:2182/app".parse()?;
/// assert_eq!(target.to_string(), "zk1:2181,[::1]:2182/app");
/// assert_eq!(target.chroot(), "/app");
/// # Ok::<(), znode_client::Error>(())
/// ```
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ConnectString {
    hosts: Vec<Host>,
    chroot: String,
}

impl ConnectString {
    /// The hosts, at least one, in the order given.
    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    /// The chroot; `/` if there is none.
    pub fn chroot(&self) -> &str {
        &self.chroot
    }
}

impl FromStr for ConnectString {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (hosts, chroot) = Host::list(text)?;
        path::validate(chroot).map_err(|error| {
            Error::new(
                ErrorKind::InvalidArgument,
                format_args!("connect string {text:?}: bad chroot: {error}"),
            )
        })?;
        Ok(ConnectString { hosts, chroot: chroot.to_owned() })
    }
}

impl fmt::Display for ConnectString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<String> = self.hosts.iter().map(Host::to_string).collect();
        write!(f, "{}{}", hosts.join(","), if self.chroot == "/" { "" } else { &self.chroot })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connect_strings_as_people_write_them_parse() {
        for (text, expected) in [
            ("zk", "zk:2181"),
            (" a:1 , ,b:2,/\r\n", "a:1,b:2"),
            ("[::1]", "[::1]:2181"),
            ("::1", "[::1]:2181"),
            ("::1:2182/a/b", "[::1]:2182/a/b"),
            ("[fe80::1%eth0]:5", "[fe80::1%eth0]:5"),
            ("a/x,y", "a:2181/x,y"),
        ] {
            assert_eq!(text.parse::<ConnectString>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn bad_connect_strings_name_their_fault() {
        for (text, cause) in [
            ("", "no host"),
            ("/app", "no host"),
            ("a:0", "port"),
            ("a:65536", "port"),
            ("a:", "port"),
            ("zk::1", "brackets"),
            ("a%41", "not a host"),
            ("h1/app,h2/app", "after the last host"),
            ("a:1 b:2", "commas"),
            ("[::1", "IPv6"),
            ("a/b/", "must not end with /"),
            ("zk://a:1/b", "not a URL"),
            ("a:1/app,b:2/app", "after the last host"),
        ] {
            let error = text.parse::<ConnectString>().unwrap_err();
            assert!(error.to_string().contains(cause), "{text:?} gave {error}");
        }
    }
}
