//! The figures of a run.

use std::time::Duration;

use hdrhistogram::Histogram;
use indicatif::HumanCount;
use serde::Serialize;
use znode_client::Stats;

use crate::ui::Text;
use crate::ui::table::Table;

#[derive(Serialize)]
pub(super) struct Report {
    seconds: f64,
    /// Those that succeeded.
    calls: u64,
    calls_per_second: f64,
    pub errors: u64,
    /// What the server got.
    requests: u64,
    requests_per_second: f64,
    /// Calls that shared a request.
    merged_reads: u64,
    operations: Vec<Operation>,
}

#[derive(Serialize)]
struct Operation {
    name: &'static str,
    calls: u64,
    calls_per_second: f64,
    p50_ms: f64,
    p90_ms: f64,
    p99_ms: f64,
    p999_ms: f64,
    max_ms: f64,
}

impl Report {
    pub fn new<'a>(
        time: Duration,
        latencies: impl Iterator<Item = (&'static str, &'a Histogram<u64>)>,
        errors: u64,
        [before, after]: [Stats; 2],
    ) -> Report {
        let seconds = time.as_secs_f64();
        let rate = |count: u64| (count as f64 / seconds).round();
        let operation = |(name, micros): (_, &Histogram<u64>)| {
            let [p50_ms, p90_ms, p99_ms, p999_ms, max_ms] =
                [0.5, 0.9, 0.99, 0.999, 1.0].map(|share| micros.value_at_quantile(share) as f64 / 1000.0);
            let calls = micros.len();
            Operation { name, calls, calls_per_second: rate(calls), p50_ms, p90_ms, p99_ms, p999_ms, max_ms }
        };
        let operations: Vec<_> = latencies.filter(|(_, micros)| !micros.is_empty()).map(operation).collect();
        let calls = operations.iter().map(|operation| operation.calls).sum();
        let requests = after.requests - before.requests;
        Report {
            seconds,
            calls,
            calls_per_second: rate(calls),
            errors,
            requests,
            requests_per_second: rate(requests),
            merged_reads: after.merged_reads - before.merged_reads,
            operations,
        }
    }

    pub fn print(&self, text: &mut Text<'_>) {
        let whole = |number: f64| HumanCount(number as u64).to_string();
        let titles = ["call", ">count", ">a second", ">p50 ms", ">p90 ms", ">p99 ms", ">p99.9 ms", ">max ms"];
        let mut table = Table::new(&titles);
        for row in &self.operations {
            let latencies =
                [row.p50_ms, row.p90_ms, row.p99_ms, row.p999_ms, row.max_ms].map(|ms| format!("{ms:.2}"));
            let counts = [row.name.to_owned(), whole(row.calls as f64), whole(row.calls_per_second)];
            table.row(counts.into_iter().chain(latencies));
        }
        table.write(text);
        let (calls, rate) = (HumanCount(self.calls), whole(self.calls_per_second));
        text.line(format_args!("\n{calls} calls in {:.1} s: {rate} a second", self.seconds));
        let (requests, rate) = (HumanCount(self.requests), whole(self.requests_per_second));
        text.push(format_args!("{requests} requests reached the server: {rate} a second"));
        if self.merged_reads > 0 {
            text.push(format_args!(", as {} reads were merged", HumanCount(self.merged_reads)));
        }
        text.line("");
    }
}
