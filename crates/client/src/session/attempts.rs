//! What the attempts at connecting have shown so far.

use std::time::Instant;

use tokio::sync::oneshot;

use super::Purpose;
use crate::error::Error;

pub(super) struct Attempts {
    /// When the first began, and when the one in hand did.
    pub first_started: Instant,
    pub started: Instant,
    /// What the one in hand is for, if the one before it has decided that.
    pub next_purpose: Option<Purpose>,
    /// Connections in a row that broke while probing, and while restoring watches.
    pub broken_probes: u8,
    pub broken_restores: u8,
    /// How often in a row the server in hand has hung up in the SASL exchange.
    pub broken_logins: u8,
    /// Whether a server has shown itself new enough to refuse a login with an error, and not by hanging up.
    pub server_answers_bad_logins: bool,
    /// Whether this round found the credentials unavailable.
    pub lacked_credentials: bool,
    /// Hears how the first connect went.
    pub first_connect: Option<oneshot::Sender<Result<(), Error>>>,
}

impl Attempts {
    pub fn new(first_connect: oneshot::Sender<Result<(), Error>>, now: Instant) -> Attempts {
        Attempts {
            first_started: now,
            started: now,
            next_purpose: None,
            broken_probes: 0,
            broken_restores: 0,
            broken_logins: 0,
            server_answers_bad_logins: false,
            lacked_credentials: false,
            first_connect: Some(first_connect),
        }
    }

    /// Forgets what held only for the last server.
    pub fn next_server(&mut self) {
        self.broken_logins = 0;
        self.next_purpose = None;
    }

    /// Notes that a connection serves calls.
    pub fn succeeded(&mut self) {
        self.broken_probes = 0;
        self.broken_restores = 0;
    }

    /// Tells how the first connect went, unless that has been told.
    pub fn report(&mut self, result: impl FnOnce() -> Result<(), Error>) {
        if let Some(first) = self.first_connect.take() {
            _ = first.send(result());
        }
    }
}
