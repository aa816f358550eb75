//! Random writes of every kind from several sessions, and the live tree between them.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use znode_client::tree::WalkOptions;
use znode_client::{Acl, Client, CreateOptions, Data, Op, Perms, Stat};
use znode_storage::{Folder, Moment, Tree};

const SESSIONS: u64 = 3;
const WRITES: usize = 120;
/// Enough that writes go on while a snapshot is written.
const BALLAST: usize = 3000;

pub type Nodes = BTreeMap<String, (Data, Vec<Acl>, Stat)>;

/// The live tree after a transaction.
pub struct Seen {
    pub zxid: i64,
    pub nodes: Nodes,
}

/// A member sets its configuration with no transaction.
fn is_compared(path: &str) -> bool {
    path != "/zookeeper/config"
}

pub fn nodes_of(tree: &Tree) -> Nodes {
    let mut nodes = Nodes::new();
    tree.get("/").unwrap().walk("/", |path, _, node| {
        nodes.insert(path.into(), (Data::copy_of(node.data()), node.acl().unwrap().to_vec(), node.stat()));
        true
    });
    nodes.retain(|path, _| is_compared(path));
    nodes
}

impl Seen {
    /// It reads again until nothing has been swept or closed meanwhile.
    pub async fn now(client: &Client) -> Seen {
        let zxid = async || {
            client.sync("/").await.unwrap();
            client.exists("/").await.unwrap();
            client.session_ticket().last_zxid()
        };
        loop {
            let before = zxid().await;
            let walk = client.walk("/", &WalkOptions::new().data().stat().acl());
            let read =
                walk.map_ok(|node| (node.path, (node.data.unwrap(), node.acl.unwrap(), node.stat.unwrap())));
            let mut nodes: Nodes = read.try_collect().await.unwrap();
            nodes.retain(|path, _| is_compared(path));
            if zxid().await == before {
                return Seen { zxid: before, nodes };
            }
        }
    }

    pub fn assert_is(&self, tree: &Tree) {
        let replayed = nodes_of(tree);
        for path in self.nodes.keys().chain(replayed.keys()) {
            assert_eq!(replayed.get(path), self.nodes.get(path), "{path} at {:#x}", self.zxid);
        }
    }

    pub fn assert_in(&self, folder: &Folder) {
        let restored = folder.tree_at(Moment::Zxid(self.zxid)).unwrap();
        assert_eq!(restored.at.map(|at| at.zxid), Some(self.zxid));
        self.assert_is(&restored.tree);
    }
}

/// Plants the ballast, with the nodes that the writes meet on both sides of it in any order of a snapshot.
pub async fn plant(client: &Client) {
    let tops = ["/a", "/b", "/m", "/y", "/z"].map(|path| Op::create(path, ""));
    client.multi(&tops).await.unwrap();
    for part in
        Vec::from_iter((0..BALLAST).map(|n| Op::create(format!("/m/{n}"), [7; 300].as_slice()))).chunks(500)
    {
        client.multi(part).await.unwrap();
    }
}

/// Some hundred writes, of which many fail. All sessions but one end, and take their ephemeral nodes.
pub async fn round(servers: &str, seed: u64) -> Client {
    let session = async |number| {
        let (client, mut rng) =
            (Client::connect(servers).await.unwrap(), Rng::with_seed(seed * SESSIONS + number));
        let writes = stream::iter(0..WRITES).map(|_| write(&client, rng.fork()));
        writes.buffer_unordered(8).count().await;
        if number > 0 {
            client.close().await.unwrap();
        }
        client
    };
    join_all((0..SESSIONS).map(session)).await.swap_remove(0)
}

async fn write(client: &Client, mut rng: Rng) {
    let result = match rng.u8(..10) {
        0 => client.set_acl(&path(&mut rng), &acl(&mut rng)).await.map(drop),
        1 => client.multi(&Vec::from_iter((0..rng.u8(1..4)).map(|_| op(&mut rng, false)))).await.map(drop),
        _ => match op(&mut rng, znode_harness::version().at_least(3, 6)) {
            Op::Create { path, data, options } => client.create_with(&path, data, &options).await.map(drop),
            Op::Set { path, data, .. } => client.set(&path, data).await.map(drop),
            other => client.delete(other.path()).await,
        },
    };
    if let Err(error) = result {
        assert!(error.code().is_some(), "{error}");
    }
}

fn op(rng: &mut Rng, has_modes: bool) -> Op {
    let data = match rng.u8(..5) {
        0 => Data::NULL,
        1 => "".into(),
        _ => Vec::from_iter((0..rng.usize(..200)).map(|_| rng.u8(..))).into(),
    };
    match rng.u8(..10) {
        0..5 => {
            let options = match rng.u8(..10) {
                0 | 1 => CreateOptions::ephemeral(),
                2 => CreateOptions::persistent().sequential(),
                3 if has_modes => CreateOptions::container(),
                4 if has_modes => {
                    CreateOptions::ttl(Duration::from_millis(rng.choice([1, 3_600_000]).unwrap()))
                }
                _ => CreateOptions::persistent(),
            };
            Op::create_with(path(rng), data, &options.acl(acl(rng)))
        }
        5 | 6 => Op::set(path(rng), data),
        7 => Op::check(path(rng), 0),
        _ => Op::delete(path(rng)),
    }
}

fn path(rng: &mut Rng) -> String {
    let mut path = rng.choice(["/a", "/b", "/y", "/z"]).unwrap().to_owned();
    for _ in 0..rng.u8(1..3) {
        path += rng.choice(["/p", "/q", "/r", "/é 語"]).unwrap();
    }
    path
}

fn acl(rng: &mut Rng) -> Vec<Acl> {
    let extra = rng.bool().then(|| Acl::new("ip", format!("10.0.0.{}", rng.u8(..)), Perms::READ));
    [Acl::anyone(Perms::ALL)].into_iter().chain(extra).collect()
}

/// Runs rounds, and gives the tree after each. The sessions that are returned keep their nodes alive.
pub async fn rounds(servers: &str, reader: &Client, seeds: std::ops::Range<u64>) -> (Vec<Seen>, Vec<Client>) {
    let (mut seen, mut sessions) = (Vec::new(), Vec::new());
    for seed in seeds {
        sessions.push(round(servers, seed).await);
        seen.push(Seen::now(reader).await);
    }
    (seen, sessions)
}
