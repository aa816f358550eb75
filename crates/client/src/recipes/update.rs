use znode_proto::OpCode;

use super::deadline::in_time;
use super::parts::{Applied, multi_once};
use super::support::{in_session, none_if};
use crate::retry::{Backoff, retry};
use crate::{
    Client, CreateOptions, Data, Error, ErrorKind, Op, OpResult, Outcome, Result, Stat, ToData, path,
};

/// Changes a node's data by compare-and-set, and returns the data that it then has.
///
/// `change` gets the data, or `None` if the node is missing, and returns the new data, or `None` to
/// leave things as they are. It is called again whenever another writer got in between. A missing node
/// is made persistent, with the ACL of the client's [policy](crate::AclPolicy), and so are
/// [its parents](Client::ensure_parents).
///
/// The change is applied [exactly once](multi_once), or the error's [outcome](crate::Error::outcome) says that
/// nobody can tell. [`Typed::update`](super::Typed::update) also takes a fence and an error of your own.
/// The server compares versions only, so a node that is deleted and made again between the read and the
/// write can pass for the old one.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// znode_client::recipes::update(&client, "/hosts", |old| {
///     Ok(Some([old.map_or(&[][..], |data| data), b"host-7\n"].concat()))
/// })
/// .await?;
/// # Ok(()) }
/// ```
pub async fn update<D: ToData>(
    client: &Client,
    path: &str,
    mut change: impl FnMut(Option<&Data>) -> Result<Option<D>>,
) -> Result<Option<Data>> {
    let change =
        |old: Option<&Version>| Ok::<_, Error>(change(old.map(|(data, _)| data))?.map(Data::copy_of));
    Ok(Updater::new(client, path.to_owned()).run(change).await?.map(|(data, _)| data))
}

pub(super) type Version = (Data, Stat);

/// A node that is changed by compare-and-set.
#[derive(Clone, Debug)]
pub(super) struct Updater {
    pub client: Client,
    pub path: String,
    pub create: CreateOptions,
    /// It goes first in each write.
    pub fence: Option<Op>,
}

impl Updater {
    pub fn new(client: &Client, path: String) -> Updater {
        Updater { client: client.clone(), path, create: CreateOptions::persistent(), fence: None }
    }

    /// Returns the node as it then is.
    pub async fn run<E: From<Error>>(
        &self,
        mut change: impl FnMut(Option<&Version>) -> Result<Option<Data>, E>,
    ) -> Result<Option<Version>, E> {
        let mut backoff = Backoff::default();
        let tries = async {
            loop {
                let old = in_session(&self.client, |session| self.read(session)).await?;
                let new = match change(old.as_ref()) {
                    Ok(Some(new)) => new,
                    unchanged => return Ok(unchanged.map(|_| old)),
                };
                if let Some(stat) = self.write(old.map(|(_, stat)| stat), &new).await? {
                    return Ok(Ok(Some((new, stat))));
                }
                backoff.wait(&self.client).await;
            }
        };
        in_time(&self.client, &self.path, Box::pin(tries)).await?
    }

    async fn read(&self, session: Client) -> Result<Option<Version>> {
        let read = retry(&session, || session.get(&self.path)).await;
        // Whatever became of the read, nothing has been written.
        none_if(ErrorKind::NoNode, read).map_err(|error| match error.outcome() {
            Outcome::Unknown => error.with_outcome(Outcome::NotSent),
            _ => error,
        })
    }

    /// `None` if it must be tried again.
    async fn write(&self, old: Option<Stat>, new: &Data) -> Result<Option<Stat>> {
        let (write, call) = match old {
            Some(stat) => (Op::set_if(&self.path, new, stat.version), OpCode::SET_DATA),
            None => (Op::create_with(&self.path, new, &self.create), OpCode::CREATE),
        };
        let ops = Vec::from_iter(self.fence.clone().into_iter().chain([write]));
        // It may be a container, which the server would remove once it has had a child.
        let beside = path::parent(&self.path).filter(|_| old.is_some_and(|stat| stat.cversion == 0));
        let error = match multi_once(&self.client, &ops, beside.unwrap_or(&self.path)).await {
            Ok(applied) => return Ok(Some(self.stat_after(old, new, applied).await)),
            Err(error) if error.outcome() == Outcome::Unknown => return Err(error.of_call(call)),
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::NoNode | ErrorKind::BadVersion if self.fence.is_some() && error.index() == Some(0) => {
                let lost = Error::new(ErrorKind::LockLost, "the fence of this write is gone");
                Err(lost.with_path(&self.path).with_outcome(Outcome::Refused))
            }
            ErrorKind::NoNode if old.is_none() => {
                retry(&self.client, || self.client.ensure_parents(&self.path, &self.create))
                    .await
                    .map(|()| None)
            }
            ErrorKind::NoNode | ErrorKind::BadVersion | ErrorKind::NodeExists | ErrorKind::Throttled => {
                Ok(None)
            }
            _ => Err(error.of_call(call)),
        }
    }

    async fn stat_after(&self, old: Option<Stat>, new: &Data, applied: Applied) -> Stat {
        let made = match applied {
            Applied::Answered(mut results) => match results.pop() {
                Some(OpResult::Set(stat)) => return stat,
                // A multi gives no stat for a creation. The write stands, whatever becomes of this read.
                _ => retry(&self.client, || self.client.exists(&self.path))
                    .await
                    .ok()
                    .flatten()
                    .unwrap_or_default(),
            },
            Applied::Receipt(stat) => stat,
        };
        let created = Stat { czxid: made.czxid, ctime: made.ctime, pzxid: made.czxid, ..Stat::default() };
        let rest = old.map_or(created, |old| Stat { version: old.version.wrapping_add(1), ..old });
        Stat { mzxid: made.czxid, mtime: made.ctime, data_length: new.len() as i32, ..rest }
    }
}
