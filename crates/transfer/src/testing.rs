//! Shows that work with files keeps off the session's thread.

use std::pin::pin;

use futures_util::FutureExt;

/// Runs a test with one thread for blocking work.
pub(crate) fn run(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap().block_on(test);
}

/// Does `work`, which must be unable to finish while that thread is busy.
pub(crate) async fn leaves_the_thread<T>(work: impl Future<Output = T>) -> T {
    let (release, released) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || released.recv());
    let mut work = pin!(work);
    assert!(work.as_mut().now_or_never().is_none(), "it ran on the session's thread");
    drop(release);
    work.await
}
