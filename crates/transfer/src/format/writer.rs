use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use znode_client::Acl;

use super::{CONTAINER, Header, MAX_LINE, NAME, checksum, lines};
use crate::{Cause, Mode, Node};

/// Turns records, given in order, into the bytes of an export.
pub(crate) struct Encoder {
    bytes: Vec<u8>,
    records: u64,
    /// That of the last node, which most often is the next one's too.
    acl: SpeltAcl,
}

struct SpeltAcl {
    acl: Option<Vec<Acl>>,
    json: String,
    lines: String,
}

impl SpeltAcl {
    fn new(acl: Option<Vec<Acl>>) -> SpeltAcl {
        let entries = acl.as_ref().map(|acl| Vec::from_iter(acl.iter().map(ToString::to_string)));
        SpeltAcl {
            acl,
            lines: lines(entries.as_deref().unwrap_or_default()),
            json: serde_json::json!(entries).to_string(),
        }
    }
}

impl Encoder {
    /// `has_extras` tells whether any node will have a mode or a quota.
    pub fn new(root: &str, has_extras: bool) -> Self {
        let mut encoder = Encoder { bytes: Vec::new(), records: 0, acl: SpeltAcl::new(None) };
        encoder.push(
            "",
            &Header { format: NAME.into(), version: if has_extras { 2 } else { 1 }, root: root.into() },
        );
        encoder.bytes.push(b'\n');
        encoder
    }

    /// Adds nothing, and says why, if no reader would take the line.
    pub fn node(&mut self, path: &str, node: &Node) -> Result<(), Cause> {
        if self.acl.acl != node.acl {
            self.acl = SpeltAcl::new(node.acl.clone());
        }
        let start = self.bytes.len();
        self.push(r#"{"path":"#, path);
        match node.data.to_str().ok().filter(|text| is_plain(text)) {
            _ if node.data.is_null() => self.push(r#","data":"#, &()),
            Some(text) => self.push(r#","data":"#, text),
            None => self.push(r#","base64":"#, &BASE64_STANDARD.encode(&node.data)),
        }
        self.bytes.extend_from_slice(br#","acl":"#);
        self.bytes.extend_from_slice(self.acl.json.as_bytes());
        if node.sequence > 0 {
            self.push(r#","sequence":"#, &node.sequence);
        }
        match node.mode {
            Mode::Persistent => {}
            Mode::Container => self.push(r#","mode":"#, CONTAINER),
            Mode::Ttl(time) => self.push(r#","ttl":"#, &time.as_millis()),
        }
        if let Some(quota) = &node.quota {
            self.push(r#","quota":"#, quota);
        }
        // Writing to memory cannot fail.
        let _ = writeln!(self.bytes, r#","crc":"{:08x}"}}"#, checksum(path, node, &self.acl.lines));
        if self.bytes.len() - start > MAX_LINE {
            self.bytes.truncate(start);
            return Err(Cause::TooLargeToExport);
        }
        self.records += 1;
        Ok(())
    }

    pub fn unreadable(&mut self, path: &str, why: &str) {
        self.push(r#"{"path":"#, path);
        self.push(r#","unreadable":"#, why);
        self.bytes.extend_from_slice(b"}\n");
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
        let records = self.records;
        self.push(r#"{"end":true,"records":"#, &records);
        self.bytes.extend_from_slice(b"}\n");
        self.bytes
    }

    /// Adds `before` as it is, and then `value` as JSON.
    fn push(&mut self, before: &str, value: &(impl Serialize + ?Sized)) {
        self.bytes.extend_from_slice(before.as_bytes());
        serde_json::to_writer(&mut self.bytes, value).expect("strings and numbers always serialize");
    }
}

/// Whether a text has no control characters but tab, CR and LF.
fn is_plain(text: &str) -> bool {
    // With no early exit, this is checked many bytes at a time.
    let is_printable = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    is_printable || !text.chars().any(|c| c.is_control() && !matches!(c, '\t' | '\n' | '\r'))
}
