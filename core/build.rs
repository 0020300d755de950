//! Names the conditions under which `json/blocks` is built, and the evaluator is left out.

use std::env;

fn main() {
    let setting = |name: &str| env::var(format!("CARGO_{name}")).unwrap_or_default();
    let has = |feature: &str| setting("CFG_TARGET_FEATURE").split(',').any(|it| it == feature);
    let has_vectors = match setting("CFG_TARGET_ARCH").as_str() {
        "x86_64" => has("sse2"),
        "aarch64" => has("neon") && setting("CFG_TARGET_ENDIAN") == "little",
        _ => false,
    };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(has_blocks, decoder_only)");
    let is_on = |feature: &str| !setting(&format!("FEATURE_{feature}")).is_empty();
    if is_on("DEVICE") && !is_on("EVALUATOR") && !is_on("FAST") {
        println!("cargo::rustc-cfg=decoder_only");
    }
    if has_vectors && is_on("FAST") {
        println!("cargo::rustc-cfg=has_blocks");
    }
}
