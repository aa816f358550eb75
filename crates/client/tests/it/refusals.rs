//! What real servers do beside the plain path: replies out of turn, read-only members, and settings that change
//! the order of things.

use futures_util::future::{join, join_all};
use znode_client::{Acl, Client, CreateOptions, ErrorKind, Op, Outcome, Perms, State};
use znode_harness::{
    Action, Direction, Ensemble, Frame, Mode, Payload, Proxy, Server, eventually, opcode, require_version,
    unblock, version,
};

use crate::support::{SESSION, as_user, builder, cut_off, in_time, proxied, sandbox, sent, skip};

const MARSHALLING_ERROR: i32 = -5;

fn kind<T>(result: znode_client::Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

#[tokio::test]
async fn an_eager_refusal_overtakes_earlier_writes_and_harms_none() {
    require_version!(3, 6);
    let ensemble = unblock(|| Server::builder().config("enableEagerACLCheck", true).start_ensemble(3)).await;
    let client = builder().connect(&ensemble.followers()[0].connect_string()).await.unwrap();
    client.create("/open", "").await.unwrap();
    client
        .create_with("/shut", "", &CreateOptions::persistent().acl([Acl::anyone(Perms::READ)]))
        .await
        .unwrap();
    let no_login = CreateOptions::persistent().acl([Acl::creator(Perms::ALL)]);
    for _ in 0..20 {
        let (allowed, denied, invalid) = tokio::join!(
            client.set("/open", "x"),
            client.set("/shut", "x"),
            client.create_with("/new", "", &no_login)
        );
        assert_eq!(
            [kind(allowed), kind(denied), kind(invalid)],
            [None, Some(ErrorKind::NoAuth), Some(ErrorKind::InvalidAcl)]
        );
    }
    assert_eq!(client.stats().reconnects, 0);
}

/// A client of an ensemble that has then lost its quorum, but for the member that the client may read from.
async fn after_the_quorum(renews: bool) -> (Ensemble, Client) {
    let ensemble = unblock(|| Server::builder().read_only_mode().start_ensemble(3)).await;
    let builder = builder().allow_read_only(true).renew_session(renews);
    let client = builder.connect(&ensemble.members()[0].connect_string()).await.unwrap();
    client.create_with("/mine", "x", &CreateOptions::ephemeral()).await.unwrap();
    let members = ensemble.clone();
    unblock(move || {
        members.members()[1..].iter().for_each(Server::kill);
        members.members()[0].wait_mode(Mode::ReadOnly);
    })
    .await;
    eventually("reads", async || client.state() == State::ReadOnly || client.state().is_ended()).await;
    (ensemble, client)
}

#[tokio::test]
async fn a_session_that_loses_the_quorum_reads_meanwhile_and_then_goes_on() {
    require_version!(3, 6);
    let (ensemble, client) = after_the_quorum(false).await;
    let (data, stat) = client.get("/mine").await.unwrap();
    assert_eq!((data.to_str().unwrap(), stat.ephemeral_owner), ("x", client.session_id()));
    for _ in 0..20 {
        // The refusal overtakes the reads.
        let (reads, write) =
            join(join_all((0..20).map(|_| client.exists("/mine"))), client.set("/mine", "y")).await;
        assert_eq!((reads.into_iter().find_map(kind), kind(write)), (None, Some(ErrorKind::ReadOnly)));
    }

    let members = ensemble.clone();
    unblock(move || members.start_all()).await;
    eventually("the quorum", async || client.state() == State::Connected).await;
    assert_eq!(client.set("/mine", "y").await.unwrap().ephemeral_owner, client.session_id());
}

#[tokio::test]
async fn a_close_without_a_quorum_does_not_claim_that_the_session_is_gone() {
    require_version!(3, 7);
    let (_ensemble, client) = after_the_quorum(true).await;
    assert_eq!(kind(client.close().await), Some(ErrorKind::ReadOnly));
}

#[tokio::test]
async fn a_read_settles_an_unknown_write_on_a_leader_that_does_not_wait_for_forwarded_ones() {
    require_version!(3, 7);
    let servers = Server::builder()
        .config("forward_learner_requests_to_commit_processor_disabled", true)
        .proxied_links();
    let ensemble = unblock(move || servers.start_ensemble(3)).await;
    let (leader, followers) = (ensemble.leader(), ensemble.followers());
    let (first, second) = (Proxy::start(followers[0].addr()), Proxy::start(leader.addr()));
    second.refuse();
    let client = builder().connect(&format!("{},{}", first.addr(), second.addr())).await.unwrap();
    client.create("/a", "old").await.unwrap();

    // The leader proposes the write, and no follower hears of it yet.
    followers.iter().for_each(|follower| ensemble.link(follower, leader).stall(Direction::ToClient));
    let proposals = leader.metric("zk_proposal_count");
    let lose = async {
        eventually("the proposal", async || leader.metric("zk_proposal_count") > proposals).await;
        second.accept();
        first.disconnect();
    };
    assert_eq!(join(client.set("/a", "new"), lose).await.0.unwrap_err().outcome(), Outcome::Unknown);
    let commit = async {
        sent(&second, opcode::GET_DATA).await;
        // Its answer to a word shows that the leader has had the time to answer.
        let addr = leader.addr();
        unblock(move || znode_harness::four_letter_word(addr, "srvr")).await.unwrap();
        ensemble.mend_links();
    };
    assert_eq!(join(client.get("/a"), commit).await.0.unwrap().0, "new");
}

#[tokio::test]
async fn a_write_behind_a_new_acl_is_checked_against_it() {
    let client = sandbox().await;
    let (admin_only, open) = ([Acl::anyone(Perms::ADMIN)], [Acl::anyone(Perms::ALL)]);
    client.create("/a", "").await.unwrap();
    for _ in 0..50 {
        let (shut, denied, opened, allowed) = tokio::join!(
            client.set_acl("/a", &admin_only),
            client.set("/a", "x"),
            client.set_acl("/a", &open),
            client.set("/a", "y"),
        );
        assert_eq!([shut, denied, opened, allowed].map(kind), [None, Some(ErrorKind::NoAuth), None, None]);
    }
    let read_only = [Acl::anyone(Perms::READ)];
    let (first, second) = join(client.set_acl("/a", &read_only), client.set_acl("/a", &open)).await;
    assert_eq!([first, second].map(kind), [None, Some(ErrorKind::NoAuth)]);
}

#[tokio::test]
async fn a_name_beyond_the_basic_plane_comes_back_whole() {
    let user = "\u{20bb7}\u{7530}";
    let client = as_user(&sandbox().await, "owner").await;
    let acl = [Acl::digest(user, "secret", Perms::ALL), Acl::anyone(Perms::ALL)];
    client.create_with("/a", "", &CreateOptions::persistent().acl(acl.clone())).await.unwrap();
    assert_eq!(client.acl("/a").await.unwrap().0, acl);
}

#[tokio::test]
async fn a_multi_with_a_kind_of_node_that_the_server_lacks_is_unsupported() {
    let client = sandbox().await;
    let ttl = CreateOptions::ttl(SESSION);
    for (node, options) in [("/container", CreateOptions::container()), ("/ttl", ttl)] {
        let result = client.multi(&[Op::set("/", ""), Op::create_with(node, "", &options)]).await;
        let failure = result.err().map(|error| (error.kind(), error.outcome(), error.index()));
        let expected =
            (!version().at_least(3, 5)).then_some((ErrorKind::Unsupported, Outcome::Refused, Some(1)));
        assert_eq!(failure, expected);
    }
}

/// Answers as a server does that has thrown an exception.
fn throw(frame: &Frame) -> Action {
    Action::Replace(Payload::reply(frame.xid().unwrap(), frame.zxid().unwrap(), MARSHALLING_ERROR).into())
}

#[tokio::test]
async fn a_read_that_makes_the_server_throw_fails_alone() {
    require_version!(3, 6);
    let (client, proxy, direct) = proxied(builder()).await;
    direct.multi(&["/a", "/bad", "/c"].map(|node| Op::create(node, ""))).await.unwrap();
    let mut poisoned = Vec::new();
    proxy.intercept(move |frame| {
        if frame.direction == Direction::ToServer && frame.body().windows(4).any(|bytes| bytes == b"/bad") {
            poisoned.push(frame.xid());
        } else if frame.direction == Direction::ToClient && poisoned.contains(&frame.xid()) {
            return throw(frame);
        }
        Action::Forward
    });
    let client = client.with_small_nodes();
    let reads = join_all(["/a", "/bad", "/c"].map(|node| client.get(node))).await;
    assert_eq!(Vec::from_iter(reads.into_iter().map(kind)), [None, Some(ErrorKind::Server), None]);
    assert!(client.stats().merged_reads >= 3);
}

#[tokio::test]
async fn a_close_that_the_server_refuses_is_an_error() {
    let (client, proxy, _) = proxied(builder()).await;
    proxy.intercept(|frame| match frame.xid().filter(|_| frame.is_request(opcode::CLOSE_SESSION)) {
        Some(xid) => Action::Reply(Payload::reply(xid, 0, -127).into()),
        None => Action::Forward,
    });
    assert_eq!(kind(client.close().await), Some(ErrorKind::Throttled));
}

#[tokio::test]
async fn a_server_whose_data_was_wiped_is_named_as_behind() {
    let server = unblock(Server::start).await;
    let proxy = Proxy::start(server.addr());
    let client = builder().connect(&proxy.connect_string()).await.unwrap();
    for _ in 0..10 {
        client.set("/", "x").await.unwrap();
    }
    cut_off(&client, &proxy).await;
    let wiped = server.clone();
    unblock(move || {
        wiped.kill();
        std::fs::remove_dir_all(wiped.dir().join("data")).unwrap();
        wiped.restart();
    })
    .await;

    let before = proxy.connections();
    proxy.accept();
    eventually("some attempts", async || proxy.connections() >= before + 5).await;
    skip(SESSION * 2).await;
    let error = in_time(client.get("/")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SessionExpired);
    assert!(error.to_string().contains("the server is behind this client: it is at zxid 0x0"), "{error}");
}

#[tokio::test]
async fn an_empty_multi_is_not_sent() {
    let (client, proxy, _) = proxied(builder()).await;
    assert_eq!(client.multi(&[]).await.unwrap(), []);
    client.sync("/").await.unwrap();
    assert!(!proxy.frames().iter().any(|frame| frame.is_request(opcode::MULTI)));
}
