//! The ensemble's dynamic configuration.

use crate::{Error, ErrorKind, Host, Result, Stat};

pub(crate) const CONFIG_PATH: &str = "/zookeeper/config";

/// The members of the ensemble, from `/zookeeper/config`. A standalone server lists none.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct EnsembleConfig {
    /// The text as the server has it.
    pub text: String,
    /// The stat of the configuration node.
    pub stat: Stat,
    /// The version that a [`reconfig`](crate::Client::reconfig) can be made conditional on.
    pub version: i64,
    /// The members, in the order listed.
    pub members: Vec<Member>,
}

/// One server of the ensemble.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Member {
    /// Its id.
    pub id: i64,
    /// Whether it follows without voting.
    pub observer: bool,
    /// Where it takes clients, if the configuration says so.
    pub client_host: Option<Host>,
}

/// A change of members. A server line reads `server.ID=HOST:QUORUM_PORT:ELECTION_PORT;CLIENT_PORT`.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Reconfig {
    /// Adds and removes some members.
    Change {
        /// Server lines to add.
        add: Vec<String>,
        /// Ids to remove.
        remove: Vec<i64>,
    },
    /// Replaces all members with these server lines.
    Replace(Vec<String>),
}

impl EnsembleConfig {
    /// Parses the data of `/zookeeper/config`.
    pub fn parse(data: &[u8], stat: Stat) -> Result<Self> {
        let text = String::from_utf8_lossy(data).into_owned();
        let (mut version, mut members) = (0, Vec::new());
        for line in text.lines() {
            let invalid = || {
                Error::new(ErrorKind::InvalidData, format_args!("bad line {line:?}")).with_path(CONFIG_PATH)
            };
            if let Some(hex) = line.strip_prefix("version=") {
                version = i64::from_str_radix(hex.trim(), 16).map_err(|_| invalid())?;
            } else if let Some(member) = line.strip_prefix("server.") {
                members.push(Member::parse(member).ok_or_else(invalid)?);
            }
        }
        Ok(EnsembleConfig { text, stat, version, members })
    }
}

impl Member {
    /// Parses `ID=HOST:PORT:PORT[|…][:ROLE][;[CLIENT_HOST:]CLIENT_PORT]`.
    fn parse(text: &str) -> Option<Self> {
        let (id, addresses) = text.split_once('=')?;
        let mut parts = addresses.split(';');
        let quorum = parts.next()?;
        let own_name = match quorum.strip_prefix('[') {
            Some(rest) => rest.split_once(']')?.0,
            None => quorum.split_once(':')?.0,
        };
        let client_host = match parts.next().filter(|part| !part.is_empty()) {
            None => None,
            Some(port) if !port.contains(':') => Some(Host::new(own_name, port.parse().ok()?)),
            Some(client) => {
                let host: Host = client.parse().ok()?;
                let is_wildcard = host.name().parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_unspecified());
                Some(if is_wildcard { Host::new(own_name, host.port()) } else { host })
            }
        };
        Some(Member { id: id.parse().ok()?, observer: quorum.contains(":observer"), client_host })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_client_address_means_the_members_own_host() {
        let text = "server.1=a:1:2:participant;0.0.0.0:2181\nserver.2=[::2]:1:2|b:1:2:observer;[::]:7\n\
                    server.3=c:1:2:participant\nserver.4=d:1:2:participant;e:9\ngroup.1=1:2\nversion=10000000a";
        let config = EnsembleConfig::parse(text.as_bytes(), Stat::default()).unwrap();
        let members: Vec<_> = config
            .members
            .iter()
            .map(|m| (m.id, m.observer, m.client_host.as_ref().map(Host::to_string)))
            .collect();
        let host = |text: &str| Some(text.to_owned());
        assert_eq!(
            members,
            [
                (1, false, host("a:2181")),
                (2, true, host("[::2]:7")),
                (3, false, None),
                (4, false, host("e:9"))
            ]
        );
        assert_eq!(config.version, 0x1_0000_000a);
    }
}
