//! A walk over a tree that can only be read from its start to its end.

use std::io;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use znode_client::{Data, path};

use super::{Reads, Visit, Walk};
use crate::record::is_within;
use crate::{Cause, Error, Found, Record, Result};

/// Visits cross from their thread in batches of about this many bytes.
const BATCH_BYTES: usize = 128 << 10;

/// `None` is the end. It is sent like a batch, so that a thread that dies is not taken for it.
type Batch = Result<Option<Vec<Visit>>>;

/// A [`Source::walk`](super::Source::walk) for a source that gives all its records, in a walk's order.
///
/// `open` and its iterator may block: they run on a thread of their own, so that a slow pipe holds up no session.
///
/// ```
/// use znode_transfer::source::{Reads, Source, Walk, ordered};
/// use znode_transfer::{Found, Node, Record};
///
/// #[derive(Debug)]
/// struct Greeting;
///
/// impl Source for Greeting {
///     fn walk(&self, path: &str, reads: &Reads) -> Walk {
///         let record = |(path, data)| Ok(Record::new(path, Found::Node(Node::new(data, None))));
///         ordered(path, reads, move || Ok([("/", ""), ("/text", "hello")].map(record)))
///     }
/// }
/// ```
pub fn ordered<I: IntoIterator<Item = Result<Record>>>(
    path: &str,
    reads: &Reads,
    open: impl FnOnce() -> Result<I> + Send + 'static,
) -> Walk {
    let (sender, mut receiver) = mpsc::channel::<Batch>(2);
    let (top, reads) = (path.to_owned(), reads.clone());
    let thread = std::thread::Builder::new().spawn(move || {
        let sent = open().and_then(|records| send(records.into_iter(), &top, &reads, &sender));
        let _ = sender.blocking_send(sent.map(|()| None));
    });
    if let Err(error) = thread {
        return stream::iter([Err(Error::io("a thread to read on")(error))]).boxed();
    }
    let batches = stream::poll_fn(move |cx| {
        receiver.poll_recv(cx).map(|batch| {
            let lost = || Err(Error::io("the source")(io::Error::other("reading stopped before the end")));
            let batch = batch.unwrap_or_else(lost);
            batch.transpose()
        })
    });
    let until_error = batches.scan(false, |has_failed, batch| {
        std::future::ready((!std::mem::replace(has_failed, batch.is_err())).then_some(batch))
    });
    until_error.map_ok(|batch| stream::iter(batch).map(Ok)).try_flatten().boxed()
}

fn send(
    records: impl Iterator<Item = Result<Record>>,
    top: &str,
    reads: &Reads,
    sender: &mpsc::Sender<Batch>,
) -> Result<()> {
    let (mut batch, mut bytes, mut is_found) = (Vec::<Visit>::new(), 0, false);
    // With `shape`: where in the batch the latest node of each depth is, down to the current one.
    let mut open: Vec<usize> = Vec::new();
    for record in records {
        let record = record?;
        if sender.is_closed() {
            return Ok(());
        }
        let Some(depth) = path::strip_root(&record.path, top).map(depth_of) else {
            if let Found::Unreadable(why) = &record.found
                && is_within(top, &record.path)
            {
                return Err(Error::Top { name: record.path, cause: Cause::Unreadable(why.clone()) });
            }
            continue;
        };
        is_found = true;
        if reads.excluded.as_deref().is_some_and(|excluded| is_within(&record.path, excluded)) {
            continue;
        }
        if let Some(parent) = depth.checked_sub(1).and_then(|above| open.get(above)) {
            batch[*parent].children += 1;
        }
        if reads.max_depth.is_some_and(|deepest| depth > deepest) {
            continue;
        }
        bytes += record.weight();
        let node = match record.found {
            Found::Node(node) if reads.stat || reads.data => Ok(node),
            Found::Node(node) => Ok(crate::Node { data: Data::NULL, ..node }),
            Found::Ephemeral => Err(Cause::Ephemeral),
            Found::Unreadable(why) => Err(Cause::Unreadable(why)),
        };
        batch.push(Visit { is_last: reads.shape, ..Visit::new(record.path, depth, node) });
        if reads.shape {
            if let Some(sibling) = open.get(depth) {
                batch[*sibling].is_last = false;
            }
            open.truncate(depth);
            open.push(batch.len() - 1);
        } else if bytes >= BATCH_BYTES {
            bytes = 0;
            let _ = sender.blocking_send(Ok(Some(std::mem::take(&mut batch))));
        }
    }
    let _ = sender.blocking_send(Ok(Some(batch)));
    if is_found { Ok(()) } else { Err(Error::no_node(top)) }
}

fn depth_of(relative: &str) -> usize {
    if relative == "/" { 0 } else { relative.matches('/').count() }
}
