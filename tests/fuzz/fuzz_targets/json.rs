//! The parser beside serde_json, and the one-pass check beside the parser.

#![no_main]

use std::sync::LazyLock;

use argwall::Guard;
use argwall_tests::{guard, invariants};

const SCHEMA: &str = r#"{"additionalProperties":true,"properties":{"n":{"type":"integer","minimum":-7,"multipleOf":3},
    "x":{"maximum":1.5e3},"s":{"maxLength":3},"u":{"type":"array","uniqueItems":true},"o":{"type":"object"}}}"#;
/// Its calls start in the shallow scan.
const SHALLOW: &str = r#"{"properties":{"n":{"type":"integer","minimum":-7},"x":{"type":"number","maximum":1.5e3},
    "s":{"type":"string","minLength":2,"maxLength":40},"u":{"enum":["a",null]},"o":{"type":"string","pattern":"^a.$"},
    "l":{"type":"array","items":{"type":"integer"},"maxItems":3},"d":{"type":"object"}}}"#;
static GUARDS: LazyLock<[Guard; 2]> = LazyLock::new(|| [SCHEMA, SHALLOW].map(|it| guard(it, "")));

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    invariants::parses_like_serde_json(text);
    GUARDS.iter().for_each(|guard| _ = invariants::check(guard, text));
});
