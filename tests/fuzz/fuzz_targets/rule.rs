//! Any text as a rule: it is refused at set-up, or runs within its stated bounds.

#![no_main]

use argwall::{Guard, Policy};
use argwall_tests::invariants;
use serde_json::json;

const TOOLS: &str = r#"[{"name":"t","inputSchema":{"properties":{"i":{"type":"integer"},"d":{"type":"number"},
    "s":{"type":"string"},"l":{"type":"array","items":{"type":"integer"}},"o":{"type":"object"},"a":{}}}}]"#;
const CALLS: [&str; 3] = [
    r#"{"i":3,"d":2.5,"s":"2026-01-31T09:30:00Z","l":[1,2,9223372036854775807],"o":{"k":[null,"12h"]},"a":1e400}"#,
    r#"{"i":"x","l":[],"a":{"a":true}}"#,
    "{}",
];

libfuzzer_sys::fuzz_target!(|rule: &str| {
    let policy = json!({"tools": {"t": {"rules": [{"check": rule}]}}}).to_string();
    match Policy::from_json(&policy, None, None)
        .and_then(|policy| Guard::builder().policy(policy).build(TOOLS))
    {
        // The evaluator alone has no clock, so the paths would differ.
        Ok(guard) if rule.contains("now") => {
            CALLS.iter().for_each(|call| drop(guard.check("t", call)))
        }
        Ok(guard) => CALLS.iter().for_each(|call| drop(invariants::check(&guard, call.as_bytes()))),
        Err(error) => drop(error.to_string()),
    }
});
