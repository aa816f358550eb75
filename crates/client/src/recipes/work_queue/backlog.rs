//! What a consumer knows of the queue, and which item it tries next.
//!
//! It works through one listing, with no word of what others take. When it meets one of them, it leaves out a stretch of
//! random length, which doubles with each meeting, so consumers soon work on stretches of their own. Each new listing
//! starts at the oldest item again.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all, pending, select_all, try_join, try_join3};

use super::item::{due_of, now, priority_of};
use super::{DELAYED, ENTRIES, Item, Place, TAKEN, is_denial};
use crate::recipes::support::{fired, list_and_watch, none_if, race};
use crate::retry::retry;
use crate::task::pause;
use crate::{Children, Client, ErrorKind, Op, Result};

/// How long a listing is used, for each name in it. That bounds the share of the time that goes to listing.
const USE_PER_NAME: Duration = Duration::from_micros(20);
/// The longest stretch that is left out.
const MAX_STRETCH: usize = 2048;
/// How many delayed items are moved to the entries before one is claimed.
const DUE_AT_ONCE: usize = 256;

#[derive(Debug, Default)]
struct Listing {
    /// Sorted.
    names: Children,
    changed: Option<Shared<BoxFuture<'static, ()>>>,
}

impl Listing {
    async fn refresh(&mut self, session: &Client, folder: String) -> Result<()> {
        if self
            .changed
            .clone()
            .is_none_or(|changed| tokio::task::unconstrained(changed).now_or_never().is_some())
        {
            let (mut names, watch) = list_and_watch(session, &folder).await?;
            names.sort();
            *self = Listing { names, changed: Some(fired(watch).map(drop).boxed().shared()) };
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub(super) struct Backlog {
    entries: Listing,
    taken: Listing,
    delayed: Listing,
    /// The entries yet to be tried.
    ready: VecDeque<String>,
    good_until: Option<Instant>,
    stretch: usize,
    denied: HashSet<String>,
}

impl Backlog {
    /// `None` if the queue has no item that is ready.
    pub async fn next(&mut self, session: &Client, place: &Place) -> Result<Option<String>> {
        if self.ready.is_empty() || self.good_until.is_none_or(|until| Instant::now() >= until) {
            self.refresh(session, place).await?;
        }
        Ok(self.ready.pop_front())
    }

    /// Notes that another consumer had the last item.
    pub fn spread_out(&mut self) {
        // An item of a lower priority is no choice beside these.
        let priority = self.ready.front().map(|name| priority_of(name));
        let alike = self.ready.partition_point(|name| Some(priority_of(name)) == priority);
        self.stretch = (2 * self.stretch + 1).min(MAX_STRETCH);
        self.ready.drain(..fastrand::usize(..=self.stretch.min(alike / 2)));
    }

    /// Notes an item that this consumer may not have, so that it holds up no other.
    pub fn deny(&mut self, name: &str) {
        self.denied.insert(name.to_owned());
    }

    /// Waits until an item may be ready.
    pub fn change(&self, session: &Client) -> impl Future<Output = ()> + use<> {
        let changes = [&self.entries, &self.taken, &self.delayed].map(|listing| listing.changed.clone());
        let (session, due) = (session.clone(), self.waiting().next().map(|(due, _)| due));
        async move {
            let Some(changes) = changes.into_iter().collect::<Option<Vec<_>>>() else { return };
            let falls_due = async {
                match due {
                    Some(due) => pause(&session, Duration::from_millis(due.saturating_sub(now()))).await,
                    None => pending().await,
                }
            };
            race(select_all(changes).map(drop), falls_due).await;
        }
    }

    async fn refresh(&mut self, session: &Client, place: &Place) -> Result<()> {
        self.list(session, place).await?;
        let time = now();
        let due = self.waiting().take_while(|(due, _)| *due <= time).take(DUE_AT_ONCE);
        let moves =
            join_all(due.map(async |(_, name)| (name.to_owned(), promote(session, place, name).await))).await;
        if !moves.is_empty() {
            self.list(session, place).await?;
        }
        for (name, moved) in moves {
            moved.inspect_err(|error| self.denied.extend(is_denial(error).then_some(name)))?;
        }
        self.denied.retain(|name| self.entries.names.contains(name) || self.delayed.names.contains(name));
        let taken =
            HashSet::<&str>::from_iter(self.taken.names.iter().chain(self.denied.iter().map(String::as_str)));
        let free =
            self.entries.names.iter().filter(|name| name.starts_with("entry-") && !taken.contains(name));
        self.ready = free.map(str::to_owned).collect();
        self.good_until = Some(
            Instant::now() + USE_PER_NAME * (self.entries.names.len() + self.delayed.names.len()) as u32,
        );
        self.stretch /= 2;
        Ok(())
    }

    /// The delayed items with their times, the earliest first.
    fn waiting(&self) -> impl Iterator<Item = (u64, &str)> {
        self.delayed
            .names
            .iter()
            .filter(|name| !self.denied.contains(*name))
            .filter_map(|name| Some((due_of(name)?, name)))
    }

    async fn list(&mut self, session: &Client, place: &Place) -> Result<()> {
        let entries = self.entries.refresh(session, place.folder(ENTRIES));
        let taken = self.taken.refresh(session, place.folder(TAKEN));
        try_join3(entries, taken, self.delayed.refresh(session, place.folder(DELAYED))).await.map(drop)
    }
}

/// Moves a delayed item to the entries. The deletion lets only one try succeed.
async fn promote(session: &Client, place: &Place, name: &str) -> Result<()> {
    let node = place.node(DELAYED, name);
    let read = retry(session, || try_join(session.get(&node), place.like(session, &node))).await;
    let Some(((data, _), own)) = none_if(ErrorKind::NoNode, read)? else { return Ok(()) };
    let item = priority_of(name).into_iter().fold(Item::new(data), Item::priority);
    let ops = [Op::delete(&node), item.creation(&own)?];
    match retry(session, || session.multi(&ops)).await {
        Err(error) if error.kind() == ErrorKind::NoNode && error.index() == Some(1) => {
            place.make_folders(session).await
        }
        moved => none_if(ErrorKind::NoNode, moved).map(drop),
    }
}
