//! What transfers send, and what they say of themselves.

use serde_json::json;
use znode_harness::{Action, Server, opcode, require_version};

use super::{Running, assert_has, plant, plant_with, proxied, sandbox, super_user};
use crate::support::{Zk, json_lines};

#[tokio::test]
async fn a_dry_run_sends_no_write() {
    let (zk, client, proxy) = proxied().await;
    plant(&client, &[("/a", "")]).await;
    plant_with(&client, "/a/own", "", "world:anyone:r").await;
    // It leaves a key, with which later runs ask whether they have a login.
    zk.ok("cp -r /a /first --acl ip:10.0.0.1:r");
    let before = proxy.requests().len();
    assert_has(&zk.ok("--no-write cp -n -r /a /b"), "Dry run: 2 nodes created");
    assert_has(&zk.fails(1, "--no-write cp -n -r /a /a/b"), "into itself");
    let writes = [opcode::CREATE, opcode::DELETE, opcode::SET_DATA, opcode::SET_ACL, opcode::MULTI];
    let sent = Vec::from_iter(proxy.requests()[before..].iter().filter_map(|frame| frame.opcode()));
    assert!(sent.contains(&opcode::SYNC) && !sent.iter().any(|op| writes.contains(op)), "{sent:?}");
}

#[tokio::test]
async fn an_import_that_is_interrupted_has_an_unknown_outcome() {
    let (zk, client, proxy) = proxied().await;
    plant(&client, &[("/a", ""), ("/a/x", "")]).await;
    zk.ok("export /a a.jsonl");
    for destination in ["/b".to_owned(), format!("zk://{}/c", zk.server)] {
        let write = proxy.once(|frame| frame.is_request(opcode::MULTI), Action::Drop);
        let mut import = Running::start(&zk, &format!("--json --timeout 4s import a.jsonl {destination}"));
        write.wait();
        import.process.signal("INT");
        assert_eq!(import.exit_code().await, 130);
        let error = json_lines(&import.stderr()).into_iter().find(|line| line["error"] == "interrupted");
        assert_eq!(error.unwrap()["outcome"], "unknown");
    }
}

#[tokio::test]
async fn trouble_is_not_a_difference_and_a_deleted_tree_is_one() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", ""), ("/a/x", "")]).await;
    for line in ["grep x /typo", "diff /typo /a"] {
        assert_eq!(zk.fails(2, line), "Node does not exist: /typo\n");
    }
    zk.ok("export /a backup.jsonl");
    let output = zk.run("diff backup.jsonl /deleted");
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), "- /\n- /x\n"));
    assert_has(&output.stderr, "/deleted does not exist");
}

#[tokio::test]
async fn an_export_tells_of_changes_meanwhile_and_of_quotas() {
    let (zk, client, proxy) = proxied().await;
    plant(&client, &[("/a", ""), ("/a/x", ""), ("/a/y", "")]).await;
    zk.ok("setquota -n 5 /a/x");
    let quiet = zk.json("export /a a.jsonl");
    assert_eq!([&quiet["changed_meanwhile"], &quiet["left_out"]["quotas"]], [&json!(0), &json!(1)]);
    for line in ["export /a a.jsonl", "cp -r /a /b"] {
        let read = proxy.once(|frame| frame.is_request(opcode::GET_ACL), Action::Stall);
        let mut run = Running::start(&zk, line);
        read.wait();
        client.set("/a/y", line).await.unwrap();
        proxy.release();
        assert_eq!(run.exit_code().await, 0);
        assert_has(&run.stderr(), "1 node changed while the source was read");
        assert_has(&run.stdout(), "left out 1 quota");
    }
    zk.ok("delquota /a/x");
}

#[tokio::test]
async fn watch_works_under_the_optimized_watch_manager() {
    require_version!(3, 6);
    let manager = "-Dzookeeper.watchManagerName=org.apache.zookeeper.server.watch.WatchManagerOptimized";
    let server = Server::builder().jvm_flag(manager).start();
    let (zk, client) = (Zk::at(server.connect_string()), super_user(&server.connect_string()).await);
    let watch = Running::start(&zk, "--json watch -R /a");
    watch.says("Watching /a").await;
    client.create("/a", "").await.unwrap();
    watch.objects(1).await;
    client.create("/a/b", "new").await.unwrap();
    let seen = watch.objects(2).await;
    assert_eq!(
        json!([seen[1]["event"], seen[1]["path"], seen[1]["data"]]),
        json!(["created", "/a/b", "new"])
    );
    assert_has(&zk.fails(1, "addWatch /a"), "no persistent watches");
}
