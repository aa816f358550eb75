//! `zk --data` and Apache's tools on a server's files, from start to exit. A call is a node or a transaction.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::rc::Rc;

use anyhow::{Result, ensure};
use znode_bench::Sample;
use znode_harness::{Java, Scratch};

use crate::lab::Lab;
use crate::row::{Contender, Label, Role};
use crate::stored;

/// One node in this many differs between the two snapshots.
const GROWN_EVERY: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Du,
    Diff,
    Export,
    Log,
}

/// A command, and how many of its lines must hold a text.
struct Run {
    words: Vec<String>,
    expected: (String, usize),
}

/// Apache's tool takes part up to a million: beyond that it needs more memory than the machine has.
pub fn contenders(lab: &Lab, task: Task, size: usize) -> Vec<Contender<'_>> {
    let (size, folder) = (lab.scaled(size), Rc::new(Scratch::create()));
    let [first, second, log] = ["snapshot.1", "snapshot.2", "log.1"].map(|name| folder.path().join(name));
    match task {
        Task::Log => stored::log(&log, size),
        Task::Diff => {
            stored::snapshot(&first, size, usize::MAX).and(stored::snapshot(&second, size, GROWN_EVERY))
        }
        Task::Du | Task::Export => stored::snapshot(&first, size, usize::MAX),
    }
    .expect("the files can be written");
    let [first, second, log] = [&first, &second, &log].map(|file| file.to_str().expect("a path of text"));
    let run = |words: &[&str], text: &str, lines| Run {
        words: words.iter().map(|word| (*word).to_owned()).collect(),
        expected: (text.to_owned(), lines),
    };
    let (bytes, differing) = ((size * crate::tree::SMALL).to_string(), size / GROWN_EVERY);
    let (ours, class, theirs) = match task {
        Task::Du => (
            run(&["--data", first, "du", "--json", "/"], &bytes, 1),
            "SnapshotRecursiveSummary",
            run(&[first, "/", "2"], &bytes, 2),
        ),
        Task::Diff => (
            run(&["diff", "-q", first, second], "/node-", differing),
            "SnapshotComparer",
            run(&["-l", first, "-r", second, "-b", "0", "-n", "1"], "/node-", differing),
        ),
        Task::Export => (
            run(&["--data", first, "export", "/", "-"], "/node-", size),
            "SnapshotFormatter",
            run(&[first], "/node-", size),
        ),
        Task::Log => (
            run(&["--data", log, "log"], "/node-", size),
            "persistence.TxnLogToolkit",
            run(&["-d", log], "/node-", size),
        ),
    };
    let kept = Rc::clone(&folder);
    let zk = Contender {
        label: Label { name: "zk", role: Role::Ours, runtime: None },
        once: false,
        measure: Box::new(move || measure(lab, &kept, &lab.zk()?, &ours, size)),
    };
    let tool = Java::class(format!("org.apache.zookeeper.server.{class}")).full_speed().jvm_flag("-Xmx4g");
    let apache = Contender {
        label: Label { name: class.trim_start_matches("persistence."), role: Role::Peer, runtime: None },
        once: true,
        measure: Box::new(move || measure(lab, &folder, &tool.command(), &theirs, size)),
    };
    [zk].into_iter().chain((size <= 1_000_000).then_some(apache)).collect()
}

fn measure(lab: &Lab, folder: &Scratch, program: &Command, run: &Run, size: usize) -> Result<Sample> {
    let output = folder.path().join("output");
    let mut command = lab.sibling("run-command")?;
    // It is how `diff` says that there is a difference.
    command.env("EXIT_CODE", if run.words[0] == "diff" { "1" } else { "0" });
    let sample = lab
        .measure(command.arg(&output).arg(program.get_program()).args(program.get_args()).args(&run.words))?;
    let (text, expected) = &run.expected;
    let lines = BufReader::new(File::open(&output)?).split(b'\n').map_while(Result::ok);
    let found = lines.filter(|line| String::from_utf8_lossy(line).contains(text)).count();
    std::fs::remove_file(output)?;
    ensure!(
        found == *expected,
        "`{}` printed {text} on {found} lines, and not on {expected}",
        run.words.join(" ")
    );
    Ok(Sample { calls: size as f64, ..sample })
}
