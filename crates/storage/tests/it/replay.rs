//! Every stat field and byte of a replay is what the server showed.

use znode_client::{Acl, Client, Perms};
use znode_harness::{Builder, PATIENCE, Server, require_version};
use znode_storage::{Error, Moment};

use crate::workload::{Seen, plant, rounds};
use crate::{busy, copy_of, data_of, files, open};

async fn replays_as_it_was(builder: Builder) -> Server {
    let server = builder.start();
    let client = Client::connect(&server.connect_string()).await.unwrap();
    let empty = Seen::now(&client).await;
    plant(&client).await;
    let (seen, _sessions) = rounds(&server.connect_string(), &client, 0..5).await;
    let folder = open(data_of(&server));
    seen.iter().chain([&empty]).for_each(|seen| seen.assert_in(&folder));

    // Each snapshot alone, with the logs, gives the last tree too.
    server.kill();
    let (whole, last) = (copy_of(&data_of(&server).join("version-2")), seen.last().unwrap());
    let report = open(whole.path()).verify();
    let sound = Vec::from_iter(
        report.snapshots.iter().filter_map(|file| Some((file, file.contents.as_ref().ok()?.0))),
    );
    assert!(sound.iter().any(|(file, end)| Some(*end) > file.start), "none was taken in mid-write");
    for (file, end) in sound.iter().rev() {
        if *end <= last.zxid {
            last.assert_in(&open(whole.path()));
        }
        std::fs::remove_file(&file.path).unwrap();
    }
    // Only the last can have been cut by the kill.
    assert!(
        report.loads && report.problems.len() == report.snapshots.len() - sound.len(),
        "{:?}",
        report.problems
    );
    assert!(
        report.problems.len() <= 1 && report.spans.len() == 1 && report.spans[0].first.zxid == 0,
        "{report:?}"
    );
    server
}

#[tokio::test]
async fn a_standalone_server() {
    replays_as_it_was(busy()).await;
}

#[tokio::test]
async fn compressed_snapshots() {
    require_version!(3, 6);
    let server = replays_as_it_was(busy().jvm_flag("-Dzookeeper.snapshot.compression.method=gz")).await;
    assert!(
        files(&data_of(&server).join("version-2"), "snapshot")[0]
            .1
            .extension()
            .is_some_and(|end| end == "gz")
    );
    let server = replays_as_it_was(busy().jvm_flag("-Dzookeeper.snapshot.compression.method=snappy")).await;
    assert!(
        files(&data_of(&server).join("version-2"), "snapshot")[0]
            .1
            .extension()
            .is_some_and(|end| end == "snappy")
    );
}

#[tokio::test]
async fn a_server_without_digests_or_lists_of_ephemerals() {
    require_version!(3, 6);
    let plain = busy()
        .jvm_flag("-Dzookeeper.digest.enabled=false")
        .jvm_flag("-Dzookeeper.closeSessionTxn.enabled=false");
    replays_as_it_was(plain).await;
}

#[tokio::test]
async fn members_that_were_killed_and_caught_up_by_snapshot() {
    // With no logs to send, a leader sends its tree to a member that is over 500 transactions behind.
    let ensemble = busy().jvm_flag("-Dzookeeper.snapshotSizeFactor=-1").start_ensemble(3);
    let (leader, followers) = (ensemble.leader(), ensemble.followers());
    let (late, steady) = (followers[0], followers[1]);
    let reader = Client::connect(&late.connect_string()).await.unwrap();
    plant(&reader).await;
    let (before, sessions) = rounds(&leader.connect_string(), &reader, 10..12).await;
    has_logged(late, &before[1]).await;
    late.kill();
    before.iter().for_each(|seen| seen.assert_in(&open(data_of(late))));

    let reader = Client::connect(&steady.connect_string()).await.unwrap();
    let (missed, _sessions) = rounds(&leader.connect_string(), &reader, 12..15).await;
    late.spawn();
    late.wait_serving();
    let (after, _sessions) = rounds(&leader.connect_string(), &reader, 15..16).await;
    has_logged(late, &after[0]).await;
    let folder = open(data_of(late));
    before.iter().chain(&after).for_each(|seen| seen.assert_in(&folder));
    let refused = folder.tree_at(Moment::Zxid(missed[0].zxid)).unwrap_err();
    assert!(matches!(&refused, Error::Refused { spans, .. } if spans.len() == 2), "{refused}");
    assert!(folder.verify().problems.iter().any(|problem| matches!(problem, Error::Hole { .. })));

    // The history goes on under a new leader, with no hole.
    drop(sessions);
    leader.kill();
    znode_harness::eventually("a new leader", async || reader.set("/a", "new epoch").await.is_ok()).await;
    let (last, _sessions) = rounds(&steady.connect_string(), &reader, 16..17).await;
    assert!(last[0].zxid >> 32 > after[0].zxid >> 32);
    has_logged(steady, &last[0]).await;
    let folder = open(data_of(steady));
    before.iter().chain(&missed).chain(&after).chain(&last).for_each(|seen| seen.assert_in(&folder));
    assert_eq!(folder.verify().spans.len(), 1);
}

/// A follower may apply a transaction before it has written it.
async fn has_logged(server: &Server, seen: &Seen) {
    let has = async || open(data_of(server)).tree_at(Moment::Zxid(seen.zxid)).is_ok();
    znode_harness::eventually("the transaction in the log", has).await;
}

#[tokio::test]
async fn a_member_that_missed_the_end_of_an_epoch_gives_no_tree_of_that_time() {
    require_version!(3, 6);
    let ensemble = busy().config("forceSnapshotSync", true).start_ensemble(3);
    let (leader, followers) = (ensemble.leader(), ensemble.followers());
    let (late, steady) = (followers[0], followers[1]);
    let client = Client::builder().session_timeout(PATIENCE).connect(&steady.connect_string()).await.unwrap();
    client.create("/app", "").await.unwrap();
    has_logged(late, &Seen::now(&client).await).await;
    late.kill();
    // It is the one change that leaves no zxid in a snapshot.
    client.set_acl("/app", &[Acl::anyone(Perms::READ)]).await.unwrap();
    let (missed, time) = (Seen::now(&client).await, "0s".parse().unwrap());
    has_logged(steady, &missed).await;
    leader.restart();
    leader.wait_serving();
    late.spawn();
    late.wait_serving();
    znode_harness::eventually("a new leader", async || client.set("/", "new epoch").await.is_ok()).await;
    let last = Seen::now(&client).await;
    has_logged(late, &last).await;
    has_logged(steady, &last).await;

    let (holed, whole) = (open(data_of(late)), open(data_of(steady)));
    for moment in [Moment::Zxid(missed.zxid), time] {
        assert!(holed.tree_at(moment).is_err(), "{moment} in {:?}", holed.verify());
        missed.assert_is(&whole.tree_at(moment).unwrap().tree);
    }
    assert!(
        matches!(holed.verify().problems[..], [Error::Hole { .. }]) && whole.verify().problems.is_empty()
    );
    assert!(whole.tree_at(Moment::Zxid(missed.zxid + 1000)).is_err());
}
