//! The tree that a replay starts from.

use compact_str::CompactString;
use indexmap::IndexSet;
use znode_proto::{Acl, Perms};

use super::{Ephemerals, Id, Mode, Slot, Tree};
use crate::records::{NodeRecord, StoredStat};
use crate::{ReadError, SnapshotReader};

/// A member sets it with no transaction, under a zxid of its own.
const CONFIG: &str = "/zookeeper/config";

/// A node whose subtree is being read.
struct Parent {
    id: Id,
    path_len: usize,
    children: Vec<(CompactString, Id)>,
}

/// The latest transaction that a snapshot's node shows a trace of.
pub(crate) fn newest_zxid(node: &NodeRecord<'_>) -> i64 {
    if node.path == CONFIG { 0 } else { node.stat.mzxid.max(node.stat.pzxid) }
}

impl Tree {
    fn without_nodes() -> Tree {
        Tree {
            slots: Vec::new(),
            free: Vec::new(),
            acls: IndexSet::new(),
            ephemerals: Ephemerals::default(),
            digest: None,
        }
    }

    /// The tree before a server's first transaction. From 3.5 it has a node for the configuration.
    pub(crate) fn initial(has_config: bool) -> Tree {
        let mut tree = Tree::without_nodes();
        let [open, read_only] = [Perms::ALL, Perms::READ].map(|perms| tree.intern(&[Acl::anyone(perms)]));
        let slot = |acl, aversion| Slot {
            stat: StoredStat { aversion, ..StoredStat::default() },
            acl,
            data: Some(Box::default()),
            children: None,
        };
        tree.slots.push(slot(open, 0));
        let system = tree.add(super::ROOT, "zookeeper", slot(open, 0));
        tree.add(system, "quota", slot(open, 0));
        if has_config {
            tree.add(system, "config", slot(read_only, -1));
        }
        tree
    }

    /// Reads the nodes of a snapshot. It also gives the latest transaction that they show a trace of.
    pub(crate) fn load(snapshot: &mut SnapshotReader<'_>) -> Result<(Tree, i64), ReadError> {
        let mut tree = Tree::without_nodes();
        let mut acls = Vec::from_iter(snapshot.acls().iter().map(|(key, acl)| (*key, tree.intern(acl))));
        acls.sort_unstable();
        // The last node's path, and that node with its ancestors.
        let (mut path, mut open, mut newest) = (String::new(), Vec::<Parent>::new(), 0);
        loop {
            let offset = snapshot.offset();
            let Some(node) = snapshot.read()? else { break };
            let id = Id::try_from(tree.slots.len())
                .map_err(|_| ReadError::damaged(offset, "it has too many nodes"))?;
            if id > 0 || !node.path.is_empty() {
                let orphan = || ReadError::damaged(offset, "a node does not follow its parent");
                let (above, name) =
                    node.path.rsplit_once('/').filter(|(_, name)| !name.is_empty()).ok_or_else(orphan)?;
                while let Some(done) = open.pop_if(|parent| parent.path_len > above.len()) {
                    tree.adopt(done);
                }
                let parent =
                    open.last_mut().filter(|parent| path[..parent.path_len] == *above).ok_or_else(orphan)?;
                parent.children.push((name.into(), id));
            }
            node.path.clone_into(&mut path);
            open.push(Parent { id, path_len: path.len(), children: Vec::new() });
            if let Mode::Ephemeral(session) = Mode::of_owner(node.stat.owner) {
                tree.ephemerals.insert(node.path, session);
            }
            newest = newest.max(newest_zxid(&node));
            let acl = acls.binary_search_by_key(&node.acl, |(key, _)| *key).map_or(u32::MAX, |at| acls[at].1);
            tree.slots.push(Slot { stat: node.stat, acl, data: node.data.map(Box::from), children: None });
        }
        if open.is_empty() {
            return Err(ReadError::damaged(snapshot.offset(), "it has no root"));
        }
        open.into_iter().for_each(|parent| tree.adopt(parent));
        Ok((tree, newest))
    }

    fn adopt(&mut self, Parent { id, mut children, .. }: Parent) {
        if !children.is_empty() {
            children.sort_unstable();
            self.slots[id as usize].children = Some(Box::new(children.into_iter().collect()));
        }
    }
}
