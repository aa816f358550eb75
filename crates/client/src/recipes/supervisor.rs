//! Runs a task for as long as a lock is held, term after term.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;

use super::Guard;
use super::deadline::within;
use super::support::{clean_up, race, remove};
use super::wait_queue::{Acquire, WaitQueue};
use crate::retry::Backoff;
use crate::task::pause;
use crate::{Op, OpResult, Result, Stat, State, ToData};

/// How long a release is waited for. It then goes on in the background.
const RELEASE_TIME: Duration = Duration::from_secs(2);

/// A signal that is given by dropping its sender.
#[derive(Clone, Debug)]
pub(super) struct Signal(watch::Receiver<()>);

impl Signal {
    pub fn new() -> (watch::Sender<()>, Signal) {
        let (sender, receiver) = watch::channel(());
        (sender, Signal(receiver))
    }

    fn is_given(&self) -> bool {
        self.0.has_changed().is_err()
    }

    async fn given(&self) {
        _ = self.0.clone().changed().await;
    }
}

/// What a supervised task has: the lead, or a shard. Clones are cheap, and are of no use once the term is over.
#[derive(Clone, Debug)]
pub struct Term {
    guard: Arc<Guard>,
    stop: Signal,
    end: Signal,
}

impl Term {
    /// The [fencing token](Guard::token).
    pub fn token(&self) -> i64 {
        self.guard.token()
    }

    /// Whether nobody else can have it now. The task runs only while that is so; what it has spawned must ask.
    pub fn is_held(&self) -> bool {
        !self.end.is_given() && self.guard.is_held()
    }

    /// Whether the task should finish, for a shutdown or because its shard moves.
    pub fn is_stopping(&self) -> bool {
        self.stop.is_given() || self.end.is_given()
    }

    /// Waits until the task should finish. It then has the [time to drain](super::LockOptions::drain).
    pub async fn stopping(&self) {
        race(self.stop.given(), self.end.given()).await;
    }

    /// Sleeps, and returns whether the task should go on. It ends early if not.
    pub async fn sleep(&self, time: Duration) -> bool {
        race(self.stopping().map(|()| false), pause(self.guard.ticket.session(), time).map(|()| true)).await
    }

    /// The fence for a write of your own: see [`Guard::check`].
    pub fn check(&self) -> Op {
        self.guard.check()
    }

    /// A fenced multi: see [`Guard::multi`].
    pub async fn multi(&self, ops: &[Op]) -> Result<Vec<OpResult>> {
        self.guard.multi(ops).await
    }

    /// A fenced write: see [`Guard::set`].
    pub async fn set(&self, path: &str, data: impl ToData) -> Result<Stat> {
        self.guard.set(path, data).await
    }
}

/// Ends the term when it is dropped, even if the task has left clones of it behind.
struct Holding {
    term: Term,
    alive: Option<watch::Sender<()>>,
}

impl Holding {
    fn new(guard: Guard, stop: &Signal) -> Holding {
        let (alive, end) = Signal::new();
        Holding { term: Term { guard: guard.into(), stop: stop.clone(), end }, alive: Some(alive) }
    }

    /// Waits for the node to go. Without that, a program could exit first.
    async fn release(mut self) {
        self.alive = None;
        let ticket = &self.term.guard.ticket;
        if within(ticket.session(), RELEASE_TIME, remove(ticket.session(), ticket.path())).await.is_some() {
            Arc::get_mut(&mut self.term.guard).into_iter().for_each(|guard| guard.ticket.forget());
        }
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.alive = None;
        if Arc::strong_count(&self.term.guard) > 1 {
            let (session, node) =
                (self.term.guard.ticket.session().clone(), self.term.guard.path().to_owned());
            clean_up(&session.clone(), async move { remove(&session, &node).await });
        }
    }
}

pub(super) struct Supervisor {
    pub queue: WaitQueue,
    pub stop: Signal,
    /// Whether a task that ends starts again in the same term. If not, another party gets its turn.
    pub keeps_term: bool,
}

impl Supervisor {
    /// Returns after the signal, or with what keeps it from acquiring.
    pub async fn run<F, E>(self, task: impl Fn(Term) -> F) -> Result<()>
    where
        F: Future<Output = Result<(), E>>,
        E: Display,
    {
        let WaitQueue { client, options, .. } = &self.queue;
        let mut backoff = Backoff::default();
        loop {
            let acquire = async {
                backoff.wait(client).await;
                Some(Box::pin(self.queue.acquire()).await)
            };
            let Some(guard) = race(self.stop.given().map(|()| None), acquire).await else { return Ok(()) };
            let holding = match guard {
                // A server that has lost its quorum refuses to line it up.
                Err(error) if error.is_transient() => continue,
                guard => Holding::new(guard?, &self.stop),
            };
            race(
                Box::pin(self.serve(&holding.term, &task)),
                self.stop.given().then(|()| pause(client, options.drain)),
            )
            .await;
            holding.release().await;
        }
    }

    async fn serve<F, E>(&self, term: &Term, task: &impl Fn(Term) -> F)
    where
        F: Future<Output = Result<(), E>>,
        E: Display,
    {
        let (client, mut backoff) = (&self.queue.client, Backoff::default());
        while !term.is_stopping() {
            let reconnects = client.stats().reconnects;
            let report = |error: E| {
                tracing::warn!(
                    error = format!("{error:#}"),
                    path = self.queue.path,
                    "a supervised task has failed"
                )
            };
            let run = async { task(term.clone()).await.map_err(report) };
            let Some(result) = term.guard.supervise(run).await else { return };
            // A failure that came with a lost connection says nothing against this party.
            let was_cut_off = client.state() != State::Connected || client.stats().reconnects != reconnects;
            if !(self.keeps_term || (result.is_err() && was_cut_off)) {
                return;
            }
            race(self.stop.given(), backoff.wait(client)).await;
        }
    }
}
