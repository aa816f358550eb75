//! The session that a server has granted, and what is owed to it on the next connection.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretSlice};

use super::Config;
use super::lease::Reach;
use crate::Gap;
use crate::state::SessionTicket;

pub(super) struct Grant {
    /// 0 until a server grants a session.
    pub id: i64,
    pub password: SecretSlice<u8>,
    pub timeout: Duration,
    pub last_zxid: i64,
    /// Whether the quorum knows the session. One begun on a read-only server cannot be resumed.
    pub is_durable: bool,
    /// Whether users have been told of this session.
    pub is_announced: bool,
}

impl Grant {
    pub fn new(config: &Config) -> Grant {
        let ticket = config.resume.clone().unwrap_or_else(|| SessionTicket::new(0, &[], 0));
        Grant {
            id: ticket.id(),
            password: ticket.password().to_vec().into(),
            timeout: ticket.timeout().unwrap_or(config.session_timeout),
            last_zxid: ticket.last_zxid(),
            is_durable: config.resume.is_some(),
            is_announced: false,
        }
    }

    /// Whether the session that users know by `id` is this one.
    #[inline]
    pub fn is_current(&self, id: i64) -> bool {
        self.id == id && self.is_announced
    }

    /// What it takes to close the session later, if the quorum may still have it.
    pub fn ticket(&self) -> Option<SessionTicket> {
        self.is_durable.then(|| SessionTicket::new(self.id, self.password.expose_secret(), 0))
    }

    /// Makes way for the next session. The zxid goes too: the ensemble may have been restored to an older state,
    /// and would then refuse it for ever.
    pub fn forget(&mut self) {
        self.id = 0;
        self.last_zxid = 0;
        self.is_durable = false;
        self.is_announced = false;
    }
}

/// What the next connection must do before it serves calls.
pub(super) struct Recovery {
    /// How far its first request must go, for reads to be right: to the leader to catch up with it, and to a quorum
    /// if a write may still be on its way.
    pub catch_up: Option<Reach>,
    /// A session that was given up and may be alive. Its ephemeral nodes would be in the way of its successor's.
    pub abandoned: Option<SessionTicket>,
    /// What streams are told when their watches are next restored.
    pub gap: Gap,
}

impl Recovery {
    pub fn new(config: &Config) -> Recovery {
        Recovery {
            catch_up: config.resume.is_some().then_some(Reach::Leader),
            abandoned: None,
            gap: Gap::Reconnected,
        }
    }

    /// With no zxid to go by, a sync keeps a new session's reads from going back in time.
    pub fn expect_new_session(&mut self) {
        self.catch_up.get_or_insert(Reach::Leader);
        self.gap = Gap::NewSession;
    }
}
