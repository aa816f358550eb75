//! Pairs the records of two trees by path.

use std::cmp::Ordering;

use futures_util::future::{BoxFuture, try_join};
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};

use crate::record::{is_within, order};
use crate::records::Records;
use crate::{Destination, Found, Record, Result};

const LOOKUPS_IN_FLIGHT: usize = 128;
const LOOKUP_BYTES: usize = 8 << 20;

/// What each side has at one path.
pub(crate) struct Pair {
    pub path: String,
    pub left: Option<Found>,
    pub right: Option<Found>,
}

pub(crate) enum Right {
    /// Every record, whether the left side has its path or not.
    Whole(Records),
    /// Only the paths of the left side, so that a small copy into a large tree stays small.
    Lookups(Lookups),
}

pub(crate) struct Join {
    pub left: Records,
    pub right: Right,
    skipped: Option<String>,
}

impl Join {
    pub fn new(left: Records, right: Right) -> Join {
        Join { left, right, skipped: None }
    }

    /// Leaves out what is below the pair that came last.
    pub fn skip_below(&mut self, path: &str) {
        self.skipped = Some(path.to_owned());
    }

    pub async fn next(&mut self) -> Result<Option<Pair>> {
        loop {
            let pair = match &mut self.right {
                Right::Whole(right) => merge(&mut self.left, right).await?,
                Right::Lookups(lookups) => lookups.next(&mut self.left).await?,
            };
            match (&pair, &self.skipped) {
                (Some(pair), Some(skipped)) if is_within(&pair.path, skipped) => {}
                _ => return Ok(pair),
            }
        }
    }
}

async fn merge(left: &mut Records, right: &mut Records) -> Result<Option<Pair>> {
    let first = match try_join(left.peek(), right.peek()).await? {
        (Some(left), Some(right)) => order(&left.path, &right.path),
        (Some(_), None) => Ordering::Less,
        (None, _) => Ordering::Greater,
    };
    let (left, right) = match first {
        Ordering::Less => (left.next().await?, None),
        Ordering::Greater => (None, right.next().await?),
        Ordering::Equal => try_join(left.next(), right.next()).await?,
    };
    Ok(match (left, right) {
        (Some(Record { path, found }), right) => {
            Some(Pair { path, left: Some(found), right: right.map(|record| record.found) })
        }
        (None, Some(Record { path, found })) => Some(Pair { path, left: None, right: Some(found) }),
        (None, None) => None,
    })
}

pub(crate) struct Lookups {
    destination: Destination,
    pending: FuturesOrdered<BoxFuture<'static, (Record, Result<Option<Found>>)>>,
    pending_bytes: usize,
    /// The top of the latest subtree that the right side lacks, where there is nothing to look up.
    missing: Option<String>,
}

impl Lookups {
    pub fn new(destination: Destination) -> Lookups {
        Lookups { destination, pending: FuturesOrdered::new(), pending_bytes: 0, missing: None }
    }

    fn is_missing(&self, path: &str) -> bool {
        self.missing.as_deref().is_some_and(|missing| is_within(path, missing))
    }

    async fn next(&mut self, left: &mut Records) -> Result<Option<Pair>> {
        while self.pending.len() < LOOKUPS_IN_FLIGHT
            && self.pending_bytes < LOOKUP_BYTES
            && left.peek().await?.is_some_and(|record| !self.is_missing(&record.path))
            && let Some(record) = left.next().await?
        {
            let destination = self.destination.clone();
            self.pending_bytes += record.weight();
            let look_up = async move {
                let found = destination.look_up(&destination.locate(&record.path)).await;
                (record, found)
            };
            self.pending.push_back(look_up.boxed());
        }
        let Some((record, right)) = self.pending.next().await else {
            let next = left.next().await?;
            return Ok(next.map(|Record { path, found }| Pair { path, left: Some(found), right: None }));
        };
        self.pending_bytes -= record.weight();
        let right = right?;
        if right.is_none() && !self.is_missing(&record.path) {
            self.missing = Some(record.path.clone());
        }
        Ok(Some(Pair { path: record.path, left: Some(record.found), right }))
    }
}
