//! One command of `zk` or zkCli, measured from start to exit.

use std::collections::HashSet;
use std::fs;
use std::process::Command;
use std::rc::Rc;

use anyhow::{Result, ensure};
use znode_bench::{Sample, node_data};
use znode_harness::{Payload, RawSession, ZkCli, opcode};

use crate::lab::{JAVA_REPLY_LIMIT, Lab};
use crate::network::Network;
use crate::row::{Contender, Label, Role};
use crate::tree::{SMALL, Tree};

/// zkCli takes a few seconds for this many nodes, and gets one round on a larger tree.
const SLOW_FOR_ZKCLI: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Get,
    List,
    Delete,
    SetAcl,
    /// zkCli has nothing like the rest.
    Du,
    Find,
    Grep,
    ExportData,
    Export,
    /// Of the tree and its export.
    Diff,
    /// To the second server.
    Copy,
}

/// `zk` and zkCli.
pub fn beside_zkcli(lab: &Lab, task: Task, tree: Tree) -> Vec<Contender<'_>> {
    let (network, tree) = (Rc::new(lab.network()), Rc::new(tree));
    let ours = zk(lab, "zk", task, &network, &tree);
    let once = tree.paths().len() > SLOW_FOR_ZKCLI;
    let measure = Box::new(move || {
        // The heap that zkCli.sh gives it.
        let shell = ZkCli::new(network.addr().to_string()).jvm_flag("-Xmx256m").jvm_flag(JAVA_REPLY_LIMIT);
        measure(lab, &shell.java().full_speed().command(), task, tree.plant(lab))
    });
    vec![ours, Contender { label: Label { name: "zkCli", role: Role::Peer, runtime: None }, once, measure }]
}

/// A call is a node of the tree.
pub fn zk<'a>(
    lab: &'a Lab,
    name: &'static str,
    task: Task,
    network: &Rc<Network>,
    tree: &Rc<Tree>,
) -> Contender<'a> {
    let (network, tree) = (Rc::clone(network), Rc::clone(tree));
    let measure = Box::new(move || {
        measure(lab, lab.zk()?.args(["-server", &network.addr().to_string()]), task, tree.plant(lab))
    });
    Contender { label: Label { name, role: Role::Ours, runtime: None }, once: false, measure }
}

fn measure(lab: &Lab, shell: &Command, task: Task, tree: &Tree) -> Result<Sample> {
    let (root, user, copy) = (tree.root(), format!("run{}:", lab.unique()), format!("/copy{}", lab.unique()));
    let acl = format!("world:anyone:cdrwa,digest:{user}Jq7wMyA/w2Vd5WIDAKdu4OIIFEQ=:r");
    let last = tree.paths().last().unwrap_or(root);
    let pattern = format!("{last}[.]");
    let export = lab.files.path().join(format!("{}.jsonl", &root[1..])).display().to_string();
    let scratch = lab.files.path().join(format!("export{}", lab.unique())).display().to_string();
    let second = (task == Task::Copy).then(|| Network::to(lab.second_server(), 1));
    let destination =
        second.as_ref().map(|network| format!("zk://{}{copy}", network.addr())).unwrap_or_default();
    if task == Task::Diff && !fs::exists(&export)? {
        let mut zk = Command::new(shell.get_program());
        ensure!(
            zk.args(shell.get_args()).args(["export", root, &export]).output()?.status.success(),
            "no export"
        );
    }
    let words: &[&str] = match task {
        Task::Get => &["get", root],
        Task::List => &["ls", "-R", root],
        Task::Delete => &["deleteall", root],
        Task::SetAcl => &["setAcl", "-R", root, &acl],
        Task::Du => &["du", "--json", root],
        Task::Find => &["find", root, "--min-size", "1"],
        Task::Grep => &["grep", "-l", &pattern, root],
        Task::ExportData => &["export", "--no-acl", root, &scratch],
        Task::Export => &["export", root, &scratch],
        Task::Diff => &["diff", &export, root],
        Task::Copy => &["cp", "-r", root, &destination],
    };
    let output = lab.files.path().join("output");
    let mut command = lab.sibling("run-command")?;
    let sample =
        lab.measure(command.arg(&output).arg(shell.get_program()).args(shell.get_args()).args(words))?;

    let output = fs::read_to_string(output)?;
    let mut session =
        RawSession::connect(if task == Task::Copy { lab.second_server() } else { lab.server() }.addr());
    // Every node would take as long as the command. The step is prime, to meet folders and leaves alike.
    let mut some = tree.paths().step_by(97).chain([last]);
    let right = match task {
        Task::Get => output.lines().any(|line| line.as_bytes() == node_data(root, SMALL)),
        Task::List | Task::Find => {
            let listed: HashSet<_> = output.lines().collect();
            tree.paths().all(|path| listed.contains(path))
        }
        Task::Export | Task::ExportData => {
            let lines = fs::read_to_string(&scratch)?.lines().count();
            fs::remove_file(&scratch)?;
            lines == tree.paths().len() + 2
        }
        Task::Du => output.contains(&format!(r#""bytes":{},"#, tree.bytes())),
        Task::Grep => output.trim() == last,
        Task::Diff => output.is_empty(),
        Task::Delete => session.get(root).is_none(),
        Task::Copy => {
            some.all(|path| session.get(&path.replacen(root, &copy, 1)) == Some(node_data(path, SMALL)))
        }
        Task::SetAcl => some.all(|path| {
            let reply = session.call(opcode::GET_ACL, Payload::default().buffer(path));
            String::from_utf8_lossy(&reply.body).contains(&user)
        }),
    };
    ensure!(right, "`{}` did not do its job", words.join(" "));
    Ok(Sample { calls: tree.paths().len() as f64, ..sample })
}
