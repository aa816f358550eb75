//! The model ensemble's leader, and how it learns that a session lives: from the requests that it gets itself,
//! and from its followers' answers to its pings.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::model::TIMEOUT;

/// Half a tick, where a session has the two ticks that are the least that a default server grants.
const PING_INTERVAL: Duration = TIMEOUT.checked_div(4).unwrap();

/// Why a request needs the leader.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Trip {
    Sync,
    Resume(i64),
    /// The only kind that needs a quorum.
    Commit,
}

enum ToLeader {
    Report(BTreeSet<i64>),
    Request(usize, Trip),
}

enum ToFollower {
    Ping,
    Answer(usize),
}

/// The directions in which the link between a follower and the leader holds everything up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cut {
    pub to_leader: bool,
    pub to_follower: bool,
}

#[derive(Default)]
struct Follower {
    cut: Cut,
    to_leader: VecDeque<ToLeader>,
    to_follower: VecDeque<ToFollower>,
    /// The sessions that it has heard from since its last report.
    touched: BTreeSet<i64>,
}

pub struct Quorum {
    pub leader: usize,
    /// A former leader that believes itself to lead, and answers all that needs no quorum.
    pub deposed: Option<usize>,
    /// When the leader last heard of each session, or `None` once it is over. Ids count from 1.
    pub sessions: Vec<Option<Instant>>,
    pub next_ping: Instant,
    followers: [Follower; 3],
    /// The connections whose next request has gone to the leader, and whether its answer is back.
    forwarded: BTreeMap<usize, bool>,
}

impl Quorum {
    pub fn new(leader: usize, now: Instant) -> Self {
        let (sessions, followers, forwarded) = Default::default();
        Quorum { leader, deposed: None, sessions, next_ping: now + PING_INTERVAL, followers, forwarded }
    }

    pub fn cut(&mut self, follower: usize, cut: Cut, now: Instant) {
        self.followers[follower].cut = cut;
        self.flow(now);
    }

    /// The followers elect another leader, which starts every session's clock anew.
    pub fn depose(&mut self, now: Instant) {
        self.deposed = Some(self.leader);
        self.leader = (self.leader + 1) % 3;
        self.followers = Default::default();
        self.next_ping = now + PING_INTERVAL;
        self.sessions.iter_mut().flatten().for_each(|heard| *heard = now);
    }

    /// Notes that a member has read a request of this session.
    pub fn touch(&mut self, member: usize, session: i64, now: Instant) {
        if member == self.leader {
            self.renew(session, now);
        } else if Some(member) != self.deposed {
            self.followers[member].touched.insert(session);
        }
    }

    fn renew(&mut self, session: i64, now: Instant) {
        if let Some(heard) = &mut self.sessions[session as usize - 1] {
            *heard = now;
        }
    }

    /// Sends a connection's next request to the leader, once, and returns whether the answer is back.
    pub fn forward(&mut self, member: usize, connection: usize, trip: Trip, now: Instant) -> bool {
        if Some(member) == self.deposed {
            return trip != Trip::Commit;
        }
        if member == self.leader {
            self.handle(trip, now);
            return true;
        }
        if !self.is_forwarded(connection) {
            self.forwarded.insert(connection, false);
            self.followers[member].to_leader.push_back(ToLeader::Request(connection, trip));
            self.flow(now);
        }
        self.forwarded[&connection] && self.forwarded.remove(&connection).is_some()
    }

    pub fn is_forwarded(&self, connection: usize) -> bool {
        self.forwarded.contains_key(&connection)
    }

    /// No forwarded request renews its session, but for a handshake.
    fn handle(&mut self, trip: Trip, now: Instant) {
        if let Trip::Resume(session) = trip {
            self.renew(session, now);
        }
    }

    pub fn ping_if_due(&mut self, now: Instant) {
        if now < self.next_ping {
            return;
        }
        self.next_ping = now + PING_INTERVAL;
        self.followers.iter_mut().for_each(|follower| follower.to_follower.push_back(ToFollower::Ping));
        self.flow(now);
    }

    /// Moves what the links let through, each in its order.
    fn flow(&mut self, now: Instant) {
        for member in 0..3 {
            loop {
                let follower = &mut self.followers[member];
                if !follower.cut.to_follower
                    && let Some(message) = follower.to_follower.pop_front()
                {
                    match message {
                        ToFollower::Answer(connection) => _ = self.forwarded.insert(connection, true),
                        ToFollower::Ping => {
                            let report = std::mem::take(&mut follower.touched);
                            follower.to_leader.push_back(ToLeader::Report(report));
                        }
                    }
                } else if !follower.cut.to_leader
                    && let Some(message) = follower.to_leader.pop_front()
                {
                    match message {
                        ToLeader::Report(sessions) => sessions.into_iter().for_each(|id| self.renew(id, now)),
                        ToLeader::Request(connection, trip) => {
                            follower.to_follower.push_back(ToFollower::Answer(connection));
                            self.handle(trip, now);
                        }
                    }
                } else {
                    break;
                }
            }
        }
    }
}
