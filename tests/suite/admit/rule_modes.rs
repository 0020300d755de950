//! A rule's own `name` and `mode`.

use super::*;

fn rule_names(server: &Server, arguments: &str) -> Vec<String> {
    let reply = server.pay(&ADA, arguments).unwrap_err();
    let problems = reply.verdict().unwrap().problems();
    problems.map(|problem| problem.rule_name().unwrap_or("none").to_owned()).collect()
}

#[test]
fn a_problem_names_its_rule_or_the_rules_place() {
    let server = server(
        "tools.pay.rules = [{ check = 'args.cents < 9', name = 'small' }, { check = 'args.cents < 8' }]
         tools.'pa*'.rules = [{ check = 'args.cents < 7' }]",
    );
    let names = ["small", "tools.pay.rules[1]", r#"tools."pa*".rules[0]"#];
    assert_eq!(rule_names(&server, r#"{"cents": 9}"#), names);
    assert_eq!(rule_names(&server, r#"{"cents": 0}"#), ["none"]);
}

#[test]
fn two_rules_of_a_tool_cannot_share_a_name() {
    let text = "tools.pay.rules = [{ check = 'true', name = 'a' }, { check = 'true', name = 'a' }]";
    let error = Guard::builder().policy(policy(text)).build(TOOLS).unwrap_err();
    assert!(error.to_string().contains("two rules named `a`"), "{error}");
}

#[test]
fn a_rule_that_is_not_enforced_is_logged_and_changes_nothing() {
    let text = "unknown_fields = 'allow'
        tools.pay.rules = [
            { check = 'args.cents < 9', field = 'cents', mode = 'audit' },
            { check = 'args.to == caller.id', deny = true, mode = 'observe' },
            { check = 'args.cents < 99', deny = true, mode = 'audit' },
        ]";
    let server = server(text);
    assert_eq!(server.run_pay(&ADA, r#"{"cents": 9, "TO": "bob"}"#), "ok");
    let logged: Vec<_> = (server.events().iter())
        .map(|event| json!([event["kind"], event["problems"][0]["path"]]))
        .collect();
    assert_eq!(logged, [json!(["invalid", "/cents"]), json!(["denied", ""]), json!(["ok", null])]);
    assert_eq!(server.run_pay(&ADA, r#"{"cents": 8, "to": "ada"}"#), "ok");
    assert_eq!(server.events().len(), 1);
    assert_eq!(server.run_pay(&ADA, r#"{"cents": 99, "to": "ada"}"#), "denied");
    let guard = Guard::builder().policy(policy(text)).build(TOOLS).unwrap();
    assert!(!guard.tools()[0].listed.contains("Requirements"));
}

#[test]
fn an_observed_rule_that_runs_out_of_steps_refuses_nothing() {
    let server = server(
        "tools.sum.rules = [
            { check = 'args.ns.all(a, args.ns.all(b, a == b))', mode = 'observe' },
            { check = 'args.ns.all(a, args.few.all(b, a == b))' },
        ]",
    );
    let arguments = json!({"ns": vec![1; 3000], "few": [1]}).to_string();
    let permit = server.gate.admit(Call::new("sum", &arguments)).unwrap();
    let names: Vec<_> = permit.verdict().observed_rules().map(|rule| rule.name()).collect();
    assert_eq!(names, ["tools.sum.rules[0]"]);
}

#[test]
fn a_rule_can_be_enforced_in_audit_mode() {
    let server = server(
        "mode = 'audit'
         tools.pay.rules = [{ check = 'args.cents < 9' }, { check = 'args.cents < 99', mode = 'enforce' }]",
    );
    assert_eq!(server.run_pay(&ADA, r#"{"cents": 9}"#), "ok");
    assert_eq!(rule_names(&server, r#"{"cents": 99}"#), ["tools.pay.rules[1]"]);
    assert_eq!(server.run_pay(&ADA, r#"{"cents": "99"}"#), "invalid");
}
