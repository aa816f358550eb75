//! Three candidates lead in turn, while an observer follows who leads.
//!
//! `ZK_SERVER=127.0.0.1:2181 cargo run --features recipes --example leader_election`

use std::time::Duration;

use znode_client::recipes::{Election, LockState};
use znode_client::{Client, Result};

const PATH: &str = "/znode-examples/election";

/// What each instance of a service would do: it runs `work` whenever it leads, until that ends.
pub async fn lead<T>(election: &Election, id: &str, work: impl AsyncFn(i64) -> T) -> Result<T> {
    loop {
        let leadership = election.campaign(id).await?;
        // A term can outlast a doubt, and is given up only once it is lost.
        while leadership.settled().await == LockState::Held {
            // The work is dropped as soon as the lead is in doubt, before anyone else can have it.
            match leadership.while_held(work(leadership.token())).await {
                Ok(output) => return Ok(output),
                Err(error) => println!("{id} has stopped: {error}"),
            }
        }
    }
}

/// Returns the fencing token of its term.
async fn candidate(hosts: &str, id: &str) -> Result<i64> {
    let client = Client::builder().renew_session(true).connect(hosts).await?;
    let work = async |token| {
        println!("{id} leads, with the token {token}");
        tokio::time::sleep(Duration::from_millis(100)).await;
        token
    };
    let token = lead(&Election::new(&client, PATH), id, work).await?;
    client.close().await?;
    Ok(token)
}

/// Returns the token of each candidate.
pub async fn run(hosts: &str) -> Result<[i64; 3]> {
    let client = Client::connect(hosts).await?;
    let mut leaders = Election::new(&client, PATH).observe();
    tokio::spawn(async move {
        while let Ok(leader) = leaders.recv().await {
            println!("the observer sees {:?}", leader.map(|leader| leader.data));
        }
    });
    let tokens = tokio::try_join!(candidate(hosts, "a"), candidate(hosts, "b"), candidate(hosts, "c"))?;
    client.close().await?;
    Ok(tokens.into())
}

#[tokio::main]
async fn main() -> Result<()> {
    run(&std::env::var("ZK_SERVER").unwrap_or("127.0.0.1:2181".into())).await.map(drop)
}
