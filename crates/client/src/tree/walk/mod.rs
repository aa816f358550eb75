//! An ordered walk that reads ahead.

mod options;
mod reader;
mod unread;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};

pub use self::options::{Node, Order, WalkOptions};
use self::reader::Reader;
use super::{in_turns, is_about_one_node};
use crate::{Client, Result};

/// The nodes of a subtree: see [`Client::walk`].
#[must_use = "a walk does nothing until it is polled"]
pub struct Walk {
    /// During a round, that has the reader.
    reader: Option<Box<Reader>>,
    round: Option<BoxFuture<'static, Box<Reader>>>,
}

impl Client {
    /// Visits `path` and all below it, in a defined [`Order`].
    ///
    /// A node that is gone by the time it is read is left out; only a missing `path` is an error. A
    /// node that cannot be read yields its error in its place, with its path and [position](crate::Error::position),
    /// and the walk goes on without its subtree.
    /// After an error that is not [about one node](super::is_about_one_node) the walk ends.
    ///
    /// It reads up to 131,072 nodes at a time, in random order, which is what makes it safe to merge their requests.
    /// Beyond the names of nodes yet to visit, it holds about 64 MiB that were read ahead, and twice that at most.
    ///
    /// ```
    /// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
    /// use znode_client::tree::WalkOptions;
    ///
    /// let mut walk = client.walk("/app", &WalkOptions::new().data());
    /// while let Some(node) = walk.recv().await {
    ///     let node = node?;
    ///     println!("{} = {:?}", node.path, node.data);
    /// }
    /// # Ok(()) }
    /// ```
    pub fn walk(&self, path: &str, options: &WalkOptions) -> Walk {
        Walk { reader: Some(Box::new(Reader::new(self, path, options))), round: None }
    }
}

impl Walk {
    /// The next node, or `None` at the end. Cancelling it loses nothing.
    pub async fn recv(&mut self) -> Option<Result<Node>> {
        self.next().await
    }

    fn poll_node(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Node>>> {
        loop {
            if let Some(round) = &mut self.round {
                self.reader = Some(ready!(round.poll_unpin(cx)));
                self.round = None;
            }
            if let Some(node) = self.reader.as_mut().and_then(|reader| reader.take_next()) {
                return Poll::Ready(Some(node));
            }
            let Some(mut reader) = self.reader.take().filter(|reader| reader.has_unread()) else {
                return Poll::Ready(None);
            };
            self.round = Some(Box::pin(async move {
                reader.read_round().await;
                reader
            }));
        }
    }
}

impl Stream for Walk {
    type Item = Result<Node>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Node>>> {
        in_turns(cx, |cx| self.poll_node(cx))
    }
}

impl fmt::Debug for Walk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Walk").finish_non_exhaustive()
    }
}

/// A depth-first walk of names, turned so that each node comes after its subtree. A node that could not
/// be listed comes as its error.
pub(super) fn children_first(walk: Walk) -> impl Stream<Item = Result<String>> + Unpin {
    let mut walk = walk.fuse();
    let mut ancestors: Vec<String> = Vec::new();
    let mut next: Option<Node> = None;
    futures_util::stream::poll_fn(move |cx| {
        loop {
            if next.is_none() {
                match ready!(walk.poll_next_unpin(cx)) {
                    Some(Ok(node)) => next = Some(node),
                    Some(Err(error)) => {
                        if !is_about_one_node(&error) {
                            ancestors.clear();
                        }
                        return Poll::Ready(Some(Err(error)));
                    }
                    None => return Poll::Ready(ancestors.pop().map(Ok)),
                }
            }
            match next.take_if(|node| node.depth >= ancestors.len()) {
                Some(node) => ancestors.push(node.path),
                None => return Poll::Ready(ancestors.pop().map(Ok)),
            }
        }
    })
}
