//! A snapshot's bytes, decompressed and summed.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use simd_adler32::Adler32;
use znode_proto::jute::{Decode, DecodeError, Reader};

use super::snappy;
use crate::ReadError;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const CHUNK: usize = 256 << 10;
/// Far above the `jute.maxbuffer` of any server.
const MAX_RECORD: usize = 256 << 20;

pub(super) struct Input<'a> {
    source: Box<dyn Read + Send + 'a>,
    window: Vec<u8>,
    /// How much of the window has been taken.
    taken: usize,
    /// The length and the sum of what came before the window.
    passed: u64,
    sum: Adler32,
}

impl<'a> Input<'a> {
    /// The first bytes tell the compression, as a snapshot can be saved under any name.
    pub fn new(mut file: impl Read + Send + 'a) -> Result<Self, ReadError> {
        let mut start = Vec::new();
        file.by_ref().take(snappy::MAGIC.len() as u64).read_to_end(&mut start)?;
        let (is_gzip, is_snappy) = (start.starts_with(GZIP_MAGIC), start == snappy::MAGIC);
        let whole = Cursor::new(start).chain(file);
        let source: Box<dyn Read + Send> = if is_gzip {
            Box::new(MultiGzDecoder::new(whole))
        } else if is_snappy {
            Box::new(snappy::Decoder::new(whole).map_err(|error| cut_or_other(error, 0))?)
        } else {
            Box::new(whole)
        };
        Ok(Input { source, window: Vec::new(), taken: 0, passed: 0, sum: Adler32::new() })
    }

    pub fn offset(&self) -> u64 {
        self.passed + self.taken as u64
    }

    /// The sum of all that has been taken.
    pub fn checksum(&mut self) -> i64 {
        self.slide();
        self.sum.finish().into()
    }

    fn slide(&mut self) {
        self.sum.write(&self.window[..self.taken]);
        self.window.drain(..self.taken);
        self.passed += std::mem::take(&mut self.taken) as u64;
    }

    /// The next `len` bytes, or fewer at the end. The window grows only by what is there.
    #[inline]
    pub fn peek_up_to(&mut self, len: usize) -> Result<&[u8], ReadError> {
        if self.window.len() - self.taken < len {
            self.refill(len)?;
        }
        let rest = &self.window[self.taken..];
        Ok(&rest[..len.min(rest.len())])
    }

    fn refill(&mut self, len: usize) -> Result<(), ReadError> {
        if len > MAX_RECORD {
            return Err(ReadError::damaged(self.offset(), "a record has an impossible length"));
        }
        self.slide();
        self.window.reserve(CHUNK);
        let wanted = (len - self.window.len()).max(CHUNK);
        let read = self.source.by_ref().take(wanted as u64).read_to_end(&mut self.window);
        read.map(drop).map_err(|error| cut_or_other(error, self.passed + self.window.len() as u64))
    }

    /// The length of the string or buffer that starts `at` bytes from here, with its own four bytes.
    #[inline]
    pub fn peek_len(&mut self, at: usize) -> Result<usize, ReadError> {
        let offset = self.offset();
        let bytes = self.peek_up_to(at + 4)?;
        let len = bytes
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .ok_or(ReadError::Cut(offset + bytes.len() as u64))?;
        Ok(4 + usize::try_from(i32::from_be_bytes(*len)).unwrap_or(0))
    }

    /// Takes a record of a known length.
    #[inline]
    pub fn take<'b, T: Decode<'b>>(&'b mut self, len: usize) -> Result<T, ReadError> {
        let (offset, there) = (self.offset(), self.peek_up_to(len)?.len());
        if there < len {
            return Err(ReadError::Cut(offset + there as u64));
        }
        self.taken += len;
        Reader::new(&self.window[self.taken - len..self.taken])
            .read()
            .map_err(|why| ReadError::damaged(offset, why))
    }

    /// Takes a record that borrows nothing, of whatever length.
    pub fn take_owned<T: for<'b> Decode<'b>>(&mut self) -> Result<T, ReadError> {
        let (offset, mut len) = (self.offset(), 64);
        loop {
            let bytes = self.peek_up_to(len)?;
            let (there, mut input) = (bytes.len(), Reader::new(bytes));
            match input.read() {
                Ok(record) => {
                    let used = there - input.rest().len();
                    self.taken += used;
                    return Ok(record);
                }
                Err(DecodeError::Truncated { .. }) if there == len => len *= 2,
                Err(DecodeError::Truncated { .. }) => return Err(ReadError::Cut(offset + there as u64)),
                Err(why) => return Err(ReadError::damaged(offset, why)),
            }
        }
    }
}

fn cut_or_other(error: io::Error, offset: u64) -> ReadError {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => ReadError::Cut(offset),
        // Only a decompressor's errors have no number of the system's.
        _ if error.raw_os_error().is_none() => ReadError::damaged(offset, error),
        _ => error.into(),
    }
}
