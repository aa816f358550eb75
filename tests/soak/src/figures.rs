//! Measures the margin of `zk lock` under the worst faults, and what idle holders cost a leader.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use znode_client::Client;
use znode_client::recipes::Mutex;
use znode_harness::{
    Action, Direction, Ensemble, Frame, PATIENCE, Process, Proxy, Scratch, Server, opcode, unique_path,
    wait_until,
};

use crate::faults::sample_servers;

/// Ensembles side by side, and the runs on each.
const LANES: usize = 4;
const RUNS: usize = 5;
const IDLE_HOLDERS: usize = 1000;
const SAMPLE: Duration = Duration::from_secs(60);

/// It notes SIGTERM and goes on, and notes each moment at which it runs.
const STUBBORN: &str = "trap 'date +%s.%N > asked' TERM; while :; do date +%s.%N >> ran; sleep 0.01; done";

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// With the default session timeout. In turn it is frozen, and cut off from the leader.
    Follower,
    /// With the shortest session timeout.
    DeposedLeader,
}

pub fn margins(zk: &Path) -> Result<()> {
    for fault in [Fault::Follower, Fault::DeposedLeader] {
        let lane = || -> Result<Vec<[f64; 2]>> {
            let ensemble = sample_servers().proxied_links().start_ensemble(3);
            (0..RUNS).map(|run| margin(zk, &ensemble, fault, run)).collect()
        };
        let lanes =
            thread::scope(|scope| [(); LANES].map(|()| scope.spawn(lane)).map(|lane| lane.join().unwrap()));
        let runs = lanes.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let [asked, ended] = [0, 1].map(|n| runs.iter().map(|run| run[n]).fold(f64::INFINITY, f64::min));
        println!(
            "{fault:?}: in {} runs the next command started {asked:.2} s or more after the first got SIGTERM, and \
             {ended:.2} s or more after it ended",
            runs.len()
        );
    }
    Ok(())
}

/// The seconds until the next holder's command starts: from the first one's SIGTERM, and from its end.
fn margin(zk: &Path, ensemble: &Ensemble, fault: Fault, run: usize) -> Result<[f64; 2]> {
    let leader = ensemble.leader();
    let (member, timeout) = match fault {
        Fault::Follower => (ensemble.followers()[0], 30_000),
        Fault::DeposedLeader => (leader, 4000),
    };
    let (proxy, folder, lock) = (Proxy::start(member.addr()), Scratch::create(), unique_path());
    let start = |hosts: &str, timeout: u64, script: &str| {
        let mut command = Command::new(zk);
        command.args([
            "--server",
            hosts,
            "--timeout",
            &timeout.to_string(),
            "lock",
            &lock,
            "--",
            "sh",
            "-c",
            script,
        ]);
        Process::spawn(command.current_dir(folder.path()).stdin(Stdio::null()))
    };
    let mut first = start(&proxy.connect_string(), timeout, STUBBORN);
    wait_until("the first command", || folder.path().join("ran").exists());
    let others = ensemble.members().iter().filter(|other| other.id() != member.id());
    let mut next =
        start(&Vec::from_iter(others.map(Server::connect_string)).join(","), 30_000, "date +%s.%N > next");

    sleep(Duration::from_millis(fastrand::u64(timeout / 4..timeout / 2)));
    let (report, answered) = mpsc::channel();
    let is_heartbeat = |frame: &Frame| frame.is_reply(opcode::MULTI) || frame.is_reply(opcode::SYNC);
    // Half of the faults come after a heartbeat's first answer, and half after its last.
    let mut skips = run / 2 % 2;
    let strikes = move |frame: &Frame| {
        is_heartbeat(frame) && std::mem::take(&mut skips) == 0 && report.send(()).is_ok()
    };
    proxy.once(strikes, Action::Forward);
    answered.recv_timeout(PATIENCE)?;
    let freezes = matches!(fault, Fault::Follower) && run.is_multiple_of(2);
    match fault {
        Fault::Follower if freezes => member.pause(),
        Fault::Follower => ensemble.link(member, leader).stall(Direction::ToServer),
        Fault::DeposedLeader => ensemble.depose(leader),
    }
    next.wait();
    first.wait();
    if freezes {
        member.resume();
    }
    ensemble.mend_links();

    let last_time = |name: &str| -> Result<f64> {
        let times =
            std::fs::read_to_string(folder.path().join(name)).with_context(|| format!("reading {name}"))?;
        Ok(times.lines().last().context("no time")?.parse()?)
    };
    Ok([last_time("next")? - last_time("asked")?, last_time("next")? - last_time("ran")?])
}

pub async fn idle_holders() -> Result<()> {
    let ensemble = sample_servers().unset("forceSync").full_speed().start_ensemble(3);
    let (hosts, leader) = (ensemble.connect_string(), ensemble.leader());
    let clients = stream::iter(0..IDLE_HOLDERS).map(|_| Client::connect(&hosts)).buffered(16);
    let clients: Vec<Client> = clients.try_collect().await?;
    report_cost("idle sessions", leader).await?;
    let mut guards = Vec::new();
    for (number, client) in clients.iter().enumerate() {
        guards.push(Mutex::new(client, format!("/locks/{number}")).lock().await?);
        // Real holders do not all start at one moment.
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    report_cost("idle holders", leader).await?;
    println!("{} of them hold", guards.iter().filter(|guard| guard.is_held()).count());
    Ok(())
}

async fn report_cost(what: &str, leader: &Server) -> Result<()> {
    let sample = || -> Result<[f64; 2]> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", leader.pid().context("no leader")?))?;
        // The user and the system time, in hundredths of a second.
        let ticks: u64 = stat.split(' ').skip(13).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
        Ok([ticks as f64, leader.metric("zk_proposal_count") as f64])
    };
    // The first stretch warms the JVM up.
    tokio::time::sleep(SAMPLE).await;
    let before = sample()?;
    tokio::time::sleep(SAMPLE).await;
    let after = sample()?;
    let [cpu, transactions] = [0, 1].map(|n| (after[n] - before[n]) / SAMPLE.as_secs_f64());
    println!(
        "{IDLE_HOLDERS} {what}: {transactions:.0} transactions a second, and {cpu:.1}% of a core on the leader"
    );
    Ok(())
}
