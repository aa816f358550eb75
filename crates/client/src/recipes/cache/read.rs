//! The reads of one round, and the one-shot watches that they can set.

use std::pin::Pin;
use std::task::{Context, Poll};

use foldhash::{HashMap, HashMapExt};
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::Instant;

use crate::tree::{Sampler, list_many};
use crate::{Children, Client, Data, Result, Stat, Watch};

/// Roughly how many bytes of nodes one round reads.
pub(super) const ROUND_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) enum Part {
    Data,
    Children,
    /// Only to watch for a missing top node.
    Existence,
}

impl Part {
    /// A watch for a node's existence is one on its data.
    pub fn watch_index(self) -> usize {
        (self == Part::Children).into()
    }
}

/// Why a node is read. The reads that follow from it share that.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Cause {
    /// A pass through everything.
    Pass,
    /// An event that came at this time.
    Event(Instant),
}

pub(super) struct Job {
    pub part: Part,
    pub path: String,
    pub cause: Cause,
    /// Whether its read is to set the node's one-shot watch of this kind.
    pub is_first_watch: bool,
}

pub(super) enum Answer {
    Data(Data, Stat),
    Children(Children),
    Exists(bool),
}

/// An answer, and the watch that its read has set.
pub(super) type Reply = Result<(Answer, Option<Watch>)>;

/// The jobs of a round in the order in which to apply them, each with its reply if it was read.
pub(super) type Round = Vec<(Job, Option<Reply>)>;

/// Reads in merged requests, and sets no watch. The listings come first, so that they are older than all data.
pub(super) async fn read_merged(session: &Client, sampler: &mut Sampler, jobs: Vec<Job>) -> Round {
    let (parents, nodes): (Vec<Job>, Vec<Job>) = jobs.into_iter().partition(|job| job.part == Part::Children);
    let listings = list_many(session, &Vec::from_iter(parents.iter().map(|job| &*job.path))).await;
    // Of two reads of one node, the later could be applied first. So each is read once.
    let (mut paths, mut known) = (Vec::new(), HashMap::with_capacity(nodes.len()));
    let mut index_of = |path| {
        *known.entry(path).or_insert_with(|| {
            paths.push(path);
            paths.len() - 1
        })
    };
    let indexes = Vec::from_iter(nodes.iter().map(|job| index_of(&*job.path)));
    let readings = sampler.read(&paths, ROUND_BYTES).await;
    let listings = listings.into_iter().map(|names| names.map(Answer::Children));
    let readings = indexes.into_iter().map_while(|index| readings.get(index).cloned());
    let readings = readings.map(|reading| reading.map(|(data, stat)| Answer::Data(data, stat)));
    let mut replies = listings.chain(readings).map(|answer| Ok((answer?, None))).fuse();
    parents.into_iter().chain(nodes).map(|job| (job, replies.next())).collect()
}

/// Reads in the jobs' order, each node by itself. A pass sets each watch again, as an event that the server withholds
/// still uses it up.
pub(super) async fn read_watching(session: &Client, jobs: Vec<Job>) -> Round {
    let read = |job: Job| async move {
        let reply = if job.is_first_watch || job.cause == Cause::Pass {
            read_and_watch(session, job.part, &job.path).await.map(|(answer, watch)| (answer, Some(watch)))
        } else {
            read(session, job.part, &job.path).await.map(|answer| (answer, None))
        };
        (job, Some(reply))
    };
    FuturesOrdered::from_iter(jobs.into_iter().map(read)).collect().await
}

/// A one-shot watch, and what to read when it fires.
pub(super) struct Armed(pub Part, pub Watch);

impl Future for Armed {
    type Output = Result<(Part, String)>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.1.poll_unpin(cx).map_ok(|event| (self.0, event.path().to_owned()))
    }
}

async fn read(session: &Client, part: Part, node: &str) -> Result<Answer> {
    Ok(match part {
        Part::Data => session.get(node).await.map(|(data, stat)| Answer::Data(data, stat))?,
        Part::Children => Answer::Children(session.children(node).await?),
        Part::Existence => Answer::Exists(session.exists(node).await?.is_some()),
    })
}

async fn read_and_watch(session: &Client, part: Part, node: &str) -> Result<(Answer, Watch)> {
    match part {
        Part::Data => session.get_and_watch(node).await.map(|(data, stat, w)| (Answer::Data(data, stat), w)),
        Part::Children => {
            session.children_and_watch(node).await.map(|(names, _, w)| (Answer::Children(names), w))
        }
        Part::Existence => {
            session.exists_and_watch(node).await.map(|(stat, w)| (Answer::Exists(stat.is_some()), w))
        }
    }
}
