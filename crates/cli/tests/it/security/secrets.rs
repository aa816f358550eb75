//! Passwords that users type where none belongs.

use crate::support::Zk;

#[test]
fn a_password_on_any_line_reaches_neither_a_message_nor_the_history() {
    let lines = [
        "cp --acl auth:u:sesame:r /a /b",
        "import --acl=auth:u:sesame:r a.jsonl /b",
        "import --acl digest:u:sesame:r a.jsonl /b",
        "setAcl auth:u:sesame:r /a",
        "find --acl digest:u:sesame:write",
        "multi 'create /a x auth:u:sesame:r extra'",
        "get /a digest:u:sesame:r",
        "auth:u:sesame:r",
        "connect https://u:sesame@zk1",
    ];
    let zk = Zk::sandbox();
    for flags in [&[][..], &["--json"]] {
        let output = zk.feed(flags, lines.join("\n") + "\nhistory\n");
        assert!(!(output.stdout.clone() + &output.stderr).contains("sesame"), "{output:?}");
        assert_eq!(output.stdout.matches("***").count(), lines.len(), "{output:?}");
    }
    let message = zk.fails(2, lines[0]);
    assert!(message.contains("names nobody") && !message.contains("sesame"), "{message}");
}

#[test]
fn a_password_is_not_stored_in_place_of_a_hash() {
    let zk = Zk::sandbox();
    for line in [
        "setAcl --force / @",
        "create /a x @",
        "multi 'create /a x @'",
        "cp --acl @ / /a",
        "--default-acl @ create /a",
    ] {
        for acl in ["digest:kafka:sesame:cdrwa", "world:anyone:cdrwa,digest:kafka:sesameSESAME0123:r"] {
            let message = zk.fails(2, &line.replace('@', acl));
            assert!(message.contains("zk digest") && !message.contains("sesame"), "{line}: {message}");
        }
    }
    assert!(zk.fails(2, "setAcl --force / digest:kafka:x:cdrwa").contains("masks a hash"));
    assert_eq!(zk.ok("ls /") + &zk.ok("getAcl /"), "[]\n'world,'anyone\n: cdrwa\n");
}
