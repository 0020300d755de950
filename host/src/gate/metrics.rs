//! Counts calls and their durations, and writes them in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use argwall_compiler::sort;
use argwall_core::admit::{Decision, Mode};

use super::Gate;

/// The upper bounds of the latency buckets, in microseconds. One more bucket has no bound.
const BOUNDS: [u64; 14] = [
    10, 100, 1000, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000,
    10_000_000, 60_000_000,
];

/// How many calls to one tool came to one end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The tool. All names that are not a tool's share `None`.
    pub tool: Option<String>,
    /// The end.
    pub decision: Decision,
    /// Whether these are faults that audit mode let pass. Each such call is also counted by its end.
    pub audited: bool,
    /// Whether these are what observe mode only logged. The same holds.
    pub observed: bool,
    /// How many.
    pub count: u64,
}

/// What is counted of one tool.
#[derive(Clone, Default)]
pub(super) struct ToolCounts {
    /// By decision, and by the mode that let the call through; `Enforce` for the call's own end.
    counts: Vec<((Decision, Mode), u64)>,
    buckets: [u64; BOUNDS.len() + 1],
    total_time: Duration,
}

/// By tool. All names that are not a tool's share `None`.
pub(super) type Tallies = BTreeMap<Option<String>, ToolCounts>;

impl ToolCounts {
    #[inline]
    pub(super) fn count(&mut self, end: (Decision, Mode), times: u64) {
        match self.counts.iter_mut().find(|(other, _)| *other == end) {
            Some((_, count)) => *count += times,
            None => self.counts.push((end, times)),
        }
    }

    #[inline]
    pub(super) fn time(&mut self, duration: Duration) {
        let bucket = BOUNDS.iter().position(|bound| duration <= Duration::from_micros(*bound));
        self.buckets[bucket.unwrap_or(BOUNDS.len())] += 1;
        self.total_time = self.total_time.saturating_add(duration);
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.counts.iter().for_each(|(end, count)| self.count(*end, *count));
        sort::by(&mut self.counts, Ord::cmp);
        self.buckets.iter_mut().zip(other.buckets).for_each(|(sum, count)| *sum += count);
        self.total_time = self.total_time.saturating_add(other.total_time);
    }
}

pub(super) fn counters(tallies: Tallies) -> Vec<Counter> {
    let of_tool = |(tool, tally): (Option<String>, ToolCounts)| {
        tally.counts.into_iter().map(move |((decision, mode), count)| {
            let (audited, observed) = (mode == Mode::Audit, mode == Mode::Observe);
            Counter { tool: tool.clone(), decision, audited, observed, count }
        })
    };
    tallies.into_iter().flat_map(of_tool).collect()
}

/// The counters and latencies of several gates together, in Prometheus's text format.
pub fn metrics<'a>(gates: impl IntoIterator<Item = &'a Gate>) -> String {
    let mut tallies = BTreeMap::<String, ToolCounts>::new();
    for (tool, tally) in gates.into_iter().flat_map(|gate| gate.0.shards.tallies()) {
        let label = tool.unwrap_or_default().replace('\\', r"\\").replace('"', "\\\"");
        tallies.entry(label.replace('\n', r"\n")).or_default().add(&tally);
    }
    let mut text = String::new();
    for (name, mode, help) in [
        ("calls", Mode::Enforce, "Calls, by how they ended."),
        ("audited", Mode::Audit, "Refusals that audit mode let through."),
        ("observed", Mode::Observe, "What enforce mode would have done to observed calls."),
    ] {
        _ = writeln!(
            text,
            "# HELP argwall_{name}_total {help}\n# TYPE argwall_{name}_total counter"
        );
        for (tool, tally) in &tallies {
            for ((decision, _), count) in tally.counts.iter().filter(|(end, _)| end.1 == mode) {
                let kind = decision.name();
                _ = writeln!(
                    text,
                    r#"argwall_{name}_total{{tool="{tool}",kind="{kind}"}} {count}"#
                );
            }
        }
    }
    let (name, help) = ("argwall_call_duration_seconds", "From a call's arrival to its end.");
    _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} histogram");
    for (tool, tally) in &tallies {
        let bounds = BOUNDS.iter().map(|bound| (*bound as f64 / 1e6).to_string());
        let mut count = 0;
        for (bound, bucket) in bounds.chain(["+Inf".into()]).zip(tally.buckets) {
            count += bucket;
            _ = writeln!(text, r#"{name}_bucket{{tool="{tool}",le="{bound}"}} {count}"#);
        }
        _ = writeln!(text, r#"{name}_sum{{tool="{tool}"}} {}"#, tally.total_time.as_secs_f64());
        _ = writeln!(text, r#"{name}_count{{tool="{tool}"}} {count}"#);
    }
    text
}
