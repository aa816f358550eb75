//! Many writes, in multis that are bounded by bytes and pipelined.

use std::collections::HashSet;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use futures_util::stream::FuturesOrdered;
use futures_util::{Stream, StreamExt, stream};

use super::batch::{Batcher, target};
use super::{BulkOptions, Report, is_about_one_node};
use crate::retry::{Backoff, TRIES, is_lost_or_busy, keep_doubt};
use crate::{Client, CreateOptions, Error, ErrorKind, Op, OpResult, Outcome, Result, ToData};

const SINGLES_IN_FLIGHT: usize = 256;

type Sent = (Vec<Op>, Result<Vec<OpResult>>);

impl Client {
    /// Creates many nodes, each given as a path and its data, parents before their children. A node that
    /// exists already, or is refused otherwise, is a failure in the report.
    ///
    /// ```
    /// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
    /// use znode_client::{CreateOptions, tree::BulkOptions};
    ///
    /// let nodes = (0..100_000).map(|n| (format!("/items/{n}"), "new"));
    /// client.create_many(nodes, &CreateOptions::persistent(), &BulkOptions::new()).await?.into_result()?;
    /// # Ok(()) }
    /// ```
    pub fn create_many(
        &self,
        nodes: impl IntoIterator<Item = (impl Into<String>, impl ToData), IntoIter: Send>,
        create: &CreateOptions,
        options: &BulkOptions,
    ) -> impl Future<Output = Result<Report>> + Send {
        // `Send` is declared, as the compiler cannot infer it for an iterator whose closure takes a reference.
        let ops = nodes.into_iter().map(move |(path, data)| Op::create_with(path, data, create));
        self.apply_many(stream::iter(ops), options, |_, _| {})
    }

    /// Applies a stream of operations, each succeeding or failing alone, and gives `on_result` each with
    /// its result, in order. It fails only on an error that is not [about one node](is_about_one_node).
    ///
    /// An operation waits until its multi is full or the stream ends. When a multi fails, its operations
    /// are done again singly, perhaps after later ones on other nodes. So an operation may rest on an
    /// earlier one on another node only if it fails without it, as a child's creation does.
    ///
    /// After a lost connection only deletions and creations of fixed names are repeated, which may then
    /// meet their own work as `NoNode` or `NodeExists`, with an unknown [outcome](Error::outcome). Any
    /// other write in doubt ends the call. It also fails if it made ephemeral nodes in a session that
    /// has since been replaced.
    pub async fn apply_many(
        &self,
        ops: impl Stream<Item = Op>,
        options: &BulkOptions,
        mut on_result: impl FnMut(&Op, &Result<OpResult>),
    ) -> Result<Report> {
        let mut report = Report::default();
        // The session of the first ephemeral node.
        let mut owner = None;
        let record = |op: &Op, result: Result<OpResult>| {
            if result.is_ok() && matches!(op, Op::Create { options, .. } if options.is_ephemeral()) {
                owner.get_or_insert_with(|| self.session_id());
            }
            on_result(op, &result);
            match result {
                Ok(_) => report.done += 1,
                Err(error) => report.failures.push(error),
            }
            options.progress(&report);
        };
        self.apply_batched(ops, options.batch_size, record).await?;
        if owner.is_some_and(|owner| owner != self.session_id()) {
            let why = "some of the new ephemeral nodes have gone with it";
            return Err(Error::new(ErrorKind::SessionExpired, why).with_outcome(Outcome::Unknown));
        }
        Ok(report)
    }

    pub(super) async fn apply_batched(
        &self,
        ops: impl Stream<Item = Op>,
        batch_size: usize,
        mut record: impl FnMut(&Op, Result<OpResult>),
    ) -> Result<()> {
        let send = |batch: Vec<Op>| async move {
            let results = self.multi(&batch).await;
            (batch, results)
        };
        let mut ops = pin!(ops.fuse());
        let mut in_flight = FuturesOrdered::new();
        let mut batcher = Batcher::new(self, batch_size);
        loop {
            // Both sides are driven together: the operations may come from reads on this same session.
            let answered = poll_fn(|cx| {
                while let Poll::Ready(Some(batch)) = batcher.poll_batch(&mut ops, cx) {
                    in_flight.push_back(send(batch));
                }
                match in_flight.poll_next_unpin(cx) {
                    Poll::Ready(None) if !ops.is_done() => Poll::Pending,
                    answered => answered,
                }
            });
            let Some(first) = answered.await else { return Ok(()) };
            // Later batches may fail for want of this one, so all are settled before more go out.
            let rest: Vec<Sent> =
                if first.1.is_err() { in_flight.by_ref().collect().await } else { Vec::new() };
            let mut fatal = None;
            for (batch, results) in std::iter::once(first).chain(rest) {
                batcher.settle();
                match results {
                    // These were applied, even if an earlier batch has ended the work.
                    Ok(results) => batch.iter().zip(results).for_each(|(op, result)| record(op, Ok(result))),
                    Err(error) if fatal.is_some() => {
                        fatal = fatal.map(|fatal| keep_doubt(error.outcome(), fatal))
                    }
                    Err(error) if !batch.iter().all(|op| may_repeat(op, &error)) => fatal = Some(error),
                    Err(error) => fatal = self.apply_singly(&batch, error.outcome(), &mut record).await.err(),
                }
            }
            fatal.map_or(Ok(()), Err)?;
        }
    }

    /// `earlier` is the outcome of the multi that held them.
    async fn apply_singly(
        &self,
        batch: &[Op],
        earlier: Outcome,
        record: &mut impl FnMut(&Op, Result<OpResult>),
    ) -> Result<()> {
        for ops in batch.chunks(SINGLES_IN_FLIGHT) {
            let (mut results, mut backoff) = (self.apply_in_order(ops.iter()).await, Backoff::default());
            for _ in 1..TRIES {
                let again = to_repeat(ops, &results);
                if again.is_empty() {
                    break;
                }
                backoff.wait(self).await;
                let repeated = self.apply_in_order(again.iter().map(|at| &ops[*at])).await;
                for (at, result) in again.into_iter().zip(repeated) {
                    let earlier = results[at].as_ref().err().map_or(Outcome::NotSent, Error::outcome);
                    results[at] = result.map_err(|error| keep_doubt(earlier, error));
                }
            }
            let mut fatal = None;
            for (op, result) in ops.iter().zip(results) {
                match result.map_err(|error| keep_doubt(earlier, error)) {
                    Err(error) if !is_about_one_node(&error) => {
                        let outcome = error.outcome();
                        fatal = Some(keep_doubt(outcome, fatal.unwrap_or(error)));
                    }
                    result => record(op, result),
                }
            }
            fatal.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    fn apply_in_order<'a>(
        &'a self,
        ops: impl Iterator<Item = &'a Op>,
    ) -> impl Future<Output = Vec<Result<OpResult>>> + 'a {
        ops.map(|op| self.apply_one(op)).collect::<FuturesOrdered<_>>().collect()
    }

    /// Applies an operation as a request of its own, which can be a little larger than one in a multi.
    async fn apply_one(&self, op: &Op) -> Result<OpResult> {
        match op {
            Op::Create { path, data, options } => {
                self.create_with(path, data, options).await.map(OpResult::Created)
            }
            Op::Set { path, data, version } => self.set_if(path, data, *version).await.map(OpResult::Set),
            Op::Delete { path, version } => self.delete_if(path, *version).await.map(|()| OpResult::Deleted),
            Op::Check { .. } | Op::CheckAbsolute { .. } => {
                self.multi(std::slice::from_ref(op)).await.map(|_| OpResult::Checked)
            }
        }
    }
}

/// The indexes of the operations to do again: one that was lost, and those that failed behind it, perhaps
/// for want of it. One that would undo a later success on its node is left out.
fn to_repeat(ops: &[Op], results: &[Result<OpResult>]) -> Vec<usize> {
    let first = results.iter().position(|result| result.as_ref().is_err_and(is_lost_or_busy));
    let (mut written, mut again) = (HashSet::new(), Vec::new());
    for at in (first.unwrap_or(ops.len())..ops.len()).rev() {
        let node = target(&ops[at]);
        match &results[at] {
            Ok(_) => written.extend(node),
            Err(_) if node.is_some_and(|node| written.contains(node)) => {}
            Err(error) => again.extend(may_repeat(&ops[at], error).then_some(at)),
        }
    }
    again.reverse();
    again
}

/// Whether it was not applied, or doing it twice is the same as doing it once.
fn may_repeat(op: &Op, error: &Error) -> bool {
    match op {
        _ if error.outcome() != Outcome::Unknown => true,
        Op::Create { options, .. } => !options.is_sequential(),
        Op::Set { .. } => false,
        Op::Delete { .. } | Op::Check { .. } | Op::CheckAbsolute { .. } => true,
    }
}
