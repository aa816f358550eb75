//! Takes one item, so that it is neither taken twice nor lost on the way to the caller.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::join;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::{PREFIX, Queue, took_nothing};
use crate::policy::public_rights;
use crate::recipes::support::{clean_up, in_session, none_if, race, remove, stopped};
use crate::retry::{Backoff, retry};
use crate::{
    Acl, Client, CreateOptions, Data, Error, ErrorKind, Op, Outcome, Perms, Result, Stat, lock, path,
};

/// The start of a marker's name. It sorts after the items, so Curator comes to it only when there are none.
const MARKER: &str = "taker-";
/// A marker's version until its taker has deleted the item, and afterwards.
const TRYING: i32 = 1;
const WON: i32 = 2;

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
                    let now = retry(&client, || client.exists(&node)).await;
                    if !matches!(now, Ok(Some(now)) if now.czxid == stat.czxid) {
                        return Err(error);
                    }
                }
                lost = Some(error);
            }
            (ErrorKind::Throttled, _) => {}
            _ if lost.is_some() => return lost.map_or(Ok(false), Err),
            // Someone has deleted the marker. The item may be there, so the taker must start again.
            (ErrorKind::NoNode, Some(0)) => return Err(error),
            (ErrorKind::NoNode | ErrorKind::BadVersion, _) => return Ok(false),
            _ => return Err(error.with_path(node)),
        }
        backoff.wait(&client).await;
    }
}

/// Pushes an item again that was won and that nobody has received. Twice is better than never.
async fn give_back(queue: &Queue, marker: Option<&Marker>, item: &Data) -> Result<()> {
    let queue = &in_session(&queue.client, |session| protected(queue, session)).await?;
    if let Some(Marker { session, node }) = marker {
        // With the marker's deletion, it is applied once however often it is sent.
        let push = Op::create_with(path::join(&queue.path, PREFIX), item, &queue.create.clone().sequential());
        let ops = [Op::delete_if(node, WON), push];
        let Err(error) = retry(session, || session.multi(&ops)).await else { return Ok(()) };
        if error.kind() == ErrorKind::NoNode && error.outcome() == Outcome::Unknown {
            return Ok(());
        }
    }
    in_session(&queue.client, |client| async move {
        let queue = Queue { client, ..queue.clone() };
        retry(&queue.client, || queue.push(item)).await.map(drop)
    })
    .await
}

/// The queue with an ACL for items that are given back. A taker need not know the items' ACL, and would then
/// push them open to all, so they get that of the queue's own node.
async fn protected(queue: &Queue, session: Client) -> Result<Queue> {
    let usual = session.acl_of_new(&path::join(&queue.path, PREFIX), &queue.create);
    if !public_rights(usual).contains(Perms::READ) {
        return Ok(queue.clone());
    }
    match none_if(ErrorKind::NoNode, retry(&session, || session.acl(&queue.path)).await)? {
        Some((acl, _)) if !public_rights(&acl).contains(Perms::READ) => {
            let usable = |entry: Acl| if entry.is_masked() { Acl::creator(Perms::ALL) } else { entry };
            Ok(queue.clone().with_acl(Vec::from_iter(acl.into_iter().map(usable))))
        }
        _ => Ok(queue.clone()),
    }
}

/// A try at the items of one listing until one is won, which sets things right if it is given up.
pub(super) struct Attempt<'a> {
    queue: &'a Queue,
    is_open: bool,
    marker: Option<Marker>,
    /// The session that asked for the marker, and the parent's `czxid` after that.
    marked: Option<(Client, i64)>,
    /// The task of a deletion whose result has not been received.
    deletion: Option<JoinHandle<()>>,
}

impl<'a> Attempt<'a> {
    pub fn new(queue: &'a Queue) -> Self {
        Attempt { queue, is_open: false, marker: None, marked: None, deletion: None }
    }

    /// Takes the item at `node`, which was listed under the parent with this `czxid`.
    pub async fn take(
        &mut self,
        node: String,
        parent: i64,
        has_deleted: &AtomicBool,
    ) -> Result<Option<Data>> {
        let (queue, client) = (self.queue, self.queue.client.with_timeout(None));
        self.is_open = true;
        let (read, marked) = join(client.get(&node), self.mark()).await;
        let read = none_if(ErrorKind::NoNode, read).map_err(took_nothing)?;
        marked.map_err(took_nothing)?;
        let Some((session, _)) = self.marked.as_ref().filter(|(_, marked)| *marked == parent) else {
            *self = Attempt::new(queue);
            return Ok(None);
        };
        let Some((item, stat)) = read else {
            self.is_open = false;
            return Ok(None);
        };
        has_deleted.store(true, Ordering::Relaxed);
        let taken = self.delete(session.clone(), node, item, stat).await;
        self.is_open = taken.is_err();
        taken
    }

    /// Deletes the item in a task that outlives this call. If the caller goes, or the client is to be closed,
    /// before the caller has the item, that task gives it back.
    async fn delete(
        &mut self,
        session: Client,
        node: String,
        item: Data,
        stat: Stat,
    ) -> Result<Option<Data>> {
        let (queue, marker) = (self.queue.clone(), self.marker.clone());
        let closed =
            || Error::new(ErrorKind::Closed, "the item stays in the queue").with_path(&self.queue.path);
        let mut closing = session.delay_close().ok_or_else(closed)?;
        // Whoever takes it out of here has it.
        let item = Arc::new(Mutex::new(Some(item)));
        let unreceived = item.clone();
        let (report, claimed) = oneshot::channel();
        let (_caller, caller_gone) = oneshot::channel::<()>();
        self.deletion = Some(self.queue.client.runtime().spawn(async move {
            let claimed = claim(session, marker.as_ref().map(|marker| marker.node.clone()), node, stat).await;
            let mut result = claimed.clone().map(drop);
            let is_won = matches!(claimed, Ok(true));
            let is_heard = report.send(claimed).is_ok();
            if is_won {
                race(caller_gone.map(drop), closing.wait_for(|is_closing| *is_closing).map(drop)).await;
                let Some(item) = lock(&unreceived).take() else { return };
                result = give_back(&queue, marker.as_ref(), &item).await;
            }
            if let Err(error) = result
                && (is_won || (!is_heard && error.outcome() == Outcome::Unknown))
            {
                tracing::warn!(%error, queue = queue.path, "an item may be lost with a take that was given up");
            }
        }));
        let claimed =
            claimed.await.unwrap_or_else(|_| Err(stopped(&self.queue.path).with_outcome(Outcome::Unknown)));
        let taken = match claimed {
            Ok(true) => Ok(Some(lock(&item).take().ok_or_else(closed)?)),
            claimed => claimed.map(|_| None),
        };
        self.deletion = None;
        taken
    }

    /// Makes the marker, unless that is done. If `marked` is still `None`, that calls for a new start.
    async fn mark(&mut self) -> Result<()> {
        if self.marked.is_some() {
            return Ok(());
        }
        let Queue { client, path: parent, create, .. } = self.queue;
        let session = client.pin_session().with_timeout(None);
        let node = path::join(parent, &format!("{MARKER}{}", uuid::Uuid::new_v4()));
        let ephemeral = CreateOptions::ephemeral().acl_of(create);
        // Setting it shows now whether its ACL will let the deletion do so.
        let ops = [Op::create_with(&node, "", &ephemeral), Op::set(&node, "")];
        self.marker = Some(Marker { session: session.clone(), node });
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
        let (marker, deletion) = (self.marker.take(), self.deletion.take());
        clean_up(&self.queue.client, async move {
            if let Some(deletion) = deletion {
                _ = deletion.await;
            }
            let Some(Marker { session, node }) = marker else { return Ok(()) };
            remove(&session, &node).await
        });
    }
}
