//! `watch` and `wait`

use serde_json::Value;
use znode_harness::{Action, Proxy, Server, opcode, unblock};

use super::{Running, assert_has, plant, plant_with, proxied, sandbox};

fn brief(event: &Value) -> String {
    let fields = ["event", "path", "data", "reason"].map(|name| event[name].as_str());
    fields.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Waits for the event with this number, from 1.
async fn nth(watch: &Running, number: usize) -> String {
    brief(watch.objects(number).await.last().unwrap())
}

/// Ends the session behind the proxy, and keeps it out until the proxy accepts again.
async fn expire(proxy: &Proxy) {
    let (id, password) = proxy.session().unwrap();
    proxy.disconnect();
    unblock(move || Server::shared().expire_session(id, &password)).await;
}

#[tokio::test]
async fn a_recursive_watch_follows_a_tree_from_before_it_exists() {
    let (zk, client) = sandbox().await;
    let mut watch = Running::start(&zk, "watch -R /a --json -n 5");
    watch.says("Watching /a, which does not exist yet").await;
    client.create("/a", "1").await.unwrap();
    assert_eq!(nth(&watch, 1).await, "created /a 1");
    client.create("/a/b", "2").await.unwrap();
    assert_eq!(nth(&watch, 2).await, "created /a/b 2");
    client.set("/a/b", "3").await.unwrap();
    assert_eq!(nth(&watch, 3).await, "changed /a/b 3");
    client.delete("/a/b").await.unwrap();
    assert_eq!(nth(&watch, 4).await, "deleted /a/b");
    client.create("/a/b", "4").await.unwrap();
    assert_eq!(nth(&watch, 5).await, "created /a/b 4");
    assert_eq!(watch.exit_code().await, 0);
}

#[tokio::test]
async fn a_node_that_may_no_longer_be_read_is_not_called_deleted() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", ""), ("/a/shut", "")]).await;
    let watch = Running::start(&zk, "watch -R /a");
    watch.says("Watching").await;
    client.set_acl("/a/shut", &znode_client::Acl::parse_list("ip:10.0.0.1:r").unwrap()).await.unwrap();
    client.set("/a/shut", "new").await.unwrap();
    client.set("/a", "last").await.unwrap();
    znode_harness::eventually("the last change", async || watch.stdout().contains("last")).await;
    assert!(!watch.stdout().contains("deleted"), "{}", watch.stdout());
}

#[tokio::test]
async fn a_watch_prints_one_line_a_change_and_stops_on_ctrl_c() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", "")]).await;
    let mut watch = Running::start(&zk, "watch /a");
    watch.says("Watching /a\n").await;
    client.set("/a", "two\nlines").await.unwrap();
    client.create("/a/b", "").await.unwrap();
    znode_harness::eventually("both lines", async || watch.stdout().matches('\n').count() == 2).await;
    watch.process.signal("INT");
    assert_eq!(watch.exit_code().await, 130);
    let stdout = watch.stdout();
    let (times, rest): (Vec<_>, Vec<_>) = stdout.lines().map(|line| line.split_at(23)).unzip();
    assert_eq!(rest, [r" changed  /a = two\nlines", " children /a"]);
    assert!(times.iter().all(|time| format!("{time}Z").parse::<jiff::Timestamp>().is_ok()), "{times:?}");

    plant_with(&client, "/secret", "", "ip:10.0.0.1:r").await;
    assert_has(&zk.fails(1, "watch /secret"), "Insufficient permission");
}

#[tokio::test]
async fn a_watch_marks_gaps_and_outlives_a_reconnect_and_an_expiry() {
    let (zk, client, proxy) = proxied().await;
    plant(&client, &[("/a", "")]).await;
    let watch = Running::start(&zk, "watch /a --json");
    watch.says("Watching").await;
    proxy.disconnect();
    watch.says("The connection is lost").await;
    proxy.accept();
    assert_eq!(nth(&watch, 1).await, "gap /a reconnected");
    assert_eq!(nth(&watch, 2).await, "current /a ");
    expire(&proxy).await;
    client.set("/a", "missed").await.unwrap();
    proxy.accept();
    assert_eq!(nth(&watch, 3).await, "gap /a new_session");
    assert_eq!(nth(&watch, 4).await, "current /a missed");
    client.set("/a", "seen").await.unwrap();
    // With one-shot watches, the change in the gap may be told first.
    let next = nth(&watch, 5).await;
    let is_told = next == "changed /a missed" && !znode_harness::version().at_least(3, 6);
    assert_eq!(if is_told { nth(&watch, 6).await } else { next }, "changed /a seen");
}

#[tokio::test]
async fn wait_ends_at_once_if_it_can_and_otherwise_times_out() {
    let (zk, client) = sandbox().await;
    plant(&client, &[("/a", "ready")]).await;
    for line in ["wait /a", "wait /b --gone -t 0", "wait /a --value ready -t 1ms"] {
        assert_eq!(zk.ok(line), "");
    }
    assert_eq!(zk.fails(1, "wait /b -t 0"), "Timed out waiting for /b to exist\n");
    assert_has(&zk.fails(1, "wait /a --gone -t 0.05s"), "to go");
    assert_has(&zk.fails(1, "wait /a --value read -t 50ms --json"), r#""error":"timed_out""#);
    zk.fails(2, "wait /a --gone --value x");
}

#[tokio::test]
async fn wait_sees_each_condition_come_true_even_across_an_expiry() {
    let (zk, client, proxy) = proxied().await;
    let start = async |line| {
        let looked = proxy.once(|frame| frame.is_reply(opcode::EXISTS), Action::Forward);
        let wait = Running::start(&zk, line);
        looked.fired().await;
        wait
    };
    let (mut exists, mut value) = (start("wait /a").await, start("wait /a --value ready").await);
    client.create("/a", "starting").await.unwrap();
    assert_eq!(exists.exit_code().await, 0);
    assert!(value.process.status().is_none());
    client.set("/a", "ready").await.unwrap();
    assert_eq!(value.exit_code().await, 0);

    let mut gone = start("wait /a --gone").await;
    expire(&proxy).await;
    client.delete("/a").await.unwrap();
    proxy.accept();
    assert_eq!(gone.exit_code().await, 0);
}
