//! Commands on one node.

use serde_json::json;

use crate::support::{Zk, json_lines};

#[test]
fn a_node_is_created_read_changed_and_deleted() {
    let zk = Zk::sandbox();
    assert_eq!(zk.run(r#"create /a {"k":"v"}"#).stderr, "Created /a\n");
    assert_eq!(zk.ok("get /a"), "{\"k\":\"v\"}\n");
    assert_eq!(zk.ok("set /a 'two words'"), "");
    assert_eq!(zk.ok("cat /a"), "two words");
    assert_eq!(zk.json("stat /a")["stat"]["version"], 1);
    assert_eq!(zk.ok("ls /"), "[a]\n");
    assert_eq!(zk.ok("delete /a"), "");
    assert_eq!(zk.fails(1, "get /a"), "Node does not exist: /a\n");
}

#[test]
fn binary_data_null_and_empty_all_survive() {
    let zk = Zk::sandbox();
    let bytes: Vec<u8> = (0..=255).chain(*b"\r\n\xef\xbb\xbf\n").collect();
    zk.file("in", &bytes);
    zk.ok("create --file in /file");
    zk.ok("create /stdin");
    zk.feed(&["set", "--file", "-", "/stdin"], &bytes).success();
    let base64 = zk.json("get /file")["data"]["base64"].as_str().unwrap().to_owned();
    assert_eq!(zk.ok("get -b /file").trim(), base64);
    zk.ok(&format!("create -b /base64 {base64}"));
    for node in ["/file", "/stdin", "/base64"] {
        assert_eq!(zk.command(["cat", node]).output().unwrap().stdout, bytes);
    }
    assert_eq!(zk.command(["get", "/file"]).output().unwrap().stdout, [&bytes[..], b"\n"].concat());

    zk.script("create /null\ncreate /empty ''\ncreate /word null\n").success();
    assert_eq!(
        ["null", "empty", "word"].map(|name| zk.json(&format!("get /{name}"))["data"].clone()),
        [json!(null), json!(""), json!("null")]
    );
    assert_eq!((zk.ok("cat /null"), zk.ok("get -b /null")), (String::new(), "\n".to_owned()));
}

#[test]
fn bad_arguments_write_nothing() {
    let zk = Zk::sandbox();
    zk.ok("create /a old");
    zk.file("big", vec![0; 1 << 20]);
    for (line, code, cause) in [
        (r#"set /a {"k": "v"}"#, 2, "Text follows the closing quote in column 16"),
        ("set /a two words", 2, "needs quotes"),
        ("set /a 'cut short", 2, "column 8 is never closed"),
        ("set /a", 2, "DATA"),
        ("set -v abc /a x", 2, "whole number"),
        ("set -v 0 /a x 0", 2, "cannot be used with"),
        ("set -b /a '!!'", 2, "not base64"),
        ("set -z /a x", 2, "'-z'"),
        ("set /a -h", 2, "Usage: set"),
        ("set a x", 2, "must start with /"),
        ("set /a/ x", 2, "must not end with /"),
        ("set --file missing /a", 1, "missing: No such file"),
        ("set --file big /a", 1, "--max-request"),
        ("set --file - /a", 2, "commands come from there"),
        ("create /b x world:anyone:rz", 2, "unknown permission 'z'"),
        ("create /b x world:anyone:r,oops", 2, "scheme:id:perms"),
        ("create /b x world:anyone:r more", 2, "'more'"),
        ("create -c -e /b", 2, "cannot be used with"),
        ("create -t 0 /b", 2, "at least 1 ms"),
        ("delete /a 1", 1, "version No is not valid : /a"),
        ("set /a new 1", 1, "version No is not valid : /a"),
        ("setAcl /a world:anyone:ra 1", 1, "version No is not valid : /a"),
        ("get /my node", 2, "needs quotes"),
        ("deleteall ''", 2, "must start with /"),
        ("deleteall /a/", 2, "must not end with /"),
    ] {
        let output = zk.script(line);
        assert_eq!((output.status.code(), output.stdout.as_str()), (Some(code), ""), "{line}: {output:?}");
        assert!(output.stderr.contains(cause), "{line}: {}", output.stderr);
    }
    let stat = &zk.json("stat /a")["stat"];
    assert_eq!(
        (zk.ok("ls /").as_str(), &stat["version"], &stat["aversion"]),
        ("[a]\n", &json!(0), &json!(0))
    );
}

#[test]
fn classic_versions_are_honoured() {
    let zk = Zk::sandbox();
    let script = "create /a\nset /a -5 0\nsetAcl /a world:anyone:rwa 0\nget /a\nls2 /a\ndelete /a 1\nls /\n";
    let out = zk.script(script).success();
    assert!(out.starts_with("-5\n[]\ncZxid = 0x") && out.ends_with("numChildren = 0\n[]\n"), "{out}");
}

#[test]
fn parents_are_made_and_times_are_local() {
    let zk = Zk::sandbox().env("TZ", "XYZ-5");
    assert_eq!(zk.json("create -p -s /a/b/ x")["path"], "/a/b/0000000000");
    assert_eq!(zk.ok("ls -R /a"), "/a\n/a/b\n/a/b/0000000000\n");
    let hour = (zk.json("stat /a")["stat"]["ctime"].as_i64().unwrap() / 3_600_000 + 5) % 24;
    let stat = zk.ok("stat /a");
    let words: Vec<_> = stat.lines().nth(1).unwrap().split([' ', ':']).collect();
    assert_eq!((words[5], words[8]), (format!("{hour:02}").as_str(), "XYZ"), "{stat}");
}

#[test]
fn aget_replies_come_before_the_exit_and_count_for_its_code() {
    let zk = Zk::sandbox();
    let out = zk.script("create /a old\naget /a\nset /a new\n").success();
    assert!(out.starts_with("rc = 0 path = /a data = old stat = \ncZxid = "), "{out}");
    assert_eq!(json_lines(&zk.ok("aget --json /a"))[0]["data"], "new");
    assert_eq!(zk.fails(1, "aget /missing"), "Node does not exist: /missing\n");
    assert_eq!(json_lines(&zk.script("pwd\naget --json /missing\npwd\n").stderr)[0]["line"], 2);
    assert_eq!(zk.script("aget /missing\ntypo\n").status.code(), Some(1));
    let stopped = zk.feed(&["--fail-fast"], "aget /a\naget /missing\ndelete /a\n");
    assert!(stopped.stderr.ends_with("Stopped at line 2\n"), "{stopped:?}");
    assert_eq!((stopped.status.code(), &*zk.ok("cat /a")), (Some(1), "new"));
}

#[test]
fn a_multi_is_all_or_nothing() {
    let zk = Zk::sandbox();
    zk.ok("multi 'create /a 1' 'create /b' 'set /a 2' 'check /a 1'");
    let refused = zk.fails(1, "multi 'delete /b' 'check -v 0 /a'");
    assert_eq!(refused, "Nothing was changed, because of operation 2: version No is not valid : /a\n");
    for (script, code) in [
        ("multi\ndelete /b\nabort\n", 0),
        ("multi\ndelete /b\n", 2),
        ("multi\ndelete /b\nquit\ncommit\n", 2),
        ("mutli\ndelete /b\ncommit\n", 2),
        ("MULTI\ndelete /b\ncommit\n", 2),
        ("multi # swap\ndelete /b\ncommit\n", 2),
        ("multi --typo\ndelete /b\ncommit\n", 2),
        ("multi\ndelete /b\nset /a 'open\ncommit\n", 2),
        ("multi\ndelete /b\nget /a\ncommit\n", 2),
        ("multi\ndelete /b\ncreate -p /c/d\ncommit\n", 2),
        ("multi\ndelete /b\ncreate /a\ncommit\n", 1),
    ] {
        assert_eq!(zk.script(script).status.code(), Some(code), "{script}");
    }
    assert_eq!(zk.script(b"multi\ndelete /b\nset /a \xff\ncommit\n").status.code(), Some(2));
    assert_eq!(zk.feed(&["--no-write"], "multi\ndelete /b\ncommit\n").status.code(), Some(1));
    assert!(zk.feed(&["multi"], "set --file - /a\n").stderr.contains("has been read already"));
    assert_eq!((&*zk.ok("ls /"), &*zk.ok("cat /a")), ("[a, b]\n", "2"));

    zk.script("multi\n# swap\ndelete /b\ncreate /c 'x y'\ncommit\n").success();
    let results =
        json_lines(&zk.feed(&["multi", "--json"], "\u{feff}set /c z\r\n\r\ncreate -s /c/n\r\n").success());
    assert_eq!((&results[0]["stat"]["version"], &results[1]["path"]), (&json!(1), &json!("/c/n0000000000")));
    assert_eq!((zk.ok("ls /"), zk.ok("cat /c")), ("[a, c]\n".to_owned(), "z".to_owned()));
}
