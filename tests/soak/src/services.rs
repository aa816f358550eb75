//! The recipes for whole services during a round, and their invariants.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::time::sleep;
use znode_client::recipes::{
    self, Claim, Election, Item, Partitioner, Registration, RegistrationOptions, Term, TimedLease, Typed,
    WorkQueue,
};
use znode_client::{Client, ErrorKind, Op};

use crate::history::Fate;
use crate::round::until;
use crate::work::{Round, Worker, expected};

const SHARDS: u32 = 6;
pub const DONE: &str = "/done";

#[derive(Default)]
pub struct Ledger {
    updates: Vec<Fate>,
    /// The values that updates returned.
    values: HashSet<u64>,
    pushes: Vec<(String, Fate)>,
    /// For the lead, each shard and each lock, the highest token under which a step has run.
    tokens: HashMap<String, i64>,
    /// The last to take the timed lease, and how long that lasts at least.
    lease: Option<(usize, Instant)>,
    faults: Vec<String>,
}

pub type Shared = Mutex<Ledger>;

async fn until_over(round: &Round) {
    while !round.is_over.load(Ordering::Relaxed) {
        sleep(Duration::from_millis(20)).await;
    }
}

impl Ledger {
    fn step(&mut self, name: &str, token: i64) {
        let highest = self.tokens.entry(name.to_owned()).or_default();
        if token < *highest {
            self.faults.push(format!("{name} ran under {token:#x} after {highest:#x}"));
        }
        *highest = token.max(*highest);
    }
}

/// A task that never asks whether it may run.
async fn step(round: Arc<Round>, name: String, term: Term) -> Result<()> {
    while term.sleep(Duration::from_millis(10)).await {
        round.ledger.lock().unwrap().step(&name, term.token());
    }
    Ok(())
}

/// A second result for an item would be refused.
async fn finish(claim: Claim) -> Result<()> {
    let result = Op::create(format!("{DONE}/{}", claim.data().to_str()?), "");
    expected(claim.ack_with(&[result]).await, &[]).map(drop)
}

impl Worker {
    pub async fn lead(self) -> Result<()> {
        let task = |term| step(self.round.clone(), "the leader".into(), term);
        Ok(Election::new(&self.client, "/leader").lead("id", until_over(&self.round), task).await?)
    }

    pub async fn own_shards(self) -> Result<()> {
        let task = |shard, term| step(self.round.clone(), format!("shard {shard}"), term);
        Ok(Partitioner::new(&self.client, "/shards", SHARDS).run("id", until_over(&self.round), task).await?)
    }

    /// A deadlock shows as a hang.
    pub async fn lock_both(mut self) -> Result<()> {
        let mut paths = ["/left", "/right"];
        while self.pace().await {
            self.rng.shuffle(&mut paths);
            let guards =
                recipes::Mutex::lock_all(&paths.map(|path| recipes::Mutex::new(&self.client, path))).await?;
            for (path, guard) in paths.iter().zip(&guards).filter(|(_, guard)| guard.is_held()) {
                self.round.ledger.lock().unwrap().step(path, guard.token());
            }
        }
        Ok(())
    }

    pub async fn lease(mut self) -> Result<()> {
        let (lease, time) = (TimedLease::new(&self.client, "/lease"), Duration::from_secs(1));
        while self.pace().await {
            let asked = Instant::now();
            let taken =
                expected(lease.try_take(&self.number.to_string(), time).await, &[ErrorKind::LockLost])?;
            if taken.unwrap_or(false) {
                let before = self.round.ledger.lock().unwrap().lease.replace((self.number, asked + time));
                let is_free = |(holder, end)| holder == self.number || end <= Instant::now();
                ensure!(before.is_none_or(is_free), "a timed lease was taken before its end");
            }
            // A holder that asks again at once would keep it.
            sleep(Duration::from_millis(if self.round.is_over.load(Ordering::Relaxed) {
                0
            } else {
                self.rng.u64(..3000)
            }))
            .await;
        }
        Ok(())
    }

    /// After the faults, a node with a time to live is in place again. One that is not shows as a hang.
    pub async fn stay_registered(self) -> Result<()> {
        let (node, options) =
            (format!("/alive/{}", self.number), RegistrationOptions::new().ttl(Duration::from_secs(1)));
        let registration = Registration::with_options(&self.client, &node, "", &options);
        until_over(&self.round).await;
        while !matches!(expected(self.client.exists(&node).await, &[])?, Ok(Some(_))) {
            sleep(Duration::from_millis(50)).await;
        }
        expected(registration.close().await, &[]).map(drop)
    }

    pub async fn update(mut self) -> Result<()> {
        let number = Typed::<u64>::text(&self.client, "/number");
        while self.pace().await {
            let result =
                expected(number.update(|old| Ok::<_, znode_client::Error>(old.unwrap_or(0) + 1)).await, &[])?;
            let ledger = &mut *self.round.ledger.lock().unwrap();
            ledger.updates.push(Fate::of(Some(&result)));
            if let Ok((value, _)) = result {
                ensure!(ledger.values.insert(value), "two updates gave {value}");
            }
        }
        Ok(())
    }

    pub async fn queue(mut self) -> Result<()> {
        let (queue, mut count) = (WorkQueue::new(&self.client, "/queue"), 0);
        while self.pace().await {
            count += 1;
            let id = format!("{}.{count}", self.number);
            let item =
                Item::new(&id).priority(self.rng.u16(..3)).delay(Duration::from_millis(self.rng.u64(..2)));
            let pushed = expected(queue.push_all([item]).await, &[])?;
            self.round.ledger.lock().unwrap().pushes.push((id, Fate::of(Some(&pushed))));
            let Ok(Some(claim)) =
                expected(queue.claim_timeout(Duration::from_millis(self.rng.u64(..50))).await, &[])?
            else {
                continue;
            };
            if self.rng.u8(..4) > 0 {
                finish(claim).await?;
            }
        }
        Ok(())
    }
}

/// Works off what is left in the queue, and compares the ledger with the server.
pub async fn check(referee: &Client, round: &Round) -> Result<()> {
    let queue = WorkQueue::new(referee, "/queue");
    let drain = async || {
        while let Some(claim) = queue.try_claim().await.ok()? {
            if let Err(error) = finish(claim).await {
                return Some(Err(error));
            }
        }
        queue.is_empty().await.ok()?.then_some(Ok(()))
    };
    until("the queue to be empty", drain).await??;
    let done = until("the results", async || referee.children(DONE).await.ok()).await?;
    let number = Typed::<u64>::text(referee, "/number");
    let value = until("the number", async || number.get().await.ok()).await?.map_or(0, |(value, _)| value);

    let Ledger { updates, pushes, tokens, mut faults, .. } =
        std::mem::take(&mut *round.ledger.lock().unwrap());
    let count = |fate| updates.iter().filter(|own| **own == fate).count() as u64;
    let (sure, in_doubt) = (count(Fate::Applied), count(Fate::Unknown));
    if !(sure..=sure + in_doubt).contains(&value) {
        faults.push(format!("the number is {value}, after {sure} updates and {in_doubt} in doubt"));
    }
    let done = HashSet::<&str>::from_iter(done.iter());
    for (id, fate) in pushes
        .iter()
        .filter(|(id, fate)| *fate != Fate::Unknown && done.contains(&**id) != (*fate == Fate::Applied))
    {
        faults.push(format!("the item {id} was pushed as {fate:?}, and the results say otherwise"));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    ensure!(!tokens.is_empty(), "nothing ran under a lock");
    Ok(())
}
