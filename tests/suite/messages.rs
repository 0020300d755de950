//! Pins the wording of refusals, and the arguments that are forwarded.

use std::fmt::Write;
use std::{env, fs};

use argwall_tests::{guard, invariants, project_root};

#[test]
fn replies_match_their_snapshots() {
    let path = project_root().join("tests/snapshots/messages.txt");
    let pinned = fs::read_to_string(&path).unwrap();
    let (mut found, mut schema, mut policy) = (String::new(), "", "");
    for line in pinned.lines().filter(|line| !line.starts_with("    ")) {
        writeln!(found, "{line}").unwrap();
        match line.split_once(' ') {
            Some(("schema", text)) => (schema, policy) = (text, ""),
            Some(("policy", text)) => policy = text,
            Some(("call", text)) => {
                let guard = guard(schema, policy);
                // A call that loses its confirmation on the way cannot be checked a second time.
                let verdict = if policy.contains("confirm") {
                    guard.check("t", text)
                } else {
                    invariants::check(&guard, text.as_bytes())
                };
                let forwarded = verdict
                    .arguments()
                    .map(|text| format!("ok {}", String::from_utf8_lossy(&text)));
                forwarded
                    .as_deref()
                    .unwrap_or(verdict.message())
                    .lines()
                    .for_each(|line| writeln!(found, "    {line}").unwrap());
            }
            _ => {}
        }
    }
    if env::var_os("ARGWALL_BLESS").is_some() {
        return fs::write(path, found).unwrap();
    }
    found.lines().zip(pinned.lines()).for_each(|(found, pinned)| assert_eq!(found, pinned));
    assert_eq!(found.lines().count(), pinned.lines().count());
}
