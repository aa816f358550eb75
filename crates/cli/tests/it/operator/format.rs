//! The export format.

use znode_client::{Acl, Data, Perms};
use znode_transfer::{FormatError, Found, Reader, Record};

use super::{assert_has, next_number, sandbox, snapshot};

/// Every release must read this file as these tests say. It is never to be changed.
const VERSION_1: &str = include_str!("../../fixtures/export-v1.jsonl");

fn read(file: impl AsRef<[u8]>) -> Result<Vec<Record>, FormatError> {
    Reader::new(file.as_ref())?.collect()
}

#[test]
fn a_version_1_file_is_read() {
    assert_eq!(Reader::new(VERSION_1.as_bytes()).unwrap().root(), "/app");
    let mut records = read(VERSION_1).unwrap();
    let last = records.pop().unwrap();
    assert_eq!((&*last.path, last.found), ("/secret", Found::Unreadable("permission denied".into())));
    let open = vec![Acl::anyone(Perms::ALL)];
    let guarded = vec![
        Acl::digest("u", "p", Perms::ALL),
        Acl::new("ip", "10.0.0.8", Perms::READ | Perms::WRITE),
        Acl::anyone(Perms::READ),
    ];
    let expected = [
        ("/", Data::copy_of("top"), &open, 6),
        ("/binary", Data::copy_of(b"\0\xff\x1b\n"), &open, 0),
        ("/config", Data::copy_of("{\"name\": \"é\\n\"}\r\n\t"), &guarded, 0),
        ("/empty", Data::copy_of(""), &open, 0),
        ("/queue", Data::NULL, &open, 42),
        ("/queue/item-0000000041", Data::copy_of("job"), &open, 0),
        ("/queue é", Data::copy_of("after the subtree"), &open, 0),
    ];
    let found = records.iter().map(|record| match &record.found {
        Found::Node(node) => (&*record.path, node.data.clone(), node.acl.as_ref().unwrap(), node.sequence),
        other => panic!("{other:?}"),
    });
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_version_1_file_is_imported_and_written_again_byte_for_byte() {
    let (zk, client) = sandbox().await;
    zk.file("old.jsonl", VERSION_1);
    assert_has(&zk.fails(1, "import old.jsonl /app"), "old.jsonl:/secret: not copied: permission denied");
    assert_eq!(snapshot(&client, "/app").await.len(), 7);

    let script = "addauth digest u:p\nexport /app new.jsonl\n";
    zk.script(script).success();
    let readable = VERSION_1.split_inclusive('\n').filter(|line| !line.contains("unreadable"));
    let expected = readable.collect::<String>().replace(r#""records":8"#, r#""records":7"#);
    assert_eq!(std::fs::read_to_string(zk.home.path().join("new.jsonl")).unwrap(), expected);
    assert_eq!(next_number(&client, "/app/queue").await, 42);
}

#[tokio::test]
async fn so_is_a_version_1_file_without_acls() {
    const FILE: &str = include_str!("../../fixtures/export-v1-no-acl.jsonl");
    let (zk, _client) = sandbox().await;
    zk.feed(&["import", "--acl", "world:anyone:cdrwa", "-", "/app"], FILE).success();
    assert_eq!(zk.ok("export --no-acl /app -"), FILE);
}

#[test]
fn a_file_reads_the_same_as_editors_and_json_tools_save_it() {
    let respelled = |line: &str| format!("{}\n", serde_json::from_str::<serde_json::Value>(line).unwrap());
    for variant in [
        VERSION_1.replace('\n', "\r\n"),
        format!("\u{feff}{VERSION_1}"),
        format!("\n{}", VERSION_1.replace('\n', " \n\n\t")),
        VERSION_1.trim_end().to_owned(),
        VERSION_1.replace('é', "\\u00e9").replace('/', "\\/"),
        VERSION_1.lines().map(respelled).collect(),
    ] {
        assert_eq!(read(&variant), read(VERSION_1), "{variant}");
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    for length in 0..VERSION_1.trim_end().len() {
        let cut = &VERSION_1.as_bytes()[..length];
        let lines = cut.iter().filter(|byte| **byte == b'\n').count() as u64;
        let line = read(cut).unwrap_err().line;
        assert!((lines + 1..=lines + 2).contains(&line), "{length}: {line}");
    }
}

#[test]
fn a_flipped_bit_in_a_node_is_refused_at_its_line_or_changes_nothing() {
    let good = read(VERSION_1).unwrap();
    let nodes = VERSION_1.find('\n').unwrap() + 1..VERSION_1.find(r#"{"path":"/secret""#).unwrap();
    for (at, bit) in nodes.flat_map(|at| (0..8).map(move |bit| (at, bit))) {
        let mut file = VERSION_1.as_bytes().to_vec();
        file[at] ^= 1 << bit;
        let line = 1 + file[..at].iter().filter(|byte| **byte == b'\n').count() as u64;
        match read(&file) {
            Ok(records) => assert_eq!(records, good),
            Err(error) => assert_eq!(error.line, line, "{error}"),
        }
    }
}

#[test]
fn each_fault_is_named_with_its_line() {
    const HEADER: &str = r#"{"format":"znode-export","version":1}"#;
    const TOP: &str = r#"{"path":"/","data":"","acl":null}"#;
    const END: &str = r#"{"end":true,"records":1}"#;
    let node = |path: &str| format!(r#"{{"path":"{path}","data":"","acl":null}}"#);
    let top = |fields: &str| format!(r#"{{"path":"/",{fields}}}"#);
    let cases: &[(&[&str], &str)] = &[
        (&[r#"{"format":"znode-export","version":3,"new":[]}"#], "has version 3"),
        (&[r#"{"format":"other","version":1}"#], "not an export"),
        (&["[zookeeper]"], "not an export"),
        (&["{"], "records of several lines"),
        (&[&[HEADER, TOP, END].join("\r")], "must end in LF or CRLF"),
        (&[HEADER, &node("/a")], "must be the node \"/\""),
        (&[HEADER, TOP, TOP], "/ is there twice"),
        (&[HEADER, TOP, &node("/b"), &node("/a")], "/a is out of order"),
        (&[HEADER, TOP, &node("/a"), &node("/a b"), &node("/a/x")], "/a/x is out of order"),
        (&[HEADER, TOP, &node("/a"), &node("/ab/c")], "/ab/c has no parent"),
        (&[HEADER, TOP, r#"{"path":"/a","unreadable":""}"#, &node("/a/b")], "/a/b has no parent"),
        (&[HEADER, TOP, &node("/../x")], ". or .."),
        (&[HEADER, &top(r#""acl":null"#)], "either \"data\" or \"base64\""),
        (&[HEADER, &top(r#""data":null,"base64":"","acl":null"#)], "either \"data\" or \"base64\""),
        (&[HEADER, &top(r#""base64":"!","acl":null"#)], "bad base64"),
        (&[HEADER, &top(r#""data":"""#)], "needs \"acl\""),
        (&[HEADER, &top(r#""data":"","acl":[]"#)], "at least one entry"),
        (&[HEADER, &top(r#""data":"","acl":["digest:bob:x:r"]"#)], "is masked"),
        (&[HEADER, &top(r#""data":"","acl":["auth::r"]"#)], "names nobody"),
        (&[HEADER, &top(r#""data":"","acl":null,"ttl":5"#)], "need version 2"),
        (&[HEADER, &top(r#""data":"a","data":"b","acl":null"#)], "duplicate field"),
        (&[HEADER, &top(r#""data":"","acl":null,"sequence":2147483648"#)], "goes up to"),
        (&[HEADER, &top(r#""data":"","acl":null,"crc":"00000000""#)], "checksum"),
        (&[HEADER, r#"["/"]"#], "not a JSON object"),
        (&[HEADER, TOP, &node("/a"), END], "counts 1 records, and the file has 2"),
        (&[HEADER, r#"{"end":true,"records":0}"#], "no nodes"),
        (&[HEADER, TOP, END, HEADER], "more after the end"),
    ];
    for (lines, words) in cases {
        let error = read(lines.join("\n")).unwrap_err();
        assert_eq!(error.line, lines.len() as u64, "{error}");
        assert_has(&error.message, words);
    }
    let utf16: Vec<u8> = format!("\u{feff}{VERSION_1}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_has(&read(utf16).unwrap_err().message, "not UTF-8");
    let endless = std::io::BufReader::new(std::io::repeat(b'x'));
    assert_has(&Reader::new(endless).unwrap_err().message, "over 64 MiB");
}

#[tokio::test]
async fn nothing_is_written_from_a_file_or_pipe_whose_end_is_bad() {
    let (zk, client) = sandbox().await;
    let nodes =
        (0..3000).map(|n| format!("{{\"path\":\"/{n:04}\",\"data\":\"\",\"acl\":[\"world:anyone:r\"]}}\n"));
    let cut: String = VERSION_1.split_inclusive('\n').take(2).map(String::from).chain(nodes).collect();
    zk.file("cut.jsonl", &cut);
    assert_has(&zk.fails(1, "import cut.jsonl /a/b"), "cut.jsonl: line 3003: the end record is missing");
    assert_has(&zk.feed(&["import", "-", "/a/b"], &cut).stderr, "stdin: line 3003");
    assert_has(&zk.fails(1, "import absent.jsonl /a/b"), "absent.jsonl: No such file");
    assert!(client.children("/").await.unwrap().is_empty());
}
