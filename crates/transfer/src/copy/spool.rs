//! Lists too long for memory, in nameless temporary files that only their owner can read.

use std::io::{self, Cursor};
use std::marker::PhantomData;

use futures_util::{Stream, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufReader};

use crate::{Error, Result, unblock};

/// How much goes to or comes from the disk at a time, on another thread than the session's.
const CHUNK_BYTES: usize = 256 << 10;

pub(super) struct Spool<T> {
    file: Option<File>,
    /// The lines that follow those of the file.
    tail: Vec<u8>,
    len: u64,
    item: PhantomData<fn(T) -> T>,
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        Spool { file: None, tail: Vec::new(), len: 0, item: PhantomData }
    }
}

fn failed(error: io::Error) -> Error {
    Error::Io { what: format!("a temporary file in {}", std::env::temp_dir().display()), source: error }
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Adds an item, which is in memory until [`spill`](Self::spill).
    pub fn push(&mut self, item: &T) -> Result<()> {
        self.len += 1;
        serde_json::to_writer(&mut self.tail, item).map_err(|error| failed(error.into()))?;
        self.tail.push(b'\n');
        Ok(())
    }

    /// Moves the items to the disk, if there are enough of them.
    pub async fn spill(&mut self) -> Result<()> {
        if self.tail.len() >= CHUNK_BYTES {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(unblock(tempfile::tempfile).await.map_err(failed)?.into()),
            };
            file.write_all(&self.tail).await.map_err(failed)?;
            self.tail.clear();
        }
        Ok(())
    }

    /// The items in order. A full disk shows here at the latest, and not while they are read.
    pub async fn replay(self) -> Result<impl Stream<Item = Result<T>>> {
        let start: Box<dyn AsyncRead + Send + Unpin> = match self.file {
            Some(mut file) => {
                file.flush().await.map_err(failed)?;
                file.rewind().await.map_err(failed)?;
                Box::new(file)
            }
            None => Box::new(tokio::io::empty()),
        };
        let lines = BufReader::with_capacity(CHUNK_BYTES, start.chain(Cursor::new(self.tail))).lines();
        let items = stream::try_unfold(lines, |mut lines| async move {
            let Some(line) = lines.next_line().await? else { return io::Result::Ok(None) };
            Ok(Some((serde_json::from_str::<T>(&line)?, lines)))
        });
        Ok(items.map_err(failed))
    }
}

/// Node data as base64, or null.
pub(super) mod data {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
    use znode_client::{Data, ToData};

    pub fn serialize<S: Serializer>(data: &Data, out: S) -> Result<S::Ok, S::Error> {
        data.to_data().map(|bytes| BASE64_STANDARD.encode(bytes)).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Data, D::Error> {
        let Some(text) = Option::<&str>::deserialize(input)? else { return Ok(Data::NULL) };
        BASE64_STANDARD.decode(text).map(Data::from).map_err(de::Error::custom)
    }
}

/// An ACL as a list of scheme, id and permission bits.
pub(super) mod acl {
    use serde::{Deserialize, Deserializer, Serializer};
    use znode_client::{Acl, Perms};

    pub fn serialize<S: Serializer>(acl: &[Acl], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(acl.iter().map(|entry| (&entry.scheme, &entry.id, entry.perms.bits())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Acl>, D::Error> {
        let entries = Vec::<(String, String, i32)>::deserialize(input)?.into_iter();
        Ok(entries.map(|(scheme, id, bits)| Acl::new(scheme, id, Perms::from_bits(bits))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{leaves_the_thread, run};

    #[test]
    fn items_come_back_in_order_and_a_slow_disk_does_not_hold_up_the_session() {
        let items = Vec::from_iter((0..700).map(|n| format!("{n:01000}")));
        run(async {
            let mut spool = Spool::default();
            let fill = async {
                for item in &items {
                    spool.push(item).unwrap();
                    spool.spill().await.unwrap();
                }
            };
            leaves_the_thread(fill).await;
            assert!((1..CHUNK_BYTES).contains(&spool.tail.len()));
            let replay = spool.replay().await.unwrap();
            assert!(leaves_the_thread(replay.try_collect::<Vec<_>>()).await.unwrap() == items);
        });
    }
}
