//! Typed nodes, and writes that are applied once.

use futures_util::future::join_all;
use znode_client::recipes::{Cache, Contender, Counter, Election, Mutex, Text, TimedLease, Typed, View};
use znode_client::{Acl, CreateOptions, Error, ErrorKind, Outcome, Perms, Result};
use znode_harness::{Action, eventually, opcode};

use super::chaos::{Victim, rng};
use super::{beside, until_no_ephemerals};
use crate::support::{builder, expire, in_time, proxied, sandbox};

fn next(old: Option<u64>) -> Result<u64> {
    Ok(old.unwrap_or(0) + 1)
}

#[tokio::test]
async fn contended_counters_count_each_call_once_on_links_that_drop() {
    let (direct, mut rng) = (sandbox().await, rng(40));
    let victims = join_all((0..4).map(|_| Victim::start(&direct, rng.fork(), 15))).await;
    let add = async |victim: &Victim| {
        let mut values = Vec::new();
        for _ in 0..40 {
            values.push(Counter::new(&victim.client, "/n").add(1).await.unwrap());
        }
        values
    };
    let mut values = in_time(join_all(victims.iter().map(add))).await.concat();
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(1..=160));
    assert!(victims.iter().any(|victim| victim.client.stats().reconnects > 3));
    until_no_ephemerals(&direct).await;
}

#[tokio::test]
async fn an_update_gives_its_stat_after_a_lost_reply_or_says_that_nobody_can_tell() {
    let (client, proxy, direct) = proxied(builder()).await;
    let number = Typed::<u64>::text(&client, "/n");
    for expected in [1, 2] {
        proxy.lose_reply(opcode::MULTI);
        let (value, stat) = number.update(next).await.unwrap();
        let real = direct.exists("/n").await.unwrap().unwrap();
        assert_eq!(
            (value, stat.version, stat.mzxid, stat.mtime, stat.czxid),
            (expected, real.version, real.mzxid, real.mtime, real.czxid)
        );
    }
    // It has had a child, and can have no receipt.
    let no_deletes =
        CreateOptions::persistent().acl([Acl::anyone(Perms::READ | Perms::WRITE | Perms::CREATE)]);
    client.create_with("/guarded", "5\r\n", &no_deletes).await.unwrap();
    client.create("/guarded/child", "").await.unwrap();
    let guarded = Typed::<u64>::text(&client, "/guarded");
    assert_eq!(guarded.update(next).await.unwrap().0, 6);
    proxy.once(
        |frame| frame.is_reply(opcode::MULTI) && frame.body().starts_with(&opcode::SET_DATA.to_be_bytes()),
        Action::Cut,
    );
    assert_eq!(guarded.update(next).await.unwrap_err().outcome(), Outcome::Unknown);
    let (value, stat) = guarded.get().await.unwrap().unwrap();
    assert_eq!((value, stat.num_children), (7, 1));

    // One that has had none may be a container, which must not get its first.
    client.create("/childless", "5").await.unwrap();
    proxy.lose_reply(opcode::MULTI);
    assert_eq!(Typed::<u64>::text(&client, "/childless").update(next).await.unwrap().0, 6);
    assert_eq!(direct.exists("/childless").await.unwrap().unwrap().cversion, 0);

    let held = proxy.once(|frame| frame.is_reply(opcode::MULTI), Action::Stall);
    let lose_session = async {
        eventually("the reply", async || held.frame().is_some()).await;
        proxy.disconnect();
        expire(&client).await;
        proxy.release();
        proxy.accept();
    };
    let (result, ()) = in_time(async { tokio::join!(number.update(next), lose_session) }).await;
    assert_eq!(result.unwrap_err().outcome(), Outcome::Unknown);
}

#[tokio::test]
async fn an_update_is_fenced_and_passes_on_the_users_error() {
    #[derive(Debug)]
    enum Mine {
        TooMany,
        Zk(Error),
    }
    impl From<Error> for Mine {
        fn from(error: Error) -> Mine {
            Mine::Zk(error)
        }
    }
    let client = sandbox().await;
    let guard = Mutex::new(&client, "/lock").lock().await.unwrap();
    let names = Typed::<Vec<String>>::json(&client, "/a/names").fenced(guard.check());
    assert_eq!(names.set_if(&vec![], 0).await.unwrap_err().kind(), ErrorKind::NoNode);
    let stat = names.set(&vec!["é".into()]).await.unwrap();
    assert_eq!(client.get("/a/names").await.unwrap().0, r#"["é"]"#);
    assert!(matches!(names.update(|_| Err(Mine::TooMany)).await, Err(Mine::TooMany)));
    assert_eq!(names.set_if(&vec![], stat.version + 1).await.unwrap_err().kind(), ErrorKind::BadVersion);
    guard.release().await.unwrap();
    assert!(
        matches!(names.update(|_| Ok(vec![])).await, Err(Mine::Zk(error)) if error.kind() == ErrorKind::LockLost)
    );
    assert_eq!(names.get().await.unwrap().unwrap().0, ["é"]);
}

#[tokio::test]
async fn a_watched_value_keeps_the_last_good_one() {
    let client = sandbox().await;
    let node = Typed::<Vec<u8>>::json(&client, "/limits/a");
    let mut watched = node.watch().await.unwrap();
    assert_eq!(watched.get(), None);
    node.set(&vec![1]).await.unwrap();
    in_time(watched.changed()).await.unwrap();
    for (data, value, is_bad) in
        [("[1,", 1, true), ("\u{feff}[2]\r\n", 2, false), ("", 2, true), ("[3]", 3, false)]
    {
        client.set("/limits/a", data).await.unwrap();
        in_time(watched.changed()).await.unwrap();
        assert_eq!((watched.get().unwrap()[0], watched.error().is_some()), (value, is_bad), "{data}");
    }
    Typed::text(&client, "/limits/b").set(&7).await.unwrap();
    let view = View::<u8>::new(Cache::tree(&client, "/limits"), Text).await.unwrap();
    assert_eq!(Vec::from_iter(view.values()), [("/limits/b".to_owned(), 7.into())]);
    assert!(matches!(&view.errors()[..], [error] if error.path() == Some("/limits/a")));
    client.delete("/limits/a").await.unwrap();
    in_time(watched.changed()).await.unwrap();
    assert_eq!(watched.get(), None);
    client.close().await.unwrap();
    assert_eq!(in_time(watched.changed()).await.unwrap_err().kind(), ErrorKind::Closed);
}

#[cfg(feature = "gzip")]
#[tokio::test]
async fn compressed_values_are_gzip() {
    let client = sandbox().await;
    let node = Typed::<String>::new(&client, "/z", znode_client::recipes::Gzip(Text));
    assert!(node.set(&"x".repeat(2 << 20)).await.unwrap().data_length < 10_000);
    assert!(client.get("/z").await.unwrap().0.starts_with(b"\x1f\x8b"));
    assert_eq!(node.get().await.unwrap().unwrap().0.len(), 2 << 20);
    node.set(&"x".repeat((64 << 20) + 1)).await.unwrap();
    assert!(node.get().await.unwrap_err().to_string().contains("64 MiB"));
}

#[tokio::test]
async fn several_locks_are_taken_in_one_order_and_any_line_can_be_seen() {
    let client = sandbox().await;
    let other = beside(&client).await;
    let take = async |client, paths: [&str; 2]| {
        for _ in 0..20 {
            let guards = Mutex::lock_all(&paths.map(|path| Mutex::new(client, path))).await.unwrap();
            assert!(guards[0].path().starts_with(paths[0]));
        }
    };
    in_time(async { tokio::join!(take(&client, ["/a", "/b"]), take(&other, ["/b", "/a"])) }).await;
    let twice = Mutex::lock_all(&[Mutex::new(&client, "/a"), Mutex::new(&other, "/a")]).await;
    assert_eq!(twice.unwrap_err().kind(), ErrorKind::InvalidArgument);

    let term = Election::new(&client, "/e").campaign("me").await.unwrap();
    let [leader] = Contender::line(&other, "/e").await.unwrap().try_into().unwrap();
    assert!(leader.data == "me" && leader.token == term.token());
}

#[tokio::test]
async fn a_timed_lease_is_renewed_by_its_holder_and_free_after_its_time() {
    let client = sandbox().await;
    let (lease, hour) = (TimedLease::new(&client, "/l"), std::time::Duration::from_secs(3600));
    for (holder, is_taken) in [("a", true), ("b", false), ("a", true)] {
        assert_eq!(lease.try_take(holder, hour).await.unwrap(), is_taken);
    }
    client
        .set("/l/lease_holder", r#"{"version": 1, "holder": "a", "end": "2020-01-02T03:04:05"}"#)
        .await
        .unwrap();
    assert!(lease.try_take("b", hour).await.unwrap());
}
