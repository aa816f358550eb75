//! What becomes of calls and sessions when the connection breaks.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt};
use tokio::runtime::Handle;
use znode_client::{Acl, CreateOptions, Error, ErrorKind, Outcome, Perms, SessionTicket, State};
use znode_harness::{Action, Direction, Server, eventually, opcode, unblock};

use crate::support::{
    SESSION, builder, cut_off, expire_in_outage, in_time, proxied, sandbox, sent, skip, throttle_once,
};

fn verdict(error: Error) -> (ErrorKind, Outcome) {
    (error.kind(), error.outcome())
}

#[tokio::test]
async fn a_lost_write_has_an_unknown_outcome_and_only_the_reads_after_it_are_repeated() {
    let (client, proxy, _) = proxied(builder()).await;
    proxy.stall_open(Direction::ToClient);
    let cut = async {
        eventually("the last reply", async || proxy.frames().iter().any(|f| f.is_reply(opcode::GET_DATA)))
            .await;
        proxy.reset();
    };
    let (before, write, after, ()) =
        tokio::join!(client.exists("/a"), client.create("/a", "x"), client.get("/a"), cut);
    assert_eq!(before.unwrap_err().kind(), ErrorKind::ConnectionLoss);
    let error = write.unwrap_err();
    assert!(error.to_string().ends_with("(it may or may not have been applied)"), "{error}");
    assert_eq!(verdict(error), (ErrorKind::ConnectionLoss, Outcome::Unknown));
    assert_eq!(after.unwrap().0, "x");
    let ops: Vec<i32> = proxy.requests().iter().filter_map(|frame| frame.opcode()).collect();
    assert_eq!(ops.iter().filter(|op| **op == opcode::CREATE).count(), 1);
    assert!(ops.ends_with(&[opcode::MULTI, opcode::GET_DATA]), "{ops:?}");
}

#[tokio::test]
async fn a_read_that_breaks_every_connection_is_given_up() {
    let (client, proxy, _) = proxied(builder()).await;
    proxy.intercept(|frame| if frame.is_request(opcode::GET_ACL) { Action::Cut } else { Action::Forward });
    assert_eq!(in_time(client.acl("/")).await.unwrap_err().kind(), ErrorKind::ConnectionLoss);
    client.exists("/").await.unwrap();
}

#[tokio::test]
async fn a_write_that_is_dropped_or_times_out_in_an_outage_never_lands() {
    let (client, proxy, _) = proxied(builder().max_queued_bytes(0)).await;
    cut_off(&client, &proxy).await;
    let hasty = client.with_timeout(Duration::from_millis(10));
    for data in [vec![], vec![0; 100_000]] {
        assert!(client.create("/dropped", &data).now_or_never().is_none());
        assert_eq!(
            verdict(hasty.create("/late", &data).await.unwrap_err()),
            (ErrorKind::Timeout, Outcome::NotSent)
        );
    }
    let mut kept = pin!(client.create("/kept", vec![0; 100_000]));
    assert!((&mut kept).now_or_never().is_none());
    proxy.accept();
    kept.await.unwrap();
    assert_eq!(client.children("/").await.unwrap().to_vec(), ["kept"]);
}

#[tokio::test]
async fn a_large_request_that_is_dropped_when_its_turn_has_come_blocks_nobody() {
    let (client, _proxy, direct) = proxied(builder().max_queued_bytes(0)).await;
    let mut large = Box::pin(client.create("/large", vec![0; 100_000]));
    assert!((&mut large).now_or_never().is_none());
    direct.exists("/").await.unwrap();
    drop(large);
    assert!(in_time(client.children("/")).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_deadline_after_the_request_was_sent_has_an_unknown_outcome() {
    let (client, proxy, _) = proxied(builder()).await;
    proxy.stall(Direction::ToClient);
    let hasty = client.with_timeout(SESSION / 3);
    let deadline = sent(&proxy, opcode::CREATE).then(|()| skip(SESSION / 3));
    let error = tokio::join!(hasty.create("/a", ""), deadline).0.unwrap_err();
    assert_eq!(verdict(error), (ErrorKind::Timeout, Outcome::Unknown));
    proxy.release();
    assert_eq!(client.children("/").await.unwrap().to_vec(), ["a"]);
}

#[tokio::test]
async fn a_reconnect_carries_the_last_zxid_then_credentials_then_watches_then_calls() {
    let (client, proxy, direct) = proxied(builder().auth("digest", "ann:1")).await;
    client.add_auth("digest", "bob:2").await.unwrap();
    let (_, fires) = client.exists_and_watch("/other").await.unwrap();
    let (_, _stays) = client.exists_and_watch("/never").await.unwrap();
    let for_bob = CreateOptions::persistent().acl([Acl::digest("bob", "2", Perms::ALL)]);
    client.create_with("/secret", "x", &for_bob).await.unwrap();
    let seen = client.session_ticket().last_zxid();
    assert_eq!(proxy.frames().last().unwrap().zxid(), Some(seen));
    direct.create("/other", "").await.unwrap();
    fires.await.unwrap();

    cut_off(&client, &proxy).await;
    proxy.record(true);
    let (read, ()) = tokio::join!(client.get("/secret"), async { proxy.accept() });
    assert_eq!(read.unwrap().0, "x");
    let frames = proxy.frames();
    let last = frames.iter().filter(|frame| frame.connection == frames.last().unwrap().connection);
    let sent: Vec<_> = last.filter(|frame| frame.direction == Direction::ToServer).collect();
    assert_eq!(sent[0].zxid(), Some(seen));
    let ops = sent
        .iter()
        .filter_map(|frame| frame.opcode())
        .filter(|op| ![opcode::MULTI_READ, opcode::PING].contains(op));
    assert_eq!(Vec::from_iter(ops), [opcode::AUTH, opcode::AUTH, opcode::SET_WATCHES, opcode::GET_DATA]);
}

#[tokio::test]
async fn an_unknown_auth_scheme_fails_its_own_call_or_the_connect() {
    let client = sandbox().await;
    let mut states = client.states();
    let (before, auth, after) =
        tokio::join!(client.create("/a", ""), client.add_auth("nope", "x"), client.create("/b", ""));
    assert_eq!(auth.unwrap_err().kind(), ErrorKind::AuthFailed);
    assert!(before.is_ok() && after.is_ok(), "{before:?} {after:?}");
    assert_eq!(states.recv().await.unwrap().state, State::Connected);
    assert_eq!(states.recv().now_or_never(), None);

    let error = builder().auth("nope", "x").connect(&Server::shared().connect_string()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AuthFailed);
}

#[tokio::test]
async fn expiry_is_final_and_ends_every_call_watch_and_stream() {
    let (client, proxy, _) = proxied(builder()).await;
    let states = client.states();
    let (_, watch) = client.exists_and_watch("/a").await.unwrap();
    expire_in_outage(&client, &proxy).await;
    assert_eq!(watch.await.unwrap_err().kind(), ErrorKind::SessionExpired);
    assert_eq!(
        verdict(client.create("/a", "").await.unwrap_err()),
        (ErrorKind::SessionExpired, Outcome::NotSent)
    );
    assert_eq!(client.connected().await.unwrap_err().kind(), ErrorKind::SessionExpired);
    assert_eq!(
        states.map(|status| status.state).collect::<Vec<_>>().await,
        [State::Connected, State::Disconnected, State::Expired { presumed: false }]
    );
    client.close().await.unwrap();
}

#[tokio::test]
async fn with_no_server_in_reach_expiry_is_presumed() {
    let (client, proxy, _) = proxied(builder()).await;
    proxy.disconnect();
    // From here on nothing arrives, so the clock can jump.
    tokio::time::pause();
    let error = in_time(client.get("/")).await.unwrap_err();
    assert!(error.kind() == ErrorKind::SessionExpired && error.to_string().contains("presumed"), "{error}");
    assert_eq!(client.state(), State::Expired { presumed: true });
}

#[tokio::test]
async fn a_changed_session_id_is_an_expiry() {
    let (client, proxy, _) = proxied(builder()).await;
    // As a server does that cannot resume sessions, and hands out a new one without a word.
    proxy.intercept(|frame| match (frame.handshake, frame.direction) {
        (true, Direction::ToServer) => Action::Replace(frame.patched(16, &[0; 8])),
        _ => Action::Forward,
    });
    proxy.cut();
    assert_eq!(client.get("/").await.unwrap_err().kind(), ErrorKind::SessionExpired);
}

#[tokio::test]
async fn a_renewing_client_carries_on_in_a_new_session_but_its_pinned_handles_do_not() {
    let (client, proxy, direct) = proxied(builder().renew_session(true)).await;
    let (pinned, old) = (client.pin_session(), client.session_id());
    let (mut states, pinned_states) = (client.states(), pinned.states());
    client.create_with("/mine", "", &CreateOptions::ephemeral()).await.unwrap();
    let (_, watch) = client.exists_and_watch("/a").await.unwrap();
    expire_in_outage(&client, &proxy).await;
    assert_eq!(watch.await.unwrap_err().kind(), ErrorKind::SessionExpired);
    client.create("/a", "").await.unwrap();
    assert_eq!(direct.children("/").await.unwrap().to_vec(), ["a"]);

    let new = client.session_id();
    assert_ne!(new, old);
    let expired = State::Expired { presumed: false };
    for expected in
        [(State::Connected, old), (State::Disconnected, old), (expired, old), (State::Connected, new)]
    {
        assert_eq!(states.recv().await.map(|status| (status.state, status.session_id)), Some(expected));
    }
    assert_eq!(
        verdict(pinned.delete("/a").await.unwrap_err()),
        (ErrorKind::SessionExpired, Outcome::NotSent)
    );
    assert_eq!((pinned.state(), pinned_states.count().await), (expired, 3));
}

#[tokio::test]
async fn a_detached_session_is_resumed_by_its_id_and_password() {
    let first = sandbox().await;
    first.create_with("/mine", "", &CreateOptions::ephemeral()).await.unwrap();
    let ticket = first.detach().await.unwrap();
    assert_eq!(first.get("/").await.unwrap_err().kind(), ErrorKind::Closed);

    let target = format!("{}{}", Server::shared().addr(), first.root());
    let wrong = builder().renew_session(true).resume(SessionTicket::new(ticket.id(), &[1; 16], 0));
    assert_eq!(wrong.connect(&target).await.unwrap_err().kind(), ErrorKind::SessionExpired);
    let second = builder()
        .resume(SessionTicket::new(ticket.id(), ticket.password(), 0))
        .connect(&target)
        .await
        .unwrap();
    assert_eq!(second.get("/mine").await.unwrap().1.ephemeral_owner, second.session_id());
}

#[tokio::test]
async fn a_resumed_session_keeps_the_zxid_of_its_ticket_on_a_quiet_server() {
    let server = unblock(|| Server::builder().start()).await;
    let first = builder().connect(&server.connect_string()).await.unwrap();
    first.create("/a", "").await.unwrap();
    let ticket = first.detach().await.unwrap();
    let second = builder().resume(ticket.clone()).connect(&server.connect_string()).await.unwrap();
    assert!(ticket.last_zxid() > 0);
    assert_eq!(second.detach().await.unwrap().last_zxid(), ticket.last_zxid());
}

#[tokio::test]
async fn close_finishes_the_queued_calls_and_removes_the_ephemerals() {
    let (client, _proxy, direct) = proxied(builder()).await;
    let (sequential, ephemeral) = (CreateOptions::persistent().sequential(), CreateOptions::ephemeral());
    let mut writes: Vec<_> = (0..1500).map(|_| Box::pin(client.create_with("/n", "", &sequential))).collect();
    writes.push(Box::pin(client.create_with("/mine", "", &ephemeral)));
    for write in &mut writes {
        assert!(tokio::task::unconstrained(write).now_or_never().is_none());
    }
    let (closed, late) = tokio::join!(client.close(), client.create("/late", ""));
    closed.unwrap();
    assert_eq!(direct.children("/").await.unwrap().len(), 1500);
    assert!(join_all(writes).await.iter().all(Result::is_ok));
    assert_eq!(verdict(late.unwrap_err()), (ErrorKind::Closed, Outcome::NotSent));
}

#[tokio::test]
async fn dropping_the_last_handle_closes_the_session() {
    let (client, proxy, direct) = proxied(builder()).await;
    let view = client.chroot("/").unwrap();
    client.create_with("/mine", "", &CreateOptions::ephemeral()).await.unwrap();
    drop(client);
    let (_, watch) = view.exists_and_watch("/a").await.unwrap();
    drop(view);
    assert_eq!(watch.await.unwrap_err().kind(), ErrorKind::Closed);
    assert!(proxy.frames().iter().any(|frame| frame.is_request(opcode::CLOSE_SESSION)));
    assert_eq!(direct.exists("/mine").await.unwrap(), None);
}

#[tokio::test]
async fn close_ends_everything_though_the_server_is_silent_or_gone() {
    for is_silent in [true, false] {
        let (client, proxy, direct) = proxied(builder()).await;
        direct.close().await.unwrap();
        let (_, watch) = client.exists_and_watch("/a").await.unwrap();
        if is_silent {
            proxy.stall(Direction::ToServer)
        } else {
            cut_off(&client, &proxy).await
        }
        // From here on nothing arrives, so the clock can jump.
        tokio::time::pause();
        let (call, closed) = tokio::join!(client.get("/"), client.close());
        tokio::time::resume();
        assert_eq!(closed.unwrap_err().kind(), ErrorKind::ConnectionLoss);
        assert_eq!([call.unwrap_err().kind(), watch.await.unwrap_err().kind()], [ErrorKind::Closed; 2]);
        eventually("no task", async || Handle::current().metrics().num_alive_tasks() == 0).await;
    }
}

#[test]
fn calls_get_an_error_when_the_sessions_runtime_is_gone() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let first = runtime();
    let client = first.block_on(sandbox());
    let (_, watch) = first.block_on(client.exists_and_watch("/a")).unwrap();
    drop(first);
    let (call, watch) = runtime().block_on(async { tokio::join!(client.get("/"), watch) });
    assert!(call.unwrap_err().to_string().contains("runtime has shut down"));
    assert_eq!(watch.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn handshakes_that_get_no_further_do_not_keep_a_session_alive() {
    let (client, proxy, _) = proxied(builder().auth("digest", "a:b")).await;
    proxy.intercept(|frame| if frame.is_request(opcode::AUTH) { Action::Cut } else { Action::Forward });
    proxy.cut();
    let handshakes = async {
        loop {
            proxy.record(true);
            sent(&proxy, opcode::AUTH).await;
            skip(SESSION / 3).await;
        }
    };
    let error = tokio::select! {
        read = in_time(client.get("/")) => read.unwrap_err(),
        never = handshakes => never,
    };
    assert_eq!(
        (error.kind(), client.state()),
        (ErrorKind::SessionExpired, State::Expired { presumed: true })
    );
}

#[tokio::test]
async fn no_read_is_served_after_a_lost_write_until_a_transaction_has_succeeded() {
    let (client, proxy, _) = proxied(builder()).await;
    throttle_once(&proxy, opcode::MULTI);
    proxy.lose_reply(opcode::CREATE);
    client.create("/a", "").await.unwrap_err();
    client.get("/a").await.unwrap();
    assert_eq!(proxy.requests().iter().filter(|frame| frame.is_request(opcode::MULTI)).count(), 2);
}

#[tokio::test]
async fn a_resumed_session_keeps_the_timeout_that_a_new_leader_would_go_by() {
    let hosts = Server::shared().connect_string();
    let first = builder().session_timeout(SESSION / 2).connect(&hosts).await.unwrap();
    let second = builder().resume(first.detach().await.unwrap()).connect(&hosts).await.unwrap();
    assert_eq!(second.session_timeout(), SESSION / 2);
}
