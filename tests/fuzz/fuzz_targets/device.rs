//! Decodes generated calls, and then any bytes, beside the evaluator.

#![no_main]

use argwall_tests::device::Pair;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut for_tool, calls) = bytes.split_at(bytes.len() / 2);
    let Some(pair) = Pair::random(&mut for_tool) else { return };
    let mut for_calls = calls;
    while !for_calls.is_empty() {
        pair.compare(&pair.call(&mut for_calls));
    }
    pair.compare(calls);
});
