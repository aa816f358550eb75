//! The sum over all nodes that a server records from 3.6, after every transaction.

use super::{ROOT, Slot, Tree};

/// A server encodes paths in its JVM's default character set, which its files do not name. So there is a sum for
/// each of UTF-8, ASCII and ISO 8859-1. They differ only in a tree with other names than ASCII.
#[derive(Default)]
pub(super) struct Digest([i64; 3]);

impl Digest {
    pub fn add(&mut self, path: &str, slot: &Slot) {
        for (sum, own) in self.0.iter_mut().zip(checksums(path, slot)) {
            *sum = sum.wrapping_add(own.into());
        }
    }

    pub fn remove(&mut self, path: &str, slot: &Slot) {
        for (sum, own) in self.0.iter_mut().zip(checksums(path, slot)) {
            *sum = sum.wrapping_sub(own.into());
        }
    }
}

fn checksums(path: &str, slot: &Slot) -> [u32; 3] {
    if path.starts_with("/zookeeper/") {
        return [0; 3];
    }
    let path = if path == "/" { "" } else { path };
    let utf8 = checksum(path.as_bytes(), slot);
    if path.is_ascii() {
        return [utf8; 3];
    }
    let narrowed = |last: char| Vec::from_iter(path.chars().map(|c| if c <= last { c as u8 } else { b'?' }));
    [utf8, checksum(&narrowed('\x7f'), slot), checksum(&narrowed('\u{ff}'), slot)]
}

fn checksum(path: &[u8], slot: &Slot) -> u32 {
    let stat = &slot.stat;
    let mut fields = [0; 60];
    fields[..40].copy_from_slice(
        [stat.czxid, stat.mzxid, stat.pzxid, stat.ctime, stat.mtime].map(i64::to_be_bytes).as_flattened(),
    );
    fields[40..52]
        .copy_from_slice([stat.version, stat.cversion, stat.aversion].map(i32::to_be_bytes).as_flattened());
    fields[52..].copy_from_slice(&stat.owner.to_be_bytes());
    let mut crc = crc32fast::Hasher::new();
    crc.update(path);
    crc.update(slot.data.as_deref().unwrap_or_default());
    crc.update(&fields);
    crc.finalize()
}

impl Tree {
    /// Whether a server with this tree could have recorded `expected`. The first call reads every node.
    pub(crate) fn has_digest(&mut self, expected: i64) -> bool {
        self.sums().contains(&expected)
    }

    /// That of a server whose character set is UTF-8.
    pub(crate) fn digest(&mut self) -> i64 {
        self.sums()[0]
    }

    fn sums(&mut self) -> [i64; 3] {
        let digest = self.digest.take().unwrap_or_else(|| {
            let mut digest = Digest::default();
            self.node(ROOT).walk("/", |path, _, node| {
                digest.add(path, node.slot);
                true
            });
            digest
        });
        self.digest.insert(digest).0
    }
}
