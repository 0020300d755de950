//! Real tools from 25 servers, and calls to them with known verdicts.

use argwall::{Document, Guard, Kind, Policy};
use argwall_compiler::document::to_text;
use argwall_tests::{corpus, pointer, reference};

fn text<'a>(call: &'a Document, key: &str) -> &'a str {
    call.root().get(key).unwrap().as_str().unwrap()
}

/// Calls `check` with each call's guard, line, arguments and recorded verdict.
fn each_call(standard: bool, mut check: impl FnMut(&Guard, &Document, &str, bool)) {
    let Some(servers) = corpus() else { return };
    let mut policy = Policy::default();
    policy.set_standard(standard);
    let (mut tools, mut calls) = (0, 0);
    for server in servers {
        let guard = Guard::builder().policy(policy.clone()).build(&server.tools).unwrap();
        for call in &server.calls {
            let is_valid = call.root().get("valid").unwrap().as_bool().unwrap();
            check(&guard, call, &to_text(call.root().get("arguments").unwrap()), is_valid);
        }
        (tools, calls) = (tools + guard.tools().len(), calls + server.calls.len());
    }
    assert_eq!((tools, calls), (1_706, 10_821));
}

#[test]
fn standard_mode_gives_the_recorded_verdicts() {
    each_call(true, |guard, call, arguments, is_valid| {
        let (name, place) = (text(call, "name"), text(call, "pointer"));
        let verdict = guard.check(name, arguments);
        assert_eq!(verdict.kind(), (!is_valid).then_some(Kind::Invalid), "{name} {arguments}");
        assert_eq!(guard.is_valid(name, arguments), is_valid, "{name} {arguments}");
        let is_at_place = |path: String| path == place || path.starts_with(&format!("{place}/"));
        assert!(
            is_valid || verdict.problems().map(|problem| pointer(&problem)).any(is_at_place),
            "{place}: {verdict:?}"
        );
    });
}

#[test]
fn defaults_repair_containers_and_refuse_the_rest() {
    each_call(false, |guard, call, arguments, is_valid| {
        let (name, mutation) = (text(call, "name"), text(call, "mutation"));
        let verdict = guard.check(name, arguments);
        let is_text =
            mutation.ends_with("stringified_array") || mutation.ends_with("stringified_object");
        let passes = is_valid || is_text || mutation == "null_for_nullable";
        assert_eq!(
            verdict.kind(),
            (!passes).then_some(Kind::Invalid),
            "{name} {arguments}: {verdict:?}"
        );
        assert_eq!(guard.is_valid(name, arguments), passes, "{name} {arguments}");
        if let Some(forwarded) = verdict.arguments() {
            assert_eq!(*forwarded != *arguments.as_bytes(), is_text, "{name} {arguments}");
            let again = guard.check(name, &forwarded);
            assert!(again.is_ok() && again.is_unchanged(), "{name} {arguments}");
        }
    });
}

#[test]
fn the_evaluator_agrees_with_the_one_pass_check_within_its_bound() {
    let (mut valid, mut in_one_pass) = (0, 0);
    each_call(false, |guard, call, arguments, is_valid| {
        let name = text(call, "name");
        let tool = guard.tool(name).unwrap();
        let argwall_tests::Reference { kind, message, is_unchanged, steps, .. } =
            reference(tool, arguments.as_bytes());
        assert_eq!(guard.check(name, arguments).message(), message);
        let accepted = tool.accepts_as_sent(arguments.as_bytes());
        assert!(!accepted || kind.is_none() && is_unchanged, "{name} {arguments}");
        let cost = guard.tools().iter().find(|tool| tool.name == name).unwrap().cost;
        assert!(steps <= cost.steps(arguments.len()).0, "{name} {arguments}: {steps} steps");
        (valid, in_one_pass) = (valid + usize::from(is_valid), in_one_pass + usize::from(accepted));
    });
    assert!(in_one_pass * 100 >= valid * 98, "{in_one_pass} of {valid} valid calls took one pass");
}
