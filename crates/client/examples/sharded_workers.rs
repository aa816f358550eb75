//! A pool of workers over 16 shards. Start several, and stop them in any way: each shard has one owner at a time.
//!
//! `ZK_SERVER=127.0.0.1:2181 cargo run --features recipes --example sharded_workers`

use std::time::Duration;

use znode_client::recipes::{Partitioner, Term, Typed};
use znode_client::{Client, Error, Result};

/// Counts the batches of one shard. A former owner's write is refused.
async fn work(client: &Client, shard: u32, term: Term) -> Result<()> {
    let done = Typed::<u64>::text(client, format!("/znode-examples/batches/{shard}")).fenced(term.check());
    while term.sleep(Duration::from_millis(200)).await {
        let (batch, _) = done.update(|old| Ok::<_, Error>(old.unwrap_or(0) + 1)).await?;
        println!("shard {shard}: batch {batch}");
    }
    Ok(())
}

/// One worker, until `shutdown`.
pub async fn run(client: &Client, id: &str, shutdown: impl Future) -> Result<()> {
    let shards = Partitioner::new(client, "/znode-examples/shards", 16);
    shards.run(id, shutdown, |shard, term| work(client, shard, term)).await
}

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = std::env::var("ZK_SERVER").unwrap_or("127.0.0.1:2181".into());
    let client = Client::builder().renew_session(true).connect(&hosts).await?;
    run(&client, &std::process::id().to_string(), tokio::signal::ctrl_c()).await?;
    client.close().await
}
