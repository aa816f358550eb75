//! Tasks that run while a party leads, or has a shard.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use znode_client::recipes::{Election, LockOptions, Partitioner, Term};
use znode_client::{Client, ErrorKind, Result};
use znode_harness::{eventually, opcode};

use super::{BRIEF, beside, joined, until_count, until_no_ephemerals};
use crate::support::{builder, cut_off, expire_in_outage, in_time, proxied};

#[tokio::test]
async fn a_leaders_task_is_paused_in_doubt_dropped_when_lost_and_drained_at_the_end() {
    let (client, proxy, direct) = proxied(builder().renew_session(true)).await;
    let (terms, steps, drained) = (Mutex::new(Vec::<Term>::new()), AtomicUsize::new(0), AtomicUsize::new(0));
    let task = async |term: Term| {
        terms.lock().unwrap().push(term.clone());
        while term.sleep(Duration::from_millis(1)).await {
            steps.fetch_add(1, Ordering::Relaxed);
        }
        term.set("/", "drained").await?;
        drained.fetch_add(1, Ordering::Relaxed);
        Ok::<_, znode_client::Error>(())
    };
    let goes_on = async || {
        let before = steps.load(Ordering::Relaxed);
        eventually("a step", async || steps.load(Ordering::Relaxed) > before).await;
    };
    let faults = async {
        goes_on().await;
        cut_off(&client, &proxy).await;
        eventually("the doubt", async || !terms.lock().unwrap()[0].is_held()).await;
        let before = steps.load(Ordering::Relaxed);
        tokio::time::sleep(BRIEF).await;
        assert_eq!(steps.load(Ordering::Relaxed), before);
        proxy.accept();
        goes_on().await;
        assert_eq!(terms.lock().unwrap().len(), 1);
        expire_in_outage(&client, &proxy).await;
        eventually("a new term", async || terms.lock().unwrap().len() == 2).await;
    };
    in_time(Election::new(&client, "/e").lead("me", faults, &task)).await.unwrap();
    let terms = terms.lock().unwrap().clone();
    assert!(terms[0].token() < terms[1].token() && terms.iter().all(|term| !term.is_held()));
    assert_eq!((drained.into_inner(), super::count(&direct, "/e").await), (1, 0));
}

#[tokio::test]
async fn a_task_keeps_its_term_after_a_lost_reply_and_gives_it_up_after_another_failure() {
    let (client, proxy, direct) = proxied(builder()).await;
    let tokens = Mutex::new(Vec::new());
    let task = async |term: Term| {
        tokens.lock().unwrap().push(term.token());
        let run = tokens.lock().unwrap().len();
        match run {
            1 => _ = proxy.lose_reply(opcode::MULTI),
            2 => {}
            _ => pending().await,
        }
        term.set("/missing", "").await.map(drop)
    };
    let election = Election::new(&client, "/e").with_options(LockOptions::new().drain(BRIEF));
    let third = eventually("the third run", async || tokens.lock().unwrap().len() == 3);
    in_time(election.lead("me", third, &task)).await.unwrap();
    let tokens = tokens.into_inner().unwrap();
    assert!(tokens[0] == tokens[1] && tokens[1] < tokens[2], "{tokens:?}");
    until_no_ephemerals(&direct).await;
}

/// Each shard's worker and term.
#[derive(Clone, Default)]
struct Owners(Arc<Mutex<BTreeMap<u32, (usize, Term)>>>);

impl Owners {
    fn start(&self, client: Client, worker: usize) -> (oneshot::Sender<()>, JoinHandle<Result<()>>) {
        let (owners, (running, shutdown)) = (self.clone(), oneshot::channel());
        let task = move |shard, term: Term| {
            let before = owners.0.lock().unwrap().insert(shard, (worker, term.clone()));
            assert!(before.is_none_or(|(_, before)| !before.is_held() && before.token() < term.token()));
            async move {
                term.stopping().await;
                // It is still the owner while it drains.
                term.set("/", "").await.map(drop)
            }
        };
        (
            running,
            tokio::spawn(async move { Partitioner::new(&client, "/p", 60).run("id", shutdown, task).await }),
        )
    }

    /// The tokens, once these workers have even shares.
    async fn even_among(&self, workers: &[usize]) -> Vec<i64> {
        let load = |worker| {
            self.0.lock().unwrap().values().filter(|(own, term)| *own == worker && term.is_held()).count()
        };
        eventually("even shares", async || workers.iter().all(|worker| load(*worker) == 60 / workers.len()))
            .await;
        self.0.lock().unwrap().values().map(|(_, term)| term.token()).collect()
    }
}

#[tokio::test]
async fn a_worker_that_comes_goes_or_expires_moves_only_its_own_shards() {
    let (victim, proxy, direct) = proxied(builder().renew_session(true)).await;
    let owners = Owners::default();
    let moved =
        |before: &[i64], after: &[i64]| before.iter().zip(after).filter(|(old, new)| old != new).count();
    let mut workers = vec![owners.start(victim.clone(), 0)];
    for worker in 1..3 {
        workers.push(owners.start(beside(&direct).await, worker));
    }
    let three = owners.even_among(&[0, 1, 2]).await;
    let (running, fourth) = owners.start(beside(&direct).await, 3);
    let four = owners.even_among(&[0, 1, 2, 3]).await;
    assert_eq!(moved(&three, &four), 15);
    drop(running);
    joined(fourth).await;
    let three = owners.even_among(&[0, 1, 2]).await;
    assert_eq!(moved(&four, &three), 15);

    cut_off(&victim, &proxy).await;
    crate::support::expire(&victim).await;
    assert_eq!(moved(&three, &owners.even_among(&[1, 2]).await), 20);
    proxy.accept();
    owners.even_among(&[0, 1, 2]).await;

    let other = Partitioner::new(&direct, "/p", 61);
    let refused =
        in_time(other.run("odd", pending::<()>(), |_, _| async { Ok::<_, znode_client::Error>(()) })).await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidData);
    until_count(&direct, "/p/members", 3).await;
    workers.iter().for_each(|(_, task)| task.abort());
    until_no_ephemerals(&direct).await;
}
