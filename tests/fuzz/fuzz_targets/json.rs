//! The parser beside serde_json, and the one-pass check beside the parser.

#![no_main]

use std::sync::LazyLock;

use argwall::Guard;
use argwall_tests::{guard, invariants};

const SCHEMA: &str = r#"{"additionalProperties":true,"properties":{"n":{"type":"integer","minimum":-7,"multipleOf":3},
    "x":{"maximum":1.5e3},"s":{"maxLength":3},"u":{"type":"array","uniqueItems":true},"o":{"type":"object"}}}"#;
static GUARD: LazyLock<Guard> = LazyLock::new(|| guard(SCHEMA, ""));

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    invariants::parses_like_serde_json(text);
    _ = invariants::check(&GUARD, text);
});
