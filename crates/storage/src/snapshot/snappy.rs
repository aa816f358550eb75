//! snappy-java's stream: a header, and then blocks of raw Snappy, each after its length.

use std::io::{self, Cursor, Read};

pub(super) const MAGIC: &[u8] = b"\x82SNAPPY\0";
/// After the magic come two version numbers.
const HEADER_LEN: usize = 16;
/// The server writes blocks of 32 KiB.
const MAX_BLOCK: usize = 16 << 20;

pub(super) struct Decoder<R> {
    input: R,
    compressed: Vec<u8>,
    block: Cursor<Vec<u8>>,
}

impl<R: Read> Decoder<R> {
    pub fn new(mut input: R) -> io::Result<Self> {
        input.read_exact(&mut [0; HEADER_LEN])?;
        Ok(Decoder { input, compressed: Vec::new(), block: Cursor::default() })
    }

    /// Reads exactly `len` bytes, or none at the end of the input.
    fn fill(&mut self, len: usize) -> io::Result<bool> {
        self.compressed.clear();
        match self.input.by_ref().take(len as u64).read_to_end(&mut self.compressed)? {
            0 => Ok(false),
            read if read < len => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(true),
        }
    }

    fn next_block(&mut self) -> io::Result<bool> {
        if !self.fill(size_of::<u32>())? {
            return Ok(false);
        }
        let len = self.compressed.iter().fold(0, |len, byte| len << 8 | usize::from(*byte));
        let too_large =
            || io::Error::new(io::ErrorKind::InvalidData, "a snappy block has an impossible length");
        if len > MAX_BLOCK {
            return Err(too_large());
        }
        if !self.fill(len)? {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if snap::raw::decompress_len(&self.compressed)? > MAX_BLOCK {
            return Err(too_large());
        }
        self.block = Cursor::new(snap::raw::Decoder::new().decompress_vec(&self.compressed)?);
        Ok(true)
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.block.read(buffer)?;
            if read > 0 || buffer.is_empty() || !self.next_block()? {
                return Ok(read);
            }
        }
    }
}
