//! Pushes the jobs in its arguments, and then works on any job. Each leaves one result, whoever crashes.
//!
//! `ZK_SERVER=127.0.0.1:2181 cargo run --features recipes --example job_queue -- a b c`

use znode_client::recipes::{Claim, Item, WorkQueue};
use znode_client::{Client, CreateOptions, Op, Result};

const RESULTS: &str = "/znode-examples/results";

async fn work(job: Claim) -> Result<()> {
    let (result, options) = (job.data().to_ascii_uppercase(), CreateOptions::persistent().sequential());
    // The result appears in the transaction that removes the job.
    job.ack_with(&[Op::create_with(format!("{RESULTS}/result-"), result, &options)]).await
}

/// One producer and consumer, until `shutdown`.
pub async fn run(client: &Client, new: Vec<String>, shutdown: impl Future) -> Result<()> {
    let jobs = WorkQueue::new(client, "/znode-examples/jobs");
    client.ensure_path(RESULTS, &CreateOptions::persistent()).await?;
    jobs.push_all(new.iter().map(Item::new)).await?;
    let consume = async {
        loop {
            if let Err(error) = work(jobs.claim().await?).await {
                eprintln!("unless it was done, the job comes back: {error}");
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
        }
    };
    tokio::select! {
        failed = consume => failed,
        _ = shutdown => Ok(()),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = std::env::var("ZK_SERVER").unwrap_or("127.0.0.1:2181".into());
    let client = Client::builder().renew_session(true).connect(&hosts).await?;
    run(&client, std::env::args().skip(1).collect(), tokio::signal::ctrl_c()).await?;
    client.close().await
}
