//! No snapshot causes a panic, or takes memory for a length that it only claims. Seed it with a server's.
#![no_main]

use znode_storage::{Folder, Moment, SnapshotReader};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if SnapshotReader::new(file).is_ok() {
        // The tree is built before the seal is checked.
        let path = std::env::temp_dir().join(format!("znode-fuzz-{}", std::process::id()));
        std::fs::write(&path, file).unwrap();
        let _ = Folder::open([&path]).and_then(|folder| folder.tree_at(Moment::Latest));
        std::fs::remove_file(path).unwrap();
    }
});
