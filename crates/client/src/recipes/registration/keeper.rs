//! The task that makes a registration's node, and at the end removes it.

use std::convert::Infallible;
use std::future::pending;
use std::time::Instant;

use futures_util::FutureExt;
use tokio::sync::watch;

use super::RegistrationOptions;
use crate::recipes::Contender;
use crate::recipes::support::{
    can_renew, check_path, find, fired, in_session, is_session_over, make_parents, none_if, protected, race,
    session_of,
};
use crate::retry::{Backoff, retry, with_parents};
use crate::task::pause;
use crate::tree::Needs;
use crate::{Client, CreateOptions, Data, Error, ErrorKind, Op, Outcome, Parents, Result};

/// The data to keep, and how often it has been set.
pub(super) type Wanted = (u64, Data);

#[derive(Default)]
pub(super) struct Progress {
    /// The node while it is in place: its path, the session that saw it, and the turn of its data.
    pub placed: Option<(String, i64, u64)>,
    /// Whether another session's node has its name.
    pub is_taken: bool,
    pub failure: Option<Error>,
}

/// How much is known of the node's name.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Name {
    Unasked,
    /// All but the number.
    Prefix,
    Known,
}

pub(super) struct Keeper {
    client: Client,
    options: RegistrationOptions,
    node: String,
    naming: Name,
    /// The path that was given.
    start: String,
    /// For a plain sequential name, the data of a create whose reply has not come.
    sent: Option<Data>,
    /// Whether there can be anything to delete.
    may_own: bool,
    wanted: watch::Receiver<Wanted>,
    progress: watch::Sender<Progress>,
}

impl Keeper {
    pub fn new(
        client: &Client,
        path: &str,
        options: &RegistrationOptions,
        wanted: watch::Receiver<Wanted>,
        progress: watch::Sender<Progress>,
    ) -> Keeper {
        Keeper {
            client: client.clone(),
            options: options.clone(),
            node: path.to_owned(),
            naming: if options.sequential { Name::Unasked } else { Name::Known },
            start: path.to_owned(),
            sent: None,
            may_own: false,
            wanted,
            progress,
        }
    }

    pub async fn run(mut self) -> Result<()> {
        let mut handle = self.wanted.clone();
        let dropped = async move { while handle.changed().await.is_ok() {} };
        let keep = async {
            let error = self.keep().await;
            if error.kind() != ErrorKind::Closed {
                tracing::warn!(%error, path = self.node, "a node can no longer be kept");
            }
            self.progress.send_replace(Progress { failure: Some(error), ..Progress::default() });
            pending().await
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
            if !self.options.is_plain {
                self.node = format!("{parent}/{}", protected(start));
            }
            self.naming = Name::Prefix;
        }
        // The turn of the data that the node is known to have.
        let (mut written, mut touched) = (None, None::<Instant>);
        loop {
            let (turn, data) = self.wanted.borrow_and_update().clone();
            if self.naming == Name::Prefix {
                self.node = match self.find(session).await?.pop() {
                    Some(node) => node,
                    None => {
                        self.sent = Some(data.clone());
                        self.create(session, &data, self.options.create().sequential()).await?
                    }
                };
                self.sent = None;
                self.naming = Name::Known;
            }
            let read = none_if(ErrorKind::NoNode, session.get_and_watch(&self.node).await)?;
            let own = self.owner(session);
            // Its number may have been given out again.
            if self.options.is_plain && read.as_ref().is_none_or(|(_, stat, _)| stat.ephemeral_owner != own) {
                self.progress.send_replace(Progress::default());
                (self.node, self.naming, written) = (self.start.clone(), Name::Prefix, None);
                continue;
            }
            let Some((found, stat, changed)) = read else {
                self.progress.send_replace(Progress::default());
                none_if(ErrorKind::NodeExists, self.create(session, &data, self.options.create()).await)?;
                written = None;
                continue;
            };
            let between_touches = self.options.ttl.map(|ttl| ttl / 3);
            if stat.ephemeral_owner == own {
                let is_due =
                    between_touches.is_some_and(|time| touched.is_none_or(|at| at.elapsed() >= time));
                if is_due || (written != Some(turn) && found != data) {
                    let set =
                        claiming(&mut self.may_own, session.set_if(&self.node, &data, stat.version)).await;
                    let set = none_if(ErrorKind::BadVersion, set);
                    if none_if(ErrorKind::NoNode, set)?.flatten().is_none() {
                        continue;
                    }
                    touched = Some(Instant::now());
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
                    pending::<()>().await;
                }
                Ok(None)
            };
            let touch = async {
                match between_touches.zip(touched).filter(|_| written.is_some()) {
                    Some((time, at)) => pause(session, time.saturating_sub(at.elapsed())).await,
                    None => pending().await,
                }
            };
            race(fired(changed), race(new_data, touch.map(|()| Ok(None)))).await?;
        }
    }

    async fn create(&mut self, session: &Client, data: &Data, create: CreateOptions) -> Result<String> {
        let (node, create) = (&self.node, &create);
        let parents = || make_parents(session, node, create, Parents::Container, Needs::DeleteIfPossible);
        claiming(&mut self.may_own, with_parents(|| session.create_with(node, data, create), parents)).await
    }

    fn owner(&self, session: &Client) -> i64 {
        if self.options.persistent { 0 } else { session.session_id() }
    }

    /// The nodes that a sequential create of its own can have made.
    async fn find(&self, session: &Client) -> Result<Vec<String>> {
        if !self.options.is_plain {
            return find(session, &self.node).await;
        }
        let Some(sent) = &self.sent else { return Ok(Vec::new()) };
        let all = find(session, &self.node).await?;
        let nodes = retry(session, || Contender::read_all(session, all.clone())).await?.into_iter();
        Ok(nodes
            .filter(|node| node.session_id == self.owner(session) && node.data == *sent)
            .map(|node| node.path)
            .collect())
    }

    /// Each try looks first, as the name may have gone to another party since the last.
    async fn remove(&self, session: &Client) -> Result<()> {
        let own = self.owner(session);
        let nodes = match self.naming {
            Name::Prefix => self.find(session).await?,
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
