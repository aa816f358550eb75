//! The worker for `znode-client`'s lock and its blocking client.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use znode_bench::recipe::{Locker, Task, contend};
use znode_bench::{Meter, Sample, Tally, node_data};
use znode_client::recipes::Mutex;
use znode_client::{Client, blocking};

struct Ours(Mutex);

impl Locker for Ours {
    async fn connect(task: &Task) -> Result<Ours> {
        Ok(Ours(Mutex::new(&Client::connect(&task.addr).await?, &task.path)))
    }

    async fn hold(&self, inside: impl Future<Output = Result<()>> + Send) -> Result<()> {
        let guard = self.0.lock().await?;
        inside.await?;
        Ok(guard.release().await?)
    }
}

fn get(task: &Task) -> Result<Sample> {
    let (client, expected) = (blocking::Client::connect(&task.addr)?, node_data(&task.path, task.count));
    let phase = |time: Duration| {
        let (mut tally, end) = (Tally::default(), Instant::now() + time);
        while let Some(started) = Some(Instant::now()).filter(|now| *now < end) {
            ensure!(client.get(&task.path)?.0 == expected, "wrong data");
            tally.note(started.elapsed());
            tally.calls += 1;
        }
        Ok(tally)
    };
    phase(task.warm_up)?;
    let meter = Meter::start()?;
    meter.stop(&[phase(task.measure)?])
}

fn main() -> Result<()> {
    let task = Task::from_args()?;
    let sample = match task.work.as_str() {
        "lock" => task.run(contend::<Ours>(task))?,
        "get" => get(task)?,
        other => bail!("unknown work `{other}`"),
    };
    println!("{sample}");
    Ok(())
}
