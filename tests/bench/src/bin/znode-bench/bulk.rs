//! Rows in which a whole tree is read, against the peers' pipelined single reads of its nodes.

use std::process::Command;
use std::rc::Rc;

use anyhow::Result;
use znode_bench::{Job, Mode, Op};

use crate::commands::{self, Task};
use crate::lab::Lab;
use crate::network::Network;
use crate::row::{Contender, Label, Role, Runtime};
use crate::tree::Tree;
use crate::workers::{self, Far, JVM_WARM_UP_MS};

/// Enough to keep the server busy at 10 ms of round trip.
const IN_FLIGHT: usize = 1024;
/// The peers' rate is taken from no more nodes than this, spread over the tree.
const PEERS_NODES: usize = 20_000;

pub const CACHE: &str = "Cache";
pub const CURATOR: &str = "CuratorCache";

const LIBRARY: [(&str, &str, Option<Runtime>); 7] = [
    ("walk", "walk", Some(Runtime::CurrentThread)),
    ("walk", "walk", Some(Runtime::MultiThread)),
    ("blocking walk", "blocking-walk", None),
    ("get_many", "get-many", Some(Runtime::CurrentThread)),
    ("blocking get_many", "blocking-get-many", None),
    (CACHE, "cache", Some(Runtime::CurrentThread)),
    ("Cache catch-up", "catch-up", Some(Runtime::CurrentThread)),
];

const COMMANDS: [(&str, Task); 4] = [
    ("zk du", Task::Du),
    ("zk find", Task::Find),
    ("zk grep", Task::Grep),
    ("zk export --no-acl", Task::ExportData),
];

/// Every way in which znode reads the tree, the peers, and CuratorCache if asked for.
pub fn reads(lab: &Lab, round_trip_ms: u64, tree: Tree, with_curator: bool) -> Vec<Contender<'_>> {
    let (network, tree) = (Rc::new(Network::to(lab.server(), round_trip_ms)), Rc::new(tree));
    let mut contenders = singly(lab, &network, &tree, Op::Get, Role::Peer);
    let reader = |label: Label, work: &'static str, command: fn(&Lab) -> Result<Command>| {
        let (network, tree) = (Rc::clone(&network), Rc::clone(&tree));
        let measure = Box::new(move || {
            let mut command = command(lab)?;
            command.args([work, &network.addr().to_string(), tree.root()]);
            // Only the JVM warms up.
            command.args([tree.paths().len() as u64, JVM_WARM_UP_MS, 0].map(|number| number.to_string()));
            lab.measure(
                command.args((label.runtime == Some(Runtime::MultiThread)).then_some(Job::MULTI_THREAD)),
            )
        });
        Contender { label, once: label.role != Role::Ours, measure }
    };
    for (name, work, runtime) in LIBRARY {
        contenders.push(reader(Label { name, role: Role::Ours, runtime }, work, |lab| {
            lab.sibling("run-znode-bulk")
        }));
    }
    contenders.extend(COMMANDS.map(|(name, task)| commands::zk(lab, name, task, &network, &tree)));
    if with_curator {
        let label = Label { name: CURATOR, role: Role::Peer, runtime: None };
        contenders.push(reader(label, "cache", Lab::curator_worker));
    }
    contenders
}

/// The commands that read ACLs, and the bare loop's getACL requests.
pub fn with_acls(lab: &Lab, tree: Tree) -> Vec<Contender<'_>> {
    let (network, tree) = (Rc::new(lab.network()), Rc::new(tree));
    let mut contenders = singly(lab, &network, &tree, Op::Acl, Role::Bare);
    let tasks = [("zk export", Task::Export), ("zk diff", Task::Diff), ("zk cp -r", Task::Copy)];
    contenders.extend(tasks.map(|(name, task)| commands::zk(lab, name, task, &network, &tree)));
    contenders
}

/// The workers of this role, which make one request for each node.
fn singly<'a>(lab: &'a Lab, network: &Rc<Network>, tree: &Tree, op: Op, role: Role) -> Vec<Contender<'a>> {
    let steps = tree.plant(lab).steps(|_| op);
    let steps = Vec::from_iter(steps.iter().step_by(steps.len().div_ceil(PEERS_NODES)).cloned());
    // The first tenth is for warming up.
    let in_flight = IN_FLIGHT.min(steps.len() * 9 / 10);
    let mut contenders =
        workers::contenders(lab, Far::Network(Rc::clone(network)), Mode::Once, in_flight, &steps);
    contenders.retain(|contender| contender.label.role == role);
    contenders
}
