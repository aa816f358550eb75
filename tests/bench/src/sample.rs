//! Taking one measurement.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// The variable that names the server's process to a worker.
pub const SERVER_PID: &str = "BENCH_SERVER_PID";

/// A worker's one line of output: these numbers. The C and Java workers leave the last out.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Reads, writes, events, watches or nodes.
    pub calls: f64,
    pub seconds: f64,
    /// User and system time of all the process's threads.
    pub cpu_seconds: f64,
    /// 0 where calls are not timed one by one.
    pub p99_seconds: f64,
    pub peak_kb: f64,
    /// The server's user and system time, or 0.
    pub server_seconds: f64,
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Sample { calls, seconds, cpu_seconds, p99_seconds, peak_kb, server_seconds } = self;
        write!(f, "{calls} {seconds} {cpu_seconds} {p99_seconds} {peak_kb} {server_seconds}")
    }
}

impl FromStr for Sample {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> Result<Sample> {
        match line.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>().as_deref() {
            Ok(&[calls, seconds, cpu_seconds, p99_seconds, peak_kb, ref rest @ ..])
                if calls > 0.0 && seconds > 0.0 =>
            {
                let server_seconds = rest.first().copied().unwrap_or(0.0);
                Ok(Sample { calls, seconds, cpu_seconds, p99_seconds, peak_kb, server_seconds })
            }
            _ => bail!("not a measurement: `{line}`"),
        }
    }
}

/// The calls that were made, and how long some of them took.
#[derive(Debug, Default)]
pub struct Tally {
    pub calls: usize,
    pub latencies: Vec<f32>,
}

impl Tally {
    pub fn note(&mut self, latency: Duration) {
        self.latencies.push(latency.as_secs_f32());
    }
}

/// The clocks at the start of the measured part.
#[derive(Debug)]
pub struct Meter {
    wall: Instant,
    cpu_seconds: f64,
    server_seconds: f64,
}

impl Meter {
    pub fn start() -> Result<Meter> {
        Ok(Meter {
            server_seconds: server_seconds()?,
            cpu_seconds: cpu_seconds(UsageWho::RUSAGE_SELF)?,
            wall: Instant::now(),
        })
    }

    pub fn stop(self, tallies: &[Tally]) -> Result<Sample> {
        let seconds = self.wall.elapsed().as_secs_f64();
        let cpu_seconds = cpu_seconds(UsageWho::RUSAGE_SELF)? - self.cpu_seconds;
        let server_seconds = server_seconds()? - self.server_seconds;
        // The peak in `getrusage` would include that of the driver, from before the exec.
        let status = std::fs::read_to_string("/proc/self/status").context("the benchmark needs Linux")?;
        let peak_kb = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        let mut latencies: Vec<_> = tallies.iter().flat_map(|tally| &tally.latencies).copied().collect();
        latencies.sort_unstable_by(f32::total_cmp);
        Ok(Sample {
            calls: tallies.iter().map(|tally| tally.calls).sum::<usize>() as f64,
            seconds,
            cpu_seconds,
            p99_seconds: latencies.get(latencies.len() * 99 / 100).map_or(0.0, |latency| f64::from(*latency)),
            peak_kb: peak_kb.context("no VmHWM")?.parse()?,
            server_seconds,
        })
    }
}

pub fn cpu_seconds(who: UsageWho) -> Result<f64> {
    let usage = getrusage(who)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

fn server_seconds() -> Result<f64> {
    let Ok(pid) = std::env::var(SERVER_PID) else { return Ok(0.0) };
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    // The user and the system time, in hundredths of a second.
    let ticks: u64 = stat.split(' ').skip(13).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
    Ok(ticks as f64 / 100.0)
}
