//! A command on a system with no process groups. The console gives it Ctrl-C by itself.

use std::io;
use std::process::{Child, Command};
use std::time::Duration;

use crate::context::Mode;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Job(Child);

impl Job {
    pub fn start(
        command: &mut Command,
        _: Mode,
        _margin: Duration,
        is_held: impl Fn() -> bool,
    ) -> io::Result<Option<Job>> {
        is_held().then(|| command.spawn().map(Job)).transpose()
    }

    /// Waits until the command ends, and returns its exit code.
    pub async fn wait(&mut self) -> io::Result<u8> {
        loop {
            if let Some(status) = self.0.try_wait()? {
                return Ok(status.code().and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Nothing here watches this process.
    pub fn was_abandoned(&mut self) -> bool {
        false
    }

    /// Ends the command at once, as there is no way to ask.
    pub async fn stop(mut self, _grace: Duration) {
        let _ = self.0.kill();
        let _ = self.wait().await;
    }
}
