// This file is generated from storage.jute by `cargo xtask codegen`. Do not edit it.

use std::borrow::Cow;

use znode_proto::jute::{BufMut, Decode, DecodeError, Encode, Reader};
use znode_proto::{Acl, OpCode};

/// The start of a snapshot or a log.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct FileHeader {
    /// `ZKSN` or `ZKLG`.
    pub magic: i32,
    /// The version of the format, which is 2.
    pub version: i32,
    /// Unused.
    pub database_id: i64,
}

impl Encode for FileHeader {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.magic.encoded_len() + self.version.encoded_len() + self.database_id.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.magic.encode(out);
        self.version.encode(out);
        self.database_id.encode(out);
    }
}

impl<'a> Decode<'a> for FileHeader {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { magic: input.read()?, version: input.read()?, database_id: input.read()? })
    }
}

/// A session in a snapshot.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct SessionRecord {
    /// Its id.
    pub id: i64,
    /// Its timeout in milliseconds.
    pub timeout: i32,
}

impl Encode for SessionRecord {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.id.encoded_len() + self.timeout.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.id.encode(out);
        self.timeout.encode(out);
    }
}

impl<'a> Decode<'a> for SessionRecord {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { id: input.read()?, timeout: input.read()? })
    }
}

/// An entry in a snapshot's table of ACLs.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct AclRecord {
    /// What nodes refer to it by.
    pub key: i64,
    /// The ACL.
    pub acl: Vec<Acl>,
}

impl Encode for AclRecord {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.key.encoded_len() + self.acl.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.key.encode(out);
        self.acl.encode(out);
    }
}

impl<'a> Decode<'a> for AclRecord {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { key: input.read()?, acl: input.read()? })
    }
}

/// A node's metadata, as the server keeps it.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct StoredStat {
    /// The transaction that created the node.
    pub czxid: i64,
    /// The transaction that last set its data.
    pub mzxid: i64,
    /// When it was created.
    pub ctime: i64,
    /// When its data was last set.
    pub mtime: i64,
    /// How often its data was set.
    pub version: i32,
    /// How many children were created, which is the next sequence number.
    pub cversion: i32,
    /// How often its ACL was set.
    pub aversion: i32,
    /// 0, a session, or the mark of a container or a time to live.
    pub owner: i64,
    /// The transaction that last created or deleted a child.
    pub pzxid: i64,
}

impl Encode for StoredStat {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.czxid.encoded_len()
            + self.mzxid.encoded_len()
            + self.ctime.encoded_len()
            + self.mtime.encoded_len()
            + self.version.encoded_len()
            + self.cversion.encoded_len()
            + self.aversion.encoded_len()
            + self.owner.encoded_len()
            + self.pzxid.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.czxid.encode(out);
        self.mzxid.encode(out);
        self.ctime.encode(out);
        self.mtime.encode(out);
        self.version.encode(out);
        self.cversion.encode(out);
        self.aversion.encode(out);
        self.owner.encode(out);
        self.pzxid.encode(out);
    }
}

impl<'a> Decode<'a> for StoredStat {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self {
            czxid: input.read()?,
            mzxid: input.read()?,
            ctime: input.read()?,
            mtime: input.read()?,
            version: input.read()?,
            cversion: input.read()?,
            aversion: input.read()?,
            owner: input.read()?,
            pzxid: input.read()?,
        })
    }
}

/// A node in a snapshot.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct NodeRecord<'a> {
    /// Its path, which is empty for the root.
    pub path: &'a str,
    /// Its data.
    pub data: Option<&'a [u8]>,
    /// The key of its ACL, or -1 for the open one.
    pub acl: i64,
    /// Its metadata.
    pub stat: StoredStat,
}

impl Encode for NodeRecord<'_> {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.path.encoded_len() + self.data.encoded_len() + self.acl.encoded_len() + self.stat.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.path.encode(out);
        self.data.encode(out);
        self.acl.encode(out);
        self.stat.encode(out);
    }
}

impl<'a> Decode<'a> for NodeRecord<'a> {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { path: input.read()?, data: input.read()?, acl: input.read()?, stat: input.read()? })
    }
}

/// The end of a part of a snapshot.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Seal<'a> {
    /// The Adler-32 of all bytes before it.
    pub checksum: i64,
    /// Always `/`.
    pub mark: &'a str,
}

impl Encode for Seal<'_> {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.checksum.encoded_len() + self.mark.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.checksum.encode(out);
        self.mark.encode(out);
    }
}

impl<'a> Decode<'a> for Seal<'a> {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { checksum: input.read()?, mark: input.read()? })
    }
}

/// The sum over a tree that a server keeps from 3.6.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct DigestRecord {
    /// How it is computed.
    pub version: i32,
    /// The sum.
    pub value: i64,
}

impl Encode for DigestRecord {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.version.encoded_len() + self.value.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.version.encode(out);
        self.value.encode(out);
    }
}

impl<'a> Decode<'a> for DigestRecord {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { version: input.read()?, value: input.read()? })
    }
}

/// The start of a transaction.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct TxnHeader {
    /// The session that asked for it.
    pub session: i64,
    /// The number of that request in its session.
    pub cxid: i32,
    /// Its id.
    pub zxid: i64,
    /// The leader's clock.
    pub time: i64,
    /// What it does.
    pub op: OpCode,
}

impl Encode for TxnHeader {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.session.encoded_len()
            + self.cxid.encoded_len()
            + self.zxid.encoded_len()
            + self.time.encoded_len()
            + self.op.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.session.encode(out);
        self.cxid.encode(out);
        self.zxid.encode(out);
        self.time.encode(out);
        self.op.encode(out);
    }
}

impl<'a> Decode<'a> for TxnHeader {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self {
            session: input.read()?,
            cxid: input.read()?,
            zxid: input.read()?,
            time: input.read()?,
            op: input.read()?,
        })
    }
}

/// What every kind of creation starts with.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct NewNode<'a> {
    /// The node.
    pub path: &'a str,
    /// Its data.
    pub data: Option<&'a [u8]>,
    /// Its ACL.
    pub acl: Cow<'a, [Acl]>,
}

impl Encode for NewNode<'_> {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.path.encoded_len() + self.data.encoded_len() + self.acl.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.path.encode(out);
        self.data.encode(out);
        self.acl.encode(out);
    }
}

impl<'a> Decode<'a> for NewNode<'a> {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { path: input.read()?, data: input.read()?, acl: input.read()? })
    }
}

/// The creation of a persistent or an ephemeral node.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct CreateTxn<'a> {
    /// The node.
    pub node: NewNode<'a>,
    /// Whether it belongs to the session.
    pub ephemeral: bool,
    /// The parent's count of created children afterwards.
    pub parent_cversion: i32,
}

impl Encode for CreateTxn<'_> {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.node.encoded_len() + self.ephemeral.encoded_len() + self.parent_cversion.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.node.encode(out);
        self.ephemeral.encode(out);
        self.parent_cversion.encode(out);
    }
}

impl<'a> Decode<'a> for CreateTxn<'a> {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { node: input.read()?, ephemeral: input.read()?, parent_cversion: input.read()? })
    }
}

/// The creation of a container.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct CreateContainerTxn<'a> {
    /// The node.
    pub node: NewNode<'a>,
    /// The parent's count of created children afterwards.
    pub parent_cversion: i32,
}

impl Encode for CreateContainerTxn<'_> {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.node.encoded_len() + self.parent_cversion.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.node.encode(out);
        self.parent_cversion.encode(out);
    }
}

impl<'a> Decode<'a> for CreateContainerTxn<'a> {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { node: input.read()?, parent_cversion: input.read()? })
    }
}

/// The creation of a node with a time to live.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct CreateTtlTxn<'a> {
    /// The node.
    pub node: NewNode<'a>,
    /// The parent's count of created children afterwards.
    pub parent_cversion: i32,
    /// The time in milliseconds.
    pub ttl: i64,
}

impl Encode for CreateTtlTxn<'_> {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.node.encoded_len() + self.parent_cversion.encoded_len() + self.ttl.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.node.encode(out);
        self.parent_cversion.encode(out);
        self.ttl.encode(out);
    }
}

impl<'a> Decode<'a> for CreateTtlTxn<'a> {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { node: input.read()?, parent_cversion: input.read()?, ttl: input.read()? })
    }
}

/// New data, or a new configuration.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct SetDataTxn<'a> {
    /// The node.
    pub path: &'a str,
    /// The data.
    pub data: Option<&'a [u8]>,
    /// Its new version.
    pub version: i32,
}

impl Encode for SetDataTxn<'_> {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.path.encoded_len() + self.data.encoded_len() + self.version.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.path.encode(out);
        self.data.encode(out);
        self.version.encode(out);
    }
}

impl<'a> Decode<'a> for SetDataTxn<'a> {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { path: input.read()?, data: input.read()?, version: input.read()? })
    }
}

/// A new ACL.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct SetAclTxn<'a> {
    /// The node.
    pub path: &'a str,
    /// The ACL.
    pub acl: Cow<'a, [Acl]>,
    /// Its new version.
    pub version: i32,
}

impl Encode for SetAclTxn<'_> {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.path.encoded_len() + self.acl.encoded_len() + self.version.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.path.encode(out);
        self.acl.encode(out);
        self.version.encode(out);
    }
}

impl<'a> Decode<'a> for SetAclTxn<'a> {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { path: input.read()?, acl: input.read()?, version: input.read()? })
    }
}

/// An operation of a multi.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct MultiPart<'a> {
    /// What it does.
    pub op: OpCode,
    /// Its record.
    pub body: &'a [u8],
}

impl Encode for MultiPart<'_> {
    #[inline]
    fn encoded_len(&self) -> usize {
        self.op.encoded_len() + self.body.encoded_len()
    }

    #[inline]
    fn encode(&self, out: &mut impl BufMut) {
        self.op.encode(out);
        self.body.encode(out);
    }
}

impl<'a> Decode<'a> for MultiPart<'a> {
    #[inline]
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { op: input.read()?, body: input.read()? })
    }
}
