//! The reads that a cache still owes, and the callers who wait for them.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::task::{Context, Poll};

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::read::{Cause, Job, Part};

/// The jobs of one session.
#[derive(Default)]
pub(super) struct PendingReads {
    jobs: VecDeque<Job>,
    /// The queued jobs that came from events, which further events need not repeat.
    dirty: HashSet<(Part, String)>,
    /// How many jobs of each cause are queued or being read.
    open: BTreeMap<Cause, usize>,
}

impl PendingReads {
    pub fn mark_dirty(&mut self, part: Part, path: String, now: Instant) {
        if self.dirty.insert((part, path.clone())) {
            self.queue(part, path, Cause::Event(now));
        }
    }

    pub fn queue(&mut self, part: Part, path: String, cause: Cause) {
        let job = self.open(part, path, cause);
        self.jobs.push_back(job);
    }

    /// A job that is open, and not queued.
    pub fn open(&mut self, part: Part, path: String, cause: Cause) -> Job {
        *self.open.entry(cause).or_default() += 1;
        Job { part, path, cause, is_first_watch: false }
    }

    /// The next job, which stays open until it is [closed](Self::close).
    pub fn take(&mut self) -> Option<Job> {
        let mut job = self.jobs.pop_front()?;
        let key = (job.part, job.path);
        self.dirty.remove(&key);
        job.path = key.1;
        Some(job)
    }

    /// Makes a job that was taken and not read the next.
    pub fn put_back(&mut self, job: Job) {
        self.jobs.push_front(job);
    }

    pub fn close(&mut self, cause: Cause) {
        match self.open.get_mut(&cause) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.open.remove(&cause),
        }
    }

    pub fn is_in_pass(&self) -> bool {
        self.open.contains_key(&Cause::Pass)
    }

    /// When the oldest event came whose reads are not done.
    pub fn behind_since(&self) -> Option<Instant> {
        self.open.keys().find_map(|cause| match cause {
            Cause::Pass => None,
            Cause::Event(time) => Some(*time),
        })
    }

    /// How many nodes wait to be read for an event.
    pub fn backlog(&self) -> usize {
        self.dirty.len()
    }

    /// Drops the queued jobs that came from events.
    pub fn drop_backlog(&mut self) {
        self.dirty.clear();
        for job in std::mem::take(&mut self.jobs) {
            match job.cause {
                Cause::Pass => self.jobs.push_back(job),
                cause => self.close(cause),
            }
        }
    }

    /// Gives back the memory of a long queue.
    pub fn shrink(&mut self) {
        self.jobs.shrink_to(256);
        self.dirty.shrink_to(256);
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
