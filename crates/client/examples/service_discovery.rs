//! Two instances of a service register, and a caller spreads its requests over those that are there.
//!
//! `ZK_SERVER=127.0.0.1:2181 cargo run --features recipes --example service_discovery`

use znode_client::recipes::{Discovery, Instance};
use znode_client::{Client, Result};

/// Returns the port that each request went to.
pub async fn run(hosts: &str) -> Result<Vec<u16>> {
    // With renewal, the instances are registered again after the session has expired.
    let client = Client::builder().renew_session(true).connect(hosts).await?;
    let discovery = Discovery::new(&client, "/znode-examples/services");
    let first = discovery.register(Instance::new("search", "10.0.0.1", 9001)).await?;
    let _second = discovery.register(Instance::new("search", "10.0.0.2", 9002)).await?;

    let search = discovery.watch("search").await?;
    let request = || -> Result<Option<u16>> {
        let Some(endpoint) = search.pick()?.and_then(|instance| instance.endpoint()) else { return Ok(None) };
        println!("a request goes to {endpoint}");
        Ok(Some(endpoint.port()))
    };
    let mut ports = vec![request()?, request()?];

    println!("the first instance leaves");
    first.close().await?;
    search.cache().sync().await?;
    ports.extend([request()?, request()?]);

    client.close().await?;
    Ok(ports.into_iter().flatten().collect())
}

#[tokio::main]
async fn main() -> Result<()> {
    run(&std::env::var("ZK_SERVER").unwrap_or("127.0.0.1:2181".into())).await.map(drop)
}
