//! Snapshot and restore.

use std::{fs, io::Cursor, time::Duration};

use tokio::io::AsyncReadExt;
use znode_admin_client::{AdminClient, Auth, ErrorKind};
use znode_harness::{Payload, RawSession, SUPER_AUTH, Server, eventually, opcode, require_version, version};

use crate::{
    fake::{Answer, Fake, http},
    fixtures::{admin, admin_at, fails, servers},
};

fn admin_as(server: &Server, credentials: &str) -> AdminClient {
    let (user, password) = credentials.split_once(':').unwrap();
    admin_at(server.admin_addr()).auth(Auth::digest(user, password).unwrap()).build().unwrap()
}

/// More than the sockets' buffers hold, so that a refusal comes in the middle of the upload.
fn large_upload() -> impl tokio::io::AsyncRead + Unpin + Send + 'static {
    Cursor::new(b"ZKSN").chain(tokio::io::repeat(0).take(64 << 20))
}

#[tokio::test]
async fn a_restored_snapshot_gives_back_the_tree() {
    require_version!(3, 9);
    let server = Server::builder().admin_server().unset("admin.rateLimiterIntervalInMS").start();
    let root = admin_as(&server, SUPER_AUTH);
    let mut session = RawSession::connect(server.addr());
    let data = |n: u8| vec![n; 300_000];
    (0..10).for_each(|n| session.create(&format!("/n{n}"), &data(n)));
    // Without all permissions for everyone, the password has to be right.
    let restricted =
        Payload::default().buffer("/").int(1).int(1 | 4 | 8).buffer("world").buffer("anyone").int(-1);
    let zxid = session.call(opcode::SET_ACL, restricted).zxid;

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("backup");
    fails(admin(&server).snapshot_to_file(&file).await, ErrorKind::Unauthenticated, "401");
    let snapshot = root.snapshot_to_file(&file).await.unwrap();
    assert_eq!((snapshot.last_zxid.0, snapshot.size), (zxid, fs::metadata(&file).unwrap().len()));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    session.create("/later", b"");
    assert_eq!(session.call(opcode::DELETE, Payload::default().buffer("/n3").int(-1)).error, 0);
    assert_eq!(root.restore_from_file(&file).await.unwrap().last_zxid, snapshot.last_zxid);
    let mut session = RawSession::connect(server.addr());
    assert_eq!(session.get("/later"), None);
    (0..10).for_each(|n| assert!(session.get(&format!("/n{n}")) == Some(data(n)), "/n{n}"));

    let limited =
        fails(root.restore(Cursor::new(b"ZKSN")).await, ErrorKind::RateLimited, "rateLimiterIntervalInMS");
    assert_eq!(limited.status(), Some(429));
    // The server closes with the upload unread, and the reset can overtake its reply.
    for (client, kind, status) in
        [(&root, ErrorKind::RateLimited, "429"), (&admin(&server), ErrorKind::Unauthenticated, "401")]
    {
        match client.restore(large_upload()).await {
            Err(error) if error.kind() == ErrorKind::Interrupted => {
                assert!(error.message().contains("when it refuses an upload"), "{error}");
            }
            refused => _ = fails(refused, kind, status),
        }
    }

    let nobody = Payload::default().buffer("/").int(1).int(31).buffer("digest").buffer("a:b").int(-1);
    session.call(opcode::AUTH, Payload::default().int(0).buffer("digest").buffer(SUPER_AUTH));
    assert_eq!(session.call(opcode::SET_ACL, nobody).error, 0);
    fails(
        admin_as(&server, "guest:x").snapshot_on_server().await,
        ErrorKind::Forbidden,
        "all permissions on /",
    );
}

#[tokio::test]
async fn snapshots_in_every_role_or_a_clear_refusal() {
    require_version!(3, 6);
    let servers = servers().await;
    for (_, server) in servers.every_role() {
        let admin = admin_at(server.admin_addr()).auth(Auth::ip()).build().unwrap();
        let mut bytes = Vec::new();
        if !version().at_least(3, 9) {
            fails(admin.snapshot(&mut bytes).await, ErrorKind::UnknownCommand, "needs ZooKeeper 3.9");
            fails(admin.restore(large_upload()).await, ErrorKind::UnknownCommand, "needs ZooKeeper 3.9");
            continue;
        }
        let on_server = admin.snapshot_on_server().await.unwrap();
        let name = format!("data/version-2/snapshot.{:x}", on_server.last_zxid.0);
        assert_eq!(fs::metadata(server.dir().join(name)).unwrap().len(), on_server.size);
        assert_eq!(admin.snapshot(&mut bytes).await.unwrap().size, bytes.len() as u64);
        bytes.truncate(bytes.len() / 2);
        fails(admin.restore(Cursor::new(bytes)).await, ErrorKind::Status, "may be damaged");
    }
}

#[tokio::test]
async fn every_member_can_be_restored() {
    require_version!(3, 9);
    let servers = servers().await;
    let ensemble = servers.ensemble();
    // Nothing may be written between the snapshot and the last restore.
    let leader = admin_as(ensemble.leader(), SUPER_AUTH);
    eventually("all sessions to end", async || {
        leader.dump().await.unwrap().expiry_time_to_session_ids.values().all(Vec::is_empty)
    })
    .await;
    let mut session = RawSession::connect(ensemble.leader().addr());
    session.create(&znode_harness::unique_path(), b"");
    let mut bytes = Vec::new();
    let snapshot = leader.snapshot(&mut bytes).await.unwrap();
    for server in ensemble.members() {
        let admin = admin_as(server, SUPER_AUTH);
        eventually("the member to catch up", async || {
            admin.server_stats().await.unwrap().counters.last_processed_zxid == snapshot.last_zxid
        })
        .await;
        assert_eq!(admin.restore(Cursor::new(bytes.clone())).await.unwrap().last_zxid, snapshot.last_zxid);
    }
}

#[tokio::test]
async fn a_download_that_is_cut_short_leaves_nothing() {
    let start = |size: u32| http(200, &format!("last_zxid: 0x1\r\nsnapshot_size: {size}\r\n"), "ZKSN");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("backup");
    fs::write(&file, "yesterday's").unwrap();
    let untouched =
        || fs::read_dir(&folder).unwrap().count() == 1 && fs::read(&file).unwrap() == b"yesterday's";

    for (fake, kind, text) in [
        (Fake::always(start(9)).await, ErrorKind::Interrupted, "after 4 of 9 bytes"),
        (Fake::always(start(3)).await, ErrorKind::Malformed, "announced 3 bytes"),
        (Fake::always(http(200, "", "<html>")).await, ErrorKind::NotJson, "HTML"),
    ] {
        fails(admin_at(fake.addr).build().unwrap().snapshot_to_file(&file).await, kind, text);
        assert!(untouched());
    }
    let stalled = Fake::stalling(start(9)).await;
    let hasty = admin_at(stalled.addr).transfer_timeout(Duration::from_millis(50)).build().unwrap();
    fails(hasty.snapshot_to_file(&file).await, ErrorKind::Timeout, "50ms");
    fails(hasty.restore(large_upload()).await, ErrorKind::Timeout, "50ms");
    let patient = admin_at(stalled.addr).build().unwrap();
    tokio::select! {
        outcome = patient.snapshot_to_file(&file) => panic!("{outcome:?}"),
        () = eventually("the download to begin", async || !untouched()) => {}
    }
    assert!(untouched());

    let whole = Fake::always(start(4)).await;
    let admin = admin_at(whole.addr).build().unwrap();
    fails(admin.snapshot_to_file(folder.path()).await, ErrorKind::InvalidInput, "not a regular file");
    fails(admin.snapshot_to_file(folder.path().join("no/such")).await, ErrorKind::Io, "no/such");
    admin.snapshot_to_file(&file).await.unwrap();
    assert_eq!(fs::read(&file).unwrap(), b"ZKSN");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::PermissionsExt::mode(&fs::metadata(&file).unwrap().permissions()) & 0o777,
        0o600
    );
}

#[tokio::test]
async fn what_is_no_whole_snapshot_is_not_sent() {
    let fake = Fake::always("").await;
    let admin = admin_at(fake.addr).build().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("backup");
    fails(admin.restore_from_file(&file).await, ErrorKind::Io, "backup");
    let cases: [(&[u8], _); 4] = [
        (b"", "empty"),
        (b"\x1f\x8b\x08", "compressed"),
        (b"{}", "not a ZooKeeper snapshot"),
        (b"ZKSN", "cut short"),
    ];
    for (contents, text) in cases {
        fs::write(&file, contents).unwrap();
        fails(admin.restore_from_file(&file).await, ErrorKind::InvalidInput, text);
    }
    assert!(fake.requests().is_empty());
}

#[tokio::test]
async fn a_source_that_fails_is_not_blamed_on_the_server() {
    let fake = Fake::stalling("").await;
    let broken = futures_util::stream::iter([Ok(&b"ZKSN.."[..]), Err(std::io::Error::other("bad sector"))]);
    let upload =
        admin_at(fake.addr).build().unwrap().restore(tokio_util::io::StreamReader::new(broken)).await;
    fails(upload, ErrorKind::Io, "bad sector");
}

#[tokio::test]
async fn a_server_that_dies_during_a_restore_leaves_the_outcome_unknown() {
    let gateway = Fake::start(|request| {
        Answer::Close(if request.starts_with("POST") { String::new() } else { http(502, "", "") }.into())
    })
    .await;
    let upload = admin_at(gateway.addr).build().unwrap().restore(large_upload()).await;
    fails(upload, ErrorKind::Interrupted, "the outcome is unknown; the next request failed too: HTTP 502");
}
