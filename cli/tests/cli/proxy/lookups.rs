//! Lookups that another tool of the server answers.

use super::*;

/// The mock's `reply` answers with its argument, and `hold` when it is released.
const POLICY: &str = r#"
[tools.echo]
lookups.order = { by = "text", tool = "reply", arguments = "{'with': args.text}" }
rules = [{ check = "args.n <= order.n", message = "is more than the order" }]
[tools.pay]
lookups.slow = { by = "n", tool = "hold" }
"#;

#[test]
fn a_rule_reads_the_record_and_the_client_never_sees_it() {
    let mut proxy = Proxy::start(POLICY, &[], &[]);
    let mut ask = |n: u32, answer: Value| {
        proxy.ask(call(1, "echo", json!({"n": n, "text": reply_line(&answer)})))
    };
    let said = |text: &str| json!([{"type": "text", "text": text}]);
    assert!(
        text(&ask(2, json!({"result": {"structuredContent": {"n": 2}}}))).contains("tools/call")
    );
    assert_refused(
        &ask(3, json!({"result": {"content": said(r#"{"n": 2}"#)}})),
        "is more than the order",
    );
    assert_refused(
        &ask(1, json!({"result": {"isError": true, "content": said("none")}})),
        "- text: ",
    );
    for failure in [
        json!({"error": {"code": -32603, "message": "down"}}),
        json!({"result": {"isError": true, "content": said("Error\n    at /a.js:1:1")}}),
        json!({"result": {"content": said(r#"{"n": 1, "n": 2}"#)}}),
    ] {
        assert_refused(&ask(1, failure), "not made");
    }
    let seen = proxy.seen();
    assert_eq!(
        (seen.len(), seen.iter().filter(|line| line.contains(r#""name":"echo""#)).count()),
        (7, 1)
    );
}

#[test]
fn a_lookup_of_existence_alone_takes_no_for_an_answer_and_words_need_a_rule() {
    let answered = |more: &str, answer: &str| {
        let lookup = r#"by = "text", tool = "reply", arguments = "{'with': args.text}""#;
        let policy = format!("tools.echo.lookups.row = {{ {lookup}{more} }}");
        let line = reply_line(&json!({"result": {"content": [{"type": "text", "text": answer}]}}));
        Proxy::start(&policy, &[], &[]).ask(call(1, "echo", json!({"n": 1, "text": line})))
    };
    let runs = |more, answer| answered(more, answer)["result"]["isError"] != true;
    assert!(runs("", "[1]"));
    assert_refused(&answered("", "[]"), "- text: ");
    assert_refused(&answered("", "false"), "- text: ");
    assert_refused(&answered("", "No rows"), "not made");
    assert!(runs(r#", visible = "size(row) == 0""#, "[]"));
    let is_clean = r#", visible = "row.contains('clean')""#;
    assert!(runs(is_clean, "The tree is clean") && !runs(is_clean, "2 files changed"));
    for (rule, passing, failing) in [
        ("row != '[]'", "[{'id': 1}]", "[]"),
        ("!row.contains('id')", "[]", r#"[{"id": 1}]"#),
        ("row in ['7']", "7", "8"),
        ("'a' in row", r#"["a"]"#, r#"["b"]"#),
        ("row[0] == 'a' && row.all(it, it.startsWith('a'))", r#"["a"]"#, r#"["a", "b"]"#),
        ("row == args.n", "1", "2"),
    ] {
        let more = format!(r#", visible = "{rule}""#);
        assert_ne!(answered(&more, passing)["result"]["isError"], true, "{rule}");
        assert_refused(&answered(&more, failing), "- text: ");
    }
    let with_words = |rule: &str| answered(&format!(r#", visible = "{rule}""#), "Ada");
    for reads_data in [
        "!has(row.frozen)",
        "!row.?frozen.orValue(false)",
        "size(row) > 0",
        "row != 0",
        "row != [] && row != null && row != false",
        "!(row in [0, 1])",
        "cel.bind(rows, row, size(rows) > 0)",
        "size(row) > 0 || row.name.contains('a')",
    ] {
        assert_refused(&with_words(reads_data), "not made");
    }
    for reads_text in [
        "row == 'Ada'",
        "row != args.text",
        "row in ['Ada']",
        "size(row) > 0 && row.matches('^A')",
        "cel.bind(name, row, name.lowerAscii() == 'ada')",
        "[row].exists(name, name.startsWith('A'))",
        "row + '!' == 'Ada!'",
    ] {
        assert_ne!(with_words(reads_text)["result"]["isError"], true, "{reads_text}");
    }
}

#[test]
fn a_call_that_waits_for_a_record_holds_up_no_other_and_can_be_cancelled() {
    let mut proxy = Proxy::start(POLICY, &[], &[]);
    proxy.send(call(1, "pay", json!({"n": 1})));
    assert_eq!(proxy.ask(call(2, "admin", json!({})))["id"], 2);
    proxy.send(notification("notifications/cancelled", json!({"requestId": 1})));
    proxy.send(notification("test/release", json!({})));
    assert!(!proxy.seen().concat().contains(r#""name":"pay""#));
}
