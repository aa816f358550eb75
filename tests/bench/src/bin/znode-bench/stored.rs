//! Writes snapshots and logs as a server does, which would take it minutes.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use simd_adler32::Adler32;
use znode_bench::node_data;
use znode_proto::jute::{Encode, to_vec};
use znode_proto::{Acl, OpCode, Perms};
use znode_storage::records::{
    AclRecord, CreateTxn, DigestRecord, FileHeader, NewNode, NodeRecord, Seal, SetDataTxn, StoredStat,
    TxnHeader,
};

use crate::tree::SMALL;

const FOLDER: usize = 1000;
const TIME: i64 = 1_700_000_000_000;

struct Summed(BufWriter<File>, Adler32);

impl Summed {
    fn create(path: &Path, magic: &[u8; 4]) -> Result<Summed> {
        let mut file = Summed(BufWriter::new(File::create(path)?), Adler32::new());
        file.put(&FileHeader { magic: i32::from_be_bytes(*magic), version: 2, database_id: 0 })?;
        Ok(file)
    }

    fn put(&mut self, record: &(impl Encode + ?Sized)) -> Result<()> {
        let bytes = to_vec(record)?;
        self.1.write(&bytes);
        Ok(self.0.write_all(&bytes)?)
    }
}

fn path_of(number: usize) -> String {
    format!("/bench/folder-{}/node-{number}", number / FOLDER)
}

/// Nodes of 100 B in folders of 1,000, with siblings in no order. One in `grown_every` has a byte more.
pub fn snapshot(path: &Path, nodes: usize, grown_every: usize) -> Result<()> {
    let mut file = Summed::create(path, b"ZKSN")?;
    file.put(&0)?;
    file.put(&1)?;
    file.put(&AclRecord { key: 1, acl: vec![Acl::anyone(Perms::ALL)] })?;
    let mut node = |path: &str, data: &[u8]| {
        let stat =
            StoredStat { czxid: 1, mzxid: 1, pzxid: 1, ctime: TIME, mtime: TIME, ..StoredStat::default() };
        file.put(&NodeRecord { path, data: Some(data), acl: 1, stat })
    };
    ["", "/zookeeper", "/zookeeper/quota", "/bench"].into_iter().try_for_each(|path| node(path, b""))?;
    let mut rng = fastrand::Rng::with_seed(1);
    for folder in 0..nodes.div_ceil(FOLDER) {
        node(&format!("/bench/folder-{folder}"), b"")?;
        let mut numbers = Vec::from_iter(folder * FOLDER..nodes.min((folder + 1) * FOLDER));
        rng.shuffle(&mut numbers);
        for number in numbers {
            let path = path_of(number);
            node(&path, &node_data(&path, SMALL + usize::from((number + 1) % grown_every == 0)))?;
        }
    }
    file.put("/")?;
    file.put(&Seal { checksum: file.1.finish().into(), mark: "/" })?;
    Ok(file.0.flush()?)
}

/// Creations, changes and deletions of such nodes, in turn, at 1,000 a second.
pub fn log(path: &Path, transactions: usize) -> Result<()> {
    let mut file = Summed::create(path, b"ZKLG")?;
    for number in 0..transactions {
        let path = &path_of(number / 3);
        let data = &node_data(path, SMALL);
        let node = NewNode { path, data: Some(data), acl: vec![Acl::anyone(Perms::ALL)].into() };
        let (op, body) = match number % 3 {
            0 => (OpCode::CREATE, to_vec(&CreateTxn { node, ephemeral: false, parent_cversion: 1 })?),
            1 => (OpCode::SET_DATA, to_vec(&SetDataTxn { path, data: Some(data), version: 1 })?),
            _ => (OpCode::DELETE, to_vec(path.as_str())?),
        };
        let (zxid, session) = (number as i64 + 1, 0x100_0000_0000_0000 + number as i64 % 50);
        let header = TxnHeader { session, cxid: 1, zxid, time: TIME + zxid, op };
        let payload = [to_vec(&header)?, body, to_vec(&DigestRecord { version: 2, value: zxid })?].concat();
        file.put(&i64::from(simd_adler32::adler32(&&payload[..])))?;
        file.put(&payload[..])?;
        file.0.write_all(b"B")?;
    }
    // The padding, without which Apache's tool fails at the end.
    file.0.write_all(&[0; 4096])?;
    Ok(file.0.flush()?)
}
