//! The programs in `examples/`, whose `main` only reads the environment.
#![expect(dead_code, reason = "each has a `main`")]

#[cfg(feature = "blocking")]
#[path = "../../../examples/blocking.rs"]
mod blocking;
#[path = "../../../examples/job_queue.rs"]
mod job_queue;
#[path = "../../../examples/leader_election.rs"]
mod leader_election;
#[path = "../../../examples/scheduler.rs"]
mod scheduler;
#[path = "../../../examples/service_discovery.rs"]
mod service_discovery;
#[path = "../../../examples/sharded_workers.rs"]
mod sharded_workers;
#[path = "../../../examples/watched_config.rs"]
mod watched_config;

use znode_harness::Server;

use crate::support::in_time;

fn hosts() -> String {
    Server::shared().connect_string() + &Server::shared().unique_node()
}

#[tokio::test]
async fn each_candidate_leads_once() {
    let [a, b, c] = in_time(leader_election::run(&hosts())).await.unwrap();
    assert!(a != b && b != c && a != c);
}

#[tokio::test]
async fn the_service_sees_the_new_setting() {
    assert_eq!(in_time(watched_config::run(&hosts())).await.unwrap().unwrap(), "5");
}

#[tokio::test]
async fn requests_go_to_the_instances_that_are_there() {
    let mut ports = in_time(service_discovery::run(&hosts())).await.unwrap();
    ports[..2].sort_unstable();
    assert_eq!(ports, [9001, 9002, 9002, 9002]);
}

#[cfg(feature = "blocking")]
#[test]
fn every_thread_signs() {
    let mut names = blocking::run(&hosts()).unwrap().to_vec();
    names.sort_unstable();
    assert_eq!(names, b"abc");
}

#[tokio::test]
async fn the_election_loop_keeps_its_term_on_a_link_that_drops() {
    let (client, proxy, _) = crate::support::proxied(crate::support::builder()).await;
    let (election, tokens) =
        (znode_client::recipes::Election::new(&client, "/e"), std::sync::Mutex::new(Vec::new()));
    let work = async |token| {
        tokens.lock().unwrap().push(token);
        if tokens.lock().unwrap().len() < 10 {
            proxy.cut();
            std::future::pending().await
        }
    };
    crate::support::in_time(leader_election::lead(&election, "id", work)).await.unwrap();
    let tokens = tokens.into_inner().unwrap();
    assert_eq!(tokens, [tokens[0]; 10]);
}

#[tokio::test]
async fn the_services_go_on_through_an_expiry() {
    let (client, proxy, direct) =
        crate::support::proxied(crate::support::builder().renew_session(true)).await;
    let number = async |node: &str| {
        let read =
            znode_client::recipes::Typed::<u64>::text(&direct, format!("/znode-examples/{node}")).get().await;
        read.unwrap().map_or(0, |(number, _)| number)
    };
    let script = futures_util::FutureExt::shared(async {
        znode_harness::eventually("the jobs", async || {
            super::count(&direct, "/znode-examples/results").await == 2
        })
        .await;
        for _ in 0..2 {
            crate::support::expire_in_outage(&client, &proxy).await;
            for node in ["runs", "batches/15"] {
                let before = number(node).await;
                znode_harness::eventually(node, async || number(node).await > before + 1).await;
            }
        }
        znode_client::recipes::WorkQueue::new(&direct, "/znode-examples/jobs").push("c").await.unwrap();
        super::until_count(&direct, "/znode-examples/results", 3).await;
    });
    let (shards, runs) =
        (sharded_workers::run(&client, "id", script.clone()), scheduler::run(&client, "id", script.clone()));
    let jobs = job_queue::run(&client, vec!["a".into(), "b".into()], script);
    in_time(futures_util::future::try_join3(Box::pin(shards), Box::pin(runs), Box::pin(jobs))).await.unwrap();
    super::until_no_ephemerals(&direct).await;
}
