//! A gate's counters, as dicts.

use pyo3::prelude::*;

#[derive(IntoPyObject)]
pub struct Counter {
    tool: Option<String>,
    kind: &'static str,
    audited: bool,
    observed: bool,
    count: u64,
}

pub fn of(gate: &argwall::Gate) -> Vec<Counter> {
    let convert = |argwall::Counter { tool, decision, audited, observed, count }| Counter {
        tool,
        kind: decision.name(),
        audited,
        observed,
        count,
    };
    gate.counters().into_iter().map(convert).collect()
}
