//! Makes the calls, and times them.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use hdrhistogram::Histogram;
use znode_client::tree::is_about_one_node;
use znode_client::{Client, CreateOptions, Error, ErrorKind, Result, Stats, path};

use super::report::Report;
use crate::ui::Progress;

/// How long the calls that are in flight at the end get to finish.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Eq, PartialEq)]
enum Call {
    Get,
    Exists,
    List,
    Set,
    Create,
    Delete,
}

/// In the order of [`Call`].
const NAMES: [&str; 6] = ["get", "exists", "list", "set", "create", "delete"];
const CHOICES: [Call; 5] = [Call::Get, Call::Exists, Call::List, Call::Set, Call::Create];

/// Kinds of call, with their weights.
#[derive(Clone)]
pub(super) struct Mix(Vec<(Call, u64)>);

impl Mix {
    pub fn parse(text: &str) -> Result<Mix, String> {
        let parse = |part: &str| {
            let (name, weight) = part.split_once(['=', ':']).unwrap_or((part, "1"));
            let call =
                CHOICES.into_iter().find(|call| name.trim().eq_ignore_ascii_case(NAMES[*call as usize]));
            let call = call.ok_or_else(|| format!("{name:?} is not get, set, exists, list or create"))?;
            let weight = weight.trim().trim_end_matches('%').parse::<u32>();
            Ok((call, weight.map_err(|_| format!("the weight in {part:?} is not a whole number"))?.into()))
        };
        let mix = Mix(text.split(',').map(parse).collect::<Result<_, String>>()?);
        if mix.total() == 0 { Err("no weight is above 0".into()) } else { Ok(mix) }
    }

    fn total(&self) -> u64 {
        self.0.iter().map(|(_, weight)| weight).sum()
    }

    fn pick(&self) -> Call {
        let (lot, mut reached) = (fastrand::u64(..self.total()), 0);
        let picked = self.0.iter().find(|(_, weight)| {
            reached += weight;
            lot < reached
        });
        picked.map_or(Call::Get, |(call, _)| *call)
    }
}

pub(super) struct Load<'a> {
    client: &'a Client,
    scratch: &'a str,
    mix: &'a Mix,
    pub paths: Vec<String>,
    pub data: Vec<u8>,
    /// When the calls began, and the client's counts at that time.
    start: RefCell<Option<(Instant, Stats)>>,
    /// Microseconds, for each kind of call.
    latencies: RefCell<[Histogram<u64>; NAMES.len()]>,
    errors: Cell<u64>,
    first_error: RefCell<Option<Error>>,
}

impl<'a> Load<'a> {
    pub fn new(client: &'a Client, scratch: &'a str, nodes: u64, size: u64, mix: &'a Mix) -> Self {
        Load {
            client,
            scratch,
            mix,
            paths: (0..nodes).map(|index| path::join(scratch, &index.to_string())).collect(),
            data: (0..size).map(|_| fastrand::alphanumeric() as u8).collect(),
            start: RefCell::new(None),
            latencies: RefCell::new(NAMES.map(|_| Histogram::new(3).expect("three digits are allowed"))),
            errors: Cell::new(0),
            first_error: RefCell::new(None),
        }
    }

    /// Each worker makes its next call when its last one is answered.
    pub async fn run(&self, workers: u64, duration: Duration, progress: &Progress) -> Result<()> {
        let started = Instant::now();
        self.start.replace(Some((started, self.client.stats())));
        let work = async |worker| {
            while started.elapsed() < duration {
                self.call(self.mix.pick(), worker).await?;
                progress.add(1);
            }
            Ok(())
        };
        let workers = (0..workers).map(work).collect::<FuturesUnordered<_>>().try_collect();
        let late = |_| Error::new(ErrorKind::Timeout, "calls were still unanswered long after the end");
        tokio::time::timeout(duration + GRACE, workers).await.map_err(late)?
    }

    async fn call(&self, call: Call, worker: u64) -> Result<()> {
        let (client, node) = (self.client, &self.paths[fastrand::usize(..self.paths.len())]);
        match call {
            Call::Get => self.time(call, client.get(node)).await,
            Call::Exists => self.time(call, client.exists(node)).await,
            Call::List => self.time(call, client.children(self.scratch)).await,
            Call::Set => self.time(call, client.set(node, &self.data)).await,
            Call::Create | Call::Delete => {
                let (node, options) = (format!("{}/new-{worker}", self.scratch), CreateOptions::ephemeral());
                self.time(Call::Create, client.create_with(&node, &self.data, &options)).await?;
                self.time(Call::Delete, client.delete(&node)).await
            }
        }
    }

    /// Fails only if no later call can succeed.
    async fn time<T>(&self, call: Call, request: impl Future<Output = Result<T>>) -> Result<()> {
        let started = Instant::now();
        match request.await {
            Ok(_) => {
                // It grows to hold any time that a run can last.
                let _ =
                    self.latencies.borrow_mut()[call as usize].record(started.elapsed().as_micros() as u64);
            }
            Err(error) if is_about_one_node(&error) || error.kind() == ErrorKind::ConnectionLoss => {
                self.errors.set(self.errors.get() + 1);
                self.first_error.borrow_mut().get_or_insert(error);
                // A call that fails before it is sent would never give the others a turn.
                tokio::task::yield_now().await;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The figures up to now, if the calls have begun.
    pub fn report(&self) -> Option<Report> {
        let (started, before) = self.start.take()?;
        let latencies = self.latencies.borrow();
        let calls = NAMES.into_iter().zip(latencies.iter());
        Some(Report::new(started.elapsed(), calls, self.errors.get(), [before, self.client.stats()]))
    }

    pub fn first_error(&self) -> Option<Error> {
        self.first_error.take()
    }
}
