//! No export file causes a panic, and reading one ends. Seed it with `crates/cli/tests/fixtures`.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(reader) = znode_transfer::Reader::new(file) {
        assert!(reader.take(file.len() + 1).count() <= file.len());
    }
});
