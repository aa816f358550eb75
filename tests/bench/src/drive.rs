//! The one way in which every async Rust client is driven: a tokio task for each call in flight.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tokio::runtime::Builder;

use crate::{CUT, FIRE, Job, Meter, Mode, Op, RESTORED, Sample, Step, Tally};

/// The session timeout of every client.
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(30);

/// A client under test. Each method is the client's own cheapest way to do that thing.
pub trait Contender: Sized + Send + Sync + 'static {
    type Data: AsRef<[u8]> + Send;
    type Watch: Send;

    fn connect(job: &Job) -> impl Future<Output = Result<Self>> + Send;

    fn get(&self, path: &str) -> impl Future<Output = Result<Self::Data>> + Send;

    /// Returns the data length in the new stat.
    fn set(&self, path: &str, data: &'static [u8]) -> impl Future<Output = Result<usize>> + Send;

    /// Returns the children's [`crate::name_sum`].
    fn list(&self, path: &str) -> impl Future<Output = Result<usize>> + Send;

    /// Reads all in one multi-read, checks each result, and returns how many there were.
    fn multi_get(&self, _: &[Step]) -> impl Future<Output = Result<usize>> + Send {
        async { bail!("this client has no multi-read") }
    }

    /// Reads a node and leaves a one-shot watch on it.
    fn watch(&self, path: &str) -> impl Future<Output = Result<(Self::Data, Self::Watch)>> + Send;

    /// Waits for the watch, and tells whether its event was a change of the data at `path`.
    fn changed(watch: Self::Watch, path: &str) -> impl Future<Output = Result<bool>> + Send;
}

/// The whole of a worker.
pub fn main<C: Contender>() -> Result<()> {
    let job = Job::from_args()?;
    let sample = run(job.has(Job::MULTI_THREAD), async {
        let client = &*Box::leak(Box::new(C::connect(job).await?));
        match job.mode {
            Mode::Loop | Mode::Multi | Mode::Once => calls(client, job).await,
            Mode::Events => events(client, job).await.and(events(client, job).await),
            Mode::Restore => {
                let watches = watch_all(client, job).await?;
                let sample = restore(client, job).await.and(restore(client, job).await);
                // Dropping them would have the client remove each from the server.
                std::mem::forget(watches);
                sample
            }
        }
    })?;
    println!("{sample}");
    Ok(())
}

/// Runs `work` as a task on a new runtime.
pub(crate) fn run(
    multi_thread: bool,
    work: impl Future<Output = Result<Sample>> + Send + 'static,
) -> Result<Sample> {
    let mut builder = if multi_thread { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime = builder.enable_all().build()?;
    runtime.block_on(runtime.spawn(work))?
}

async fn calls<C: Contender>(client: &'static C, job: &'static Job) -> Result<Sample> {
    let (warm_up, measured, time) = job.phases();
    phase(client, job, warm_up, Some(job.warm_up)).await?;
    let meter = Meter::start()?;
    meter.stop(&phase(client, job, measured, time).await?)
}

async fn phase<C: Contender>(
    client: &'static C,
    job: &'static Job,
    steps: &'static [Step],
    time: Option<Duration>,
) -> Result<Vec<Tally>> {
    let stop = Arc::new(AtomicBool::new(false));
    if let Some(time) = time {
        // A thread, so that the runtime has no timer but the client's own.
        let stop = Arc::clone(&stop);
        std::thread::spawn(move || {
            std::thread::sleep(time);
            stop.store(true, Ordering::Relaxed);
        });
    }
    let batches = steps.len() / job.batch;
    let stride = job.in_flight % batches;
    in_tasks(job, |task| {
        let stop = Arc::clone(&stop);
        let limit =
            if time.is_some() { usize::MAX } else { batches.saturating_sub(task).div_ceil(job.in_flight) };
        async move {
            let (mut tally, mut at) = (Tally::default(), task % batches);
            for turn in 0..limit {
                let started = ((turn + task) & (job.timed_every() - 1) == 0).then(Instant::now);
                let step = &steps[at * job.batch];
                match step.op {
                    _ if job.mode == Mode::Multi => {
                        let results = client.multi_get(&steps[at * job.batch..][..job.batch]).await?;
                        ensure!(results == job.batch, "{results} results for {} reads", job.batch);
                    }
                    Op::Get => step.check_data(client.get(&step.path).await?.as_ref())?,
                    Op::Set => step.check_number(client.set(&step.path, &step.data).await?)?,
                    Op::List => step.check_number(client.list(&step.path).await?)?,
                    Op::Acl => bail!("only the bare loop reads ACLs"),
                }
                if let Some(started) = started {
                    tally.note(started.elapsed());
                }
                tally.calls += job.batch;
                at = if at + stride < batches { at + stride } else { at + stride - batches };
                if stop.load(Ordering::Relaxed) {
                    break;
                }
            }
            Ok(tally)
        }
    })
    .await
}

/// Runs one task for each call in flight.
async fn in_tasks<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    job: &Job,
    task: impl Fn(usize) -> F,
) -> Result<Vec<T>> {
    let tasks: Vec<_> = (0..job.in_flight).map(|number| tokio::spawn(task(number))).collect();
    let mut results = Vec::new();
    for task in tasks {
        results.push(task.await??);
    }
    Ok(results)
}

/// Task `n` watches steps `n`, `n + in_flight`, and so on.
async fn watch_all<C: Contender>(client: &'static C, job: &'static Job) -> Result<Vec<Vec<C::Watch>>> {
    in_tasks(job, |task| async move {
        let mut watches = Vec::new();
        for step in job.steps.iter().skip(task).step_by(job.in_flight) {
            let (data, watch) = client.watch(&step.path).await?;
            step.check_data(data.as_ref())?;
            watches.push(watch);
        }
        Ok(watches)
    })
    .await
}

async fn events<C: Contender>(client: &'static C, job: &'static Job) -> Result<Sample> {
    let mut watches: Vec<_> = watch_all(client, job).await?.into_iter().map(Vec::into_iter).collect();
    let meter = Meter::start()?;
    client.set(FIRE, b"").await?;
    for (step, task) in job.steps.iter().zip((0..job.in_flight).cycle()) {
        let watch = watches[task].next().expect("each step has its watch");
        ensure!(C::changed(watch, &step.path).await?, "wrong event for {}", step.path);
    }
    meter.stop(&[Tally { calls: job.steps.len(), ..Tally::default() }])
}

async fn restore<C: Contender>(client: &C, job: &Job) -> Result<Sample> {
    let (meter, started) = (Meter::start()?, Instant::now());
    client.set(CUT, b"").await?;
    // Some clients fail the calls that are made while they are away.
    let restored = loop {
        match client.get(RESTORED).await {
            Ok(count) => break str::from_utf8(count.as_ref())?.parse()?,
            Err(error) if started.elapsed() > SESSION_TIMEOUT => return Err(error),
            Err(_) => tokio::time::sleep(Duration::from_millis(1)).await,
        }
    };
    ensure!(restored == job.steps.len(), "{restored} of {} watches were restored", job.steps.len());
    meter.stop(&[Tally { calls: restored, ..Tally::default() }])
}
