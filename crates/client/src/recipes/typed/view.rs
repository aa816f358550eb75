//! The values in a cache.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use tokio::sync::watch;

use super::{Codec, decode};
use crate::recipes::support::stopped;
use crate::recipes::{Cache, CacheEvent, CachedNode};
use crate::task::Task;
use crate::{Error, ErrorKind, Result};

struct Values<T> {
    good: BTreeMap<String, Arc<T>>,
    bad: BTreeMap<String, Error>,
    is_loaded: bool,
    end: Option<Error>,
}

/// The nodes of a [`Cache`] as values, each decoded once. A node keeps its last good value through a bad write, which is
/// [reported](Self::errors) and logged. Clones are cheap.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// use znode_client::recipes::{Cache, Text, View};
///
/// let limits = View::<u32>::new(Cache::children_of(&client, "/limits"), Text).await?;
/// let for_api = limits.get("/limits/api").map_or(100, |limit| *limit);
/// # Ok(()) }
/// ```
pub struct View<T> {
    cache: Cache,
    values: watch::Receiver<Values<T>>,
    task: Arc<Task>,
}

impl<T: Send + Sync + 'static> View<T> {
    /// Returns once the cache has loaded.
    pub async fn new(cache: Cache, codec: impl Codec<T>) -> Result<Self> {
        Self::start(cache, Arc::new(codec)).await
    }

    pub(super) async fn start(cache: Cache, codec: Arc<dyn Codec<T>>) -> Result<Self> {
        cache.ready().await?;
        let (report, values) = watch::channel(Values {
            good: BTreeMap::new(),
            bad: BTreeMap::new(),
            is_loaded: false,
            end: None,
        });
        let followed = cache.clone();
        let task = Task::spawn(&cache.client, async move {
            let Err(error) = follow(&followed, &*codec, &report).await;
            report.send_modify(|values| values.end = Some(error));
        });
        let mut view = View { cache, values, task: task.into() };
        while !view.values.borrow_and_update().is_loaded {
            view.changed().await?;
        }
        Ok(view)
    }

    /// A node's last good value; `None` if it is missing, or has had none.
    pub fn get(&self, path: &str) -> Option<Arc<T>> {
        self.values.borrow().good.get(path).cloned()
    }

    /// All values, by path.
    pub fn values(&self) -> BTreeMap<String, Arc<T>> {
        self.values.borrow().good.clone()
    }

    /// For each node whose present data the codec refuses, why.
    pub fn errors(&self) -> Vec<Error> {
        self.values.borrow().bad.values().cloned().collect()
    }

    /// Waits for a write, good or bad, since this handle was made or last waited. It fails once the cache has ended.
    pub async fn changed(&mut self) -> Result<()> {
        let changed = self.values.changed().await;
        let end = self.values.borrow().end.clone();
        end.or_else(|| changed.err().map(|_| stopped(self.cache.path()))).map_or(Ok(()), Err)
    }

    /// The cache, which tells whether it [is stale](Cache::is_stale).
    pub fn cache(&self) -> &Cache {
        &self.cache
    }
}

async fn follow<T: 'static>(
    cache: &Cache,
    codec: &dyn Codec<T>,
    report: &watch::Sender<Values<T>>,
) -> Result<Infallible> {
    loop {
        // Until the first `Synced`, the nodes that are there. After a lag, others have gone unheard.
        let (mut events, mut present) = (cache.events(), Some(HashSet::new()));
        loop {
            match events.recv().await? {
                CacheEvent::Created(node) | CacheEvent::Changed { new: node, .. } => {
                    present.iter_mut().for_each(|present| _ = present.insert(node.path().to_owned()));
                    let decoded = decode(codec, node.path(), node.data());
                    report.send_modify(|values| values.put(&node, decoded));
                }
                CacheEvent::Deleted(node) => report.send_modify(|values| {
                    values.good.remove(node.path());
                    values.bad.remove(node.path());
                }),
                CacheEvent::Synced => {
                    let Some(present) = present.take() else { continue };
                    report.send_modify(|values| {
                        values.good.retain(|path, _| present.contains(path));
                        values.bad.retain(|path, _| present.contains(path));
                        values.is_loaded = true;
                    });
                }
                CacheEvent::Lagged => break,
                CacheEvent::Stale => {}
            }
        }
    }
}

impl<T> Values<T> {
    fn put(&mut self, node: &CachedNode, decoded: Result<Option<T>>) {
        let path = node.path().to_owned();
        self.bad.remove(&path);
        match decoded {
            Ok(Some(value)) => _ = self.good.insert(path, Arc::new(value)),
            Ok(None) if !self.good.contains_key(&path) => {}
            refused => {
                let error = refused
                    .err()
                    .unwrap_or_else(|| Error::new(ErrorKind::InvalidData, "it was emptied").with_path(&path));
                tracing::warn!(%error, "keeping the last good value");
                self.bad.insert(path, error);
            }
        }
    }
}

/// The value of one node, kept up to date: see [`Typed::watch`](super::Typed::watch). Clones are cheap.
pub struct Watched<T>(pub(super) View<T>);

impl<T: Send + Sync + 'static> Watched<T> {
    /// The last good value; `None` if the node is missing, or has had none.
    pub fn get(&self) -> Option<Arc<T>> {
        self.0.get(self.0.cache.path())
    }

    /// Why the node's present data is refused, if it is.
    pub fn error(&self) -> Option<Error> {
        self.0.errors().pop()
    }

    /// Waits for a write, good or bad, since this handle was made or last waited. It fails once the session is over.
    pub async fn changed(&mut self) -> Result<()> {
        self.0.changed().await
    }

    /// Whether it may be behind: see [`Cache::is_stale`].
    pub fn is_stale(&self) -> bool {
        self.0.cache.is_stale()
    }
}

impl<T> Clone for View<T> {
    fn clone(&self) -> Self {
        View { cache: self.cache.clone(), values: self.values.clone(), task: self.task.clone() }
    }
}

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Watched(self.0.clone())
    }
}

impl<T> fmt::Debug for View<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("View").field(&self.cache).finish()
    }
}

impl<T> fmt::Debug for Watched<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watched").field(&self.0.cache).finish()
    }
}
