//! What each client does during a round.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use fastrand::Rng;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use znode_client::recipes::{self, Election};
use znode_client::{Client, CreateOptions, ErrorKind, Notification, Op, WatchStream, path};

use crate::history::{Entry, Fate};
use crate::term;

/// The start of the name of the nodes that end the log.
pub const LAST: &str = "last-";
/// The counter's data once a round is over.
pub const CLOSED: &str = "closed";

#[derive(Default)]
pub struct Round {
    pub history: Mutex<Vec<Entry>>,
    pub ledger: crate::services::Shared,
    pub is_over: AtomicBool,
}

/// One task of one client, which sees the round's own node as its root.
pub struct Worker {
    pub number: usize,
    pub client: Client,
    pub round: Arc<Round>,
    pub rng: Rng,
}

/// Passes a result on, unless it is an error that no fault of the network or a server explains.
pub fn expected<T>(result: znode_client::Result<T>, also: &[ErrorKind]) -> Result<znode_client::Result<T>> {
    use ErrorKind::{ConnectionLoss, SessionExpired, Timeout};
    match result {
        Err(error)
            if ![ConnectionLoss, SessionExpired, Timeout].iter().chain(also).any(|k| *k == error.kind()) =>
        {
            bail!("unexpected error: {error}")
        }
        result => Ok(result),
    }
}

impl Worker {
    fn record(&self, entry: Entry) {
        self.round.history.lock().unwrap().push(entry);
    }

    /// Pauses a little, and returns whether the round goes on.
    pub async fn pace(&mut self) -> bool {
        sleep(Duration::from_millis(self.rng.u64(..40))).await;
        !self.round.is_over.load(Ordering::Relaxed)
    }

    /// A time after which to give up: now and then at once, mostly never.
    fn patience(&mut self) -> Duration {
        Duration::from_millis([0, self.rng.u64(..500), 3_600_000, 3_600_000, 3_600_000][self.rng.usize(..5)])
    }

    /// Pipelined writes and multis, some with deadlines and some dropped.
    pub async fn append(mut self) -> Result<()> {
        let sequential = CreateOptions::persistent().sequential();
        let mut count = 0;
        while self.pace().await {
            let plans: Vec<_> = (0..self.rng.usize(1..5))
                .map(|_| {
                    count += 1;
                    (
                        format!("{}.{count}-", self.number),
                        self.rng.usize(1..3),
                        self.patience(),
                        self.patience(),
                    )
                })
                .collect();
            let (this, sequential) = (&self, &sequential);
            let writes = plans.into_iter().map(|(id, nodes, deadline, dropped_after)| async move {
                let (client, path) = (this.client.with_timeout(deadline), format!("/log/{id}"));
                let write = async {
                    match nodes {
                        1 => client.create_with(&path, "", sequential).await.map(drop),
                        _ => {
                            client.multi(&vec![Op::create_with(&path, "", sequential); nodes]).await.map(drop)
                        }
                    }
                };
                let result = timeout(dropped_after, write)
                    .await
                    .ok()
                    .map(|result| expected(result, &[]))
                    .transpose()?;
                this.record(Entry::Append { id, nodes, fate: Fate::of(result.as_ref()) });
                Ok(())
            });
            join_all(writes).await.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    /// Bursts of reads of the counter, which get merged, and a compare-and-set.
    pub async fn count(mut self) -> Result<()> {
        let client = self.number;
        while self.pace().await {
            let burst = self.rng.usize(1..20);
            let mut newest = None;
            for read in join_all((0..burst).map(|_| self.client.get("/counter"))).await {
                if let Ok((data, stat)) = expected(read, &[])? {
                    self.record(Entry::Read { client, version: stat.version });
                    newest = Some((data.to_str()?.parse::<i32>()?, stat.version));
                }
            }
            let Some((value, from)) = newest else { continue };
            let result = self.client.set_if("/counter", (value + 1).to_string(), from).await;
            let result = expected(result, &[ErrorKind::BadVersion])?;
            self.record(Entry::Swap { from, fate: Fate::of(Some(&result)) });
            if let Ok(stat) = result {
                self.record(Entry::Read { client, version: stat.version });
            }
        }
        Ok(())
    }

    /// Changes the tree that the caches follow.
    pub async fn churn(mut self) -> Result<()> {
        while self.pace().await {
            let path: String = (0..self.rng.usize(1..4)).map(|_| format!("/{}", self.rng.u8(..3))).collect();
            let (path, data) = (format!("/tree{path}"), self.rng.u32(..).to_string());
            let op = match self.rng.u8(..4) {
                0 => Op::create(path, data),
                1 => Op::create_with(path, data, &CreateOptions::ephemeral()),
                2 => Op::set(path, data),
                _ => Op::delete(path),
            };
            use ErrorKind::{NoChildrenForEphemerals, NoNode, NodeExists, NotEmpty};
            _ = expected(
                self.client.multi(&[op]).await,
                &[NoChildrenForEphemerals, NoNode, NodeExists, NotEmpty],
            )?;
        }
        Ok(())
    }

    /// Contends for a lock or a leadership, and works under it for a while.
    pub async fn contend(mut self, lock: &'static str) -> Result<()> {
        let (mutex, election) = (recipes::Mutex::new(&self.client, lock), Election::new(&self.client, lock));
        while self.pace().await {
            let acquire =
                async { if lock == "/lock" { mutex.lock().await } else { election.campaign("id").await } };
            let Ok(result) = timeout(self.patience(), acquire).await else { continue };
            let Ok(guard) = expected(result, &[])? else { continue };
            let end = Instant::now() + Duration::from_millis(self.rng.u64(..100));
            if let Some(term) = term::work(&guard, || Instant::now() > end).await {
                self.record(Entry::Worked { lock, term });
            }
            if self.rng.bool() {
                _ = expected(guard.release().await, &[])?;
            }
        }
        Ok(())
    }

    /// Records the log's stream up to the nodes that end it. A lost watch shows as a hang.
    pub async fn listen(self, mut stream: WatchStream) -> Result<()> {
        loop {
            let name = match stream.recv().await? {
                Notification::Event(event) => Some(path::name(event.path()).to_owned()),
                Notification::Gap(_) => None,
            };
            let is_last = name.as_ref().is_some_and(|name| name.starts_with(LAST));
            self.record(Entry::Heard { client: self.number, name });
            if is_last {
                return Ok(());
            }
        }
    }

    /// Follows the counter with one-shot watches until it is closed. A lost watch shows as a hang.
    pub async fn follow(self) -> Result<()> {
        loop {
            match expected(self.client.get_and_watch("/counter").await, &[])? {
                Ok((data, ..)) if data == CLOSED => return Ok(()),
                Ok((.., changed)) => _ = expected(changed.await, &[])?,
                Err(_) => {}
            }
        }
    }
}
