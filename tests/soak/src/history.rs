//! What the clients of one round did and saw, and the check of that against the server's tree.

use std::collections::{BTreeMap, HashMap, HashSet};

use znode_client::{Outcome, Result};

use crate::SESSION_TIMEOUT;
use crate::term::Term;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fate {
    Applied,
    NotApplied,
    Unknown,
}

impl Fate {
    /// `None` is a call that was dropped.
    pub fn of<T>(result: Option<&Result<T>>) -> Fate {
        match result {
            Some(Ok(_)) => Fate::Applied,
            Some(Err(error)) if error.outcome() != Outcome::Unknown => Fate::NotApplied,
            _ => Fate::Unknown,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// One write of sequential nodes to the log, named `id` and a number. A multi has several.
    Append { id: String, nodes: usize, fate: Fate },
    /// A compare-and-set of the counter from this version.
    Swap { from: i32, fate: Fate },
    /// The counter's version, in the order of one reader's calls.
    Read { client: usize, version: i32 },
    /// A name that a stream on the log reported, or with `None` a gap.
    Heard { client: usize, name: Option<String> },
    /// Work ran under a lock or a leadership.
    Worked { lock: &'static str, term: Term },
}

/// The server's word at the end of a round.
#[derive(Default)]
pub struct Truth {
    /// The log's nodes, in the order of their creation.
    pub log: Vec<String>,
    pub counter_version: i32,
    pub counter_value: i32,
}

/// Every broken promise.
pub fn check(history: &[Entry], truth: &Truth) -> Vec<String> {
    let mut faults = Vec::new();
    check_appends(history, truth, &mut faults);
    check_counter(history, truth, &mut faults);
    check_streams(history, truth, &mut faults);
    check_locks(history, &mut faults);
    faults
}

fn check_appends(history: &[Entry], truth: &Truth, faults: &mut Vec<String>) {
    let mut found: HashMap<&str, usize> = HashMap::new();
    for name in &truth.log {
        *found.entry(name.trim_end_matches(|c: char| c.is_ascii_digit())).or_default() += 1;
    }
    for entry in history {
        let Entry::Append { id, nodes, fate } = entry else { continue };
        let fault = match (found.get(id.as_str()).copied().unwrap_or(0), fate) {
            (0, Fate::Applied) => "was acknowledged and lost",
            (0, _) => continue,
            (_, Fate::NotApplied) => "was applied though reported as not sent or refused",
            (count, _) if count > *nodes => "was applied twice",
            (count, _) if count < *nodes => "was applied in part",
            _ => continue,
        };
        faults.push(format!("the write {id} {fault}"));
    }
}

fn check_counter(history: &[Entry], truth: &Truth, faults: &mut Vec<String>) {
    let (mut swapped, mut in_doubt, mut newest) = (HashSet::new(), 0, HashMap::new());
    for entry in history {
        match *entry {
            Entry::Swap { from, fate: Fate::Applied } if !swapped.insert(from) => {
                faults.push(format!("two swaps from version {from} succeeded"));
            }
            Entry::Swap { fate: Fate::Unknown, .. } => in_doubt += 1,
            Entry::Read { client, version } => {
                if let Some(before) = newest.insert(client, version).filter(|before| *before > version) {
                    faults.push(format!("client {client} read version {version} after {before}"));
                }
            }
            _ => {}
        }
    }
    let (version, value, sure) = (truth.counter_version, truth.counter_value, swapped.len() as i32);
    if value != version || !(sure..=sure + in_doubt).contains(&version) {
        faults.push(format!(
            "the counter is {value} at version {version}, after {sure} swaps and {in_doubt} in doubt"
        ));
    }
}

fn check_streams(history: &[Entry], truth: &Truth, faults: &mut Vec<String>) {
    let position: HashMap<&str, usize> = truth.log.iter().map(String::as_str).zip(0..).collect();
    // The position that each stream owes next, or `None` after a gap.
    let mut owed = BTreeMap::new();
    for entry in history {
        let Entry::Heard { client, name } = entry else { continue };
        let at = name.as_ref().and_then(|name| position.get(name.as_str()).copied());
        let expected = owed.insert(client, at.map(|at| at + 1)).unwrap_or(Some(0));
        if name.is_some() && (at.is_none() || expected.is_some_and(|expected| Some(expected) != at)) {
            faults
                .push(format!("client {client} heard {name:?} in place of number {expected:?}, with no gap"));
        }
    }
}

/// Each term of a lock with the one that began next.
pub fn successions(history: &[Entry]) -> Vec<(&'static str, Term, Term)> {
    let mut terms = Vec::new();
    for entry in history {
        if let Entry::Worked { lock, term } = *entry {
            terms.push((lock, term));
        }
    }
    terms.sort_by_key(|(lock, term)| (*lock, term.from));
    let pairs = terms.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    pairs.map(|pair| (pair[0].0, pair[0].1, pair[1].1)).collect()
}

fn check_locks(history: &[Entry], faults: &mut Vec<String>) {
    for (lock, before, next) in successions(history) {
        let token = next.token;
        match next.from.checked_sub(before.to) {
            None => faults
                .push(format!("{lock} had two holders for {:?} at token {token:#x}", before.to - next.from)),
            Some(margin) if before.was_lost && margin < SESSION_TIMEOUT / 3 => {
                faults.push(format!("{lock} passed on with a margin of {margin:?} at token {token:#x}"));
            }
            Some(_) => {}
        }
        if before.token >= token {
            faults.push(format!("the token of {lock} fell from {:#x} to {token:#x}", before.token));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Entry::{Append, Heard, Read, Swap, Worked};
    use super::Fate::{Applied, NotApplied, Unknown};
    use super::*;

    #[test]
    fn each_planted_fault_is_caught_and_a_clean_history_passes() {
        let log = ["a-0", "b-1", "b-2"].map(String::from).to_vec();
        let truth = Truth { log, counter_version: 1, counter_value: 1 };
        let append = |id: &str, nodes, fate| Append { id: id.into(), nodes, fate };
        let heard = |name: &str| Heard { client: 0, name: Some(name.into()) };
        let worked = |token, from, to| {
            let [from, to] = [from, to].map(std::time::Duration::from_secs);
            Worked { lock: "lock", term: Term { token, from, to, was_lost: true } }
        };
        let clean = [
            append("a-", 1, Applied),
            append("b-", 2, Unknown),
            append("c-", 1, Unknown),
            Swap { from: 0, fate: Applied },
            Read { client: 0, version: 1 },
            Heard { client: 0, name: None },
            heard("b-1"),
            worked(4, 0, 1),
            worked(5, 3, 6),
        ];
        assert_eq!(check(&clean, &truth), [""; 0]);
        for (planted, cause) in [
            (append("d-", 1, Applied), "acknowledged and lost"),
            (append("a-", 1, NotApplied), "though reported"),
            (append("b-", 1, Unknown), "twice"),
            (append("a-", 2, Applied), "in part"),
            (Swap { from: 0, fate: Applied }, "two swaps"),
            (Swap { from: 1, fate: Applied }, "the counter is 1"),
            (Read { client: 0, version: 0 }, "after 1"),
            (heard("a-0"), "no gap"),
            (worked(6, 4, 5), "two holders"),
            (worked(6, 7, 8), "a margin of 1s"),
            (worked(5, 9, 9), "fell"),
        ] {
            let faults = check(&[&clean[..], &[planted]].concat(), &truth);
            assert!(matches!(&faults[..], [fault] if fault.contains(cause)), "{cause}: {faults:?}");
        }
    }
}
