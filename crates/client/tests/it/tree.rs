//! Operations on whole subtrees.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{StreamExt, TryStreamExt, stream};
use znode_client::tree::{BulkOptions, Node, Order, WalkOptions};
use znode_client::{Acl, Client, CreateOptions, Data, ErrorKind, Op, Outcome, Perms, path};
use znode_harness::{Action, eventually, opcode};

use crate::support::{builder, connect, expire_in_outage, proxied, sandbox, throttle_once};

async fn fill(client: &Client, paths: impl IntoIterator<Item = impl Into<String>, IntoIter: Send>) {
    let nodes = paths.into_iter().map(|path| (path, "data"));
    let report = client.create_many(nodes, &CreateOptions::persistent(), &BulkOptions::new()).await.unwrap();
    report.into_result().unwrap();
}

async fn paths(client: &Client, root: &str, options: WalkOptions) -> Vec<String> {
    client.walk(root, &options).map_ok(|node| node.path).try_collect().await.unwrap()
}

/// `/t`, and `count` nodes below it in a random shape, parents first. Names are chosen to sort around `/`.
fn random_tree(seed: u64, count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut paths = vec!["/t".to_owned()];
    for n in 0..count {
        let parent = if rng.bool() { rng.usize(..paths.len().min(5)) } else { rng.usize(..paths.len()) };
        let name = format!("a{}{n}", rng.choice(["", " ", "-", ".", "é", "Z"]).unwrap());
        paths.push(path::join(&paths[parent], &name));
    }
    paths
}

#[tokio::test]
async fn a_walk_keeps_its_order_its_depth_and_its_exclusions() {
    let client = sandbox().await;
    fill(&client, ["/t", "/t/b", "/t/a", "/t/a-", "/t/b/y", "/t/a/x", "/t/a/x/z"]).await;
    let all = WalkOptions::new;
    assert_eq!(
        paths(&client, "/t", all()).await,
        ["/t", "/t/a", "/t/a/x", "/t/a/x/z", "/t/a-", "/t/b", "/t/b/y"]
    );
    assert_eq!(
        paths(&client, "/", all().order(Order::SiblingsFirst)).await,
        ["/", "/t", "/t/a", "/t/a-", "/t/b", "/t/a/x", "/t/a/x/z", "/t/b/y"]
    );
    assert_eq!(paths(&client, "/t", all().max_depth(1).stat()).await, ["/t", "/t/a", "/t/a-", "/t/b"]);
    assert_eq!(paths(&client, "/t", all().exclude("/t/a")).await, ["/t", "/t/a-", "/t/b", "/t/b/y"]);
    for options in [all(), all().max_depth(0), all().acl()] {
        let results: Vec<_> = client.walk("/missing", &options).collect().await;
        assert!(matches!(&results[..], [Err(error)] if error.kind() == ErrorKind::NoNode), "{results:?}");
    }
}

#[tokio::test]
async fn a_walk_of_a_large_tree_equals_a_sorted_list_of_it() {
    let client = sandbox().await;
    let mut expected = random_tree(1, 3000);
    fill(&client, expected.clone()).await;
    expected.sort_by(|a, b| a.split('/').cmp(b.split('/')));
    assert_eq!(paths(&client, "/t", WalkOptions::new()).await, expected);

    let nodes: Vec<Node> = client.walk("/t", &WalkOptions::new().data().acl()).try_collect().await.unwrap();
    assert!(nodes.iter().map(|node| &node.path).eq(&expected));
    for node in &nodes {
        assert_eq!(node.depth, node.path.matches('/').count() - 1);
        assert_eq!((node.data.clone(), node.stat.unwrap().data_length), (Some(Data::copy_of("data")), 4));
        assert_eq!(node.acl, Some(vec![Acl::anyone(Perms::ALL)]));
    }
    let parents: BTreeSet<_> = expected.iter().filter_map(|path| path::parent(path)).collect();
    assert_eq!(nodes.iter().filter(|node| node.is_last).count(), parents.len());
    assert_eq!(client.delete_tree("/t").await.unwrap(), 3001);
    assert!(client.children("/").await.unwrap().is_empty());
}

#[tokio::test]
async fn large_nodes_are_batched_by_bytes_and_walked_whole() {
    let client = sandbox().await;
    // The first is too large for a multi, but not for a request of its own.
    let largest = client.max_request_size() - client.root().len() - 50;
    let size = |n: u8| if n == 0 { largest } else { 600_000 };
    let nodes = (0..36).map(|n| (format!("/{n:02}"), vec![n; size(n)]));
    let report = client.create_many(nodes, &CreateOptions::persistent(), &BulkOptions::new()).await.unwrap();
    assert_eq!(report.into_result().unwrap(), 36);
    let nodes: Vec<Node> = client.walk("/", &WalkOptions::new().data()).skip(1).try_collect().await.unwrap();
    assert!(nodes.into_iter().map(|node| node.data.unwrap()).eq((0..36).map(|n| vec![n; size(n)])));
    assert_eq!(client.delete_tree("/").await.unwrap(), 37);
}

#[tokio::test]
async fn denied_nodes_are_reported_and_the_rest_goes_on() {
    let client = sandbox().await;
    fill(&client, ["/t", "/t/a", "/t/hidden", "/t/hidden/x", "/t/keep", "/t/keep/x", "/t/leaf", "/t/z"])
        .await;
    client.set_acl("/t/hidden", &[Acl::anyone(Perms::DELETE)]).await.unwrap();
    client.set_acl("/t/leaf", &[Acl::anyone(Perms::DELETE)]).await.unwrap();
    client.set_acl("/t/keep", &[Acl::anyone(Perms::READ)]).await.unwrap();
    let walked = client.walk("/t", &WalkOptions::new()).map(|node| match node {
        Ok(node) => node.path,
        Err(error) => format!("{:?} {}", error.kind(), error.path().unwrap()),
    });
    assert_eq!(
        walked.collect::<Vec<_>>().await,
        ["/t", "/t/a", "NoAuth /t/hidden", "/t/keep", "/t/keep/x", "NoAuth /t/leaf", "/t/z"]
    );

    let report = client.delete_tree_with("/t", &BulkOptions::new()).await.unwrap();
    let failed: BTreeSet<_> = report.failures.iter().map(|error| error.path().unwrap()).collect();
    assert_eq!((report.done, Vec::from_iter(failed)), (3, vec!["/t/hidden", "/t/keep/x"]));
    assert_eq!(client.delete_tree("/t").await.unwrap_err().kind(), ErrorKind::NoAuth);
    assert_eq!(client.delete_tree("/missing").await.unwrap_err().kind(), ErrorKind::NoNode);
}

#[tokio::test]
async fn a_delete_finishes_while_another_client_adds_and_removes_nodes() {
    let client = sandbox().await;
    let tree = random_tree(2, 2000);
    fill(&client, tree.clone()).await;
    let other = connect().await.chroot(client.root()).unwrap();
    let meddle = async {
        for (n, path) in tree.iter().enumerate().step_by(20) {
            _ = other.create(&format!("{path}/new"), "").await;
            _ = other.delete(&tree[tree.len() - 1 - n]).await;
        }
    };
    let seen = Arc::new(AtomicU64::new(0));
    let progress = seen.clone();
    let options = BulkOptions::new()
        .batch_size(50)
        .on_progress(move |report| progress.store(report.done, Ordering::Relaxed));
    let (report, ()) = tokio::join!(client.delete_tree_with("/t", &options), meddle);
    assert_eq!(report.unwrap().into_result().unwrap(), seen.load(Ordering::Relaxed));
    assert_eq!(client.exists("/t").await.unwrap(), None);
}

#[tokio::test]
async fn bulk_work_outlives_a_lost_reply_but_repeats_no_sequential_create() {
    let (client, proxy, _) = proxied(builder()).await;
    fill(&client, random_tree(3, 300)).await;
    let lost = proxy.lose_reply(opcode::MULTI);
    client.delete_tree_with("/t", &BulkOptions::new().batch_size(20)).await.unwrap().into_result().unwrap();
    assert!(lost.frame().is_some() && client.exists("/t").await.unwrap().is_none());

    proxy.lose_reply(opcode::MULTI);
    let sequential = CreateOptions::persistent().sequential();
    let error = client.create_many([("/s", ""); 3], &sequential, &BulkOptions::new()).await.unwrap_err();
    assert_eq!((error.kind(), client.children("/").await.unwrap().len()), (ErrorKind::ConnectionLoss, 3));
}

#[tokio::test]
async fn one_bad_operation_fails_alone() {
    let client = sandbox().await;
    let ops = [
        Op::create("/a", ""),
        Op::create("/a", ""),
        Op::create("bad", ""),
        Op::create("/a/b", ""),
        Op::set("/a", "1"),
    ];
    let mut kinds = Vec::new();
    let options = BulkOptions::new().batch_size(3);
    let note = |_: &Op, result: &znode_client::Result<_>| {
        kinds.push(result.as_ref().err().map(|error| error.kind()))
    };
    let report = client.apply_many(stream::iter(ops), &options, note).await.unwrap();
    assert_eq!(kinds, [None, Some(ErrorKind::NodeExists), Some(ErrorKind::InvalidPath), None, None]);
    assert_eq!((report.done, report.failures.len()), (3, 2));
    let read: Vec<_> =
        client.get_many(["/a", "/none", "/a/b"]).map(|(path, result)| (path, result.is_ok())).collect().await;
    assert_eq!(read, [("/a", true), ("/none", false), ("/a/b", true)]);
}

#[tokio::test]
async fn an_acl_that_shuts_the_caller_out_still_reaches_every_node() {
    let client = sandbox().await;
    let tree = random_tree(4, 1500);
    fill(&client, tree.clone()).await;
    let admin_only = [Acl::anyone(Perms::ADMIN)];
    assert_eq!(client.set_acl_tree("/t", &admin_only).await.unwrap(), 1501);
    let denied =
        client.get_many(&tree).filter(|(_, result)| std::future::ready(result.is_err())).count().await;
    assert_eq!(denied, 1501);
    // No node can be listed now until it has its new ACL.
    assert_eq!(client.set_acl_tree("/t", &[Acl::anyone(Perms::ALL)]).await.unwrap(), 1501);
    assert_eq!(client.set_acl_tree("/t", &[]).await.unwrap_err().kind(), ErrorKind::InvalidAcl);
    assert_eq!(client.delete_tree("/t").await.unwrap(), 1501);
}

#[tokio::test]
async fn missing_parents_are_made_but_never_the_chroot() {
    let client = sandbox().await;
    let sequential = CreateOptions::ephemeral().sequential();
    assert_eq!(client.create_with_parents("/a/b/", "", &sequential).await.unwrap(), "/a/b/0000000000");
    client.set_acl("/a", &[Acl::anyone(Perms::READ)]).await.unwrap();
    client.ensure_path("/a/b", &CreateOptions::persistent()).await.unwrap();
    client.create_with_parents("/a/b/c/d", "", &CreateOptions::persistent()).await.unwrap();
    let error = client.ensure_path("/a/x/y", &CreateOptions::persistent()).await.unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::NoAuth, Some("/a/x")));

    let typo = client.chroot("/typo").unwrap();
    let error = typo.create_with_parents("/a/b", "", &CreateOptions::persistent()).await.unwrap_err();
    assert!(error.to_string().ends_with("/typo does not exist"), "{error}");
}

#[tokio::test]
async fn tree_operations_can_be_spawned() {
    let client = sandbox().await;
    let work = tokio::spawn(async move {
        client.create_with_parents("/a/b", "", &CreateOptions::persistent()).await?;
        let nodes = vec![(String::from("/a/c"), vec![1])];
        client.create_many(nodes, &CreateOptions::persistent(), &BulkOptions::new()).await?.into_result()?;
        assert_eq!(client.get_many(vec![String::from("/a")]).count().await, 1);
        client.set_acl_tree("/a", &[Acl::anyone(Perms::ALL)]).await?;
        client.delete_tree("/a").await
    });
    assert_eq!(work.await.unwrap().unwrap(), 3);
}

#[tokio::test]
async fn a_walk_never_pairs_data_with_a_later_acl() {
    let (reader, proxy, writer) = proxied(builder()).await;
    let closed = CreateOptions::persistent().acl([Acl::new("ip", "127.0.0.1", Perms::ALL)]);
    writer.create_with("/a", "secret", &closed).await.unwrap();
    let held = proxy.once(|frame| frame.is_request(opcode::GET_ACL), Action::Stall.then(Action::Forward));
    let publish = async {
        held.fired().await;
        writer.set("/a", "public").await.unwrap();
        writer.set_acl("/a", &[Acl::anyone(Perms::READ)]).await.unwrap();
        proxy.release();
    };
    let mut walk = reader.walk("/a", &WalkOptions::new().data().acl());
    let node = tokio::join!(walk.recv(), publish).0.unwrap().unwrap();
    assert_eq!((node.data, node.acl), (Some(Data::copy_of("public")), Some(vec![Acl::anyone(Perms::READ)])));
}

#[tokio::test]
async fn a_spawned_task_can_map_over_borrowed_paths() {
    let client = sandbox().await;
    let task = tokio::spawn(async move {
        let paths = ["/a", "/b"].map(String::from);
        let nodes = paths.iter().map(|path| (path.as_str(), path));
        let report = client.create_many(nodes, &CreateOptions::persistent(), &BulkOptions::new()).await;
        assert_eq!(report.unwrap().done, 2);
        let reads = client.get_many(paths.iter().map(|path| path.as_str()));
        let data: Vec<_> = reads.collect().await;
        Vec::from_iter(data.into_iter().map(|(_, read)| read.unwrap().0))
    });
    assert_eq!(task.await.unwrap(), ["/a", "/b"]);
}

#[tokio::test]
async fn operations_that_are_lost_while_done_singly_are_repeated_parents_first() {
    let (client, proxy, _) = proxied(builder()).await;
    client.create("/t", "").await.unwrap();
    let cut = proxy.once(|frame| frame.is_request(opcode::CREATE), Action::Cut);
    let nodes = random_tree(5, 200).into_iter().map(|path| (path, ""));
    let report = client.create_many(nodes, &CreateOptions::persistent(), &BulkOptions::new()).await.unwrap();
    assert_eq!((report.done, report.failures.len(), cut.frame().is_some()), (200, 1, true));
}

#[tokio::test]
async fn an_exclusion_that_could_match_nothing_fails_the_walk() {
    let client = sandbox().await;
    fill(&client, ["/t", "/t/a"]).await;
    for excluded in ["/t/a/", "a"] {
        let results: Vec<_> = client.walk("/t", &WalkOptions::new().exclude(excluded)).collect().await;
        let [Err(error)] = &results[..] else { panic!("{results:?}") };
        assert_eq!((error.kind(), error.path()), (ErrorKind::InvalidPath, Some(excluded)));
    }
}

#[tokio::test]
async fn operations_on_one_node_keep_their_order_when_a_multi_fails() {
    for batch_size in 1..=4 {
        let client = sandbox().await;
        let ops = [
            Op::delete("/a"),
            Op::create("/a", "first"),
            Op::set("/a", "second"),
            Op::delete("/b"),
            Op::set("/a", "last"),
        ];
        let options = BulkOptions::new().batch_size(batch_size);
        let report = client.apply_many(stream::iter(ops), &options, |_, _| {}).await.unwrap();
        assert_eq!((report.done, report.failures.len()), (3, 2));
        assert_eq!(client.get("/a").await.unwrap().0, "last");
    }
}

#[tokio::test]
async fn a_repeated_operation_undoes_no_later_one() {
    let (client, proxy, _) = proxied(builder()).await;
    throttle_once(&proxy, opcode::DELETE);
    let ops = [Op::delete("/busy"), Op::delete("/a"), Op::create("/a", "new")];
    let report = client.apply_many(stream::iter(ops), &BulkOptions::new(), |_, _| {}).await.unwrap();
    assert_eq!(Vec::from_iter(report.failures.iter().map(|error| error.kind())), [ErrorKind::NoNode; 2]);
    assert_eq!(client.get("/a").await.unwrap().0, "new");
}

#[tokio::test]
async fn a_create_that_may_have_met_its_own_work_is_not_called_refused() {
    for lost in [opcode::MULTI, opcode::CREATE] {
        let (client, proxy, direct) = proxied(builder()).await;
        proxy.lose_reply(lost);
        // The invalid path keeps the multi from being sent.
        let nodes = [("/a", ""), ("bad", "")].into_iter().take(if lost == opcode::MULTI { 1 } else { 2 });
        let report = client.create_many(nodes, &CreateOptions::persistent(), &BulkOptions::new()).await;
        let error = &report.unwrap().failures[0];
        assert_eq!((error.kind(), error.outcome()), (ErrorKind::NodeExists, Outcome::Unknown));
        assert!(direct.exists("/a").await.unwrap().is_some());
    }
}

#[tokio::test]
async fn ephemeral_nodes_that_went_with_their_session_are_no_success() {
    let (client, proxy, _) = proxied(builder().renew_session(true)).await;
    let (first, done) = (client.session_id(), AtomicU64::new(0));
    let ops = stream::iter(["/a", "/b", "/c"]).then(async |node| {
        if node == "/c" {
            eventually("the first node", async || done.load(Ordering::Relaxed) == 1).await;
            expire_in_outage(&client, &proxy).await;
            eventually("a new session", async || client.session_id() != first).await;
        }
        Op::create_with(node, "", &CreateOptions::ephemeral())
    });
    let count = |_: &Op, _: &znode_client::Result<_>| _ = done.fetch_add(1, Ordering::Relaxed);
    let error = client.apply_many(ops, &BulkOptions::new().batch_size(1), count).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SessionExpired);
}

#[tokio::test]
async fn a_tree_that_is_larger_than_the_read_ahead_keeps_its_order() {
    let server = znode_harness::unblock(|| znode_harness::Server::builder().heap_mb(768).start()).await;
    let client = builder().connect(&server.connect_string()).await.unwrap();
    let mut tree = random_tree(7, 1500);
    let size = |path: &str| if path.ends_with(['0', '1']) { 400_000 } else { 10 };
    crate::support::plant(&client, tree.iter().map(|path| (path.clone(), size(path)))).await;
    let sizes = client.get_many(&tree).map(|(path, node)| (path, node.unwrap().0.len()));
    assert_eq!(sizes.collect::<Vec<_>>().await, Vec::from_iter(tree.iter().map(|path| (path, size(path)))));
    let mut by_size = tree.clone();
    by_size.sort_by_key(|path| size(path));
    let (before, bytes) =
        (client.stats().bytes_received, tree.iter().map(|path| size(path) as u64).sum::<u64>());
    assert_eq!(client.get_many(&by_size).count().await, tree.len());
    assert!(client.stats().bytes_received - before < 3 * bytes, "large nodes were read over and over");
    tree.sort_by_key(|path| path.replace('/', "\0"));
    let sizes =
        client.walk("/t", &WalkOptions::new().data()).map_ok(|node| (node.path, node.data.unwrap().len()));
    let sizes: Vec<_> = sizes.try_collect().await.unwrap();
    assert_eq!(sizes, Vec::from_iter(tree.iter().map(|path| (path.clone(), size(path)))));
}

#[tokio::test]
async fn a_timeout_in_get_many_fails_only_the_reads_in_flight() {
    let (client, proxy, _) = proxied(builder()).await;
    let held = proxy.once(|frame| frame.is_request(opcode::GET_DATA), Action::Stall.then(Action::Forward));
    let timeout = crate::support::SESSION / 6;
    let reads = tokio::spawn(client.with_timeout(timeout).get_many(["/"; 1000]).collect::<Vec<_>>());
    held.fired().await;
    crate::support::skip(timeout).await;
    eventually("the next reads", async || client.stats().queued == 64).await;
    proxy.release();
    let failed = reads.await.unwrap().iter().filter(|(_, node)| node.is_err()).count();
    assert!((1..=64).contains(&failed), "{failed}");
}
