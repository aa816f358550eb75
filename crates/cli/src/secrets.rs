//! Finds the passwords on a line, whatever its command, so that neither the history nor a message shows them.
//! The line need not parse.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::commands::Entry;
use crate::{commands, line};

/// The bytes of the hashes that a server can be set to use, from MD5 to SHA-512.
const HASH_LENGTHS: [usize; 6] = [16, 20, 28, 32, 48, 64];
/// How far into a line that starts with no command one is looked for. It is more than all launch flags take.
const MAX_WORDS_BEFORE_COMMAND: usize = 64;
/// How many `auth` entries of one word are read to its end.
const MAX_ENTRIES: usize = 64;

/// The byte at which a line's first secret starts, if it has one.
pub(crate) fn start(line: &str) -> Option<usize> {
    let (words, starts): (Vec<_>, Vec<_>) =
        line::words(line).map(|word| (word.text, word.span.start)).unzip();
    positions(&words).next().map(|at| starts[at])
}

/// The texts among these words that no message may show.
pub(crate) fn among(words: &[String]) -> Vec<String> {
    let mut texts = Vec::new();
    for word in positions(words).map(|at| words[at].as_str()) {
        texts.extend([word, flag_value(word)].map(str::to_owned));
        texts.extend(from_each_scheme(word).filter(|rest| has_odd_password(rest)).map(str::to_owned));
        texts.extend(acl_entries(word).filter(|entry| holds_password(entry)).map(str::to_owned));
        // A message may quote one piece of a list, or of a URL.
        let pieces = word.split(',').chain(word.split("://").flat_map(|rest| rest.split('/')));
        texts.extend(pieces.filter(|piece| piece.contains(':')).map(str::to_owned));
    }
    texts
}

/// Whether an ACL has a password in it. Many guides write `auth:USER:PASSWORD:PERMS`.
pub(crate) fn in_acl(text: &str) -> bool {
    acl_entries(text).any(holds_password) || from_each_scheme(text).any(has_odd_password)
}

/// Whether an ACL has a password in place of a digest's hash, which is a common slip.
pub(crate) fn has_digest_password(acl: &str) -> bool {
    acl.split(',').any(|entry| is_digest_with_password(entry.trim()))
}

fn positions(words: &[String]) -> impl Iterator<Item = usize> {
    let rest = credentials_from(words).unwrap_or(usize::MAX);
    (0..words.len()).filter(move |&at| {
        let word = &words[at];
        let flag = match word.split_once('=') {
            Some((flag, _)) if word.starts_with('-') => flag,
            _ => at.checked_sub(1).map_or("", |before| &words[before]),
        };
        at >= rest
            || in_acl(word)
            || has_login(word)
            || sets_password(word)
            || is_secret_value(flag, flag_value(word))
    })
}

/// What follows the `=` of a flag, or else the whole word.
fn flag_value(word: &str) -> &str {
    word.split_once('=').filter(|_| word.starts_with('-')).map_or(word, |(_, value)| value)
}

/// Each starts at its scheme, also after `--acl=` or `/path=`.
fn acl_entries(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ' ', '\t', '\'', '"']).filter_map(|piece| {
        let (before, _) = piece.split_once(':')?;
        Some(&piece[before.rfind('=').map_or(0, |sign| sign + 1)..])
    })
}

/// The rest of the text from each `auth:`, for a password with a space, a quote or a comma in it.
fn from_each_scheme(text: &str) -> impl Iterator<Item = &str> {
    let starts_entry = |at: &usize| !text[..*at].ends_with(char::is_alphanumeric);
    text.match_indices("auth:").map(|(at, _)| at).filter(starts_entry).take(MAX_ENTRIES).map(|at| &text[at..])
}

/// Whether `auth:USER:` goes on with anything but permissions and then, at most, another entry.
fn has_odd_password(entry: &str) -> bool {
    let Some(rest) = entry.splitn(3, ':').nth(2).filter(|_| !entry.starts_with("auth::")) else {
        return false;
    };
    let after = rest.trim_start_matches(|c| "cdrwaCDRWA".contains(c));
    match after.strip_prefix(',') {
        Some(next) => next.split(',').next().is_some_and(|entry| entry.matches(':').count() < 2),
        None => !after.trim_matches(['\'', '"', ' ']).is_empty(),
    }
}

fn holds_password(entry: &str) -> bool {
    let is_auth = entry.split(':').next().is_some_and(|scheme| scheme.eq_ignore_ascii_case("auth"));
    (is_auth && entry.matches(':').count() >= 3) || is_digest_with_password(entry)
}

fn is_digest_with_password(entry: &str) -> bool {
    let is_hash =
        |text: &str| BASE64_STANDARD.decode(text).is_ok_and(|hash| HASH_LENGTHS.contains(&hash.len()));
    match Vec::from_iter(entry.splitn(4, ':'))[..] {
        // The server shows `x` for a hash that it hides.
        [scheme, _, hash, ..] => scheme.eq_ignore_ascii_case("digest") && hash != "x" && !is_hash(hash),
        _ => false,
    }
}

/// `scheme://user:password@host`, or `user:password@host:port`. The password may hold a slash.
fn has_login(word: &str) -> bool {
    let starts_with_port =
        |text: &str| text.split(['/', ',']).next().is_some_and(|port| port.parse::<u16>().is_ok());
    let in_url = word.split("://").skip(1).any(|rest| {
        let login = rest.split(' ').next().and_then(|rest| rest.split_once('@')?.0.split_once(':'));
        login.is_some_and(|(user, password)| {
            !(user.contains(['/', '[']) || (password.contains('/') && starts_with_port(password)))
        })
    });
    let is_bare = word.rsplit_once('@').is_some_and(|(login, host)| {
        let has_port = host.rsplit_once(':').is_some_and(|(_, port)| starts_with_port(port));
        login.contains(':') && !login.contains("://") && !login.starts_with('/') && has_port
    });
    in_url || is_bare
}

/// `ZK_PASSWORD=secret`, as pasted from another shell.
fn sets_password(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.starts_with("ZK_") && name.ends_with("_PASSWORD"))
}

fn is_secret_value(flag: &str, value: &str) -> bool {
    match flag.strip_prefix('-').map(|name| name.trim_start_matches('-')) {
        Some("auth") => {
            let names_user = value.strip_prefix("digest:").is_some_and(|user| !user.contains(':'));
            !names_user && !["ip", "x509"].contains(&value)
        }
        Some("digest" | "sasl") => value.contains(':'),
        Some("password") => true,
        Some("url" | "server") => value.contains('@'),
        _ => false,
    }
}

/// The commands whose plain arguments can be credentials. A misspelt one counts as the one that was meant, and so
/// does one behind other words, as in a comment or after `zk -server HOST`.
fn credentials_from(words: &[String]) -> Option<usize> {
    let first = words.first()?;
    let reach = if Entry::find(first).is_some() { 1 } else { MAX_WORDS_BEFORE_COMMAND };
    let entries =
        std::iter::once(commands::meant(first)).chain(words[1..].iter().map(|word| Entry::find(word)));
    entries.take(reach).enumerate().find_map(|(at, entry)| {
        let args = &words[at + 1..];
        let from = match entry?.name {
            "addauth" => in_addauth(args),
            "digest" => in_digest(args),
            "connect" => args.iter().position(|word| word.contains('@')),
            _ => None,
        };
        Some(at + 1 + from?)
    })
}

/// The scheme may have been left out.
fn in_addauth(args: &[String]) -> Option<usize> {
    let is_scheme = |word: &String| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let from = usize::from(is_scheme(args.first()?));
    (from < args.len()).then_some(from)
}

/// `digest bob:secret` and `digest bob secret` are refused, but they have been typed.
fn in_digest(args: &[String]) -> Option<usize> {
    let is_file = |at: usize| at > 0 && args[at - 1] == "--password-file";
    let is_ours =
        |word: &str| word.starts_with("--password-file") || ["--json", "--help", "-h"].contains(&word);
    let mut others = (0..args.len()).filter(|&at| !is_ours(&args[at]) && !is_file(at));
    others.next().filter(|&at| args[at].contains(':') || args[at].starts_with('-')).or(others.next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_wherever_users_type_one() {
        for (kept, secret) in [
            ("# addauth digest ", "u:pw"),
            ("zk -server h addauth digest ", "u:pw"),
            ("zk --digest ", "u:pw ls /"),
            ("setAcl /a ", "auth:u:pw:cdrwa"),
            ("setacl -R /a ", "world:anyone:r,digest:u:pw:cdrwa"),
            ("create /a x ", "digest:u:pw"),
            ("cp --acl ", "auth:u:pw:r /a /b"),
            ("import ", "--acl=auth:u:pw:r a /b"),
            ("no-such-command ", "/a=digest:u:pw:r"),
            ("multi 'delete /b' ", "\"create /a x 'auth:u:pw:r'\""),
            ("admin snap --auth ", "digest:root:x --file f"),
            ("admin ", "--auth=header:Bearer_x ruok"),
            ("admin --auth ", "root:pw snap"),
            ("health --url ", "root:pw@zk1"),
            ("set /db ", "postgres://root:pw@db/app"),
            ("setAcl /a digest:u:Jq7wMyA/w2Vd5WIDAKdu4OIIFEQ=:cdrwa,auth::r,auth:u:r,digest:u:x:r", ""),
            ("cp --acl ", "'auth:u:s3 cret:r' /a /b"),
            ("cp --acl ", "auth:u:s3,cret:r /a /b"),
            ("cp --acl ", "auth:u:s3cret /a /b"),
            ("setAcl /a ", "'auth:u:s3\"cret:r'"),
            ("connect ", "u:pw@zk1"),
            ("zk ", "u:pw@zk1:2181 ls /"),
            ("ls ", "zk://u:p/w@zk1:2181/"),
            ("ls / --password ", "pw"),
            ("export ", "ZK_PASSWORD=pw"),
            ("ls zk://zk1:2181/users/a@b", ""),
            ("setAcl /a auth::cdrwa,world:anyone:r", ""),
            ("setAcl /a sasl:u@REALM:r", ""),
            ("admin snap --auth digest:root --url zk1:8080", ""),
            ("admin snap --auth=ip", ""),
            ("create /addauth addauth x", ""),
        ] {
            let expected = (!secret.is_empty()).then_some(kept.len());
            assert_eq!(start(&format!("{kept}{secret}")), expected, "{kept}");
        }
    }
}
