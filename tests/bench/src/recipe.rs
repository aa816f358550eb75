//! What the workers for recipes, bulk reads and blocking calls share. `peers/CuratorWorker.java` does the same.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use crate::{Job, Meter, Sample, Tally, drive};

/// A worker's arguments: `WORK ADDRESS PATH COUNT WARM_UP_MS MEASURE_MS [multi-thread]`.
#[derive(Debug)]
pub struct Task {
    /// `lock`, `get`, or a way to read a tree.
    pub work: String,
    pub addr: String,
    pub path: String,
    /// The sessions that contend, the nodes of the tree, or the size of the node to get.
    pub count: usize,
    pub warm_up: Duration,
    pub measure: Duration,
    multi_thread: bool,
}

impl Task {
    pub fn from_args() -> Result<&'static Task> {
        let args: Vec<_> = std::env::args().skip(1).collect();
        let [work, addr, path, count, warm_up, measure, options @ ..] = &args[..] else {
            bail!("this program is run by `cargo xtask bench`")
        };
        Ok(Box::leak(Box::new(Task {
            work: work.clone(),
            addr: addr.clone(),
            path: path.clone(),
            count: count.parse()?,
            warm_up: Duration::from_millis(warm_up.parse()?),
            measure: Duration::from_millis(measure.parse()?),
            multi_thread: options.iter().any(|option| option == Job::MULTI_THREAD),
        })))
    }

    /// Runs `work` as a task on the runtime that was asked for.
    pub fn run(&self, work: impl Future<Output = Result<Sample>> + Send + 'static) -> Result<Sample> {
        drive::run(self.multi_thread, work)
    }
}

/// A session that contends for the task's lock.
pub trait Locker: Sized + Send + Sync + 'static {
    fn connect(task: &Task) -> impl Future<Output = Result<Self>> + Send;

    /// Takes the lock, awaits `inside`, and waits until the lock is released.
    fn hold(
        &self,
        inside: impl Future<Output = Result<()>> + Send,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// Has each session take and release the lock, over and over.
pub async fn contend<L: Locker>(task: &'static Task) -> Result<Sample> {
    let mut lockers = Vec::new();
    for _ in 0..task.count {
        lockers.push(L::connect(task).await?);
    }
    let lockers = &*lockers.leak();
    phase(lockers, task.warm_up).await?;
    let meter = Meter::start()?;
    meter.stop(&phase(lockers, task.measure).await?)
}

async fn phase<L: Locker>(lockers: &'static [L], time: Duration) -> Result<Vec<Tally>> {
    static HELD: AtomicBool = AtomicBool::new(false);
    let end = Instant::now() + time;
    let contend = async move |locker: &L| {
        let mut tally = Tally::default();
        while let Some(started) = Some(Instant::now()).filter(|now| *now < end) {
            let inside = async {
                ensure!(!HELD.swap(true, Ordering::SeqCst), "two holders");
                // Without this, a second holder on the same thread could not be seen.
                tokio::task::yield_now().await;
                HELD.store(false, Ordering::SeqCst);
                Ok(())
            };
            locker.hold(inside).await?;
            tally.note(started.elapsed());
            tally.calls += 1;
        }
        anyhow::Ok(tally)
    };
    let tasks: Vec<_> =
        lockers.iter().map(|locker| tokio::spawn(async move { contend(locker).await })).collect();
    let mut tallies = Vec::new();
    for task in tasks {
        tallies.push(task.await??);
    }
    Ok(tallies)
}
