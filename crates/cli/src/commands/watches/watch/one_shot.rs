//! Watching through a cache, on a server with only one-shot watches.

use futures_util::{StreamExt, stream};
use znode_client::recipes::{Cache, CacheEvent, CacheEvents, CacheOptions};
use znode_client::{Client, Gap, Result, path};

use super::{Change, Feed, Seen};

struct Watcher {
    client: Client,
    cache: Cache,
    events: CacheEvents,
    recursive: bool,
    /// The session and its number of reconnects, as of the last gap.
    connection: (i64, u64),
    /// An event that waits behind a gap.
    held: Option<CacheEvent>,
}

/// Returns once the watches are set.
pub(super) async fn feed(client: &Client, top: &str, recursive: bool) -> Result<Feed> {
    let options = CacheOptions::tree().max_depth(if recursive { usize::MAX } else { 1 }).one_shot_watches();
    let cache = Cache::with_options(&client.with_timeout(None), top, &options);
    cache.ready().await?;
    let (mut events, connection) = (cache.events(), connection(client));
    while events.recv().await? != CacheEvent::Synced {}
    let watcher = Watcher { client: client.clone(), cache, events, recursive, connection, held: None };
    let next = async |mut watcher: Watcher| Ok(Some((watcher.next().await?, watcher)));
    Ok(stream::try_unfold(watcher, next).boxed_local())
}

fn connection(client: &Client) -> (i64, u64) {
    (client.session_id(), client.stats().reconnects)
}

impl Watcher {
    async fn next(&mut self) -> Result<Seen> {
        loop {
            let event = match self.held.take() {
                Some(event) => event,
                None => self.events.recv().await?,
            };
            if event != CacheEvent::Stale
                && let Some(gap) = self.gap()
            {
                self.held = Some(event);
                return Ok(Seen::now(Change::Gap(gap), self.cache.path()));
            }
            let (change, node) = match &event {
                CacheEvent::Created(node) => (Change::Created, node),
                CacheEvent::Changed { new, .. } => (Change::Changed, new),
                CacheEvent::Deleted(node) if !self.is_unreadable(node.path()) => (Change::Deleted, node),
                CacheEvent::Lagged => return Ok(Seen::now(Change::Gap(Gap::Lagged), self.cache.path())),
                _ => continue,
            };
            if self.recursive || node.path() == self.cache.path() {
                return Ok(Seen::now(change, node.path()));
            } else if change != Change::Changed {
                return Ok(Seen::now(Change::Children, self.cache.path()));
            }
        }
    }

    fn gap(&mut self) -> Option<Gap> {
        let now = Some(connection(&self.client)).filter(|now| *now != self.connection && now.0 != 0)?;
        let (session, _) = std::mem::replace(&mut self.connection, now);
        Some(if session == now.0 { Gap::Reconnected } else { Gap::NewSession })
    }

    /// A cache drops a node that may no longer be read, though it is still there.
    fn is_unreadable(&self, node: &str) -> bool {
        let errors = self.cache.unreadable();
        errors.iter().filter_map(|error| error.path()).any(|top| path::strip_root(node, top).is_some())
    }
}
