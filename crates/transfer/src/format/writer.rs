use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use znode_client::ToData;

use super::{Header, JsonLine, MAX_LINE, NAME, VERSION, checksum};
use crate::{Cause, Node};

/// Turns records, given in order, into the bytes of an export.
pub(crate) struct Encoder {
    bytes: Vec<u8>,
    records: u64,
}

impl Encoder {
    pub fn new(root: &str) -> Self {
        let mut encoder = Encoder { bytes: Vec::new(), records: 0 };
        encoder.push(&Header { format: NAME.into(), version: VERSION, root: root.into() });
        encoder
    }

    /// Adds nothing, and says why, if no reader would take the line.
    pub fn node(&mut self, path: &str, node: &Node) -> Result<(), Cause> {
        let acl: Option<Vec<_>> = node.acl.as_ref().map(|acl| acl.iter().map(ToString::to_string).collect());
        let crc = checksum(path, node.sequence, acl.as_deref().unwrap_or_default(), node.data.to_data());
        let is_plain =
            |text: &&str| !text.chars().any(|c| c.is_control() && !matches!(c, '\t' | '\n' | '\r'));
        let (data, base64) = match node.data.to_str().ok().filter(is_plain) {
            _ if node.data.is_null() => (Some(None), None),
            Some(text) => (Some(Some(text.to_owned())), None),
            None => (None, Some(BASE64_STANDARD.encode(&node.data))),
        };
        let start = self.bytes.len();
        self.push(&JsonLine {
            path: Some(path.into()),
            data,
            base64,
            acl: Some(acl),
            sequence: Some(node.sequence).filter(|next| *next > 0),
            crc: Some(crc),
            ..JsonLine::default()
        });
        if self.bytes.len() - start > MAX_LINE {
            self.bytes.truncate(start);
            return Err(Cause::TooLargeToExport);
        }
        self.records += 1;
        Ok(())
    }

    pub fn unreadable(&mut self, path: &str, why: &str) {
        self.push(&JsonLine { path: Some(path.into()), unreadable: Some(why.into()), ..JsonLine::default() });
        self.records += 1;
    }

    /// How many bytes wait to be taken.
    pub fn pending(&self) -> usize {
        self.bytes.len()
    }

    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }

    /// The last bytes, with the end record.
    pub fn finish(mut self) -> Vec<u8> {
        self.push(&JsonLine { end: Some(true), records: Some(self.records), ..JsonLine::default() });
        self.bytes
    }

    fn push(&mut self, line: &impl Serialize) {
        serde_json::to_writer(&mut self.bytes, line).expect("strings and numbers always serialize");
        self.bytes.push(b'\n');
    }
}
