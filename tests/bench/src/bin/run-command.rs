//! Measures a whole program, from start to exit: `run-command OUTPUT PROGRAM [ARGUMENT]...`. It must exit with `EXIT_CODE`, or 0.
//!
//! Linux counts a parent's memory at the time of the exec into its child's peak, so the parent must be this small.

use std::fs::File;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use znode_bench::{Meter, Sample, Tally, cpu_seconds};

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let [output, program, args @ ..] = &args[..] else { bail!("this program is run by `cargo xtask bench`") };
    let output = File::create(output)?;
    let meter = Meter::start()?;
    let status = Command::new(program).args(args).stdout(output).status()?;
    let sample = meter.stop(&[Tally { calls: 1, ..Tally::default() }])?;
    let expected = std::env::var("EXIT_CODE").map_or(Ok(0), |code| code.parse())?;
    ensure!(status.code() == Some(expected), "{}: {status}", program.display());
    let peak_kb = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as f64;
    let cpu_seconds = cpu_seconds(UsageWho::RUSAGE_CHILDREN)?;
    println!("{}", Sample { cpu_seconds, peak_kb, ..sample });
    Ok(())
}
