//! What several commands share. None of these is a command.

pub(super) mod bulk;
mod carried_quotas;
pub(super) mod classic_flags;
pub(super) mod copy;
mod import_key;
pub(super) mod lockout;
pub(super) mod summary;
pub(super) mod survey;
pub(super) mod writes;
