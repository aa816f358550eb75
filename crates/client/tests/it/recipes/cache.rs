//! The cache, with one recursive watch where the server has them, and with a watch for each node.

use futures_util::stream;
use znode_client::recipes::{Cache, CacheEvent, CacheEvents, CacheOptions};
use znode_client::tree::BulkOptions;
use znode_client::{Acl, Client, CreateOptions, Data, ErrorKind, Op, Perms};
use znode_harness::{eventually, require_version};

use super::beside;
use crate::support::{builder, cut_off, expire, in_time, proxied, sandbox};

pub fn both_ways(options: CacheOptions) -> [CacheOptions; 2] {
    [options, options.one_shot_watches()]
}

async fn fill(client: &Client, paths: &[&str]) {
    client.multi(&Vec::from_iter(paths.iter().map(|path| Op::create(*path, "1")))).await.unwrap();
}

fn paths(cache: &Cache) -> Vec<String> {
    cache.nodes().iter().map(|node| node.path().to_owned()).collect()
}

async fn next(events: &mut CacheEvents) -> String {
    match in_time(events.recv()).await.unwrap() {
        CacheEvent::Created(node) => format!("+{}", node.path()),
        CacheEvent::Changed { old, new } => format!("{} {:?}>{:?}", new.path(), old.data(), new.data()),
        CacheEvent::Deleted(node) => format!("-{}", node.path()),
        other => format!("{other:?}"),
    }
}

async fn until_synced(events: &mut CacheEvents) -> Vec<String> {
    let mut seen = Vec::new();
    loop {
        match next(events).await {
            event if event == "Synced" => return seen,
            event => seen.push(event),
        }
    }
}

#[tokio::test]
async fn it_loads_and_then_follows_each_change() {
    for options in both_ways(CacheOptions::tree()) {
        let client = sandbox().await;
        fill(&client, &["/t", "/t/a", "/t/a/x", "/t/b", "/t2"]).await;
        let cache = Cache::with_options(&client, "/t", &options);
        assert!(cache.is_stale());
        cache.ready().await.unwrap();
        assert!(!cache.is_stale());
        assert_eq!(*cache.get("/t/a/x").unwrap().stat(), client.exists("/t/a/x").await.unwrap().unwrap());
        assert_eq!(Vec::from_iter(cache.children("/t").iter().map(|node| node.name())), ["a", "b"]);
        let mut events = cache.events();
        assert_eq!(until_synced(&mut events).await, ["+/t", "+/t/a", "+/t/a/x", "+/t/b"]);

        client.set("/t/a/x", Data::NULL).await.unwrap();
        assert_eq!(next(&mut events).await, r#"/t/a/x b"1">null"#);
        fill(&client, &["/t/b/y", "/t/b/y/z"]).await;
        assert_eq!([next(&mut events).await, next(&mut events).await], ["+/t/b/y", "+/t/b/y/z"]);
        client.multi(&[Op::delete("/t/a/x"), Op::create("/t/a/x", "again")]).await.unwrap();
        assert_eq!([next(&mut events).await, next(&mut events).await], ["-/t/a/x", "+/t/a/x"]);

        client.delete_tree("/t").await.unwrap();
        cache.sync().await.unwrap();
        assert!(cache.is_empty());
        fill(&client, &["/t", "/t/c"]).await;
        cache.sync().await.unwrap();
        assert_eq!(paths(&cache), ["/t", "/t/c"]);

        drop(cache);
        while in_time(events.recv()).await.is_ok() {}
        eventually("the watches to go", async || client.stats().watches == 0).await;
    }
}

#[tokio::test]
async fn it_holds_only_what_its_scope_covers() {
    let all = ["/t", "/t/a", "/t/a/x", "/t/a/x/y", "/t/b"];
    for (scope, wanted) in [
        (CacheOptions::node(), &["/t"][..]),
        (CacheOptions::children(), &["/t/a", "/t/b"]),
        (CacheOptions::tree().max_depth(2), &["/t", "/t/a", "/t/a/x", "/t/b"]),
    ] {
        let client = sandbox().await;
        let early = both_ways(scope).map(|options| Cache::with_options(&client, "/t", &options));
        for cache in &early {
            cache.ready().await.unwrap();
        }
        fill(&client, &all).await;
        for cache in early.into_iter().chain(both_ways(scope).map(|o| Cache::with_options(&client, "/t", &o)))
        {
            cache.sync().await.unwrap();
            assert_eq!(
                (paths(&cache), cache.len()),
                (wanted.iter().map(|p| p.to_string()).collect(), wanted.len())
            );
            assert_eq!(cache.get("/t").is_some(), wanted[0] == "/t");
            assert_eq!(cache.children("/"), Vec::from_iter(cache.get("/t")));
        }
    }
}

#[tokio::test]
async fn after_a_gap_it_reports_the_differences() {
    for options in both_ways(CacheOptions::tree()) {
        for expires in [false, true] {
            let (client, proxy, direct) = proxied(builder().renew_session(true)).await;
            fill(&direct, &["/again", "/again/old", "/gone", "/gone/x", "/same", "/set"]).await;
            let cache = Cache::with_options(&client, "/", &options);
            let mut events = cache.events();
            until_synced(&mut events).await;

            cut_off(&client, &proxy).await;
            assert!(cache.is_stale() && cache.get("/gone/x").is_some());
            direct.delete_tree("/gone").await.unwrap();
            direct.delete_tree("/again").await.unwrap();
            // The same data and version as before.
            fill(&direct, &["/again", "/same/new"]).await;
            direct.set("/set", "2").await.unwrap();
            if expires {
                expire(&client).await;
            }
            proxy.accept();

            let mut seen = until_synced(&mut events).await;
            assert_eq!(seen.remove(0), "Stale");
            let place = |event| seen.iter().position(|seen| seen == event);
            assert!(
                place("-/again/old") < place("-/again") && place("-/again") < place("+/again"),
                "{seen:?}"
            );
            seen.sort();
            let set = r#"/set b"1">b"2""#;
            assert_eq!(seen, ["+/again", "+/same/new", "-/again", "-/again/old", "-/gone", "-/gone/x", set]);
            assert!(!cache.is_stale());
        }
    }
}

#[tokio::test]
async fn it_is_ready_only_when_it_has_everything_and_survives_a_flood() {
    require_version!(3, 6);
    const NODES: usize = 5000;
    let (client, _proxy, direct) = proxied(builder().watch_capacity(16)).await;
    let path = |n: usize| format!("/n{n}");
    let nodes = (0..NODES).map(|n| (path(n), "old"));
    let report = direct.create_many(nodes, &CreateOptions::persistent(), &BulkOptions::new()).await;
    report.unwrap().into_result().unwrap();
    let cache = Cache::children_of(&client, "/");
    cache.ready().await.unwrap();
    assert_eq!(cache.len(), NODES);

    let sets = stream::iter((0..NODES).map(|n| Op::set(path(n), "new")));
    direct.apply_many(sets, &BulkOptions::new(), |_, _| {}).await.unwrap().into_result().unwrap();
    cache.sync().await.unwrap();
    assert_eq!(cache.nodes().iter().filter(|node| *node.data() == "new").count(), NODES);
}

#[tokio::test]
async fn its_data_shares_no_read_buffer() {
    let client = sandbox().await;
    fill(&client, &["/a", "/b"]).await;
    let cache = Cache::children_of(&client, "/");
    cache.ready().await.unwrap();
    let bytes = cache.get("/a").unwrap().data().clone().into_bytes();
    drop(cache);
    eventually("the cache to go", async || bytes.is_unique()).await;
    assert_eq!(bytes.try_into_mut().unwrap().capacity(), 1);
}

#[tokio::test]
async fn what_it_cannot_read_is_named_and_an_end_is_reported() {
    for options in both_ways(CacheOptions::tree()) {
        let client = sandbox().await;
        let owner = beside(&client).await;
        owner.add_auth("digest", "owner:secret").await.unwrap();
        fill(&owner, &["/open", "/private", "/private/x"]).await;
        owner.set_acl("/private", &[Acl::creator(Perms::ALL)]).await.unwrap();

        let cache = Cache::with_options(&client, "/", &options);
        cache.ready().await.unwrap();
        assert_eq!(paths(&cache), ["/", "/open"]);
        assert_eq!(Vec::from_iter(cache.unreadable().iter().map(|error| error.path())), [Some("/private")]);
        for (path, kind) in [("/private", ErrorKind::NoAuth), ("relative", ErrorKind::InvalidPath)] {
            assert_eq!(Cache::with_options(&client, path, &options).ready().await.unwrap_err().kind(), kind);
        }

        let mut events = cache.events();
        until_synced(&mut events).await;
        expire(&client).await;
        assert_eq!(next(&mut events).await, "Stale");
        // The client can win its session back for a moment while that is being ended.
        let end = loop {
            match in_time(events.recv()).await {
                Ok(event) => assert!(matches!(event, CacheEvent::Synced | CacheEvent::Stale), "{event:?}"),
                Err(error) => break error,
            }
        };
        assert_eq!(end.kind(), ErrorKind::SessionExpired);
        assert_eq!(cache.ready().await.unwrap_err().kind(), ErrorKind::SessionExpired);
        assert!(cache.is_stale() && cache.len() == 2);
    }
}

#[tokio::test]
async fn events_that_have_arrived_can_be_drained() {
    let client = sandbox().await;
    client.create("/t", "1").await.unwrap();
    let cache = Cache::node(&client, "/t");
    cache.ready().await.unwrap();
    let mut events = cache.events();
    let old = cache.get("/t").unwrap();
    assert_eq!(events.try_recv().unwrap(), Some(CacheEvent::Created(old.clone())));
    assert_eq!(events.try_recv().unwrap(), Some(CacheEvent::Synced));
    assert_eq!(events.try_recv().unwrap(), None);

    client.set("/t", "2").await.unwrap();
    cache.sync().await.unwrap();
    let new = cache.get("/t").unwrap();
    assert_eq!(events.try_recv().unwrap(), Some(CacheEvent::Changed { old, new }));

    client.close().await.unwrap();
    eventually("the events to end", async || events.try_recv().is_err()).await;
    assert_eq!(events.try_recv().unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn unreadable_nodes_are_forgotten_when_they_are_known_to_be_gone() {
    let client = sandbox().await;
    let private = CreateOptions::persistent().acl([Acl::anyone(Perms::WRITE)]);
    fill(&client, &["/a", "/b"]).await;
    for node in ["/a/x", "/b/x", "/b/y"] {
        client.create_with(node, "", &private).await.unwrap();
    }
    let caches = both_ways(CacheOptions::tree()).map(|options| Cache::with_options(&client, "/", &options));
    let unreadable = async |cache: &Cache| {
        cache.sync().await.unwrap();
        Vec::from_iter(cache.unreadable().iter().map(|error| error.path().unwrap().to_owned()))
    };
    for cache in &caches {
        assert_eq!(unreadable(cache).await, ["/a/x", "/b/x", "/b/y"]);
    }
    client.multi(&[Op::delete("/a/x"), Op::delete("/a")]).await.unwrap();
    for cache in &caches {
        assert_eq!(unreadable(cache).await, ["/b/x", "/b/y"]);
    }
    // A recursive watch may be told nothing of this.
    client.delete("/b/x").await.unwrap();
    assert_eq!(unreadable(&caches[1]).await, ["/b/y"]);
}

#[tokio::test]
async fn a_sync_gives_the_truth_where_the_server_has_withheld_events() {
    for options in both_ways(CacheOptions::tree()) {
        let client = sandbox().await;
        let owner = crate::support::as_user(&client, "owner").await;
        let (open, closed) = ([Acl::anyone(Perms::ALL)], [Acl::creator(Perms::ALL)]);
        owner.create("/a", "old").await.unwrap();
        owner.create("/b", "old").await.unwrap();
        let cache = Cache::with_options(&client, "/", &options);
        cache.ready().await.unwrap();

        for node in ["/a", "/b"] {
            owner.set_acl(node, &closed).await.unwrap();
            owner.set(node, "new").await.unwrap();
        }
        owner.set_acl("/a", &open).await.unwrap();
        cache.sync().await.unwrap();
        assert_eq!(*cache.get("/a").unwrap().data(), "new");
        assert_eq!((cache.get("/b"), cache.unreadable()[0].path()), (None, Some("/b")));

        owner.set_acl("/b", &open).await.unwrap();
        cache.sync().await.unwrap();
        assert_eq!((cache.len(), cache.unreadable().len()), (3, 0));
        for node in ["/a", "/b"] {
            owner.set(node, "newer").await.unwrap();
            eventually("the event", async || *cache.get(node).unwrap().data() == "newer").await;
        }
    }
}

#[tokio::test]
async fn a_cache_that_is_behind_says_so_and_catches_up() {
    require_version!(3, 6);
    let (client, proxy, direct) = proxied(builder()).await;
    proxy.record(false);
    fill(&direct, &["/t", "/t/value"]).await;
    let cache = Cache::tree(&client, "/t");
    cache.ready().await.unwrap();

    // Events still arrive, but no read does.
    let held = proxy.once(|frame| frame.is_request(znode_harness::opcode::GET_DATA), super::hold());
    direct.set("/t/value", "2").await.unwrap();
    held.fired().await;
    crate::support::skip(crate::support::SESSION / 10).await;
    eventually("the cache to be stale", async || cache.is_stale()).await;

    const SHORT_LIVED: usize = 40_000;
    for first in (0..SHORT_LIVED).step_by(250) {
        let nodes = (first..first + 250).map(|n| format!("/t/{n}"));
        direct
            .multi(&Vec::from_iter(nodes.flat_map(|node| [Op::create(&node, ""), Op::delete(&node)])))
            .await
            .unwrap();
    }
    direct.set("/t/value", "3").await.unwrap();
    let before = client.stats().calls;
    proxy.release();
    let is_current = || !cache.is_stale() && cache.get("/t/value").unwrap().data() == "3";
    eventually("the cache to catch up", async || is_current()).await;
    assert_eq!(paths(&cache), ["/t", "/t/value"]);
    assert!(client.stats().calls - before < SHORT_LIVED as u64 / 2, "it kept the whole backlog");
}

#[tokio::test]
async fn nodes_that_change_during_a_pass_never_go_back() {
    let client = sandbox().await;
    let nodes = Vec::from_iter((0..2000).map(|n| format!("/{n}")));
    crate::support::plant(&client, nodes.iter().map(|node| (node.clone(), 1))).await;
    let (cache, writer) = (Cache::tree(&client, "/"), beside(&client).await);
    let mut events = cache.events();
    let sets = Vec::from_iter(nodes[..50].iter().map(|node| Op::set(node, "")));
    let write = async {
        loop {
            writer.multi(&sets).await.unwrap();
        }
    };
    let passes = async {
        for _ in 0..5 {
            cache.sync().await.unwrap();
        }
    };
    tokio::select! { () = passes => {}, () = write => {} }
    drop(cache);
    let mut changes = 0;
    while let Ok(event) = in_time(events.recv()).await {
        if let CacheEvent::Changed { old, new } = event {
            assert!(old.stat().version < new.stat().version, "{old:?} to {new:?}");
            changes += 1;
        }
    }
    assert!(changes > 0);
}

#[tokio::test]
async fn a_deep_tree_is_read_as_one_set() {
    znode_harness::require_version!(3, 6);
    let (client, proxy, direct) = crate::support::proxied(crate::support::builder()).await;
    let chain = |n| (0..30).map(move |depth| format!("/{n}{}", "/x".repeat(depth)));
    let nodes = Vec::from_iter((0..40).flat_map(chain));
    fill(&direct, &Vec::from_iter(nodes.iter().map(String::as_str))).await;
    proxy.record(true);
    let cache = Cache::tree(&client, "/");
    cache.ready().await.unwrap();
    assert_eq!(cache.len(), nodes.len() + 1);
    let requests = proxy.requests().len();
    assert!(requests < nodes.len() / 2, "{requests} requests");

    let shallow = Cache::with_options(&client, "/", &CacheOptions::tree().max_depth(3));
    shallow.ready().await.unwrap();
    assert_eq!(shallow.len(), 3 * 40 + 1);
}
