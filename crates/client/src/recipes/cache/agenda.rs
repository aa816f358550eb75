//! The reads that a cache still owes, and the callers who wait for them.

use std::collections::{HashSet, VecDeque};
use std::task::{Context, Poll};

use tokio::sync::{mpsc, oneshot};

use super::read::{Job, Part};

/// The jobs of one session.
#[derive(Default)]
pub(super) struct Agenda {
    jobs: VecDeque<Job>,
    /// The queued jobs that came from events, which further events need not repeat.
    dirty: HashSet<(Part, String)>,
    /// How many jobs of a pass are queued or in flight.
    left_of_pass: usize,
}

impl Agenda {
    pub fn mark_dirty(&mut self, part: Part, path: String) {
        if self.dirty.insert((part, path.clone())) {
            self.queue(part, path, false);
        }
    }

    pub fn queue(&mut self, part: Part, path: String, in_pass: bool) {
        self.left_of_pass += usize::from(in_pass);
        self.jobs.push_back(Job { part, path, in_pass });
    }

    /// The next job, which stays open until it is [closed](Self::close).
    pub fn take(&mut self) -> Option<Job> {
        let Job { part, path, in_pass } = self.jobs.pop_front()?;
        let key = (part, path);
        self.dirty.remove(&key);
        Some(Job { part, path: key.1, in_pass })
    }

    pub fn close(&mut self, in_pass: bool) {
        self.left_of_pass -= usize::from(in_pass);
    }

    pub fn is_in_pass(&self) -> bool {
        self.left_of_pass > 0
    }

    pub fn shrink_to(&mut self, jobs: usize) {
        self.jobs.shrink_to(jobs);
        self.dirty.shrink_to(jobs);
    }
}

/// The callers of `sync`, who outlast a session.
pub(super) struct Syncs {
    requests: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    /// Those who asked before the pass that is under way began.
    waiters: Vec<oneshot::Sender<()>>,
}

impl Syncs {
    pub fn new(requests: mpsc::UnboundedReceiver<oneshot::Sender<()>>) -> Self {
        Syncs { requests, waiters: Vec::new() }
    }

    /// Has new callers wait for the next pass, and returns whether anyone does.
    pub fn admit(&mut self, cx: &mut Context<'_>) -> bool {
        while let Poll::Ready(Some(request)) = self.requests.poll_recv(cx) {
            self.waiters.push(request);
        }
        !self.waiters.is_empty()
    }

    /// A pass has ended.
    pub fn release(&mut self) {
        self.waiters.drain(..).for_each(|waiter| _ = waiter.send(()));
    }
}
