//! Reads nodes that the caller names.

use std::collections::VecDeque;
use std::iter::Fuse;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, vec};

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, Stream, StreamExt};

use super::in_turns;
use super::sample::{Reading, Sampler, Want};
use crate::{Children, Client, Data, Result, Stat};

/// Roughly how many bytes of nodes are read ahead.
const READ_AHEAD: usize = 32 << 20;

impl Client {
    /// Reads many nodes, of any size, many times faster than plain calls can. It yields each path with its result,
    /// in order.
    ///
    /// It takes up to 131,072 paths at a time and reads them in random order, which is what makes it safe to merge
    /// their requests. So a later result can be older than an earlier one. It holds 32 to 64 MiB that were read ahead.
    ///
    /// ```
    /// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
    /// use futures_util::StreamExt;
    ///
    /// let mut nodes = client.get_many(["/a", "/b"]);
    /// while let Some((path, result)) = nodes.next().await {
    ///     println!("{path}: {:?}", result?.0);
    /// }
    /// # Ok(()) }
    /// ```
    pub fn get_many<'a, P: AsRef<str> + Send + 'a>(
        &self,
        paths: impl IntoIterator<Item = P, IntoIter: Send + 'a>,
    ) -> BoxStream<'a, (P, Result<(Data, Stat)>)> {
        // The box hides the iterator's type: if its closure takes a reference, the compiler cannot
        // otherwise tell that the caller's future is `Send`.
        self.get_each(paths.into_iter()).boxed()
    }

    /// [`get_many`](Self::get_many) for any iterator, `Send` or not.
    pub(crate) fn get_each<I: Iterator>(&self, paths: I) -> GetMany<I> {
        GetMany {
            paths: paths.fuse(),
            taken: VecDeque::new(),
            readings: Vec::new().into_iter(),
            sampler: Some(Sampler::new(self, Want::Data).outlasting_timeouts()),
            round: None,
        }
    }
}

/// Each of the paths that `I` gives, with its node: see [`Client::get_many`].
#[must_use = "it does nothing until it is polled"]
pub struct GetMany<I: Iterator> {
    paths: Fuse<I>,
    /// The paths that are yet to be yielded, and the results of the first of them.
    taken: VecDeque<I::Item>,
    readings: vec::IntoIter<Reading>,
    /// During a round, that has the sampler.
    sampler: Option<Sampler>,
    round: Option<BoxFuture<'static, (Sampler, Vec<Reading>)>>,
}

impl<I: Iterator<Item: AsRef<str>>> GetMany<I> {
    fn poll_result(&mut self, cx: &mut Context<'_>) -> Poll<Option<<Self as Stream>::Item>> {
        loop {
            if let Some(reading) = self.readings.next() {
                return Poll::Ready(self.taken.pop_front().map(|path| (path, reading)));
            }
            if let Some(sampler) = self.sampler.take() {
                self.start_round(sampler);
            }
            let Some(round) = &mut self.round else { return Poll::Ready(None) };
            let (sampler, readings) = ready!(round.poll_unpin(cx));
            self.round = None;
            self.sampler = Some(sampler);
            self.readings = readings.into_iter();
        }
    }

    fn start_round(&mut self, mut sampler: Sampler) {
        let len = sampler.set_len(READ_AHEAD);
        self.taken.extend(self.paths.by_ref().take(len.saturating_sub(self.taken.len())));
        let names: Children = self.taken.iter().take(len).map(AsRef::as_ref).collect();
        if !names.is_empty() {
            self.round = Some(Box::pin(async move {
                let readings = sampler.read(&Vec::from_iter(&names), READ_AHEAD).await;
                (sampler, readings)
            }));
        }
    }
}

impl<I: Iterator> Unpin for GetMany<I> {}

impl<I: Iterator<Item: AsRef<str>>> Stream for GetMany<I> {
    type Item = (I::Item, Result<(Data, Stat)>);

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        in_turns(cx, |cx| self.poll_result(cx))
    }
}

impl<I: Iterator> fmt::Debug for GetMany<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GetMany").finish_non_exhaustive()
    }
}
