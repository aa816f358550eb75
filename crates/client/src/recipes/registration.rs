use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use tokio::sync::{oneshot, watch};

use super::Cache;
use super::deadline::in_time;
use super::support::{
    can_renew, check_path, find, fired, in_session, is_session_over, make_parents, none_if, protected, race,
    session_of, stopped,
};
use crate::retry::{Backoff, retry, with_parents};
use crate::tree::Needs;
use crate::{
    Acl, Client, CreateOptions, Data, Error, ErrorKind, Op, Outcome, Parents, Result, State, ToData,
};

/// The node of a [`Registration`]. By default it is ephemeral, with the ACL of the client's
/// [policy](crate::AclPolicy).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RegistrationOptions {
    persistent: bool,
    sequential: bool,
    /// Only its ACL counts.
    acl: CreateOptions,
}

impl RegistrationOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a node that outlives a crash. One that is there already is taken over.
    pub fn persistent(mut self) -> Self {
        self.persistent = true;
        self
    }

    /// Makes the name unique, with Curator's random prefix and the server's number. It is kept for good.
    pub fn sequential(mut self) -> Self {
        self.sequential = true;
        self
    }

    /// Sets the ACL of the node, which also protects [the parents](Client::ensure_parents) that it makes.
    pub fn acl(mut self, acl: impl Into<Arc<[Acl]>>) -> Self {
        self.acl = self.acl.acl(acl);
        self
    }

    pub(super) fn acl_of(self, other: &CreateOptions) -> Self {
        RegistrationOptions { acl: self.acl.acl_of(other), ..self }
    }

    fn create(&self) -> CreateOptions {
        let create = if self.persistent { CreateOptions::persistent() } else { CreateOptions::ephemeral() };
        create.acl_of(&self.acl)
    }
}

/// The data to keep, and how often it has been set.
type Wanted = (u64, Data);

#[derive(Default)]
struct Progress {
    /// The node while it is in place: its path, the session that saw it, and the turn of its data.
    placed: Option<(String, i64, u64)>,
    /// Whether another session's node has its name.
    is_taken: bool,
    failure: Option<Error>,
}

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
        let keeper = Keeper {
            client: client.clone(),
            options: options.clone(),
            node: path.clone(),
            naming: if options.sequential { Name::Unasked } else { Name::Known },
            may_own: false,
            wanted: data,
            progress: report,
        };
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

/// How much is known of the node's name.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Name {
    Unasked,
    /// All but the number.
    Prefix,
    Known,
}

struct Keeper {
    client: Client,
    options: RegistrationOptions,
    node: String,
    naming: Name,
    /// Whether there can be anything to delete.
    may_own: bool,
    wanted: watch::Receiver<Wanted>,
    progress: watch::Sender<Progress>,
}

impl Keeper {
    async fn run(mut self) -> Result<()> {
        let mut handle = self.wanted.clone();
        let dropped = async move { while handle.changed().await.is_ok() {} };
        let keep = async {
            let error = self.keep().await;
            if error.kind() != ErrorKind::Closed {
                tracing::warn!(%error, path = self.node, "a node can no longer be kept");
            }
            self.progress.send_replace(Progress { failure: Some(error), ..Progress::default() });
            std::future::pending().await
        };
        race(dropped, keep).await;
        // A persistent node is taken over, even if there has been no time for that yet.
        let takes_over = self.options.persistent && self.naming == Name::Known;
        if !(self.may_own || (takes_over && self.progress.borrow().failure.is_none())) {
            return Ok(());
        }
        let this = &self;
        if self.options.persistent {
            return in_session(&self.client, |session| async move { this.remove(&session).await }).await;
        }
        match self.remove(&self.client.pin_session().with_timeout(None)).await {
            Err(error) if is_session_over(&error) => Ok(()),
            result => result,
        }
    }

    async fn keep(&mut self) -> Error {
        loop {
            let mut backoff = Backoff::default();
            let error = match session_of(&self.client).await {
                Ok(session) => loop {
                    let Err(error) = self.keep_in(&session).await;
                    if !error.is_transient() {
                        break error;
                    }
                    backoff.wait(&session).await;
                },
                Err(error) => return error,
            };
            self.progress.send_replace(Progress::default());
            if !can_renew(&self.client, &error) {
                return error;
            }
        }
    }

    async fn keep_in(&mut self, session: &Client) -> Result<Infallible> {
        if self.naming == Name::Unasked {
            let (parent, start) = self.node.rsplit_once('/').unwrap_or_default();
            check_path(&format!("{}0", self.node))?;
            (self.node, self.naming) = (format!("{parent}/{}", protected(start)), Name::Prefix);
        }
        // The turn of the data that the node is known to have.
        let mut written = None;
        loop {
            let (turn, data) = self.wanted.borrow_and_update().clone();
            if self.naming == Name::Prefix {
                self.node = match find(session, &self.node).await?.pop() {
                    Some(node) => node,
                    None => self.create(session, &data, self.options.create().sequential()).await?,
                };
                self.naming = Name::Known;
            }
            let read = none_if(ErrorKind::NoNode, session.get_and_watch(&self.node).await)?;
            let Some((found, stat, changed)) = read else {
                self.progress.send_replace(Progress::default());
                none_if(ErrorKind::NodeExists, self.create(session, &data, self.options.create()).await)?;
                written = None;
                continue;
            };
            let own = if self.options.persistent { 0 } else { session.session_id() };
            if stat.ephemeral_owner == own {
                if written != Some(turn) && found != data {
                    let set =
                        claiming(&mut self.may_own, session.set_if(&self.node, &data, stat.version)).await;
                    let set = none_if(ErrorKind::BadVersion, set);
                    if none_if(ErrorKind::NoNode, set)?.flatten().is_none() {
                        continue;
                    }
                }
                (written, self.may_own) = (Some(turn), true);
                let placed = Some((self.node.clone(), session.session_id(), turn));
                self.progress.send_replace(Progress { placed, ..Progress::default() });
            } else if stat.ephemeral_owner == 0 {
                let why = "a persistent node has its name";
                return Err(Error::new(ErrorKind::NodeExists, why).with_path(&self.node));
            } else {
                tracing::info!(path = self.node, "waiting for another session's node to go");
                self.progress.send_replace(Progress { is_taken: true, ..Progress::default() });
                written = None;
            }
            let new_data = async {
                if self.wanted.changed().await.is_err() {
                    std::future::pending::<()>().await;
                }
                Ok(None)
            };
            race(fired(changed), new_data).await?;
        }
    }

    async fn create(&mut self, session: &Client, data: &Data, create: CreateOptions) -> Result<String> {
        let (node, create) = (&self.node, &create);
        let parents = || make_parents(session, node, create, Parents::Container, Needs::DeleteIfPossible);
        claiming(&mut self.may_own, with_parents(|| session.create_with(node, data, create), parents)).await
    }

    /// Each try looks first, as the name may have gone to another party since the last.
    async fn remove(&self, session: &Client) -> Result<()> {
        let own = if self.options.persistent { 0 } else { session.session_id() };
        let nodes = match self.naming {
            Name::Prefix => find(session, &self.node).await?,
            _ => vec![self.node.clone()],
        };
        for node in &nodes {
            retry(session, || async move {
                if session.exists(node).await?.is_some_and(|stat| stat.ephemeral_owner == own) {
                    // A node that it may not write to is another party's.
                    let take_over = (!self.may_own).then(|| Op::set(node, ""));
                    let ops = Vec::from_iter(take_over.into_iter().chain([Op::delete(node)]));
                    none_if(ErrorKind::NoNode, session.multi(&ops).await)?;
                }
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}

/// Makes a write that can make the node the keeper's own. If it is certain to have failed, a node that is
/// there is still another party's, and must not be deleted.
async fn claiming<T>(may_own: &mut bool, write: impl Future<Output = Result<T>>) -> Result<T> {
    let before = std::mem::replace(may_own, true);
    let result = write.await;
    if result.as_ref().is_err_and(|error| error.outcome() != Outcome::Unknown) {
        *may_own = before;
    }
    result
}
