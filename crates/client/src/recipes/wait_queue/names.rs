//! The names that lock libraries give their contenders.

use crate::recipes::support::protected;
use crate::{Error, ErrorKind, Result};

/// Whose node names a lock uses. All parties on a path must agree: by default, Curator and kazoo do
/// not exclude each other.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum Naming {
    /// Apache Curator's, which for a mutex are also those of Go's `go-zookeeper/zk`.
    #[default]
    Curator,
    /// kazoo's. Against readers, kazoo must use `WriteLock`, as its plain `Lock` ignores them.
    Kazoo,
    /// Curator's, on a path where every kazoo party has been told of them with `extra_lock_patterns=["-lock-"]`.
    /// Curator itself cannot be on such a path. It is for a mutex or an [`Election::selector`] alone: kazoo would
    /// not wait for the nodes of any other recipe, so those refuse it.
    ///
    /// [`Election::selector`]: crate::recipes::Election::selector
    CuratorBesideKazoo,
}

/// What a contender asks for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::recipes) enum Claim {
    Mutex,
    Latch,
    Write,
    Read,
}

/// What comes before the number in a contender's name.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::recipes) enum Marker {
    Curator(Claim),
    Kazoo { shared: bool },
}

impl Marker {
    const ALL: [Marker; 6] = [
        Marker::Curator(Claim::Mutex),
        Marker::Curator(Claim::Latch),
        Marker::Curator(Claim::Write),
        Marker::Curator(Claim::Read),
        Marker::Kazoo { shared: false },
        Marker::Kazoo { shared: true },
    ];

    fn text(self) -> &'static str {
        match self {
            Marker::Curator(Claim::Mutex) => "lock-",
            Marker::Curator(Claim::Latch) => "latch-",
            Marker::Curator(Claim::Write) => "__WRIT__",
            Marker::Curator(Claim::Read) => "__READ__",
            Marker::Kazoo { shared: false } => "__lock__",
            Marker::Kazoo { shared: true } => "__rlock__",
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Marker::Curator(Claim::Mutex) => "a mutex or leader selector in Curator's layout",
            Marker::Curator(Claim::Latch) => "a leader latch in Curator's layout",
            Marker::Curator(Claim::Write | Claim::Read) => "a read-write lock in Curator's layout",
            Marker::Kazoo { .. } => "a lock in kazoo's layout",
        }
    }

    pub fn is_shared(self) -> bool {
        matches!(self, Marker::Curator(Claim::Read) | Marker::Kazoo { shared: true })
    }

    /// A contender's marker and number. Any other name has none.
    pub fn parse(name: &str) -> Option<(Marker, i32)> {
        // The server pads to ten characters, a minus sign included. Below -999,999,999 there are eleven.
        [10, 11].into_iter().find_map(|width| {
            let (start, number) = name.split_at_checked(name.len().checked_sub(width)?)?;
            let marker = Marker::ALL.into_iter().find(|marker| start.ends_with(marker.text()))?;
            Some((marker, number.parse().ok()?))
        })
    }
}

impl Naming {
    pub(in crate::recipes) fn marker(self, claim: Claim) -> Marker {
        match self {
            Naming::Kazoo => Marker::Kazoo { shared: claim == Claim::Read },
            _ => Marker::Curator(claim),
        }
    }

    /// Refuses the naming that works only for a mutex.
    pub(in crate::recipes) fn check_beyond_mutex(self, path: &str) -> Result<()> {
        if self != Naming::CuratorBesideKazoo {
            return Ok(());
        }
        let why = "Curator's names exclude kazoo only for a mutex: use kazoo's names on this path";
        Err(Error::new(ErrorKind::InvalidArgument, why).with_path(path))
    }

    /// The start of a name that nobody else has.
    pub(in crate::recipes) fn new_name(self, claim: Claim) -> String {
        match self.marker(claim) {
            marker @ Marker::Curator(_) => protected(marker.text()),
            marker => format!("{}{}", uuid::Uuid::new_v4().simple(), marker.text()),
        }
    }

    /// Whether a contender with this marker waits for ours when it should.
    pub(super) fn is_respected_by(self, claim: Claim, other: Marker) -> bool {
        use Claim::{Read, Write};
        match other {
            Marker::Kazoo { .. } => self != Naming::Curator,
            Marker::Curator(_) if self == Naming::Kazoo => false,
            Marker::Curator(other) => {
                other == claim || matches!((claim, other), (Read, Write) | (Write, Read))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_told_apart_and_numbers_keep_their_sign() {
        let (mutex, kazoo) = (Marker::Curator(Claim::Mutex), Marker::Kazoo { shared: false });
        for (name, parsed) in [
            ("_c_0a-lock-0000000007", Some((mutex, 7))),
            ("_c_0a-lock-2147483647", Some((mutex, i32::MAX))),
            ("_c_0a-lock--2147483648", Some((mutex, i32::MIN))),
            ("_c_0a-lock--000000005", Some((mutex, -5))),
            ("0a__lock__-2147483648", Some((kazoo, i32::MIN))),
            ("0a__rlock__0000000001", Some((Marker::Kazoo { shared: true }, 1))),
            ("_c_0a-__READ__0000000002", Some((Marker::Curator(Claim::Read), 2))),
            ("lock-7", None),
            ("lock-notanumber", None),
            ("qn-0000000001", None),
            ("éééééa", None),
            ("", None),
        ] {
            assert_eq!(Marker::parse(name), parsed, "{name}");
        }
    }
}
