//! `log --summary`: who and what writes most.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;

use super::entry::Entry;
use crate::ui::table::{Table, time};
use crate::ui::{Text, count, style};

/// How many of the largest transactions are kept, and so the most that can be shown.
const LARGEST: usize = 1000;
/// The digits that end the name of a sequential node.
const SEQUENCE_DIGITS: usize = 10;

#[derive(Clone, Copy, Default, Serialize)]
struct Tally {
    operations: u64,
    bytes: u64,
}

impl Tally {
    fn add(&mut self, entry: &Entry) {
        self.operations += 1;
        self.bytes += entry.bytes as u64;
    }
}

/// They sort from the largest down.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
struct Transaction {
    bytes: Reverse<u64>,
    zxid: i64,
    time: i64,
    session: i64,
    operations: u64,
    op: &'static str,
    path: Option<String>,
}

#[derive(Default)]
pub(super) struct Summary {
    total: Tally,
    transactions: u64,
    times: Option<(i64, i64)>,
    paths: HashMap<String, Tally>,
    sessions: HashMap<i64, Tally>,
    current: Option<Transaction>,
    largest: BTreeSet<Transaction>,
}

#[derive(Serialize)]
pub(super) struct Report {
    transactions: u64,
    #[serde(flatten)]
    total: Tally,
    first_time: Option<i64>,
    last_time: Option<i64>,
    paths_by_bytes: Vec<Rank>,
    paths_by_count: Vec<Rank>,
    sessions_by_bytes: Vec<Rank>,
    sessions_by_count: Vec<Rank>,
    largest: Vec<Large>,
}

#[derive(Serialize)]
struct Rank {
    name: String,
    #[serde(flatten)]
    tally: Tally,
}

#[derive(Serialize)]
struct Large {
    bytes: u64,
    time: i64,
    zxid: String,
    session: String,
    operations: u64,
    op: &'static str,
    path: Option<String>,
}

/// The nodes of a queue or a lock count as one: `/queue/*`.
fn group(path: &str) -> String {
    let is_numbered =
        |name: &str| name.bytes().rev().take_while(u8::is_ascii_digit).count() >= SEQUENCE_DIGITS;
    Vec::from_iter(path.split('/').map(|name| if is_numbered(name) { "*" } else { name })).join("/")
}

impl Summary {
    pub fn add(&mut self, entry: Entry) {
        self.total.add(&entry);
        self.sessions.entry(entry.session).or_default().add(&entry);
        if let Some(path) = &entry.path {
            self.paths.entry(group(path)).or_default().add(&entry);
        }
        self.times.get_or_insert((entry.time, entry.time)).1 = entry.time;
        match self.current.as_mut().filter(|current| current.zxid == entry.zxid) {
            Some(current) => {
                current.bytes.0 += entry.bytes as u64;
                current.operations += 1;
            }
            None => {
                self.end_transaction();
                let Entry { zxid, time, session, op, path, bytes, .. } = entry;
                let bytes = Reverse(bytes as u64);
                self.current =
                    Some(Transaction { bytes, zxid, time, session, operations: 1, op: op.name(), path });
            }
        }
    }

    fn end_transaction(&mut self) {
        let Some(transaction) = self.current.take() else { return };
        self.transactions += 1;
        if self.largest.len() < LARGEST || self.largest.last().is_some_and(|least| transaction < *least) {
            self.largest.insert(transaction);
        }
        if self.largest.len() > LARGEST {
            self.largest.pop_last();
        }
    }

    pub fn report(mut self, places: usize) -> Report {
        self.end_transaction();
        let mut paths = Vec::from_iter(self.paths);
        let mut sessions =
            Vec::from_iter(self.sessions.into_iter().map(|(id, tally)| (format!("{id:#x}"), tally)));
        let large =
            |Transaction { bytes: Reverse(bytes), zxid, time, session, operations, op, path }| Large {
                bytes,
                time,
                zxid: format!("{zxid:#x}"),
                session: format!("{session:#x}"),
                operations,
                op,
                path,
            };
        Report {
            transactions: self.transactions,
            total: self.total,
            first_time: self.times.map(|(first, _)| first),
            last_time: self.times.map(|(_, last)| last),
            paths_by_bytes: rank(&mut paths, places, |tally| tally.bytes),
            paths_by_count: rank(&mut paths, places, |tally| tally.operations),
            sessions_by_bytes: rank(&mut sessions, places, |tally| tally.bytes),
            sessions_by_count: rank(&mut sessions, places, |tally| tally.operations),
            largest: self.largest.into_iter().take(places).map(large).collect(),
        }
    }
}

/// Ties go by name.
fn rank(all: &mut [(String, Tally)], places: usize, size: fn(&Tally) -> u64) -> Vec<Rank> {
    all.sort_unstable_by(|(left_name, left), (right_name, right)| {
        size(right).cmp(&size(left)).then_with(|| left_name.cmp(right_name))
    });
    all.iter().take(places).map(|(name, tally)| Rank { name: name.clone(), tally: *tally }).collect()
}

impl Report {
    pub fn print(&self, text: &mut Text<'_>) {
        text.push(format_args!(
            "{}, {}",
            count(self.transactions, "transaction"),
            HumanBytes(self.total.bytes)
        ));
        match self.first_time.zip(self.last_time) {
            Some((first, last)) => text.line(format_args!(", from {} to {}", time(first), time(last))),
            None => return text.line(""),
        }
        for (heading, ranks) in [
            ("Paths by bytes", &self.paths_by_bytes),
            ("Paths by operations", &self.paths_by_count),
            ("Sessions by bytes", &self.sessions_by_bytes),
            ("Sessions by operations", &self.sessions_by_count),
        ] {
            let mut table = Table::new(&["", ">", ">", ""]);
            for Rank { name, tally } in ranks {
                let figures = [HumanBytes(tally.bytes).to_string(), HumanCount(tally.operations).to_string()];
                table.row([String::new()].into_iter().chain(figures).chain([name.clone()]));
            }
            text.push('\n').styled(style::HEADING, heading).line("");
            table.write(text);
        }
        let mut table = Table::new(&["", ">", "", "", "", ""]);
        for large in &self.largest {
            let more = if large.operations > 1 {
                format!(" and {} more", large.operations - 1)
            } else {
                String::new()
            };
            let what = format!("{} {}{more}", large.op, large.path.as_deref().unwrap_or_default());
            let bytes = HumanBytes(large.bytes).to_string();
            table.row([
                String::new(),
                bytes,
                time(large.time),
                large.zxid.clone(),
                large.session.clone(),
                what,
            ]);
        }
        text.push('\n').styled(style::HEADING, "Largest transactions").line("");
        table.write(text);
    }
}
