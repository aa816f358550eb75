//! When servers were last heard from, and written to.

use std::time::Instant;

pub(super) struct Liveness {
    /// When the newest answered request was sent.
    pub confirmed: Instant,
    /// `confirmed` as of the last connection that served calls. Handshakes that get no further do not
    /// move it, or they could keep a useless session and its locks alive for ever.
    pub served: Instant,
    pub last_sent: Instant,
}

impl Liveness {
    pub fn new(now: Instant) -> Liveness {
        Liveness { confirmed: now, served: now, last_sent: now }
    }

    /// Notes an answer in the handshake, which has one request out at a time.
    pub fn confirm_last(&mut self) {
        self.confirmed = self.last_sent;
    }
}
