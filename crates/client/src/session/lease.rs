//! How long the session is certain to live.
//!
//! This is the argument behind every lock. T is the session timeout.
//!
//! 1. The leader expires a session no sooner than T after it last heard of it. A new leader starts that clock anew.
//! 2. It hears of a handshake at once. Of any other request to a follower it hears only in the follower's answer
//!    to its next ping, which it sends every half tick. A default server grants two ticks or more, so that is at
//!    least every T/4. Forwarding a write or a sync renews nothing. An observer behind an `observerMasterPort`
//!    reports over two such hops, and so needs four ticks.
//! 3. A link between members keeps its order. So if a request was answered [`report_time`] before a sync or a write
//!    was sent, the follower has *reported* it by the time that it answers the sync or the write.
//! 4. The leader reads that report before any request that is sent afterwards. If such a request is a transaction
//!    that finds the session alive, then the report has *renewed* the session. A transaction needs a quorum, which
//!    a sync does not, so it also shows that no other leader had started before it was sent.
//!
//! Then the session lives until T after the first request was sent, and the lease ends a margin before that.
//! The client cannot tell a leader from a follower, and treats both alike. Its own writes count as steps 3 and 4.
//! When there are none, a holder sends a sync and a transaction that changes nothing: its heartbeat.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The share of the session timeout that is left when a lease ends.
const MARGIN: u32 = 3;
/// Requests that are sent within this share of the session timeout count as one contact.
const RESOLUTION: u32 = 32;

/// See [`SessionLease::margin`](crate::SessionLease::margin).
pub(crate) fn margin(session_timeout: Duration) -> Duration {
    // Rounded up, so that a share of it is not a nanosecond short of a round figure.
    session_timeout.saturating_add(Duration::from_nanos((MARGIN - 1).into())) / MARGIN
}

/// How often a holder renews its lease, and pings if it has nothing else to send.
pub(super) fn heartbeat_interval(timeout: Duration) -> Duration {
    timeout / 7
}

/// The longest time between two of the leader's pings, T/4, and a seventh of that for one that is late.
fn report_time(timeout: Duration) -> Duration {
    2 * heartbeat_interval(timeout)
}

/// How far a request went before it was answered.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Reach {
    Member,
    Leader,
    /// It was a transaction, and the session was alive.
    Quorum,
}

/// A request that has been answered.
pub(super) struct Answer {
    pub reach: Reach,
    pub sent: Instant,
    /// How many requests had been sent before it, and how many have been by now.
    pub serial: u64,
    pub next_serial: u64,
}

/// An answered request that is not yet known to have renewed the session.
struct Contact {
    sent: Instant,
    answered: Instant,
    /// Once it is reported: the serial number of the first request that reaches the leader after the report.
    reported_before: Option<u64>,
}

#[derive(Default)]
pub(super) struct Lease {
    /// How many [`SessionLease`](crate::SessionLease)s there are. With none, nothing is sent for the lease's sake.
    pub holders: usize,
    /// The leader's clock of the session started no earlier than this.
    renewed: Option<Instant>,
    /// Those of this connection, oldest first.
    contacts: VecDeque<Contact>,
    /// When the unanswered step of a heartbeat was sent.
    pub heartbeat: Option<Instant>,
    /// After a step that the server refused, the next waits until this.
    pause_until: Option<Instant>,
}

impl Lease {
    pub fn end(&self, timeout: Duration) -> Option<Instant> {
        Some(self.renewed? + (timeout - margin(timeout)))
    }

    /// Notes a handshake, which needs no report.
    pub fn connected(&mut self, sent: Instant, now: Instant) {
        self.contacts = [Contact { sent, answered: now, reported_before: Some(0) }].into();
        self.heartbeat = None;
    }

    /// Notes an answer, and returns whether it has moved the [`end`](Self::end).
    #[inline]
    pub fn answered(&mut self, answer: Answer, timeout: Duration, now: Instant) -> bool {
        let Answer { reach, sent, serial, next_serial } = answer;
        let before = self.renewed;
        let newest = self.contacts.back().map(|contact| contact.sent).or(before);
        if newest.is_none_or(|newest| sent >= newest + timeout / RESOLUTION) {
            self.contacts.retain(|contact| contact.sent + timeout > now);
            self.contacts.push_back(Contact { sent, answered: now, reported_before: None });
        }
        if reach == Reach::Member {
            return false;
        }
        for contact in &mut self.contacts {
            if contact.answered + report_time(timeout) > sent {
                break;
            }
            contact.reported_before.get_or_insert(next_serial);
        }
        while reach == Reach::Quorum
            && let Some(contact) = self.contacts.front()
            && contact.reported_before.is_some_and(|first| first <= serial)
        {
            self.renewed = before.max(Some(contact.sent));
            self.contacts.pop_front();
        }
        self.renewed != before
    }

    /// When to send the next step of a heartbeat, and how far that must reach.
    pub fn next_step(&self, timeout: Duration) -> Option<(Instant, Reach)> {
        if self.holders == 0 || self.heartbeat.is_some() {
            return None;
        }
        let oldest = self.contacts.front()?;
        let (possible, reach) = match oldest.reported_before {
            Some(_) => (oldest.answered, Reach::Quorum),
            None => (oldest.answered + report_time(timeout), Reach::Leader),
        };
        let needed = self.renewed.map(|renewed| renewed + report_time(timeout) + heartbeat_interval(timeout));
        Some((needed.max(self.pause_until).map_or(possible, |needed| needed.max(possible)), reach))
    }

    /// Notes the answer to a step of a heartbeat.
    pub fn stepped(&mut self, was_refused: bool, timeout: Duration, now: Instant) {
        self.heartbeat = None;
        self.pause_until = was_refused.then(|| now + timeout / RESOLUTION);
    }
}
