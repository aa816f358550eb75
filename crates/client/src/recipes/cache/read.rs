//! One read of one node, and the one-shot watch that it can set.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, MaybeDone, maybe_done};

use crate::{Children, Client, Data, Result, Stat, Watch};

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

pub(super) struct Job {
    pub part: Part,
    pub path: String,
    /// Whether it is part of a pass through everything, as are the reads that follow from it.
    pub in_pass: bool,
}

pub(super) enum Answer {
    Data(Data, Stat),
    Children(Children),
    Exists(bool),
}

/// An answer, and the watch that its read has set.
pub(super) type Reply = Result<(Answer, Option<Watch>)>;

/// A job whose request is in line.
pub(super) struct Flight {
    /// Whether the watch that it sets is the only one of its kind on the node.
    pub is_first_watch: bool,
    read: MaybeDone<BoxFuture<'static, (Job, Reply)>>,
}

impl Flight {
    pub fn start(
        session: Client,
        job: Job,
        is_watching: bool,
        is_first_watch: bool,
        cx: &mut Context<'_>,
    ) -> Self {
        let read = async move {
            let (part, node) = (job.part, &job.path);
            let reply = match is_watching {
                true => Box::pin(read_and_watch(&session, part, node)).await.map(|(a, w)| (a, Some(w))),
                false => read(&session, part, node).await.map(|answer| (answer, None)),
            };
            (job, reply)
        };
        let mut flight = Flight { is_first_watch, read: maybe_done(read.boxed()) };
        // The first poll is what puts it in line.
        flight.is_over(cx);
        flight
    }

    pub fn is_over(&mut self, cx: &mut Context<'_>) -> bool {
        self.read.poll_unpin(cx).is_ready()
    }

    /// `None` unless it [is over](Self::is_over).
    pub fn take_reply(&mut self) -> Option<(Job, Reply)> {
        Pin::new(&mut self.read).take_output()
    }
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
