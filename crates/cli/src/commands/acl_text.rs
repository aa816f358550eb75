//! ACLs as users type them.

use base64::prelude::{BASE64_STANDARD, Engine};
use znode_client::Acl;

use crate::error::{Error, Result};

/// The bytes of SHA-1, the shortest hash that servers use.
const MIN_HASH: usize = 20;

/// Parses an ACL that the user gave.
pub(super) fn parse_acl(text: &str) -> Result<Vec<Acl>> {
    Acl::parse_list(text).map_err(|why| Error::usage(format_args!("Invalid ACL: {why}")))
}

/// The first of `args` with a password in an ACL, which need not parse. Many guides write
/// `auth:USER:PASSWORD:PERMS`, and a password in place of a digest's hash is a common slip.
pub(crate) fn password_in_acl(args: &[String]) -> Option<usize> {
    let is_hash = |text: &str| BASE64_STANDARD.decode(text).is_ok_and(|hash| hash.len() >= MIN_HASH);
    let has_password = |entry: &str| match Vec::from_iter(entry.splitn(4, ':'))[..] {
        [scheme, _, _, _] if scheme.eq_ignore_ascii_case("auth") => true,
        // The server shows `x` for a hash that it hides.
        [scheme, _, hash, ..] if scheme.eq_ignore_ascii_case("digest") => hash != "x" && !is_hash(hash),
        _ => false,
    };
    args.iter().position(|word| word.split([',', ' ', '\t', '\'', '"']).any(has_password))
}
