//! One session, the model ensemble, and the network and clock between them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::model::{Model, Release, TIMEOUT};
use crate::Host;
use crate::session::{Action, Command, Config, Session};
use crate::state::StateCell;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Health {
    Up,
    Refusing,
    /// It takes connections, and neither reads nor writes.
    Silent,
    Unresolvable,
}

pub struct World {
    pub session: Session,
    pub state_cell: Arc<StateCell>,
    pub model: Model,
    pub health: [Health; 3],
    pub now: Instant,
    /// The client's connection in the model.
    pub link: Option<usize>,
    pub attempts: usize,
}

impl World {
    /// A world whose client has just connected.
    pub fn new(releases: [Release; 3], renew: bool, seed: u64) -> Self {
        let now = Instant::now();
        let state_cell = Arc::new(StateCell::new(now));
        let config = Config { session_timeout: TIMEOUT, renew, ..Config::default() };
        let hosts = (0..3).map(|port| Host::new("model", port)).collect();
        let (report, mut connected) = oneshot::channel();
        let mut session = Session::new(config, hosts, state_cell.clone(), report, seed, now);
        // Every run crosses the point where request ids wrap.
        session.pipeline.last_xid = i32::MAX - 5;
        let model = Model::new(releases, seed as usize % 3, now);
        let mut world =
            World { session, state_cell, model, health: [Health::Up; 3], now, link: None, attempts: 0 };
        world.settle();
        connected.try_recv().expect("an answer").expect("a connection");
        world
    }

    /// Does what is due and what the session asks for, short of moving bytes.
    pub fn act(&mut self) {
        for _ in 0..1000 {
            let now = self.now;
            match self.session.next_action() {
                Some(Action::HangUp) => self.link = None,
                Some(Action::Resolve(host)) => {
                    self.attempts += 1;
                    let found = match self.health[usize::from(host.port())] {
                        Health::Unresolvable => Err("no such name".into()),
                        _ => Ok(vec![SocketAddr::from(([127, 0, 0, 1], host.port()))]),
                    };
                    self.session.resolved(found, now);
                }
                Some(Action::Dial(target)) => match usize::from(target.address.port()) {
                    server if self.health[server] == Health::Refusing => {
                        self.session.link_failed("refused".into(), now)
                    }
                    server => {
                        self.link = Some(self.model.accept(server));
                        self.session.dialed(now);
                    }
                },
                Some(action) => panic!("unexpected {action:?}"),
                None if self.session.deadline().is_some_and(|deadline| deadline <= now) => {
                    self.session.tick(now)
                }
                None => return,
            }
        }
        panic!("the session spins");
    }

    /// Lets the socket take up to `limit` bytes, and returns whether it took any.
    pub fn send(&mut self, limit: usize) -> bool {
        self.act();
        let Some(link) = self.link else { return false };
        let output = self.session.output(self.now);
        let count = output.len().min(limit);
        self.model.connections[link].inbound.extend_from_slice(&output[..count]);
        self.session.wrote(count);
        count > 0
    }

    /// Lets each server handle up to `limit` requests per connection, abandoned connections included.
    pub fn serve(&mut self, limit: usize) -> bool {
        let mut served = false;
        for at in 0..self.model.connections.len() {
            if self.health[self.model.connections[at].server] != Health::Silent {
                served |= (0..limit).take_while(|_| self.model.serve(at, self.now)).count() > 0;
            }
        }
        served
    }

    /// Gives the client up to `limit` bytes, or the end of its connection.
    pub fn deliver(&mut self, limit: usize) -> bool {
        self.act();
        let Some(connection) = self.link.map(|link| &mut self.model.connections[link]) else { return false };
        let count = connection.outbound.len().min(limit);
        if self.health[connection.server] == Health::Silent || (count == 0 && !connection.closed) {
            return false;
        }
        if count == 0 {
            self.session.link_closed(self.now);
        } else {
            self.session.input().extend(connection.outbound.drain(..count));
            self.session.received(count, self.now);
        }
        true
    }

    /// Breaks the connection. What the client has written may still reach the server.
    pub fn cut(&mut self) {
        self.act();
        if self.link.is_some() {
            self.session.link_failed("cut".into(), self.now);
        }
    }

    /// Moves all bytes, in no time, until nothing more happens.
    pub fn settle(&mut self) {
        for _ in 0..1000 {
            if !(self.send(usize::MAX) | self.serve(usize::MAX) | self.deliver(usize::MAX)) {
                return;
            }
        }
        panic!("the traffic never ends");
    }

    /// Lets time pass, from deadline to deadline. With `flowing`, the network moves bytes meanwhile.
    pub fn advance(&mut self, by: Duration, flowing: bool) {
        let until = self.now + by;
        while self.now < until {
            if flowing {
                self.settle()
            } else {
                self.act()
            }
            self.check_lease();
            let next = until.min(self.model.quorum.next_ping);
            self.now = self.session.deadline().map_or(next, |deadline| deadline.min(next)).max(self.now);
            self.model.tick(self.now);
        }
        if flowing {
            self.settle()
        } else {
            self.act()
        }
        self.check_lease();
    }

    /// The member that the client is connected to, or trying to.
    pub fn member(&self) -> Option<usize> {
        self.link.map(|link| self.model.connections[link].server)
    }

    /// Takes out a lease on the session, as a guard does.
    pub fn hold(&mut self) {
        self.session.command(Command::AddLease(self.session.grant.id), self.now);
    }

    /// When a holder would come to be in doubt, unless it is.
    pub fn held_until(&self) -> Option<Instant> {
        let id = self.state_cell.status(self.now).session_id;
        self.state_cell
            .read(|published| published.lease_end)
            .filter(|_| self.state_cell.has_lease(id, self.now))
    }

    /// The leader must keep the session for a third of its timeout after the lease.
    pub fn check_lease(&self) {
        let Some(end) = self.held_until() else { return };
        let id = self.state_cell.status(self.now).session_id;
        let heard = self.model.quorum.sessions[id as usize - 1].expect("held in a session that is over");
        let margin = (heard + TIMEOUT).saturating_duration_since(end);
        assert!(margin >= TIMEOUT / 3, "the margin is {margin:?} of {TIMEOUT:?}");
    }
}
