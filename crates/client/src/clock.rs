//! The session's clock: tokio's, which tests can pause, plus the time for which the machine was suspended.
//!
//! The ensemble's time goes on during a suspend, and on Linux and macOS that of [`Instant`] does not.

use std::time::{Duration, Instant};

pub(crate) fn now() -> Instant {
    tokio::time::Instant::now().into_std() + suspended()
}

/// The time that a tokio timer must be set to, to go off at this time.
pub(crate) fn to_timer(time: Instant) -> tokio::time::Instant {
    time.checked_sub(suspended()).unwrap_or(time).into()
}

#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
fn suspended() -> Duration {
    use std::sync::atomic::{AtomicU64, Ordering};

    use nix::time::{ClockId, clock_gettime};

    // A clock that counts a suspend, and the one behind `Instant`.
    #[cfg(not(target_vendor = "apple"))]
    const CLOCKS: [ClockId; 2] = [ClockId::CLOCK_BOOTTIME, ClockId::CLOCK_MONOTONIC];
    #[cfg(target_vendor = "apple")]
    const CLOCKS: [ClockId; 2] =
        [ClockId::from_raw(nix::libc::CLOCK_MONOTONIC_RAW), ClockId::from_raw(nix::libc::CLOCK_UPTIME_RAW)];
    static MILLIS: AtomicU64 = AtomicU64::new(0);

    // Read in this order, their difference is never too large. So the largest so far is the best.
    let [whole, awake] = CLOCKS.map(|clock| clock_gettime(clock).map_or(Duration::ZERO, Duration::from));
    let (seen, known) = (whole.saturating_sub(awake).as_millis() as u64, MILLIS.load(Ordering::Relaxed));
    if seen > known {
        MILLIS.fetch_max(seen, Ordering::Relaxed);
    }
    Duration::from_millis(seen.max(known))
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
fn suspended() -> Duration {
    Duration::ZERO
}
