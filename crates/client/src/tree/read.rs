//! Reads nodes that the caller names.

use std::collections::VecDeque;

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, stream};

use super::in_turns;
use super::sample::{Sampler, Want};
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
    pub(crate) fn get_each<I>(
        &self,
        paths: I,
    ) -> impl Stream<Item = (I::Item, Result<(Data, Stat)>)> + Unpin + use<I>
    where
        I: Iterator<Item: AsRef<str>>,
    {
        let start = (Sampler::new(self, Want::Data).outlasting_timeouts(), paths.fuse(), VecDeque::new());
        let sets = stream::unfold(start, |(mut sampler, mut paths, mut taken)| async move {
            let len = sampler.set_len(READ_AHEAD);
            taken.extend(paths.by_ref().take(len.saturating_sub(taken.len())));
            // Owned, so that the paths need not be `Sync`.
            let names: Children = taken.iter().take(len).map(AsRef::as_ref).collect();
            let readings = sampler.read(&Vec::from_iter(&names), READ_AHEAD).await;
            let set = Vec::from_iter(taken.drain(..readings.len()).zip(readings));
            (!set.is_empty()).then_some((stream::iter(set), (sampler, paths, taken)))
        });
        let mut results = Box::pin(sets.flatten().fuse());
        stream::poll_fn(move |cx| in_turns(cx, |cx| results.poll_next_unpin(cx)))
    }
}
