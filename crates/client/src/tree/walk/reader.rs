//! Reads a walk's nodes in rounds, and holds them until their turn.
//!
//! A round takes the first unread nodes that are known, and reads them as one [set](crate::tree::sample). A node is
//! yielded once none before it is unread.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};

use super::unread::{Unread, Visit};
use super::{Node, WalkOptions};
use crate::retry::{TRIES, retry_briefly};
use crate::tree::is_about_one_node;
use crate::tree::merged::{LIST_AHEAD, list_many};
use crate::tree::sample::{Sampler, Want};
use crate::{Client, Error, ErrorKind, Position, Result, path};

/// Roughly how many bytes of nodes are held ahead of their turn. A round gets half of what is free, which leaves room
/// for the children of its nodes, and never less than the second figure.
const READ_AHEAD: usize = 64 << 20;
const MIN_BUDGET: usize = 1 << 20;
/// A round with no sampling gains nothing from more nodes than this. Rounds with ACLs take long, so they start here
/// and double.
const SHORT_ROUND: usize = 8192;
const ACLS_IN_FLIGHT: usize = 512;
/// Smaller data is copied, so that it does not keep a whole read buffer alive.
const LARGE_NODE: usize = 32 * 1024;

pub(super) struct Reader {
    client: Client,
    options: WalkOptions,
    /// `None` if no read is sampled.
    sampler: Option<Sampler>,
    unread: Unread,
    /// The next is last.
    finished: Vec<Visit>,
    held_bytes: usize,
    /// How many nodes have been read.
    count: usize,
    /// Nodes that were not yielded, though their children had been listed.
    pruned: HashSet<String>,
}

impl Reader {
    pub fn new(client: &Client, top: &str, options: &WalkOptions) -> Self {
        let want = match options {
            WalkOptions { data: true, .. } => Some(Want::Data),
            WalkOptions { acl: true, .. } => None,
            // Even with nothing to read, the first node must be shown to exist.
            WalkOptions { stat: true, .. } | WalkOptions { max_depth: Some(0), .. } => Some(Want::Stat),
            _ => None,
        };
        let mut reader = Reader {
            client: client.clone(),
            options: options.clone(),
            sampler: want.map(|want| Sampler::new(client, want)),
            unread: Unread::new(top, options),
            finished: Vec::new(),
            held_bytes: 0,
            count: 0,
            pruned: HashSet::new(),
        };
        let invalid = |node| {
            path::validate(node).err().map(|why| Error::new(ErrorKind::InvalidPath, why).with_path(node))
        };
        if let Some(error) = options.excluded.iter().find_map(|node: &String| invalid(node))
            && let Some(top) = reader.unread.take_first()
        {
            reader.finish(vec![Visit { error: Some(error), ..top }]);
        }
        reader
    }

    pub fn has_unread(&self) -> bool {
        self.unread.first_key().is_some()
    }

    /// The next node, unless it takes another round or there is none.
    pub fn take_next(&mut self) -> Option<Result<Node>> {
        loop {
            let is_due = |next: &mut Visit| self.unread.first_key().is_none_or(|unread| next.key < *unread);
            let Visit { node, error, has_children, .. } = self.finished.pop_if(is_due)?;
            self.held_bytes -= weight(&node);
            let is_pruned = !self.pruned.is_empty()
                && path::parent(&node.path).is_some_and(|up| self.pruned.contains(up));
            if error.is_none() && !is_pruned {
                return Some(Ok(node));
            }
            let is_gone = |error: &Error| error.kind() == ErrorKind::NoNode && node.depth > 0;
            let error = error.filter(|error| !is_about_one_node(error) || !(is_pruned || is_gone(error)));
            let error = match error {
                Some(error) if is_about_one_node(&error) => {
                    let position = Position { depth: node.depth, is_last: node.is_last };
                    // An invalid path to exclude is the one error that names another path.
                    let path = error.path().unwrap_or(&node.path).to_owned();
                    Some(error.with_path(path).with_position(position))
                }
                Some(error) => {
                    self.unread.clear();
                    self.finished.clear();
                    Some(error)
                }
                None => None,
            };
            if has_children {
                self.pruned.insert(node.path);
            }
            if let Some(error) = error {
                return Some(Err(error));
            }
        }
    }

    pub async fn read_round(&mut self) {
        let budget = (READ_AHEAD.saturating_sub(self.held_bytes) / 2).max(MIN_BUDGET);
        let mut len = self.sampler.as_ref().map_or(SHORT_ROUND, |sampler| sampler.set_len(budget));
        if self.held_bytes > 2 * READ_AHEAD {
            len = 1;
        } else if self.options.acl {
            len = len.min(SHORT_ROUND.max(self.count));
        }
        let mut visits = self.take_visits(len).await;
        visits.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        self.read_data(&mut visits, budget).await;
        if self.options.acl {
            read_acls(&self.client, &mut visits).await;
        }
        for visit in &mut visits {
            visit.is_listed |= visit.node.stat.is_some_and(|stat| stat.num_children == 0);
        }
        self.list(&mut visits).await;
        self.finish(visits);
    }

    /// Up to `len` of the first unread nodes, listed for as long as they come in small levels.
    async fn take_visits(&mut self, len: usize) -> Vec<Visit> {
        let mut visits = Vec::new();
        loop {
            let start = visits.len();
            visits.extend(std::iter::from_fn(|| self.unread.take_first()).take(len - start));
            if visits.len() == len || !(1..LIST_AHEAD).contains(&(visits.len() - start)) {
                return visits;
            }
            self.list(&mut visits[start..]).await;
        }
    }

    async fn list(&mut self, visits: &mut [Visit]) {
        let unlisted =
            Vec::from_iter(visits.iter_mut().filter(|visit| !visit.is_listed && visit.error.is_none()));
        let listings =
            list_many(&self.client, &Vec::from_iter(unlisted.iter().map(|visit| &*visit.node.path))).await;
        for (visit, listing) in unlisted.into_iter().zip(listings) {
            match listing {
                Ok(names) => self.unread.add_children(visit, names),
                Err(error) => visit.error = Some(error),
            }
        }
    }

    /// The nodes that do not fit the budget are unread again.
    async fn read_data(&mut self, visits: &mut Vec<Visit>, budget: usize) {
        let Some(sampler) = &mut self.sampler else { return };
        let paths = visits.iter().filter(|visit| visit.error.is_none()).map(|visit| &*visit.node.path);
        let mut readings = sampler.read(&Vec::from_iter(paths), budget).await.into_iter();
        let mut read = 0;
        for visit in visits.iter_mut() {
            if visit.error.is_none() {
                match readings.next() {
                    None => break,
                    Some(Err(error)) => visit.error = Some(error),
                    Some(Ok((data, stat))) => {
                        let own = || if data.len() > LARGE_NODE { data } else { data.compact() };
                        visit.node.data = self.options.data.then(own);
                        visit.node.stat = self.options.stat.then_some(stat);
                    }
                }
            }
            read += 1;
        }
        visits.drain(read..).for_each(|visit| self.unread.put_back(visit));
    }

    /// Holds these nodes, which are sorted, until their turn.
    fn finish(&mut self, mut visits: Vec<Visit>) {
        self.count += visits.len();
        self.held_bytes += visits.iter().map(|visit| weight(&visit.node)).sum::<usize>();
        visits.reverse();
        if self.finished.is_empty() {
            self.finished = visits;
        } else if let Some(last) = visits.first() {
            let start = self.finished.partition_point(|held| held.key > last.key);
            self.finished.append(&mut visits);
            self.finished[start..].sort_by(|a, b| b.key.cmp(&a.key));
        }
    }
}

/// It stops at an error that ends the walk, as no later node is yielded.
async fn read_acls(client: &Client, visits: &mut [Visit]) {
    let reads = Vec::from_iter(visits.iter_mut().filter(|visit| visit.error.is_none()));
    let read = |visit| async move {
        let visit: &mut Visit = visit;
        visit.error = read_acl(client, &mut visit.node).await.err();
        visit.error.as_ref().is_none_or(is_about_one_node)
    };
    let mut reads = stream::iter(reads).map(read).buffered(ACLS_IN_FLIGHT).boxed();
    while reads.next().await == Some(true) {}
}

/// Data must not be paired with a later ACL, which may be more open. So it is read again if that has changed.
async fn read_acl(client: &Client, node: &mut Node) -> Result<()> {
    let path = node.path.as_str();
    for _ in 0..TRIES {
        let (acl, stat) = retry_briefly(client, || client.acl(path)).await?;
        let earlier = node.stat.get_or_insert(stat);
        if (earlier.czxid, earlier.aversion) == (stat.czxid, stat.aversion) {
            node.acl = Some(acl);
            return Ok(());
        }
        let (data, stat) = retry_briefly(client, || client.get(path)).await?;
        node.data = Some(data);
        node.stat = Some(stat);
    }
    Err(Error::new(ErrorKind::BadVersion, "its ACL keeps changing").with_path(path))
}

fn weight(node: &Node) -> usize {
    let acl = node.acl.as_ref().map_or(0, |acl| acl.len() * 128);
    size_of::<Visit>() + 2 * node.path.len() + acl + node.data.as_ref().map_or(0, |data| data.len())
}
