//! The operations of a multi and a multi-read, and their results.

use std::borrow::Cow;

use znode_proto::OpCode;
use znode_proto::multi::MultiOp;
use znode_proto::records::{SetDataRequest, VersionRequest};

use crate::chroot::Chroot;
use crate::error::Fault;
use crate::{ANY_VERSION, AclPolicy, Children, CreateOptions, Data, Stat, ToData};

/// One operation of a [`multi`](crate::Client::multi).
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Op {
    /// Creates a node.
    Create {
        /// The node, or the start of a sequential node's path.
        path: String,
        /// Its data.
        data: Data,
        /// Its kind and ACL.
        options: CreateOptions,
    },
    /// Sets a node's data.
    Set {
        /// The node.
        path: String,
        /// Its new data.
        data: Data,
        /// The version that it must have, or [`ANY_VERSION`].
        version: i32,
    },
    /// Deletes a childless node.
    Delete {
        /// The node.
        path: String,
        /// The version that it must have, or [`ANY_VERSION`].
        version: i32,
    },
    /// Changes nothing, and fails unless a node exists.
    Check {
        /// The node.
        path: String,
        /// The version that it must have, or [`ANY_VERSION`].
        version: i32,
    },
    /// Changes nothing, and fails unless a node exists, whatever the chroot of the handle that sends it.
    CheckAbsolute {
        /// The node's path on the server.
        path: String,
    },
}

impl Op {
    /// Creates a persistent node, with the ACL of the client's [policy](AclPolicy).
    pub fn create(path: impl Into<String>, data: impl ToData) -> Self {
        Self::create_with(path, data, &CreateOptions::persistent())
    }

    /// Creates a node of any kind.
    pub fn create_with(path: impl Into<String>, data: impl ToData, options: &CreateOptions) -> Self {
        Op::Create { path: path.into(), data: Data::copy_of(data), options: options.clone() }
    }

    /// Sets a node's data, whatever its version.
    pub fn set(path: impl Into<String>, data: impl ToData) -> Self {
        Self::set_if(path, data, ANY_VERSION)
    }

    /// Sets a node's data if it has this version.
    pub fn set_if(path: impl Into<String>, data: impl ToData, version: i32) -> Self {
        Op::Set { path: path.into(), data: Data::copy_of(data), version }
    }

    /// Deletes a node, whatever its version.
    pub fn delete(path: impl Into<String>) -> Self {
        Self::delete_if(path, ANY_VERSION)
    }

    /// Deletes a node if it has this version.
    pub fn delete_if(path: impl Into<String>, version: i32) -> Self {
        Op::Delete { path: path.into(), version }
    }

    /// Requires that a node exists and has this version.
    pub fn check(path: impl Into<String>, version: i32) -> Self {
        Op::Check { path: path.into(), version }
    }

    /// The path that it acts on.
    pub fn path(&self) -> &str {
        let (Op::Create { path, .. }
        | Op::Set { path, .. }
        | Op::Delete { path, .. }
        | Op::Check { path, .. }
        | Op::CheckAbsolute { path }) = self;
        path
    }

    pub(crate) fn server_path(&self, chroot: &Chroot) -> Result<Cow<'_, str>, Fault> {
        match self {
            Op::Create { path, options, .. } => options.server_path(chroot, path),
            Op::CheckAbsolute { path } => Chroot::default().to_server(path),
            _ => chroot.to_server(self.path()),
        }
    }

    pub(crate) fn request<'a>(&'a self, path: &'a str, policy: &'a AclPolicy) -> Result<MultiOp<'a>, Fault> {
        Ok(match *self {
            Op::Create { ref data, ref options, .. } => options.request(path, data.to_data(), policy)?,
            Op::Set { ref data, version, .. } => {
                MultiOp::SetData(SetDataRequest { path, data: data.to_data(), version })
            }
            Op::Delete { version, .. } => MultiOp::Delete(VersionRequest { path, version }),
            Op::Check { version, .. } => MultiOp::Check(VersionRequest { path, version }),
            Op::CheckAbsolute { .. } => MultiOp::Check(VersionRequest { path, version: ANY_VERSION }),
        })
    }
}

/// The result of one [`Op`].
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum OpResult {
    /// The node with this path was created.
    Created(String),
    /// The data was set, and this is the node's new stat.
    Set(Stat),
    /// The node was deleted.
    Deleted,
    /// The check held.
    Checked,
}

/// One read of a [`multi_read`](crate::Client::multi_read).
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Read<'a> {
    /// The data and stat of the node at this path.
    Data(&'a str),
    /// The children of the node at this path.
    Children(&'a str),
}

impl<'a> Read<'a> {
    /// The path that it reads.
    pub fn path(&self) -> &'a str {
        let (Read::Data(path) | Read::Children(path)) = self;
        path
    }

    pub(crate) fn op(&self) -> OpCode {
        match self {
            Read::Data(_) => OpCode::GET_DATA,
            Read::Children(_) => OpCode::GET_CHILDREN,
        }
    }
}

/// The result of one [`Read`].
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum ReadResult {
    /// A node's data and stat.
    Data(Data, Stat),
    /// A node's children.
    Children(Children),
}
