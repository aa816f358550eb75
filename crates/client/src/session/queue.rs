//! The calls that are not yet sent, and the deadlines of all calls.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{Call, Role};
use crate::error::{ErrorKind, Fault, Outcome};

/// A shorter queue is not swept for abandoned calls.
const MIN_SWEEP: usize = 1024;
/// Deadlines of calls that are this close together are handled in one sweep.
const SWEEP_INTERVAL: Duration = Duration::from_millis(2);
/// And this much more for each call that waits, which is several times what a sweep takes. So sweeps leave time for
/// all else.
const SWEEP_INTERVAL_PER_CALL: Duration = Duration::from_nanos(200);

#[derive(Default)]
pub(super) struct Queue {
    /// In the order in which they were made.
    pub calls: VecDeque<Call>,
    /// No call's deadline is before this, also of those that are in flight.
    pub deadline: Option<Instant>,
    /// The length after the last sweep for abandoned calls. The next comes at twice that.
    swept_len: usize,
}

impl Queue {
    #[inline]
    pub fn push(&mut self, call: Call) {
        if self.calls.len() >= MIN_SWEEP.max(2 * self.swept_len) {
            self.calls.retain(|call| !call.is_abandoned());
            self.swept_len = self.calls.len();
        }
        self.note_deadline(call.deadline);
        self.calls.push_back(call);
    }

    /// Puts `call` in the place that was granted, or gives that up. With no such place, it returns the call.
    pub fn fill(&mut self, call: Option<Call>) -> Option<Call> {
        let Some(at) = self.calls.iter().position(|call| matches!(call.role, Role::Granted)) else {
            return call;
        };
        match call {
            Some(call) => {
                self.note_deadline(call.deadline);
                self.calls[at] = call;
            }
            None => _ = self.calls.remove(at),
        }
        None
    }

    pub fn fail_all(&mut self, fault: &Fault) {
        self.calls.iter_mut().for_each(|call| call.fail_queued(fault));
        // A granted place stays until its owner fills it, so that no other can be taken for it.
        self.calls.retain(|call| matches!(call.role, Role::Granted) || call.is_upkeep());
    }

    #[inline]
    fn note_deadline(&mut self, deadline: Option<Instant>) {
        if let Some(deadline) = deadline {
            self.deadline = Some(self.deadline.map_or(deadline, |known| known.min(deadline)));
        }
    }

    /// Fails the calls that are late, here and among those in flight.
    pub fn time_out(&mut self, in_flight: &mut VecDeque<Call>, now: Instant) {
        let timeout = Fault::new(ErrorKind::Timeout, Outcome::Unknown);
        for call in in_flight.iter_mut().filter(|call| call.is_late(now)) {
            call.answer(Err(timeout.clone()));
        }
        self.calls.retain_mut(|call| {
            let is_late = call.is_late(now);
            if is_late {
                call.fail_queued(&timeout);
            }
            !is_late
        });
        let next = in_flight.iter().chain(&self.calls).filter_map(|call| call.deadline).min();
        let calls = u32::try_from(self.calls.len()).unwrap_or(u32::MAX);
        self.deadline = next.map(|next| next.max(now + SWEEP_INTERVAL + SWEEP_INTERVAL_PER_CALL * calls));
    }
}
