use std::collections::BTreeMap;
use std::sync::Arc;

use super::support::child_path;
use super::{Cache, Registration, RegistrationOptions};
use crate::{Client, Data, Result, ToData};

/// The live members of a group, each with an id and some data. It is Curator's `GroupMember`.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// let group = znode_client::recipes::Group::new(&client, "/groups/indexers").await?;
/// let _membership = group.join("host-1", "10.0.0.1:9000").await?;
/// assert!(group.members()?.contains_key("host-1"));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Group {
    client: Client,
    cache: Arc<Cache>,
}

impl Group {
    /// Starts following the group at `path`, which need not exist, and waits until its members are known.
    pub async fn new(client: &Client, path: impl Into<String>) -> Result<Self> {
        let cache = Cache::children_of(client, path);
        cache.ready().await?;
        Ok(Group { client: client.clone(), cache: cache.into() })
    }

    /// Joins until the registration is dropped, and waits until [`members`](Self::members) shows that.
    /// While another session has the id, it waits for that to leave.
    pub async fn join(&self, id: &str, data: impl ToData) -> Result<Registration> {
        self.join_with(id, data, &RegistrationOptions::new()).await
    }

    /// Like [`join`](Self::join), with an ACL or another kind of node.
    pub async fn join_with(
        &self,
        id: &str,
        data: impl ToData,
        options: &RegistrationOptions,
    ) -> Result<Registration> {
        let node = child_path(self.cache.path(), id)?;
        let mut membership = Registration::with_options(&self.client, node, data, options);
        membership.group = Arc::downgrade(&self.cache);
        membership.registered().await?;
        self.cache.sync().await?;
        Ok(membership)
    }

    /// The members by id: while the client is cut off, those that were last seen. It fails once the group is no
    /// longer followed, as when the session has ended.
    pub fn members(&self) -> Result<BTreeMap<String, Data>> {
        self.cache.error().map_or(Ok(()), Err)?;
        Ok(self.cache.nodes().iter().map(|node| (node.name().to_owned(), node.data().clone())).collect())
    }

    /// The cache of the members' nodes, which has their [events](Cache::events) and says whether it
    /// [is stale](Cache::is_stale).
    pub fn cache(&self) -> &Cache {
        &self.cache
    }
}
