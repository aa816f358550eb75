//! Quotas: limits on the number of nodes and bytes in a subtree.
//!
//! ZooKeeper has no request for them. A quota on `/app` is two nodes below `/zookeeper/quota/app`: one
//! with the limits, and one in which the server keeps the usage. These functions read and write them as
//! zkCli does. Paths are those of the client, under its chroot if it has one.
//!
//! ```
//! # async fn demo(client: znode_client::Client) -> Result<(), znode_cli::quota::Error> {
//! use znode_cli::quota::{self, Limit};
//!
//! quota::set(&client, "/app", &[(Limit::Count, 10_000), (Limit::HardBytes, 1 << 30)]).await?;
//! if let Some(quota) = quota::get(&client, "/app").await? {
//!     println!("{:?} of {:?} nodes", quota.usage, quota.limits.get(Limit::Count));
//! }
//! quota::remove(&client, "/app").await?;
//! # Ok(()) }
//! ```

mod enforcement;
pub(crate) mod stored;
mod text;

use std::str::FromStr;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt};
use znode_client::tree::WalkOptions;
use znode_client::{Client, Data, ErrorKind, Op, Stat, path};

pub use self::text::{Limit, Limits, ParseError, Usage};

const ROOT: &str = "/zookeeper/quota";
const LIMITS: &str = "zookeeper_limits";
const STATS: &str = "zookeeper_stats";
/// How often a change is tried while other clients change the same nodes.
const TRIES: usize = 32;
/// How many quotas [`list`] reads at once.
const IN_FLIGHT: usize = 64;

/// A quota, and how much of it is used.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Quota {
    /// The top of the subtree.
    pub path: String,
    /// Its limits.
    pub limits: Limits,
    /// `None` if the quota was left half made by another tool, and is not in force. [`set`] repairs that.
    pub usage: Option<Usage>,
}

/// Why a quota could not be read or changed. A change that fails changes nothing, unless the error says
/// that it was stored, or that its outcome is unknown; then it was applied either whole or not at all.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request failed, or the node does not exist.
    #[error(transparent)]
    Client(#[from] znode_client::Error),
    /// Quotas cannot be nested, as the server charges only the nearest.
    #[error("{path} has a parent {parent} which has a quota")]
    ParentHasQuota {
        /// The node that was to get a quota.
        path: String,
        /// The ancestor. If that is above the chroot, this is the server's path.
        parent: String,
    },
    /// Quotas cannot be nested, as the server charges only the nearest.
    #[error("{path} has a child {child} which has a quota")]
    ChildHasQuota {
        /// The node that was to get a quota.
        path: String,
        /// The descendant.
        child: String,
    },
    /// The server would ignore a quota here, or mistake its nodes for those of another.
    #[error("cannot set a quota on {0}: the server does not support one there")]
    Reserved(String),
    /// A count must be from 1 to 2^31 - 1, and bytes at most 2^63 - 1.
    #[error("{value} is out of range: {}", if .limit.is_count() { "a count is from 1 to 2147483647" } else { "bytes must be below 2^63" })]
    OutOfRange {
        /// The limit.
        limit: Limit,
        /// The value that was given.
        value: u64,
    },
    /// The server is older than 3.7, and would ignore a hard limit.
    #[error("hard limits need ZooKeeper 3.7 or later")]
    HardLimitUnsupported,
    /// The quota was stored, but the server lets writes pass its hard limits.
    #[error("the hard limit is stored, but not in force: start the servers with enforceQuota=true")]
    NotEnforced,
    /// The quota was stored, but this session may not make the trial that shows whether hard limits work.
    #[error(
        "the hard limit is stored, and in force only if the servers have enforceQuota=true, which this session may not check"
    )]
    EnforcementUnknown,
    /// One of the quota's nodes holds something else. [`remove`] still works.
    #[error("{node} is damaged: {source}")]
    Damaged {
        /// The server's path of that node.
        node: String,
        /// What is wrong with its text.
        source: ParseError,
    },
}

type Result<T> = std::result::Result<T, Error>;

/// The quota on `path` itself, if it has one.
pub async fn get(client: &Client, path: &str) -> Result<Option<Quota>> {
    Ok(QuotaNodes::new(client, path)?.read().await?.map(|(quota, _)| quota))
}

/// Every quota within the client's chroot, in the order of a walk. One that cannot be read gives its error.
pub async fn list(client: &Client) -> Result<Vec<Result<Quota>>> {
    let paths = QuotaNodes::new(client, "/")?.quotas_within().await?;
    let quotas = futures_util::stream::iter(paths).map(|path| async move { get(client, &path).await });
    Ok(quotas.buffered(IN_FLIGHT).filter_map(|quota| std::future::ready(quota.transpose())).collect().await)
}

/// Sets these limits on `path`, keeps its others, and returns the quota with its present usage.
///
/// For a new quota the node must exist, and no ancestor or descendant may have one. It is made in one
/// transaction. After a hard limit is set, the server is tried with a passing quota on a node that does not exist,
/// to see whether it enforces those.
pub async fn set(client: &Client, path: &str, limits: &[(Limit, u64)]) -> Result<Quota> {
    let place = QuotaNodes::new(client, path)?;
    if place.is_reserved() {
        return Err(Error::Reserved(path.to_owned()));
    }
    let changes = limits.iter().map(|&(limit, value)| {
        // Before 3.7 the server parses a count as a Java `int`, and fails writes if it cannot.
        let range = if limit.is_count() { 1..=i32::MAX as u64 } else { 0..=i64::MAX as u64 };
        range
            .contains(&value)
            .then_some((limit, Some(value as i64)))
            .ok_or(Error::OutOfRange { limit, value })
    });
    let changes = changes.collect::<Result<Vec<_>>>()?;
    let has_hard = limits.iter().any(|(limit, _)| limit.is_hard());
    // That request is as old as hard limits are.
    if has_hard {
        client.who_am_i().await.map_err(|error| match error.kind() {
            ErrorKind::Unsupported => Error::HardLimitUnsupported,
            _ => error.into(),
        })?;
    }
    let quota = retry(|| place.change(&changes, true)).await?;
    let quota = quota.ok_or_else(|| missing(&place.child(LIMITS)))?;
    if !has_hard {
        return Ok(quota);
    }
    match enforcement::is_enforced(&place.server, &["/", client.chroot(path)?.root()]).await? {
        Some(true) => Ok(quota),
        Some(false) => Err(Error::NotEnforced),
        None => Err(Error::EnforcementUnknown),
    }
}

/// Unsets these limits on `path`, and returns what is left, or `None` if it has no quota. The server
/// goes on counting the usage.
pub async fn clear(client: &Client, path: &str, limits: &[Limit]) -> Result<Option<Quota>> {
    let place = QuotaNodes::new(client, path)?;
    let changes = Vec::from_iter(limits.iter().map(|limit| (*limit, None)));
    retry(|| place.change(&changes, false)).await
}

/// Removes the quota on `path`, and returns whether there was one.
pub async fn remove(client: &Client, path: &str) -> Result<bool> {
    let place = QuotaNodes::new(client, path)?;
    let removed = retry(|| place.remove()).await?;
    // A node with one of those names belongs to the quota above it.
    for node in place.lineage().take_while(|node| ![LIMITS, STATS].contains(&path::name(node))) {
        match place.server.delete(node).await {
            Err(error) if error.kind() != ErrorKind::NoNode => break,
            _ => {}
        }
    }
    Ok(removed)
}

/// Repeats an attempt that lost a race with another client.
async fn retry<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    use ErrorKind::{BadVersion, NoNode, NodeExists};
    for _ in 1..TRIES {
        match attempt().await {
            // Only the transaction's own errors have an index.
            Err(Error::Client(error))
                if error.index().is_some() && matches!(error.kind(), BadVersion | NoNode | NodeExists) => {}
            result => return result,
        }
    }
    attempt().await
}

fn missing(path: &str) -> Error {
    znode_client::Error::new(ErrorKind::NoNode, "").with_path(path).into()
}

/// Where the quota of one node is kept.
struct QuotaNodes<'a> {
    client: &'a Client,
    /// The same session, with no chroot.
    server: Client,
    path: &'a str,
    /// The parent of the quota's two nodes.
    home: String,
}

impl<'a> QuotaNodes<'a> {
    fn new(client: &'a Client, path: &'a str) -> Result<Self> {
        let home = path::under_root(ROOT, client.chroot(path)?.root());
        Ok(QuotaNodes { client, server: client.without_chroot(), path, home })
    }

    fn child(&self, name: &str) -> String {
        path::join(&self.home, name)
    }

    /// `home` and its ancestors below the root of all quotas, from the bottom up.
    fn lineage(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.home.as_str()), |node| path::parent(node))
            .take_while(|node| *node != ROOT)
    }

    /// The path that the quota at `home` is about, as the client sees it if it can.
    fn subject(&self, home: &str) -> String {
        let on_server = path::strip_root(home, ROOT).unwrap_or(home);
        path::strip_root(on_server, self.client.root()).unwrap_or(on_server).to_owned()
    }

    fn is_reserved(&self) -> bool {
        let on_server = path::strip_root(&self.home, ROOT).unwrap_or("/");
        on_server == "/"
            || path::strip_root(on_server, ROOT).is_some()
            || on_server.split('/').any(|name| [LIMITS, STATS].contains(&name))
    }

    async fn parse<T: FromStr<Err = ParseError>>(&self, name: &str) -> Result<Option<(T, Stat)>> {
        let node = self.child(name);
        match self.server.get(&node).await {
            Ok((data, stat)) => match String::from_utf8_lossy(&data).parse() {
                Ok(value) => Ok(Some((value, stat))),
                Err(source) => Err(Error::Damaged { node, source }),
            },
            Err(error) if error.kind() == ErrorKind::NoNode => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The quota, and the version of its limits.
    async fn read(&self) -> Result<Option<(Quota, i32)>> {
        let (limits, usage) = futures_util::future::try_join(self.parse(LIMITS), self.parse(STATS)).await?;
        let usage = usage.map(|(usage, _)| usage);
        Ok(limits.map(|(limits, stat)| (Quota { path: self.path.to_owned(), limits, usage }, stat.version)))
    }

    async fn exists(&self, node: &str) -> Result<bool> {
        Ok(self.server.exists(node).await?.is_some())
    }

    /// The paths of the quotas on this node and below it.
    async fn quotas_within(&self) -> Result<Vec<String>> {
        let (mut walk, mut paths) = (self.server.walk(&self.home, &WalkOptions::new()), Vec::new());
        loop {
            match walk.try_next().await {
                Ok(Some(node)) if path::name(&node.path) == LIMITS => {
                    paths.extend(path::parent(&node.path).map(|home| self.subject(home)));
                }
                Ok(Some(_)) => {}
                Err(error) if error.kind() != ErrorKind::NoNode => return Err(error.into()),
                Ok(None) | Err(_) => return Ok(paths),
            }
        }
    }

    async fn check_new(&self) -> Result<()> {
        let path = self.path.to_owned();
        match self.client.exists(&path).await {
            Ok(None) => return Err(missing(&path)),
            // A node that may not be read is there.
            Err(error) if error.kind() != ErrorKind::NoAuth => return Err(error.into()),
            _ => {}
        }
        for home in self.lineage().skip(1) {
            if self.exists(&path::join(home, LIMITS)).await? {
                return Err(Error::ParentHasQuota { path, parent: self.subject(home) });
            }
        }
        match self.quotas_within().await?.into_iter().find(|child| *child != path) {
            Some(child) => Err(Error::ChildHasQuota { path, child }),
            None => Ok(()),
        }
    }

    async fn change(&self, changes: &[(Limit, Option<i64>)], create: bool) -> Result<Option<Quota>> {
        let present = self.read().await?;
        let mut limits = present.as_ref().map(|(quota, _)| quota.limits.clone()).unwrap_or_default();
        changes.iter().for_each(|(limit, value)| limits.set(*limit, *value));
        let mut ops = Vec::new();
        match &present {
            Some((_, version)) => ops.push(Op::set_if(self.child(LIMITS), limits.to_string(), *version)),
            None if !create => return Ok(None),
            None => {
                self.check_new().await?;
                let found = try_join_all(self.lineage().map(|node| self.exists(node))).await?;
                let absent = self.lineage().zip(found).filter(|(_, found)| !found);
                ops.extend(absent.map(|(node, _)| Op::create(node, Data::NULL)));
                ops.reverse();
                // The server counts only when this node is created, so one that was left behind is stale.
                if self.exists(&self.child(STATS)).await? {
                    ops.push(Op::delete(self.child(STATS)));
                }
                ops.push(Op::create(self.child(LIMITS), limits.to_string()));
            }
        }
        if present.is_none_or(|(quota, _)| quota.usage.is_none()) {
            ops.push(Op::create(self.child(STATS), Usage::default().to_string()));
        }
        self.server.multi(&ops).await?;
        Ok(self.read().await?.map(|(quota, _)| quota))
    }

    async fn remove(&self) -> Result<bool> {
        let mut ops = Vec::new();
        for node in [self.child(LIMITS), self.child(STATS)] {
            if self.exists(&node).await? {
                ops.push(Op::delete(node));
            }
        }
        if !ops.is_empty() {
            self.server.multi(&ops).await?;
        }
        Ok(!ops.is_empty())
    }
}
