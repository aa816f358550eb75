//! Counts the nodes that change while a live subtree is read, since no read sees a tree at one moment.

use std::collections::HashSet;

use futures_util::TryStreamExt;
use znode_client::{Notification, WatchStream};

use crate::records::catch_up;
use crate::source::Reads;
use crate::{Result, Subtree};

pub(crate) struct Meanwhile {
    tree: Subtree,
    /// The last transaction before the reading began.
    start: i64,
    /// `None` if the server has no recursive watches.
    watch: Option<WatchStream>,
}

impl Meanwhile {
    /// `None` for a source that does not change.
    pub async fn start(tree: &Subtree) -> Result<Option<Meanwhile>> {
        let Some(client) = tree.source().client() else { return Ok(None) };
        // Whatever makes the watch fail, the stats can tell instead.
        let (caught_up, watch) =
            futures_util::future::join(catch_up(client), client.watch_recursive(tree.path())).await;
        caught_up?;
        Ok(Some(Meanwhile {
            tree: tree.clone(),
            start: client.session_ticket().last_zxid(),
            watch: watch.ok(),
        }))
    }

    /// The nodes that were created, set or deleted since the start. A change of an ACL alone is not seen.
    pub async fn count(mut self) -> Result<u64> {
        match self.watch.take().and_then(count_events) {
            Some(count) => Ok(count),
            None => self.count_by_stats().await,
        }
    }

    /// A deletion shows only in its parent.
    async fn count_by_stats(&self) -> Result<u64> {
        let (mut walk, mut count) = (self.tree.walk(&Reads::new().stat()), 0);
        loop {
            let stat = match walk.try_next().await {
                Ok(Some(visit)) => visit.node.ok().and_then(|node| node.stat),
                Ok(None) => return Ok(count),
                Err(error) if error.is_no_node() => return Ok(1),
                Err(error) => return Err(error),
            };
            count += u64::from(stat.is_some_and(|stat| stat.mzxid.max(stat.pzxid) > self.start));
        }
    }
}

/// `None` if some are missing. The event of any change that a read has seen came before that read's reply.
fn count_events(mut watch: WatchStream) -> Option<u64> {
    let mut changed = HashSet::new();
    while let Some(notification) = watch.try_recv().ok()? {
        let Notification::Event(event) = notification else { return None };
        changed.insert(event.path().to_owned());
    }
    Some(changed.len() as u64)
}
