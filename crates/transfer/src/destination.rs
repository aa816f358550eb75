use znode_client::{Client, path};

use crate::records::record_of;
use crate::source::Reads;
use crate::{Found, Result, Subtree};

/// A subtree on a server, which a copy writes to. It need not exist yet.
#[derive(Clone, Debug)]
pub struct Destination {
    pub(crate) client: Client,
    pub(crate) tree: Subtree,
}

impl Destination {
    /// The place of the copy's top.
    pub fn new(client: &Client, path: impl Into<String>) -> Destination {
        Destination { client: client.clone(), tree: Subtree::live(client, path) }
    }

    /// As [`Subtree::with_prefix`].
    #[must_use]
    pub fn with_prefix(self, prefix: impl Into<String>) -> Destination {
        Destination { tree: self.tree.with_prefix(prefix), ..self }
    }

    /// The session that writes.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The same place, to be read.
    pub fn subtree(&self) -> &Subtree {
        &self.tree
    }

    /// The client's path of a record.
    pub(crate) fn locate(&self, relative: &str) -> String {
        path::under_root(self.tree.path(), relative)
    }

    /// Reads one node, by the client's path.
    pub(crate) async fn look_up(&self, path: &str) -> Result<Option<Found>> {
        use futures_util::TryStreamExt;
        match self.tree.at(path).walk(&Reads::new().data().acl().max_depth(0)).try_next().await {
            Err(error) if error.is_no_node() => Ok(None),
            visit => visit?.map(|visit| Ok(record_of(&self.tree, visit)?.found)).transpose(),
        }
    }
}

impl From<Destination> for Subtree {
    fn from(destination: Destination) -> Subtree {
        destination.tree
    }
}
