//! Seeded runs under cuts, lost requests and replies, expiry and cancellation.
//!
//! `ZNODE_CHAOS_SEED=N` picks other faults. A seed fixes the choices, but not how the tasks interleave.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::{join, join_all};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use znode_client::recipes::{Cache, CacheEvent, CacheOptions, Election, Guard, Mutex, RwLock, Semaphore};
use znode_client::tree::WalkOptions;
use znode_client::{Client, Data, Op, Result, path};
use znode_harness::{Action, Proxy, Server, eventually};

use super::cache::both_ways;
use super::until_no_ephemerals;
use crate::support::{builder, cut_off, expire, in_time, sandbox};

const CONTENDERS: u64 = 4;
const TURNS: usize = 25;
const LEASES: usize = 2;

pub(super) fn rng(stream: u64) -> Rng {
    let seed: u64 = std::env::var("ZNODE_CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap());
    Rng::with_seed(seed << 8 | stream)
}

/// A client whose connection breaks in place of about one frame in `odds`, or straight after it.
pub(super) struct Victim {
    pub client: Client,
    proxy: Proxy,
}

impl Victim {
    pub async fn start(direct: &Client, mut rng: Rng, odds: u32) -> Victim {
        let proxy = Proxy::start(Server::shared().addr());
        let hosts = proxy.connect_string() + direct.root();
        let client = builder().renew_session(true).connect(&hosts).await.unwrap();
        proxy.record(false);
        proxy.intercept(move |frame| match rng.u32(..2 * odds) {
            _ if frame.handshake => Action::Forward,
            0 => Action::Cut,
            1 => Action::Forward.then(Action::Reset),
            _ => Action::Forward,
        });
        Victim { client, proxy }
    }

    /// As in a real expiry, the client has been cut off before the server ends the session.
    pub async fn expire(&self) {
        let old = self.client.connected().await.unwrap().session_id;
        cut_off(&self.client, &self.proxy).await;
        expire(&self.client).await;
        self.proxy.accept();
        eventually("a new session", async || self.client.session_id() != old).await;
    }
}

/// Drops the future when it is woken for the `polls`th time, or else after `time`.
async fn cancel_after<T>(mut polls: usize, time: Duration, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    let counted = std::future::poll_fn(|cx| {
        polls = polls.saturating_sub(1);
        if polls == 0 { None.into() } else { work.poll_unpin(cx).map(Some) }
    });
    tokio::time::timeout(time, counted).await.ok().flatten()
}

#[derive(Default)]
struct Referee {
    /// Each guard that has not been given up, and whether it is an exclusive one.
    guards: RefCell<Vec<(Rc<Guard>, bool)>>,
    /// The token of each exclusive holder's write, by the version that it made.
    writes: RefCell<BTreeMap<i32, i64>>,
    turns: Cell<usize>,
}

impl Referee {
    fn check(&self, limit: usize) {
        let guards = self.guards.borrow();
        let held = Vec::from_iter(guards.iter().filter(|(guard, _)| guard.is_held()));
        let limit = if held.iter().any(|(_, is_exclusive)| *is_exclusive) { 1 } else { limit };
        assert!(held.len() <= limit, "too many holders: {held:?}");
    }

    async fn hold(&self, guard: Guard, is_exclusive: bool, limit: usize) -> Guard {
        let guard = Rc::new(guard);
        self.guards.borrow_mut().push((guard.clone(), is_exclusive));
        let mut versions = Vec::new();
        for _ in 0..2 {
            self.check(limit);
            versions.extend(guard.set("/fenced", "").await.map(|stat| stat.version));
        }
        if is_exclusive {
            assert!(versions.windows(2).all(|pair| pair[1] == pair[0] + 1), "another wrote in between");
            self.writes.borrow_mut().extend(versions.iter().map(|version| (*version, guard.token())));
        }
        self.guards.borrow_mut().retain(|(other, _)| !Rc::ptr_eq(other, &guard));
        self.turns.set(self.turns.get() + 1);
        Rc::into_inner(guard).unwrap()
    }
}

/// `acquire` is told whether to ask for exclusive access. `limit` is the most holders otherwise.
async fn contend(stream: u64, limit: usize, acquire: impl AsyncFn(&Client, bool) -> Result<(Guard, bool)>) {
    let (direct, mut rng, referee) = (sandbox().await, rng(stream), Referee::default());
    direct.create("/fenced", "").await.unwrap();
    let victims = join_all((0..CONTENDERS).map(|_| Victim::start(&direct, rng.fork(), 60))).await;

    let contender = async |victim: &Victim, mut rng: Rng| {
        let mut turns = 0;
        while turns < TURNS {
            let (polls, time) = match rng.u8(..6) {
                0 => (rng.usize(2..6), Duration::MAX),
                1 => (usize::MAX, Duration::from_millis(rng.u64(..10))),
                _ => (usize::MAX, Duration::MAX),
            };
            let Some(taken) = cancel_after(polls, time, acquire(&victim.client, rng.bool())).await else {
                continue;
            };
            let (guard, is_exclusive) = taken.unwrap();
            let guard = referee.hold(guard, is_exclusive, limit).await;
            cancel_after(rng.usize(1..5), Duration::MAX, guard.release()).await;
            turns += 1;
        }
    };
    let contenders = join_all(victims.iter().map(|victim| contender(victim, rng.fork())));
    let expiries = async {
        for turn in (1..5).map(|step| step * TURNS * CONTENDERS as usize / 6) {
            eventually("more turns", async || referee.turns.get() >= turn).await;
            victims[rng.usize(..victims.len())].expire().await;
        }
    };
    in_time(join(contenders, expiries)).await;

    assert!(referee.writes.borrow().values().is_sorted(), "a token fell: {:?}", referee.writes);
    assert!(victims.iter().map(|victim| victim.proxy.connections()).sum::<usize>() > 4 * CONTENDERS as usize);
    // The sessions live on, so only the clean-up can have removed their nodes.
    let sessions = || Vec::from_iter(victims.iter().map(|victim| victim.client.session_id()));
    let before = sessions();
    until_no_ephemerals(&direct).await;
    assert_eq!(sessions(), before);
}

#[tokio::test]
async fn a_mutex_never_has_two_holders() {
    contend(1, 1, async |client, _| Ok((Mutex::new(client, "/a/l").lock().await?, true))).await;
}

#[tokio::test]
async fn an_election_never_has_two_leaders() {
    contend(2, 1, async |client, _| Ok((Election::new(client, "/a/e").campaign("id").await?, true))).await;
}

#[tokio::test]
async fn a_writer_is_never_beside_another_holder() {
    contend(3, usize::MAX, async |client, writes| {
        let lock = RwLock::new(client, "/a/l");
        Ok((if writes { lock.write().await? } else { lock.read().await? }, writes))
    })
    .await;
}

#[tokio::test]
async fn a_semaphore_never_has_too_many_holders() {
    contend(4, LEASES, async |client, _| {
        Ok((Semaphore::new(client, "/a/s", LEASES).acquire().await?, false))
    })
    .await;
}

/// Few names, so that nodes are often deleted and made again. Many of these writes are refused.
async fn write_at_random(client: &Client, rng: &mut Rng) {
    let node =
        (0..rng.u8(..4)).fold("/t".to_owned(), |up, _| path::join(&up, ["a", "a-", "b"][rng.usize(..3)]));
    let data = rng.u32(..).to_string();
    match rng.u8(..20) {
        0 => _ = client.delete_tree(&node).await,
        1..4 => _ = client.delete(&node).await,
        4..6 => _ = client.multi(&[Op::delete(&node), Op::create(&node, data)]).await,
        6..11 => _ = client.set(&node, data).await,
        _ => _ = client.create_with_parents(&node, data, &Default::default()).await,
    }
}

type Tree = BTreeMap<String, (Data, i64, i64)>;

/// Builds the tree from events alone, each of which must fit what came before.
fn replay(tree: &mut Tree, event: CacheEvent) {
    let entry = |node: &znode_client::recipes::CachedNode| {
        (node.data().clone(), node.stat().czxid, node.stat().mzxid)
    };
    match event {
        CacheEvent::Created(node) => {
            assert!(node.path() == "/t" || tree.contains_key(path::parent(node.path()).unwrap()));
            assert_eq!(tree.insert(node.path().to_owned(), entry(&node)), None);
        }
        CacheEvent::Changed { old, new } => {
            assert!(new.stat().mzxid > old.stat().mzxid);
            assert_eq!(tree.insert(new.path().to_owned(), entry(&new)), Some(entry(&old)));
        }
        CacheEvent::Deleted(node) => {
            assert_eq!(tree.remove(node.path()), Some(entry(&node)));
            assert!(tree.keys().all(|other| path::parent(other) != Some(node.path())));
        }
        other => assert_ne!(other, CacheEvent::Lagged),
    }
}

#[tokio::test]
async fn a_cache_ends_up_equal_to_the_servers_tree() {
    for options in both_ways(CacheOptions::tree()) {
        let (direct, mut rng) = (sandbox().await, rng(5));
        let victim = Victim::start(&direct, rng.fork(), 300).await;
        let cache = Cache::with_options(&victim.client, "/t", &options);
        let (mut events, mut replayed, mut compared) = (cache.events(), Tree::new(), 0);
        for round in 0..12 {
            let writes = async {
                for _ in 0..40 {
                    write_at_random(&direct, &mut rng).await;
                }
            };
            if round % 4 == 3 {
                join(writes, victim.expire()).await.0
            } else {
                writes.await
            }

            let nodes = direct.walk("/", &WalkOptions::new().data()).skip(1);
            let nodes =
                nodes.map_ok(|n| (n.path, (n.data.unwrap(), n.stat.unwrap().czxid, n.stat.unwrap().mzxid)));
            let on_server: Tree = nodes.try_collect().await.unwrap();
            in_time(cache.sync()).await.unwrap();
            let mut cached = Tree::new();
            cache.nodes().into_iter().for_each(|node| replay(&mut cached, CacheEvent::Created(node)));
            while let Some(event) = tokio::task::unconstrained(events.recv()).now_or_never() {
                replay(&mut replayed, event.unwrap());
            }
            assert_eq!((&cached, &replayed), (&on_server, &on_server), "round {round} with {options:?}");
            compared += on_server.len();
        }
        assert!(compared > 30 && victim.proxy.connections() > 4);
    }
}
