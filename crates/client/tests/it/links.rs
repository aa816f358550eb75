//! Bulk work on slow links, which must never cost the connection.

use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::join_all;
use znode_client::Client;
use znode_client::tree::WalkOptions;
use znode_harness::{Direction, Proxy};

use crate::support::{builder, plant, proxied};

const LARGE: usize = 1_000_000;
const TIMEOUT: Duration = Duration::from_secs(6);

/// A client whose link carries this many bytes a second, and one that goes straight to the server.
async fn slow(direction: Direction, rate: usize) -> (Client, Proxy, Client) {
    let (client, proxy, direct) = proxied(builder().session_timeout(TIMEOUT)).await;
    proxy.record(false);
    proxy.limit(direction, rate);
    (client, proxy, direct)
}

fn nodes(count: usize, size: usize) -> impl Iterator<Item = (String, usize)> {
    (0..count).map(move |n| (format!("/{n}"), size))
}

#[cfg(feature = "recipes")]
#[tokio::test]
async fn a_holder_that_reads_for_longer_than_its_session_timeout_is_never_in_doubt() {
    let (client, _proxy, direct) = slow(Direction::ToClient, 10_000_000).await;
    plant(&direct, nodes(1, LARGE)).await;
    let guard = znode_client::recipes::Mutex::new(&client, "/lock").lock().await.unwrap();
    // 3.4 has hung up on the lock's container.
    let reconnects = client.stats().reconnects;
    let reads = join_all((0..70).map(async |_| client.get("/0").await.unwrap().0.len()));
    assert_eq!(guard.while_held(reads).await.unwrap(), [LARGE; 70]);
    assert_eq!(client.stats().reconnects, reconnects);
}

#[tokio::test]
async fn bulk_writes_follow_the_link() {
    let (client, _proxy, direct) = slow(Direction::ToServer, 1_000_000).await;
    plant(&client, nodes(7, LARGE)).await;
    assert_eq!((direct.children("/").await.unwrap().len(), client.stats().reconnects), (7, 0));
}

#[cfg(feature = "recipes")]
#[tokio::test]
async fn a_cache_loads_for_longer_than_the_session_timeout() {
    let (client, _proxy, direct) = slow(Direction::ToClient, 1_000_000).await;
    plant(&direct, nodes(140, 50_000)).await;
    let cache = znode_client::recipes::Cache::tree(&client, "/");
    cache.ready().await.unwrap();
    assert_eq!((cache.len(), client.stats().reconnects), (141, 0));
}

#[tokio::test]
async fn one_reply_may_take_longer_than_the_session_timeout() {
    let (client, _proxy, direct) = slow(Direction::ToClient, 150_000).await;
    plant(&direct, nodes(1, LARGE)).await;
    assert_eq!((client.get("/0").await.unwrap().0.len(), client.stats().reconnects), (LARGE, 0));
}

#[tokio::test]
async fn a_request_that_the_link_cannot_carry_in_time_names_the_speed_that_it_needs() {
    let (client, _proxy, _) = slow(Direction::ToServer, 50_000).await;
    let error = client.create("/a", vec![0; LARGE]).await.unwrap_err().to_string();
    assert!(error.contains("250 KB/s at a session timeout of 6s"), "{error}");
}

#[tokio::test]
async fn a_walk_of_stats_does_not_download_large_data() {
    let (client, proxy, direct) = proxied(builder()).await;
    plant(&direct, nodes(12, LARGE)).await;
    let walked: Vec<_> = client.walk("/", &WalkOptions::new().stat()).try_collect().await.unwrap();
    assert_eq!(walked.iter().filter(|node| node.stat.unwrap().data_length as usize == LARGE).count(), 12);
    assert!(proxy.frames().iter().map(|frame| frame.payload().len()).sum::<usize>() < 10_000);
}
