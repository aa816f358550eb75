//! Reads that share a request.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, try_join_all};
use znode_client::{Acl, Client, Data, Op, Perms, Result, Stat};
use znode_harness::{Action, opcode, require_version, version};

use crate::support::{builder, proxied};

/// What a stat says that does not depend on when or where its node was made.
fn shape(stat: Stat) -> [i32; 5] {
    [stat.version, stat.cversion, stat.aversion, stat.data_length, stat.num_children]
}

fn random_call<'a>(client: &'a Client, rng: &mut fastrand::Rng) -> BoxFuture<'a, Result<String>> {
    let path = rng.choice(["/", "/a", "/a/x", "/a/y", "/b", "/c", "/missing/x", "bad"]).unwrap();
    let data = [Data::NULL, vec![].into(), vec![rng.u8(..); 10].into(), vec![7; 5000].into()][rng.usize(..4)]
        .clone();
    let kind = if path == "/" { rng.u8(..26) } else { rng.u8(..32) };
    async move {
        Ok(match kind {
            0..=15 => client.get(path).await.map(|(data, stat)| format!("{data:?} {:?}", shape(stat)))?,
            16..=23 => client.children(path).await.map(|mut names| (names.sort(), format!("{names:?}")).1)?,
            24 => format!("{:?}", client.exists(path).await?.map(shape)),
            25 => format!("{:?}", shape(client.get_and_watch(path).await?.1)),
            26..=28 => client.create(path, data).await?,
            29 | 30 => format!("{:?}", shape(client.set(path, data).await?)),
            _ => format!("{:?}", client.delete(path).await?),
        })
    }
    .boxed()
}

#[tokio::test]
async fn the_same_calls_give_the_same_results_with_merging_on_and_off() {
    let (merging, ..) = &proxied(builder()).await;
    let (plain, ..) = &proxied(builder().merge_reads(false)).await;
    let merging = &merging.with_small_nodes();
    for seed in 0..25 {
        let acl = [Acl::anyone(if seed % 4 == 1 { Perms::ADMIN } else { Perms::ALL })];
        for client in [merging, plain] {
            _ = client.create("/c", "").await;
            client.set_acl("/c", &acl).await.unwrap();
        }
        let [on, off] = [merging, plain].map(|client| {
            let mut rng = fastrand::Rng::with_seed(seed);
            let calls: Vec<_> = (0..rng.usize(1..200)).map(|_| random_call(client, &mut rng)).collect();
            // The text of an error has its operation, path and kind.
            join_all(
                calls.into_iter().map(|call| call.map(|result| result.map_err(|error| format!("{error:?}")))),
            )
        });
        let (on, off) = tokio::join!(on, off);
        for (n, (on, off)) in on.iter().zip(&off).enumerate() {
            assert_eq!(on, off, "seed {seed}, call {n}");
        }
    }
    assert_eq!(
        (merging.stats().merged_reads > 200, plain.stats().merged_reads),
        (version().at_least(3, 6), 0)
    );
}

#[tokio::test]
async fn waiting_reads_share_requests_and_a_lone_or_watching_read_has_its_own() {
    require_version!(3, 6);
    let (client, proxy, _) = proxied(builder()).await;
    let paths: Vec<String> = (0..100).map(|n| format!("/{n}")).collect();
    client.multi(&Vec::from_iter(paths.iter().map(|path| Op::create(path, path)))).await.unwrap();
    proxy.record(true);
    client.get("/0").await.unwrap();
    let watches = try_join_all(paths.iter().map(|path| client.get_and_watch(path))).await.unwrap();
    assert!(proxy.requests().iter().all(|frame| frame.is_request(opcode::GET_DATA)));

    proxy.record(true);
    try_join_all(paths.iter().map(|path| client.children(path))).await.unwrap();
    assert!(proxy.requests().len() < 10, "{} requests", proxy.requests().len());
    // A merged request that loses its connection is repeated like any read.
    let lost = proxy.lose_reply(opcode::MULTI_READ);
    let small = client.with_small_nodes();
    let nodes = try_join_all(paths.iter().map(|path| small.get(path))).await.unwrap();
    assert!(lost.frame().is_some() && nodes.iter().map(|node| &node.0).eq(&paths));
    drop(watches);
}

#[tokio::test]
async fn nodes_of_unknown_size_are_read_singly() {
    let (client, proxy, direct) = proxied(builder()).await;
    let paths: Vec<String> = (0..100).map(|n| format!("/{n}")).collect();
    direct.multi(&Vec::from_iter(paths.iter().map(|path| Op::create(path, path)))).await.unwrap();
    try_join_all(paths.iter().map(|path| client.get(path))).await.unwrap();
    assert_eq!(proxy.requests().iter().filter(|frame| frame.is_request(opcode::GET_DATA)).count(), 100);
}

#[tokio::test]
async fn reads_whose_merged_reply_is_too_large_are_repeated_singly() {
    require_version!(3, 6);
    let (client, proxy, _) = proxied(builder()).await;
    client.create("/a", "").await.unwrap();
    proxy.intercept(|frame| match frame.is_reply(opcode::MULTI_READ) && frame.body().len() > 9 {
        true => Action::Raw([&i32::MAX.to_be_bytes(), &frame.payload()[..16]].concat()),
        false => Action::Forward,
    });
    let (root, a) = tokio::try_join!(client.children("/"), client.children("/a")).unwrap();
    assert_eq!((root.len(), a.len(), client.stats().reconnects), (1, 0, 1));
}

#[tokio::test]
async fn a_refused_read_and_a_handle_for_small_nodes_tell_nothing_of_a_node() {
    let (client, proxy, direct) = proxied(builder()).await;
    let owner = crate::support::as_user(&direct, "owner").await;
    let paths: Vec<String> = (0..12).map(|n| format!("/{n}")).collect();
    let private = znode_client::CreateOptions::persistent().acl([Acl::creator(Perms::ALL)]);
    try_join_all(paths.iter().map(|path| owner.create_with(path, "", &private))).await.unwrap();
    let read_all = || join_all(paths.iter().map(|path| client.get(path)));
    assert!(read_all().await.iter().all(Result::is_err));
    client.add_auth("digest", "owner:secret").await.unwrap();
    proxy.record(true);
    assert!(read_all().await.iter().all(Result::is_ok));
    owner.set("/0", "").await.unwrap();
    client.sync("/").await.unwrap();
    assert_eq!(futures_util::StreamExt::count(client.with_small_nodes().get_many(&paths)).await, 12);
    assert!(!proxy.requests().iter().any(|frame| frame.is_request(opcode::MULTI_READ)));
}
