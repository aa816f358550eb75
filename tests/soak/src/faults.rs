//! The ensemble, the clients' links to it, and what goes wrong with them.

use std::sync::mpsc;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use znode_harness::{Action, Builder, Direction, Ensemble, Frame, Process, Proxy, Server, opcode};

use crate::{CLIENTS, HOLDERS, SESSION_TIMEOUT};

/// How many lines of each member's log a failure shows.
const WARNINGS: usize = 10;

/// Servers with the times of the sample configuration that ZooKeeper comes with.
pub fn sample_servers() -> Builder {
    Server::builder().config("tickTime", 2000).config("initLimit", 10).config("syncLimit", 5)
}

pub struct Network {
    pub ensemble: Ensemble,
    /// For each client and then each holder, a proxy to each member.
    links: Vec<Vec<Proxy>>,
}

impl Network {
    pub fn start() -> Self {
        let ensemble = sample_servers().config("snapCount", 20_000).proxied_links().start_ensemble(3);
        let link = |member: &Server| {
            let proxy = Proxy::start(member.addr());
            proxy.record(false);
            proxy
        };
        let links = (0..CLIENTS + HOLDERS).map(|_| ensemble.members().iter().map(link).collect()).collect();
        Network { ensemble, links }
    }

    pub fn connect_string(&self, client: usize) -> String {
        self.links[client].iter().map(Proxy::connect_string).collect::<Vec<_>>().join(",")
    }

    /// Makes the first client's links do what no client could cope with: repeat writes and lose events.
    pub fn plant_fault(&self) {
        for proxy in &self.links[0] {
            let mut rng = Rng::with_seed(0);
            proxy.intercept(move |frame| match rng.u8(..100) {
                0 if frame.is_request(opcode::CREATE) => Action::Forward.then(Action::Forward),
                0 if frame.is_event() && frame.path().is_some_and(|path| path.contains("/log/")) => {
                    Action::Drop
                }
                _ => Action::Forward,
            });
        }
    }

    /// Causes one fault, lets it last, and repairs it. Returns its name.
    pub fn strike(&self, rng: &mut Rng, holders: &mut [Process]) -> &'static str {
        let name = if rng.bool() { self.strike_anywhere(rng) } else { self.strike_holder(rng, holders) };
        self.ensemble.start_all();
        name
    }

    /// Waits until a member answers a holder's heartbeat, and returns the two.
    fn next_heartbeat(&self) -> Option<(usize, &Server)> {
        let (report, answered) = mpsc::channel();
        for (holder, links) in self.links[CLIENTS..].iter().enumerate() {
            for (member, proxy) in links.iter().enumerate() {
                let report = report.clone();
                let is_heartbeat = move |frame: &Frame| {
                    frame.is_reply(opcode::MULTI) && report.send((holder, member)).is_ok()
                };
                proxy.once(is_heartbeat, Action::Forward);
            }
        }
        let first = answered.recv_timeout(SESSION_TIMEOUT).ok();
        self.links[CLIENTS..].iter().flatten().for_each(Proxy::clear_rules);
        first.map(|(holder, member)| (holder, &self.ensemble.members()[member]))
    }

    /// A fault of a holder or its member, just after a heartbeat, when the leader knows least.
    fn strike_holder(&self, rng: &mut Rng, holders: &mut [Process]) -> &'static str {
        let leader = self.ensemble.leader();
        let Some((holder, member)) = self.next_heartbeat() else { return self.strike_anywhere(rng) };
        let length = SESSION_TIMEOUT.mul_f64(0.5 + 1.5 * rng.f64());
        // Half of the holders can reach no other member, and so are sure to lose their sessions.
        let links = &self.links[CLIENTS + holder];
        if rng.bool() {
            links.iter().for_each(Proxy::refuse);
        }
        let name = match rng.u8(..4) {
            0 => {
                holders[holder].pause();
                sleep(length);
                holders[holder].signal("CONT");
                "paused holder"
            }
            1 => {
                member.pause();
                sleep(length);
                member.resume();
                "holder's member paused"
            }
            _ if member.id() == leader.id() => {
                self.ensemble.depose(leader);
                sleep(length);
                "holder's leader deposed"
            }
            _ => {
                let direction = if rng.bool() { Direction::ToClient } else { Direction::ToServer };
                self.ensemble.link(member, leader).stall(direction);
                sleep(length);
                "holder's follower cut off one way"
            }
        };
        self.ensemble.mend_links();
        links.iter().for_each(Proxy::accept);
        name
    }

    fn strike_anywhere(&self, rng: &mut Rng) -> &'static str {
        let members = self.ensemble.members();
        let member = if rng.bool() { self.ensemble.leader() } else { &members[rng.usize(..members.len())] };
        let links = &self.links[rng.usize(..self.links.len())];
        // Some faults are too short to cost a session, and some long enough.
        let length = SESSION_TIMEOUT.mul_f64(1.8 * rng.f64());
        let direction = if rng.bool() { Direction::ToClient } else { Direction::ToServer };
        match rng.u8(..10) {
            0 | 1 => {
                member.kill();
                sleep(length / 2);
                "kill"
            }
            2 => {
                members.iter().filter(|other| other.id() != member.id()).for_each(Server::kill);
                sleep(length / 4);
                "quorum loss"
            }
            3 | 4 => {
                member.pause();
                sleep(length);
                member.resume();
                "pause"
            }
            5 => {
                links.iter().for_each(Proxy::disconnect);
                sleep(length);
                links.iter().for_each(Proxy::accept);
                "outage"
            }
            6 => {
                links.iter().for_each(|proxy| proxy.stall(direction));
                sleep(length);
                links.iter().for_each(Proxy::release);
                "silence"
            }
            7 => {
                for _ in 0..10 {
                    let op =
                        [opcode::CREATE, opcode::CREATE2, opcode::MULTI, opcode::SET_DATA, opcode::DELETE];
                    let op = op[rng.usize(..op.len())];
                    self.links[rng.usize(..self.links.len())]
                        .iter()
                        .for_each(|proxy| drop(proxy.lose_reply(op)));
                    sleep(Duration::from_millis(150));
                }
                "lost replies"
            }
            _ => {
                for _ in 0..20 {
                    let links = &self.links[rng.usize(..self.links.len())];
                    links.iter().for_each(if rng.bool() { Proxy::cut } else { Proxy::reset });
                    sleep(Duration::from_millis(rng.u64(..150)));
                }
                "cuts"
            }
        }
    }

    /// The members' last warnings about catching up with a leader, which show if they dropped writes themselves.
    pub fn warnings(&self) -> String {
        let mut text = String::from("the members' last warnings about their leaders:");
        for member in self.ensemble.members() {
            let log = member.log();
            let is_about_sync = |line: &&str| line.contains("quorum.Lea") && !line.starts_with('\t');
            let lines: Vec<_> = log.lines().filter(is_about_sync).collect();
            text.extend(lines[lines.len().saturating_sub(WARNINGS)..].iter().flat_map(|line| ["\n", line]));
        }
        text
    }

    /// Removes the traps that have not been sprung.
    pub fn heal(&self) {
        self.links.iter().flatten().for_each(Proxy::clear_rules);
    }
}
