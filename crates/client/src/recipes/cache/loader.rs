//! The task behind a cache, which sets its watch in each session and starts over when that is lost.

use std::convert::Infallible;
use std::sync::Arc;

use super::follower::Follower;
use super::pending::Syncs;
use super::{CacheOptions, Shared};
use crate::recipes::support::{can_renew, session_of, stopped};
use crate::retry::{Backoff, retry};
use crate::{Client, ErrorKind, Result};

/// What lasts from session to session.
pub(super) struct Loader {
    pub client: Client,
    pub shared: Arc<Shared>,
    pub options: CacheOptions,
    pub syncs: Syncs,
}

impl Loader {
    pub async fn run(mut self) {
        let mut backoff = Backoff::default();
        let error = loop {
            let Err(error) = self.follow().await;
            self.shared.write().set_synced(false);
            // The client gives up watches that it cannot restore, or that a new server is too old for.
            if matches!(error.kind(), ErrorKind::ConnectionLoss | ErrorKind::Unsupported) {
                backoff.wait(&self.client).await;
            } else if !can_renew(&self.client, &error) {
                break error;
            }
        };
        self.shared.write().end(error);
    }

    async fn follow(&mut self) -> Result<Infallible> {
        let session = session_of(&self.client).await?;
        let (states, top) = (session.states(), &self.shared.path);
        let stream = match self.options {
            CacheOptions { one_shot: true, .. } => None,
            CacheOptions { depth: 0, .. } => Some(retry(&session, || session.watch(top)).await),
            _ => Some(retry(&session, || session.watch_recursive(top)).await),
        };
        let stream = match stream.transpose() {
            Err(error) if error.kind() == ErrorKind::Unsupported => None,
            stream => stream?,
        };
        Follower::new(&self.shared, self.options.depth, &mut self.syncs, session, states, stream).run().await
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.shared.write().end(stopped(&self.shared.path));
        self.shared.loaded.send_replace(());
    }
}
