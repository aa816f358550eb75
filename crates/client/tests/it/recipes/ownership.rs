//! Never two holders: whichever member fails, and however long the holder stands still.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use znode_client::recipes::{Election, LockOptions, Mutex, Naming, RwLock, Semaphore};
use znode_client::{CreateOptions, ErrorKind, Op, State};
use znode_harness::{
    Action, Direction, Ensemble, Frame, Proxy, RawSession, Server, eventually, opcode, unblock, unique_path,
    wait_until,
};

use super::count;
use crate::support::{SESSION, builder, cut_off, in_time, proxied, sandbox, skip};

const TIMEOUT: Duration = Duration::from_secs(4);

async fn ensemble() -> Ensemble {
    // A member that is cut off goes on serving for a minute, however long an election takes.
    unblock(|| Server::builder().config("syncLimit", 240).proxied_links().start_ensemble(3)).await
}

/// Takes a lock on `member`, causes the fault as that answers a heartbeat, and returns the time from the last
/// moment at which the lock was held until another party had it. Load can only make that longer.
async fn margin(ensemble: &Ensemble, member: &Server, fault: impl Fn() + Send + 'static) -> Duration {
    let (proxy, lock) = (Proxy::start(member.addr()), unique_path());
    let others = ensemble.members().iter().filter(|other| other.id() != member.id());
    let others = Vec::from_iter(others.map(Server::connect_string)).join(",");
    let rival = builder().connect(&others).await.unwrap();
    let holder = builder().session_timeout(TIMEOUT).connect(&proxy.connect_string()).await.unwrap();
    let guard = Arc::new(Mutex::new(&holder, &lock).lock().await.unwrap());

    // By the fourth answer the handshake, which renews a session at once, is long past.
    let mut answers = 0;
    let strike = move |frame: &Frame| {
        answers += usize::from(frame.is_reply(opcode::SYNC) || frame.is_reply(opcode::MULTI));
        (answers == 4).then(&fault).is_some()
    };
    proxy.once(strike, Action::Forward).fired().await;
    let (stop, stopped) = std::sync::mpsc::channel::<()>();
    let last_held = unblock(move || {
        let mut last_held = None;
        while stopped.recv_timeout(Duration::from_millis(1))
            == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
        {
            let now = Instant::now();
            last_held = guard.is_held().then_some(now).or(last_held);
        }
        last_held
    });
    let _next = in_time(Mutex::new(&rival, &lock).lock()).await.unwrap();
    let acquired = Instant::now();
    drop(stop);
    last_held.await.map_or(Duration::MAX, |last_held| acquired.saturating_duration_since(last_held))
}

#[tokio::test]
async fn a_holder_on_a_follower_that_is_cut_off_or_frozen_has_its_whole_margin() {
    let ensemble = ensemble().await;
    let (leader, followers) = (ensemble.leader(), ensemble.followers());
    let link = ensemble.link(followers[0], leader).clone();
    let cut_off = margin(&ensemble, followers[0], move || link.stall(Direction::ToServer)).await;
    assert!(cut_off >= TIMEOUT / 3, "cut off: {cut_off:?}");

    let mended = ensemble.clone();
    unblock(move || {
        mended.mend_links();
        mended.leader();
    })
    .await;
    let follower = ensemble.followers()[1];
    let frozen = follower.clone();
    let frozen = margin(&ensemble, follower, move || frozen.pause()).await;
    assert!(frozen >= TIMEOUT / 3, "frozen: {frozen:?}");
}

#[tokio::test]
async fn a_holder_on_a_leader_that_is_deposed_has_its_whole_margin() {
    let ensemble = ensemble().await;
    let (members, leader) = (ensemble.clone(), ensemble.leader().clone());
    let margin = margin(&ensemble, ensemble.leader(), move || members.depose(&leader)).await;
    assert!(margin >= TIMEOUT / 3, "{margin:?}");
}

#[tokio::test]
async fn a_session_with_no_guard_only_pings_and_keeps_a_member_that_answers() {
    let ensemble = ensemble().await;
    let (leader, follower) = (ensemble.leader(), ensemble.followers()[0]);
    let proxy = Proxy::start(follower.addr());
    let client = builder().connect(&proxy.connect_string()).await.unwrap();
    client.create_with("/mine", "", &CreateOptions::ephemeral()).await.unwrap();
    Mutex::new(&client, "/l").lock().await.unwrap().release().await.unwrap();
    let connections = proxy.connections();

    // As when the disks stall, nothing that needs the leader is answered.
    ensemble.link(follower, leader).stall(Direction::ToClient);
    for _ in 0..5 {
        proxy.record(true);
        let received = client.stats().bytes_received;
        skip(SESSION / 4).await;
        eventually("a heartbeat", async || !proxy.frames().is_empty()).await;
        assert_eq!(proxy.frames()[0].opcode(), Some(opcode::PING));
        eventually("its answer", async || client.stats().bytes_received > received).await;
    }
    assert_eq!((client.state(), proxy.connections()), (State::Connected, connections));
}

#[tokio::test]
async fn work_is_not_polled_again_after_its_runtime_stood_still() {
    let (client, _proxy, _) = proxied(builder().session_timeout(TIMEOUT)).await;
    let guard = Mutex::new(&client, "/l").lock().await.unwrap();
    let mut polls = 0;
    let result = {
        let mut work = pin!(guard.while_held(poll_fn(|_| {
            polls += 1;
            if polls == 1 { Poll::Pending } else { Poll::Ready(()) }
        })));
        assert!(work.as_mut().now_or_never().is_none());
        // This holds up the only thread of the session's runtime.
        let (mut other, node) =
            (RawSession::connect(Server::shared().addr()), client.root().to_owned() + guard.path());
        wait_until("the session to expire", || other.get(&node).is_none());
        work.await
    };
    assert_eq!((result.map_err(|error| error.kind()), polls), (Err(ErrorKind::LockLost), 1));
}

#[tokio::test]
async fn work_that_blocks_past_the_lease_does_not_count_as_done_under_the_lock() {
    let (client, _proxy, _) = proxied(builder().session_timeout(TIMEOUT)).await;
    let guard = Mutex::new(&client, "/l").lock().await.unwrap();
    let result = guard.while_held(async { wait_until("the doubt", || !guard.is_held()) }).await;
    assert_eq!(result.unwrap_err().kind(), ErrorKind::LockLost);
}

#[tokio::test]
async fn names_that_kazoo_would_not_wait_for_are_refused() {
    let client = sandbox().await;
    let options = || LockOptions::new().naming(Naming::CuratorBesideKazoo);
    let lock = RwLock::new(&client, "/l").with_options(options());
    for refused in [
        lock.write().await.map(drop),
        lock.read().await.map(drop),
        Semaphore::new(&client, "/l", 2).with_options(options()).acquire().await.map(drop),
        Election::new(&client, "/l").with_options(options()).campaign("id").await.map(drop),
    ] {
        let error = refused.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().contains("kazoo's names"), "{error}");
    }
    assert_eq!(count(&client, "/").await, 0);
    assert!(
        Election::selector(&client, "/l").with_options(options()).campaign("id").await.unwrap().is_held()
    );
}

#[tokio::test]
async fn a_lost_guard_says_so_whatever_else_is_wrong_with_its_writes() {
    let client = sandbox().await;
    client.create("/a", "").await.unwrap();
    let guard = Mutex::new(&client, "/l").lock().await.unwrap();
    let error = guard.multi(&[Op::set("/a", "1"), Op::set_if("/a", "2", 7)]).await.unwrap_err();
    assert_eq!((error.kind(), error.index()), (ErrorKind::BadVersion, Some(1)));

    client.delete(guard.path()).await.unwrap();
    in_time(guard.lost()).await;
    for op in [Op::set_if("/a", "", 7), Op::create("/a", ""), Op::delete("/missing")] {
        assert_eq!(guard.multi(&[op]).await.unwrap_err().kind(), ErrorKind::LockLost);
    }
}

#[tokio::test]
async fn a_guards_check_holds_under_any_chroot() {
    let client = sandbox().await;
    client.create("/other", "").await.unwrap();
    let guard = Mutex::new(&client, "/l").lock().await.unwrap();
    let (check, handles) =
        ([guard.check()], [client.clone(), client.chroot("/other").unwrap(), client.without_chroot()]);
    for handle in &handles {
        handle.multi(&check).await.unwrap();
    }
    guard.release().await.unwrap();
    for handle in &handles {
        assert_eq!(handle.multi(&check).await.unwrap_err().kind(), ErrorKind::NoNode);
    }
}

#[tokio::test]
async fn a_renewing_client_closes_the_session_that_it_gave_up() {
    let (client, proxy, _) = proxied(builder().renew_session(true)).await;
    let election = Election::new(&client, "/e");
    let old = election.campaign("old").await.unwrap();
    cut_off(&client, &proxy).await;
    // The server's clock does not move, so it keeps the session.
    skip(SESSION * 2).await;
    in_time(old.lost()).await;
    let (mut other, node) =
        (RawSession::connect(Server::shared().addr()), client.root().to_owned() + old.path());
    assert!(other.get(&node).is_some());

    proxy.accept();
    in_time(client.connected()).await.unwrap();
    assert_eq!(other.get(&node), None);
    assert!(election.try_campaign("new").await.unwrap().is_some());
}
