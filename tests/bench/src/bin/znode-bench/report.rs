//! Medians and ratios, as Markdown.

use znode_bench::Sample;

use crate::lab::Lab;
use crate::row::{Entry, Outcome, Role, Runtime, Target};

type Measure = fn(&Sample) -> f64;

const RATE: Measure = |sample| sample.calls / sample.seconds;
const CPU_US: Measure = |sample| sample.cpu_seconds * 1e6 / sample.calls;
const SERVER_US: Measure = |sample| sample.server_seconds * 1e6 / sample.calls;
const PEAK_MB: Measure = |sample| sample.peak_kb * 1024.0 / 1e6;

fn sorted(entry: &Entry, measure: Measure) -> Vec<f64> {
    let mut values: Vec<_> = entry.samples.iter().flatten().map(measure).collect();
    values.sort_by(f64::total_cmp);
    values
}

fn median(entry: &Entry, measure: Measure) -> Option<f64> {
    let values = sorted(entry, measure);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

/// Three significant digits, in groups of thousands.
fn number(value: Option<f64>) -> String {
    let Some(value) = value.filter(|value| value.is_finite() && *value > 0.0) else {
        return "–".to_owned();
    };
    let digits = value.log10().floor() as i32 + 1;
    if digits <= 3 {
        return format!("{value:.*}", (3 - digits) as usize);
    }
    let unit = 10f64.powi(digits - 3);
    let whole = format!("{:.0}", (value / unit).round() * unit);
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

fn runtime(entry: &Entry) -> &'static str {
    match entry.label.runtime {
        Some(Runtime::CurrentThread) => "current-thread",
        Some(Runtime::MultiThread) => "multi-thread",
        None => "",
    }
}

fn line(cells: &[&str]) -> String {
    format!("| {} |\n", cells.join(" | "))
}

fn table(titles: &[&str], text_columns: usize) -> String {
    let rules: Vec<_> = (0..titles.len()).map(|at| if at < text_columns { "---" } else { "--:" }).collect();
    line(titles) + &line(&rules)
}

pub fn heading(lab: &Lab, rounds: usize) -> String {
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map(|(_, name)| name);
    format!(
        "# Benchmark\n\nZooKeeper {}, not syncing to disk; {cores} cores ({}) shared by client and server. Unless a row \
         says otherwise, a proxy adds 1 ms of round trip, and another client writes 200 times a second. \
         Medians of {rounds}; timed rows measure for {} ms.{}\n",
        znode_harness::version(),
        model.unwrap_or(std::env::consts::ARCH),
        lab.millis,
        if lab.quick { " **A quick run, on small trees: these figures mean nothing.**" } else { "" },
    )
}

pub fn details(outcome: &Outcome) -> String {
    let mut text = format!("## {}\n\n{}.\n\n", outcome.row.name, outcome.row.about);
    text += &table(
        &[
            "Client",
            "Runtime",
            "Calls/s",
            "Range",
            "Seconds",
            "CPU µs/call",
            "Server µs/call",
            "p99 ms",
            "Peak MB",
        ],
        2,
    );
    for entry in &outcome.entries {
        let range = match sorted(entry, RATE)[..] {
            [] => "**failed**".to_owned(),
            [_] => "one round".to_owned(),
            [low, .., high] => format!("{} to {}", number(Some(low)), number(Some(high))),
        };
        let measures =
            [RATE, |sample| sample.seconds, CPU_US, SERVER_US, |sample| sample.p99_seconds * 1e3, PEAK_MB];
        let [rate, seconds, cpu, server, p99, peak] = measures.map(|measure| number(median(entry, measure)));
        text +=
            &line(&[entry.label.name, runtime(entry), &rate, &range, &seconds, &cpu, &server, &p99, &peak]);
    }
    text
}

/// Our figure over that of the rival for which the ratio is least in our favour, and that rival's name.
fn ratio(
    outcome: &Outcome,
    ours: &Entry,
    role: Role,
    measure: Measure,
    more_is_better: bool,
) -> Option<(f64, &'static str)> {
    let rivals = outcome.entries.iter().filter(|entry| {
        entry.label.role == role
            && entry.label.runtime.is_none_or(|runtime| Some(runtime) == ours.label.runtime)
    });
    let ratios = rivals.filter_map(|rival| {
        Some((
            median(ours, measure)? / median(rival, measure).filter(|theirs| *theirs > 0.0)?,
            rival.label.name,
        ))
    });
    ratios.min_by(|a, b| if more_is_better { a.0.total_cmp(&b.0) } else { b.0.total_cmp(&a.0) })
}

/// Whether our entry has met the target, in words. `None` if the target is another's.
fn verdict(outcome: &Outcome, ours: &Entry, target: Target) -> Option<String> {
    let against = |role, measure, more_is_better| {
        ratio(outcome, ours, role, measure, more_is_better).map(|(got, _)| got)
    };
    let at_least =
        |least: f64, what: &str, got: Option<f64>| (least, what.to_owned(), got, got.map(|got| got >= least));
    let at_most =
        |most: f64, what: &str, got: Option<f64>| (most, what.to_owned(), got, got.map(|got| got <= most));
    let (bound, what, got, met) = match target {
        Target::For(name, target) => {
            return verdict(outcome, ours, *target).filter(|_| ours.label.name == name);
        }
        Target::Speed(least) => at_least(least, "throughput", against(Role::Peer, RATE, true)),
        Target::SpeedOver(name, least) => {
            let peer = outcome.entries.iter().find(|entry| entry.label.name == name);
            at_least(least, name, peer.and_then(|peer| Some(median(ours, RATE)? / median(peer, RATE)?)))
        }
        Target::Cpu(most) => at_most(most, "CPU", against(Role::Peer, CPU_US, false)),
        Target::ServerCpu(most) => at_most(most, "server CPU", against(Role::Peer, SERVER_US, false)),
        Target::TimeOfBare(most) => {
            at_most(most, "the bare loop's time", against(Role::Bare, RATE, true).map(f64::recip))
        }
    };
    let met = met.map_or("not measured", |met| if met { "met" } else { "**missed**" });
    Some(format!("{}× {what}: {met} ({})", (bound * 100.0).round() / 100.0, number(got)))
}

pub fn summary(outcomes: &[Outcome]) -> String {
    let mut text =
        "## Summary\n\nEach ratio is ours over the peer that is best at that measure.\n\n".to_owned();
    text += &table(&["Row", "Ours", "Runtime", "Target", "Throughput", "CPU per call"], 4);
    for outcome in outcomes {
        for ours in outcome.entries.iter().filter(|entry| entry.label.role == Role::Ours) {
            let targets = outcome.row.targets.iter().filter_map(|target| verdict(outcome, ours, *target));
            let targets = Vec::from_iter(targets).join("; ");
            let ratios = [
                ratio(outcome, ours, Role::Peer, RATE, true),
                ratio(outcome, ours, Role::Peer, CPU_US, false),
            ];
            let [speed, cpu] = ratios.map(|ratio| match ratio {
                Some((ratio, rival)) => format!("{}× {rival}", number(Some(ratio))),
                None => number(None),
            });
            text += &line(&[outcome.row.name, ours.label.name, runtime(ours), &targets, &speed, &cpu]);
        }
    }
    text
}
