//! Failures that a server does not explain. Each names its cause and its remedy.

use znode_harness::{Server, require_version, unique_path};

use crate::support::Zk;

#[test]
fn a_time_to_live_names_the_servers_setting() {
    require_version!(3, 6);
    let server = Server::builder().unset("extendedTypesEnabled").start();
    let zk = Zk::at(server.connect_string());
    for line in ["create -t 5s /a", "create -p -t 5000 /a/b", "multi 'create -t 5s /c'"] {
        let message = zk.fails(1, line);
        assert!(message.contains("extendedTypesEnabled=true"), "{line}: {message}");
    }
}

#[test]
fn a_missing_chroot_is_named_by_every_command() {
    let (export, chroot) = (Zk::sandbox().ok("export / -"), unique_path() + "/inner");
    let zk = Zk::at(Server::shared().connect_string() + &chroot);
    zk.file("a.jsonl", export);
    for line in [
        "ls /",
        "get /a",
        "create /a",
        "tree",
        "import a.jsonl /a",
        "import -n a.jsonl /a",
        "import -n a.jsonl /",
    ] {
        let message = zk.fails(1, line);
        assert!(message.contains(&format!("The chroot {chroot} does not exist")), "{line}: {message}");
    }
    assert_eq!(Zk::sandbox().fails(1, "ls /a"), "Node does not exist: /a\n");
}

#[test]
fn another_layout_of_lock_names_the_flag() {
    let zk = Zk::sandbox();
    zk.ok("create -p /l/0a__lock__0000000001");
    for kind in ["", "--read", "--leases 2"] {
        let message = zk.fails(1, &format!("lock {kind} /l -- true"));
        assert!(message.contains("kazoo") && message.contains("--names"), "{kind}: {message}");
    }
}

#[test]
fn a_node_over_the_request_limit_names_the_flag_and_fails_the_dry_run() {
    let zk = Zk::sandbox();
    let data = "x".repeat(3000);
    zk.script(format!("create /a {data}\ncreate /old\nexport /a a.jsonl\n")).success();
    for line in
        ["import a.jsonl /b", "import -n a.jsonl /b", "cp -n --overwrite /a /old", &format!("set /a {data}")]
    {
        let message = zk.fails(1, &format!("--max-request 2K {line}"));
        assert!(message.contains("too large") && message.contains("--max-request"), "{message}");
    }
    assert_eq!(zk.ok("ls /"), "[a, old]\n");
}

#[test]
fn an_auth_entry_with_no_login_names_the_logins() {
    let zk = Zk::sandbox();
    for line in ["create /a x auth::cdrwa", "setAcl / auth::cdrwa", "multi 'create /a x auth::r'"] {
        assert!(zk.fails(1, line).contains("addauth"), "{line}");
    }
}
