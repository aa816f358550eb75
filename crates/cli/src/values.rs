//! Times, sizes and ACLs, as users type them in any flag.

use std::str::FromStr;
use std::time::Duration;

use znode_client::Acl;

use crate::error::{Error, Result};
use crate::secrets;

/// A time with its unit, in any letter case. Only 0 needs none.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Time(pub Duration);

impl Time {
    /// For the flags whose value is called MS: a time above 0, in which a bare number is milliseconds.
    pub fn millis(text: &str) -> Result<Time> {
        let time = text
            .trim()
            .parse()
            .map_or_else(|_| text.parse(), |millis| Ok(Time(Duration::from_millis(millis))))?;
        if time.0 < Duration::from_millis(1) {
            return Err(Error::usage("it must be at least 1 ms"));
        }
        Ok(time)
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Time> {
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            return Err(Error::usage("M could be minutes or months: write m, or months"));
        }
        let time = humantime::parse_duration(&text.trim().to_lowercase());
        time.map(Time)
            .map_err(|_| Error::usage("expected a time with its unit, such as 500ms, 30s, 5m, 2h or 7d"))
    }
}

/// Bytes, with an optional K, M or G for powers of 1024.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Size(pub u64);

impl Size {
    pub fn as_usize(self) -> usize {
        self.0.try_into().unwrap_or(usize::MAX)
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Size> {
        let size = parse_size::Config::new().with_binary().parse_size(text.trim());
        size.map(Size).map_err(|_| Error::usage("expected a size such as 500, 64K or 1.5M"))
    }
}

/// `scheme:id:perms,…`, with no `digest` entry that no login could match.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct AclList(pub Vec<Acl>);

impl FromStr for AclList {
    type Err = Error;

    fn from_str(text: &str) -> Result<AclList> {
        let invalid = |why: &dyn std::fmt::Display| Error::usage(format_args!("Invalid ACL: {why}"));
        if secrets::has_digest_password(text) {
            return Err(invalid(
                &"a digest entry takes a hash. A password there could be read by others, and would match no login. \
                  `zk digest USER` prints the id to use",
            ));
        }
        let acl = Acl::parse_list(text).map_err(|why| invalid(&why))?;
        if acl.iter().any(Acl::is_masked) {
            return Err(invalid(
                &"x is how a server masks a hash, and matches no login. `zk digest USER` prints the id to use",
            ));
        }
        Ok(AclList(acl))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_parse_as_typed() {
        for (text, bytes) in
            [("0", 0), ("500", 500), ("64K", 65_536), (" 1.5 MiB ", 1_572_864), ("1g", 1 << 30)]
        {
            assert_eq!(text.parse().ok(), Some(Size(bytes)));
        }
        for text in ["", "k", "-1", "inf", "1,000", "5x"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_bare_number_is_milliseconds_or_refused() {
        for (text, millis) in
            [("0", 0), ("0.5s", 500), ("250ms", 250), ("1h 30m", 5_400_000), ("2H 1Min", 7_260_000)]
        {
            assert_eq!(text.parse().ok(), Some(Time(Duration::from_millis(millis))));
        }
        for text in ["7", "-1", "5M", "1H 5M", "5M30S"] {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
        for (text, millis) in [("500", Some(500)), ("5s", Some(5000)), ("0", None), ("5us", None)] {
            assert_eq!(Time::millis(text).ok(), millis.map(|millis| Time(Duration::from_millis(millis))));
        }
    }
}
