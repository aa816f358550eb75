//! Applies transactions as a server does. A fuzzy snapshot may have a change already, or lack a node, so neither
//! is an error.

use znode_proto::path;

use super::{Id, Mode, Slot, Tree};
use crate::records::StoredStat;
use crate::{Operation, Transaction};

impl Tree {
    pub(crate) fn apply(&mut self, transaction: &Transaction<'_>, operation: &Operation<'_>) {
        let Transaction { zxid, time, session, .. } = *transaction;
        match *operation {
            Operation::Create { path, data, ref acl, mode, parent_cversion } => {
                let stat = StoredStat {
                    czxid: zxid,
                    mzxid: zxid,
                    pzxid: zxid,
                    ctime: time,
                    mtime: time,
                    owner: mode.owner(),
                    ..StoredStat::default()
                };
                let slot = Slot { stat, acl: self.intern(acl), data: data.map(Box::from), children: None };
                self.create(path, slot, parent_cversion);
            }
            Operation::Delete { path, .. } => self.delete(path, zxid),
            Operation::SetData { path, data, version } => {
                let Some(id) = self.find(path) else { return };
                self.change(path, id, |slot| {
                    slot.data = data.map(Box::from);
                    slot.stat = StoredStat { mzxid: zxid, mtime: time, version, ..slot.stat };
                });
            }
            Operation::SetAcl { path, ref acl, version } => {
                let Some(id) = self.find(path) else { return };
                let acl = self.intern(acl);
                self.change(path, id, |slot| {
                    slot.acl = acl;
                    slot.stat.aversion = version;
                });
            }
            Operation::CloseSession(ref listed) => {
                for path in self.ephemerals.of_closed(session, listed.as_ref()) {
                    self.delete(&path, zxid);
                }
            }
            Operation::Check(_) | Operation::OpenSession(_) | Operation::Error(_) => {}
        }
    }

    fn create(&mut self, path: &str, slot: Slot, parent_cversion: i32) {
        let Some((above, parent)) = self.parent_of(path) else { return };
        let zxid = slot.stat.czxid;
        if parent_cversion > self.slots[parent as usize].stat.cversion {
            self.change(above, parent, |parent| {
                parent.stat.cversion = parent_cversion;
                parent.stat.pzxid = zxid;
            });
        }
        if let Some(id) = self.child(parent, path::name(path)) {
            self.slots[id as usize].acl = slot.acl;
            return;
        }
        if let Mode::Ephemeral(session) = Mode::of_owner(slot.stat.owner) {
            self.ephemerals.insert(path, session);
        }
        if let Some(digest) = &mut self.digest {
            digest.add(path, &slot);
        }
        self.add(parent, path::name(path), slot);
    }

    pub(super) fn add(&mut self, parent: Id, name: &str, slot: Slot) -> Id {
        let id = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot::default());
            (self.slots.len() - 1) as Id
        });
        self.slots[id as usize] = slot;
        self.slots[parent as usize].children.get_or_insert_default().insert(name.into(), id);
        id
    }

    /// A node has children here only if a fuzzy snapshot has a later node of that path, which is created again.
    fn delete(&mut self, path: &str, zxid: i64) {
        let Some((above, parent)) = self.parent_of(path) else { return };
        self.change(above, parent, |parent| parent.stat.pzxid = parent.stat.pzxid.max(zxid));
        let siblings = &mut self.slots[parent as usize].children;
        let removed = siblings.as_mut().and_then(|siblings| siblings.remove(path::name(path)));
        siblings.take_if(|siblings| siblings.is_empty());
        let mut going = Vec::from_iter(removed.map(|id| (path.to_owned(), id)));
        while let Some((path, id)) = going.pop() {
            let slot = std::mem::take(&mut self.slots[id as usize]);
            self.free.push(id);
            self.ephemerals.remove(&path);
            if let Some(digest) = &mut self.digest {
                digest.remove(&path, &slot);
            }
            for (name, child) in slot.children.into_iter().flat_map(|children| *children) {
                going.push((path::join(&path, &name), child));
            }
        }
    }

    fn parent_of<'a>(&self, path: &'a str) -> Option<(&'a str, Id)> {
        let above = path::parent(path)?;
        Some((above, self.find(above)?))
    }

    fn change(&mut self, path: &str, id: Id, change: impl FnOnce(&mut Slot)) {
        let slot = &mut self.slots[id as usize];
        let Some(digest) = &mut self.digest else { return change(slot) };
        digest.remove(path, slot);
        change(slot);
        digest.add(path, slot);
    }

    /// The nodes that the end of a session takes.
    pub(crate) fn ephemerals(&self) -> &super::Ephemerals {
        &self.ephemerals
    }
}
