//! One policy of ACLs and parents, for every call that creates.

use futures_util::TryStreamExt;
use znode_client::recipes::{
    Barrier, Counter, Discovery, DoubleBarrier, Election, Group, Instance, LockOptions, Mutex, Naming, Queue,
    Registration, Semaphore, update,
};
use znode_client::tree::{BulkOptions, WalkOptions};
use znode_client::{Acl, AclPolicy, Client, CreateOptions, ErrorKind, Op, Parents, Perms};
use znode_harness::{Server, eventually, require_version};

use crate::support::{as_user, builder, sandbox};

#[tokio::test]
async fn every_call_that_creates_obeys_the_policy() {
    let root = sandbox().await;
    let policy = AclPolicy::fixed([Acl::creator(Perms::ALL)]);
    let hosts = Server::shared().connect_string() + root.root();
    let client = builder().auth("digest", "app:secret").acl_policy(policy).connect(&hosts).await.unwrap();
    let persistent = CreateOptions::persistent();

    client.create("/plain", "").await.unwrap();
    client.chroot("/plain").unwrap().create_with("/", "", &persistent.clone().sequential()).await.unwrap();
    client.multi(&[Op::create("/multi", "")]).await.unwrap();
    client
        .create_many([("/many", "")], &persistent, &BulkOptions::new())
        .await
        .unwrap()
        .into_result()
        .unwrap();
    client.create_with_parents("/with/parents", "", &persistent).await.unwrap();
    client.ensure_path("/ensured/path", &persistent).await.unwrap();
    update(&client, "/updated/node", |_| Ok(Some("x"))).await.unwrap();
    Counter::new(&client, "/counter/n").add(1).await.unwrap();
    Queue::new(&client, "/queue/q").push("").await.unwrap();
    Barrier::new(&client, "/barrier/b").set().await.unwrap();
    let kazoo = LockOptions::new().naming(Naming::Kazoo);
    let _kept = (
        Mutex::new(&client, "/mutex/l").lock().await.unwrap(),
        Election::new(&client, "/election/e").campaign("id").await.unwrap(),
        Semaphore::new(&client, "/semaphore/s", 1).acquire().await.unwrap(),
        Semaphore::new(&client, "/kazoo/s", 1).with_options(kazoo).acquire().await.unwrap(),
        DoubleBarrier::new(&client, "/double/b", 1).enter().await.unwrap(),
        Group::new(&client, "/group/g").await.unwrap().join("id", "").await.unwrap(),
        Discovery::new(&client, "/services").register(Instance::new("s", "h", 1)).await.unwrap(),
    );

    let nodes: Vec<_> = client.walk("/", &WalkOptions::new().acl()).try_collect().await.unwrap();
    assert!(nodes.len() > 35, "{} nodes", nodes.len());
    for node in nodes.into_iter().filter(|node| node.path != "/") {
        assert_eq!(node.acl.unwrap(), [Acl::digest("app", "secret", Perms::ALL)], "{}", node.path);
    }
    client.create_with("/own", "", &persistent.acl([Acl::anyone(Perms::READ)])).await.unwrap();
    assert_eq!(root.acl("/own").await.unwrap().0, [Acl::anyone(Perms::READ)]);
}

#[tokio::test]
async fn two_tenants_share_a_parent_by_a_rule_for_it() {
    let root = sandbox().await;
    let tenant = async |name: &str| {
        let policy = AclPolicy::new()
            .under("/locks", [Acl::anyone(Perms::CREATE | Perms::READ)])
            .under(format!("/locks/{name}"), [Acl::creator(Perms::ALL)]);
        as_user(&root, name).await.with_acl_policy(policy).unwrap()
    };
    let (a, b) = (tenant("a").await, tenant("b").await);
    let held = Mutex::new(&a, "/locks/a/job").lock().await.unwrap();
    Mutex::new(&b, "/locks/b/job").lock().await.unwrap().release().await.unwrap();
    assert_eq!(b.delete(held.path()).await.unwrap_err().kind(), ErrorKind::NoAuth);
    assert_eq!(Mutex::new(&b, "/locks/a/job").try_lock().await.unwrap_err().kind(), ErrorKind::NoAuth);
    assert_eq!(root.acl("/locks").await.unwrap().0, [Acl::anyone(Perms::CREATE | Perms::READ)]);

    let relative = AclPolicy::new().under("locks", [Acl::creator(Perms::ALL)]);
    assert_eq!(root.with_acl_policy(relative).unwrap_err().kind(), ErrorKind::InvalidPath);
    assert_eq!(root.with_acl_policy(AclPolicy::fixed([])).unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[tokio::test]
async fn the_choice_of_parents_holds_for_every_recipe() {
    require_version!(3, 5);
    let root = sandbox().await;
    let make_and_empty = async |client: Client, top: &str| {
        let at = |name: &str| format!("{top}/{name}");
        Group::new(&client, at("group")).await.unwrap().join("id", "").await.unwrap().close().await.unwrap();
        Mutex::new(&client, at("lock")).lock().await.unwrap().release().await.unwrap();
        let registration = Registration::new(&client, at("registration/r"), "");
        registration.registered().await.unwrap();
        registration.close().await.unwrap();
        let queue = Queue::new(&client, at("queue"));
        queue.push("").await.unwrap();
        queue.take().await.unwrap();
        Counter::new(&client, at("counter/n")).add(1).await.unwrap();
        client.delete(&at("counter/n")).await.unwrap();
    };
    make_and_empty(root.with_parents(Parents::Persistent), "/persistent").await;
    make_and_empty(root.with_parents(Parents::Container), "/container").await;
    eventually("the sweep", async || root.exists("/container").await.unwrap().is_none()).await;
    assert_eq!(root.children("/persistent").await.unwrap().len(), 5);
}

#[tokio::test]
async fn recipes_with_read_only_nodes_work_for_a_login_and_never_let_anyone_delete() {
    let anonymous = sandbox().await;
    let owner = as_user(&anonymous, "owner").await;
    let read_only = || LockOptions::new().acl([Acl::anyone(Perms::READ)]);
    let semaphore = Semaphore::new(&owner, "/s", 1).with_options(read_only().naming(Naming::Kazoo));
    let lease = semaphore.acquire().await.unwrap();
    assert_eq!(anonymous.delete(lease.path()).await.unwrap_err().kind(), ErrorKind::NoAuth);
    lease.release().await.unwrap();
    let queue = Queue::new(&owner, "/q").with_acl([Acl::anyone(Perms::READ)]);
    queue.push("item").await.unwrap();
    assert_eq!(queue.take().await.unwrap(), "item");

    let error = Mutex::new(&anonymous, "/l").with_options(read_only()).lock().await.unwrap_err();
    assert!(error.to_string().contains("log in"), "{error}");
    let deletable = LockOptions::new().acl([Acl::anyone(Perms::READ | Perms::DELETE)]);
    Mutex::new(&anonymous, "/l").with_options(deletable).lock().await.unwrap().release().await.unwrap();
}
