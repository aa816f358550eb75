//! The bounded queue behind a watch stream. Its writer never waits.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::task::{Poll, Waker};

use super::{Gap, Notification};
use crate::error::Fault;
use crate::lock;

pub(crate) struct EventQueue {
    capacity: usize,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    items: VecDeque<Notification>,
    waker: Option<Waker>,
    end: Option<Fault>,
    closed: bool,
}

impl EventQueue {
    pub fn new(capacity: usize) -> Self {
        EventQueue { capacity, inner: Mutex::default() }
    }

    /// Appends an item. In a full queue an event becomes a gap, and gaps in a row become one: the
    /// reader has not yet seen that gap, so what it reads after it covers them all.
    pub fn push(&self, mut item: Notification) {
        self.change(|inner| {
            if inner.items.len() >= self.capacity && matches!(item, Notification::Event(_)) {
                item = Notification::Gap(Gap::Lagged);
            }
            match (inner.items.back_mut(), item) {
                (Some(Notification::Gap(last)), Notification::Gap(gap)) => *last = gap.max(*last),
                (_, item) => inner.items.push_back(item),
            }
        });
    }

    /// Ends the stream after the items that it holds.
    pub fn end(&self, fault: Fault) {
        self.change(|inner| inner.end = Some(fault));
    }

    fn change(&self, change: impl FnOnce(&mut Inner)) {
        let mut inner = lock(&self.inner);
        change(&mut inner);
        let waker = inner.waker.take();
        drop(inner);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub fn poll_pop(&self, waker: Option<&Waker>) -> Poll<Result<Notification, Fault>> {
        let mut inner = lock(&self.inner);
        if let Some(item) = inner.items.pop_front() {
            return Poll::Ready(Ok(item));
        }
        if let Some(fault) = &inner.end {
            return Poll::Ready(Err(fault.clone()));
        }
        if let Some(waker) = waker {
            inner.waker = Some(waker.clone());
        }
        Poll::Pending
    }

    /// Marks the reader as gone.
    pub fn close(&self) {
        *lock(&self.inner) = Inner { closed: true, ..Inner::default() };
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.inner).closed
    }
}
