//! No log causes a panic, and reading one ends. Seed it with the start of a server's.
#![no_main]

use znode_storage::LogReader;

fn read(file: &[u8]) {
    let (mut log, mut bytes) = (LogReader::new(std::io::Cursor::new(file)), 0);
    while let Ok(Some(transaction)) = log.read() {
        bytes += transaction.size;
        assert!(bytes <= file.len());
    }
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    read(file);
    // As one entry under a good checksum, so that it reaches the decoder.
    let (checksum, len) = (u64::from(simd_adler32::adler32(&file)), file.len() as u32);
    read(
        &[&b"ZKLG\0\0\0\x02\0\0\0\0\0\0\0\0"[..], &checksum.to_be_bytes(), &len.to_be_bytes(), file, b"B"]
            .concat(),
    );
});
