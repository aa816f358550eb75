//! A node that is kept in place.

mod keeper;
mod options;

use std::convert::Infallible;
use std::fmt;
use std::sync::Weak;

use futures_util::FutureExt;
use tokio::sync::{oneshot, watch};

use self::keeper::{Keeper, Progress, Wanted};
pub use self::options::RegistrationOptions;
use super::Cache;
use super::deadline::in_time;
use super::support::stopped;
use crate::{Client, CreateOptions, Data, Error, ErrorKind, Op, Result, State, ToData};

/// A node that is made again whenever it goes. It is Curator's `PersistentNode`.
///
/// To last across sessions it needs a client that [renews](crate::Builder::renew_session) them. While
/// another session has an ephemeral node of that name, perhaps one from before a restart, it waits for
/// that to go. Dropping it deletes the node in the background.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// let me = znode_client::recipes::Registration::new(&client, "/workers/host-1", "starting");
/// me.registered().await?;
/// me.set("serving").await?;
/// me.close().await
/// # }
/// ```
#[must_use = "dropping it deletes the node"]
pub struct Registration {
    client: Client,
    path: String,
    create: CreateOptions,
    wanted: watch::Sender<Wanted>,
    progress: watch::Receiver<Progress>,
    removed: oneshot::Receiver<Result<()>>,
    /// The cache of the group that this is a membership of.
    pub(super) group: Weak<Cache>,
}

impl Registration {
    /// Starts keeping an ephemeral node, and its parents.
    pub fn new(client: &Client, path: impl Into<String>, data: impl ToData) -> Self {
        Self::with_options(client, path, data, &RegistrationOptions::new())
    }

    /// Starts keeping a node of any kind.
    pub fn with_options(
        client: &Client,
        path: impl Into<String>,
        data: impl ToData,
        options: &RegistrationOptions,
    ) -> Self {
        let path = path.into();
        let (wanted, data) = watch::channel((0, Data::copy_of(data)));
        let (report, progress) = watch::channel(Progress::default());
        let (done, removed) = oneshot::channel();
        let keeper = Keeper::new(client, &path, options, data, report);
        client.runtime().spawn(keeper.run().map(|result| _ = done.send(result)));
        let (client, create) = (client.clone(), options.create());
        Registration { client, path, create, wanted, progress, removed, group: Weak::new() }
    }

    /// Whether the node is in place, as far as a client that is connected knows.
    pub fn is_registered(&self) -> bool {
        let status = self.client.status();
        let placed = &self.progress.borrow().placed;
        status.state == State::Connected && placed.as_ref().is_some_and(|(_, id, _)| *id == status.session_id)
    }

    /// Waits until the node is in place with the latest data, and returns its path. The request timeout does not
    /// end a wait for another session's node to go.
    pub async fn registered(&self) -> Result<String> {
        let turn = self.wanted.borrow().0;
        loop {
            let was_taken = self.progress.borrow().is_taken;
            match in_time(&self.client, &self.path, self.placed(turn)).await {
                Err(error)
                    if error.kind() == ErrorKind::Timeout
                        && (was_taken || self.progress.borrow().is_taken)
                        && self.client.state() == State::Connected => {}
                result => return result,
            }
        }
    }

    async fn placed(&self, turn: u64) -> Result<String> {
        self.wait_for(|progress| match progress {
            Progress { failure: Some(error), .. } => Some(Err(error.clone())),
            Progress { placed: Some((node, session, written)), .. } => {
                let status = self.client.status();
                let is_current = *session == status.session_id && !status.state.is_ended();
                (is_current && *written >= turn).then(|| Ok(node.clone()))
            }
            _ => None,
        })
        .await
    }

    /// Waits until the node can no longer be kept, and returns why.
    pub async fn failed(&self) -> Error {
        let Err(error) = self.wait_for::<Infallible>(|progress| progress.failure.clone().map(Err)).await;
        error
    }

    async fn wait_for<T>(&self, result: impl Fn(&Progress) -> Option<Result<T>>) -> Result<T> {
        let mut progress = self.progress.clone();
        loop {
            if let Some(result) = result(&progress.borrow_and_update()) {
                return result;
            }
            progress.changed().await.map_err(|_| stopped(&self.path))?;
        }
    }

    /// Changes the data, now and for every time that the node is made again, and waits until it is
    /// written. Dropping the future does not take the change back.
    pub async fn set(&self, data: impl ToData) -> Result<()> {
        self.want(data)?;
        self.registered().await.map(drop)
    }

    /// The part of [`set`](Self::set) that does not wait.
    pub(super) fn want(&self, data: impl ToData) -> Result<()> {
        let data = Data::copy_of(data);
        // An empty multi and a name's prefix and number make up the margin.
        let size = self.client.op_size(&Op::create_with(&self.path, &data, &self.create)) + 64;
        if size > self.client.max_request_size() {
            let why = format!("{size} bytes, and the limit is {}", self.client.max_request_size());
            return Err(Error::new(ErrorKind::RequestTooLarge, why).with_path(&self.path));
        }
        self.wanted.send_modify(|wanted| *wanted = (wanted.0 + 1, data));
        Ok(())
    }

    /// Deletes the node, and waits until it is gone, also from the members of the group that it has joined. After
    /// a [`ErrorKind::Timeout`] the deletion goes on in the background.
    pub async fn close(self) -> Result<()> {
        let Registration { client, path, wanted, removed, group, .. } = self;
        drop(wanted);
        in_time(&client, &path, async {
            removed.await.unwrap_or_else(|_| Err(stopped(&path)))?;
            if let Some(cache) = group.upgrade() {
                // A group whose cache has ended has no members to show.
                _ = cache.catch_up().await;
            }
            Ok(())
        })
        .await
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Registration");
        out.field("path", &self.path).field("is_registered", &self.is_registered()).finish()
    }
}
