//! The queue.

use tokio::spawn;
use tokio::task::JoinHandle;
use znode_client::recipes::Queue;
use znode_client::{Acl, Client, CreateOptions, Data, ErrorKind, Outcome, Perms, Result};
use znode_harness::{Action, Direction, Frame, Proxy, opcode};

use super::{BRIEF, beside, deletes, hold, joined, until_count};
use crate::support::{builder, cut_off, expire_in_outage, in_time, proxied, sandbox};

const FIRST: &str = "/q/qn-0000000000";

/// Picks out the reply to the deletion of the first item.
fn deletion_reply() -> impl FnMut(&Frame) -> bool {
    let mut xid = None;
    move |frame| {
        if deletes(frame, FIRST) {
            xid = frame.xid();
        }
        frame.direction == Direction::ToClient && xid.is_some() && frame.xid() == xid
    }
}

/// A take that has won the first item, and whose reply the proxy holds.
async fn winning_take(queue: &Queue, proxy: &Proxy) -> impl Future {
    let (mut take, held) = (Box::pin(queue.take()), proxy.once(deletion_reply(), hold()));
    tokio::select! {
        taken = &mut take => panic!("{taken:?}"),
        _ = held.fired() => take,
    }
}

/// A taker whose ACL does not let it use a marker.
fn unmarked(client: &Client) -> Queue {
    Queue::new(client, "/q").with_acl([Acl::anyone(Perms::READ)])
}

#[tokio::test]
async fn each_item_goes_to_one_taker_oldest_first() {
    let client = sandbox().await;
    let queue = Queue::new(&client, "/a/q");
    assert_eq!((queue.peek().await.unwrap(), queue.take_timeout(BRIEF).await.unwrap()), (None, None));
    let mut takers = Vec::new();
    for _ in 0..3 {
        let queue = Queue::new(&beside(&client).await, "/a/q");
        takers.push(spawn(async move {
            let mut items = Vec::new();
            while items.len() < 30 {
                items.push(queue.take().await?[0]);
            }
            Ok(items)
        }));
    }
    for item in 0..91u8 {
        queue.push([item]).await.unwrap();
    }
    let mut all = Vec::new();
    for taker in takers {
        let items = joined(taker).await;
        assert!(items.is_sorted());
        all.extend(items);
    }
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..90));
    client.create("/a/q/notes", "no item").await.unwrap();
    assert_eq!((queue.len().await.unwrap(), queue.peek().await.unwrap().unwrap()[0]), (1, 90));
}

#[tokio::test]
async fn an_item_won_by_a_dropped_taker_comes_back() {
    for taker in [|client: &Client| Queue::new(client, "/q"), unmarked] {
        let (client, proxy, direct) = proxied(builder()).await;
        let queue = Queue::new(&direct, "/q");
        queue.push("precious").await.unwrap();
        drop(winning_take(&taker(&client), &proxy).await);
        proxy.release();
        assert_eq!(in_time(queue.take()).await.unwrap(), "precious");
        until_count(&direct, "/q", 0).await;
    }
}

#[tokio::test]
async fn an_item_won_by_a_dropped_taker_comes_back_before_a_close() {
    let (client, proxy, direct) = proxied(builder()).await;
    let queue = Queue::new(&direct, "/q");
    queue.push("precious").await.unwrap();
    drop(winning_take(&Queue::new(&client, "/q"), &proxy).await);
    let (closed, ()) = tokio::join!(biased; client.close(), async { proxy.release() });
    closed.unwrap();
    assert_eq!(queue.try_take().await.unwrap().unwrap(), "precious");
    assert!(queue.is_empty().await.unwrap());
}

#[tokio::test]
async fn a_dropped_taker_that_lost_the_race_gives_nothing_back() {
    let (client, proxy, direct) = proxied(builder()).await;
    let (queue, theirs) = (Queue::new(&direct, "/q"), Queue::new(&client, "/q"));
    queue.push("once").await.unwrap();
    let held = proxy.once(|frame| deletes(frame, FIRST), hold());
    tokio::select! {
        taken = theirs.take() => panic!("{taken:?}"),
        _ = held.fired() => {}
    }
    assert_eq!(queue.try_take().await.unwrap().unwrap(), "once");
    proxy.release();
    client.close().await.unwrap();
    assert!(queue.is_empty().await.unwrap());
}

#[tokio::test]
async fn an_item_won_by_a_dropped_taker_comes_back_in_a_new_session() {
    let (client, proxy, direct) = proxied(builder().renew_session(true)).await;
    let (queue, theirs) = (Queue::new(&direct, "/q"), Queue::new(&client, "/q"));
    queue.push("precious").await.unwrap();
    let take = winning_take(&theirs, &proxy).await;
    proxy.release();
    client.sync("/").await.unwrap();
    expire_in_outage(&client, &proxy).await;
    drop(take);
    assert_eq!(in_time(queue.take()).await.unwrap(), "precious");
}

#[tokio::test]
async fn a_taker_finds_out_what_became_of_its_deletion() {
    for is_applied in [true, false] {
        let (client, proxy, direct) = proxied(builder()).await;
        let queue = Queue::new(&client, "/q");
        queue.push("item").await.unwrap();
        let lost = match is_applied {
            true => proxy.once(deletion_reply(), Action::Cut),
            false => proxy.once(|frame| deletes(frame, FIRST), Action::Cut),
        };
        assert_eq!(in_time(queue.take()).await.unwrap(), "item");
        assert!(lost.frame().is_some());
        until_count(&direct, "/q", 0).await;
    }
}

#[tokio::test]
async fn a_taker_that_lost_its_reply_deletes_no_new_item_of_the_same_name() {
    for taker in [|client: &Client| Queue::new(client, "/q"), unmarked] {
        let (client, proxy, direct) = proxied(builder()).await;
        let (queue, theirs) = (Queue::new(&direct, "/q"), taker(&client));
        queue.push("old").await.unwrap();
        proxy.refuse();
        let lost = proxy.once(deletion_reply(), Action::Cut);
        let taker = spawn(async move { theirs.take().await });
        lost.fired().await;
        direct.delete_tree("/q").await.unwrap();
        assert_eq!(queue.push("new").await.unwrap(), FIRST);
        proxy.accept();
        let error = in_time(taker).await.unwrap().unwrap_err();
        assert_eq!((error.outcome(), error.path()), (Outcome::Unknown, Some(FIRST)));
        assert_eq!(queue.try_take().await.unwrap().unwrap(), "new");
    }
}

#[tokio::test]
async fn a_stalled_taker_deletes_no_new_item_of_the_same_name() {
    let stalls: [fn(&Frame) -> bool; 2] =
        [|frame| deletes(frame, FIRST), |frame| frame.is_reply(opcode::GET_CHILDREN2)];
    for stall in stalls {
        let (client, proxy, direct) = proxied(builder()).await;
        let queue = Queue::new(&direct, "/q");
        queue.push("old").await.unwrap();
        let held = proxy.once(stall, hold());
        let taker = spawn(async move { Queue::new(&client, "/q").take().await });
        held.fired().await;
        assert_eq!(queue.try_take().await.unwrap().unwrap(), "old");
        // The server does this to the container that Curator makes, and likewise only if it is empty.
        _ = direct.delete("/q").await;
        queue.push("new").await.unwrap();
        proxy.release();
        assert_eq!(joined(taker).await, "new");
        until_count(&direct, "/q", 0).await;
    }
}

/// A taker of the items `a` and `b`, whose deletion of the first is held in its proxy.
async fn stalled_taker() -> (JoinHandle<Result<Data>>, Proxy, Client) {
    let (client, proxy, direct) = proxied(builder()).await;
    let queue = Queue::new(&direct, "/q");
    for item in ["a", "b"] {
        queue.push(item).await.unwrap();
    }
    let (held, theirs) = (proxy.once(|frame| deletes(frame, FIRST), hold()), Queue::new(&client, "/q"));
    let taker = spawn(async move { theirs.take().await });
    held.fired().await;
    (taker, proxy, direct)
}

#[tokio::test]
async fn a_taker_that_loses_an_item_tries_the_next_with_the_same_marker() {
    let (taker, proxy, direct) = stalled_taker().await;
    direct.delete(FIRST).await.unwrap();
    proxy.release();
    assert_eq!(joined(taker).await, "b");
    until_count(&direct, "/q", 0).await;
    // Two items and one marker have each come and gone.
    assert_eq!(direct.exists("/q").await.unwrap().unwrap().cversion, 6);
}

#[tokio::test]
async fn a_taker_whose_marker_is_deleted_still_takes_the_oldest() {
    let (taker, proxy, direct) = stalled_taker().await;
    let names = direct.children("/q").await.unwrap();
    let marker = names.iter().find(|name| name.starts_with("taker-")).unwrap();
    direct.delete(&format!("/q/{marker}")).await.unwrap();
    proxy.release();
    assert_eq!(joined(taker).await, "a");
}

#[tokio::test]
async fn names_that_come_round_again_are_taken_oldest_first() {
    let client = sandbox().await;
    let queue = Queue::new(&client, "/q");
    for items in [["a", "b"], ["c", "d"]] {
        for item in items {
            queue.push(item).await.unwrap();
        }
        assert_eq!(queue.take().await.unwrap(), items[0]);
        assert_eq!(Queue::new(&client, "/q").take().await.unwrap(), items[1]);
        client.delete("/q").await.unwrap();
    }
}

#[tokio::test]
async fn a_taker_needs_no_right_to_create() {
    let client = sandbox().await;
    let queue = Queue::new(&client, "/q");
    queue.push("item").await.unwrap();
    client.set_acl("/q", &[Acl::anyone(Perms::READ | Perms::DELETE)]).await.unwrap();
    assert_eq!(in_time(queue.take()).await.unwrap(), "item");
}

#[tokio::test]
async fn a_take_keeps_to_its_time_in_an_outage() {
    let (client, proxy, _) = proxied(builder()).await;
    let queue = Queue::new(&client, "/q");
    queue.push("ready").await.unwrap();
    assert_eq!(queue.take_timeout(std::time::Duration::ZERO).await.unwrap().unwrap(), "ready");
    cut_off(&client, &proxy).await;
    assert_eq!(in_time(queue.take_timeout(BRIEF)).await.unwrap(), None);
}

#[tokio::test]
async fn the_items_of_another_kind_of_queue_are_an_error_and_not_emptiness() {
    let client = sandbox().await;
    for (item, layout) in [
        ("/a/entry-100-0000000000", "kazoo's Queue"),
        ("/b/queue-0000000000", "Curator's DistributedQueue"),
        ("/c/entries", "kazoo's LockingQueue"),
    ] {
        client.create_with_parents(item, "", &CreateOptions::persistent()).await.unwrap();
        let queue = Queue::new(&client, &item[..2]);
        for error in [
            queue.len().await.err(),
            queue.peek().await.err(),
            queue.try_take().await.err(),
            in_time(queue.take()).await.err(),
        ] {
            let error = error.expect(layout);
            assert_eq!(error.kind(), ErrorKind::InvalidData);
            assert!(error.to_string().contains(layout), "{error}");
        }
    }
}

#[tokio::test]
async fn a_take_goes_on_waiting_when_its_listing_is_lost_before_another_tasks_write() {
    let (client, proxy, direct) = proxied(builder()).await;
    let queue = Queue::new(&client, "/q");
    proxy.stall(znode_harness::Direction::ToClient);
    let taker = spawn(async move { queue.take().await });
    crate::support::sent(&proxy, opcode::GET_CHILDREN2).await;
    let writer = client.clone();
    let write = spawn(async move { writer.set("/", "x").await });
    crate::support::sent(&proxy, opcode::SET_DATA).await;
    proxy.cut();
    proxy.release();
    assert_eq!(write.await.unwrap().unwrap_err().outcome(), Outcome::Unknown);
    Queue::new(&direct, "/q").push("item").await.unwrap();
    assert_eq!(joined(taker).await, "item");
}

#[tokio::test]
async fn an_item_that_is_won_as_the_client_closes_is_kept() {
    let (client, proxy, direct) = proxied(builder()).await;
    let (queue, other) = (Queue::new(&client, "/q"), Queue::new(&direct, "/q"));
    let item = other.push("item").await.unwrap();
    let deletion = proxy.once(move |frame| deletes(frame, &item), hold());
    let mut take = Box::pin(queue.take());
    tokio::select! {
        taken = &mut take => panic!("{taken:?}"),
        _ = deletion.fired() => {}
    }
    let (closed, ()) = tokio::join!(client.close(), async { proxy.release() });
    closed.unwrap();
    drop(take);
    assert_eq!(other.try_take().await.unwrap().unwrap(), "item");
    assert_eq!(other.len().await.unwrap(), 0);
}

#[tokio::test]
async fn a_protected_item_is_not_given_back_open() {
    let (client, proxy, stranger) = proxied(builder().auth("digest", "owner:secret")).await;
    let item = Queue::new(&client, "/q").with_acl([Acl::creator(Perms::ALL)]).push("item").await.unwrap();
    let (queue, deletion) =
        (Queue::new(&client, "/q"), proxy.once(move |frame| deletes(frame, &item), hold()));
    tokio::select! {
        taken = queue.take() => panic!("{taken:?}"),
        _ = deletion.fired() => proxy.release(),
    }
    let is_back = async || client.children("/q").await.unwrap().contains("qn-0000000002");
    znode_harness::eventually("the item to be back", is_back).await;
    assert_eq!(stranger.get("/q/qn-0000000002").await.unwrap_err().kind(), ErrorKind::NoAuth);
}

#[tokio::test]
async fn takers_that_race_each_list_the_queue_once() {
    const TAKERS: usize = 8;
    const EACH: usize = 40;
    let (_, proxy, direct) = proxied(builder()).await;
    let items = (0..2000).map(|n| (format!("/q/qn-{n:010}"), 1));
    crate::support::plant(&direct, [("/q".into(), 0)].into_iter().chain(items)).await;
    let take = async |_| {
        let client = builder().connect(&format!("{}{}", proxy.addr(), direct.root())).await.unwrap();
        let queue = Queue::new(&client, "/q");
        for _ in 0..EACH {
            queue.take().await.unwrap();
        }
    };
    futures_util::future::join_all((0..TAKERS).map(take)).await;
    assert_eq!(Queue::new(&direct, "/q").len().await.unwrap(), 2000 - TAKERS * EACH);
    let is_listing = |frame: &&Frame| frame.direction == Direction::ToClient && frame.body().len() > 20_000;
    assert_eq!(proxy.frames().iter().filter(is_listing).count(), TAKERS);
}

#[tokio::test]
async fn a_queue_that_is_deleted_under_a_taker_is_empty() {
    let client = sandbox().await;
    let queue = Queue::new(&client, "/q");
    for item in ["1", "2", "3"] {
        queue.push(item).await.unwrap();
    }
    queue.take().await.unwrap();
    client.delete_tree("/q").await.unwrap();
    assert_eq!(in_time(queue.try_take()).await.unwrap(), None);
}
