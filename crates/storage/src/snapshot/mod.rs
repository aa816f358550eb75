//! Reads one snapshot.

mod input;
mod snappy;

use std::collections::HashMap;
use std::fmt;
use std::io::Read;

use znode_proto::{Acl, Perms};

use self::input::Input;
use crate::ReadError;
use crate::records::{AclRecord, FileHeader, NodeRecord, Seal, SessionRecord};
use crate::transaction::DIGEST_VERSION;

const MAGIC: [u8; 4] = *b"ZKSN";
const OPEN_ACL: i64 = -1;
/// The path that stands after the last node, as it is encoded.
const END_PATH: &[u8] = b"\0\0\0\x01/";
const SEAL_LEN: usize = 8 + END_PATH.len();
/// Far more sessions, or different ACLs, than a server can hold.
const MAX_TABLE: i32 = 20_000_000;
/// A node's ACL key and stat.
const NODE_REST: usize = 8 + 60;

/// Reads a snapshot node by node, in the memory of its sessions and ACLs. It may be plain, gzip or snappy.
///
/// A snapshot is sound only if [`finish`](Self::finish) succeeds, as its checksum comes last. Alone it shows no
/// single moment, since writes go on while it is written.
///
/// ```no_run
/// let mut snapshot = znode_storage::SnapshotReader::new(std::fs::File::open("backup.snap")?)?;
/// while let Some(node) = snapshot.read()? {
///     println!("{}: {} bytes", node.path, node.data.map_or(0, <[u8]>::len));
/// }
/// snapshot.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SnapshotReader<'a> {
    input: Input<'a>,
    sessions: Vec<SessionRecord>,
    acls: HashMap<i64, Vec<Acl>>,
    is_past_nodes: bool,
}

/// What a snapshot says after its nodes.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Tail {
    /// From 3.6: the last transaction when the nodes had been written, and the tree's digest after that one.
    pub digest: Option<(i64, i64)>,
    /// From 3.9: the last transaction at its very end.
    pub last_zxid: Option<i64>,
}

impl<'a> SnapshotReader<'a> {
    /// Reads up to the first node.
    pub fn new(file: impl Read + Send + 'a) -> Result<Self, ReadError> {
        let mut input = Input::new(file)?;
        if !MAGIC.starts_with(input.peek_up_to(MAGIC.len())?)
            || input.take_owned::<FileHeader>()?.version != 2
        {
            return Err(ReadError::Foreign("snapshot"));
        }
        let mut sessions = Vec::new();
        for _ in 0..table_len(&mut input)? {
            sessions.push(input.take_owned()?);
        }
        let mut acls = HashMap::from([(OPEN_ACL, vec![Acl::anyone(Perms::ALL)])]);
        for _ in 0..table_len(&mut input)? {
            let AclRecord { key, acl } = input.take_owned()?;
            acls.insert(key, acl);
        }
        Ok(SnapshotReader { input, sessions, acls, is_past_nodes: false })
    }

    /// Whether `file` starts as a snapshot does.
    pub fn recognizes(file: impl Read + Send) -> bool {
        Input::new(file)
            .is_ok_and(|mut input| input.peek_up_to(MAGIC.len()).is_ok_and(|start| start == MAGIC))
    }

    /// The sessions that were open when it began.
    pub fn sessions(&self) -> &[SessionRecord] {
        &self.sessions
    }

    /// The ACLs, by the key that nodes have. One that was first used while the snapshot was written is missing.
    pub fn acls(&self) -> &HashMap<i64, Vec<Acl>> {
        &self.acls
    }

    /// How many bytes have been read, not counting compression.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    /// The next node, or `None` after the last. Each is followed by its subtree, and siblings are in no order.
    pub fn read(&mut self) -> Result<Option<NodeRecord<'_>>, ReadError> {
        if !self.is_past_nodes && self.input.peek_up_to(END_PATH.len())? == END_PATH {
            self.input.take::<&str>(END_PATH.len())?;
            self.is_past_nodes = true;
        }
        if self.is_past_nodes {
            return Ok(None);
        }
        let path_len = self.input.peek_len(0)?;
        let data_len = self.input.peek_len(path_len)?;
        self.input.take(path_len.saturating_add(data_len).saturating_add(NODE_REST)).map(Some)
    }

    /// Reads the rest, and checks every seal.
    pub fn finish(mut self) -> Result<Tail, ReadError> {
        while self.read()?.is_some() {}
        self.check_seal()?;
        let mut tail = Tail::default();
        while !self.input.peek_up_to(1)?.is_empty() {
            if tail.last_zxid.is_some() {
                return Err(ReadError::damaged(self.offset(), "there is more after its last seal"));
            }
            // Either part may be turned off. Both start with a zxid, and only the last has its seal right after that.
            let zxid: i64 = self.input.take_owned()?;
            if self.input.peek_up_to(SEAL_LEN)?.get(8..) == Some(END_PATH) && self.input.peek_len(0)? == 4 {
                tail.last_zxid = Some(zxid);
            } else if self.input.take_owned::<i32>()? == DIGEST_VERSION {
                tail.digest = Some((zxid, self.input.take_owned()?));
            } else {
                return Err(ReadError::damaged(self.offset(), "its digest is of an unknown version"));
            }
            self.check_seal()?;
        }
        Ok(tail)
    }

    fn check_seal(&mut self) -> Result<(), ReadError> {
        let (offset, checksum) = (self.offset(), self.input.checksum());
        if self.input.take::<Seal<'_>>(SEAL_LEN)? != (Seal { checksum, mark: "/" }) {
            return Err(ReadError::damaged(offset, "what comes before does not match its checksum"));
        }
        Ok(())
    }
}

fn table_len(input: &mut Input<'_>) -> Result<i32, ReadError> {
    let len = input.take_owned()?;
    if len > MAX_TABLE {
        return Err(ReadError::damaged(input.offset(), "it has an impossible number of sessions or ACLs"));
    }
    Ok(len)
}

impl fmt::Debug for SnapshotReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SnapshotReader").field("offset", &self.offset()).finish_non_exhaustive()
    }
}
