//! `mode` and `errors`, at the top level and on a tool.

use argwall::ToolError;

use super::*;

const OBSERVE: &str = "mode = 'observe'\n";

/// Checks that the call is forwarded as sent, and gives the kinds of its observed events.
#[track_caller]
fn observed(server: &Server, admission: Admission<'_>, sent: &str) -> Vec<String> {
    let permit = admission.unwrap();
    assert!(permit.is_observed() && permit.is_unchanged() && permit.shows_errors());
    assert_eq!(&*permit.arguments(), sent.as_bytes());
    assert_eq!(permit.finish(PAID), None);
    let events = server.events().into_iter().filter(|event| event["observed"] == true);
    events.map(|event| event["kind"].as_str().unwrap().into()).collect()
}

#[test]
fn every_refusal_is_only_logged_as_what_enforce_gives() {
    let policy = format!(
        "rate = '9/min'\nrepair = ['numbers']\ntools.sum.scopes = ['admin']\n{KEYED}rate = '2/min'"
    );
    let (observing, enforcing) = (server(&format!("{OBSERVE}{policy}")), server(&policy));
    let mut seen = Vec::new();
    for (name, sent) in [
        ("pay", PAY),
        ("pay", PAY),
        ("pay", r#"{"cents": 6, "key": "k"}"#),
        ("pay", r#"{"cents": "7", "key": "a"}"#),
        ("pay", r#"{"key": "b"}"#),
        ("pay", r#"{"cents": 0, "key": "c", "extra": 1}"#),
        ("pay", "{\"cents\": "),
        ("sum", "{}"),
        ("nobody", "[]"),
        ("pay", PAY),
    ] {
        let call = Call::new(name, sent).by(&ADA);
        let expected =
            Some(enforcing.run(call)).filter(|kind| *kind != "ok").unwrap_or("rewritten");
        assert_eq!(observed(&observing, observing.gate.admit(call), sent)[0], expected);
        seen.push(expected);
    }
    seen.sort();
    seen.dedup();
    assert_eq!(seen.len(), 8, "{seen:?}");
}

#[test]
fn what_keeps_a_check_from_being_made_does_not_stop_the_call() {
    let text = format!("{OBSERVE}{KEYED}lookups.payee = {{ by = 'to' }}");
    let server = Server::without_tools(&text, Options { total_records: 0, ..Options::default() });
    let (gate, call) = (&server.gate, Call::new("pay", PAY).by(&ADA));
    assert_eq!(observed(&server, gate.admit(call), PAY), ["unavailable"]);
    assert!(gate.set_tools("[]").is_err());
    assert_eq!(gate.list_page(r#"{"tools": [7]}"#, None).unwrap(), r#"{"tools": [7]}"#);
    assert_eq!(observed(&server, gate.admit(call), PAY), ["unavailable"]);

    gate.set_tools(TOOLS).unwrap();
    assert_eq!(observed(&server, gate.admit(call), PAY), ["unavailable"], "a full store");
    assert_eq!(observed(&server, gate.refuse(call, Kind::Malformed, "no"), PAY), ["malformed"]);
    let bad_caller = document(r#"{"id": []}"#);
    assert_eq!(observed(&server, gate.admit(call.by(&bad_caller)), PAY), ["unavailable"]);
    let sent = r#"{"to": "x", "key": "k"}"#;
    let argwall::Entry::Lookups(waiting) = gate.start(Call::new("pay", sent).by(&ADA)) else {
        panic!("no lookups");
    };
    assert_eq!(observed(&server, waiting.fail("down"), sent), ["unavailable"]);
}

#[test]
fn no_ending_is_replaced() {
    let server = server(OBSERVE);
    for (ending, kind) in [
        (Ending::Result(b"{}"), "bad_output"),
        (Ending::Result(b"7"), "bad_output"),
        (Ending::Exception("boom"), "exception"),
        (Ending::ToolError(ToolError::new("no")), "tool_error"),
        (Ending::Cancelled, "cancelled"),
    ] {
        let permit = server.gate.admit(Call::new("sum", "null")).unwrap();
        assert!(!permit.would_replace(b"{}"));
        assert_eq!(permit.finish(ending), None);
        let [event] = server.events().try_into().unwrap();
        assert_eq!(event["kind"], kind);
    }
}

#[test]
fn observed_tools_are_listed_as_they_are() {
    let demands = "[tools.'*']\nscopes = ['admin']\nconfirm = true\nallow = false\n";
    let page = format!(r#"{{"tools":{TOOLS},"cacheScope":"public"}}"#);
    let all = server(&format!("{OBSERVE}{demands}"));
    assert_eq!(parse(&all.gate.list_page(&page, None).unwrap()), parse(&page));
    assert_eq!(parse(&all.gate.list(None).unwrap()), parse(TOOLS));
    let one = server(&format!("{demands}[tools.sum]\n{OBSERVE}"));
    let expected = json!({"tools": [parse(TOOLS)[1]], "cacheScope": "private"});
    assert_eq!(parse(&one.gate.list_page(&page, None).unwrap()), expected);
}

#[test]
fn a_tools_mode_beats_the_top_levels() {
    let bad = r#"{"cents": 0}"#;
    let server = server(&format!("{OBSERVE}tools.pay.mode = 'enforce'"));
    assert_eq!(server.run_pay(&ADA, bad), "invalid");
    assert!(server.gate.admit(Call::new("sum", "7")).unwrap().is_observed());
    let unset = Server::without_tools("tools.pay.mode = 'observe'", Options::default());
    assert_eq!(
        [unset.run_pay(&ADA, bad), unset.run(Call::new("sum", "{}"))],
        ["ok", "unavailable"]
    );
    let audited = super::server("tools.'p*'.mode = 'audit'");
    assert!(!audited.pay(&ADA, bad).unwrap().is_observed());
    assert_eq!(audited.run(Call::new("sum", "7")), "invalid");
}

#[test]
fn an_enforced_rule_is_all_that_an_observed_tool_refuses_for() {
    let rule = "rules = [{ check = 'args.cents < 9', mode = 'enforce' }]";
    let server = server(&format!("{OBSERVE}rate = '1/min'\n{KEYED}{rule}"));
    assert_eq!(observed(&server, server.pay(&ADA, PAY), PAY), ["rewritten"]);
    assert_eq!(observed(&server, server.pay(&ADA, PAY), PAY)[..2], ["rate_limited", "replayed"]);
    let sent = r#"{"cents": 1, "extra": 1}"#;
    assert_eq!(observed(&server, server.pay(&BOB, sent), sent), ["invalid"]);
    assert_eq!(server.run_pay(&ADA, r#"{"cents": 9, "key": "k"}"#), "invalid");
    assert_eq!(server.run_pay(&ADA, r#"{"cents": 9, "cents": 1}"#), "malformed");
}

#[test]
fn only_enforce_rewrites_a_path() {
    let root = std::env::temp_dir();
    let guard = format!("tools.pay.fields.to.path.roots = ['{}']", root.display());
    for (mode, is_rewritten) in [("enforce", true), ("audit", false), ("observe", false)] {
        let server = server(&format!("mode = '{mode}'\n{guard}"));
        let permit = server.pay(&ADA, r#"{"to": "a.txt"}"#).unwrap();
        assert_eq!(&*permit.arguments() != br#"{"to": "a.txt"}"#, is_rewritten, "{mode}");
    }
}

#[test]
fn an_exception_is_shown_only_where_the_policy_says() {
    let server = server(&format!("errors = 'shown'\ntools.sum.errors = 'masked'\n{KEYED}"));
    let permit = server.pay(&ADA, PAY).unwrap();
    assert!(permit.shows_errors());
    assert_eq!(text(&permit.finish(Ending::Exception("no \"funds\"")).unwrap()), "no \"funds\"");
    assert_says(server.pay(&ADA, PAY), Kind::Conflict, "outcome is unknown");
    let permit = server.gate.admit(Call::new("sum", "{}")).unwrap();
    assert!(!permit.shows_errors());
    assert!(!permit.finish(Ending::Exception("funds")).unwrap().contains("funds"));
}
