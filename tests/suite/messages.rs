//! Pins the wording of refusals, and the arguments that are forwarded.

use std::borrow::Cow;
use std::fmt::Write;
use std::{env, fs};

use argwall::{Call, Guard, Options, Policy};
use argwall_tests::{document, guard, invariants, snapshot_calls, snapshot_path};

fn reply(schema: &str, policy: &str, call: &str) -> String {
    let guard = guard(schema, policy);
    // A call that loses an added field or needs a record cannot be checked by every path.
    let verdict = if policy.contains("confirm") || policy.contains("lookups") {
        let record = document(r#"{"status":"closed"}"#);
        guard.check_with(Call::new("t", call), |_, id| match id.as_str() {
            Some("down") => Err("the database is down"),
            id => Ok((id == Some("known")).then(|| Cow::Owned(record.clone()))),
        })
    } else {
        invariants::check(&guard, call.as_bytes())
    };
    verdict
        .arguments()
        .map_or(verdict.message().into(), |text| format!("ok {}", String::from_utf8_lossy(&text)))
}

#[test]
fn replies_match_their_snapshots() {
    let path = snapshot_path();
    let pinned = fs::read_to_string(&path).unwrap();
    let (mut found, mut calls) = (String::new(), snapshot_calls().into_iter());
    for line in pinned.lines().filter(|line| !line.starts_with("    ")) {
        writeln!(found, "{line}").unwrap();
        if let Some((schema, policy, call)) =
            calls.by_ref().take(line.starts_with("call ").into()).next()
        {
            reply(&schema, &policy, &call)
                .lines()
                .for_each(|line| writeln!(found, "    {line}").unwrap());
        }
    }
    if env::var_os("ARGWALL_BLESS").is_some() {
        return fs::write(path, found).unwrap();
    }
    found.lines().zip(pinned.lines()).for_each(|(found, pinned)| assert_eq!(found, pinned));
    assert_eq!(found.lines().count(), pinned.lines().count());
}

#[test]
fn a_compact_image_says_the_same() {
    let mut saved = 0;
    for (schema, policy, call) in snapshot_calls() {
        let policy = Policy::from_toml(&policy, None, None).unwrap();
        let builder = Guard::builder().lookups(policy.lookup_names()).policy(policy);
        let [whole, compact] = [false, true].map(|compact| {
            let builder = builder.clone().options(Options { compact, ..Options::default() });
            builder.build(format!(r#"[{{"name":"t","inputSchema":{schema}}}]"#)).unwrap()
        });
        assert_eq!(whole.check("t", &call).message(), compact.check("t", &call).message());
        saved += whole.image_bytes().len() - compact.image_bytes().len();
    }
    assert!(saved > 0);
}

#[test]
fn a_guard_says_the_same_of_an_empty_string_on_every_path() {
    let schema =
        r#"{"properties": {"a": {"type": "string"}, "b": {"type": "string"}}, "required": ["a"]}"#;
    let guard =
        guard(schema, "tools.t.fields = { a.safe_as = 'shell-word', b.safe_as = 'shell-word' }");
    let verdict = invariants::check(&guard, br#"{"a": "", "b": ""}"#);
    assert_eq!(verdict.message().matches("omit it").count(), 1);
}

#[test]
fn another_validators_message_loses_the_credentials_inside_a_string() {
    let arguments = br#"{"dsn": "Server=db;Password=hunter2", "url": "redis://ada:marlin99@db/0", "n": "seven"}"#;
    let text = "cannot use Server=db;Password=hunter2 or redis://ada:marlin99@db/0 seven times";
    assert_eq!(
        argwall::server::refusal::hide_secrets(None, "t", arguments, text),
        "cannot use Server=db;Password=*** or redis://***@db/0 seven times"
    );
}
