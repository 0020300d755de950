//! Any text as a policy for the billing example: it is refused at set-up, or checks that example's calls.

#![no_main]

use std::sync::LazyLock;

use argwall::{Guard, Policy};
use serde_json::Value;

const TOOLS: &str = include_str!("../../../examples/billing/tools.json");

/// One call to each tool.
static CALLS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let lines = include_str!("../../../examples/billing/calls.jsonl").lines();
    let calls = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let named = |call: Value| Some((call["name"].as_str()?.into(), call["arguments"].to_string()));
    let mut calls: Vec<(String, String)> = calls.filter_map(named).collect();
    calls.dedup_by(|a, b| a.0 == b.0);
    assert!(!calls.is_empty());
    calls
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let built = Policy::from_toml(text, None, None).and_then(|policy| {
        Guard::builder().lookups(policy.lookup_names()).policy(policy).build(TOOLS)
    });
    let guard = match built {
        Ok(guard) => guard,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    for (name, arguments) in &*CALLS {
        let verdict = guard.check(name, arguments);
        match verdict.arguments() {
            Some(forwarded) => assert!(serde_json::from_slice::<Value>(&forwarded).is_ok()),
            None => assert!(!verdict.message().is_empty()),
        }
    }
});
