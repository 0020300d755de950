//! What the tests and benchmarks share.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The root of the checkout.
pub fn project_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A folder of outside data under `$ARGWALL_DATA` (by default `../shared`).
///
/// When it is absent the calling test is reported as skipped, or fails if `CI` is set.
pub fn outside_data(folder: &str) -> Option<PathBuf> {
    let base = env::var_os("ARGWALL_DATA").unwrap_or_else(|| "../shared".into());
    let path = project_root().join(base).join(folder);
    if path.is_dir() {
        return Some(path);
    }
    assert!(env::var_os("CI").is_none(), "{} is missing; set ARGWALL_DATA", path.display());
    let thread = std::thread::current();
    // Not `eprintln!`, which the test harness hides for a test that passes.
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {}: no {folder} under ARGWALL_DATA",
        thread.name().unwrap_or("a test")
    );
    None
}
