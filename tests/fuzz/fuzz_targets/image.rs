//! Good images with bytes changed and the checksum mended, loaded and then run.

#![no_main]

use std::sync::LazyLock;

use argwall::{Guard, Policy};
use argwall_core::image::layout::UNCHECKED_BYTES;
use argwall_tests::{invariants, snapshot_calls};

/// Each image, with a call that suits it.
static SEEDS: LazyLock<Vec<(Vec<u8>, String)>> = LazyLock::new(|| {
    let image = |schema: &str, policy: &str| {
        let builder = Guard::builder()
            .policy(Policy::from_toml(policy, None, None).unwrap())
            .lookups(["record"]);
        builder
            .build(format!(r#"[{{"name":"t","inputSchema":{schema}}}]"#))
            .unwrap()
            .image_bytes()
            .to_vec()
    };
    snapshot_calls()
        .into_iter()
        .map(|(schema, policy, call)| (image(&schema, &policy), call))
        .collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [seed, changes @ ..] = bytes else { return };
    let (mut image, call) = SEEDS[usize::from(*seed) % SEEDS.len()].clone();
    for &[low, high, byte] in changes.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % (image.len() - UNCHECKED_BYTES);
        image[UNCHECKED_BYTES + at] = byte;
    }
    invariants::survives_forgery(image, call.as_bytes());
});
