//! The recipes, against real servers and beside other libraries.

mod barriers;
mod cache;
mod chaos;
mod data;
mod deadlines;
mod election;
mod examples;
mod failures;
mod locks;
mod members;
mod options;
mod ownership;
mod peers;
mod policy;
mod queue;
mod supervised;
mod typed;
mod work_queue;

use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::task::JoinHandle;
use znode_client::recipes::{
    Counter, Discovery, Election, Entered, Group, Guard, Instance, Queue, RegisteredInstance, RwLock,
    Semaphore,
};
use znode_client::tree::WalkOptions;
use znode_client::{Client, ErrorKind};
use znode_harness::{Action, Frame, Server, eventually, opcode};

use crate::support::{builder, in_time};

/// For a wait that is meant to time out.
const BRIEF: Duration = Duration::from_millis(30);

/// Another session with the same chroot.
async fn beside(client: &Client) -> Client {
    builder().connect(&(Server::shared().connect_string() + client.root())).await.unwrap()
}

/// How many children a node has; none if it is missing.
async fn count(client: &Client, path: &str) -> usize {
    match client.children(path).await {
        Err(error) if error.kind() == ErrorKind::NoNode => 0,
        names => names.unwrap().len(),
    }
}

async fn until_count(client: &Client, path: &str, wanted: usize) {
    eventually(&format!("{wanted} children of {path}"), async || count(client, path).await == wanted).await;
}

async fn until_no_ephemerals(client: &Client) {
    eventually("every ephemeral node to go", async || {
        let nodes: Vec<_> = client.walk("/", &WalkOptions::new().stat()).try_collect().await.unwrap();
        nodes.iter().all(|node| node.stat.unwrap().ephemeral_owner == 0)
    })
    .await;
}

async fn joined<T>(task: JoinHandle<znode_client::Result<T>>) -> T {
    in_time(task).await.unwrap().unwrap()
}

/// Whether it is the reply to a create that was applied.
fn is_created(frame: &Frame) -> bool {
    frame.opcode().is_some_and(opcode::is_create) && frame.error() == Some(0)
}

/// Whether it is a request to delete the node whose path ends so, alone or in a multi.
fn deletes(frame: &Frame, node: &str) -> bool {
    (frame.is_request(opcode::DELETE) || frame.is_request(opcode::MULTI))
        && frame.body().windows(node.len()).any(|bytes| bytes == node.as_bytes())
}

/// Holds a frame, and all behind it, until the proxy releases them.
fn hold() -> Action {
    Action::Stall.then(Action::Forward)
}

/// Does not compile unless these futures are `Send`. The tests spawn the others.
const _: fn(&Client, Guard, Entered, Instance, &Group, &mut RegisteredInstance) =
    |client, guard, entered, instance, group, registered| {
        fn is_send(_: impl Future + Send) {}
        let (election, semaphore) = (Election::new(client, "/"), Semaphore::new(client, "/", 1));
        is_send(guard.while_held(guard.set("/", "")));
        is_send(guard.settled());
        is_send(RwLock::new(client, "/").downgrade(guard));
        is_send(semaphore.acquire_timeout(BRIEF));
        is_send(semaphore.holders());
        is_send(election.candidates());
        is_send(election.observe().recv());
        is_send(entered.leave_timeout(BRIEF));
        is_send(Counter::new(client, "/").add(1));
        is_send(Queue::new(client, "/").push(""));
        is_send(Discovery::new(client, "/").register(instance));
        is_send(Discovery::new(client, "/").watch(""));
        is_send(group.join("", ""));
        is_send(registered.update(|_| {}));
    };
