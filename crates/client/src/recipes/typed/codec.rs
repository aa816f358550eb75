//! How values become node data.

use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Why a [`Codec`] failed.
pub type CodecError = Box<dyn std::error::Error + Send + Sync>;

/// Turns values into a node's data, and back.
pub trait Codec<T>: Send + Sync + 'static {
    /// The data for a value.
    fn encode(&self, value: &T) -> Result<Vec<u8>, CodecError>;

    /// The value in some data.
    fn decode(&self, data: &[u8]) -> Result<T, CodecError>;
}

/// An editor may have put one before the text.
fn without_byte_order_mark(data: &[u8]) -> &[u8] {
    data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data)
}

/// JSON, by serde.
#[derive(Clone, Copy, Debug)]
pub struct Json;

impl<T: Serialize + DeserializeOwned> Codec<T> for Json {
    fn encode(&self, value: &T) -> Result<Vec<u8>, CodecError> {
        Ok(serde_json::to_vec(value)?)
    }

    fn decode(&self, data: &[u8]) -> Result<T, CodecError> {
        Ok(serde_json::from_slice(without_byte_order_mark(data))?)
    }
}

/// UTF-8 text, by `Display` and `FromStr`. Text that does not parse is tried again without the white space around it.
#[derive(Clone, Copy, Debug)]
pub struct Text;

impl<T: Display + FromStr<Err: Into<CodecError>>> Codec<T> for Text {
    fn encode(&self, value: &T) -> Result<Vec<u8>, CodecError> {
        Ok(value.to_string().into())
    }

    fn decode(&self, data: &[u8]) -> Result<T, CodecError> {
        let bare = str::from_utf8(without_byte_order_mark(data))?.trim();
        str::from_utf8(data)?.parse().or_else(|_| bare.parse()).map_err(Into::into)
    }
}

/// Another codec's data, compressed as Curator's `compressed()` does. It reads up to 64 MiB. Needs the feature `gzip`.
#[cfg(feature = "gzip")]
#[derive(Clone, Copy, Debug)]
pub struct Gzip<C>(pub C);

#[cfg(feature = "gzip")]
impl<T, C: Codec<T>> Codec<T> for Gzip<C> {
    fn encode(&self, value: &T) -> Result<Vec<u8>, CodecError> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        std::io::Write::write_all(&mut encoder, &self.0.encode(value)?)?;
        Ok(encoder.finish()?)
    }

    fn decode(&self, data: &[u8]) -> Result<T, CodecError> {
        use std::io::Read;
        const LIMIT: u64 = 64 << 20;
        let mut plain = Vec::new();
        if flate2::read::MultiGzDecoder::new(data).take(LIMIT + 1).read_to_end(&mut plain)? as u64 > LIMIT {
            return Err("it holds over 64 MiB".into());
        }
        self.0.decode(&plain)
    }
}
