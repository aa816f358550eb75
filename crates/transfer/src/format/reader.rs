use std::io::{BufRead, Read};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use znode_client::{Acl, Data, path};

use super::{CONTAINER, Header, JsonLine, LATEST, MAX_LINE, MAX_TTL, NAME, checksum, lines};
use crate::record::{check_acl, is_within, order};
use crate::{Found, Mode, Node, Record};

/// Why an export was refused.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct FormatError {
    /// The line at fault, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub message: String,
}

/// Reads an export, one line at a time. It yields nothing after an error.
///
/// A file is sound only if the iterator ends without an error, as a cut shows only at the end.
///
/// ```
/// use znode_transfer::{Found, Reader};
///
/// let file = r#"{"format":"znode-export","version":1,"root":"/app"}
/// {"path":"/","data":"hello","acl":["world:anyone:r"]}
/// {"end":true,"records":1}
/// "#;
/// let records = Reader::new(file.as_bytes())?.collect::<Result<Vec<_>, _>>()?;
/// assert!(matches!(&records[0].found, Found::Node(node) if node.data == "hello"));
/// # Ok::<(), znode_transfer::FormatError>(())
/// ```
#[derive(Debug)]
pub struct Reader<R> {
    input: R,
    buffer: Vec<u8>,
    line: u64,
    root: String,
    version: u64,
    records: u64,
    /// The path of the last record, and whether it was a node.
    last: Option<(String, bool)>,
    is_over: bool,
}

/// What every version's header has.
#[derive(Deserialize)]
struct Label {
    format: String,
    version: u64,
}

/// Whether the first line is the header of an export, of whatever version.
pub(crate) fn has_header(input: impl BufRead) -> bool {
    let mut reader = Reader::unread(input);
    reader.read_line() == Ok(true) && reader.parse().is_ok_and(|label: Label| label.format == NAME)
}

impl<R: BufRead> Reader<R> {
    /// Reads and checks the header.
    pub fn new(input: R) -> Result<Self, FormatError> {
        let mut reader = Reader::unread(input);
        match reader.header() {
            Ok(header) => Ok(Reader { root: header.root, version: header.version, ..reader }),
            Err(message) => Err(FormatError { line: reader.line, message }),
        }
    }

    fn unread(input: R) -> Self {
        Reader {
            input,
            buffer: Vec::new(),
            line: 0,
            root: String::new(),
            version: 0,
            records: 0,
            last: None,
            is_over: false,
        }
    }

    /// The path that was exported, as the header gives it.
    pub fn root(&self) -> &str {
        &self.root
    }

    /// The version of its format.
    pub fn version(&self) -> u64 {
        self.version
    }

    fn header(&mut self) -> Result<Header, String> {
        if !self.read_line()? {
            return Err("the file is empty".into());
        }
        if self.buffer.starts_with(b"ZKSN") || self.buffer.starts_with(b"ZKLG") {
            return Err("this is a server's own file, and no export: read it with --data FILE".into());
        }
        if str::from_utf8(&self.buffer).is_err() {
            return Err(
                "this is not UTF-8 text: an export that was re-encoded, or compressed with anything \
                        but gzip, must be converted back"
                    .into(),
            );
        }
        let foreign = |why: String| {
            format!(r#"this is not an export, whose first line is {{"format":"{NAME}","version":1}}: {why}"#)
        };
        match self.parse().map_err(foreign)? {
            Label { format, .. } if format != NAME => Err(foreign(format!("its format is {format:?}"))),
            Label { version: 1..=LATEST, .. } => self.parse(),
            Label { version, .. } => Err(format!(
                "this export has version {version}, and this zk reads only up to version {LATEST}: use a newer zk"
            )),
        }
    }

    /// Fills the buffer with the next line that is not blank. False at the end of the input.
    fn read_line(&mut self) -> Result<bool, String> {
        loop {
            self.buffer.clear();
            self.line += 1;
            // The slack is for a line ending that grew on its way.
            let limit = MAX_LINE + 8;
            let read = (&mut self.input).take(limit as u64).read_until(b'\n', &mut self.buffer);
            match read.map_err(|error| error.to_string())? {
                0 => return Ok(false),
                length if length == limit => return Err(format!("it is over {} MiB long", MAX_LINE >> 20)),
                _ => {}
            }
            if self.line == 1 && self.buffer.starts_with("\u{feff}".as_bytes()) {
                self.buffer.drain(.."\u{feff}".len());
            }
            if !self.buffer.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        // Serde would also take an array for a struct.
        if !self.buffer.trim_ascii_start().starts_with(b"{") {
            return Err("it is not a JSON object".into());
        }
        serde_json::from_slice(self.buffer.trim_ascii_end()).map_err(|error| {
            if error.is_eof() {
                return "it ends inside a record: the file was cut, or has records of several lines".into();
            }
            if self.buffer.trim_ascii().contains(&b'\r') {
                return "it holds a carriage return: lines must end in LF or CRLF".into();
            }
            let message = error.to_string();
            let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
            format!("{message} (column {})", error.column())
        })
    }

    fn record(&mut self) -> Result<Option<Record>, String> {
        if !self.read_line()? {
            return Err("the end record is missing: the file was cut".into());
        }
        let line: JsonLine = self.parse()?;
        let has_extras = line.mode.is_some() || line.ttl.is_some() || line.quota.is_some();
        if has_extras && self.version < 2 {
            return Err(r#""mode", "ttl" and "quota" need version 2 in the header"#.into());
        }
        let describes_node = has_extras
            || line.data.is_some()
            || line.base64.is_some()
            || line.acl.is_some()
            || line.sequence.is_some()
            || line.crc.is_some();
        let record = match line {
            JsonLine { end: Some(true), records: Some(records), path: None, unreadable: None, .. }
                if !describes_node =>
            {
                return self.end(records).map(|()| None);
            }
            JsonLine { path: Some(path), unreadable: Some(why), end: None, records: None, .. }
                if !describes_node =>
            {
                Record { path, found: Found::Unreadable(why) }
            }
            JsonLine { path: Some(ref path), unreadable: None, end: None, records: None, .. } => {
                let path = path.clone();
                Record { found: Found::Node(node(&path, line)?), path }
            }
            _ => return Err("its fields are not those of a node, an unreadable node or the end".into()),
        };
        self.check_place(&record)?;
        self.last = Some((record.path.clone(), matches!(record.found, Found::Node(_))));
        self.records += 1;
        Ok(Some(record))
    }

    fn check_place(&self, Record { path, found }: &Record) -> Result<(), String> {
        path::validate(path).map_err(|error| format!("{path:?}: {error}"))?;
        let Some((last, last_is_node)) = &self.last else {
            let is_top = path == "/" && matches!(found, Found::Node(_));
            return if is_top { Ok(()) } else { Err(r#"the first record must be the node "/""#.into()) };
        };
        let parent = path::parent(path).unwrap_or("/");
        if path == last {
            Err(format!("{path} is there twice"))
        } else if order(path, last).is_lt() {
            Err(format!("{path} is out of order: it must come before {last}"))
        } else if !is_within(last, parent) || (last == parent && !last_is_node) {
            Err(format!("{path} has no parent: the node {parent} must come before it"))
        } else {
            Ok(())
        }
    }

    fn end(&mut self, records: u64) -> Result<(), String> {
        if records != self.records {
            return Err(format!(
                "the end record counts {records} records, and the file has {}: lines were lost or added \
                 (if on purpose, correct the count)",
                self.records
            ));
        }
        if records == 0 {
            return Err("the export has no nodes".into());
        }
        if self.read_line()? { Err("there is more after the end record".into()) } else { Ok(()) }
    }
}

fn node(path: &str, line: JsonLine) -> Result<Node, String> {
    let data = match (line.data, line.base64) {
        (Some(text), None) => text.map_or(Data::NULL, |text| text.into_bytes().into()),
        (None, Some(text)) => {
            BASE64_STANDARD.decode(text).map_err(|error| format!("bad base64: {error}"))?.into()
        }
        _ => return Err(r#"a node needs either "data" or "base64""#.into()),
    };
    let entries = line.acl.ok_or(r#"a node needs "acl""#)?;
    let mode = match (line.mode.as_deref(), line.ttl) {
        (None, None) => Mode::Persistent,
        (Some(CONTAINER), None) => Mode::Container,
        (None, Some(millis @ 1..=MAX_TTL)) => Mode::Ttl(Duration::from_millis(millis)),
        _ => {
            return Err(format!(
                r#"a node can have either "mode":"{CONTAINER}", or a "ttl" from 1 to {MAX_TTL}"#
            ));
        }
    };
    let node =
        Node { data, sequence: line.sequence.unwrap_or(0), mode, quota: line.quota, ..Node::default() };
    let expected =
        || format!("{:08x}", checksum(path, &node, &lines(entries.as_deref().unwrap_or_default())));
    if line.crc.is_some_and(|crc| !crc.eq_ignore_ascii_case(&expected())) {
        return Err(
            r#"it does not match its checksum: it is damaged (if you edited it, remove its "crc")"#.into()
        );
    }
    if i32::try_from(node.sequence).is_err() {
        return Err(format!("a sequence counter goes up to {}", i32::MAX));
    }
    let parse = |entries: Vec<String>| {
        let acl: Result<Vec<Acl>, _> = entries.iter().map(|entry| entry.parse()).collect();
        let acl = acl.map_err(|error| error.to_string())?;
        check_acl(&acl).map(|()| acl)
    };
    Ok(Node { acl: entries.map(parse).transpose()?, ..node })
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Record, FormatError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_over {
            return None;
        }
        let next = self.record().map_err(|message| FormatError { line: self.line, message }).transpose();
        self.is_over = !matches!(next, Some(Ok(_)));
        next
    }
}
