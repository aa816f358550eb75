//! The standard traits and conversions of the public types.

use std::borrow::Cow;
use std::error::Error as _;
use std::io;
use std::sync::Arc;

use znode_client::path::PathError;
use znode_client::{Attempt, Client, Data, Error, ErrorKind, State};
use znode_harness::{Port, Server, unique_path};

use crate::support::builder;

async fn connect() -> Client {
    builder().connect(&Server::shared().connect_string()).await.unwrap()
}

#[tokio::test]
async fn errors_have_sources_and_convert() {
    let client = connect().await;
    let invalid = client.get("a").await.unwrap_err();
    assert!(invalid.source().unwrap().is::<PathError>());
    let closed = Port::reserve();
    let refused = Client::connect(&closed.addr().to_string()).await.unwrap_err();
    assert_eq!(refused.source().unwrap().downcast_ref::<Attempt>(), refused.attempts().last());

    let missing = client.get(&unique_path()).await.unwrap_err();
    assert!(!missing.is_transient());
    assert!(Error::new(ErrorKind::ConnectionLoss, "").is_transient());
    let converted = io::Error::from(missing);
    assert_eq!(converted.kind(), io::ErrorKind::NotFound);
    assert_eq!(converted.downcast::<Error>().unwrap().kind(), ErrorKind::NoNode);
}

#[tokio::test]
async fn states_display_and_shared_text_is_data() {
    let client = connect().await;
    assert_eq!(client.status().to_string(), format!("session {:#x}: connected", client.session_id()));
    assert_eq!(State::Expired { presumed: true }.to_string(), "presumed expired");
    let all = [
        Data::copy_of(Arc::<str>::from("a")),
        Data::copy_of(Cow::Borrowed("a")),
        Data::copy_of(Box::<[u8]>::from(*b"a")),
    ];
    assert_eq!(all, ["a"; 3]);
}

#[cfg(all(feature = "recipes", feature = "serde"))]
#[tokio::test]
async fn locks_can_be_spawned_and_statistics_serialized() {
    use znode_client::recipes::{Election, Mutex, RwLock, Semaphore};
    let (client, top) = (connect().await, Server::shared().unique_node());
    let tasks = [
        tokio::spawn(Mutex::new(&client, format!("{top}/m")).lock()),
        tokio::spawn(RwLock::new(&client, format!("{top}/r")).write()),
        tokio::spawn(Semaphore::new(&client, format!("{top}/s"), 1).acquire()),
        tokio::spawn(Election::new(&client, format!("{top}/e")).campaign("me")),
    ];
    for task in tasks {
        assert_eq!(task.await.unwrap().unwrap().state().to_string(), "held");
    }
    assert!(serde_json::to_value(client.stats()).unwrap()["requests"].as_u64() > Some(4));
}
