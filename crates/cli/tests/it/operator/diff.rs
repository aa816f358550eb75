//! `diff`

use serde_json::json;
use znode_client::Data;

use super::{assert_has, plant, plant_with, sandbox};
use crate::support::json_lines;

#[tokio::test]
async fn every_kind_of_difference_is_shown() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", ""), ("/a/acl", ""), ("/a/bin", "x"), ("/a/gone", ""), ("/a/null", "")]).await;
    plant(&client, &[("/a/text", "one\ntwo\n"), ("/b", ""), ("/b/new", "n"), ("/b/text", "one\n2")]).await;
    plant_with(&client, "/b/acl", "", "world:anyone:r").await;
    client.create("/b/bin", [0xff]).await.unwrap();
    client.create("/b/null", Data::NULL).await.unwrap();
    plant_with(&client, "/a/order", "", "world:anyone:r,ip:10.0.0.1:a").await;
    plant_with(&client, "/b/order", "", "ip:10.0.0.1:a,world:anyone:r").await;
    zk.ok("export /a a.jsonl");

    let output = zk.run("diff a.jsonl /b");
    let expected = "\
~ /acl
    acl: world:anyone:cdrwa -> world:anyone:r
~ /bin
    data: x -> (1 byte of binary data)
- /gone
+ /new
~ /null
    data: (empty) -> (null)
~ /text
    @@ -1,2 +1,2 @@
     one
    -two
    +2
    \\ No newline at the end
";
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), expected));
    assert_eq!(output.stderr, "2 nodes alike, 6 different\n");
    let changes = json_lines(&zk.run("diff /a /b --no-acl --json").stdout);
    let binary = json!({ "data": { "base64": "/w==" } });
    assert_eq!(
        changes[0],
        json!({ "path": "/bin", "change": "changed", "old": { "data": "x" }, "new": binary })
    );
    assert_eq!(changes.len(), 5);
    assert_eq!(zk.ok("diff a.jsonl zk:///a"), "");
}

#[tokio::test]
async fn what_cannot_be_read_is_not_called_alike_or_gone() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", ""), ("/a/x", ""), ("/a/x/y", ""), ("/b", "")]).await;
    plant_with(&client, "/b/x", "", "ip:10.0.0.1:r").await;
    let output = zk.run("diff /a /b");
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), ""));
    assert_has(&output.stderr, "/b/x: not compared: permission denied");
    assert_has(&zk.fails(2, "diff /a /nowhere"), "Node does not exist: /nowhere");
    assert_has(&zk.fails(2, "diff typo.jsonl /a"), "typo.jsonl: No such file");
}

#[tokio::test]
async fn a_closed_pipe_does_not_make_two_trees_alike() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", &"x".repeat(100_000)), ("/b", "y")]).await;
    let (_, closed) = std::io::pipe().unwrap();
    let output = zk.command(["diff", "/a", "/b"]).stdout(closed).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
}
