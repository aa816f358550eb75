//! The export format, as docs/export-format.md lays it down.
//!
//! Users keep these files. Whatever changes here, every file that a release wrote must still be read, and
//! any addition takes a new version number.

mod reader;
mod writer;

use serde::{Deserialize, Deserializer, Serialize};
use znode_client::ToData;

pub(crate) use self::reader::has_header;
pub use self::reader::{FormatError, Reader};
pub(crate) use self::writer::Encoder;
use crate::{Mode, Node};

const NAME: &str = "znode-export";
/// Version 2 adds modes and quotas, and is written only for a tree that has some.
const LATEST: u64 = 2;
const CONTAINER: &str = "container";
/// The longest time to live that a server takes, in milliseconds.
const MAX_TTL: u64 = (1 << 40) - 1;
/// Holds a node of 32 MiB in any encoding. Servers take 1 MiB by default.
const MAX_LINE: usize = 64 << 20;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Header {
    format: String,
    version: u64,
    #[serde(default)]
    root: String,
}

/// Any line after the header. The writer keeps the fields in this order.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a JSON object")]
struct JsonLine {
    path: Option<String>,
    #[serde(deserialize_with = "present")]
    data: Option<Option<String>>,
    base64: Option<String>,
    #[serde(deserialize_with = "present")]
    acl: Option<Option<Vec<String>>>,
    sequence: Option<u32>,
    mode: Option<String>,
    ttl: Option<u64>,
    quota: Option<Box<str>>,
    crc: Option<String>,
    unreadable: Option<String>,
    end: Option<bool>,
    records: Option<u64>,
}

/// Keeps a field that is null apart from one that is missing.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

/// It covers values and not their spelling, so a file that went through a JSON tool is still sound. `acl` is each
/// entry followed by a line feed.
fn checksum(path: &str, node: &Node, acl: &str) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    for piece in [path, "\n", itoa::Buffer::new().format(node.sequence), "\n", acl] {
        crc.update(piece.as_bytes());
    }
    match node.mode {
        Mode::Persistent => {}
        Mode::Container => crc.update(format!("mode {CONTAINER}\n").as_bytes()),
        Mode::Ttl(time) => crc.update(format!("ttl {}\n", time.as_millis()).as_bytes()),
    }
    if let Some(quota) = &node.quota {
        crc.update(format!("quota {quota}\n").as_bytes());
    }
    if let Some(data) = node.data.to_data() {
        crc.update(b"=");
        crc.update(data);
    }
    crc.finalize()
}

fn lines(entries: &[String]) -> String {
    entries.iter().flat_map(|entry| [entry, "\n"]).collect()
}
