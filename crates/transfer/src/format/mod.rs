//! Version 1 of the export format, as docs/export-format.md lays it down.
//!
//! Users keep these files. Whatever changes here, every file that a release wrote must still be read, and
//! any addition takes a new version number.

mod reader;
mod writer;

use serde::{Deserialize, Deserializer, Serialize};

pub(crate) use self::reader::has_header;
pub use self::reader::{FormatError, Reader};
pub(crate) use self::writer::Encoder;

const NAME: &str = "znode-export";
const VERSION: u64 = 1;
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

/// Any line after the header. The fields are written in this order.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "a JSON object")]
struct JsonLine {
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    data: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    acl: Option<Option<Vec<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    crc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unreadable: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    end: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    records: Option<u64>,
}

/// Keeps a field that is null apart from one that is missing.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

/// It covers values and not their spelling, so a file that went through a JSON tool is still sound.
fn checksum(path: &str, sequence: u32, acl: &[String], data: Option<&[u8]>) -> String {
    let mut crc = crc32fast::Hasher::new();
    for line in [path, &sequence.to_string()].into_iter().chain(acl.iter().map(String::as_str)) {
        crc.update(line.as_bytes());
        crc.update(b"\n");
    }
    if let Some(data) = data {
        crc.update(b"=");
        crc.update(data);
    }
    format!("{:08x}", crc.finalize())
}
