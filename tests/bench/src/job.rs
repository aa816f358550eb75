//! What a worker is asked to do.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

/// How a worker goes through its steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Round and round, first to warm up and then for the measured time.
    Loop,
    /// As `Loop`, with `batch` steps in each explicit multi-read.
    Multi,
    /// Warms up on the first tenth of the steps, and measures one pass over the rest.
    Once,
    /// Watches every path, and measures the delivery of an event for each. A first round warms up.
    Events,
    /// Watches every path, and measures a reconnect up to the first reply. A first one warms up.
    Restore,
}

impl Mode {
    const ALL: [Mode; 5] = [Mode::Loop, Mode::Multi, Mode::Once, Mode::Events, Mode::Restore];

    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Op {
    Get = b'g',
    Set = b's',
    List = b'l',
    /// Only for the bare loop.
    Acl = b'a',
}

/// One call, and one line of a plan file: `OP PATH NUMBER`.
#[derive(Clone, Debug)]
pub struct Step {
    pub op: Op,
    pub path: String,
    /// The size of the node's data or, for a listing, the [`name_sum`] of its children.
    pub number: usize,
    /// What a set writes.
    pub data: Vec<u8>,
}

impl Step {
    pub fn new(op: Op, path: String, number: usize) -> Step {
        let data = if op == Op::Set { node_data(&path, number) } else { Vec::new() };
        Step { op, path, number, data }
    }

    fn parse(line: &str) -> Result<Step> {
        let [op, path, number] = line.split(' ').collect::<Vec<_>>()[..] else { bail!("bad step `{line}`") };
        let op =
            [Op::Get, Op::Set, Op::List, Op::Acl].into_iter().find(|known| op.as_bytes() == [*known as u8]);
        Ok(Step::new(op.with_context(|| format!("bad step `{line}`"))?, path.to_owned(), number.parse()?))
    }

    /// Checks the length, the path at the start, and the last byte. Comparing all of a large node would
    /// measure the comparison.
    #[inline]
    pub fn check_data(&self, data: &[u8]) -> Result<()> {
        let right =
            data.len() == self.number && data.starts_with(self.path.as_bytes()) && data.ends_with(b".");
        ensure!(right, "wrong data for {}", self.path);
        Ok(())
    }

    /// Checks the data length in the stat of a set, or the [`name_sum`] of a listing.
    #[inline]
    pub fn check_number(&self, number: usize) -> Result<()> {
        ensure!(number == self.number, "wrong reply for {}: {number}, not {}", self.path, self.number);
        Ok(())
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", char::from(self.op as u8), self.path, self.number)
    }
}

/// A node's data: its path, cut or filled up with dots to `size` bytes.
pub fn node_data(path: &str, size: usize) -> Vec<u8> {
    let mut data = path.as_bytes().to_vec();
    data.resize(size, b'.');
    data
}

/// Visits each name: the sum of their lengths and last bytes.
#[inline]
pub fn name_sum<'a>(names: impl IntoIterator<Item = &'a str>) -> usize {
    names.into_iter().map(|name| name.len() + usize::from(name.bytes().last().unwrap_or(0))).sum()
}

/// A worker's arguments: `MODE ADDRESS PLAN IN_FLIGHT BATCH WARM_UP_MS MEASURE_MS [OPTION]...`.
#[derive(Debug)]
pub struct Job {
    pub mode: Mode,
    pub addr: SocketAddr,
    pub steps: Vec<Step>,
    pub in_flight: usize,
    pub batch: usize,
    pub warm_up: Duration,
    pub measure: Duration,
    options: Vec<String>,
}

impl Job {
    /// The option that asks a Rust worker for tokio's multi-thread runtime.
    pub const MULTI_THREAD: &str = "multi-thread";
    /// The option that turns znode's read merging off.
    pub const NO_MERGING: &str = "no-merging";
    /// The option that has znode use a handle for small nodes.
    pub const SMALL_NODES: &str = "small-nodes";
    /// The start of the option that asks for TLS. The rest is a folder with `ca.pem` and `client.pem`.
    pub const TLS: &str = "tls=";

    pub fn from_args() -> Result<&'static Job> {
        let args: Vec<_> = std::env::args().skip(1).collect();
        let [mode, addr, plan, in_flight, batch, warm_up, measure, options @ ..] = &args[..] else {
            bail!("this program is run by `cargo xtask bench`")
        };
        Ok(Box::leak(Box::new(Job {
            mode: Mode::ALL.into_iter().find(|known| known.word() == *mode).context("unknown mode")?,
            addr: addr.parse()?,
            steps: std::fs::read_to_string(plan)?.lines().map(Step::parse).collect::<Result<_>>()?,
            in_flight: in_flight.parse()?,
            batch: batch.parse()?,
            warm_up: Duration::from_millis(warm_up.parse()?),
            measure: Duration::from_millis(measure.parse()?),
            options: options.to_vec(),
        })))
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|own| own == option)
    }

    /// The CA's certificate, and the client's key with its certificate, if the job is over TLS.
    pub fn tls(&self) -> Result<Option<(String, String)>> {
        let folder = self.options.iter().find_map(|own| own.strip_prefix(Job::TLS));
        let Some(folder) = folder else { return Ok(None) };
        let read = |name| std::fs::read_to_string(format!("{folder}/{name}"));
        Ok(Some((read("ca.pem")?, read("client.pem")?)))
    }

    /// The steps to warm up on, the steps to measure, and for how long; `None` is one pass.
    pub fn phases(&self) -> (&[Step], &[Step], Option<Duration>) {
        let (first, rest) = self.steps.split_at(self.steps.len() / 10);
        if self.mode == Mode::Once {
            (first, rest, None)
        } else {
            (&self.steps, &self.steps, Some(self.measure))
        }
    }

    /// One call in this many is timed. Reading the clock costs a good part of a fast pipelined call.
    pub fn timed_every(&self) -> usize {
        if self.in_flight > 16 { 8 } else { 1 }
    }
}
