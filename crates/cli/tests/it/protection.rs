//! The ACLs of new nodes and their parents, and nodes that the session may not read.

use std::process::Stdio;

use znode_harness::{Process, Proxy, Server, opcode, require_version, wait_until};

use crate::support::Zk;

const LOGIN: &str = "--digest owner";

fn sandbox() -> Zk {
    Zk::sandbox().env("ZK_PASSWORD", "secret")
}

#[track_caller]
fn assert_protected(zk: &Zk, node: &str) {
    assert!(zk.fails(1, &format!("delete {node}")).contains("Insufficient permission"), "{node}");
}

#[test]
fn the_parents_of_a_protected_node_protect_it() {
    let zk = sandbox();
    zk.ok(&format!("{LOGIN} create -p /vault/db/key x auth::cdrwa"));
    assert_protected(&zk, "/vault/db/key");

    zk.ok(&format!("{LOGIN} export /vault/db/key key.jsonl"));
    zk.ok(&format!("{LOGIN} import key.jsonl /imported/db/key"));
    assert_protected(&zk, "/imported/db/key");
    zk.ok("import key.jsonl /by-nobody/db/key");
    assert_protected(&zk, "/by-nobody/db/key");
    assert_eq!(zk.ok(&format!("{LOGIN} cat /by-nobody/db/key")), "x");
}

#[test]
fn every_command_that_creates_obeys_the_default_acl() {
    let zk = sandbox();
    zk.ok("create /source x");
    zk.ok("export --no-acl /source source.jsonl");
    let flags = format!("{LOGIN} --default-acl auth::cdrwa --default-acl /public=world:anyone:r,auth::cdrwa");
    for command in ["create -p /made/a", "create -p /public/a x", "import source.jsonl /imported/a"] {
        zk.ok(&format!("{flags} {command}"));
    }
    zk.ok(&format!("{flags} --parent-kind persistent lock /locks/a -- true"));
    for node in ["/made/a", "/public/a", "/imported/a", "/locks/a"] {
        assert_protected(&zk, node);
    }
    assert_eq!(zk.ok("cat /public/a"), "x");
    zk.fails(1, "cat /imported/a");
    assert!(!zk.fails(2, "--default-acl auth:me:s3cret:r ls /").contains("s3cret"));
}

#[test]
fn an_import_under_a_default_acl_names_only_the_users_login_and_can_be_repeated() {
    let zk = sandbox();
    zk.ok(&format!("{LOGIN} create -p /source/a x auth::cdrwa"));
    zk.ok(&format!("{LOGIN} export /source full.jsonl"));
    zk.ok(&format!("{LOGIN} export --no-acl /source bare.jsonl"));
    // It leaves a made-up login in the home folder.
    zk.ok("import full.jsonl /by-nobody");
    let import = "--default-acl auth::cdrwa import bare.jsonl /new/top";
    assert!(zk.fails(2, import).contains("no login"));
    zk.fails(1, "stat /new");
    for _ in 0..2 {
        zk.ok(&format!("{LOGIN} {import}"));
    }
    for node in ["/new", "/new/top", "/new/top/a"] {
        let acl = zk.ok(&format!("{LOGIN} getAcl {node}"));
        assert!(acl.contains("owner") && !acl.contains("zk-import"), "{node}: {acl}");
    }
}

#[test]
fn a_profile_has_a_default_acl() {
    let zk = sandbox();
    let profile = format!(
        "[profile.p]\nhosts = '{}'\ndigest = {{ user = 'owner' }}\nparent-kind = 'Persistent'\n\
         default-acl = ['world:anyone:r,auth::cdrwa', '/secret = auth::cdrwa']",
        zk.server
    );
    let file = zk.file("profiles.toml", profile);
    let zk = zk.env("ZK_PROFILES_FILE", file.display());
    zk.feed(&["--profile", "p"], "create -p /a/b x\ncreate /secret x\n").success();
    assert_protected(&zk, "/a/b");
    assert_eq!(zk.ok("cat /a/b"), "x");
    zk.fails(1, "cat /secret");
}

#[test]
fn wait_sees_a_node_come_and_go_that_it_may_not_read() {
    let zk = sandbox();
    let proxy = Proxy::start(Server::shared().addr());
    let waiter = Zk::at(zk.server.replace(&Server::shared().connect_string(), &proxy.connect_string()));
    for (wait, change) in
        [("--exists", format!("{LOGIN} create /n x auth::cdrwa")), ("--gone", "delete /n".into())]
    {
        proxy.record(true);
        let mut waiting =
            Process::spawn(waiter.command(["wait", wait, "-t", "100s", "/n"]).stdin(Stdio::null()));
        wait_until("the first look", || proxy.frames().iter().any(|frame| frame.is_reply(opcode::EXISTS)));
        zk.ok(&change);
        assert_eq!(waiting.wait().code(), Some(0), "{wait}");
    }
}

#[test]
fn a_hard_limit_that_the_server_does_not_enforce_is_an_error() {
    require_version!(3, 7);
    let server = Server::builder().unset("enforceQuota").start();
    let zk = Zk::at(server.connect_string());
    zk.ok("create /a");
    let error = zk.fails(1, "setquota -N 2 /a");
    assert!(error.contains("not in force") && error.contains("enforceQuota=true"), "{error}");
    assert!(zk.ok("listquota /a").contains("countHardLimit=2"));
    assert_eq!([zk.ok("ls /zookeeper/quota"), zk.ok("ls /")], ["[a]\n", "[a, zookeeper]\n"]);
    zk.ok("setquota -n 2 /a");
}

#[test]
fn a_login_beyond_the_basic_plane_is_shown_and_exported() {
    require_version!(3, 7);
    let user = "\u{20bb7}\u{7530}";
    let zk = sandbox();
    for command in ["create /a x auth::cdrwa", "whoami", "getAcl /a", "export /a -"] {
        let output = zk.ok(&format!("--digest {user} {command}"));
        assert!(command.starts_with("create") || output.contains(user), "{command}: {output}");
    }
}
