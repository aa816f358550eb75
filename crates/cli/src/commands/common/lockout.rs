//! Keeps `setAcl` from taking away the caller's own right to change the ACL again.

use std::net::IpAddr;

use ipnet::IpNet;
use secrecy::ExposeSecret;
use znode_client::{Acl, Client, ErrorKind, Perms, digest_id};

use crate::context::Context;
use crate::error::{Error, Kind, Result};

/// Notes a credential that `addauth` has given the session. The server tells only the user of a digest id.
pub(crate) fn note_credential(ctx: &Context, scheme: &str, credential: &str) {
    if let ("digest", Some((user, password))) = (scheme, credential.split_once(':')) {
        ctx.digest_ids.borrow_mut().push(digest_id(user, password));
    }
}

/// Fails unless an entry of `acl` gives one of the session's identities the admin right.
pub(crate) async fn check_admin_is_kept(
    ctx: &Context,
    client: &Client,
    path: &str,
    acl: &[Acl],
) -> Result<()> {
    let admins = Vec::from_iter(acl.iter().filter(|entry| entry.perms.contains(Perms::ADMIN)));
    // `auth` stands for the session's logins, and the server refuses it if there is none.
    if admins.iter().any(|entry| matches!(entry.scheme.as_str(), "world" | "auth")) {
        return Ok(());
    }
    let cluster = ctx.clusters.at(&ctx.address()?);
    let mut own = Vec::from_iter(ctx.digest_ids.borrow().iter().map(|id| ("digest".to_owned(), id.clone())));
    if let Some((user, password)) = cluster.digest(&ctx.out).await? {
        own.push(("digest".into(), digest_id(user, password.expose_secret())));
    }
    let is_complete = match client.who_am_i().await {
        Ok(identities) => {
            let told = identities.into_iter().filter(|identity| identity.scheme != "digest");
            own.extend(told.map(|identity| (identity.scheme, identity.user)));
            true
        }
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            own.extend(cluster.sasl_user().map(|user| ("sasl".into(), user.into())));
            admins.iter().all(|entry| entry.scheme == "digest")
        }
        Err(error) => return Err(error.into()),
    };
    if own
        .iter()
        .any(|(scheme, id)| scheme == "super" || admins.iter().any(|entry| grants(entry, scheme, id)))
    {
        return Ok(());
    }
    let (would, doubt) =
        if is_complete { ("would", "") } else { ("may", " (a server before 3.7 does not say who you are)") };
    let why = format!(
        "This ACL {would} leave you with no admin right on {path}{doubt}, and so no way to change it back. Give one \
         of your identities the permission a, or pass --force."
    );
    Err(Error::new(Kind::Lockout, why).with_path(path))
}

fn grants(entry: &Acl, scheme: &str, id: &str) -> bool {
    entry.scheme == scheme && (entry.id == id || (scheme == "ip" && covers(&entry.id, id) == Some(true)))
}

/// Whether `ADDRESS[/BITS]` takes in `address`.
fn covers(network: &str, address: &str) -> Option<bool> {
    let network = network.parse::<IpNet>().or_else(|_| network.parse::<IpAddr>().map(IpNet::from)).ok()?;
    Some(network.contains(&address.parse::<IpAddr>().ok()?))
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn networks_cover_their_addresses() {
        for (network, address, expected) in [
            ("10.0.0.0/8", "10.255.0.1", Some(true)),
            ("10.0.0.0/9", "10.255.0.1", Some(false)),
            ("0.0.0.0/0", "200.0.0.1", Some(true)),
            ("10.0.0.1", "10.0.0.2", Some(false)),
            ("::1", "0:0:0:0:0:0:0:1", Some(true)),
            ("::/0", "10.0.0.1", Some(false)),
            ("10.0.0.0/x", "10.0.0.1", None),
        ] {
            assert_eq!(covers(network, address), expected, "{network} {address}");
        }
    }
}
