//! The schemas that an adapter derives from a tool's model.

use argwall::{Guard, Options, Policy};

const TOOLS: &str = r#"[{"name": "t",
  "x-argwall": {"model": true, "outputSchema": true, "inputSchema": {"type": "object", "properties": {
    "at": {"type": "string", "pattern": "T", "x-argwall-format": "date-time"},
    "name": {"type": "string", "pattern": "^\\w+$", "x-argwall-regex": "rust"},
    "code": {"type": "string", "pattern": "^[a-z]+$", "x-argwall-flags": "i"}}}},
  "inputSchema": {"type": "object", "properties": {
    "at": {"type": "string", "format": "date-time"},
    "name": {"type": "string", "pattern": "^\\w+$", "x-argwall-regex": "rust"}}}}]"#;

fn guard(adapter_schemas: bool) -> Guard {
    let policy = Policy::from_toml("tools.t.confirm = true", None, None).unwrap();
    let options = Options { adapter_schemas, ..Options::default() };
    Guard::builder().policy(policy).options(options).build(TOOLS).unwrap()
}

#[test]
fn they_are_checked_and_never_listed() {
    let guard = guard(true);
    let call = r#"{"at": "2027-01-05T10:00:00", "name": "José", "code": "AB", "confirm": true}"#;
    assert!(guard.is_valid("t", call));
    let verdict = guard.check("t", r#"{"code": "1", "confirm": true}"#);
    assert!(verdict.message().contains("matching ^[a-z]+$ in any letter case"));
    let verdict = guard.check("t", r#"{"at": "soon", "confirm": true}"#);
    assert!(verdict.message().contains(r#"such as "2026-01-31T09:30:00Z"; received"#));
    let tool = &guard.tools()[0];
    assert!(tool.has_model);
    assert!(tool.listed.contains("date-time") && tool.listed.contains("confirm"));
    assert!(!tool.listed.contains("x-argwall\"") && !tool.listed.contains("code"));
}

#[test]
fn a_server_cannot_supply_them() {
    let guard = guard(false);
    assert!(!guard.tools()[0].has_model);
    assert!(guard.is_valid("t", r#"{"name": "Jose", "confirm": true}"#));
    assert!(!guard.is_valid("t", r#"{"name": "José", "confirm": true}"#));
    assert!(!guard.is_valid("t", r#"{"at": "2027-01-05T10:00:00", "confirm": true}"#));
}
