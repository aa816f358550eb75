//! Curator's simple queue.

mod take;

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::{FusedFuture, pending};
use futures_util::{FutureExt, TryFutureExt};

use self::take::Attempt;
use super::deadline::{in_time, outage};
use super::support::{
    can_renew, check_path, children, fired, in_session, list_and_watch, make_parents, none_if, race,
};
use crate::retry::{Backoff, with_parents};
use crate::task::pause;
use crate::tree::{Needs, list_many};
use crate::{
    Acl, Children, Client, CreateOptions, Data, Error, ErrorKind, Outcome, Parents, Result, ToData, lock,
    path,
};

const PREFIX: &str = "qn-";
/// How the children of other queues start, and whose they are.
const OTHER_LAYOUTS: [(&str, &str); 3] = [
    ("entry-", "kazoo's Queue"),
    ("entries", "kazoo's LockingQueue"),
    ("queue-", "Curator's DistributedQueue"),
];
/// After this many names in a row that others have taken, the taker looks how far they have got.
const MAX_MISSES: usize = 4;
/// How many names it looks at first. That doubles for as long as all are gone.
const FIRST_LOOK: usize = 8;

/// Items that are taken oldest first, each by one party. It is Curator's `SimpleDistributedQueue`.
///
/// An item is deleted as it is taken, so it is lost with a taker that crashes. The queue must fit in
/// one listing, and a new item wakes every idle taker: this is for light use, and [`WorkQueue`](super::WorkQueue) for the rest. A path that has only the items of
/// another kind of queue is an error of the kind [`InvalidData`](ErrorKind::InvalidData), and not empty.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// let jobs = znode_client::recipes::Queue::new(&client, "/jobs");
/// jobs.push("resize 7").await?;
/// assert_eq!(jobs.take().await?, "resize 7");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Queue {
    client: Client,
    path: String,
    create: CreateOptions,
    /// What is left of the last listing, so that draining the queue does not list it for each item.
    known: Arc<Mutex<Items>>,
}

#[derive(Debug, Default)]
struct Items {
    names: VecDeque<String>,
    /// The parent's `czxid`. Under a parent that was made again, the same names are other items.
    parent: i64,
}

impl Queue {
    /// The queue at `path`, which is made by its first item.
    pub fn new(client: &Client, path: impl Into<String>) -> Self {
        let (create, known) = Default::default();
        Queue { client: client.clone(), path: path.into(), create, known }
    }

    /// Sets the ACL of its items, which also protects [the parents](Client::ensure_parents) that it makes.
    #[must_use]
    pub fn with_acl(self, acl: impl Into<Arc<[Acl]>>) -> Self {
        Queue { create: self.create.acl(acl), ..self }
    }

    /// Adds an item, and returns its node. If the reply is lost, the error's
    /// [outcome](Error::outcome) is unknown, and pushing again may add it twice.
    pub async fn push(&self, item: impl ToData) -> Result<String> {
        check_path(&self.path)?;
        let (prefix, create) = (path::join(&self.path, PREFIX), self.create.clone().sequential());
        let item = item.to_data();
        let parents =
            || make_parents(&self.client, &prefix, &create, Parents::Persistent, Needs::DeleteIfPossible);
        with_parents(|| self.client.create_with(&prefix, item, &create), parents).await
    }

    /// How many items there are.
    pub async fn len(&self) -> Result<usize> {
        Ok(self.items().await?.len())
    }

    /// Whether there are no items.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.len().await? == 0)
    }

    /// The oldest item, which stays.
    pub async fn peek(&self) -> Result<Option<Data>> {
        while let Some(name) = self.items().await?.front() {
            let read = self.client.get(&path::join(&self.path, name)).await;
            if let Some((item, _)) = none_if(ErrorKind::NoNode, read)? {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    /// Takes the oldest item, if there is one.
    ///
    /// If the reply to its deletion is lost and the session ends, nobody can tell who took it: the error
    /// has its path and an unknown [outcome](Error::outcome). If an item has been won and not yet returned when
    /// this future is dropped or times out, or the client is closed, it is pushed again. [`Client::close`] waits
    /// for that.
    pub async fn try_take(&self) -> Result<Option<Data>> {
        let has_deleted = AtomicBool::new(false);
        let taken = in_time(&self.client, &self.path, self.take_oldest(&has_deleted)).await;
        taken.map_err(|error| if has_deleted.into_inner() { error } else { took_nothing(error) })
    }

    /// An error has an unknown outcome only if an item may be lost. `has_deleted` is set once a deletion is sent.
    async fn take_oldest(&self, has_deleted: &AtomicBool) -> Result<Option<Data>> {
        let mut backoff = Backoff::default();
        loop {
            match self.take_from_listings(has_deleted).await {
                Err(error) if error.outcome() == Outcome::Unknown => return Err(error),
                Err(error)
                    if matches!(error.kind(), ErrorKind::ConnectionLoss | ErrorKind::NoNode)
                        || can_renew(&self.client, &error) => {}
                taken => return taken,
            }
            backoff.wait(&self.client).await;
        }
    }

    async fn take_from_listings(&self, has_deleted: &AtomicBool) -> Result<Option<Data>> {
        let (mut attempt, mut misses) = (Attempt::new(self), 0);
        loop {
            let Some((name, parent)) = self.next_known() else {
                attempt = Attempt::new(self);
                let listed = self.client.with_timeout(None).children_with_stat(&self.path).await;
                let listing = match none_if(ErrorKind::NoNode, listed).map_err(took_nothing)? {
                    Some((names, stat)) => Items { names: self.in_order(&names)?, parent: stat.czxid },
                    None => Items::default(),
                };
                let is_empty = listing.names.is_empty();
                (*self.known(), misses) = (listing, 0);
                if is_empty { return Ok(None) } else { continue }
            };
            match attempt.take(path::join(&self.path, &name), parent, has_deleted).await? {
                None => misses += 1,
                item => return Ok(item),
            }
            if misses == MAX_MISSES {
                misses = 0;
                self.skip_taken().await;
            }
        }
    }

    /// Forgets the first known items as far as they are gone. A new listing would cost more the longer the queue is.
    async fn skip_taken(&self) {
        for count in std::iter::successors(Some(FIRST_LOOK), |count| count.checked_mul(2)) {
            let names = Vec::from_iter(self.known().names.iter().take(count).cloned());
            let items = Vec::from_iter(names.iter().map(|name| path::join(&self.path, name)));
            // Of the reads that can be merged, a listing is the shortest.
            let looks =
                list_many(&self.client.with_timeout(None), &Vec::from_iter(items.iter().map(String::as_str)))
                    .await;
            let gone = looks
                .iter()
                .take_while(|look| look.as_ref().is_err_and(|e| e.kind() == ErrorKind::NoNode))
                .count();
            let mut known = self.known();
            for name in &names[..gone] {
                if known.names.front() == Some(name) {
                    known.names.pop_front();
                }
            }
            if gone < count {
                return;
            }
        }
    }

    /// Like [`try_take`](Self::try_take), but waits for an item.
    pub async fn take(&self) -> Result<Data> {
        loop {
            if let Some(item) = self.take_until(pending()).await? {
                return Ok(item);
            }
        }
    }

    /// Like [`take`](Self::take), but waits for an item, or for a connection, for at most this long. A try that
    /// is under way by then may finish while a server is connected, within the client's request timeout.
    pub async fn take_timeout(&self, timeout: Duration) -> Result<Option<Data>> {
        self.take_until(pause(&self.client, timeout)).await
    }

    async fn take_until(&self, stop: impl Future<Output = ()>) -> Result<Option<Data>> {
        let mut stop = pin!(stop.fuse());
        loop {
            // Cutting a try short would send its item to the back of the queue.
            let give_up = async {
                stop.as_mut().await;
                _ = in_time(&self.client, &self.path, outage(&self.client).map(Ok)).await;
                Ok(None)
            };
            if let Some(item) = race(self.take_oldest(&AtomicBool::new(false)), give_up).await? {
                return Ok(Some(item));
            }
            let arrival = in_session(&self.client, |session| async move {
                let (names, changed) = list_and_watch(&session, &self.path).await?;
                if self.in_order(&names)?.is_empty() {
                    fired(changed).await?;
                }
                Ok(true)
            });
            if stop.is_terminated()
                || !race(stop.as_mut().map(|()| Ok(false)), arrival.map_err(took_nothing)).await?
            {
                return Ok(None);
            }
        }
    }

    async fn items(&self) -> Result<VecDeque<String>> {
        self.in_order(&children(&self.client, &self.path).await?)
    }

    fn in_order(&self, names: &Children) -> Result<VecDeque<String>> {
        let mut items =
            Vec::from_iter(names.iter().filter(|name| name.starts_with(PREFIX)).map(str::to_owned));
        items.sort_unstable();
        if !items.is_empty() {
            return Ok(items.into());
        }
        for (start, layout) in OTHER_LAYOUTS {
            if let Some(name) = names.iter().find(|name| name.starts_with(start)) {
                let why =
                    format!("this belongs to {layout}, and this queue is Curator's SimpleDistributedQueue");
                return Err(Error::new(ErrorKind::InvalidData, why).with_path(path::join(&self.path, name)));
            }
        }
        Ok(VecDeque::new())
    }

    fn next_known(&self) -> Option<(String, i64)> {
        let mut known = self.known();
        Some((known.names.pop_front()?, known.parent))
    }

    fn known(&self) -> MutexGuard<'_, Items> {
        lock(&self.known)
    }
}

/// The error of a step that touches no item, whatever became of its own request.
fn took_nothing(error: Error) -> Error {
    if error.outcome() == Outcome::Unknown { error.with_outcome(Outcome::NotSent) } else { error }
}
