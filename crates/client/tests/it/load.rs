//! Loads that a small server survives when each read is sent alone, and so must survive from this client.

use std::future::ready;

use futures_util::future::{join_all, try_join_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use znode_client::Client;
use znode_client::tree::WalkOptions;
use znode_harness::{Direction, Proxy, Server, require_version, unblock};

use crate::support::{builder, plant};

const LARGE: usize = 1_000_000;

async fn small_server() -> Server {
    unblock(|| Server::builder().heap_mb(256).start()).await
}

async fn connect(target: &str, count: usize) -> Vec<Client> {
    let builder = builder();
    try_join_all((0..count).map(|_| builder.connect(target))).await.unwrap()
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|n| format!("{prefix}{n:05}")).collect()
}

#[track_caller]
fn assert_unharmed(server: &Server, clients: &[Client]) {
    assert!(!server.log().contains("OutOfMemory"));
    assert!(clients.iter().all(|client| client.stats().reconnects == 0));
}

/// A server keeps several copies of its last 500 transactions, so small ones follow each few large ones.
async fn plant_large(client: &Client, paths: &[String], size: usize) {
    for paths in paths.chunks((20 * LARGE / size).max(2)) {
        plant(client, paths.iter().map(|path| (path.clone(), size))).await;
        try_join_all((0..510).map(|_| client.set("/t", ""))).await.unwrap();
    }
}

/// The bytes of data in a subtree.
async fn measure(client: &Client, top: &str, options: WalkOptions) -> usize {
    let sizes = client.walk(top, &options).map_ok(|node| node.stat.unwrap().data_length as usize);
    sizes.try_fold(0, |sum, size| ready(Ok(sum + size))).await.unwrap()
}

#[tokio::test]
async fn many_clients_read_a_tree_with_large_nodes_wherever_those_lie() {
    require_version!(3, 6);
    const SMALL_NODES: usize = 8000;
    const LARGE_NODES: usize = 40;
    let server = small_server().await;
    let clients = connect(&server.connect_string(), 8).await;
    let small = names("/t/m", SMALL_NODES);
    plant(&clients[0], [("/t".into(), 0)].into_iter().chain(small.iter().map(|path| (path.clone(), 1))))
        .await;
    let scattered = small.iter().step_by(SMALL_NODES / LARGE_NODES).map(|path| format!("{path}-")).collect();
    // Last, first, scattered, and in a level of their own.
    let places =
        [names("/t/z", LARGE_NODES), names("/t/a", LARGE_NODES), scattered, names("/t/m07999/", LARGE_NODES)];
    for large in places {
        plant_large(&clients[0], &large, LARGE).await;
        let read = async |(number, client): (usize, &Client)| match number % 4 {
            0 => measure(client, "/t", WalkOptions::new().stat()).await,
            1 => {
                let nodes = client.get_many(small.iter().chain(&large));
                nodes.fold(0, |sum, (_, node)| ready(sum + node.unwrap().0.len())).await
            }
            _ => measure(client, "/t", WalkOptions::new().data()).await,
        };
        let sizes = join_all(clients.iter().enumerate().map(read)).await;
        assert_eq!(sizes, [SMALL_NODES + LARGE_NODES * LARGE; 8]);
        try_join_all(large.iter().map(|path| clients[0].delete(path))).await.unwrap();
    }
    assert_unharmed(&server, &clients);
    assert!(clients[2].stats().requests < 2 * SMALL_NODES as u64, "most reads should be merged");
}

#[tokio::test]
async fn many_clients_on_slow_links_get_the_same_large_nodes_after_small_ones() {
    require_version!(3, 6);
    let server = small_server().await;
    let (small, large) = (names("/small", 10), names("/large", 12));
    let nodes =
        small.iter().map(|path| (path.clone(), 1)).chain(large.iter().map(|path| (path.clone(), LARGE)));
    plant(&connect(&server.connect_string(), 1).await[0], nodes).await;
    let proxy = Proxy::opaque(server.addr());
    proxy.limit(Direction::ToClient, 4_000_000);
    let clients = connect(&proxy.connect_string(), 30).await;
    for (paths, size) in [(small, 1), (large, LARGE)] {
        let get =
            async |client: &Client, path: &str| assert_eq!(client.get(path).await.unwrap().0.len(), size);
        join_all(clients.iter().flat_map(|client| paths.iter().map(|path| get(client, path)))).await;
    }
    assert_unharmed(&server, &clients);
}

#[tokio::test]
async fn nodes_of_twenty_megabytes_are_never_merged() {
    require_version!(3, 6);
    const HUGE: usize = 20_000_000;
    let server =
        unblock(|| Server::builder().heap_mb(1000).jvm_flag("-Djute.maxbuffer=32000000").start()).await;
    let client = builder().max_request_size(32_000_000).connect(&server.connect_string()).await.unwrap();
    let huge = names("/t/", 12);
    client.create("/t", "").await.unwrap();
    plant_large(&client, &huge, HUGE).await;
    join_all(huge.iter().map(async |path| assert_eq!(client.get(path).await.unwrap().0.len(), HUGE))).await;
    assert_eq!(client.stats().merged_reads, 0);
    for options in [WalkOptions::new().stat(), WalkOptions::new().data()] {
        assert_eq!(measure(&client, "/t", options).await, 12 * HUGE);
    }
    assert_unharmed(&server, &[client]);
}

/// Each client makes 300 reads of `paths`, with 256 in flight.
async fn storm(clients: &[Client], paths: &[String], size: usize) {
    let reads = |client| {
        let reads = stream::iter(paths.iter().cycle().take(300)).map(move |path| Client::get(client, path));
        reads
            .buffer_unordered(256)
            .for_each(move |node| async move { assert_eq!(node.unwrap().0.len(), size) })
    };
    join_all(clients.iter().map(reads)).await;
}

#[tokio::test]
async fn nodes_that_were_seen_to_be_small_grow_large() {
    require_version!(3, 6);
    let server = small_server().await;
    let clients = connect(&server.connect_string(), 4).await;
    let (small, grown) = (names("/small", 300), names("/grown", 32));
    plant(&clients[0], small.iter().chain(&grown).map(|path| (path.clone(), 1))).await;
    for paths in [&grown, &small, &small, &small, &grown] {
        storm(&clients, paths, 1).await;
    }
    for path in &grown {
        clients[0].set(path, vec![1; LARGE]).await.unwrap();
    }
    storm(&clients, &small, 1).await;
    storm(&clients, &grown, LARGE).await;
    assert_unharmed(&server, &clients);
}
