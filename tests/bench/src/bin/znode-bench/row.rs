//! What a row is, and running one.

use anyhow::Result;
use znode_bench::Sample;

use crate::lab::Lab;

/// One piece of work, and everyone who can do it.
pub struct Row {
    pub name: &'static str,
    pub about: &'static str,
    pub targets: &'static [Target],
    /// Sets the row up. The contenders own whatever must last while it runs.
    pub contenders: fn(&Lab) -> Vec<Contender<'_>>,
}

/// What we aim for, against the peer that is best at that measure.
#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times the throughput.
    Speed(f64),
    /// At least this many times the throughput of the peer with this name.
    SpeedOver(&'static str, f64),
    /// At most this share of the CPU per call.
    Cpu(f64),
    /// At most this share of the server's CPU per call.
    ServerCpu(f64),
    /// At most this many times the time of the bare socket loop.
    TimeOfBare(f64),
    /// This target, for our contender with this name alone.
    For(&'static str, &'static Target),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Ours,
    Peer,
    /// The socket loop, which is no client and so is never the best peer.
    Bare,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Runtime {
    CurrentThread,
    MultiThread,
}

impl Runtime {
    /// The runtimes that a worker is measured on.
    pub fn of(on_tokio: bool) -> &'static [Option<Runtime>] {
        if on_tokio { &[Some(Runtime::CurrentThread), Some(Runtime::MultiThread)] } else { &[None] }
    }
}

#[derive(Clone, Copy)]
pub struct Label {
    pub name: &'static str,
    pub role: Role,
    /// Contenders on different runtimes are not compared. One with none is compared with both.
    pub runtime: Option<Runtime>,
}

pub struct Contender<'a> {
    pub label: Label,
    /// Too slow to take part in more than the first round.
    pub once: bool,
    pub measure: Box<dyn Fn() -> Result<Sample> + 'a>,
}

pub struct Entry {
    pub label: Label,
    pub samples: Result<Vec<Sample>>,
}

pub struct Outcome {
    pub row: &'static Row,
    pub entries: Vec<Entry>,
}

impl Row {
    /// A contender that fails is reported, and the others go on.
    pub fn run(&'static self, lab: &Lab, rounds: usize, selected: impl Fn(&str) -> bool) -> Outcome {
        let mut contenders = (self.contenders)(lab);
        contenders.retain(|contender| selected(contender.label.name));
        let mut entries: Vec<_> =
            contenders.iter().map(|c| Entry { label: c.label, samples: Ok(Vec::new()) }).collect();
        for round in 0..rounds {
            // Each round begins elsewhere, so that nobody always meets the coldest server.
            let first = round * contenders.len() / rounds;
            for at in (first..contenders.len()).chain(0..first) {
                let (contender, entry) = (&contenders[at], &mut entries[at]);
                let Ok(samples) = &mut entry.samples else { continue };
                if round == 0 || !contender.once {
                    match (contender.measure)() {
                        Ok(sample) => samples.push(sample),
                        Err(error) => {
                            eprintln!("{} failed in {}: {error:#}", contender.label.name, self.name);
                            entry.samples = Err(error);
                        }
                    }
                }
            }
        }
        Outcome { row: self, entries }
    }
}
