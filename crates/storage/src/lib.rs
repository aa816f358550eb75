#![doc = include_str!("../README.md")]

mod error;
mod folder;
mod log;
mod moment;
/// The records in a server's files, generated from their schema.
pub mod records;
mod snapshot;
mod transaction;
mod tree;

pub use znode_proto::{Acl, Stat};

pub use crate::error::{Error, Notice, ReadError, Result};
pub use crate::folder::{Change, Changes, Event, Folder, LogReport, Report, Restored, SnapshotReport};
pub use crate::log::LogReader;
pub use crate::moment::{Moment, ParseMomentError, Point, Span};
pub use crate::snapshot::{SnapshotReader, Tail};
pub use crate::transaction::{Operation, Transaction};
pub use crate::tree::{Mode, Node, Tree};
