//! A live local copy of a node, its children or its subtree.

mod follower;
mod loader;
mod pending;
mod read;
mod store;

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::task::{Context, Poll};

use futures_util::{Stream, StreamExt};
use tokio::sync::{mpsc, oneshot, watch};

use self::loader::Loader;
use self::pending::Syncs;
use self::store::Store;
use super::deadline::in_time;
use super::parts::is_receipt;
use super::support::{in_session, stopped};
use crate::retry::retry;
use crate::task::Task;
use crate::{Client, Data, Error, ErrorKind, Result, Stat, State, path};

/// What a [`Cache`] holds, and how it hears of changes.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CacheOptions {
    depth: usize,
    hides_top: bool,
    one_shot: bool,
    keeps_data: bool,
}

impl CacheOptions {
    /// One node.
    pub const fn node() -> Self {
        Self::tree().max_depth(0)
    }

    /// A node's children, without the node itself.
    pub const fn children() -> Self {
        CacheOptions { depth: 1, hides_top: true, one_shot: false, keeps_data: true }
    }

    /// A node and all below it.
    pub const fn tree() -> Self {
        CacheOptions { depth: usize::MAX, hides_top: false, one_shot: false, keeps_data: true }
    }

    /// Goes no deeper than this; 0 is the top node alone.
    pub const fn max_depth(mut self, depth: usize) -> Self {
        self.depth = depth;
        self
    }

    /// Keeps paths and stats alone. Each node's data is then null.
    pub const fn without_data(mut self) -> Self {
        self.keeps_data = false;
        self
    }

    /// Watches each node by itself, as it must before ZooKeeper 3.6, in place of one recursive watch.
    /// That loads more slowly, but spares a shallow cache the events of a busy tree below it.
    pub const fn one_shot_watches(mut self) -> Self {
        self.one_shot = true;
        self
    }
}

/// A node as a [`Cache`] has it. Clones are cheap.
#[derive(Clone, Eq, PartialEq)]
pub struct CachedNode(Arc<(Box<str>, Data, Stat)>);

impl CachedNode {
    fn new(path: &str, data: Data, stat: Stat) -> Self {
        CachedNode(Arc::new((path.into(), data, stat)))
    }

    /// Its path.
    pub fn path(&self) -> &str {
        &self.0.0
    }

    /// The last segment of its path.
    pub fn name(&self) -> &str {
        path::name(self.path())
    }

    /// Its data, which shares no read buffer.
    pub fn data(&self) -> &Data {
        &self.0.1
    }

    /// Its stat when it was last read. A change of its children or its ACL causes no new read.
    pub fn stat(&self) -> &Stat {
        &self.0.2
    }
}

impl fmt::Debug for CachedNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("CachedNode");
        out.field("path", &self.path()).field("data", self.data()).field("stat", self.stat()).finish()
    }
}

/// A change of a [`Cache`]. It has been applied by the time it is received.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum CacheEvent {
    /// A node is new. It comes after its parent.
    Created(CachedNode),
    /// A node's data was set.
    Changed {
        /// The node before.
        old: CachedNode,
        /// The node now.
        new: CachedNode,
    },
    /// A node is gone. It comes after its children. One that was made again is then `Created`.
    Deleted(CachedNode),
    /// The cache has loaded, or has caught up after being stale.
    Synced,
    /// The cache may be missing changes. The differences follow when it can read again.
    Stale,
    /// This stream was read too slowly: 262,144 events piled up, and some are missing here. The cache
    /// itself is whole.
    Lagged,
}

struct Shared {
    path: String,
    filter: Box<dyn Fn(&str) -> bool + Send + Sync>,
    keeps_data: bool,
    store: RwLock<Store>,
    /// Changes when the cache has caught up or has ended.
    loaded: watch::Sender<()>,
}

impl Shared {
    fn wants(&self, node: &str) -> bool {
        node == self.path || (!is_receipt(node) && (self.filter)(node))
    }

    fn read(&self) -> RwLockReadGuard<'_, Store> {
        self.store.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Store> {
        self.store.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A local copy of a node, its children or its subtree, which follows the server. It does the work of
/// Curator's `CuratorCache`, on any server from 3.4.
///
/// Reads never wait. After a disconnect or a new session it reads everything again, and reports the
/// differences. It can skip a short-lived value, and is no snapshot of one moment. Clones share the copy,
/// and dropping the last one stops it. The top node need not exist.
///
/// It ends when the session expires, unless the client [renews](crate::Builder::renew_session) its sessions.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// use znode_client::recipes::{Cache, CacheEvent};
///
/// let config = Cache::tree(&client, "/config");
/// config.ready().await?;
/// println!("{:?}", config.get("/config/retries"));
/// let mut events = config.events();
/// loop {
///     if let CacheEvent::Changed { new, .. } = events.recv().await? {
///         println!("{} is now {:?}", new.path(), new.data());
///     }
/// }
/// # }
/// ```
#[derive(Clone)]
pub struct Cache {
    pub(super) client: Client,
    shared: Arc<Shared>,
    requests: mpsc::UnboundedSender<oneshot::Sender<()>>,
    _task: Arc<Task>,
}

impl Cache {
    /// Starts caching one node.
    pub fn node(client: &Client, path: impl Into<String>) -> Self {
        Self::with_options(client, path, &CacheOptions::node())
    }

    /// Starts caching a node's children.
    pub fn children_of(client: &Client, path: impl Into<String>) -> Self {
        Self::with_options(client, path, &CacheOptions::children())
    }

    /// Starts caching a node and all below it.
    pub fn tree(client: &Client, path: impl Into<String>) -> Self {
        Self::with_options(client, path, &CacheOptions::tree())
    }

    /// Starts caching what the options say.
    pub fn with_options(client: &Client, path: impl Into<String>, options: &CacheOptions) -> Self {
        Self::filtered(client, path, options, |_| true)
    }

    /// Like [`with_options`](Self::with_options), without each node below the top whose path `filter` refuses, and
    /// without its subtree. `filter` must be quick, and always give the same answer for a path.
    pub fn filtered(
        client: &Client,
        path: impl Into<String>,
        options: &CacheOptions,
        filter: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (path, options) = (path.into(), *options);
        let store = Store::new(options.hides_top.then(|| path.clone())).into();
        let shared = Arc::new(Shared {
            path,
            filter: Box::new(filter),
            keeps_data: options.keeps_data,
            store,
            loaded: watch::Sender::new(()),
        });
        let (sender, requests) = mpsc::unbounded_channel();
        let loader =
            Loader { client: client.clone(), shared: shared.clone(), options, syncs: Syncs::new(requests) };
        let _task = Arc::new(Task::spawn(client, loader.run()));
        Cache { client: client.clone(), shared, requests: sender, _task }
    }

    /// The top node's path.
    pub fn path(&self) -> &str {
        &self.shared.path
    }

    /// Waits until it has loaded or, if it is stale, has caught up. Fails if it never will, and at the client's
    /// request timeout, after which it goes on loading.
    pub async fn ready(&self) -> Result<()> {
        in_time(&self.client, self.path(), self.loaded()).await
    }

    async fn loaded(&self) -> Result<()> {
        let mut loaded = self.shared.loaded.subscribe();
        loop {
            match &*self.shared.read() {
                Store { end: Some(error), .. } => return Err(error.clone()),
                Store { is_synced: true, .. } => return Ok(()),
                _ => {}
            }
            _ = loaded.changed().await;
        }
    }

    /// Waits until it has every write that any client had finished before this call.
    ///
    /// It reads every node again, which costs as much as loading: no event tells of a change of an ACL, nor of
    /// any change while an ACL shuts the client out.
    pub async fn sync(&self) -> Result<()> {
        in_time(&self.client, self.path(), self.catch_up()).await
    }

    /// [`sync`](Self::sync) with no deadline.
    pub(super) async fn catch_up(&self) -> Result<()> {
        in_session(&self.client, |session| async move { retry(&session, || session.sync("/")).await })
            .await?;
        let (request, done) = oneshot::channel();
        _ = self.requests.send(request);
        done.await.map_err(|_| self.error().unwrap_or_else(|| stopped(self.path())))
    }

    /// Whether it may be missing more than the changes that are on their way: it is loading, cut off,
    /// on a read-only server, catching up, behind by over a tenth of the session timeout, or has ended.
    pub fn is_stale(&self) -> bool {
        !self.shared.read().is_synced || self.client.state() != State::Connected
    }

    /// Why it has stopped following, if it has. It keeps the nodes that it had.
    pub fn error(&self) -> Option<Error> {
        self.shared.read().end.clone()
    }

    /// The node at this full path.
    pub fn get(&self, path: &str) -> Option<CachedNode> {
        let store = self.shared.read();
        store.get(path).filter(|node| store.shows(node)).cloned()
    }

    /// The children of the node at this full path, sorted by name.
    pub fn children(&self, path: &str) -> Vec<CachedNode> {
        let store = self.shared.read();
        let mut children = store.children(path);
        children.retain(|node| store.shows(node));
        children
    }

    /// All nodes, sorted by path.
    pub fn nodes(&self) -> Vec<CachedNode> {
        self.shared.read().all()
    }

    /// How many nodes it has.
    pub fn len(&self) -> usize {
        self.shared.read().len()
    }

    /// Whether it has no nodes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A number that rises with each creation, change and deletion, to tell when to work something out anew.
    pub fn revision(&self) -> u64 {
        self.shared.read().revision
    }

    /// The errors of the nodes that this client was not allowed to read. They and their subtrees are
    /// left out. The server announces no change of an ACL, and from 3.8.4 withholds the events of such a node, so
    /// this is as of the last gap or [`sync`](Self::sync).
    pub fn unreadable(&self) -> Vec<Error> {
        self.shared.read().unreadable.values().cloned().collect()
    }

    /// The nodes that it has now, each as `Created`, then `Synced` if it is, and then every change.
    pub fn events(&self) -> CacheEvents {
        let mut store = self.shared.write();
        CacheEvents { present: store.all().into_iter(), changes: store.subscribe() }
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Cache");
        out.field("path", &self.path()).field("len", &self.len()).field("is_stale", &self.is_stale()).finish()
    }
}

/// The changes of a cache: see [`Cache::events`]. It does not keep the cache going.
///
/// As a [`Stream`] it yields the error that ended the cache, and then ends.
pub struct CacheEvents {
    present: std::vec::IntoIter<CachedNode>,
    changes: mpsc::Receiver<Result<CacheEvent>>,
}

impl CacheEvents {
    /// The next event. After the cache has ended, every call fails. Cancelling it loses nothing.
    pub async fn recv(&mut self) -> Result<CacheEvent> {
        self.next().await.unwrap_or_else(|| Err(Self::ended()))
    }

    /// The next event if one has arrived. Draining these turns a burst of changes into one reload.
    pub fn try_recv(&mut self) -> Result<Option<CacheEvent>> {
        if let Some(node) = self.present.next() {
            return Ok(Some(CacheEvent::Created(node)));
        }
        match self.changes.try_recv() {
            Ok(event) => event.map(Some),
            Err(mpsc::error::TryRecvError::Empty) => Ok(None),
            Err(mpsc::error::TryRecvError::Disconnected) => Err(Self::ended()),
        }
    }

    fn ended() -> Error {
        Error::new(ErrorKind::Closed, "the cache has ended")
    }
}

impl Stream for CacheEvents {
    type Item = Result<CacheEvent>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        match self.present.next() {
            Some(node) => Poll::Ready(Some(Ok(CacheEvent::Created(node)))),
            None => self.changes.poll_recv(cx),
        }
    }
}

impl fmt::Debug for CacheEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CacheEvents").finish_non_exhaustive()
    }
}
