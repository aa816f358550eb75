//! The quotas on a subtree, which a server keeps apart from it.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use znode_client::path;

use crate::source::{Reads, Visit};
use crate::{Error, Result, Subtree};

const ROOT: &str = "/zookeeper/quota";
const LIMITS: &str = "zookeeper_limits";

/// The text of their limits, by the path from the subtree's top.
pub(crate) type Quotas = BTreeMap<String, Box<str>>;

/// Unless they are to be carried, the texts are not read, and those that this session may not see are missing.
pub(crate) async fn read(tree: &Subtree) -> Result<Quotas> {
    let mut quotas = Quotas::new();
    let home = match tree.source().client() {
        Some(client) => Subtree::live(
            &client.without_chroot(),
            path::under_root(ROOT, &path::under_root(client.root(), tree.path())),
        ),
        None if tree.source().has_system_nodes() => tree.at(path::under_root(ROOT, tree.path())),
        None => return Ok(quotas),
    };
    let mut walk = home.walk(&if tree.has_quotas { Reads::new().data() } else { Reads::new() });
    while let Some(visit) = walk.next().await {
        let read = visit.and_then(|Visit { path, node, .. }| match node {
            Ok(node) => Ok((path, node)),
            Err(cause) => Err(Error::Top { name: home.name(&path), cause }),
        });
        match read {
            Ok((path, node)) if path::name(&path) == LIMITS && path != home.path() => {
                let subject = path::parent(home.relative(&path)).unwrap_or("/");
                quotas.insert(subject.to_owned(), String::from_utf8_lossy(&node.data).into());
            }
            Err(error) if tree.has_quotas && !error.is_no_node() => return Err(error),
            _ => {}
        }
    }
    Ok(quotas)
}
