//! ACLs and identities.

mod addauth;
mod digest;
mod get_acl;
mod set_acl;
mod whoami;

use super::{Entry, entry};

pub(super) static COMMANDS: &[Entry] = &[
    entry::<get_acl::GetAcl>("getAcl"),
    entry::<set_acl::SetAcl>("setAcl"),
    entry::<addauth::AddAuth>("addauth"),
    entry::<whoami::WhoAmI>("whoami"),
    entry::<digest::Digest>("digest"),
];
