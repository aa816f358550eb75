//! Work under a lock, and when it really ran.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::str::FromStr;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_gettime};
use tokio::time::sleep;
use znode_client::recipes::{Guard, LockState};

const STEP: Duration = Duration::from_millis(2);

/// The first and the last step of the work under one guard, on a clock that all processes share.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Term {
    pub token: i64,
    pub from: Duration,
    pub to: Duration,
    /// Whether it ended with its session, and not by a release.
    pub was_lost: bool,
}

fn now() -> Duration {
    clock_gettime(ClockId::CLOCK_MONOTONIC).expect("the system has this clock").into()
}

/// Works in short steps until `is_done`, whenever the guard lets it. `None` if it never did.
pub async fn work(guard: &Guard, is_done: impl Fn() -> bool) -> Option<Term> {
    let (polled, ran) = (Mutex::new(now()), Mutex::new(None));
    let steps = async || {
        loop {
            let time = *polled.lock().unwrap();
            ran.lock().unwrap().get_or_insert((time, time)).1 = time;
            if is_done() {
                return;
            }
            sleep(STEP).await;
        }
    };
    let mut was_lost = true;
    // A holder that is cut off stays, so that others acquire while it still has its guard.
    while was_lost && guard.settled().await == LockState::Held {
        let mut guarded = pin!(guard.while_held(steps()));
        // A step has the time at which its poll began: nothing can guard against a pause inside a poll.
        let timed = poll_fn(|cx| {
            *polled.lock().unwrap() = now();
            guarded.as_mut().poll(cx)
        });
        was_lost = timed.await.is_err();
    }
    let (from, to) = ran.into_inner().unwrap()?;
    Some(Term { token: guard.token(), from, to, was_lost })
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {}", self.token, self.from.as_nanos(), self.to.as_nanos(), self.was_lost)
    }
}

impl FromStr for Term {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> Result<Term> {
        let words = <[&str; 4]>::try_from(Vec::from_iter(line.split(' '))).ok();
        let [token, from, to, was_lost] = words.with_context(|| format!("not a term: {line}"))?;
        let (from, to) = (Duration::from_nanos(from.parse()?), Duration::from_nanos(to.parse()?));
        Ok(Term { token: token.parse()?, from, to, was_lost: was_lost.parse()? })
    }
}
