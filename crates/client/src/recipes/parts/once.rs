//! A multi that is applied exactly once, although its reply may be lost.

use std::time::Duration;

use crate::recipes::support::{can_renew, clean_up, remove, session_of};
use crate::retry::retry;
use crate::task::pause;
use crate::{Client, CreateOptions, Op, OpResult, Outcome, Result, Stat, path};

const RECEIPT: &str = "znode-receipt-";
/// A server that is still reading a broken connection can pass on its last request after those of the next one.
const LINGER: Duration = Duration::from_secs(2);

/// How [`multi_once`] has learnt that its operations were applied.
#[derive(Clone, Debug)]
pub enum Applied {
    /// From the reply, with these results.
    Answered(Vec<OpResult>),
    /// From the receipt, after the reply was lost. Its `czxid` and `ctime` are those of the multi.
    Receipt(Stat),
}

pub(in crate::recipes) fn is_receipt(node: &str) -> bool {
    path::name(node).starts_with(RECEIPT)
}

/// Dropping it removes the node, unless that is known not to exist.
struct Receipt<'a> {
    session: &'a Client,
    node: Option<String>,
    tries: usize,
}

impl Drop for Receipt<'_> {
    fn drop(&mut self) {
        if let Some(node) = self.node.take() {
            let (session, was_repeated) = (self.session.clone(), self.tries > 1);
            clean_up(self.session, async move {
                if was_repeated {
                    pause(&session, LINGER).await;
                }
                remove(&session, &node).await
            });
        }
    }
}

/// Applies a multi exactly once, through lost connections.
///
/// The multi also creates a receipt: an ephemeral child `znode-receipt-UUID` of `parent`, which is removed right after. So
/// `parent` should be no container, as the server removes one that has had a child.
/// A second try therefore fails, and the receipt tells whether the first was applied.
///
/// The error's [outcome](crate::Error::outcome) is unknown only if a reply was lost and nobody can tell: the session has
/// ended, or `parent` cannot have a receipt, as it is ephemeral or an ACL or a quota forbids it. There is no deadline.
pub async fn multi_once(client: &Client, ops: &[Op], parent: &str) -> Result<Applied> {
    loop {
        match in_one_session(&session_of(client).await?, ops, parent).await {
            Err(error) if can_renew(client, &error) && error.outcome() != Outcome::Unknown => {}
            result => return result,
        }
    }
}

async fn in_one_session(session: &Client, ops: &[Op], parent: &str) -> Result<Applied> {
    let node = path::join(parent, &format!("{RECEIPT}{}", uuid::Uuid::new_v4()));
    let create = Op::create_with(&node, "", &CreateOptions::ephemeral());
    // The deletion shows that the receipt can be removed again.
    let all = [ops, &[create.clone(), Op::delete(&node), create]].concat();
    let mut receipt = Receipt { session, node: Some(node.clone()), tries: 0 };
    let send = || {
        receipt.tries += 1;
        session.multi(&all)
    };
    let mut error = match retry(session, send).await {
        Ok(results) => return Ok(Applied::Answered(results.into_iter().take(ops.len()).collect())),
        Err(error) => error,
    };
    // The refusal went through the leader after any earlier try, so this read is not behind that.
    if error.outcome() == Outcome::Unknown {
        match retry(session, || session.exists(&node)).await {
            Ok(Some(stat)) => return Ok(Applied::Receipt(stat)),
            Ok(None) if error.code().is_some() => error = error.with_outcome(Outcome::Refused),
            _ => return Err(error),
        }
    }
    receipt.node = None;
    if error.index() >= Some(ops.len()) {
        return session.multi(ops).await.map(Applied::Answered);
    }
    Err(error)
}
