//! Nodes that hold values.

mod codec;
mod view;

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(feature = "gzip")]
pub use self::codec::Gzip;
pub use self::codec::{Codec, CodecError, Json, Text};
pub use self::view::{View, Watched};
use super::Cache;
use super::support::none_if;
use super::update::{Updater, Version};
use crate::{Acl, Client, Data, Error, ErrorKind, Op, Outcome, Result, Stat};

/// A node that holds a `T`. A missing node has no value, and neither has an empty one that the codec refuses.
///
/// Each write is applied [exactly once](super::parts::multi_once), or the error's [outcome](Error::outcome) says that
/// nobody can tell. All but `set_if` create a missing node, and its parents.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// let hosts = znode_client::recipes::Typed::<Vec<String>>::json(&client, "/hosts");
/// let (all, stat) = hosts
///     .update(|old| Ok::<_, znode_client::Error>([old.unwrap_or_default(), vec!["host-7".into()]].concat()))
///     .await?;
/// # Ok(()) }
/// ```
pub struct Typed<T> {
    node: Updater,
    codec: Arc<dyn Codec<T>>,
}

impl<T: 'static> Typed<T> {
    /// The node at `path`, in any form.
    pub fn new(client: &Client, path: impl Into<String>, codec: impl Codec<T>) -> Self {
        Typed { node: Updater::new(client, path.into()), codec: Arc::new(codec) }
    }

    /// The node at `path`, as [`Json`].
    pub fn json(client: &Client, path: impl Into<String>) -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        Self::new(client, path, Json)
    }

    /// The node at `path`, as [`Text`].
    pub fn text(client: &Client, path: impl Into<String>) -> Self
    where
        T: Display + FromStr<Err: Into<CodecError>>,
    {
        Self::new(client, path, Text)
    }

    /// Sets the ACL of its node, which also protects [the parents](Client::ensure_parents) that it makes.
    #[must_use]
    pub fn with_acl(self, acl: impl Into<Arc<[Acl]>>) -> Self {
        Typed { node: Updater { create: self.node.create.acl(acl), ..self.node }, ..self }
    }

    /// The same node, whose writes fail with [`ErrorKind::LockLost`] unless `check` holds. That comes from
    /// [`Guard::check`](super::Guard::check) or [`Term::check`](super::Term::check).
    #[must_use]
    pub fn fenced(&self, check: Op) -> Self {
        Typed { node: Updater { fence: Some(check), ..self.node.clone() }, codec: self.codec.clone() }
    }

    /// The value and the stat. Data that the codec refuses is [`ErrorKind::InvalidData`].
    pub async fn get(&self) -> Result<Option<(T, Stat)>> {
        let Updater { client, path, .. } = &self.node;
        let Some((data, stat)) = none_if(ErrorKind::NoNode, client.get(path).await)? else { return Ok(None) };
        Ok(decode(&*self.codec, path, &data)?.map(|value| (value, stat)))
    }

    /// Sets the value, whatever the node held.
    pub async fn set(&self, value: &T) -> Result<Stat> {
        let data = self.encode(value)?;
        self.write(|_| Ok(data.clone())).await
    }

    /// Sets the value if the node has this version. Otherwise it fails with [`ErrorKind::BadVersion`], or with
    /// [`ErrorKind::NoNode`].
    pub async fn set_if(&self, value: &T, version: i32) -> Result<Stat> {
        let data = self.encode(value)?;
        let refusal = |kind, why: String| {
            Error::new(kind, why).with_path(&self.node.path).with_outcome(Outcome::Refused)
        };
        self.write(|old| match old {
            Some((_, stat)) if stat.version == version => Ok(data.clone()),
            Some((_, stat)) => {
                Err(refusal(ErrorKind::BadVersion, format!("it is {}, and not {version}", stat.version)))
            }
            None => Err(refusal(ErrorKind::NoNode, "set_if does not create it".into())),
        })
        .await
    }

    /// Changes the value by compare-and-set, and returns the new one with the stat of that write.
    ///
    /// `change` is called again whenever another writer got in between. If it fails, nothing is written.
    pub async fn update<E: From<Error>>(
        &self,
        mut change: impl FnMut(Option<T>) -> Result<T, E>,
    ) -> Result<(T, Stat), E> {
        let mut written = None;
        let stat = self
            .write(|old| {
                let old = old.map(|(data, _)| decode(&*self.codec, &self.node.path, data)).transpose()?;
                Ok::<_, E>(self.encode(written.insert(change(old.flatten())?))?)
            })
            .await?;
        written
            .map(|value| (value, stat))
            .ok_or_else(|| Error::new(ErrorKind::Protocol, "nothing was written").into())
    }

    /// Follows the value. It returns once the node has been read.
    pub async fn watch(&self) -> Result<Watched<T>>
    where
        T: Send + Sync,
    {
        let cache = Cache::node(&self.node.client, &self.node.path);
        let view = View::start(cache.clone(), self.codec.clone()).await?;
        cache.unreadable().pop().map_or(Ok(Watched(view)), Err)
    }

    async fn write<E: From<Error>>(
        &self,
        mut new: impl FnMut(Option<&Version>) -> Result<Data, E>,
    ) -> Result<Stat, E> {
        Ok(self.node.run(|old| new(old).map(Some)).await?.map(|(_, stat)| stat).unwrap_or_default())
    }

    fn encode(&self, value: &T) -> Result<Data> {
        self.codec
            .encode(value)
            .map(Data::from)
            .map_err(|why| failure(ErrorKind::InvalidArgument, &self.node.path, why))
    }
}

fn decode<T: 'static>(codec: &dyn Codec<T>, path: &str, data: &Data) -> Result<Option<T>> {
    match codec.decode(data) {
        Ok(value) => Ok(Some(value)),
        Err(_) if data.is_empty() => Ok(None),
        Err(why) => Err(failure(ErrorKind::InvalidData, path, why)),
    }
}

fn failure(kind: ErrorKind, path: &str, why: CodecError) -> Error {
    Error::new(kind, &why).with_path(path).with_source(why)
}

impl<T> Clone for Typed<T> {
    fn clone(&self) -> Self {
        Typed { node: self.node.clone(), codec: self.codec.clone() }
    }
}

impl<T> fmt::Debug for Typed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Typed").field("path", &self.node.path).finish_non_exhaustive()
    }
}
