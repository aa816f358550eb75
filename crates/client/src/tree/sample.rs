//! Reads a set of nodes of unknown sizes in merged requests, without risk to the server.
//!
//! A server builds a merged reply in memory, and a node's size is unknown until it has been read. So the set is read
//! in random order, and the merged reads in flight are at most a quarter as many as the latest reads that together
//! returned [`SAMPLE_BYTES`] or less. However the large nodes lie, those in flight are then a random fifth of a larger
//! sample, and the chance that j large nodes are all among them is about 5^-j. One set says nothing of another, so
//! each starts with single reads.

use std::collections::VecDeque;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::is_about_one_node;
use super::merged::read_merged;
use crate::retry::retry_briefly;
use crate::{Client, Data, Error, ErrorKind, Read, ReadResult, Result, Stat};

const SAMPLE_BYTES: usize = 2 << 20;
/// What a reply has beside the data.
const REPLY_OVERHEAD: usize = 81;
/// The most merged reads in flight, and in one request. Several requests keep both the server and the client busy.
const MAX_WINDOW: usize = 4096;
const MAX_FRAME: usize = 512;
const MIN_FRAME: usize = 4;
/// Single reads make up this many in flight, until the sample allows more merged ones.
const SINGLES: usize = 64;
/// The single reads in flight where only stats are read, whose replies are small.
const SINGLE_STATS: usize = 512;
/// A stat can be merged only by reading the data too, which pays while that is no larger than this on average.
const MAX_DATA_FOR_STAT: usize = 1024;
/// The most nodes in a set, and what each takes in memory beside its data.
const MAX_SET: usize = 1 << 17;
const NODE_OVERHEAD: usize = 256;
/// It takes this many reads to tell that a set will not fit in memory.
const MIN_SAMPLE: usize = 4;

pub(crate) type Reading = Result<(Data, Stat)>;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Want {
    Data,
    /// The data is null.
    Stat,
}

/// Reads one set after another.
pub(crate) struct Sampler {
    client: Client,
    want: Want,
    /// The mean size of the data that was kept of the last set.
    node_size: usize,
    /// It falls after a set that did not fit, or the next would read the same large nodes only to drop them.
    max_len: usize,
    outlasts_timeouts: bool,
}

impl Sampler {
    pub fn new(client: &Client, want: Want) -> Self {
        Sampler {
            client: client.with_any_nodes(),
            want,
            node_size: 0,
            max_len: MAX_SET,
            outlasts_timeouts: false,
        }
    }

    /// Has a timeout fail its own request, where it would fail the rest of the set.
    pub fn outlasting_timeouts(self) -> Self {
        Sampler { outlasts_timeouts: true, ..self }
    }

    /// How many nodes to put in the next set, for it to take about `budget` bytes. The larger, the faster.
    pub fn set_len(&self, budget: usize) -> usize {
        (budget / (self.node_size + NODE_OVERHEAD)).clamp(1, self.max_len)
    }

    /// Reads the nodes, and returns their results in order. If their data would take over twice the `budget`, it
    /// returns those of the first few, and at least of one.
    pub async fn read(&mut self, paths: &[&str], budget: usize) -> Vec<Reading> {
        let (client, want) = (&self.client, self.want);
        let mut set = Set::new(paths.len());
        let mut requests = FuturesUnordered::new();
        loop {
            while let Some(indexes) = set.next_request(want) {
                requests.push(request(client, paths, indexes, want));
            }
            let Some((indexes, readings)) = requests.next().await else { break };
            let is_final = |e: &&Error| {
                !(is_about_one_node(e) || (self.outlasts_timeouts && e.kind() == ErrorKind::Timeout))
            };
            // The other reads would fail alike, one after another.
            if let Some(error) = readings.iter().filter_map(|reading| reading.as_ref().err()).find(is_final) {
                let failed = |path: &&str| Err(error.clone().with_path(*path));
                return set
                    .readings
                    .into_iter()
                    .zip(paths)
                    .map(|(r, path)| r.unwrap_or_else(|| failed(path)))
                    .collect();
            }
            set.record(indexes, readings, want);
            if set.readings.len() > 1 && want == Want::Data && set.expected_bytes() > 2 * budget {
                requests.clear();
                set.shorten(budget);
            }
        }
        let is_short = set.readings.len() < paths.len();
        self.max_len = MAX_SET.min(2 * if is_short { set.readings.len() } else { self.max_len });
        self.node_size = set.held / set.readings.len().max(1);
        set.readings.into_iter().map_while(|reading| reading).collect()
    }
}

async fn request(
    client: &Client,
    paths: &[&str],
    indexes: Vec<usize>,
    want: Want,
) -> (Vec<usize>, Vec<Reading>) {
    if let (&[index], Want::Stat) = (&indexes[..], want) {
        // Unlike `exists`, it needs the same right as a merged read, on every server.
        let listed = retry_briefly(client, || client.children_with_stat(paths[index])).await;
        return (indexes, vec![listed.map(|(_, stat)| (Data::NULL, stat))]);
    }
    let reads = Vec::from_iter(indexes.iter().map(|index| Read::Data(paths[*index])));
    let readings = read_merged(client, &reads).await.into_iter().map(|result| match result? {
        ReadResult::Data(data, stat) => Ok((if want == Want::Data { data } else { Data::NULL }, stat)),
        ReadResult::Children(_) => Err(Error::new(ErrorKind::Protocol, "a read of data gave a listing")),
    });
    (indexes, readings.collect())
}

/// One set, and how far it has been read.
struct Set {
    readings: Vec<Option<Reading>>,
    /// The bytes of data in `readings`.
    held: usize,
    /// The indexes that are yet to be asked for, in random order.
    unread: Vec<usize>,
    /// How many reads are in flight, alone and merged.
    singles: usize,
    merged: usize,
    sample: Sample,
}

impl Set {
    fn new(len: usize) -> Self {
        Set::of(std::iter::repeat_with(|| None).take(len).collect())
    }

    fn of(readings: Vec<Option<Reading>>) -> Self {
        let held = readings.iter().flatten().flatten().map(|(data, _)| data.len()).sum();
        let mut unread = Vec::from_iter((0..readings.len()).filter(|index| readings[*index].is_none()));
        fastrand::shuffle(&mut unread);
        Set { readings, held, unread, singles: 0, merged: 0, sample: Sample::default() }
    }

    /// The reads of the next request, if there is room for one.
    fn next_request(&mut self, want: Want) -> Option<Vec<usize>> {
        let pays = want == Want::Data || self.sample.mean_size() <= MAX_DATA_FOR_STAT;
        let window = if pays { self.sample.window() } else { 0 };
        let frame = (window / 8).clamp(MIN_FRAME, MAX_FRAME).min(self.unread.len());
        let count = if frame > 1 && self.merged + frame <= window {
            self.merged += frame;
            frame
        } else if frame > 0 && self.singles + self.merged < if pays { SINGLES } else { SINGLE_STATS } {
            self.singles += 1;
            1
        } else {
            return None;
        };
        Some(self.unread.split_off(self.unread.len() - count))
    }

    fn record(&mut self, indexes: Vec<usize>, readings: Vec<Reading>, want: Want) {
        if indexes.len() == 1 {
            self.singles -= 1;
        } else {
            self.merged -= indexes.len();
        }
        for (index, reading) in indexes.into_iter().zip(readings) {
            let size = reading.as_ref().map_or(0, |(_, stat)| stat.data_length.unsigned_abs() as usize);
            if !reading.as_ref().is_err_and(|error| error.kind() == ErrorKind::Timeout) {
                self.sample.add(size);
            }
            self.held += if want == Want::Data { size } else { 0 };
            self.readings[index] = Some(reading);
        }
    }

    /// How much data the whole set seems to have.
    fn expected_bytes(&self) -> usize {
        let left =
            if self.sample.count < MIN_SAMPLE { 0 } else { self.unread.len() + self.singles + self.merged };
        self.held.saturating_add(self.sample.mean_size().saturating_mul(left))
    }

    /// Starts again with as many of the first nodes as seem to fit the budget. Nothing may be in flight.
    fn shorten(&mut self, budget: usize) {
        let len = self.readings.len() as f64 * budget as f64 / self.expected_bytes() as f64;
        let mut readings = std::mem::take(&mut self.readings);
        readings.truncate((len as usize).max(1));
        *self = Set::of(readings);
    }
}

/// The sizes of the nodes that have been read.
#[derive(Default)]
struct Sample {
    count: usize,
    bytes: usize,
    /// The sizes of the latest replies, as far as they are within [`SAMPLE_BYTES`] together.
    latest: VecDeque<usize>,
    latest_bytes: usize,
}

impl Sample {
    fn add(&mut self, size: usize) {
        self.count += 1;
        self.bytes = self.bytes.saturating_add(size);
        self.latest.push_back(size + REPLY_OVERHEAD);
        self.latest_bytes += size + REPLY_OVERHEAD;
        while self.latest_bytes > SAMPLE_BYTES {
            self.latest_bytes -= self.latest.pop_front().unwrap_or(self.latest_bytes);
        }
    }

    fn mean_size(&self) -> usize {
        self.bytes / self.count.max(1)
    }

    /// How many merged reads may be in flight.
    fn window(&self) -> usize {
        MAX_WINDOW.min(self.latest.len() / 4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a set of these sizes, and returns the most bytes that merged reads had in flight, and how many went alone.
    fn run(sizes: &[usize]) -> (usize, usize) {
        let (mut set, mut requests, mut most, mut singles) = (Set::new(sizes.len()), VecDeque::new(), 0, 0);
        loop {
            requests.extend(std::iter::from_fn(|| set.next_request(Want::Data)));
            let merged = requests.iter().filter(|indexes| indexes.len() > 1).flatten();
            most = most.max(merged.map(|index| sizes[*index]).sum());
            let Some(indexes) = requests.pop_front() else { break };
            singles += usize::from(indexes.len() == 1);
            let stat = |index: &usize| Stat { data_length: sizes[*index] as i32, ..Stat::default() };
            let readings = indexes.iter().map(|index| Ok((Data::NULL, stat(index)))).collect();
            set.record(indexes, readings, Want::Data);
        }
        assert!(set.readings.iter().all(Option::is_some));
        (most, singles)
    }

    #[test]
    fn few_large_nodes_are_ever_merged_together_wherever_they_lie() {
        const LARGE: usize = 1_000_000;
        fastrand::seed(2181);
        let places: [fn(usize) -> bool; 5] =
            [|n| n < 40, |n| n >= 19_960, |n| n % 500 == 0, |n| n >= 18_000, |_| true];
        for (shape, is_large) in places.into_iter().enumerate() {
            let sizes = Vec::from_iter((0..20_000).map(|n| if is_large(n) { LARGE } else { 100 }));
            for _ in 0..5 {
                let (most, _) = run(&sizes);
                assert!(most <= 10 * LARGE, "shape {shape}: {most} bytes");
            }
        }
    }

    #[test]
    fn small_nodes_are_soon_merged() {
        let (_, singles) = run(&[100; 20_000]);
        assert!(singles < 300, "{singles} single reads");
    }
}
