//! A server's tree, in memory.

mod apply;
mod digest;
mod ephemerals;
mod load;
mod quota;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use compact_str::CompactString;
use indexmap::IndexSet;
use znode_proto::{Acl, Stat};

use self::digest::Digest;
pub(crate) use self::ephemerals::Ephemerals;
pub(crate) use self::load::newest_zxid;
use crate::records::StoredStat;

const CONTAINER: i64 = i64::MIN;
/// A time to live takes the low bits of the owner. A session of the server with the id 255 starts with 0xff too,
/// but has a clock in place of the zeros.
const TTL_BITS: u32 = 40;
const TTL_MARK: i64 = 0xff << 56;

/// How a node ends.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Mode {
    /// When it is deleted.
    #[default]
    Persistent,
    /// With this session.
    Ephemeral(i64),
    /// Some time after its last child.
    Container,
    /// Once it is childless, and has not changed for this long.
    Ttl(Duration),
}

impl Mode {
    /// The mode of a node with this [owner](StoredStat::owner).
    pub fn of_owner(owner: i64) -> Mode {
        match owner {
            0 => Mode::Persistent,
            CONTAINER => Mode::Container,
            _ if owner >> TTL_BITS == TTL_MARK >> TTL_BITS => {
                Mode::Ttl(Duration::from_millis((owner - TTL_MARK).unsigned_abs()))
            }
            session => Mode::Ephemeral(session),
        }
    }

    fn owner(self) -> i64 {
        match self {
            Mode::Persistent => 0,
            Mode::Ephemeral(session) => session,
            Mode::Container => CONTAINER,
            Mode::Ttl(time) => TTL_MARK | time.as_millis() as i64,
        }
    }
}

/// An index into [`Tree::slots`].
type Id = u32;
const ROOT: Id = 0;

#[derive(Default)]
struct Slot {
    stat: StoredStat,
    /// An index into [`Tree::acls`], or past its end for an ACL that the snapshot lacks.
    acl: u32,
    data: Option<Box<[u8]>>,
    #[allow(clippy::box_collection, reason = "most nodes are leaves, and this is a third of the size")]
    children: Option<Box<BTreeMap<CompactString, Id>>>,
}

/// All nodes of a server at one moment. Unlike a client, it sees every node, whole ACLs, and modes.
///
/// It comes from [`Folder::tree_at`](crate::Folder::tree_at), and takes about 130 bytes a node beside the data.
pub struct Tree {
    slots: Vec<Slot>,
    /// The slots of deleted nodes.
    free: Vec<Id>,
    acls: IndexSet<Vec<Acl>>,
    ephemerals: Ephemerals,
    /// It is kept up to date once it has been asked for.
    digest: Option<Digest>,
}

impl Tree {
    /// The node at `path`.
    pub fn get(&self, path: &str) -> Option<Node<'_>> {
        self.find(path).map(|id| self.node(id))
    }

    /// How many nodes it has, with the root and the server's own.
    pub fn node_count(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// The modes of all nodes that are not persistent, in no order. It is much faster than a walk.
    pub fn modes(&self) -> impl Iterator<Item = Mode> {
        self.slots.iter().filter(|slot| slot.stat.owner != 0).map(|slot| Mode::of_owner(slot.stat.owner))
    }

    fn node(&self, id: Id) -> Node<'_> {
        Node { tree: self, slot: &self.slots[id as usize] }
    }

    fn find(&self, path: &str) -> Option<Id> {
        if path == "/" {
            return Some(ROOT);
        }
        path.strip_prefix('/')?.split('/').try_fold(ROOT, |id, name| self.child(id, name))
    }

    fn child(&self, parent: Id, name: &str) -> Option<Id> {
        self.slots[parent as usize].children.as_ref()?.get(name).copied()
    }

    fn intern(&mut self, acl: &[Acl]) -> u32 {
        self.acls.get_index_of(acl).unwrap_or_else(|| self.acls.insert_full(acl.to_vec()).0) as u32
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tree").field("node_count", &self.node_count()).finish_non_exhaustive()
    }
}

/// A node of a [`Tree`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree,
    slot: &'a Slot,
}

impl<'a> Node<'a> {
    /// Its data; `None` for null.
    #[inline]
    pub fn data(self) -> Option<&'a [u8]> {
        self.slot.data.as_deref()
    }

    /// Its ACL. Only a [fuzzy](crate::Notice::Fuzzy) tree can lack one, which was new while its snapshot was written.
    #[inline]
    pub fn acl(self) -> Option<&'a [Acl]> {
        self.tree.acls.get_index(self.slot.acl as usize).map(Vec::as_slice)
    }

    /// How it ends.
    #[inline]
    pub fn mode(self) -> Mode {
        Mode::of_owner(self.slot.stat.owner)
    }

    /// Its stat as a client sees it.
    #[inline]
    pub fn stat(self) -> Stat {
        let StoredStat { czxid, mzxid, ctime, mtime, version, cversion, aversion, pzxid, .. } =
            self.slot.stat;
        let num_children = self.slot.children.as_ref().map_or(0, |children| children.len()) as i32;
        Stat {
            czxid,
            mzxid,
            ctime,
            mtime,
            version,
            cversion: cversion.wrapping_mul(2).wrapping_sub(num_children),
            aversion,
            ephemeral_owner: if let Mode::Ephemeral(session) = self.mode() { session } else { 0 },
            data_length: self.data().map_or(0, <[u8]>::len) as i32,
            num_children,
            pzxid,
        }
    }

    /// Its children with their names, sorted by the bytes of those.
    #[inline]
    pub fn children(self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let children = self.slot.children.as_deref().map(BTreeMap::iter).unwrap_or_default();
        children.map(move |(name, id)| (name.as_str(), self.tree.node(*id)))
    }

    /// Visits this node and all below it, each before its subtree. `visit` gets a node's path, which starts with
    /// `path`, and its depth. It returns whether to go below that node.
    pub fn walk(self, path: &str, mut visit: impl FnMut(&str, usize, Node<'a>) -> bool) {
        if !visit(path, 0, self) {
            return;
        }
        let mut path = path.trim_end_matches('/').to_owned();
        let mut open = vec![(path.len(), self.children())];
        while let Some((parent_len, children)) = open.last_mut() {
            let Some((name, node)) = children.next() else {
                open.pop();
                continue;
            };
            path.truncate(*parent_len);
            path.push('/');
            path.push_str(name);
            if visit(&path, open.len(), node) && node.slot.children.is_some() {
                open.push((path.len(), node.children()));
            }
        }
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("stat", &self.stat()).finish_non_exhaustive()
    }
}
