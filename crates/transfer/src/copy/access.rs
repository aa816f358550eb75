//! How a copy keeps its own access to nodes whose ACL will shut it out.
//!
//! Such a node first gets a *working ACL*: its own, plus all rights for the copying session, plus a mark.
//! Its own ACL alone comes last. The mark tells a later run that the node is unfinished work, not a conflict.

use znode_client::{Acl, Client, ErrorKind, Perms};

use crate::Result;

/// It grants nothing to an address that no client has, in a scheme that no server can turn off.
fn mark() -> Acl {
    Acl::new("ip", "0.0.0.0", Perms::NONE)
}

pub(super) fn is_unfinished(acl: &[Acl]) -> bool {
    acl.contains(&mark())
}

/// Whether every client has all of these rights.
pub(super) fn is_public(acl: &[Acl], perms: Perms) -> bool {
    let entries = acl.iter().filter(|entry| entry.scheme == "world" && entry.id == "anyone");
    entries.fold(Perms::NONE, |all, entry| all | entry.perms).contains(perms)
}

pub(super) fn working_acl(mut acl: Vec<Acl>) -> Vec<Acl> {
    if !is_public(&acl, Perms::ALL) {
        acl.push(Acl::creator(Perms::ALL));
    }
    acl.push(mark());
    acl
}

/// Whether the server has a login for this session, which an `auth` entry would stand for.
///
/// It asks with a write that changes nothing: a server checks an ACL before it looks for the node.
pub async fn has_login(client: &Client) -> Result<bool> {
    let nowhere = format!("/zk-import-{:x}/nowhere", client.session_id());
    match client.set_acl_if(&nowhere, &[Acl::creator(Perms::ALL)], i32::MAX).await {
        Err(error) if error.kind() == ErrorKind::InvalidAcl => Ok(false),
        Err(error) if error.kind() != ErrorKind::NoNode => Err(error.into()),
        _ => Ok(true),
    }
}
