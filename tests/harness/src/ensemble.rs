//! Several servers that form a quorum.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use crate::{Direction, Mode, Proxy, Server, wait_for};

/// A real ensemble. Clones are handles to the same servers.
///
/// For other settings see [`crate::Builder::start_ensemble`]; to run only some members,
/// [`crate::Builder::prepare_ensemble`] and [`Server::spawn`].
#[derive(Debug, Clone)]
pub struct Ensemble {
    members: Vec<Server>,
    spares: Vec<Server>,
    /// By the ids of the follower and the leader.
    links: BTreeMap<(usize, usize), Proxy>,
}

impl Ensemble {
    pub(crate) fn new(
        members: Vec<Server>,
        spares: Vec<Server>,
        links: BTreeMap<(usize, usize), Proxy>,
    ) -> Ensemble {
        Ensemble { members, spares, links }
    }

    /// Starts this many voters with the default settings, and waits until all serve.
    pub fn start(voters: usize) -> Ensemble {
        Server::builder().start_ensemble(voters)
    }

    /// The voters, then the observers, in the order of their ids.
    pub fn members(&self) -> &[Server] {
        &self.members
    }

    /// Servers outside the first configuration. Spawn one, and add its [`Server::member_line`] by reconfig.
    pub fn spares(&self) -> &[Server] {
        &self.spares
    }

    /// The member or spare with this client port.
    pub fn member_at(&self, addr: SocketAddr) -> &Server {
        self.all().find(|server| server.addr() == addr).unwrap_or_else(|| panic!("no member is at {addr}"))
    }

    /// All members' client ports, running or not.
    pub fn connect_string(&self) -> String {
        self.members.iter().map(Server::connect_string).collect::<Vec<_>>().join(",")
    }

    /// Starts every member that is not running, and waits until they all serve under one leader.
    pub fn start_all(&self) {
        self.members.iter().for_each(Server::spawn);
        for member in self.members.iter().filter(|member| member.should_answer()) {
            member.wait_serving();
        }
        self.leader();
    }

    /// The leader, once all members that are neither killed nor paused serve under it.
    pub fn leader(&self) -> &Server {
        self.settled(Mode::Leader)[0]
    }

    /// The followers, once all members that are neither killed nor paused serve under one leader.
    pub fn followers(&self) -> Vec<&Server> {
        self.settled(Mode::Follower)
    }

    /// The proxy through which `follower` reaches `leader`, which is its server. To cut the link one way,
    /// [stall](Proxy::stall) it. Needs [`crate::Builder::proxied_links`].
    pub fn link(&self, follower: &Server, leader: &Server) -> &Proxy {
        self.links.get(&(follower.id(), leader.id())).expect("the ensemble was built without `proxied_links`")
    }

    /// Has the followers see their links to `leader` close, while it hears silence. They elect another, and it
    /// goes on serving for its `syncLimit`.
    pub fn depose(&self, leader: &Server) {
        let links = Vec::from_iter(
            self.members.iter().filter(|m| m.id() != leader.id()).map(|m| self.link(m, leader)),
        );
        for link in &links {
            link.stall_open(Direction::ToServer);
            link.refuse();
        }
        links.iter().for_each(|link| link.cut_clients());
    }

    /// Ends every fault of the links between the members.
    pub fn mend_links(&self) {
        for link in self.links.values() {
            link.release();
            link.accept();
        }
    }

    fn all(&self) -> impl Iterator<Item = &Server> {
        self.members.iter().chain(&self.spares)
    }

    fn settled(&self, wanted: Mode) -> Vec<&Server> {
        wait_for("the running members to serve under one leader", || {
            let mut roles = Vec::new();
            for server in self.all().filter(|server| server.should_answer()) {
                server.assert_running();
                roles.push((server, server.mode().filter(|mode| *mode != Mode::ReadOnly)?));
            }
            let with = |role| roles.iter().filter(move |(_, mode)| *mode == role).map(|(server, _)| *server);
            (with(Mode::Leader).count() == 1).then(|| with(wanted).collect())
        })
    }
}
