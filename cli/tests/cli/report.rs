//! `argwall report`.

use std::sync::mpsc;

use argwall::{Call, Gate, Guard, Level, Policy, local_caller};
use serde_json::json;

use crate::support::{Scratch, run};

const TOOLS: &str = r#"[{"name": "pay.out", "inputSchema": {"type": "object", "properties": {
    "cents": {"type": "integer", "minimum": 1}, "day": {"format": "date"},
    "lines": {"items": {"type": "object", "properties": {"sku": {}}}}}}}]"#;

/// The lines that a gate logs for these calls.
fn log(policy: &str, calls: &[&str]) -> Vec<String> {
    let (sender, lines) = mpsc::channel();
    let gate =
        Gate::builder(Guard::builder().policy(Policy::from_toml(policy, None, None).unwrap()))
            .on_event(Level::Info, move |event| drop(sender.send(event.to_json())));
    let (gate, caller) = (gate.build().unwrap(), local_caller());
    gate.set_tools(TOOLS).unwrap();
    for arguments in calls {
        let permit = gate.admit(Call::new("pay.out", arguments).by(&caller));
        drop(permit.map(|permit| permit.finish(argwall::Ending::Result(b"{}"))));
    }
    lines.try_iter().collect()
}

#[test]
fn the_manual_shows_the_table_of_two_logs() {
    let rule =
        "tools.'pay.out'.rules = [{ check = 'args.cents < 9', name = 'small', field = 'cents' }]";
    let [extra, later] = [r#"[{"colour": 1}]"#, r#"[{}, {"colour": 1}]"#]
        .map(|lines| format!(r#"{{"cents": 1, "lines": {lines}}}"#));
    let observed =
        log(&format!("mode = 'observe'\n{rule}"), &[&extra, &later, &later, r#"{"cents": 9}"#]);
    let enforced = log(rule, &[r#"{"cents": 9}"#, r#"{"cents": 1}"#]);
    let scratch = Scratch::new();
    let file = scratch.file("a.log", format!("\u{feff}{}\r\n\r\n", observed.join("\r\n")));
    let ran = run(&[&["report", &file, "-"]], enforced.join("\n"));
    ran.gives(0, &["5 events: 1 refused, 4 that would have been."]);
    assert!(include_str!("../../../docs/cli.md").contains(&ran.out), "{}", ran.out);
}

#[test]
fn each_suggested_line_allows_its_calls() {
    for (setting, arguments) in [
        ("", r#"{"extra": 1}"#),
        ("", r#"{"lines": [{"extra": 1}]}"#),
        ("", r#"{"cents": "5"}"#),
        ("", r#"{"day": "soon"}"#),
        ("", r#"{"cents": 0}"#),
        ("confirm = true", "{}"),
        ("approval = true", "{}"),
        ("allow = false", "{}"),
        ("scopes = ['a']", "{}"),
        ("rate = '1/h'", "{}"),
    ] {
        let lines = log(&format!("[tools.'pay.out']\n{setting}"), &[arguments; 2]);
        let allow = run(&[&["report", "--json", "-"]], lines.join("\n")).json()[0]["allow"].take();
        let policy =
            format!("{}\n{}", allow["in"].as_str().unwrap(), allow["line"].as_str().unwrap());
        let after = log(&policy, &[arguments; 2]);
        assert!(after.iter().all(|line| line.contains(r#""audited":true"#)), "{policy}: {after:?}");
        assert_eq!(after.is_empty(), !policy.contains("audit"), "{policy}");
    }
}

#[test]
fn events_are_found_inside_other_loggers_lines() {
    let event = log("", &["{\"\u{202e}x\": 1}"]).remove(0);
    let parsed: serde_json::Value = serde_json::from_str(&event).unwrap();
    let lines = [
        format!("2027-01-01 WARNING:argwall:{event}"),
        format!("WARN span{{id=1}}: argwall: kind=\"invalid\" json={event} detail=\"x\""),
        json!({"log": format!("argwall: {event}\n"), "stream": "stderr"}).to_string(),
        json!({"level": 40, "argwall": parsed}).to_string(),
        r#"{"kind": "invalid", "message": "another program's"}"#.into(),
        event[..event.len() - 2].into(),
    ];
    let ran = run(&[&["report", "-"]], [lines.join("\n").as_bytes(), b"\n\xff\xfe"].concat());
    assert!(!ran.gives(0, &["4 events: 4 refused", "line 6"]).out.contains('\u{202e}'));
    let exported = json!({"entries": [{"text": event}, parsed]}).to_string();
    let after_a_crash = format!("{}{event}\n{event}", &event[..20]);
    for two in [format!("{event}\r{event}\r"), exported, after_a_crash] {
        run(&[&["report", "-"]], two).gives(0, &["2 events"]);
    }
    run(&[&["report", "-"]], "plain text").gives(0, &["0 events", "no line holds"]);
    run(&[&["report", "absent.log"]], "").gives(2, &["absent.log"]);
}
