//! The programs in `examples/`, whose `main` only reads the environment.
#![expect(dead_code, reason = "each has a `main`")]

#[cfg(feature = "blocking")]
#[path = "../../../examples/blocking.rs"]
mod blocking;
#[path = "../../../examples/leader_election.rs"]
mod leader_election;
#[path = "../../../examples/service_discovery.rs"]
mod service_discovery;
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
