//! The ACLs and the parents of new nodes, as the launch flags and profiles give them.

use clap::ValueEnum;
use serde::Deserialize;
use znode_client::{Acl, AclPolicy, Builder, Parents, path};

use super::files::invalid;
use crate::commands::password_in_acl;
use crate::error::Result;

#[derive(Clone, Copy, Debug, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum ParentKind {
    Persistent,
    Container,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Policy {
    /// Each ACL with the top of its subtree, or with none for all nodes. Of two for one top, the later wins.
    rules: Vec<(Option<String>, Vec<Acl>)>,
    parents: Option<ParentKind>,
}

impl Policy {
    /// Each rule is `ACL` or `PATH=ACL`.
    pub fn parse(rules: &[String], parents: Option<ParentKind>) -> Result<Policy> {
        Ok(Policy {
            rules: rules.iter().map(|rule| parse_rule(rule.trim())).collect::<Result<_>>()?,
            parents,
        })
    }

    /// This policy, with the `weaker` one where this says nothing.
    pub fn over(self, weaker: Policy) -> Policy {
        Policy { rules: [weaker.rules, self.rules].concat(), parents: self.parents.or(weaker.parents) }
    }

    pub fn apply(&self, builder: Builder) -> Builder {
        let fixed = self.rules.iter().rfind(|(top, _)| top.is_none());
        let mut acls = fixed.map_or_else(AclPolicy::new, |(_, acl)| AclPolicy::fixed(&acl[..]));
        for (top, acl) in &self.rules {
            if let Some(top) = top {
                acls = acls.under(top, &acl[..]);
            }
        }
        let builder = builder.acl_policy(acls);
        match self.parents {
            None => builder,
            Some(ParentKind::Persistent) => builder.parents(Parents::Persistent),
            Some(ParentKind::Container) => builder.parents(Parents::Container),
        }
    }
}

/// The errors do not quote the ACL, which can hold a password.
fn parse_rule(rule: &str) -> Result<(Option<String>, Vec<Acl>)> {
    let (mut top, mut acl) = (None, rule);
    if rule.starts_with('/') {
        // Both sides can hold `=`, so the one between them is known by the scheme that follows it.
        let starts_acl = |rest: &str| {
            rest.trim_start()
                .split_once(':')
                .is_some_and(|(scheme, _)| scheme.chars().all(char::is_alphanumeric))
        };
        let sides = rule.match_indices('=').map(|(at, _)| (rule[..at].trim_end(), &rule[at + 1..]));
        let Some((path, rest)) = sides.into_iter().find(|(_, rest)| starts_acl(rest)) else {
            return Err(invalid("A default ACL for a path has the form PATH=scheme:id:perms"));
        };
        path::validate(path).map_err(|why| invalid(format_args!("The default ACL for {path:?}: {why}")))?;
        (top, acl) = (Some(path.to_owned()), rest);
    }
    if password_in_acl(&[acl.to_owned()]).is_some() {
        return Err(invalid(
            "A default ACL holds a password: write auth::PERMS, or the id that `zk digest` prints",
        ));
    }
    let malformed = |_| invalid("A default ACL has the form scheme:id:perms,... with permissions from cdrwa");
    Ok((top, Acl::parse_list(acl).map_err(malformed)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_splits_at_the_equals_sign_before_its_scheme() {
        for (rule, top, acl) in [
            ("x509:CN=a:r", None, "x509:CN=a:r"),
            ("/a=x509:CN=a:r", Some("/a"), "x509:CN=a:r"),
            ("/k=v/b:c = auth::cr", Some("/k=v/b:c"), "auth::cr"),
        ] {
            assert_eq!(parse_rule(rule).unwrap(), (top.map(str::to_owned), Acl::parse_list(acl).unwrap()));
        }
        for rule in ["/a", "/a/=auth::r", "auth:u:s3cret:r", "/a=digest:u:s3cret:r", "s3cret"] {
            assert!(!parse_rule(rule).unwrap_err().to_string().contains("s3cret"), "{rule}");
        }
    }
}
