//! The default step budget follows the policy's own bound.

use std::borrow::Cow;
use std::convert::Infallible;

use argwall::{Call, Guard, Kind, Limits, Policy};
use serde_json::json;

use crate::rules_support::document;

const TOOLS: &str = r#"[{"name": "t", "inputSchema": {"type": "object", "properties": {
    "text": {"type": "string"}, "ns": {"type": "array", "items": {"type": "integer"}},
    "paths": {"type": "array", "items": {"type": "string"}}}}}]"#;

fn guard(policy: &str) -> Guard {
    let policy = Policy::from_toml(policy, None, None).unwrap();
    Guard::builder().lookups(policy.lookup_names()).policy(policy).build(TOOLS).unwrap()
}

fn kind(guard: &Guard, arguments: &serde_json::Value) -> Option<Kind> {
    guard.check("t", &arguments.to_string()).kind()
}

#[test]
fn many_rules_over_a_long_text_pass_unless_the_budget_is_fixed() {
    let rule = |n| format!("[[tools.t.rules]]\ncheck = \"!args.text.contains('word{n}')\"\n");
    let (rules, text) = ((10..70).map(rule).collect::<String>(), "plain words ".repeat(9000));
    assert_eq!(kind(&guard(&rules), &json!({"text": text})), None);
    assert_eq!(
        kind(&guard(&rules), &json!({"text": text.clone() + "word69"})),
        Some(Kind::Invalid)
    );
    let (growing, call) = (guard(&rules), json!({"text": text}).to_string());
    let steps = growing.check("t", &call).core().unwrap().steps();
    assert!(steps > Limits::DEFAULT.steps_for(call.len()), "{steps}");
    assert!(steps <= growing.tools()[0].cost.steps(call.len()).0, "{steps}");
    let fixed = guard(&format!("limits.steps = 3000000\n{rules}"));
    assert_eq!(kind(&fixed, &json!({"text": text})), Some(Kind::Limit));
}

#[test]
fn thousands_of_guarded_paths_pass_and_lend_no_steps_to_a_rule() {
    let guard = guard(
        "[tools.t]
         fields.paths.path = { roots = ['.'] }
         rules = [{ check = 'args.ns.all(a, args.ns.all(b, a == b))' }]",
    );
    let paths: Vec<_> = (0..5000).map(|n| format!("a/b/{n}")).collect();
    assert_eq!(kind(&guard, &json!({"paths": paths, "ns": [1]})), None);
    assert_eq!(kind(&guard, &json!({"paths": ["a"], "ns": vec![1; 3000]})), Some(Kind::Limit));
}

#[test]
fn a_large_record_earns_its_own_steps() {
    let guard = guard(
        "[tools.t]
         lookups.page = { by = 'text', visible = \"!page.body.contains('private')\" }
         rules = [{ check = \"!page.body.contains('locked')\" }]",
    );
    let page = document(&json!({"body": "words ".repeat(200_000)}).to_string());
    let found = |_: &str, _: argwall::Value<'_>| Ok::<_, Infallible>(Some(Cow::Borrowed(&page)));
    assert_eq!(guard.check_with(Call::new("t", r#"{"text": "a"}"#), found).kind(), None);
}
