//! Registrations, groups and service discovery.

use znode_client::recipes::{Discovery, Group, Instance, Registration, RegistrationOptions, ServiceType};
use znode_client::{Acl, Client, CreateOptions, ErrorKind, Perms};
use znode_harness::{Action, eventually};

use super::{BRIEF, beside, count, is_created, until_count};
use crate::support::{builder, cut_off, expire, in_time, proxied, sandbox};

async fn until_owned(direct: &Client, path: &str, owner: &Client, data: &str) {
    eventually("the node", async || {
        direct
            .get(path)
            .await
            .is_ok_and(|(now, stat)| now == data && stat.ephemeral_owner == owner.session_id())
    })
    .await;
}

#[tokio::test]
async fn a_registration_comes_back_after_a_deletion_and_an_expiry() {
    let (client, _proxy, direct) = proxied(builder().renew_session(true)).await;
    let me = Registration::new(&client, "/a/me", "one");
    assert_eq!(me.registered().await.unwrap(), "/a/me");
    me.set("two").await.unwrap();
    assert_eq!(me.set(vec![0; 2 << 20]).await.unwrap_err().kind(), ErrorKind::RequestTooLarge);
    assert!(me.is_registered() && client.get("/a/me").await.unwrap().0 == "two");

    direct.delete("/a/me").await.unwrap();
    until_owned(&direct, "/a/me", &client, "two").await;
    expire(&client).await;
    until_owned(&direct, "/a/me", &client, "two").await;
    me.close().await.unwrap();
    assert_eq!(direct.exists("/a/me").await.unwrap(), None);
}

#[tokio::test]
async fn another_sessions_node_is_waited_for_and_never_deleted() {
    let client = sandbox().await;
    let old = beside(&client).await;
    old.create_with("/me", "old", &CreateOptions::ephemeral()).await.unwrap();
    let quitter = Registration::new(&client, "/me", "quitter");
    eventually("it to wait", async || client.stats().watches == 1).await;
    quitter.close().await.unwrap();

    let me = Registration::new(&client, "/me", "new");
    assert!(tokio::time::timeout(BRIEF, me.registered()).await.is_err() && !me.is_registered());
    assert_eq!(client.get("/me").await.unwrap().0, "old");
    old.close().await.unwrap();
    until_owned(&client, "/me", &client, "new").await;

    client.create("/taken", "").await.unwrap();
    assert_eq!(Registration::new(&client, "/taken", "").failed().await.kind(), ErrorKind::NodeExists);
    assert_eq!(Registration::new(&client, "/a/", "").failed().await.kind(), ErrorKind::InvalidPath);
    expire(&client).await;
    assert_eq!(in_time(me.failed()).await.kind(), ErrorKind::SessionExpired);
}

#[tokio::test]
async fn a_sequential_registration_keeps_one_node_and_one_name() {
    let sequential = RegistrationOptions::new().sequential();
    for options in [sequential.clone(), sequential.persistent()] {
        let (client, proxy, direct) = proxied(builder()).await;
        direct.create("/w", "").await.unwrap();
        let lost = proxy.once(is_created, Action::Cut);
        let me = Registration::with_options(&client, "/w/n-", "data", &options);
        let node = in_time(me.registered()).await.unwrap();
        assert!(lost.frame().is_some() && node.ends_with("-n-0000000000"), "{node}");
        direct.delete(&node).await.unwrap();
        eventually("the node", async || direct.exists(&node).await.unwrap().is_some()).await;
        assert_eq!(count(&direct, "/w").await, 1);
        drop(me);
        until_count(&direct, "/w", 0).await;

        let held = proxy.once(is_created, Action::Stall.then(Action::Forward));
        let me = Registration::with_options(&client, "/w/n-", "data", &options);
        held.fired().await;
        drop(me);
        proxy.cut();
        until_count(&direct, "/w", 0).await;
    }
}

#[tokio::test]
async fn a_group_shows_members_as_they_come_and_go() {
    let client = sandbox().await;
    let other = beside(&client).await;
    let (group, theirs) = (Group::new(&client, "/g").await.unwrap(), Group::new(&other, "/g").await.unwrap());
    let _b = theirs.join("b", "there").await.unwrap();
    let _a = group.join("a", "here").await.unwrap();
    assert_eq!(Vec::from_iter(group.members().unwrap().into_keys()), ["a", "b"]);
    assert_eq!(group.members().unwrap()["b"], "there");
    for id in ["", "x/y", ".."] {
        assert_eq!(group.join(id, "").await.unwrap_err().kind(), ErrorKind::InvalidPath);
    }
    other.close().await.unwrap();
    eventually("the member to go", async || group.members().unwrap().len() == 1).await;
}

#[tokio::test]
async fn a_service_offers_its_enabled_instances_in_turn() {
    let client = sandbox().await;
    let discovery = Discovery::new(&client, "/services");
    let search = discovery.watch("search").await.unwrap();
    assert_eq!((search.pick().unwrap(), discovery.services().await.unwrap().len()), (None, 0));
    let mut registered = Vec::new();
    for (port, kind) in
        [(1, ServiceType::Dynamic), (2, ServiceType::DynamicSequential), (3, ServiceType::Static)]
    {
        let mut instance = Instance::new("search", "host", port);
        instance.service_type = kind;
        registered.push(discovery.register(instance).await.unwrap());
    }
    client.create("/services/search/junk", "not JSON").await.unwrap();
    registered[0].update(|instance| instance.enabled = false).await.unwrap();
    let renamed = registered[0].update(|instance| instance.id.push('x')).await;
    assert_eq!(renamed.unwrap_err().kind(), ErrorKind::InvalidArgument);

    search.cache().sync().await.unwrap();
    let mut ports = Vec::from_iter((0..4).map(|_| search.pick().unwrap().unwrap().port.unwrap()));
    ports.sort_unstable();
    assert_eq!(ports, [2, 2, 3, 3]);
    let all = discovery.instances("search").await.unwrap();
    assert!(all.len() == 3 && registered.iter().all(|one| all.contains(one.instance())));
    assert_eq!(discovery.services().await.unwrap(), ["search"]);
    drop(registered);
    eventually("the instances to go", async || search.instances().unwrap().is_empty()).await;
}

#[test]
fn an_endpoint_needs_an_address_and_a_valid_port() {
    for (address, shown) in [("host", "host:80"), ("::1", "[::1]:80"), ("[::1]", "[::1]:80")] {
        assert_eq!(Instance::new("search", address, 80).endpoint().unwrap().to_string(), shown);
    }
    let mut instance = Instance::new("search", "host", 80);
    assert_eq!(instance.ssl_endpoint(), None);
    (instance.port, instance.ssl_port) = (Some(-1), Some(443));
    assert_eq!((instance.endpoint(), instance.ssl_endpoint().unwrap().port()), (None, 443));
    instance.address = None;
    assert_eq!(instance.ssl_endpoint(), None);
}

#[tokio::test]
async fn a_registration_that_fails_deletes_no_node_that_it_never_had() {
    let client = sandbox().await;
    let (persistent, read_only) = (RegistrationOptions::new().persistent(), [Acl::anyone(Perms::READ)]);
    client.create_with("/theirs", "kept", &CreateOptions::persistent().acl(read_only)).await.unwrap();
    for (size, kind) in [(1, ErrorKind::NoAuth), (2 << 20, ErrorKind::RequestTooLarge)] {
        let me = Registration::with_options(&client, "/theirs", vec![0; size], &persistent);
        assert_eq!(me.failed().await.kind(), kind);
        me.close().await.unwrap();
        assert_eq!(client.get("/theirs").await.unwrap().0, "kept");
    }

    let me = Registration::with_options(&client, "/later", vec![0; 2 << 20], &persistent);
    assert_eq!(me.failed().await.kind(), ErrorKind::RequestTooLarge);
    client.create("/later", "kept").await.unwrap();
    me.close().await.unwrap();
    assert_eq!(client.get("/later").await.unwrap().0, "kept");
}

#[tokio::test]
async fn an_update_that_was_given_up_is_not_undone_by_the_next() {
    let (client, proxy, _) = proxied(builder()).await;
    let discovery = Discovery::new(&client, "/services");
    let mut me = discovery.register(Instance::new("search", "host", 1)).await.unwrap();
    cut_off(&client, &proxy).await;
    assert!(tokio::time::timeout(BRIEF, me.update(|instance| instance.enabled = false)).await.is_err());
    proxy.accept();
    me.update(|instance| instance.port = Some(2)).await.unwrap();
    let stored = discovery.instances("search").await.unwrap().remove(0);
    assert_eq!((stored.enabled, stored.port, &stored), (false, Some(2), me.instance()));
}

#[tokio::test]
async fn a_read_only_registration_gets_parents_that_let_it_come_and_go() {
    let anonymous = sandbox().await;
    let owner = crate::support::as_user(&anonymous, "owner").await;
    let read_only = RegistrationOptions::new().acl([Acl::anyone(Perms::READ)]);
    for (client, node) in [(&anonymous, "/anonymous/a/r"), (&owner, "/owned/a/r")] {
        let registration = Registration::with_options(client, node, "x", &read_only);
        in_time(registration.registered()).await.unwrap();
        assert_eq!(anonymous.set(node, "y").await.unwrap_err().kind(), ErrorKind::NoAuth);
        assert_eq!(anonymous.delete(node).await.unwrap_err().kind(), ErrorKind::NoAuth);
        // A session with no login has only the rights of anyone, so its node goes with it.
        let closed = registration.close().await.err().map(|error| error.kind());
        assert_eq!(closed, node.starts_with("/anonymous").then_some(ErrorKind::NoAuth));
    }
    assert_eq!(owner.exists("/owned/a/r").await.unwrap(), None);
}

#[tokio::test]
async fn a_persistent_registration_that_is_closed_at_once_takes_the_node_with_it() {
    let client = sandbox().await;
    let persistent = RegistrationOptions::new().persistent();
    client.create("/r", "old").await.unwrap();
    Registration::with_options(&client, "/r", "new", &persistent).close().await.unwrap();
    assert_eq!(client.exists("/r").await.unwrap(), None);

    client
        .create_with("/r", "theirs", &CreateOptions::persistent().acl([Acl::anyone(Perms::READ)]))
        .await
        .unwrap();
    let error = Registration::with_options(&client, "/r", "new", &persistent).close().await.unwrap_err();
    assert_eq!(
        (error.kind(), client.get("/r").await.unwrap().0.to_str().unwrap()),
        (ErrorKind::NoAuth, "theirs")
    );
}

#[tokio::test]
async fn a_member_that_has_closed_is_no_longer_listed() {
    let (client, proxy, _) = proxied(builder()).await;
    let group = Group::new(&client, "/g").await.unwrap();
    proxy.delay(znode_harness::Direction::ToClient, BRIEF);
    group.join("id", "").await.unwrap().close().await.unwrap();
    assert_eq!(group.cache().len(), 0);
}

#[tokio::test]
async fn a_service_and_a_group_fail_once_their_session_has_ended() {
    let (client, _proxy, direct) = proxied(builder()).await;
    let _instance = Discovery::new(&direct, "/d").register(Instance::new("s", "h", 1)).await.unwrap();
    let service = Discovery::new(&client, "/d").watch("s").await.unwrap();
    let group = Group::new(&client, "/d/s").await.unwrap();
    assert!(service.pick().unwrap().is_some());
    expire(&client).await;
    eventually("the end", async || service.pick().is_err() && group.members().is_err()).await;
    assert_eq!(service.instances().unwrap_err().kind(), ErrorKind::SessionExpired);
}
