//! What a client gives the nodes that it creates, where the call does not say.

use std::sync::{Arc, LazyLock};

use znode_proto::{Acl, Perms, path};

use crate::chroot::Chroot;
use crate::{Error, ErrorKind, Result};

pub(crate) static OPEN: LazyLock<[Acl; 1]> = LazyLock::new(|| [Acl::anyone(Perms::ALL)]);

/// The ACLs of the nodes that are created with none: by plain calls, transactions, tree operations and recipes.
///
/// A node that the policy does not cover is open to all. Here two tenants share `/locks`:
///
/// ```
/// use znode_client::{Acl, AclPolicy, Client, Perms};
///
/// let policy = AclPolicy::fixed([Acl::creator(Perms::ALL)])
///     .under("/locks", [Acl::anyone(Perms::CREATE | Perms::READ)])
///     .under("/locks/billing", [Acl::creator(Perms::ALL)]);
/// let builder = Client::builder().auth("digest", "billing:secret").acl_policy(policy);
/// ```
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[must_use]
pub struct AclPolicy {
    fixed: Option<Arc<[Acl]>>,
    rules: Vec<(String, Arc<[Acl]>)>,
}

impl AclPolicy {
    /// A policy that covers no node.
    pub fn new() -> Self {
        Self::default()
    }

    /// This ACL for every node that no [rule](Self::under) covers.
    pub fn fixed(acl: impl Into<Arc<[Acl]>>) -> Self {
        AclPolicy { fixed: Some(acl.into()), rules: Vec::new() }
    }

    /// This ACL for the node at `path` and all below it. The rule with the longest path wins, and of two with
    /// the same path the later. The path is as the handle sees it that is given the policy.
    pub fn under(mut self, path: impl Into<String>, acl: impl Into<Arc<[Acl]>>) -> Self {
        self.rules.push((path.into(), acl.into()));
        self
    }

    /// The same policy with the server's paths.
    pub(crate) fn on_server(mut self, chroot: &Chroot) -> Result<Self> {
        if self.fixed.iter().chain(self.rules.iter().map(|(_, acl)| acl)).any(|acl| acl.is_empty()) {
            return Err(Error::new(ErrorKind::InvalidArgument, "an ACL of the policy has no entries"));
        }
        for (top, _) in &mut self.rules {
            *top = chroot.to_server(top).map_err(|fault| Error::from(fault).with_path(&*top))?.into_owned();
        }
        Ok(self)
    }

    pub(crate) fn acl(&self, node: &str) -> Option<&[Acl]> {
        let covering = self.rules.iter().filter(|(top, _)| path::strip_root(node, top).is_some());
        covering.max_by_key(|(top, _)| top.len()).map(|(_, acl)| &**acl).or(self.fixed.as_deref())
    }

    /// The ACL of a missing parent of a node with the ACL `below`: the policy's, unless that would leave a
    /// protected node to be deleted by anyone. A rule for this very parent holds even then.
    pub(crate) fn parent_acl(&self, parent: &str, below: &[Acl]) -> Vec<Acl> {
        let lets_anyone =
            |acl, right| [right, Perms::ADMIN].iter().any(|right| public_rights(acl).contains(*right));
        let is_protected = !lets_anyone(below, Perms::WRITE);
        let has_own_rule = self.rules.iter().any(|(top, _)| top == parent);
        match self.acl(parent) {
            Some(acl) if has_own_rule || !is_protected || !lets_anyone(acl, Perms::DELETE) => acl.to_vec(),
            // On the node, the right to delete is about its children. On its parent it would be about the node.
            _ if is_protected => with_public_rights(
                below,
                Perms::from_bits(public_rights(below).bits() & !Perms::DELETE.bits()),
            ),
            _ => below.to_vec(),
        }
    }
}

/// The ACL with these rights for everyone, in place of those that it has.
pub(crate) fn with_public_rights(acl: &[Acl], rights: Perms) -> Vec<Acl> {
    if rights == public_rights(acl) {
        return acl.to_vec();
    }
    acl.iter().filter(|entry| !is_public(entry)).cloned().chain([Acl::anyone(rights)]).collect()
}

/// What an ACL lets everyone do.
pub(crate) fn public_rights(acl: &[Acl]) -> Perms {
    acl.iter().filter(|entry| is_public(entry)).fold(Perms::NONE, |rights, entry| rights | entry.perms)
}

fn is_public(entry: &Acl) -> bool {
    entry.scheme == "world" && entry.id == "anyone"
}

/// The kind of node that a missing parent is created as.
///
/// Unless one is chosen, locks, elections, double barriers and registrations make containers, as Curator does,
/// and all else makes persistent nodes. A lock with kazoo's names always does.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Parents {
    /// They stay. kazoo needs that: its recipes make sure of a parent only once, and its watches stop when it goes.
    Persistent,
    /// The server removes them once they are empty. On ZooKeeper 3.4, which has none, they are persistent.
    Container,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_rule_wins_on_whole_segments_under_the_chroot() {
        let acl = |user| [Acl::new("sasl", user, Perms::ALL)];
        let policy = AclPolicy::fixed(acl("rest")).under("/a/b", acl("b")).under("/a", acl("a"));
        let policy = policy.on_server(&Chroot::new("/app")).unwrap();
        for (node, user) in
            [("/app/a", "a"), ("/app/a/bc", "a"), ("/app/a/b/c", "b"), ("/app/ab", "rest"), ("/a", "rest")]
        {
            assert_eq!(policy.acl(node).unwrap(), acl(user), "{node}");
        }
    }

    #[test]
    fn a_protected_node_gets_an_open_parent_only_by_a_rule_for_that_parent() {
        let secret = [Acl::creator(Perms::ALL)];
        let policy = AclPolicy::fixed(OPEN.clone()).under("/shared", OPEN.clone());
        assert_eq!(policy.parent_acl("/shared", &secret), *OPEN);
        assert_eq!(policy.parent_acl("/shared/team", &secret), secret);
        assert_eq!(policy.parent_acl("/other", &secret), secret);
        let read_only = [Acl::anyone(Perms::READ | Perms::DELETE)];
        assert_eq!(policy.parent_acl("/other", &read_only), [Acl::anyone(Perms::READ)]);
        assert_eq!(AclPolicy::fixed(secret.clone()).parent_acl("/other", &*OPEN), secret);
    }
}
