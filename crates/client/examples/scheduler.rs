//! One of several processes runs a job at an interval, and numbers the runs with no gap or repeat. Change the interval
//! with `zk create -p /znode-examples/schedule '{"every_ms":2000}'`.
//!
//! `ZK_SERVER=127.0.0.1:2181 cargo run --features recipes --example scheduler`

use std::time::Duration;

use znode_client::recipes::{Election, Term, Typed, Watched};
use znode_client::{Client, Error, Result};

#[derive(serde::Deserialize, serde::Serialize)]
struct Schedule {
    every_ms: u64,
}

async fn lead(client: &Client, schedule: &Watched<Schedule>, term: Term) -> Result<()> {
    let runs = Typed::<u64>::text(client, "/znode-examples/runs").fenced(term.check());
    while term.sleep(Duration::from_millis(schedule.get().map_or(200, |schedule| schedule.every_ms))).await {
        let (run, _) = runs.update(|old| Ok::<_, Error>(old.unwrap_or(0) + 1)).await?;
        println!("run {run}");
    }
    Ok(())
}

/// One candidate, until `shutdown`.
pub async fn run(client: &Client, id: &str, shutdown: impl Future) -> Result<()> {
    let schedule = Typed::json(client, "/znode-examples/schedule").watch().await?;
    let election = Election::new(client, "/znode-examples/scheduler");
    election.lead(id, shutdown, |term| lead(client, &schedule, term)).await
}

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = std::env::var("ZK_SERVER").unwrap_or("127.0.0.1:2181".into());
    let client = Client::builder().renew_session(true).connect(&hosts).await?;
    run(&client, &std::process::id().to_string(), tokio::signal::ctrl_c()).await?;
    client.close().await
}
