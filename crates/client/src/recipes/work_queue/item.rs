//! What goes into a queue, and the names of its nodes.

use std::time::{Duration, SystemTime};

use super::{DELAYED, ENTRIES, Place};
use crate::{Data, Error, ErrorKind, Op, Result, ToData};

const MAX_PRIORITY: u16 = 999;
/// Holds any time in milliseconds for the next 30,000 years.
const DUE_DIGITS: usize = 15;

/// An item to [push](super::WorkQueue::push_all).
#[derive(Clone, Debug)]
#[must_use]
pub struct Item {
    data: Data,
    priority: u16,
    delay: Duration,
}

impl Item {
    /// An item with the priority 100, and no delay.
    pub fn new(data: impl ToData) -> Self {
        Item { data: Data::copy_of(data), priority: 100, delay: Duration::ZERO }
    }

    /// Sets its priority, from 0 to 999. The lowest number goes first.
    pub fn priority(self, priority: u16) -> Self {
        Item { priority, ..self }
    }

    /// Holds it back for this long. The time is told by the clocks of the producer and the consumers. kazoo sees
    /// the item only once a consumer of this library has found it due.
    pub fn delay(self, delay: Duration) -> Self {
        Item { delay, ..self }
    }

    /// `entries/entry-PRIORITY-N`, or `delayed/DUE-PRIORITY-N`.
    pub(super) fn creation(self, place: &Place) -> Result<Op> {
        let Item { data, priority, delay } = self;
        let due = (now() + 1).saturating_add(delay.as_millis().try_into().unwrap_or(u64::MAX));
        if priority > MAX_PRIORITY || due >= 10u64.pow(DUE_DIGITS as u32) {
            let why =
                if priority > MAX_PRIORITY { "a priority is from 0 to 999" } else { "the delay is too long" };
            return Err(Error::new(ErrorKind::InvalidArgument, why).with_path(&*place.path));
        }
        let node = match delay {
            Duration::ZERO => place.node(ENTRIES, &format!("entry-{priority:03}-")),
            _ => place.node(DELAYED, &format!("{due:0DUE_DIGITS$}-{priority:03}-")),
        };
        Ok(Op::create_with(node, data, &place.create.clone().sequential()))
    }
}

/// Milliseconds since the Unix epoch.
pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// That of an entry or a delayed item, by its name.
pub(super) fn priority_of(name: &str) -> Option<u16> {
    name.split('-').nth(1)?.parse().ok()
}

pub(super) fn due_of(name: &str) -> Option<u64> {
    name.get(..DUE_DIGITS)?.parse().ok()
}
