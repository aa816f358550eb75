//! What a log entry says.

use std::borrow::Cow;
use std::time::Duration;

use znode_proto::jute::{self, DecodeError, Reader, Strings};
use znode_proto::{Acl, ErrorCode, OpCode, path};

use crate::Mode;
use crate::records::{
    CreateContainerTxn, CreateTtlTxn, CreateTxn, DigestRecord, MultiPart, NewNode, SetAclTxn, SetDataTxn,
    TxnHeader,
};

/// The only version of digests that is checked. Version 1 was in no release.
pub(crate) const DIGEST_VERSION: i32 = 2;
const DIGEST_LEN: usize = 12;

/// An entry of a log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transaction<'a> {
    /// Its id.
    pub zxid: i64,
    /// The leader's clock, in milliseconds since the Unix epoch.
    pub time: i64,
    /// The session that asked for it; 0 for the server's own.
    pub session: i64,
    /// Whether it is a multi. One that failed has its error alone, as nothing of it was applied.
    pub is_multi: bool,
    /// What it did.
    pub operations: Vec<Operation<'a>>,
    /// The digest of the tree after it, from 3.6.
    pub digest: Option<i64>,
    /// Its bytes in the log.
    pub size: usize,
}

/// A step of a [`Transaction`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Operation<'a> {
    /// A node is created.
    Create {
        /// Its path.
        path: &'a str,
        /// Its data; `None` for null.
        data: Option<&'a [u8]>,
        /// Its ACL.
        acl: Cow<'a, [Acl]>,
        /// Its kind.
        mode: Mode,
        /// How many children its parent has had, with this one.
        parent_cversion: i32,
    },
    /// A node is deleted.
    Delete {
        /// Its path.
        path: &'a str,
        /// Whether the server removed it, as an empty container or at the end of its time to live.
        is_sweep: bool,
    },
    /// A node gets new data. A reconfiguration is that, on `/zookeeper/config`.
    SetData {
        /// Its path.
        path: &'a str,
        /// The data; `None` for null.
        data: Option<&'a [u8]>,
        /// Its new version.
        version: i32,
    },
    /// A node gets a new ACL.
    SetAcl {
        /// Its path.
        path: &'a str,
        /// The ACL.
        acl: Cow<'a, [Acl]>,
        /// The ACL's new version.
        version: i32,
    },
    /// A multi has checked the node at this path.
    Check(&'a str),
    /// The session begins, with this timeout in milliseconds.
    OpenSession(i32),
    /// The session is closed or has expired. From 3.6 the log lists the ephemeral nodes that went with it.
    CloseSession(Option<Strings>),
    /// A request failed. Its path is not recorded.
    Error(ErrorCode),
}

impl<'a> Transaction<'a> {
    pub(crate) fn decode(payload: &'a [u8], size: usize) -> Result<Transaction<'a>, DecodeError> {
        let mut input = Reader::new(payload);
        let TxnHeader { session, zxid, time, op, .. } = input.read()?;
        let is_multi = op == OpCode::MULTI;
        let operations =
            if is_multi { multi(&mut input, session)? } else { vec![operation(op, &mut input, session)?] };
        let digest = input.read::<DigestRecord>().ok().filter(|digest| digest.version == DIGEST_VERSION);
        Ok(Transaction {
            zxid,
            time,
            session,
            is_multi,
            operations,
            digest: digest.map(|digest| digest.value),
            size,
        })
    }
}

impl<'a> Operation<'a> {
    /// The node that it is about, if it is about one.
    pub fn path(&self) -> Option<&'a str> {
        match *self {
            Operation::Create { path, .. }
            | Operation::Delete { path, .. }
            | Operation::SetData { path, .. }
            | Operation::SetAcl { path, .. }
            | Operation::Check(path) => Some(path),
            Operation::OpenSession(_) | Operation::CloseSession(_) | Operation::Error(_) => None,
        }
    }
}

fn multi<'a>(input: &mut Reader<'a>, session: i64) -> Result<Vec<Operation<'a>>, DecodeError> {
    let mut operations = Vec::new();
    for _ in 0..input.length()?.unwrap_or(0) {
        let MultiPart { op, body } = input.read()?;
        operations.push(operation(op, &mut Reader::new(body), session)?);
    }
    // Those before the culprit keep their own type, or have the code OK.
    let codes = || {
        operations.iter().filter_map(|operation| match operation {
            Operation::Error(code) => Some(*code),
            _ => None,
        })
    };
    match codes().find(|code| *code != ErrorCode::OK).or(codes().next()) {
        Some(code) => Ok(vec![Operation::Error(code)]),
        None => Ok(operations),
    }
}

fn operation<'a>(op: OpCode, input: &mut Reader<'a>, session: i64) -> Result<Operation<'a>, DecodeError> {
    let create = |NewNode { path, data, acl }, mode, parent_cversion| Operation::Create {
        path,
        data,
        acl,
        mode,
        parent_cversion,
    };
    let operation = match op {
        OpCode::CREATE | OpCode::CREATE2 => {
            let CreateTxn { node, ephemeral, parent_cversion } = input.read()?;
            create(node, if ephemeral { Mode::Ephemeral(session) } else { Mode::Persistent }, parent_cversion)
        }
        OpCode::CREATE_CONTAINER => {
            let CreateContainerTxn { node, parent_cversion } = input.read()?;
            create(node, Mode::Container, parent_cversion)
        }
        OpCode::CREATE_TTL => {
            let CreateTtlTxn { node, parent_cversion, ttl } = input.read()?;
            create(node, Mode::Ttl(Duration::from_millis(ttl.unsigned_abs())), parent_cversion)
        }
        OpCode::DELETE | OpCode::DELETE_CONTAINER => {
            Operation::Delete { path: input.read()?, is_sweep: op == OpCode::DELETE_CONTAINER }
        }
        OpCode::SET_DATA | OpCode::RECONFIG => {
            let SetDataTxn { path, data, version } = input.read()?;
            Operation::SetData { path, data, version }
        }
        OpCode::SET_ACL => {
            let SetAclTxn { path, acl, version } = input.read()?;
            Operation::SetAcl { path, acl, version }
        }
        OpCode::CHECK => {
            let path = input.read()?;
            input.read::<i32>()?;
            Operation::Check(path)
        }
        OpCode::CREATE_SESSION => Operation::OpenSession(input.read()?),
        OpCode::CLOSE_SESSION => {
            // With `closeSessionTxn` off a digest can follow at once. No list of two paths is that short.
            let is_digest =
                input.rest().len() == DIGEST_LEN && jute::from_slice(input.rest()) == Ok(DIGEST_VERSION);
            Operation::CloseSession(if input.rest().is_empty() || is_digest { None } else { input.read()? })
        }
        OpCode::ERROR => Operation::Error(input.read()?),
        other => {
            return Err(DecodeError::InvalidValue { what: "type of transaction", value: other.0.into() });
        }
    };
    if operation
        .path()
        .is_some_and(|path| !path.starts_with('/') || (path != "/" && path::name(path).is_empty()))
    {
        return Err(DecodeError::InvalidValue {
            what: "path in a transaction of the type",
            value: op.0.into(),
        });
    }
    Ok(operation)
}
