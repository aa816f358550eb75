//! How connections are lost and replaced, and how sessions end.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::oneshot;
use znode_proto::OpCode;

use super::dialer::Next;
use super::lease::Reach;
use super::merge::MergeSlot;
use super::support::Support;
use super::{Action, Call, Leaving, Link, Phase, Purpose, Reply, Session, Sink};
use crate::Host;
use crate::error::{Error, ErrorKind, Fault, Outcome};
use crate::state::State;

/// A read is given up after it was lost with this many connections: it may be what breaks them.
const MAX_LOSSES: u8 = 5;
/// The longest pause between rounds of attempts.
const MAX_BACKOFF: Duration = Duration::from_secs(2);
/// How many rounds a first connect gets when only its credentials were not to be had.
const CREDENTIAL_ROUNDS: u32 = 4;
/// How long a close waits with no reply coming in.
pub(crate) const LEAVE_PATIENCE: Duration = Duration::from_secs(5);

impl Leaving {
    pub(super) fn extend(&mut self, now: Instant) {
        self.deadline = now + LEAVE_PATIENCE;
    }
}

impl Session {
    /// Starts the next attempt or, after a whole round has failed, the pause before the next round.
    pub(super) fn try_next(&mut self, now: Instant) {
        self.support = Support::default();
        self.attempts.next_server();
        let action = match self.dialer.next() {
            Next::Resolve(host) => Action::Resolve(host),
            Next::Dial(target) => Action::Dial(target),
            Next::RoundOver => return self.round_failed(now),
        };
        self.start_attempt(action, now);
    }

    fn start_attempt(&mut self, action: Action, now: Instant) {
        self.phase = Phase::Dialing;
        self.attempts.started = now;
        self.actions.push_back(action);
    }

    /// Goes on after a connection that worked.
    fn pause(&mut self, now: Instant) {
        let lifetime = now.saturating_duration_since(self.attempts.started);
        self.phase = Phase::Waiting(now + self.dialer.pause_after(lifetime));
    }

    fn round_failed(&mut self, now: Instant) {
        let rounds = self.dialer.failed_rounds();
        let may_recover =
            std::mem::take(&mut self.attempts.lacked_credentials) && rounds + 1 < CREDENTIAL_ROUNDS;
        if self.attempts.first_connect.is_some() && self.config.wait_for_server.is_zero() && !may_recover {
            return self.give_up_connecting();
        }
        if self.leaving.is_some() {
            return self.could_not_leave();
        }
        if rounds == 0 || rounds.is_power_of_two() {
            let error = Error::connect_failed(self.dialer.failures());
            tracing::warn!(rounds = rounds.saturating_add(1), "{error}");
        }
        // With a session at stake, several rounds must fit in what is left of it.
        let cap =
            if self.grant.is_announced { MAX_BACKOFF.min(self.grant.timeout / 10) } else { MAX_BACKOFF };
        self.phase = Phase::Waiting(now + self.dialer.back_off(cap));
    }

    pub(super) fn give_up_connecting(&mut self) {
        self.attempts.report(|| Err(Error::connect_failed(self.dialer.failures())));
        self.end(State::Closed, Fault::new(ErrorKind::Closed, Outcome::NotSent));
    }

    /// The peer ended the connection, in an orderly way or with a reset.
    pub fn link_closed(&mut self, now: Instant) {
        match self.phase {
            Phase::Greeting if self.should_ask_why() => return self.redial_for(Purpose::Describe, now),
            Phase::Greeting => return self.link_failed(self.possible_refusals().into(), now),
            Phase::Describing => return self.described(now),
            Phase::Probing(OpCode::MULTI_READ) => {
                // A server may hang up on an unknown opcode without a word, so it gets a few more tries.
                self.attempts.broken_probes = self.attempts.broken_probes.saturating_add(1);
                return self.redial(now);
            }
            Phase::Sasl if !self.attempts.server_answers_bad_logins => return self.login_broken(now),
            Phase::Restoring(_) => {
                self.attempts.broken_restores = self.attempts.broken_restores.saturating_add(1)
            }
            _ => {}
        }
        self.link_failed("the server closed the connection".into(), now);
    }

    /// The connection, or the attempt at one, has failed.
    pub fn link_failed(&mut self, cause: String, now: Instant) {
        match self.phase {
            Phase::Waiting(_) | Phase::Ended => {}
            Phase::Ready => {
                tracing::warn!(server = self.dialer.describe(), cause, "connection lost");
                self.publish_disconnected();
                self.drop_link(&cause);
                self.pause(now);
            }
            _ => {
                tracing::debug!(server = self.dialer.describe(), cause, "attempt failed");
                self.publish_disconnected();
                self.drop_link(&cause);
                self.dialer.failed(cause);
                self.try_next(now);
            }
        }
    }

    /// Connects again to a server that hung up over one request, keeping what was learnt of it. Users
    /// hear nothing, as the session is as safe as before, unless this attempt fails.
    pub(super) fn redial(&mut self, now: Instant) {
        self.drop_link("the server hung up over another request");
        match self.dialer.target() {
            Some(target) => self.start_attempt(Action::Dial(target), now),
            None => self.try_next(now),
        }
    }

    /// Connects to the same server again, for another purpose.
    pub(super) fn redial_for(&mut self, purpose: Purpose, now: Instant) {
        self.attempts.next_purpose = Some(purpose);
        self.redial(now);
    }

    /// The abandoned session is over, and the server in hand can grant the next.
    pub(super) fn closed_abandoned(&mut self, now: Instant) {
        self.recovery.abandoned = None;
        self.redial_for(Purpose::Serve, now);
    }

    /// Leaves a working connection, on which nothing is in flight, for the next host.
    pub(super) fn move_on(&mut self, now: Instant) {
        tracing::info!(from = self.dialer.describe(), "moving to another server");
        self.publish_disconnected();
        self.drop_link("the client moved to another server");
        self.try_next(now);
    }

    /// Takes the result of [`Action::SeekWritable`].
    pub fn found_writable(&mut self, host: &Host) {
        self.dialer.prefer(host);
        self.link.moving = true;
    }

    pub(super) fn set_hosts(&mut self, hosts: Vec<Host>) {
        self.state_cell.publish(|published| published.hosts.clone_from(&hosts));
        let moves = self.dialer.set_hosts(hosts);
        if !matches!(self.phase, Phase::Waiting(_)) {
            self.link.moving |= moves;
        }
        if self.phase == Phase::Ready && self.link.read_only {
            self.actions.push_back(Action::SeekWritable(self.dialer.hosts().to_vec()));
        }
    }

    pub(super) fn publish_disconnected(&mut self) {
        self.state_cell.publish(|published| {
            published.server = None;
            if published.status.state.is_connected() {
                published.status.state = State::Disconnected;
            }
        });
    }

    /// Ends the connection. Reads go back in the queue, unless a write was sent after them: done again,
    /// they could see that write.
    fn drop_link(&mut self, cause: &str) {
        let lost = Fault::new(ErrorKind::ConnectionLoss, Outcome::Unknown).because(cause);
        let mut is_before_write = false;
        for mut call in self.hang_up().rev() {
            is_before_write |= call.op.is_write();
            call.losses += 1;
            call.merge_slot = MergeSlot::default();
            if is_before_write || call.losses >= MAX_LOSSES {
                call.answer(Err(lost.clone()));
            } else if !call.is_abandoned() {
                self.queue.calls.push_front(call);
            }
        }
    }

    /// Forgets all that belongs to the connection, and returns the users' calls that were in flight.
    fn hang_up(&mut self) -> impl DoubleEndedIterator<Item = Call> + use<> {
        if self.phase == Phase::Ready {
            self.liveness.served = self.silence_limit() - self.patience();
        }
        self.actions.clear();
        self.actions.push_back(Action::HangUp);
        self.link = Link::default();
        self.registry.disconnected();
        self.queue.calls.retain(|call| !call.is_upkeep());
        // A sync would not do: a leader answers its own clients' without waiting for what others have forwarded.
        if self.pipeline.calls.iter().any(|call| call.op.is_write() && !call.is_upkeep()) {
            self.recovery.catch_up = Some(Reach::Quorum);
        }
        self.pipeline.take().into_iter().filter(|call| !call.is_upkeep())
    }

    /// Ends the connection, and fails every call.
    fn fail_calls(&mut self, fault: &Fault) {
        for mut call in self.hang_up() {
            call.answer(Err(fault.with_outcome(Outcome::Unknown)));
        }
        self.queue.fail_all(fault);
    }

    /// The session is over: by the server's word, or `presumed` from its silence.
    pub(super) fn expire(&mut self, presumed: bool, now: Instant) {
        let mut fault = Fault::new(ErrorKind::SessionExpired, Outcome::NotSent);
        if presumed {
            fault = fault.because(self.with_failures("presumed, as no server took it up within its timeout"));
        } else if self.attempts.first_connect.is_some() {
            fault = fault.because("the session to resume is over, or its password is wrong");
        }
        let state = State::Expired { presumed };
        if let Some(leaving) = &self.leaving {
            // A close wants the session gone, and its reply may simply have been lost.
            let is_done = !presumed && !leaving.keep_session;
            return self.left(if is_done { Ok(()) } else { Err(fault) });
        }
        let was_asked_for = self.config.resume.take().is_some() && self.attempts.first_connect.is_some();
        if was_asked_for || (self.grant.is_announced && !self.config.renew) {
            return self.end(state, fault);
        }
        if self.grant.is_announced {
            tracing::warn!(session = %format_args!("{:#x}", self.grant.id), presumed, "session expired; starting a new one");
            self.publish_disconnected();
            self.state_cell.publish(|published| published.status.state = state);
            self.fail_calls(&fault);
            self.registry.end(&fault, |sink| !matches!(sink, Sink::Stream { renews: true, .. }));
            self.liveness.served = now;
            if let Some(ticket) = self.grant.ticket().filter(|_| presumed) {
                self.recovery.abandoned = Some(ticket);
            }
        } else {
            self.drop_link("the session expired");
            self.dialer.failed("the new session expired at once".into());
        }
        self.grant.forget();
        self.state_cell.last_zxid.store(0, Ordering::Relaxed);
        self.recovery.expect_new_session();
        self.pause(now);
    }

    /// Adds why each server has failed of late.
    fn with_failures(&self, what: &str) -> String {
        let failures = self.dialer.failures().into_iter();
        failures
            .fold(what.to_owned(), |text, failure| format!("{text}; {}: {}", failure.address, failure.cause))
    }

    pub(super) fn leave(&mut self, keep_session: bool, done: Option<oneshot::Sender<Reply>>, now: Instant) {
        let leaving = Leaving { keep_session, deadline: now + LEAVE_PATIENCE, waiters: Vec::new() };
        self.leaving.get_or_insert(leaving).waiters.extend(done);
        if !self.grant.is_announced || self.is_ended() {
            self.left(if keep_session {
                Err(Fault::new(ErrorKind::SessionExpired, Outcome::NotSent))
            } else {
                Ok(())
            });
        } else if matches!(self.phase, Phase::Waiting(_)) {
            self.phase = Phase::Waiting(now);
        }
    }

    pub(super) fn could_not_leave(&mut self) {
        let why = self.with_failures("no server closed the session, so it stays until it times out");
        self.left(Err(Fault::new(ErrorKind::ConnectionLoss, Outcome::Unknown).because(why)));
    }

    /// Takes the server's answer to a close.
    pub(super) fn closed(&mut self, reply: &Reply) {
        let refusal = match reply {
            Ok(_) if self.link.purpose == Purpose::ReadOnly => {
                Fault::new(ErrorKind::ReadOnly, Outcome::Refused)
            }
            Ok(_) => return self.left(Ok(())),
            Err(fault) => fault.clone(),
        };
        self.left(Err(refusal.because("the session stays until it times out")));
    }

    /// Finishes a close or a detach.
    pub(super) fn left(&mut self, result: Result<(), Fault>) {
        let waiters = self.leaving.take().map(|leaving| leaving.waiters);
        self.end(State::Closed, Fault::new(ErrorKind::Closed, Outcome::NotSent));
        for waiter in waiters.into_iter().flatten() {
            _ = waiter.send(result.clone().map(|()| Bytes::new()));
        }
    }

    /// Ends the client: every call, watch and waiter gets its final answer.
    pub fn end(&mut self, state: State, fault: Fault) {
        if self.is_ended() {
            return;
        }
        match state {
            State::Closed => tracing::debug!(session = %format_args!("{:#x}", self.grant.id), "closed"),
            _ => {
                tracing::warn!(session = %format_args!("{:#x}", self.grant.id), "{}", Error::from(fault.clone()))
            }
        }
        self.phase = Phase::Ended;
        self.state_cell.publish(|published| {
            published.status.state = state;
            published.server = None;
            published.end = Some(fault.clone());
        });
        self.fail_calls(&fault);
        self.queue.calls.clear();
        self.registry.end(&fault, |_| true);
        self.update_gauges();
        self.attempts.report(|| Err(fault.clone().into()));
        for waiter in self.leaving.take().into_iter().flat_map(|leaving| leaving.waiters) {
            _ = waiter.send(Err(fault.clone()));
        }
    }
}
