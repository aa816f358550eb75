//! What users see: results, notices, tables, progress and questions.

pub(crate) mod data;
pub(crate) mod json;
mod output;
pub(crate) mod prompt;
pub(crate) mod table;

use indicatif::HumanCount;

pub(crate) use self::output::{Output, Progress, Text, is_hazard, style, takes_colour};

/// `1 node`, `2,000 nodes`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}
