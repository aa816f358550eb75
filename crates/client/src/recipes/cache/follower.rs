//! Keeps a cache equal to the server's tree, for one session.
//!
//! An event never changes the cache. It only causes a read, and replies are applied in the order of their
//! requests, which is the order of the server's states. Any change after a read causes another event, so
//! the cache never goes back in time, and ends up right.
//!
//! A *pass* reads everything: at the start, after a gap, and for a sync, since a server withholds the events of a
//! node for as long as its ACL shuts the client out.

use std::collections::{HashSet, VecDeque};
use std::convert::Infallible;
use std::task::{Context, Poll};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::Shared;
use super::agenda::{Agenda, Syncs};
use super::read::{Answer, Armed, Flight, Job, Part, Reply};
use super::store::Store;
use crate::recipes::support::is_transient;
use crate::{
    Children, Client, Error, ErrorKind, EventType, Notification, Result, StateStream, Watch, WatchStream,
    path,
};

/// How many reads are in flight, and how many are applied before other tasks get a turn.
const WINDOW: usize = 256;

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
    agenda: Agenda,
    flights: VecDeque<Flight>,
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
            session,
            states,
            is_connected: true,
            stream,
            watches: FuturesUnordered::new(),
            watched: Default::default(),
            agenda: Agenda::default(),
            flights: VecDeque::new(),
            owes_pass: false,
        }
    }

    pub async fn run(mut self) -> Result<Infallible> {
        self.note_gap();
        self.start_pass();
        // Under tokio's budget a channel can seem empty, and being synced relies on having seen every gap.
        tokio::task::unconstrained(std::future::poll_fn(|cx| match self.step(cx) {
            Ok(()) => Poll::Pending,
            Err(error) => Poll::Ready(Err(error)),
        }))
        .await
    }

    fn step(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.take_events(cx)?;

        let mut applied = 0;
        while applied < WINDOW
            && self.flights.front_mut().is_some_and(|flight| flight.is_over(cx))
            && let Some(mut flight) = self.flights.pop_front()
            && let Some((job, reply)) = flight.take_reply()
        {
            let in_pass = job.in_pass;
            self.apply(&mut self.shared.write(), job, flight.is_first_watch, reply)?;
            self.agenda.close(in_pass);
            applied += 1;
        }
        // A pass ends before the next begins, so that a run of gaps cannot start the same reads over and over.
        if !self.agenda.is_in_pass() {
            self.report();
            if self.syncs.admit(cx) || self.owes_pass {
                self.start_pass();
            }
        }
        self.start_reads(cx);
        // A new watch has no waker until it is polled, and a new first read may be over already.
        let has_new_watches = applied > 0 && self.stream.is_none();
        if has_new_watches || self.flights.front_mut().is_some_and(|flight| flight.is_over(cx)) {
            cx.waker().wake_by_ref();
        }
        Ok(())
    }

    fn take_events(&mut self, cx: &mut Context<'_>) -> Result<()> {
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
                Notification::Event(event) if self.depth(event.path()) > self.max_depth => {}
                Notification::Event(event) => self.agenda.mark_dirty(Part::Data, event.path().to_owned()),
            }
        }
        while let Poll::Ready(Some(fired)) = self.watches.poll_next_unpin(cx) {
            let (part, path) = fired?;
            self.watched[part.watch_index()].remove(&path);
            self.agenda.mark_dirty(part, path);
        }
        Ok(())
    }

    fn depth(&self, node: &str) -> usize {
        match path::strip_root(node, &self.shared.path) {
            Some("/") | None => 0,
            Some(rest) => rest.bytes().filter(|byte| *byte == b'/').count(),
        }
    }

    fn note_gap(&mut self) {
        self.shared.write().set_synced(false);
        self.owes_pass = true;
    }

    fn start_pass(&mut self) {
        self.owes_pass = false;
        self.agenda.queue(Part::Data, self.shared.path.clone(), true);
    }

    fn start_reads(&mut self, cx: &mut Context<'_>) {
        while self.flights.len() < WINDOW
            && let Some(job) = self.agenda.take()
        {
            let is_first_watch =
                self.stream.is_none() && self.watched[job.part.watch_index()].insert(job.path.clone());
            // An event that is withheld still uses up the server's watch, so a pass sets each again.
            let is_watching = is_first_watch || (self.stream.is_none() && job.in_pass);
            self.flights.push_back(Flight::start(self.session.clone(), job, is_watching, is_first_watch, cx));
        }
        if self.flights.is_empty() {
            self.agenda.shrink_to(WINDOW);
        }
    }

    fn apply(&mut self, store: &mut Store, job: Job, is_first_watch: bool, result: Reply) -> Result<()> {
        let Job { part, path, in_pass } = job;
        let is_top = path == self.shared.path;
        let (answer, watch) = match result {
            Ok((answer, watch)) => (Ok(answer), watch),
            Err(error) => (Err(error), None),
        };
        if is_first_watch {
            self.arm(part, &path, watch);
        }
        match answer {
            // The parent is yet to be read, and its children will be listed then.
            Ok(Answer::Data(..)) if !is_top && path::parent(&path).and_then(|up| store.get(up)).is_none() => {
            }
            Ok(Answer::Data(data, stat)) => {
                let is_new = store.put(&path, &data, stat);
                if self.depth(&path) >= self.max_depth {
                    return Ok(());
                }
                let lacks_watch = self.stream.is_none() && (in_pass || !self.watched[1].contains(&path));
                if stat.num_children == 0 && !is_new {
                    self.compare(store, &path, Children::new(), in_pass);
                }
                if lacks_watch || (stat.num_children > 0 && (is_new || in_pass)) {
                    self.agenda.queue(Part::Children, path, in_pass);
                }
            }
            Ok(Answer::Children(_)) if store.get(&path).is_none() => {}
            Ok(Answer::Children(names)) => self.compare(store, &path, names, in_pass),
            Ok(Answer::Exists(true)) => self.agenda.queue(Part::Data, path, in_pass),
            Ok(Answer::Exists(false)) => {}
            Err(error) if error.kind() == ErrorKind::NoNode => {
                store.remove(&path);
                if is_top && self.stream.is_none() && (in_pass || !self.watched[0].contains(&path)) {
                    self.agenda.queue(Part::Existence, path, in_pass);
                }
            }
            Err(error) if error.kind() == ErrorKind::NoAuth && !is_top => {
                tracing::debug!(%error, "leaving a node out of a cache");
                store.remove(&path);
                store.unreadable.insert(path, error);
            }
            Err(error) if is_transient(&error) => self.agenda.queue(part, path, in_pass),
            Err(error) => return Err(error),
        }
        Ok(())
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
    fn compare(&mut self, store: &mut Store, parent: &str, mut names: Children, in_pass: bool) {
        names.sort();
        store.forget_unlisted(parent, &names);
        let mut cached = store.children(parent).into_iter().peekable();
        for name in &names {
            while let Some(gone) = cached.next_if(|child| child.name() < name) {
                store.remove(gone.path());
            }
            if cached.next_if(|child| child.name() == name).is_none() || in_pass {
                self.agenda.queue(Part::Data, path::join(parent, name), in_pass);
            }
        }
        cached.for_each(|gone| store.remove(gone.path()));
    }

    fn report(&mut self) {
        if self.is_connected && !self.owes_pass && !self.shared.read().is_synced {
            self.shared.write().set_synced(true);
            self.shared.loaded.send_replace(());
        }
        self.syncs.release();
    }
}
