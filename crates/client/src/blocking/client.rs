use std::fmt;
use std::time::Duration;

use futures_util::stream;

use super::{Iter, Watch, block_on};
use crate::tree::{BulkOptions, GetMany, Report, Walk, WalkOptions};
use crate::{
    Acl, AclPolicy, Builder, Children, CreateOptions, Data, EnsembleConfig, Host, Identity, Op, OpResult,
    Parents, Read, ReadResult, Reconfig, Result, SessionLease, SessionTicket, Stat, State, StateStream,
    Stats, Status, ToData, WatchStream,
};

/// A handle to a ZooKeeper session whose calls block.
///
/// Clones are cheap and share the session. Dropping the last one closes it in the background; call
/// [`close`](Self::close) before a program ends, so that its ephemeral nodes go at once.
#[derive(Clone)]
pub struct Client(crate::Client);

impl Client {
    /// Connects to `host[:port],…[/chroot]` with the default settings.
    pub fn connect(connect_string: &str) -> Result<Client> {
        Self::connect_with(&Builder::default(), connect_string)
    }

    /// Connects with these settings.
    pub fn connect_with(builder: &Builder, connect_string: &str) -> Result<Client> {
        super::thread::connect(builder, connect_string).map(Client)
    }

    /// The async handle to the same session. Its futures need no runtime: see [`block_on`].
    pub fn as_async(&self) -> &crate::Client {
        &self.0
    }

    /// A handle to the same session that sees the node `path` as `/`. The node is not created.
    pub fn chroot(&self, path: &str) -> Result<Client> {
        self.0.chroot(path).map(Client)
    }

    /// A handle to the same session that sees the server's whole tree.
    #[must_use]
    pub fn without_chroot(&self) -> Client {
        Client(self.0.without_chroot())
    }

    /// A handle to the same session whose calls each have this deadline, or with `None` have none.
    #[must_use]
    pub fn with_timeout(&self, timeout: impl Into<Option<Duration>>) -> Client {
        Client(self.0.with_timeout(timeout))
    }

    /// A handle to the same session with this policy in place of its own.
    pub fn with_acl_policy(&self, policy: AclPolicy) -> Result<Client> {
        self.0.with_acl_policy(policy).map(Client)
    }

    /// A handle to the same session that creates missing parents as this kind of node.
    #[must_use]
    pub fn with_parents(&self, parents: Parents) -> Client {
        Client(self.0.with_parents(parents))
    }

    /// A handle to the same session for nodes that are known to be small: see
    /// [`crate::Client::with_small_nodes`]. It helps where several threads read at once.
    #[must_use]
    pub fn with_small_nodes(&self) -> Client {
        Client(self.0.with_small_nodes())
    }

    /// A handle that acts only in the current session: see [`crate::Client::pin_session`].
    #[must_use]
    pub fn pin_session(&self) -> Client {
        Client(self.0.pin_session())
    }

    /// The current status, and then every change.
    pub fn states(&self) -> Iter<StateStream> {
        Iter::new(self.0.states())
    }

    /// Visits `path` and all below it: see [`crate::Client::walk`].
    pub fn walk(&self, path: &str, options: &WalkOptions) -> Iter<Walk> {
        Iter::new(self.0.walk(path, options))
    }

    /// Reads many nodes, with many in flight. It yields each path with its result, in order.
    pub fn get_many<I>(&self, paths: I) -> Iter<GetMany<I::IntoIter>>
    where
        I: IntoIterator<Item: AsRef<str>>,
    {
        Iter::new(self.0.get_each(paths.into_iter()))
    }

    /// Creates many nodes, parents before their children: see [`crate::Client::create_many`].
    pub fn create_many(
        &self,
        nodes: impl IntoIterator<Item = (impl Into<String>, impl ToData)>,
        create: &CreateOptions,
        options: &BulkOptions,
    ) -> Result<Report> {
        let ops = nodes.into_iter().map(|(path, data)| Op::create_with(path, data, create));
        self.apply_many(ops, options, |_, _| {})
    }

    /// Applies many operations, each succeeding or failing alone: see [`crate::Client::apply_many`].
    pub fn apply_many(
        &self,
        ops: impl IntoIterator<Item = Op>,
        options: &BulkOptions,
        on_result: impl FnMut(&Op, &Result<OpResult>),
    ) -> Result<Report> {
        block_on(self.0.apply_many(stream::iter(ops), options, on_result))
    }

    immediate! { "crate::Client";
        fn root() -> &str;
        fn state() -> State;
        fn status() -> Status;
        fn session_id() -> i64;
        fn session_timeout() -> Duration;
        fn session_ticket() -> SessionTicket;
        fn renews_session() -> bool;
        fn lease() -> SessionLease;
        fn timeout() -> Option<Duration>;
        fn default_acl(path: &str) -> Option<&[Acl]>;
        fn parents() -> Option<Parents>;
        fn stats() -> Stats;
        fn hosts() -> Vec<Host>;
        fn set_hosts(hosts: &str) -> Result<()>;
        fn max_request_size() -> usize;
        fn op_size(op: &Op) -> usize;
    }

    blocking! { "crate::Client";
        fn create(path: &str, data: impl ToData) -> Result<String>;
        fn create_with(path: &str, data: impl ToData, options: &CreateOptions) -> Result<String>;
        fn create_with_stat(path: &str, data: impl ToData, options: &CreateOptions) -> Result<(String, Stat)>;
        fn delete(path: &str) -> Result<()>;
        fn delete_if(path: &str, version: i32) -> Result<()>;
        fn exists(path: &str) -> Result<Option<Stat>>;
        fn get(path: &str) -> Result<(Data, Stat)>;
        fn set(path: &str, data: impl ToData) -> Result<Stat>;
        fn set_if(path: &str, data: impl ToData, version: i32) -> Result<Stat>;
        fn children(path: &str) -> Result<Children>;
        fn children_with_stat(path: &str) -> Result<(Children, Stat)>;
        fn acl(path: &str) -> Result<(Vec<Acl>, Stat)>;
        fn set_acl(path: &str, acl: &[Acl]) -> Result<Stat>;
        fn set_acl_if(path: &str, acl: &[Acl], version: i32) -> Result<Stat>;
        fn sync(path: &str) -> Result<()>;
        fn descendant_count(path: &str) -> Result<usize>;
        fn ephemerals(prefix: &str) -> Result<Vec<String>>;
        fn multi(ops: &[Op]) -> Result<Vec<OpResult>>;
        fn multi_read(reads: &[Read<'_>]) -> Result<Vec<Result<ReadResult>>>;

        fn get_and_watch(path: &str) -> Result<(Data, Stat, Watch)> => |(data, stat, w)| (data, stat, Watch(w));
        fn exists_and_watch(path: &str) -> Result<(Option<Stat>, Watch)> => |(stat, w)| (stat, Watch(w));
        fn children_and_watch(path: &str) -> Result<(Children, Stat, Watch)> => |(all, stat, w)| (all, stat, Watch(w));
        fn watch(path: &str) -> Result<Iter<WatchStream>> => Iter::new;
        fn watch_recursive(path: &str) -> Result<Iter<WatchStream>> => Iter::new;
    }

    blocking! { "crate::Client";
        fn create_with_parents(path: &str, data: impl ToData, options: &CreateOptions) -> Result<String>;
        fn ensure_parents(path: &str, options: &CreateOptions) -> Result<()>;
        fn ensure_path(path: &str, options: &CreateOptions) -> Result<()>;
        fn create_if_absent(path: &str, data: impl ToData, options: &CreateOptions) -> Result<bool>;
        fn create_or_set(path: &str, data: impl ToData, options: &CreateOptions) -> Result<bool>;
        fn delete_if_present(path: &str) -> Result<bool>;
        fn delete_tree_if_present(path: &str) -> Result<u64>;
        fn delete_tree(path: &str) -> Result<u64>;
        fn delete_tree_with(path: &str, options: &BulkOptions) -> Result<Report>;
        fn set_acl_tree(path: &str, acl: &[Acl]) -> Result<u64>;
        fn set_acl_tree_with(path: &str, acl: &[Acl], options: &BulkOptions) -> Result<Report>;

        fn config() -> Result<EnsembleConfig>;
        fn config_and_watch() -> Result<(EnsembleConfig, Watch)> => |(config, w)| (config, Watch(w));
        fn reconfig(change: &Reconfig, version: Option<i64>) -> Result<EnsembleConfig>;

        fn connected() -> Result<Status>;
        fn add_auth(scheme: &str, credential: impl AsRef<[u8]>) -> Result<()>;
        fn who_am_i() -> Result<Vec<Identity>>;
        fn close() -> Result<()>;
        fn detach() -> Result<SessionTicket>;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
