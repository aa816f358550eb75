//! Replays of real servers' files, beside what those servers showed.

mod damage;
mod history;
mod replay;
mod workload;

use std::path::{Path, PathBuf};

use znode_harness::{Builder, Scratch, Server};
use znode_storage::Folder;

/// A server that takes a snapshot every hundred transactions or so, and sweeps containers often.
fn busy() -> Builder {
    Server::builder()
        .jvm_flag("-Dzookeeper.snapCount=150")
        .jvm_flag("-Dzookeeper.preAllocSize=64")
        .jvm_flag("-Dzookeeper.extendedTypesEnabled=true")
        .jvm_flag("-Dznode.container.checkIntervalMs=100")
}

fn data_of(server: &Server) -> PathBuf {
    server.dir().join("data")
}

fn open(place: impl AsRef<Path>) -> Folder {
    Folder::open([place]).unwrap()
}

/// The files of a kind, oldest first, with the zxids in their names.
fn files(folder: &Path, kind: &str) -> Vec<(i64, PathBuf)> {
    let named = folder.read_dir().unwrap().filter_map(|entry| {
        let path = entry.unwrap().path();
        let hex = path.file_name()?.to_str()?.strip_prefix(kind)?.split('.').nth(1)?.to_owned();
        Some((i64::from_str_radix(&hex, 16).ok()?, path))
    });
    let mut files = Vec::from_iter(named);
    files.sort();
    files
}

/// A copy of a `version-2` to spoil. The files keep their times.
fn copy_of(folder: &Path) -> Scratch {
    let copy = Scratch::create();
    for (_, file) in [files(folder, "snapshot"), files(folder, "log")].concat() {
        let new = copy.path().join(file.file_name().unwrap());
        std::fs::copy(&file, &new).unwrap();
        let time = file.metadata().unwrap().modified().unwrap();
        std::fs::File::options().write(true).open(new).unwrap().set_modified(time).unwrap();
    }
    copy
}
