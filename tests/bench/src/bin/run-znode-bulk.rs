//! The worker for `znode-client`'s ways to read a whole tree.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt};
use znode_bench::recipe::Task;
use znode_bench::{Meter, Sample, Tally};
use znode_client::recipes::Cache;
use znode_client::tree::WalkOptions;
use znode_client::{Client, blocking};
use znode_harness::Proxy;

fn check(path: &str, data: &[u8]) -> Result<usize> {
    ensure!(data.starts_with(path.as_bytes()) && data.ends_with(b"."), "wrong data for {path}");
    Ok(1)
}

fn finish(task: &Task, meter: Meter, calls: usize) -> Result<Sample> {
    ensure!(calls == task.count, "{calls} of {} nodes", task.count);
    meter.stop(&[Tally { calls, ..Tally::default() }])
}

async fn walk(task: &Task) -> Result<Sample> {
    let client = Client::connect(&task.addr).await?;
    let (meter, mut calls) = (Meter::start()?, 0);
    let mut walk = client.walk(&task.path, &WalkOptions::new().data());
    while let Some(node) = walk.try_next().await? {
        calls += check(&node.path, &node.data.context("no data")?)?;
    }
    finish(task, meter, calls)
}

fn blocking_walk(task: &Task) -> Result<Sample> {
    let client = blocking::Client::connect(&task.addr)?;
    let (meter, mut calls) = (Meter::start()?, 0);
    for node in client.walk(&task.path, &WalkOptions::new().data()) {
        let node = node?;
        calls += check(&node.path, &node.data.context("no data")?)?;
    }
    finish(task, meter, calls)
}

/// From a session of its own, so that the measured one knows nothing of the nodes.
fn paths(task: &Task) -> Result<Vec<String>> {
    let client = blocking::Client::connect(&task.addr)?;
    client.walk(&task.path, &WalkOptions::new()).map(|node| Ok(node?.path)).collect()
}

async fn get_many(task: &Task, paths: Vec<String>) -> Result<Sample> {
    let client = Client::connect(&task.addr).await?;
    let (meter, mut calls) = (Meter::start()?, 0);
    let mut nodes = client.get_many(&paths);
    while let Some((path, result)) = nodes.next().await {
        calls += check(path, &result?.0)?;
    }
    finish(task, meter, calls)
}

fn blocking_get_many(task: &Task, paths: &[String]) -> Result<Sample> {
    let client = blocking::Client::connect(&task.addr)?;
    let (meter, mut calls) = (Meter::start()?, 0);
    for (path, result) in client.get_many(paths) {
        calls += check(path, &result?.0)?;
    }
    finish(task, meter, calls)
}

async fn load(task: &Task) -> Result<Sample> {
    let client = Client::connect(&task.addr).await?;
    let meter = Meter::start()?;
    let cache = Cache::tree(&client, &task.path);
    cache.ready().await?;
    let sample = finish(task, meter, cache.len())?;
    cache.nodes().iter().try_for_each(|node| check(node.path(), node.data()).map(drop))?;
    Ok(sample)
}

/// From the cut of its connection until the cache is current again. The CPU includes that of the proxy that cuts.
async fn catch_up(task: &Task) -> Result<Sample> {
    let proxy = Proxy::opaque(task.addr.parse()?);
    let client = Client::connect(&proxy.connect_string()).await?;
    let cache = Cache::tree(&client, &task.path);
    cache.ready().await?;
    let meter = Meter::start()?;
    proxy.cut();
    for is_stale in [true, false] {
        while cache.is_stale() != is_stale {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
    finish(task, meter, cache.len())
}

fn main() -> Result<()> {
    let task = Task::from_args()?;
    let sample = match task.work.as_str() {
        "walk" => task.run(walk(task))?,
        "blocking-walk" => blocking_walk(task)?,
        "get-many" => task.run(get_many(task, paths(task)?))?,
        "blocking-get-many" => blocking_get_many(task, &paths(task)?)?,
        "cache" => task.run(load(task))?,
        "catch-up" => task.run(catch_up(task))?,
        other => bail!("unknown work `{other}`"),
    };
    println!("{sample}");
    Ok(())
}
