//! The reads of one round, and the one-shot watches that they can set.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use foldhash::{HashMap, HashMapExt, HashSet};
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::Instant;

use crate::tree::{LIST_AHEAD, Sampler, list_many};
use crate::{Children, Client, Data, Result, Stat, Watch, path};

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

/// What one round has read. A listing is older than all data, so it is applied before the data of any child.
#[derive(Default)]
pub(super) struct Round {
    /// The listings, and then the jobs that have followed from them.
    pub listings: VecDeque<(Job, Reply)>,
    /// Replies for jobs that are to follow from the listings.
    pub ahead: HashMap<(Part, String), Reply>,
    rest: VecDeque<(Job, Reply)>,
    /// The jobs for which there was no room.
    pub unread: Vec<Job>,
}

impl Round {
    pub fn is_applied(&self) -> bool {
        self.listings.is_empty() && self.rest.is_empty()
    }

    pub fn take_next(&mut self) -> Option<(Job, Reply)> {
        if let Some(next) = self.listings.pop_front() {
            return Some(next);
        }
        self.ahead.clear();
        self.rest.pop_front()
    }
}

/// Reads in merged requests, and sets no watch. `is_leaf` tells the nodes whose children are not wanted.
pub(super) async fn read_merged(
    session: &Client,
    sampler: &mut Sampler,
    jobs: Vec<Job>,
    is_leaf: impl Fn(&str) -> bool,
) -> Round {
    let room = sampler.set_len(ROUND_BYTES).saturating_sub(jobs.len());
    let (parents, nodes): (Vec<Job>, Vec<Job>) = jobs.into_iter().partition(|job| job.part == Part::Children);
    let parent_paths = Vec::from_iter(parents.iter().map(|job| &*job.path));
    let listings = list_many(session, &parent_paths).await;

    // Small levels are listed before they are read, so that a deep tree makes large sets.
    let (mut below, mut ahead) = (Vec::new(), HashMap::new());
    let already_listed = HashSet::from_iter(parent_paths.iter().copied());
    let mut level = small_level(&parent_paths, &listings, room);
    while !level.is_empty() {
        let mut inner = Vec::from_iter(level.iter().map(String::as_str));
        inner.retain(|node| !is_leaf(node) && !already_listed.contains(node));
        let listings = list_many(session, &inner).await;
        let next = small_level(&inner, &listings, room - below.len() - level.len());
        for (node, names) in inner.into_iter().zip(listings) {
            ahead.insert((Part::Children, node.to_owned()), listed(names));
        }
        below.append(&mut level);
        level = next;
    }

    // Of two reads of one node, the later could be applied first. So each is read once.
    let (mut paths, mut known) = (Vec::new(), HashMap::with_capacity(nodes.len() + below.len()));
    let mut index_of = |path| {
        *known.entry(path).or_insert_with(|| {
            paths.push(path);
            paths.len() - 1
        })
    };
    let indexes = Vec::from_iter(nodes.iter().map(|job| index_of(&*job.path)));
    let indexes_below = Vec::from_iter(below.iter().map(|node| index_of(node.as_str())));
    let readings = sampler.read(&paths, ROUND_BYTES).await;
    let reply = |index: usize| {
        let reading = readings.get(index)?.clone();
        Some(reading.map(|(data, stat)| (Answer::Data(data, stat), None)))
    };
    for (node, index) in below.into_iter().zip(indexes_below) {
        ahead.extend(reply(index).map(|reply| ((Part::Data, node), reply)));
    }
    let listings = parents.into_iter().zip(listings.into_iter().map(listed)).collect();
    let mut round = Round { listings, ahead, ..Round::default() };
    for (job, index) in nodes.into_iter().zip(indexes) {
        match reply(index) {
            Some(reply) if round.unread.is_empty() => round.rest.push_back((job, reply)),
            _ => round.unread.push(job),
        }
    }
    round
}

fn listed(names: Result<Children>) -> Reply {
    Ok((Answer::Children(names?), None))
}

/// The children of all these parents, or none if they are too many to list ahead.
fn small_level(parents: &[&str], listings: &[Result<Children>], room: usize) -> Vec<String> {
    let len: usize = listings.iter().flatten().map(Children::len).sum();
    let mut level = Vec::new();
    if len < LIST_AHEAD.min(room) {
        for (parent, names) in parents.iter().zip(listings) {
            level.extend(names.iter().flatten().map(|name| path::join(parent, name)));
        }
    }
    level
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
        (job, reply)
    };
    Round { rest: FuturesOrdered::from_iter(jobs.into_iter().map(read)).collect().await, ..Round::default() }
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
