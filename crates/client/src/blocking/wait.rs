//! Waiting for a future on the calling thread. A runtime's own `block_on` would panic when the caller is
//! inside another runtime, and its timers when the session's thread has ended.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

struct Unpark {
    thread: Thread,
    is_woken: AtomicBool,
}

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

/// Blocks on any future of this crate that was made from a blocking client's
/// [async handle](super::Client::as_async).
///
/// ```
/// # fn demo(client: znode_client::blocking::Client) -> znode_client::Result<()> {
/// let client = client.as_async();
/// let both = futures_util::future::try_join(client.get("/a"), client.get("/b"));
/// let (a, b) = znode_client::blocking::block_on(both)?;
/// # Ok(()) }
/// ```
pub fn block_on<F: Future>(future: F) -> F::Output {
    let Ok(output) = run::<_, std::convert::Infallible>(future, || {
        thread::park();
        Ok(())
    });
    output
}

/// Like [`block_on`], but drops the future and returns `None` after this long.
pub fn block_on_timeout<F: Future>(timeout: Duration, future: F) -> Option<F::Output> {
    let started = Instant::now();
    run(future, || timeout.checked_sub(started.elapsed()).map(thread::park_timeout).ok_or(())).ok()
}

fn run<F: Future, E>(future: F, mut park: impl FnMut() -> Result<(), E>) -> Result<F::Output, E> {
    let unpark = Arc::new(Unpark { thread: thread::current(), is_woken: AtomicBool::new(false) });
    let waker = Waker::from(unpark.clone());
    // Inside a tokio task, its budget would run out and never be renewed.
    let mut future = pin!(tokio::task::unconstrained(future));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(output);
        }
        // The user's code in the future may have parked too, and used up the wake-up.
        if unpark.is_woken.load(Ordering::Acquire) {
            unpark.thread.unpark();
        }
        park()?;
        unpark.is_woken.swap(false, Ordering::Acquire);
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, poll_fn};

    use znode_harness::PATIENCE;

    use super::*;

    #[test]
    fn a_wake_up_is_not_lost_to_a_wait_inside_the_future() {
        let (started, mut is_first) = (Instant::now(), true);
        let future = poll_fn(|cx| {
            if !std::mem::take(&mut is_first) {
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            block_on_timeout(Duration::from_millis(1), pending::<()>());
            Poll::Pending
        });
        block_on_timeout(PATIENCE, future);
        assert!(started.elapsed() < PATIENCE, "it was polled again only at its deadline");
    }
}
