//! Everything that happens because time has passed.

use std::time::{Duration, Instant};

use znode_proto::{OpCode, xid};

use super::lease::{Reach, heartbeat_interval};
use super::support::Known;
use super::{Call, MIN_BYTES, Phase, Purpose, Role, Session};
use crate::error::{ErrorKind, Fault};

/// Each reason to wake. Of those that are due together, the first in [`ALL`](Self::ALL) goes first.
#[derive(Clone, Copy)]
enum Timer {
    /// The holders are told that the lease has ended.
    LeaseEnd,
    /// A quiet redial has taken so long that users are told of it.
    Redial,
    /// A close or a detach is given up.
    Leave,
    /// The first connect is given up.
    FirstConnect,
    /// No server has taken the session up, and it counts as expired.
    PresumedExpiry,
    /// A pause is over, or an attempt or a silent connection is given up.
    Phase,
    /// A member that sits on a heartbeat is left.
    HeartbeatLimit,
    /// The next step of a heartbeat is sent.
    Heartbeat,
    /// A ping is sent.
    Ping,
    /// Calls that are past their deadlines fail.
    Calls,
}

impl Timer {
    const ALL: [Timer; 10] = [
        Timer::LeaseEnd,
        Timer::Redial,
        Timer::Leave,
        Timer::FirstConnect,
        Timer::PresumedExpiry,
        Timer::Phase,
        Timer::HeartbeatLimit,
        Timer::Heartbeat,
        Timer::Ping,
        Timer::Calls,
    ];
}

impl Session {
    /// How long a connection may leave requests unanswered. The last third of the session timeout is left for
    /// finding another server.
    pub(super) fn patience(&self) -> Duration {
        self.grant.timeout / 3 * 2
    }

    /// When the connection stops counting as alive.
    pub(super) fn silence_limit(&self) -> Instant {
        self.extended_by_flow(self.liveness.confirmed + self.patience())
    }

    /// Puts a limit off for as long as replies keep coming in. A server reads pings while it sends those.
    fn extended_by_flow(&self, limit: Instant) -> Instant {
        self.link.flowed.map_or(limit, |flowed| limit.max(flowed + self.grant.timeout / 6))
    }

    fn ping_time(&self) -> Option<Instant> {
        let interval =
            if self.has_holders() { heartbeat_interval(self.grant.timeout) } else { self.grant.timeout / 4 };
        (self.phase == Phase::Ready && !self.link.close_sent).then(|| self.liveness.last_sent + interval)
    }

    /// It goes ahead of the queue, whatever holds that up.
    fn ping(&mut self, now: Instant) {
        self.link.input.shrink();
        self.write(xid::PING, OpCode::PING, &(), now);
        self.link.pings.push_back(now);
    }

    /// When to send the next step of a heartbeat, and how far that must reach.
    fn next_heartbeat(&self) -> Option<(Instant, Reach)> {
        let step = self.lease.next_step(self.grant.timeout)?;
        let is_possible = self.phase == Phase::Ready
            && !self.link.read_only
            && !self.link.close_sent
            && [OpCode::SYNC, OpCode::MULTI].iter().all(|op| self.support.of(*op) == Known::Yes);
        is_possible.then_some(step)
    }

    /// When a holder leaves a member that sits on its heartbeat, as one does that has lost the leader. That
    /// member would go on answering pings and reads for its `syncLimit`, which can outlast the session.
    fn heartbeat_limit(&self) -> Option<Instant> {
        self.lease
            .heartbeat
            .filter(|_| self.phase == Phase::Ready)
            .map(|sent| self.extended_by_flow(sent + self.grant.timeout / 3))
    }

    /// When to tell the holders that the lease has ended.
    fn lease_end(&self) -> Option<Instant> {
        if self.has_holders() { self.state_cell.read(|published| published.lease_end) } else { None }
    }

    /// When to stop waiting for any server. The half beyond the timeout covers the time since the last
    /// ping, and a leader election.
    fn presumed_expiry(&self) -> Option<Instant> {
        let is_cut_off = !matches!(self.phase, Phase::Ready | Phase::Restoring(_))
            && self.attempts.first_connect.is_none();
        is_cut_off.then(|| self.liveness.served + self.grant.timeout / 2 * 3)
    }

    /// How long one attempt may take, from the lookup to the probe's answer.
    fn attempt_limit(&self) -> Duration {
        match self.dialer.candidates() {
            // An explanation is not worth much of the session's time.
            _ if self.attempts.next_purpose == Some(Purpose::Describe) => self.grant.timeout / 10,
            _ if !self.grant.is_announced => self.config.connect_timeout,
            0 | 1 => self.grant.timeout / 3 * 2,
            // One silent server must leave time for a healthy one.
            candidates => self.grant.timeout / candidates.clamp(3, 5) as u32,
        }
    }

    fn phase_deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Waiting(until) => Some(until),
            Phase::Ready | Phase::Restoring(_) => Some(self.silence_limit()),
            Phase::Ended => None,
            _ => self.attempts.started.checked_add(self.attempt_limit()),
        }
    }

    /// While redialling, users still see the state as connected, which must end at the silence limit.
    fn redial_limit(&self) -> Option<Instant> {
        let is_silent =
            self.phase != Phase::Ready && self.state_cell.read(|now| now.status.state.is_connected());
        is_silent.then(|| self.silence_limit())
    }

    fn first_connect_deadline(&self) -> Option<Instant> {
        let wait = self.config.wait_for_server;
        self.attempts
            .first_started
            .checked_add(wait)
            .filter(|_| self.attempts.first_connect.is_some() && !wait.is_zero())
    }

    #[inline]
    fn due_at(&self, timer: Timer) -> Option<Instant> {
        match timer {
            Timer::LeaseEnd => self.lease_end(),
            Timer::Redial => self.redial_limit(),
            Timer::Leave => self.leaving.as_ref().map(|leaving| leaving.deadline),
            Timer::FirstConnect => self.first_connect_deadline(),
            Timer::PresumedExpiry => self.presumed_expiry(),
            Timer::Phase => self.phase_deadline(),
            Timer::HeartbeatLimit => self.heartbeat_limit(),
            Timer::Heartbeat => self.next_heartbeat().map(|(time, _)| time),
            Timer::Ping => self.ping_time(),
            Timer::Calls => self.queue.deadline,
        }
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        if self.is_ended() {
            return None;
        }
        Timer::ALL.into_iter().filter_map(|timer| self.due_at(timer)).min()
    }

    /// Does what is due. Call it until the [`deadline`](Self::deadline) is in the future.
    pub fn tick(&mut self, now: Instant) {
        let is_due = |timer: &Timer| self.due_at(*timer).is_some_and(|time| time <= now);
        let Some(timer) = Timer::ALL.into_iter().find(is_due).filter(|_| !self.is_ended()) else { return };
        match timer {
            Timer::LeaseEnd => self.state_cell.publish(|published| published.lease_end = None),
            Timer::Redial => self.publish_disconnected(),
            Timer::Leave => self.could_not_leave(),
            Timer::FirstConnect => self.first_connect_timed_out(now),
            Timer::PresumedExpiry => self.give_up_session(now),
            Timer::Phase => self.phase_timed_out(now),
            Timer::HeartbeatLimit => {
                self.link_failed("the server gets no answer from the ensemble".into(), now)
            }
            Timer::Heartbeat => self.heartbeat(now),
            Timer::Ping => self.ping(now),
            Timer::Calls => self.queue.time_out(&mut self.pipeline.calls, now),
        }
    }

    fn heartbeat(&mut self, now: Instant) {
        if let Some((_, reach)) = self.next_heartbeat() {
            self.lease.heartbeat = Some(now);
            self.send_upkeep(Call::round_trip(reach, Role::Heartbeat), now);
        }
    }

    fn first_connect_timed_out(&mut self, now: Instant) {
        if self.dialer.failures().is_empty() {
            if matches!(self.phase, Phase::Waiting(_)) {
                // The wait was over before the first attempt, and the error must name a server.
                return self.try_next(now);
            }
            self.dialer.failed(format!("no answer within {:?}", self.config.wait_for_server));
        }
        self.give_up_connecting();
    }

    fn phase_timed_out(&mut self, now: Instant) {
        let waited = match self.phase {
            Phase::Waiting(_) => return self.try_next(now),
            Phase::Ready | Phase::Restoring(_) => self.patience(),
            _ => self.attempt_limit(),
        };
        let mut cause = format!("no answer within {waited:.1?}");
        if self.pipeline.bytes > MIN_BYTES {
            let (bytes, timeout) = (self.pipeline.bytes, self.grant.timeout);
            let rate = bytes as f64 / waited.as_secs_f64() / 1000.0;
            cause += &format!(
                " to {bytes} bytes, which need a link of {rate:.0} KB/s at a session timeout of {timeout:?}"
            );
        }
        self.link_failed(cause, now);
    }

    fn give_up_session(&mut self, now: Instant) {
        if self.grant.is_announced {
            return self.expire(true, now);
        }
        // Between sessions there is nothing to expire, but no call may wait for ever.
        self.queue
            .fail_all(&Fault::unsent(ErrorKind::ConnectionLoss, "no server has granted a new session yet"));
        self.liveness.served = now;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::sync::oneshot;

    use super::*;
    use crate::Host;
    use crate::session::{Action, Command, Config};
    use crate::state::StateCell;

    /// A sweep visits every waiting call, so their number decides whether there is time left to reconnect.
    #[test]
    fn the_deadlines_of_many_waiting_calls_take_few_sweeps_and_come_after_an_attempt() {
        const CALLS: u32 = 600_000;
        let start = Instant::now();
        let config = Config { wait_for_server: Duration::from_secs(60), ..Config::default() };
        let state_cell = Arc::new(StateCell::new(start));
        let mut session =
            Session::new(config, vec![Host::new("peer", 1)], state_cell, oneshot::channel().0, 0, start);
        let mut answers = Vec::new();
        for number in 0..CALLS {
            let (reply, answer) = oneshot::channel();
            let deadline = Some(start + Duration::from_micros(10) * number);
            let call = Call::new(OpCode::GET_DATA, Default::default(), Role::Plain);
            session.command(Command::Call(Call { reply: Some(reply), deadline, ..call }), start);
            answers.push(answer);
        }
        let (mut now, mut visits, mut attempts) = (start, 0, 0);
        while !session.queue.calls.is_empty() {
            while let Some(action) = session.next_action() {
                if let Action::Resolve(_) = action {
                    attempts += 1;
                    session.resolved(Err("down".into()), now);
                }
            }
            now = session.deadline().unwrap().max(now);
            let waiting = session.queue.calls.len();
            session.tick(now);
            visits += if session.queue.calls.len() < waiting { waiting } else { 0 };
        }
        assert!(attempts > 3 && visits < 60 * CALLS as usize, "{attempts} attempts, {visits} visits");
        assert!(now - start < Duration::from_millis(6100));
    }
}
