//! Holders in processes of their own, which can be paused. They do nothing else, so heartbeats keep their leases.

use std::io::read_to_string;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::timeout;
use znode_client::Client;
use znode_client::recipes::Mutex;
use znode_harness::{PATIENCE, Process};

use crate::SESSION_TIMEOUT;
use crate::history::Entry;
use crate::term;

pub const LOCK: &str = "/held";
pub const FLAG: &str = "--be-holder";

/// Starts this program again, as a holder.
pub fn spawn(hosts: &str) -> Result<Process> {
    let mut command = Command::new(std::env::current_exe()?);
    Ok(Process::spawn(command.args([FLAG, hosts]).stdin(Stdio::piped()).stdout(Stdio::piped())))
}

/// Ends a holder, and returns its terms.
pub fn finish(mut holder: Process) -> Result<Vec<Entry>> {
    drop(holder.child().stdin.take());
    ensure!(holder.wait().success(), "a holder's process failed");
    let terms = read_to_string(holder.child().stdout.take().context("no output")?)?;
    terms.lines().map(|line| Ok(Entry::Worked { lock: LOCK, term: line.parse()? })).collect()
}

/// Takes the lock again and again, and prints each term, until its input ends.
pub async fn run(hosts: &str) -> Result<()> {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    std::thread::spawn(|| {
        _ = read_to_string(std::io::stdin());
        IS_OVER.store(true, Ordering::Relaxed);
    });
    let is_over = || IS_OVER.load(Ordering::Relaxed);
    let builder = Client::builder().session_timeout(SESSION_TIMEOUT).renew_session(true);
    let client = builder.wait_for_server(PATIENCE).connect(hosts).await?;
    let mutex = Mutex::new(&client, LOCK);
    while !is_over() {
        let guard = timeout(PATIENCE, mutex.lock()).await.context("the lock never came")??;
        let end = Instant::now() + Duration::from_millis(fastrand::u64(2000..10_000));
        if let Some(term) = term::work(&guard, || is_over() || Instant::now() > end).await {
            println!("{term}");
        }
    }
    // If this fails, the session is left to time out.
    _ = client.close().await;
    Ok(())
}
