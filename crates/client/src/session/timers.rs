//! Everything that happens because time has passed.

use std::time::{Duration, Instant};

use znode_proto::{OpCode, xid};

use super::lease::{Reach, heartbeat_interval};
use super::support::Known;
use super::{Call, MIN_BYTES, Phase, Purpose, Role, Session};
use crate::error::{ErrorKind, Fault, Outcome};

/// Deadlines of calls that are this close together are handled in one sweep.
const SWEEP_INTERVAL: Duration = Duration::from_millis(2);
/// And this much more for each call that waits, which is several times what a sweep takes. So sweeps leave time for
/// all else.
const SWEEP_INTERVAL_PER_CALL: Duration = Duration::from_nanos(200);

impl Session {
    /// How long a connection may leave requests unanswered. The last third of the session timeout is left for
    /// finding another server.
    pub(super) fn patience(&self) -> Duration {
        self.timeout / 3 * 2
    }

    /// When the connection stops counting as alive.
    pub(super) fn silence_limit(&self) -> Instant {
        self.unless_flowing(self.confirmed + self.patience())
    }

    /// Puts a limit off for as long as replies keep coming in. A server reads pings while it sends those.
    fn unless_flowing(&self, limit: Instant) -> Instant {
        self.link.flowed.map_or(limit, |flowed| limit.max(flowed + self.timeout / 6))
    }

    fn ping_time(&self) -> Option<Instant> {
        let interval = if self.has_holders() { heartbeat_interval(self.timeout) } else { self.timeout / 4 };
        (self.phase == Phase::Ready && !self.link.close_sent).then(|| self.last_sent + interval)
    }

    /// It goes ahead of the queue, whatever holds that up.
    fn ping(&mut self, now: Instant) {
        self.link.input.shrink();
        self.write(xid::PING, OpCode::PING, &(), now);
        self.link.pings.push_back(now);
    }

    /// When to send the next step of a heartbeat, and how far that must reach.
    fn next_heartbeat(&self) -> Option<(Instant, Reach)> {
        let step = self.lease.next_step(self.timeout)?;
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
            .map(|sent| self.unless_flowing(sent + self.timeout / 3))
    }

    /// When to tell the holders that the lease has ended.
    fn lease_end(&self) -> Option<Instant> {
        if self.has_holders() { self.board.read(|published| published.lease_end) } else { None }
    }

    /// When to stop waiting for any server. The half beyond the timeout covers the time since the last
    /// ping, and a leader election.
    fn presumed_expiry(&self) -> Option<Instant> {
        let is_cut_off =
            !matches!(self.phase, Phase::Ready | Phase::Restoring(_)) && self.first_connect.is_none();
        is_cut_off.then(|| self.served + self.timeout / 2 * 3)
    }

    /// How long one attempt may take, from the lookup to the probe's answer.
    fn attempt_limit(&self) -> Duration {
        match self.dialer.candidates() {
            // An explanation is not worth much of the session's time.
            _ if self.next_purpose == Some(Purpose::Describe) => self.timeout / 10,
            _ if !self.announced => self.config.connect_timeout,
            0 | 1 => self.timeout / 3 * 2,
            // One silent server must leave time for a healthy one.
            candidates => self.timeout / candidates.clamp(3, 5) as u32,
        }
    }

    fn phase_deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Waiting(until) => Some(until),
            Phase::Ready | Phase::Restoring(_) => Some(self.silence_limit()),
            Phase::Ended => None,
            _ => self.attempt_started.checked_add(self.attempt_limit()),
        }
    }

    /// While redialling, users still see the state as connected, which must end at the silence limit.
    fn redial_limit(&self) -> Option<Instant> {
        let is_silent = self.phase != Phase::Ready && self.board.read(|now| now.status.state.is_connected());
        is_silent.then(|| self.silence_limit())
    }

    fn first_connect_deadline(&self) -> Option<Instant> {
        let wait = self.config.wait_for_server;
        self.started.checked_add(wait).filter(|_| self.first_connect.is_some() && !wait.is_zero())
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        if self.is_ended() {
            return None;
        }
        [
            self.phase_deadline(),
            self.lease_end(),
            self.heartbeat_limit(),
            self.next_heartbeat().map(|(time, _)| time),
            self.ping_time(),
            self.presumed_expiry(),
            self.redial_limit(),
            self.first_connect_deadline(),
            self.call_deadline,
            self.leaving.as_ref().map(|leaving| leaving.deadline),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Does what is due. Call it until the [`deadline`](Self::deadline) is in the future.
    pub fn tick(&mut self, now: Instant) {
        let is_due = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);
        if self.is_ended() {
        } else if is_due(self.lease_end()) {
            self.board.publish(|published| published.lease_end = None);
        } else if is_due(self.redial_limit()) {
            self.publish_disconnected();
        } else if is_due(self.leaving.as_ref().map(|leaving| leaving.deadline)) {
            self.could_not_leave();
        } else if is_due(self.first_connect_deadline()) {
            if self.dialer.failures().is_empty() {
                if matches!(self.phase, Phase::Waiting(_)) {
                    // The wait was over before the first attempt, and the error must name a server.
                    return self.try_next(now);
                }
                self.dialer.failed(format!("no answer within {:?}", self.config.wait_for_server));
            }
            self.give_up_connecting();
        } else if is_due(self.presumed_expiry()) {
            self.give_up_session(now);
        } else if is_due(self.phase_deadline()) {
            self.phase_timed_out(now);
        } else if is_due(self.heartbeat_limit()) {
            self.link_failed("the server gets no answer from the ensemble".into(), now);
        } else if let Some((_, reach)) = self.next_heartbeat().filter(|(time, _)| *time <= now) {
            self.lease.heartbeat = Some(now);
            self.send_upkeep(Call::round_trip(reach, Role::Heartbeat), now);
        } else if is_due(self.ping_time()) {
            self.ping(now);
        } else if is_due(self.call_deadline) {
            self.time_out_calls(now);
        }
    }

    fn phase_timed_out(&mut self, now: Instant) {
        let waited = match self.phase {
            Phase::Waiting(_) => return self.try_next(now),
            Phase::Ready | Phase::Restoring(_) => self.patience(),
            _ => self.attempt_limit(),
        };
        let mut cause = format!("no answer within {waited:.1?}");
        if self.pipeline.bytes > MIN_BYTES {
            let (bytes, timeout) = (self.pipeline.bytes, self.timeout);
            let rate = bytes as f64 / waited.as_secs_f64() / 1000.0;
            cause += &format!(
                " to {bytes} bytes, which need a link of {rate:.0} KB/s at a session timeout of {timeout:?}"
            );
        }
        self.link_failed(cause, now);
    }

    fn give_up_session(&mut self, now: Instant) {
        if self.announced {
            return self.expire(true, now);
        }
        // Between sessions there is nothing to expire, but no call may wait for ever.
        self.fail_queue(&Fault::unsent(ErrorKind::ConnectionLoss, "no server has granted a new session yet"));
        self.served = now;
    }

    #[inline]
    pub(super) fn note_deadline(&mut self, deadline: Option<Instant>) {
        if let Some(deadline) = deadline {
            self.call_deadline = Some(self.call_deadline.map_or(deadline, |known| known.min(deadline)));
        }
    }

    fn time_out_calls(&mut self, now: Instant) {
        let timeout = Fault::new(ErrorKind::Timeout, Outcome::Unknown);
        for call in self.pipeline.calls.iter_mut().filter(|call| call.is_late(now)) {
            call.answer(Err(timeout.clone()));
        }
        self.queue.retain_mut(|call| {
            let is_late = call.is_late(now);
            if is_late {
                call.fail_queued(&timeout);
            }
            !is_late
        });
        let next =
            self.pipeline.calls.iter().chain(&self.queue).filter_map(|call: &Call| call.deadline).min();
        let calls = u32::try_from(self.queue.len()).unwrap_or(u32::MAX);
        self.call_deadline =
            next.map(|next| next.max(now + SWEEP_INTERVAL + SWEEP_INTERVAL_PER_CALL * calls));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::sync::oneshot;

    use super::*;
    use crate::Host;
    use crate::session::{Action, Command, Config};
    use crate::state::Board;

    /// A sweep visits every waiting call, so their number decides whether there is time left to reconnect.
    #[test]
    fn the_deadlines_of_many_waiting_calls_take_few_sweeps_and_come_after_an_attempt() {
        const CALLS: u32 = 600_000;
        let start = Instant::now();
        let config = Config { wait_for_server: Duration::from_secs(60), ..Config::default() };
        let board = Arc::new(Board::new(start));
        let mut session =
            Session::new(config, vec![Host::new("peer", 1)], board, oneshot::channel().0, 0, start);
        let mut answers = Vec::new();
        for number in 0..CALLS {
            let (reply, answer) = oneshot::channel();
            let deadline = Some(start + Duration::from_micros(10) * number);
            let call = Call::new(OpCode::GET_DATA, Default::default(), Role::Plain);
            session.command(Command::Call(Call { reply: Some(reply), deadline, ..call }), start);
            answers.push(answer);
        }
        let (mut now, mut visits, mut attempts) = (start, 0, 0);
        while !session.queue.is_empty() {
            while let Some(action) = session.next_action() {
                if let Action::Resolve(_) = action {
                    attempts += 1;
                    session.resolved(Err("down".into()), now);
                }
            }
            now = session.deadline().unwrap().max(now);
            let waiting = session.queue.len();
            session.tick(now);
            visits += if session.queue.len() < waiting { waiting } else { 0 };
        }
        assert!(attempts > 3 && visits < 60 * CALLS as usize, "{attempts} attempts, {visits} visits");
        assert!(now - start < Duration::from_millis(6100));
    }
}
