//! How much may be in flight: what the link has shown that it carries in a sixteenth of the session timeout.
//!
//! Replies come in order, so a heartbeat waits for all that is ahead of it. A request's size is known, and so the way
//! to the server is limited in bytes. A reply's is not, and so the way back is limited in reads.

use std::time::{Duration, Instant};

use super::pipeline::Flight;

/// What a connection starts with, and keeps as long as its replies are small.
const FIRST_READS: usize = 16;
pub(crate) const MIN_BYTES: usize = 64 << 10;
/// More would only wait in the server's heap.
const MAX_BYTES: usize = 4 << 20;
/// How far beyond what has been in flight a quick reply opens the window. A link can pass a burst faster than more.
const GROWTH: f64 = 4.0;

pub(super) struct Window {
    pub reads: usize,
    pub bytes: usize,
    round_trip: Duration,
}

impl Default for Window {
    fn default() -> Self {
        Window { reads: FIRST_READS, bytes: MIN_BYTES, round_trip: Duration::MAX }
    }
}

impl Window {
    /// Notes the time that a request with nothing ahead of it has taken.
    pub fn probed(&mut self, round_trip: Duration) {
        self.round_trip = round_trip;
    }

    /// Notes a reply. `reply_size` is that of the largest of late.
    #[inline]
    pub fn answered(&mut self, flight: &Flight, reply_size: usize, timeout: Duration, now: Instant) {
        let latency = now.saturating_duration_since(flight.sent_at);
        self.round_trip = self.round_trip.min(latency);
        let allowed = self.round_trip + timeout / 16;
        let scale =
            if latency < timeout / 64 { GROWTH } else { allowed.div_duration_f64(latency).min(GROWTH) };
        let [reads, bytes] =
            [flight.reads_in_flight, flight.bytes_in_flight].map(|shown| (shown as f64 * scale) as usize);
        if latency <= allowed {
            self.reads = self.reads.max(reads);
            self.bytes = self.bytes.max(bytes).min(MAX_BYTES);
        } else {
            // With small replies it is the server that is slow, and fewer requests would not help.
            self.reads = reads.min(self.reads).max((MIN_BYTES / reply_size.max(1)).clamp(1, FIRST_READS));
            self.bytes = bytes.min(self.bytes).max(MIN_BYTES);
        }
    }
}

/// The most reads in flight while a lease is held: one for each second of the session timeout. Small replies say
/// nothing of the next ones, which can all be a megabyte.
pub(super) fn holders_reads(timeout: Duration) -> usize {
    timeout.as_secs().clamp(8, 64) as usize
}
