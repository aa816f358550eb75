//! Reads one transaction log.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use simd_adler32::Adler32;
use znode_proto::jute;

use crate::records::{FileHeader, TxnHeader};
use crate::{ReadError, Transaction};

pub(crate) const MAGIC: [u8; 4] = *b"ZKLG";
const HEADER_LEN: usize = 16;
/// An entry is a checksum and a length, the payload, and this byte.
const PREFIX_LEN: usize = 12;
const END_MARK: u8 = 0x42;
/// Far above the `jute.maxbuffer` of any server.
const MAX_ENTRY: usize = 256 << 20;
const BUFFER: usize = 256 << 10;
/// How often an entry is read before it counts as damaged: a running server may have been writing it.
const READS: usize = 3;

/// Reads a log, in constant memory.
///
/// A log that ends in half an entry is normal, on a running server or after a crash. After its end, a later call
/// gives what has been written since.
///
/// ```no_run
/// let mut log = znode_storage::LogReader::new(std::fs::File::open("version-2/log.1")?);
/// while let Some(transaction) = log.read()? {
///     println!("{:#x}: {:?}", transaction.zxid, transaction.operations);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct LogReader<R> {
    input: BufReader<R>,
    /// Where the next entry starts; 0 until the file's header has been read.
    offset: u64,
    /// The latest entry, whole.
    entry: Vec<u8>,
    /// Whether the padding after the end has been checked once, which a follower need not repeat.
    has_ended: bool,
}

enum Found {
    Entry,
    End,
    Damage(&'static str),
}

impl<R: Read + Seek> LogReader<R> {
    /// A reader of `input`, which is at its start.
    pub fn new(input: R) -> Self {
        LogReader {
            input: BufReader::with_capacity(BUFFER, input),
            offset: 0,
            entry: Vec::new(),
            has_ended: false,
        }
    }

    /// The next transaction, or `None` at the end.
    pub fn read(&mut self) -> Result<Option<Transaction<'_>>, ReadError> {
        match self.advance()? {
            Some(_) => self.current().map(Some),
            None => Ok(None),
        }
    }

    /// Moves to the next entry, and decodes only its header.
    pub(crate) fn advance(&mut self) -> Result<Option<TxnHeader>, ReadError> {
        let mut reads = 1;
        loop {
            let found = self.read_entry()?;
            if let Found::Entry = found {
                let header =
                    jute::from_slice(self.payload()).map_err(|why| ReadError::damaged(self.offset, why))?;
                self.offset += self.entry.len() as u64;
                return Ok(Some(header));
            }
            self.input.seek(SeekFrom::Start(self.offset))?;
            match found {
                Found::Damage(what) if reads == READS => return Err(ReadError::damaged(self.offset, what)),
                Found::Damage(_) => reads += 1,
                _ => {
                    self.has_ended = true;
                    return Ok(None);
                }
            }
        }
    }

    /// The entry that [`advance`](Self::advance) has moved to.
    pub(crate) fn current(&self) -> Result<Transaction<'_>, ReadError> {
        Transaction::decode(self.payload(), self.entry.len())
            .map_err(|why| ReadError::damaged(self.offset - self.entry.len() as u64, why))
    }

    fn payload(&self) -> &[u8] {
        self.entry.get(PREFIX_LEN..self.entry.len().saturating_sub(1)).unwrap_or_default()
    }

    fn read_entry(&mut self) -> Result<Found, ReadError> {
        self.entry.clear();
        if self.offset == 0 {
            if !self.append(HEADER_LEN)? || self.entry.iter().all(|byte| *byte == 0) {
                return Ok(self.end_unless_more("its header is wiped")?);
            }
            let header = jute::from_slice::<FileHeader>(&self.entry);
            if !header.is_ok_and(|header| header.magic.to_be_bytes() == MAGIC && header.version == 2) {
                return Err(ReadError::Foreign("log"));
            }
            self.offset = HEADER_LEN as u64;
            self.entry.clear();
        }
        if !self.append(PREFIX_LEN)? {
            return Ok(Found::End);
        }
        let mut prefix = jute::Reader::new(&self.entry);
        let (Ok(checksum), Ok(len)) = (prefix.read::<i64>(), prefix.read::<i32>()) else {
            return Ok(Found::End);
        };
        let len = match usize::try_from(len) {
            Ok(0) => return Ok(self.end_unless_more("there are zeros in place of an entry")?),
            Ok(len) if len <= MAX_ENTRY => len,
            _ => return Ok(Found::Damage("an entry has an impossible length")),
        };
        let is_whole = self.append(len + 1)?;
        match self.entry.last() {
            Some(&END_MARK) if is_whole && i64::from(simd_adler32::adler32(&self.payload())) == checksum => {
                Ok(Found::Entry)
            }
            Some(1..) if is_whole => Ok(Found::Damage("an entry does not match its checksum")),
            _ if holds_entry(&self.entry[PREFIX_LEN..], checksum) => {
                Ok(Found::Damage("an entry has a wrong length"))
            }
            _ if is_whole => Ok(self.end_unless_more("an entry lacks its end")?),
            _ => Ok(Found::End),
        }
    }

    /// Appends up to `len` bytes to the entry, which grows only by what is there. Returns whether they all were.
    fn append(&mut self, len: usize) -> io::Result<bool> {
        if let Some(bytes) = self.input.buffer().get(..len) {
            self.entry.extend_from_slice(bytes);
            self.input.consume(len);
            return Ok(true);
        }
        Ok(self.input.by_ref().take(len as u64).read_to_end(&mut self.entry)? == len)
    }

    /// The file ends here if only its padding follows.
    fn end_unless_more(&mut self, damage: &'static str) -> io::Result<Found> {
        loop {
            let rest = self.input.fill_buf()?;
            if rest.iter().fold(0, |any, byte| any | byte) != 0 {
                return Ok(Found::Damage(damage));
            }
            let len = rest.len();
            if len == 0 || self.has_ended {
                return Ok(Found::End);
            }
            self.input.consume(len);
        }
    }
}

/// Whether what looks like half an entry starts with a whole one, so that only its length is wrong.
fn holds_entry(bytes: &[u8], checksum: i64) -> bool {
    let mut sum = Adler32::new();
    bytes.split_inclusive(|byte| *byte == END_MARK).any(|piece| {
        let Some((&END_MARK, before)) = piece.split_last() else { return false };
        sum.write(before);
        let matches = i64::from(sum.finish()) == checksum;
        sum.write(&[END_MARK]);
        matches
    })
}
