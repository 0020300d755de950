//! Names the condition under which `json/blocks.rs` is built.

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
    println!("cargo::rustc-check-cfg=cfg(has_blocks)");
    if has_vectors && !setting("FEATURE_FAST").is_empty() {
        println!("cargo::rustc-cfg=has_blocks");
    }
}
