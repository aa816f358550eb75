use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::{BoxFuture, join, pending};
use futures_util::{FutureExt, TryFutureExt};

use super::support::{
    can_renew, check_path, children, clean_up, fired, in_session, list_and_watch, persist, race, remove,
    unless,
};
use crate::retry::{Backoff, with_parents};
use crate::task::pause;
use crate::{
    Acl, Children, Client, CreateOptions, Data, Error, ErrorKind, Op, Outcome, Result, Stat, ToData, lock,
    path,
};

const PREFIX: &str = "qn-";
/// The start of a marker's name. It sorts after the items, so Curator comes to it only when there are none.
const MARKER: &str = "taker-";
/// A marker's version until its taker has deleted the item, and afterwards.
const TRYING: i32 = 1;
const WON: i32 = 2;
/// After this many names in a row that others have taken, a new listing is the quicker way on.
const MAX_MISSES: usize = 16;

/// Items that are taken oldest first, each by one party. It is Curator's `SimpleDistributedQueue`.
///
/// An item is deleted as it is taken, so it is lost with a taker that crashes. The queue must fit in
/// one listing, and a new item wakes every idle taker: this is for light use.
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
    known: Arc<Mutex<Listing>>,
}

#[derive(Debug, Default)]
struct Listing {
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

    /// Sets the ACL of its items, and of any parents that it makes.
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
        let make_parents = || self.client.ensure_path(&self.path, &self.create);
        with_parents(|| self.client.create_with(&prefix, item, &create), make_parents).await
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
            if let Some((item, _)) = unless(ErrorKind::NoNode, read)? {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    /// Takes the oldest item, if there is one.
    ///
    /// If the reply to its deletion is lost and the session ends, nobody can tell who took it: the error
    /// has its path and an unknown [outcome](Error::outcome). If this future is dropped when it has just
    /// won an item, that is pushed again. Drop it before calling [`Client::close`], which waits for that
    /// push but refuses a later one.
    pub async fn try_take(&self) -> Result<Option<Data>> {
        let (mut attempt, mut misses) = (Attempt::new(self), 0);
        loop {
            let Some((name, parent)) = self.next_known().filter(|_| misses < MAX_MISSES) else {
                // A marker serves for one listing, in case someone has deleted it.
                attempt = Attempt::new(self);
                let listed = unless(ErrorKind::NoNode, self.client.children_with_stat(&self.path).await)?;
                let listing =
                    listed.map(|(names, stat)| Listing { names: in_order(&names), parent: stat.czxid });
                let listing = listing.unwrap_or_default();
                let is_empty = listing.names.is_empty();
                (*self.known(), misses) = (listing, 0);
                if is_empty { return Ok(None) } else { continue }
            };
            match attempt.take(path::join(&self.path, &name), parent).await {
                Ok(None) => misses += 1,
                Err(error) if can_renew(&self.client, &error) && error.outcome() != Outcome::Unknown => {
                    attempt = Attempt::new(self);
                }
                taken => return taken,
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

    /// Like [`take`](Self::take), but waits for an item, or for a connection, for at most this long.
    pub async fn take_timeout(&self, timeout: Duration) -> Result<Option<Data>> {
        self.take_until(pause(&self.client, timeout)).await
    }

    /// Only the wait is cut short by `stop`, never a deletion.
    async fn take_until(&self, stop: impl Future<Output = ()>) -> Result<Option<Data>> {
        let mut stop = pin!(stop);
        loop {
            if !race(self.client.connected().map_ok(|_| true), stop.as_mut().map(|()| Ok(false))).await? {
                return Ok(None);
            }
            if let Some(item) = self.try_take().await? {
                return Ok(Some(item));
            }
            let arrival = in_session(&self.client, |session| async move {
                let (names, changed) = list_and_watch(&session, &self.path).await?;
                if in_order(&names).is_empty() {
                    fired(changed).await?;
                }
                Ok(true)
            });
            if !race(stop.as_mut().map(|()| Ok(false)), arrival).await? {
                return Ok(None);
            }
        }
    }

    /// Pushes the item again if the deletion wins it. Twice is better than never.
    async fn give_back(&self, marker: Option<&Marker>, item: &Data, deletion: Deletion) -> Result<()> {
        if let Some(Marker { session, node }) = marker {
            // The server decides, so this need not wait for the deletion's reply, and precedes a close.
            let push =
                Op::create_with(path::join(&self.path, PREFIX), item, &self.create.clone().sequential());
            let ops = [Op::delete_if(node, WON), push];
            let Err(error) = persist(session, || session.multi(&ops)).await else { return Ok(()) };
            let is_repeat = error.kind() == ErrorKind::NoNode && error.outcome() == Outcome::Unknown;
            if is_repeat || error.kind() == ErrorKind::BadVersion {
                return Ok(());
            }
        }
        if !deletion.await? {
            return Ok(());
        }
        in_session(&self.client, |client| async move {
            let queue = Queue { client, ..self.clone() };
            persist(&queue.client, || queue.push(item)).await.map(drop)
        })
        .await
    }

    async fn items(&self) -> Result<VecDeque<String>> {
        Ok(in_order(&children(&self.client, &self.path).await?))
    }

    fn next_known(&self) -> Option<(String, i64)> {
        let mut known = self.known();
        Some((known.names.pop_front()?, known.parent))
    }

    fn known(&self) -> MutexGuard<'_, Listing> {
        lock(&self.known)
    }
}

fn in_order(names: &Children) -> VecDeque<String> {
    let mut items = Vec::from_iter(names.iter().filter(|name| name.starts_with(PREFIX)).map(str::to_owned));
    items.sort_unstable();
    items.into()
}

/// A taker's ephemeral child of the queue, without which its deletion fails.
///
/// A deletion cannot tell an item from a later one of the same name, and names start again when the server
/// sweeps an empty container, which Curator's parent is. A marker keeps the parent from being empty, and its
/// version tells whether the deletion was applied.
#[derive(Clone)]
struct Marker {
    session: Client,
    node: String,
}

/// Deletes an item's node, and returns whether this party is the one that did.
async fn claim(client: Client, marker: Option<String>, node: String, stat: Stat) -> Result<bool> {
    let mut ops = Vec::from_iter(marker.as_ref().map(|marker| Op::set_if(marker, "", TRYING)));
    ops.push(Op::delete_if(&node, stat.version));
    let (mut lost, mut backoff) = (None::<Error>, Backoff::default());
    loop {
        let Err(error) = client.multi(&ops).await else { return Ok(true) };
        match (error.kind(), marker.as_ref().and(error.index())) {
            (ErrorKind::BadVersion, Some(0)) if lost.is_some() => return Ok(true),
            (ErrorKind::NoNode | ErrorKind::BadVersion, Some(1)) => return Ok(false),
            (ErrorKind::ConnectionLoss, _) if error.outcome() == Outcome::Unknown => {
                let error = error.with_path(&node);
                // With no marker, the name may be a new item's by now.
                if marker.is_none() {
                    let now = persist(&client, || client.exists(&node)).await;
                    if !matches!(now, Ok(Some(now)) if now.czxid == stat.czxid) {
                        return Err(error);
                    }
                }
                lost = Some(error);
            }
            (ErrorKind::Throttled, _) => {}
            _ if lost.is_some() => return lost.map_or(Ok(false), Err),
            (ErrorKind::NoNode | ErrorKind::BadVersion, _) => return Ok(false),
            _ => return Err(error.with_path(node)),
        }
        backoff.wait(&client).await;
    }
}

/// A [`claim`] under way.
type Deletion = BoxFuture<'static, Result<bool>>;

/// A try at the items of one listing until one is won, which sets things right if it is given up.
struct Attempt<'a> {
    queue: &'a Queue,
    is_open: bool,
    marker: Option<Marker>,
    /// The session that asked for the marker, and the parent's `czxid` after that.
    marked: Option<(Client, i64)>,
    deletion: Option<(Data, Deletion)>,
}

impl<'a> Attempt<'a> {
    fn new(queue: &'a Queue) -> Self {
        Attempt { queue, is_open: false, marker: None, marked: None, deletion: None }
    }

    /// Takes the item at `node`, which was listed under the parent with this `czxid`.
    async fn take(&mut self, node: String, parent: i64) -> Result<Option<Data>> {
        let queue = self.queue;
        self.is_open = true;
        let (read, marked) = join(queue.client.get(&node), self.mark()).await;
        let read = unless(ErrorKind::NoNode, read)?;
        // Whatever became of the marker, no item has been touched.
        marked.map_err(|error| error.with_outcome(Outcome::NotSent))?;
        let Some((session, _)) = self.marked.as_ref().filter(|(_, marked)| *marked == parent) else {
            *self = Attempt::new(queue);
            return Ok(None);
        };
        let Some((item, stat)) = read else {
            self.is_open = false;
            return Ok(None);
        };
        let marker = self.marker.as_ref().map(|marker| marker.node.clone());
        let deletion = claim(session.with_timeout(None), marker, node, stat).boxed();
        let claimed = (&mut self.deletion.insert((item, deletion)).1).await;
        let item = self.deletion.take().map(|(item, _)| item);
        self.is_open = claimed.is_err();
        Ok(if claimed? { item } else { None })
    }

    /// Makes the marker, unless that is done. If `marked` is still `None`, that calls for a new start.
    async fn mark(&mut self) -> Result<()> {
        if self.marked.is_some() {
            return Ok(());
        }
        let Queue { client, path: parent, create, .. } = self.queue;
        let session = client.pin_session();
        let node = path::join(parent, &format!("{MARKER}{}", uuid::Uuid::new_v4()));
        let ephemeral = CreateOptions::ephemeral().acl(create.acl_entries());
        // Setting it shows now whether its ACL will let the deletion do so.
        let ops = [Op::create_with(&node, "", &ephemeral), Op::set(&node, "")];
        self.marker = Some(Marker { session: session.with_timeout(None), node });
        let (made, stat) = join(session.multi(&ops), session.exists(parent)).await;
        if let Err(error) = made {
            match error.kind() {
                ErrorKind::NoNode | ErrorKind::ConnectionLoss | ErrorKind::Throttled => return Ok(()),
                // One who may only delete, or whose queue is full, must still be able to drain it.
                ErrorKind::NoAuth | ErrorKind::InvalidAcl | ErrorKind::QuotaExceeded => self.marker = None,
                _ => return Err(error),
            }
        }
        self.marked = stat?.map(|stat| (session, stat.czxid));
        Ok(())
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        // The item may still be there, ahead of all the known ones.
        if self.is_open {
            self.queue.known().names.clear();
        }
        let (queue, marker, deletion) = (self.queue.clone(), self.marker.take(), self.deletion.take());
        clean_up(&self.queue.client, async move {
            if let Some((item, deletion)) = deletion
                && let Err(error) = queue.give_back(marker.as_ref(), &item, deletion).await
            {
                tracing::warn!(%error, queue = queue.path, "an item may be lost with a take that was dropped");
            }
            let Some(Marker { session, node }) = marker else { return Ok(()) };
            remove(&session, &node).await
        });
    }
}
