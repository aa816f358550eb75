//! Recipes in an outage, with a request timeout or a limit of their own.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, TryFutureExt};
use tokio::spawn;
use znode_client::recipes::{
    Barrier, Cache, Discovery, Election, Group, Instance, Mutex, Queue, Registration, RwLock, Semaphore,
};
use znode_client::{CreateOptions, ErrorKind};

use super::{BRIEF, joined, until_count, until_no_ephemerals};
use crate::support::{SESSION, builder, cut_off, in_time, proxied, skip};

/// Long enough for set-up on a loaded machine. The tests [`skip`] it.
const DEADLINE: Duration = SESSION.checked_div(4).unwrap();

#[tokio::test]
async fn calls_that_wait_only_for_the_server_end_at_the_request_timeout_and_clean_up_later() {
    let (client, proxy, direct) = proxied(builder().request_timeout(DEADLINE)).await;
    let (held, lock) = (Mutex::new(&client, "/held").lock().await.unwrap(), RwLock::new(&client, "/rw"));
    let writer = lock.write().await.unwrap();
    let (cache, group) = (Cache::tree(&client, "/c"), Group::new(&client, "/g").await.unwrap());
    let (kept, closed) = (Registration::new(&client, "/kept", ""), Registration::new(&client, "/closed", ""));
    futures_util::future::try_join3(cache.ready(), kept.registered(), closed.registered()).await.unwrap();
    let (mutex, election) = (Mutex::new(&client, "/l"), Election::new(&client, "/e"));
    let (semaphore, queue) = (Semaphore::new(&client, "/s", 1), Queue::new(&client, "/q"));
    let (discovery, unloaded) = (Discovery::new(&client, "/d"), || Cache::tree(&client, "/u"));
    cut_off(&client, &proxy).await;

    let calls = [
        ("try_lock", mutex.try_lock().map_ok(drop).boxed_local()),
        ("try_read", lock.try_read().map_ok(drop).boxed_local()),
        ("try_campaign", election.try_campaign("id").map_ok(drop).boxed_local()),
        ("try_acquire", semaphore.try_acquire().map_ok(drop).boxed_local()),
        ("try_take", queue.try_take().map_ok(drop).boxed_local()),
        ("release", held.release().boxed_local()),
        ("downgrade", lock.downgrade(writer).map_ok(drop).boxed_local()),
        ("sync", cache.sync().boxed_local()),
        ("ready", async { unloaded().ready().await }.boxed_local()),
        ("set", kept.set("new").boxed_local()),
        ("close", closed.close().boxed_local()),
        ("Group::new", Group::new(&client, "/g").map_ok(drop).boxed_local()),
        ("join", group.join("id", "").map_ok(drop).boxed_local()),
        ("watch", discovery.watch("s").map_ok(drop).boxed_local()),
        ("register", discovery.register(Instance::new("s", "h", 1)).map_ok(drop).boxed_local()),
    ];
    let calls =
        join_all(calls.map(|(name, call)| call.map(move |result| (name, result.map_err(|e| e.kind())))));
    let pass_deadline = async {
        // The calls start their timers first.
        tokio::task::yield_now().await;
        skip(DEADLINE).await;
    };
    for (name, result) in tokio::join!(in_time(calls), pass_deadline).0 {
        assert_eq!(result, Err(ErrorKind::Timeout), "{name}");
    }

    proxy.accept();
    in_time(kept.registered()).await.unwrap();
    assert_eq!(direct.get("/kept").await.unwrap().0, "new");
    drop(kept);
    until_no_ephemerals(&direct).await;
}

#[tokio::test]
async fn a_limit_of_zero_does_not_wait_for_a_connection() {
    let (client, proxy, _) = proxied(builder()).await;
    cut_off(&client, &proxy).await;
    let zero = Duration::ZERO;
    assert!(Mutex::new(&client, "/l").lock_timeout(zero).await.unwrap().is_none());
    assert!(Semaphore::new(&client, "/s", 1).acquire_timeout(zero).await.unwrap().is_none());
    assert!(Election::new(&client, "/e").campaign_timeout("id", zero).await.unwrap().is_none());
    assert!(Queue::new(&client, "/q").take_timeout(zero).await.unwrap().is_none());
    assert!(!Barrier::new(&client, "/b").wait_timeout(zero).await.unwrap());

    client.close().await.unwrap_err();
    assert_eq!(Mutex::new(&client, "/l").lock_timeout(zero).await.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn a_wait_for_another_party_outlasts_the_request_timeout() {
    let (client, _proxy, direct) = proxied(builder().request_timeout(DEADLINE)).await;
    let holder = Mutex::new(&direct, "/l").lock().await.unwrap();
    direct.create_with("/name", "", &CreateOptions::ephemeral()).await.unwrap();
    let (mutex, registration) = (Mutex::new(&client, "/l"), Registration::new(&client, "/name", ""));
    let waiter = spawn(async move { mutex.lock().await });
    let registered = spawn(async move { registration.registered().await });
    until_count(&direct, "/l", 2).await;
    znode_harness::eventually("both to wait", async || client.stats().watches >= 2).await;

    skip(DEADLINE + BRIEF).await;
    client.sync("/").await.unwrap();
    drop(holder);
    direct.delete("/name").await.unwrap();
    assert!(joined(waiter).await.is_held());
    assert_eq!(joined(registered).await, "/name");
}
