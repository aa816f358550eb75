//! Servers' settings.

use std::collections::BTreeMap;

use crate::server::{Parts, Peer};
use crate::{Ensemble, Installation, Java, Port, Proxy, Scratch, Server, Version, version};

/// The `digest` credentials of every test server's super user.
pub const SUPER_AUTH: &str = "super:super-secret";

/// Before this release a member that catches up by a diff can take the new epoch without the diff, win the next
/// election, and have the others drop committed writes (ZOOKEEPER-4643, -4785 and -4712). One that is sent a
/// snapshot has not been seen to, so older ensembles are made to send those. 3.4 has no such setting.
pub const SAFE_DIFFS: Version = Version::new(3, 9, 3);

const DEFAULTS: [(&str, &str); 17] = [
    ("tickTime", "250"),
    ("minSessionTimeout", "500"),
    ("maxSessionTimeout", "60000"),
    // In ticks: long enough that a loaded machine does not lose its quorum.
    ("initLimit", "120"),
    ("syncLimit", "32"),
    ("fastleader.maxNotificationInterval", "1000"),
    ("dataDir", "{dir}/data"),
    ("forceSync", "no"),
    ("preAllocSize", "1024"),
    ("maxClientCnxns", "0"),
    ("extendedTypesEnabled", "true"),
    ("enforceQuota", "true"),
    ("4lw.commands.whitelist", "*"),
    ("DigestAuthenticationProvider.superDigest", "super:2KCAOlea08rlrYvOZvQwvrr82Jc="),
    ("admin.enableServer", "false"),
    ("admin.serverAddress", "127.0.0.1"),
    ("admin.rateLimiterIntervalInMS", "0"),
];

/// The settings of a server, or of every member of an ensemble.
///
/// By default sessions may last from 0.5 s to 60 s, TTL nodes and hard quotas work, containers are swept every
/// 100 ms, [`SUPER_AUTH`] is the super user, all four-letter words are allowed, nothing is synced to disk, and
/// the AdminServer is off.
///
/// In values, flags and text files, `{dir}` stands for the server's own folder.
#[derive(Debug, Clone)]
pub struct Builder {
    config: BTreeMap<String, String>,
    flags: Vec<String>,
    files: Vec<(String, Vec<u8>)>,
    admin: bool,
    secure: bool,
    full_speed: bool,
    observers: usize,
    spares: usize,
    proxied_links: bool,
    installation: Option<Installation>,
}

impl Default for Builder {
    fn default() -> Builder {
        let flags = [
            "-Xmx512m",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dzookeeper.jmx.log4j.disable=true",
            "-Dznode.container.checkIntervalMs=100",
        ];
        Builder {
            config: DEFAULTS.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect(),
            flags: flags.map(str::to_owned).into(),
            files: Vec::new(),
            admin: false,
            secure: false,
            full_speed: false,
            observers: 0,
            spares: 0,
            proxied_links: false,
            installation: None,
        }
    }
}

impl Builder {
    /// Sets a key of `zoo.cfg`. One that the parser does not know becomes the property `zookeeper.KEY`.
    pub fn config(mut self, key: &str, value: impl ToString) -> Builder {
        self.config.insert(key.to_owned(), value.to_string());
        self
    }

    /// Leaves a key out of `zoo.cfg`, so that ZooKeeper's own default holds.
    pub fn unset(mut self, key: &str) -> Builder {
        self.config.remove(key);
        self
    }

    /// Adds a JVM flag, which overrides an earlier one of its name.
    pub fn jvm_flag(mut self, flag: impl Into<String>) -> Builder {
        self.flags.push(flag.into());
        self
    }

    /// Sets the largest heap. The default is 512 MB.
    pub fn heap_mb(self, megabytes: u32) -> Builder {
        self.jvm_flag(format!("-Xmx{megabytes}m"))
    }

    /// Leaves the JVM its default compilers and collector, for benchmarks.
    pub fn full_speed(mut self) -> Builder {
        self.full_speed = true;
        self
    }

    /// Runs another release than the one under test. It is for a standalone server with the plain settings.
    pub fn installation(mut self, installation: Installation) -> Builder {
        self.installation = Some(installation);
        self
    }

    /// Puts a file at `{dir}/NAME` before the first start.
    pub fn file(mut self, name: &str, contents: impl AsRef<[u8]>) -> Builder {
        self.files.push((name.to_owned(), contents.as_ref().to_vec()));
        self
    }

    /// Turns on the AdminServer (3.5 and later), at [`Server::admin_addr`].
    pub fn admin_server(mut self) -> Builder {
        self.admin = true;
        self.config("admin.enableServer", true)
    }

    /// Adds a TLS port (3.5 and later), at [`Server::secure_addr`]. The caller sets the `ssl.*` keys.
    pub fn secure_port(mut self) -> Builder {
        self.secure = true;
        self.config("serverCnxnFactory", "org.apache.zookeeper.server.NettyServerCnxnFactory")
            .config("secureClientPortAddress", "127.0.0.1")
    }

    /// Turns on SASL, with this text as the server's JAAS file.
    pub fn jaas(self, text: &str) -> Builder {
        self.file("jaas.conf", text)
            .jvm_flag("-Djava.security.auth.login.config={dir}/jaas.conf")
            .config("authProvider.1", "org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
    }

    /// Lets a member without a quorum serve read-only sessions.
    pub fn read_only_mode(self) -> Builder {
        let builder = self.jvm_flag("-Dreadonlymode.enabled=true");
        if version().at_least(3, 7) {
            builder.config("localSessionsEnabled", true).config("localSessionsUpgradingEnabled", true)
        } else {
            builder
        }
    }

    /// Lets the super user reconfigure the ensemble (3.5 and later). An ensemble of one is enough.
    pub fn reconfig(self) -> Builder {
        self.config("reconfigEnabled", true)
    }

    /// Adds observers to an ensemble, after its voters.
    pub fn observers(mut self, count: usize) -> Builder {
        self.observers = count;
        self
    }

    /// Adds [`Ensemble::spares`]: servers outside the ensemble's first configuration.
    pub fn spares(mut self, count: usize) -> Builder {
        self.spares = count;
        self
    }

    /// Puts a proxy on the link from each member to each other as its leader: see [`Ensemble::link`]. Elections
    /// go direct, as a member tells the others its own address for those. It does not go with reconfig.
    pub fn proxied_links(mut self) -> Builder {
        self.proxied_links = true;
        self
    }

    /// Starts a standalone server and waits until it serves.
    pub fn start(&self) -> Server {
        let server = self.prepare();
        server.restart();
        server
    }

    /// A standalone server that has its ports, but does not run until [`Server::restart`].
    pub fn prepare(&self) -> Server {
        self.server(Port::reserve(), None, "")
    }

    /// Starts an ensemble and waits until every member serves.
    pub fn start_ensemble(&self, voters: usize) -> Ensemble {
        let ensemble = self.prepare_ensemble(voters);
        ensemble.start_all();
        ensemble
    }

    /// An ensemble whose members have their ports, but do not run yet.
    pub fn prepare_ensemble(&self, voters: usize) -> Ensemble {
        let size = voters + self.observers;
        let peers: Vec<_> = (0..size + self.spares)
            .map(|index| {
                let client = Port::reserve();
                let peer = Peer::new(index + 1, (voters..size).contains(&index), client.addr());
                (client, peer)
            })
            .collect();
        let listed: Vec<_> = peers[..size]
            .iter()
            .map(|(_, peer)| (peer.id, peer.ports[0].addr(), peer.line.clone()))
            .collect();
        let mut links = BTreeMap::new();
        let mut members: Vec<_> = peers
            .into_iter()
            .map(|(client, peer)| {
                // A server must find itself in its file. As an observer, a spare cannot sway an election.
                let own = if peer.id > size {
                    peer.line.replace(":participant", ":observer")
                } else {
                    String::new()
                };
                let mut lines = String::new();
                for (id, quorum_port, line) in &listed {
                    let mut reached_at = *quorum_port;
                    if self.proxied_links && *id != peer.id {
                        let proxy = links.entry((peer.id, *id)).or_insert(Proxy::opaque(*quorum_port));
                        reached_at = proxy.addr();
                    }
                    lines += &(line.replace(&quorum_port.to_string(), &reached_at.to_string()) + "\n");
                }
                self.server(client, Some(peer), &format!("{lines}{own}\n"))
            })
            .collect();
        let spares = members.split_off(size);
        Ensemble::new(members, spares, links)
    }

    fn server(&self, client: Port, peer: Option<Peer>, member_lines: &str) -> Server {
        let dir = Scratch::create();
        let expand = |text: &str| text.replace("{dir}", &dir.path().to_string_lossy());
        let (admin, secure) = (self.admin.then(Port::reserve), self.secure.then(Port::reserve));

        let mut config = self.config.clone();
        let mut set = |key: &str, value: &dyn ToString| config.insert(key.to_owned(), value.to_string());
        // From 3.5 a member's line holds its client address.
        if peer.is_none() || !version().at_least(3, 5) {
            set("clientPortAddress", &"127.0.0.1");
            set("clientPort", &client.number());
        }
        for (key, port) in [("admin.serverPort", &admin), ("secureClientPort", &secure)] {
            if let Some(port) = port {
                set(key, &port.number());
            }
        }
        if let Some(peer) = &peer {
            set("standaloneEnabled", &false);
            set(
                "forceSnapshotSync",
                &(version() < SAFE_DIFFS || self.config.contains_key("forceSnapshotSync")),
            );
            if peer.observer {
                set("peerType", &"observer");
            }
            dir.write("data/myid", peer.id.to_string());
        }
        let config: String = config.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
        let config = dir.write("zoo.cfg", expand(&config) + member_lines);
        for (name, contents) in &self.files {
            match str::from_utf8(contents) {
                Ok(text) => dir.write(name, expand(text)),
                Err(_) => dir.write(name, contents),
            };
        }

        let main = if peer.is_some() { "quorum.QuorumPeerMain" } else { "ZooKeeperServerMain" };
        let java = Java::class(format!("org.apache.zookeeper.server.{main}")).args([config]);
        let java = self.installation.iter().fold(java, Java::installation);
        let java = self.flags.iter().fold(java, |java, flag| java.jvm_flag(expand(flag)));
        let java = if self.full_speed { java.full_speed() } else { java };
        Server::new(Parts { java, client, admin, secure, peer, dir })
    }
}
