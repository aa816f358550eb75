//! The client's three example services, in processes that are killed and paused.

#[expect(dead_code, reason = "it has a `main`")]
#[path = "../../../crates/client/examples/job_queue.rs"]
mod job_queue;
#[expect(dead_code, reason = "it has a `main`")]
#[path = "../../../crates/client/examples/scheduler.rs"]
mod scheduler;
#[expect(dead_code, reason = "it has a `main`")]
#[path = "../../../crates/client/examples/sharded_workers.rs"]
mod sharded_workers;

use std::collections::HashSet;
use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures_util::{FutureExt, TryStreamExt};
use znode_client::tree::WalkOptions;
use znode_client::{Client, ErrorKind};
use znode_harness::{PATIENCE, Process, Scratch, unblock, wait_until};

use crate::SESSION_TIMEOUT;
use crate::round::until;

pub const FLAG: &str = "--be-services";
/// How many jobs a process pushes, in one batch.
const JOBS: usize = 20;

/// Runs all three until its input ends.
pub async fn run(hosts: &str) -> Result<()> {
    let input = tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin())).map(drop).shared();
    let builder = Client::builder().session_timeout(SESSION_TIMEOUT).renew_session(true);
    let client = builder.wait_for_server(PATIENCE).connect(hosts).await?;
    let jobs = async {
        loop {
            let batch = fastrand::u64(..);
            let new = (0..JOBS).map(|job| format!("{batch}:{job}")).collect();
            // Its start can fail, where a user would run it again.
            match job_queue::run(&client, new, input.clone()).await {
                Err(error) if error.is_transient() || error.kind() == ErrorKind::SessionExpired => {}
                ended => return ended,
            }
        }
    };
    tokio::try_join!(
        scheduler::run(&client, "id", input.clone()),
        sharded_workers::run(&client, "id", input.clone()),
        jobs
    )?;
    // If this fails, the session is left to time out.
    _ = client.close().await;
    Ok(())
}

pub struct Services {
    /// Each with its connect string.
    running: Vec<(String, Process)>,
    outputs: Scratch,
}

impl Services {
    pub fn start(hosts: impl Iterator<Item = String>) -> Result<Services> {
        let outputs = Scratch::create();
        let running =
            hosts.map(|hosts| Ok((hosts.clone(), spawn(&hosts, &outputs)?))).collect::<Result<_>>()?;
        Ok(Services { running, outputs })
    }

    /// Kills and restarts them, or pauses them for up to twice their sessions, for about this long. It blocks.
    pub fn torment(mut self, time: Duration, mut rng: Rng) -> Result<Services> {
        let started = Instant::now();
        while started.elapsed() < time {
            std::thread::sleep(Duration::from_millis(rng.u64(500..2000)));
            let victim = rng.usize(..self.running.len());
            let (hosts, process) = &mut self.running[victim];
            ensure!(process.status().is_none(), "the example services have ended by themselves");
            if rng.bool() {
                *process = spawn(hosts, &self.outputs)?;
            } else {
                process.pause();
                std::thread::sleep(
                    SESSION_TIMEOUT.mul_f32(2.0 * rng.f32()).min(time.saturating_sub(started.elapsed())),
                );
                process.signal("CONT");
            }
        }
        Ok(self)
    }

    /// All lines so far. Each names a run or a batch, by a number that was counted up for it.
    fn lines(&self) -> Vec<String> {
        let files = fs::read_dir(self.outputs.path()).into_iter().flatten().flatten();
        let texts = files.map(|file| fs::read_to_string(file.path()).unwrap_or_default());
        texts.flat_map(|text| Vec::from_iter(text.lines().map(str::to_owned))).collect()
    }

    /// Waits until the scheduler and every shard are at work again, stops them, and checks what they did.
    pub async fn check(mut self, referee: &Client) -> Result<()> {
        let read = async |folder: &str| {
            let walk = referee.walk(&format!("/znode-examples/{folder}"), &WalkOptions::new().data());
            let items = walk.try_filter_map(async |node| {
                Ok(node.data.filter(|data| node.depth == 1 && !data.is_empty()))
            });
            items.try_collect::<Vec<_>>().await.ok()
        };
        until("the jobs to be done", async || read("jobs/entries").await.filter(Vec::is_empty)).await?;
        let lines = unblock(move || {
            let before = HashSet::<String>::from_iter(self.lines());
            wait_until("the scheduler and all 16 shards to work", || {
                let new = self.lines().into_iter().filter(|line| !before.contains(line));
                HashSet::<String>::from_iter(new.map(|line| line.trim_end_matches(char::is_numeric).into()))
                    .len()
                    > 16
            });
            self.running.iter_mut().for_each(|(_, process)| drop(process.child().stdin.take()));
            self.running.iter_mut().all(|(_, process)| process.wait().success()).then(|| self.lines())
        });
        let Some(lines) = lines.await else { anyhow::bail!("the example services failed") };
        ensure!(
            HashSet::<&String>::from_iter(&lines).len() == lines.len(),
            "a run or a batch was counted twice"
        );

        until("a sync", async || referee.sync("/").await.ok()).await?;
        let mut jobs = until("the results", async || read("results").await).await?;
        jobs.extend(until("the jobs", async || read("jobs/entries").await).await?);
        let different = HashSet::<&[u8]>::from_iter(jobs.iter().map(|job| &job[..])).len();
        ensure!(different == jobs.len() && different > 0, "{} results for {different} jobs", jobs.len());
        ensure!(different % JOBS == 0, "of batches of {JOBS} jobs, {different} are left");
        Ok(())
    }
}

fn spawn(hosts: &str, outputs: &Scratch) -> Result<Process> {
    let output = File::create(outputs.path().join(fastrand::u64(..).to_string()))?;
    Ok(Process::spawn(
        Command::new(std::env::current_exe()?).args([FLAG, hosts]).stdin(Stdio::piped()).stdout(output),
    ))
}
