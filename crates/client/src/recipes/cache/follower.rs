//! Keeps a cache equal to the server's tree, for one session.
//!
//! An event never changes the cache. It only causes a read. Reads are made in rounds, one at a time, so a node
//! never goes back in time. Any change after a read causes another event, so the cache ends up right.
//!
//! A *pass* reads everything: at the start, after a gap, and for a sync, since a server withholds the events of a
//! node for as long as its ACL shuts the client out.

use std::collections::HashSet;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, Sleep, sleep_until};

use super::Shared;
use super::pending::{PendingReads, Syncs};
use super::read::{Answer, Armed, Cause, Job, Part, ROUND_BYTES, Reply, Round, read_merged, read_watching};
use super::store::Store;
use crate::tree::{Sampler, Want};
use crate::{
    Children, Client, Data, Error, ErrorKind, EventType, Notification, Result, StateStream, Watch,
    WatchStream, path,
};

/// How many reads a round has where each node has its own watches.
const WATCHING_ROUND: usize = 1024;
/// How many replies are applied before other tasks get a turn.
const APPLIED_AT_ONCE: usize = 1024;
/// A backlog of more nodes than this, and than the cache has, is dropped for a pass.
const MAX_BACKLOG: usize = 16_384;
/// The cache is stale while an event has waited for this share of the session timeout.
const MAX_LAG: u32 = 10;

pub(super) struct Follower<'a> {
    shared: &'a Shared,
    max_depth: usize,
    syncs: &'a mut Syncs,
    session: Client,
    states: StateStream,
    is_connected: bool,
    /// Without it, each node has one-shot watches.
    stream: Option<WatchStream>,
    watches: FuturesUnordered<Armed>,
    /// The paths that have a one-shot watch, or have asked for one: on their data, and on their children.
    watched: [HashSet<String>; 2],
    pending: PendingReads,
    /// During a round, that has the sampler.
    sampler: Option<Sampler>,
    round: Option<BoxFuture<'static, (Sampler, Round)>>,
    /// What the last round has read, and is yet to be applied.
    replies: Round,
    lag_timer: Pin<Box<Sleep>>,
    /// Whether there has been a gap that no pass has closed.
    has_gap: bool,
    /// Whether there has been a gap since the last pass began.
    owes_pass: bool,
}

impl<'a> Follower<'a> {
    /// `states` is older than `stream`, so it has every disconnect that the stream has.
    pub fn new(
        shared: &'a Shared,
        max_depth: usize,
        syncs: &'a mut Syncs,
        session: Client,
        states: StateStream,
        stream: Option<WatchStream>,
    ) -> Self {
        Follower {
            shared,
            max_depth,
            syncs,
            sampler: Some(Sampler::new(&session, if shared.keeps_data { Want::Data } else { Want::Stat })),
            session,
            states,
            is_connected: true,
            stream,
            watches: FuturesUnordered::new(),
            watched: Default::default(),
            pending: PendingReads::default(),
            round: None,
            replies: Default::default(),
            lag_timer: Box::pin(sleep_until(Instant::now())),
            has_gap: true,
            owes_pass: false,
        }
    }

    pub async fn run(mut self) -> Result<Infallible> {
        self.note_gap();
        self.start_pass();
        std::future::poll_fn(|cx| match self.step(cx) {
            Ok(()) => Poll::Pending,
            Err(error) => Poll::Ready(Err(error)),
        })
        .await
    }

    fn step(&mut self, cx: &mut Context<'_>) -> Result<()> {
        // Under tokio's budget a channel can seem empty, and being synced relies on having seen every gap.
        let events = std::future::poll_fn(|cx| Poll::Ready(self.take_events(cx)));
        if let Poll::Ready(Err(error)) = tokio::task::unconstrained(events).poll_unpin(cx) {
            return Err(error);
        }
        self.apply_replies(cx)?;
        let is_pass_over = !self.pending.is_in_pass();
        if is_pass_over && !self.owes_pass {
            self.has_gap = false;
        }
        self.report(cx);
        // A pass ends before the next begins, so that a run of gaps cannot start the same reads over and over.
        if is_pass_over {
            self.syncs.release();
            if self.syncs.admit(cx) || self.owes_pass {
                self.start_pass();
            }
        }
        self.run_round(cx);
        Ok(())
    }

    fn apply_replies(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if self.replies.is_applied() {
            return Ok(());
        }
        for _ in 0..APPLIED_AT_ONCE {
            let Some((job, reply)) = self.replies.take_next() else { break };
            let cause = job.cause;
            self.apply(&mut self.shared.write(), job, reply)?;
            self.pending.close(cause);
        }
        // More may be left, and a new watch has no waker until it is polled.
        cx.waker().wake_by_ref();
        Ok(())
    }

    /// Starts a round if it is time for one, and takes its replies when it ends.
    fn run_round(&mut self, cx: &mut Context<'_>) {
        if self.replies.is_applied()
            && let Some(sampler) = self.sampler.take()
        {
            self.replies = Default::default();
            self.start_round(sampler);
        }
        let Some(Poll::Ready((sampler, mut round))) = self.round.as_mut().map(|round| round.poll_unpin(cx))
        else {
            return;
        };
        while let Some(job) = round.unread.pop() {
            self.pending.put_back(job);
        }
        self.round = None;
        self.sampler = Some(sampler);
        self.replies = round;
        cx.waker().wake_by_ref();
    }

    fn take_events(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let now = Instant::now();
        // A gap is marked before the state says connected, so the states come first.
        while let Poll::Ready(status) = self.states.poll_next_unpin(cx) {
            let Some(status) = status.filter(|status| !status.state.is_ended()) else {
                let end = self.session.connected().now_or_never().and_then(Result::err);
                return Err(end.unwrap_or_else(|| Error::new(ErrorKind::SessionExpired, "it was replaced")));
            };
            let is_connected = status.state.is_connected();
            if !is_connected {
                self.shared.write().set_synced(false);
            } else if !self.is_connected && self.stream.is_none() {
                self.note_gap();
            }
            self.is_connected = is_connected;
        }
        while let Some(Poll::Ready(Some(item))) =
            self.stream.as_mut().map(|stream| stream.poll_next_unpin(cx))
        {
            match item? {
                Notification::Gap(_) => self.note_gap(),
                Notification::Event(event) if event.kind() == EventType::ChildrenChanged => {}
                Notification::Event(event)
                    if self.depth(event.path()) > self.max_depth || !self.shared.wants(event.path()) => {}
                Notification::Event(event) => {
                    self.pending.mark_dirty(Part::Data, event.path().to_owned(), now)
                }
            }
        }
        while let Poll::Ready(Some(fired)) = self.watches.poll_next_unpin(cx) {
            let (part, path) = fired?;
            self.watched[part.watch_index()].remove(&path);
            self.pending.mark_dirty(part, path, now);
        }
        if self.pending.backlog() > MAX_BACKLOG.max(self.shared.read().len()) {
            self.pending.drop_backlog();
            self.note_gap();
        }
        Ok(())
    }

    fn depth(&self, node: &str) -> usize {
        depth(node, &self.shared.path)
    }

    fn note_gap(&mut self) {
        self.shared.write().set_synced(false);
        self.has_gap = true;
        self.owes_pass = true;
    }

    fn start_pass(&mut self) {
        self.owes_pass = false;
        self.pending.queue(Part::Data, self.shared.path.clone(), Cause::Pass);
    }

    fn start_round(&mut self, mut sampler: Sampler) {
        let is_watching = self.stream.is_none();
        let len = if is_watching { WATCHING_ROUND } else { sampler.set_len(ROUND_BYTES) };
        let mut jobs = Vec::from_iter(std::iter::from_fn(|| self.pending.take()).take(len));
        if jobs.is_empty() {
            self.pending.shrink();
            self.sampler = Some(sampler);
            return;
        }
        for job in jobs.iter_mut().filter(|_| is_watching) {
            job.is_first_watch = self.watched[job.part.watch_index()].insert(job.path.clone());
        }
        let (session, top, max_depth) = (self.session.clone(), self.shared.path.clone(), self.max_depth);
        self.round = Some(Box::pin(async move {
            let round = if is_watching {
                read_watching(&session, jobs).await
            } else {
                read_merged(&session, &mut sampler, jobs, |node| depth(node, &top) >= max_depth).await
            };
            (sampler, round)
        }));
    }

    fn apply(&mut self, store: &mut Store, job: Job, result: Reply) -> Result<()> {
        let Job { part, path, cause, is_first_watch } = job;
        let in_pass = cause == Cause::Pass;
        let is_top = path == self.shared.path;
        let (answer, watch) = match result {
            Ok((answer, watch)) => (Ok(answer), watch),
            Err(error) => (Err(error), None),
        };
        if is_first_watch {
            self.arm(part, &path, watch);
        }
        match answer {
            // The parent is yet to be read, and its children will be listed then. Or it has been made again since.
            Ok(Answer::Data(_, stat))
                if !is_top
                    && path::parent(&path)
                        .and_then(|up| store.get(up))
                        .is_none_or(|up| up.stat().czxid > stat.czxid) => {}
            Ok(Answer::Data(data, stat)) => {
                let is_new = store.put(&path, &if self.shared.keeps_data { data } else { Data::NULL }, stat);
                if self.depth(&path) >= self.max_depth {
                    return Ok(());
                }
                let lacks_watch = self.stream.is_none() && (in_pass || !self.watched[1].contains(&path));
                if stat.num_children == 0 && !is_new {
                    self.compare(store, &path, Children::new(), cause);
                }
                if lacks_watch || (stat.num_children > 0 && (is_new || in_pass)) {
                    self.follow_up(Part::Children, path, cause);
                }
            }
            Ok(Answer::Children(_)) if store.get(&path).is_none() => {}
            Ok(Answer::Children(names)) => self.compare(store, &path, names, cause),
            Ok(Answer::Exists(true)) => self.pending.queue(Part::Data, path, cause),
            Ok(Answer::Exists(false)) => {}
            Err(error) if error.kind() == ErrorKind::NoNode => {
                store.remove(&path);
                if is_top && self.stream.is_none() && (in_pass || !self.watched[0].contains(&path)) {
                    self.pending.queue(Part::Existence, path, cause);
                }
            }
            Err(error) if error.kind() == ErrorKind::NoAuth && !is_top => {
                tracing::debug!(%error, "leaving a node out of a cache");
                store.remove(&path);
                store.unreadable.insert(path, error);
            }
            Err(error) if error.is_transient() => self.pending.queue(part, path, cause),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Has a read made in a later round, unless this one has made it.
    fn follow_up(&mut self, part: Part, path: String, cause: Cause) {
        let key = (part, path);
        match self.replies.ahead.remove(&key) {
            Some(reply) => self.replies.listings.push_back((self.pending.open(part, key.1, cause), reply)),
            None => self.pending.queue(part, key.1, cause),
        }
    }

    /// Keeps the watch that a read has set, if it has.
    fn arm(&mut self, part: Part, node: &str, watch: Option<Watch>) {
        let part = if part == Part::Existence { Part::Data } else { part };
        match watch {
            Some(watch) => self.watches.push(Armed(part, watch)),
            None => _ = self.watched[part.watch_index()].remove(node),
        }
    }

    /// Drops the children that a listing lacks, and reads the new ones; in a pass, all.
    fn compare(&mut self, store: &mut Store, parent: &str, mut names: Children, cause: Cause) {
        names.sort();
        store.forget_unlisted(parent, &names);
        let mut cached = store.children(parent).into_iter().peekable();
        for name in &names {
            while let Some(gone) = cached.next_if(|child| child.name() < name) {
                store.remove(gone.path());
            }
            if cached.next_if(|child| child.name() == name).is_none() || cause == Cause::Pass {
                let child = path::join(parent, name);
                if self.shared.wants(&child) {
                    self.follow_up(Part::Data, child, cause);
                }
            }
        }
        cached.for_each(|gone| store.remove(gone.path()));
    }

    /// Tells users whether the cache is stale.
    fn report(&mut self, cx: &mut Context<'_>) {
        let late_at =
            self.pending.behind_since().map(|since| since + self.session.session_timeout() / MAX_LAG);
        let is_behind = late_at.is_some_and(|late_at| late_at <= Instant::now());
        if let Some(late_at) = late_at.filter(|_| !is_behind) {
            self.lag_timer.as_mut().reset(late_at);
            _ = self.lag_timer.poll_unpin(cx);
        }
        let is_synced = self.is_connected && !self.has_gap && !is_behind;
        if self.shared.read().is_synced != is_synced {
            self.shared.write().set_synced(is_synced);
            self.shared.loaded.send_replace(());
        }
    }
}

fn depth(node: &str, top: &str) -> usize {
    match path::strip_root(node, top) {
        Some("/") | None => 0,
        Some(rest) => rest.bytes().filter(|byte| *byte == b'/').count(),
    }
}
