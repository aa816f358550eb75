//! The ACLs and the parents of new nodes, as the launch flags and profiles give them.

use std::collections::HashSet;
use std::net::IpAddr;

use clap::ValueEnum;
use ipnet::IpNet;
use serde::Deserialize;
use znode_client::{Acl, AclPolicy, Builder, Parents, Perms, path};

use super::files::invalid;
use crate::error::Result;
use crate::secrets;
use crate::values::AclList;

#[derive(Clone, Copy, Debug, Deserialize, ValueEnum)]
#[serde(try_from = "String")]
pub(super) enum ParentKind {
    Persistent,
    Container,
}

impl TryFrom<String> for ParentKind {
    type Error = &'static str;

    fn try_from(name: String) -> Result<ParentKind, Self::Error> {
        ParentKind::from_str(name.trim(), true).map_err(|_| "expected persistent or container")
    }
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
        let rules: Vec<_> = rules.iter().map(|rule| parse_rule(rule.trim())).collect::<Result<_>>()?;
        let mut tops = HashSet::new();
        if let Some((top, _)) = rules.iter().find(|(top, _)| !tops.insert(top)) {
            let top = top.as_deref().unwrap_or("all nodes");
            return Err(invalid(format_args!(
                "There are two default ACLs for {top}: join them with a comma"
            )));
        }
        Ok(Policy { rules, parents })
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
    if secrets::in_acl(acl) {
        return Err(invalid(
            "A default ACL holds a password: write auth::PERMS, or the id that `zk digest` prints",
        ));
    }
    let malformed = |_| invalid("A default ACL has the form scheme:id:perms,... with permissions from cdrwa");
    let entries = acl.parse::<AclList>().map_err(malformed)?.0.into_iter().map(check_entry);
    Ok((top, entries.collect::<Result<_>>()?))
}

/// A server sees a rule only when a node is made under it, so a slip would leave other nodes open in silence.
fn check_entry(mut entry: Acl) -> Result<Acl> {
    let lowercase = entry.scheme.to_ascii_lowercase();
    if ["world", "auth", "digest", "ip", "sasl", "x509"].contains(&lowercase.as_str()) {
        entry.scheme = lowercase;
    }
    if entry.scheme == "world" {
        entry.id.make_ascii_lowercase();
    }
    let ends_entry = |word: &str| word.rsplit_once(':').is_some_and(|(_, end)| end.parse::<Perms>().is_ok());
    let fault = match (entry.scheme.as_str(), entry.id.as_str()) {
        (scheme, id)
            if scheme.contains(['/', '=']) || id.split_whitespace().rev().skip(1).any(ends_entry) =>
        {
            "is one rule, ACL or /PATH=ACL: repeat the flag, or use a list in a profile, for more"
        }
        ("world", id) if id != "anyone" => "knows only the id anyone in the scheme world",
        ("ip", id) if id.parse::<IpAddr>().is_err() && id.parse::<IpNet>().is_err() => {
            "needs an address in the scheme ip"
        }
        _ if entry.perms == Perms::NONE => "needs permissions in each entry",
        _ => return Ok(entry),
    };
    Err(invalid(format_args!("A default ACL {fault}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_splits_at_the_equals_sign_before_its_scheme() {
        for (rule, top, acl) in [
            ("x509:CN=a:r", None, "x509:CN=a:r"),
            ("/a=x509:CN=a:r", Some("/a"), "x509:CN=a:r"),
            ("World:Anyone:R", None, "world:anyone:r"),
            ("x509:CN=a b,O=c d:r", None, "x509:CN=a b,O=c d:r"),
            ("/k=v/b:c = auth::cr", Some("/k=v/b:c"), "auth::cr"),
        ] {
            assert_eq!(parse_rule(rule).unwrap(), (top.map(str::to_owned), Acl::parse_list(acl).unwrap()));
        }
        for rule in ["/a", "/a/=auth::r", "auth:u:s3cret:r", "/a=Digest:u:s3cret:r", "s3cret"] {
            assert!(!parse_rule(rule).unwrap_err().to_string().contains("s3cret"), "{rule}");
        }
    }

    #[test]
    fn a_rule_that_would_not_do_what_it_says_is_refused() {
        for (rules, cause) in [
            (&["/a=auth::cdrwa,/b=auth::cdrwa"][..], "one rule"),
            (&["/a=auth::cdrwa /b=auth::cdrwa"], "one rule"),
            (&["auth::cdrwa /b=world:anyone:r"], "one rule"),
            (&["a=world:anyone:r"], "one rule"),
            (&["world:all:r"], "anyone"),
            (&["ip:127.0.0.300:r"], "address"),
            (&["world:anyone:"], "permissions"),
            (&["/a=auth::cdrwa", "/a=world:anyone:r"], "two default ACLs for /a"),
        ] {
            let error =
                Policy::parse(&Vec::from_iter(rules.iter().map(|&rule| rule.into())), None).unwrap_err();
            assert!(error.to_string().contains(cause), "{rules:?}: {error}");
        }
    }
}
