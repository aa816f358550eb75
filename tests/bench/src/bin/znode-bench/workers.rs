//! Rows in which client libraries make calls.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use anyhow::Result;
use znode_bench::{Job, Mode, Op, Step};

use crate::lab::Lab;
use crate::network::Network;
use crate::responder::Responder;
use crate::row::{Contender, Label, Role, Runtime};

/// The reads in one explicit multi-read.
const BATCH: usize = 100;

pub const WARM_UP_MS: u64 = 200;
/// The JVM's compiler needs far longer.
pub const JVM_WARM_UP_MS: u64 = 2000;
const SERVER_WARM_UP_MS: u64 = 300;
const COLD_SERVER_WARM_UP_MS: u64 = 4000;

pub const SMALL_HANDLE: &str = "znode, small nodes";

/// The workers that take [`Job::TLS`].
const WITH_TLS: [&str; 2] = ["znode", "zookeeper-client"];

struct Worker {
    name: &'static str,
    role: Role,
    on_tokio: bool,
    warm_up_ms: u64,
    /// What the client has no way to do.
    lacks: &'static [Mode],
    /// An option of its [`Job`].
    option: Option<&'static str>,
    command: fn(&Lab) -> Result<Command>,
}

const WORKERS: &[Worker] = &[
    Worker {
        name: "znode",
        role: Role::Ours,
        on_tokio: true,
        warm_up_ms: WARM_UP_MS,
        lacks: &[],
        option: None,
        command: |lab| lab.sibling("run-znode"),
    },
    Worker {
        name: SMALL_HANDLE,
        role: Role::Ours,
        on_tokio: true,
        warm_up_ms: WARM_UP_MS,
        lacks: &[Mode::Multi, Mode::Once, Mode::Events, Mode::Restore],
        option: Some(Job::SMALL_NODES),
        command: |lab| lab.sibling("run-znode"),
    },
    Worker {
        name: "zookeeper-client",
        role: Role::Peer,
        on_tokio: true,
        warm_up_ms: WARM_UP_MS,
        lacks: &[],
        option: None,
        command: |lab| lab.sibling("run-zookeeper-client"),
    },
    Worker {
        name: "tokio-zookeeper",
        role: Role::Peer,
        on_tokio: true,
        warm_up_ms: WARM_UP_MS,
        lacks: &[Mode::Multi, Mode::Restore],
        option: None,
        command: |lab| lab.sibling("run-tokio-zookeeper"),
    },
    Worker {
        name: "C client",
        role: Role::Peer,
        on_tokio: false,
        warm_up_ms: WARM_UP_MS,
        lacks: &[Mode::Multi],
        option: None,
        command: Lab::c_worker,
    },
    Worker {
        name: "Java client",
        role: Role::Peer,
        on_tokio: false,
        warm_up_ms: JVM_WARM_UP_MS,
        lacks: &[],
        option: None,
        command: Lab::java_worker,
    },
    Worker {
        name: "bare socket loop",
        role: Role::Bare,
        on_tokio: false,
        warm_up_ms: WARM_UP_MS,
        lacks: &[Mode::Events, Mode::Restore],
        option: None,
        command: |lab| lab.sibling("run-bare"),
    },
];

/// Who answers.
pub enum Far {
    /// The server, over loopback and with no other client.
    Server,
    Network(Rc<Network>),
    /// znode's merging is off here: the row is about the cost of one call.
    Responder(Responder),
    /// The TLS server, with a client certificate. Merging is off here too.
    Tls,
}

impl Far {
    pub fn addr(&self, lab: &Lab) -> SocketAddr {
        match self {
            Far::Server => lab.server().addr(),
            Far::Network(network) => network.addr(),
            Far::Responder(responder) => responder.addr(),
            Far::Tls => lab.tls_server().0.secure_addr(),
        }
    }
}

struct Work {
    far: Far,
    plan: PathBuf,
    in_flight: usize,
    /// Whether the work is gets that could be merged.
    is_mergeable: bool,
}

impl Work {
    fn suits(&self, worker: &Worker, mode: Mode) -> bool {
        !worker.lacks.contains(&mode)
            && (worker.name != SMALL_HANDLE || self.is_mergeable)
            && (WITH_TLS.contains(&worker.name) || !matches!(self.far, Far::Tls))
    }

    fn command(&self, lab: &Lab, worker: &Worker, mode: Mode, warm_up_ms: u64) -> Result<Command> {
        let batch = if mode == Mode::Multi { BATCH } else { 1 };
        let warm_up_ms = if lab.quick { 10 } else { warm_up_ms };
        let mut command = (worker.command)(lab)?;
        command.args([mode.word(), self.far.addr(lab).to_string()]).arg(&self.plan);
        command.args(
            [self.in_flight as u64, batch as u64, warm_up_ms, lab.millis].map(|number| number.to_string()),
        );
        let is_unmerged = matches!(self.far, Far::Responder(_) | Far::Tls);
        command.args(is_unmerged.then_some(Job::NO_MERGING)).args(worker.option);
        if let Far::Tls = self.far {
            command.arg(format!("{}{}", Job::TLS, lab.tls_server().1.dir().display()));
        }
        Ok(command)
    }
}

/// Every client that can go through `steps` in this mode. The Rust ones run on both runtimes, but for the peers on a
/// network, which wait for the server on either.
pub fn contenders<'a>(
    lab: &'a Lab,
    far: Far,
    mode: Mode,
    in_flight: usize,
    steps: &[Step],
) -> Vec<Contender<'a>> {
    let plan = lab.files.write("plan", steps.iter().map(|step| format!("{step}\n")).collect::<String>());
    let is_remote = matches!(far, Far::Network(_));
    let is_mergeable = is_remote && in_flight > 1 && steps.iter().all(|step| step.op == Op::Get);
    let work = Rc::new(Work { far, plan, in_flight, is_mergeable });
    if !matches!(work.far, Far::Responder(_)) {
        warm_server_up(lab, &work, mode);
    }

    let mut contenders = Vec::new();
    for worker in WORKERS.iter().filter(|worker| work.suits(worker, mode)) {
        // The C and Java clients need many seconds to set watches, and Java to warm up.
        let is_slow = worker.role == Role::Peer && !worker.on_tokio;
        let once = is_slow && matches!(mode, Mode::Events | Mode::Restore | Mode::Once);
        for &runtime in Runtime::of(worker.on_tokio && (worker.role == Role::Ours || !is_remote)) {
            let work = Rc::clone(&work);
            let measure = Box::new(move || {
                let mut command = work.command(lab, worker, mode, worker.warm_up_ms)?;
                lab.measure(
                    command.args((runtime == Some(Runtime::MultiThread)).then_some(Job::MULTI_THREAD)),
                )
            });
            contenders.push(Contender {
                label: Label { name: worker.name, role: worker.role, runtime },
                once,
                measure,
            });
        }
    }
    contenders
}

/// Has the server compile the code for this work, both as znode and as the others ask for it.
fn warm_server_up(lab: &Lab, work: &Work, mode: Mode) {
    // No bare loop speaks TLS, so there the peer does its part.
    let is_tls = matches!(work.far, Far::Tls);
    let is_cold = is_tls || lab.server_is_cold.replace(false);
    let millis = if is_cold { COLD_SERVER_WARM_UP_MS } else { SERVER_WARM_UP_MS };
    let mode = if mode == Mode::Once { Mode::Loop } else { mode };
    for worker in
        WORKERS.iter().filter(|worker| (is_tls || worker.role != Role::Peer) && work.suits(worker, mode))
    {
        // Whatever fails here fails again in the first round, and is reported there.
        let _ = work.command(lab, worker, mode, millis).and_then(|mut command| lab.measure(&mut command));
    }
}
