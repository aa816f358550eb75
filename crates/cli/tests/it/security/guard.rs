//! `setAcl` and the caller's own admin right.

use znode_harness::{unique_path, version};

use super::{PASSWORD, on_plain_port};

#[test]
fn set_acl_refuses_to_shut_the_caller_out() {
    let zk = on_plain_port().env("ZK_PASSWORD", PASSWORD);
    let [carol, dan] = ["carol", "dan"].map(|user| zk.ok(&format!("digest {user}")).trim().to_owned());
    let knows_address = version().at_least(3, 7);
    let cases = [
        ("world:anyone:cdrw".to_owned(), false),
        ("world:anyone:a".into(), true),
        ("auth::a".into(), true),
        ("auth::cdrw,sasl:eve:cdrwa".into(), false),
        ("sasl:bob:a".into(), true),
        (format!("digest:{carol}:a"), true),
        (format!("digest:{dan}:a"), true),
        (format!("digest:{carol}:cdrw"), false),
        ("ip:127.0.0.0/8:a".into(), knows_address),
        ("ip:10.0.0.0/8:a".into(), false),
    ];
    let path = unique_path();
    let mut lines = format!("addauth digest dan:{PASSWORD}\ncreate -e {path}\n");
    for (acl, _) in &cases {
        // The second line shows that the right was really kept.
        lines += &format!("setAcl {path} {acl}\nsetAcl {path} world:anyone:cdrwa\n");
    }
    let output = zk.feed(&["--json", "--sasl", "bob", "--digest", "carol"], lines);
    let errors =
        crate::support::json_lines(&output.stderr).into_iter().filter(|line| line["error"].is_string());
    let errors = Vec::from_iter(errors.map(|error| format!("{} {}", error["error"], error["line"])));
    let refused = cases.iter().enumerate().filter(|(_, (_, is_kept))| !is_kept);
    assert_eq!(errors, Vec::from_iter(refused.map(|(n, _)| format!("\"lockout\" {}", 3 + 2 * n))));
}

#[test]
fn force_overrides_it_and_a_new_session_forgets_addauth() {
    let (zk, path) = (on_plain_port().env("ZK_PASSWORD", "pw"), unique_path());
    let acl = format!("digest:{}:cdrwa", zk.ok("digest dan").trim());
    let output =
        zk.script(format!("create {path}\naddauth digest dan:pw\nconnect\nsetAcl -R {path} {acl}\n"));
    assert!(output.status.code() == Some(1) && output.stderr.contains("--force"), "{output:?}");
    zk.ok(&format!("get {path}"));
    zk.ok(&format!("setAcl --force {path} {acl}"));
    zk.fails(1, &format!("get {path}"));
}
