//! Points in a server's history.

use std::fmt;
use std::str::FromStr;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

/// A moment to go back to.
///
/// ```
/// use znode_storage::Moment;
///
/// assert_eq!("0x100000420".parse(), Ok(Moment::Zxid(0x1_0000_0420)));
/// assert_eq!("1970-01-01T00:01:00Z".parse(), Ok(Moment::Time(60_000)));
/// for text in ["90m", "2h ago", "2027-01-02 12:15", "12:15:04.120"] {
///     assert!(matches!(text.parse(), Ok(Moment::Time(_))));
/// }
/// assert!("100000420".parse::<Moment>().is_err());
/// ```
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Moment {
    /// After the last transaction.
    #[default]
    Latest,
    /// After the transaction with this id.
    Zxid(i64),
    /// Before the first transaction that is dated later than this, in milliseconds since the Unix epoch.
    Time(i64),
}

/// Why a text is no [`Moment`].
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ParseMomentError(&'static str);

/// Parses `latest`; a zxid in hex with `0x`; a time ago, such as `90m`; or a date and time, or a time of today. That is in
/// the local zone unless it has an offset.
impl FromStr for Moment {
    type Err = ParseMomentError;

    fn from_str(typed: &str) -> Result<Moment, ParseMomentError> {
        let unknown = ParseMomentError(
            "expected a zxid such as 0x100000420, a time ago such as 90m, or a time such as 2027-01-02T10:15",
        );
        let text = typed.trim().to_lowercase();
        if text == "latest" {
            return Ok(Moment::Latest);
        }
        if let Some(hex) = text.strip_prefix("0x") {
            return u64::from_str_radix(hex, 16)
                .map(|zxid| Moment::Zxid(zxid.cast_signed()))
                .map_err(|_| unknown);
        }
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(ParseMomentError(
                "a bare number could be a zxid or a time: put 0x before it, or a unit after it",
            ));
        }
        if typed.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            return Err(ParseMomentError("M could be minutes or months: write m, or months"));
        }
        let (now, zone) = (Timestamp::now(), TimeZone::system());
        if let Ok(ago) = humantime::parse_duration(text.trim_end_matches("ago").trim_end()) {
            return Ok(Moment::Time(
                now.as_millisecond().saturating_sub(ago.as_millis().try_into().unwrap_or(i64::MAX)),
            ));
        }
        if let Ok(time) = text.parse::<Timestamp>() {
            return Ok(Moment::Time(time.as_millisecond()));
        }
        let today = || text.parse::<civil::Time>().map(|time| zone.to_datetime(now).date().to_datetime(time));
        let local = text.parse::<civil::DateTime>().or_else(|_| today()).map_err(|_| unknown)?;
        match zone.to_ambiguous_timestamp(local).unambiguous() {
            Ok(time) => Ok(Moment::Time(time.as_millisecond())),
            Err(_) => {
                Err(ParseMomentError("the clocks were changed at that time: add its offset, such as +01:00"))
            }
        }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Moment::Latest => f.write_str("the latest tree"),
            Moment::Zxid(zxid) => write!(f, "{zxid:#x}"),
            Moment::Time(millis) => match Timestamp::from_millisecond(millis) {
                Ok(time) => TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M:%S%.3f").fmt(f),
                Err(_) => write!(f, "{millis} ms"),
            },
        }
    }
}

/// A transaction's place in the history.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Point {
    /// Its id.
    pub zxid: i64,
    /// Its time in milliseconds since the Unix epoch, if a log has it.
    pub time: Option<i64>,
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.zxid)?;
        self.time.map_or(Ok(()), |time| write!(f, " ({})", Moment::Time(time)))
    }
}

/// A stretch of the history, with both its ends.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Span {
    /// The earlier end.
    pub first: Point,
    /// The later end.
    pub last: Point,
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} to {}", self.first, self.last)
    }
}

/// The count of a zxid within its leader's epoch.
pub(crate) fn counter(zxid: i64) -> u32 {
    zxid as u32
}

/// Whether `next` can be the very next transaction. Zxids do not tell how far an epoch went.
pub(crate) fn follows(zxid: i64, next: i64) -> bool {
    next == zxid.wrapping_add(1) || (next >> 32 > zxid >> 32 && counter(next) == 1)
}
