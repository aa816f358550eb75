//! `export`, and the file that it leaves.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use znode_client::{CreateOptions, Perms};
use znode_harness::{Action, opcode};

use super::{Running, assert_has, plant, plant_with, proxied, sandbox, snapshot};
use crate::support::Zk;

fn files(zk: &Zk) -> Vec<String> {
    let entries = fs::read_dir(zk.home.path().join("backups")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_pipe_carries_a_tree_without_its_ephemerals() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", "1"), ("/a/b", "2")]).await;
    client.create_with("/a/lock", "", &CreateOptions::ephemeral()).await.unwrap();
    let export = zk.run("export /a -");
    assert_eq!(export.stderr, "Exported 2 nodes (2 B); left out 1 ephemeral node\n");
    zk.feed(&["import", "-", "/new/parents/a"], &export.stdout).success();
    assert_eq!(Vec::from_iter(snapshot(&client, "/new/parents/a").await.into_keys()), ["/", "/b"]);
    zk.feed(&["diff", "-", "/a"], &export.stdout).success();
    assert_has(&zk.fails(1, "export /a/lock -"), "it is ephemeral");
}

#[tokio::test]
async fn a_new_file_is_private_and_an_old_one_keeps_its_mode_and_links() {
    let (zk, _client) = sandbox().await;
    let at = |name| zk.home.path().join(name);
    let mode = || fs::metadata(at("x")).unwrap().permissions().mode() & 0o777;
    zk.ok("export / x");
    assert_eq!(mode(), 0o600);
    fs::write(at("x"), "old").unwrap();
    fs::set_permissions(at("x"), fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("x", at("link")).unwrap();
    zk.ok("export / link");
    assert!(at("link").is_symlink() && mode() == 0o640);
    assert_has(&fs::read_to_string(at("x")).unwrap(), "znode-export");
}

#[tokio::test]
async fn an_incomplete_export_names_what_it_lacks_and_spares_the_old_file() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", ""), ("/a/z", "last")]).await;
    plant_with(&client, "/a/secret", "hush", "ip:10.0.0.1:cdrwa").await;
    let old = zk.file("backups/a", "good");
    assert_has(&zk.fails(1, "export /missing backups/a"), "Node does not exist: /missing");
    let output = zk.run("export /a backups/a");
    assert_eq!(
        (output.status.code(), &*output.stderr),
        (Some(1), "/a/secret: not exported: permission denied\n")
    );
    assert_has(&output.stdout, "to backups/a.partial. It is incomplete");
    assert_eq!(
        (fs::read_to_string(old).unwrap(), files(&zk)),
        ("good".into(), vec!["a".into(), "a.partial".into()])
    );

    // What the export could not see is no extra.
    plant(&client, &[("/b", ""), ("/b/secret", "mine"), ("/b/secret/too", "")]).await;
    assert_has(&zk.fails(1, "import --mirror backups/a.partial /b"), "/secret: not copied");
    assert_eq!(
        Vec::from_iter(snapshot(&client, "/b").await.into_keys()),
        ["/", "/secret", "/secret/too", "/z"]
    );
}

#[tokio::test]
async fn an_interrupted_export_leaves_the_old_file_and_nothing_else() {
    let (zk, client, proxy) = proxied().await;
    plant(&client, &[("/a", ""), ("/a/c", "")]).await;
    // More than is read ahead.
    let (nodes, options) = ((0..9000).map(|n| (format!("/a/{n}"), "")), CreateOptions::persistent());
    client.create_many(nodes, &options, &Default::default()).await.unwrap().into_result().unwrap();
    let old = zk.file("backups/a", "good");
    let is_last = |frame: &znode_harness::Frame| {
        frame.is_request(opcode::GET_ACL) && frame.path().is_some_and(|path| path.ends_with("/c"))
    };
    let held = proxy.once(is_last, Action::Stall.then(Action::Forward));
    let mut export = Running::start(&zk, "export /a backups/a");
    held.fired().await;
    znode_harness::eventually("the draft", async || files(&zk).len() == 2).await;
    export.process.signal("INT");
    export.says("Interrupted").await;
    proxy.release();
    assert_eq!(export.exit_code().await, 130);
    assert_eq!((fs::read_to_string(old).unwrap(), files(&zk)), ("good".into(), vec!["a".into()]));
}

#[tokio::test]
async fn an_export_without_acls_is_imported_only_with_one() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", "1"), ("/a/b", "2")]).await;
    zk.ok("export --no-acl /a bare");
    assert_has(&zk.fails(1, "import bare /b"), "--acl");
    assert_eq!(client.exists("/b").await.unwrap(), None);
    zk.ok("import bare /b --acl world:anyone:r");
    let copy = snapshot(&client, "/b").await;
    assert!(
        copy.len() == 2 && copy.values().all(|(_, acl)| *acl == [znode_client::Acl::anyone(Perms::READ)])
    );
    assert_has(&zk.run("diff bare /b").stderr, "2 nodes alike, 0 different; the export has no ACLs");
}
