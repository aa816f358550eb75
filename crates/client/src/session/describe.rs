//! Asks a server why it hangs up on a handshake, which it does without a word. Every server answers `srvr`.

use std::time::Instant;

use super::{Purpose, Session};

/// Far above any real answer.
pub(super) const MAX_DESCRIPTION: usize = 4096;

impl Session {
    /// Whether the server that has just hung up may have done so over this client's past. While other servers
    /// are yet to be tried for the first time, those are the better use of the time.
    pub(super) fn should_ask_why(&self) -> bool {
        self.link.purpose != Purpose::ReadOnly
            && (self.grant.is_durable || self.grant.last_zxid > 0 || self.recovery.abandoned.is_some())
            && (self.dialer.failed_rounds() > 0 || self.attempts.first_connect.is_some())
    }

    /// Why a server may hang up on a handshake.
    pub(super) fn possible_refusals(&self) -> &'static str {
        if self.config.uses_tls {
            "the server hung up in the handshake: it may want a client certificate, have no quorum, \
             or be at its connection limit"
        } else {
            "the server hung up in the handshake: it may have no quorum, be read-only, expect TLS, \
             be behind this client, or be at its connection limit"
        }
    }

    /// Takes the whole answer to `srvr`.
    pub(super) fn described(&mut self, now: Instant) {
        let text = String::from_utf8_lossy(self.link.input.pending());
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
        let zxid = field("Zxid: 0x").and_then(|hex| i64::from_str_radix(hex, 16).ok());
        let cause = if let Some(zxid) = zxid.filter(|zxid| *zxid < self.grant.last_zxid) {
            format!(
                "the server is behind this client: it is at zxid {zxid:#x}, and the client has seen {:#x}. \
                 Its data may have been wiped or restored",
                self.grant.last_zxid
            )
        } else if field("Mode: ") == Some("read-only") {
            if self.config.allow_read_only {
                return self.redial_for(Purpose::ReadOnly, now);
            }
            "the server has no quorum, and is read-only".into()
        } else if text.contains("not currently serving requests") {
            "the server has no quorum, or is starting".into()
        } else {
            self.possible_refusals().into()
        };
        self.link_failed(cause, now);
    }
}
