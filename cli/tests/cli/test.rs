use crate::support::{BILLING, Scratch, TOOLS, run};

#[test]
fn the_examples_and_cases_give_what_they_expect() {
    run(&[&["test", "examples/calls.jsonl"], &TOOLS], "").gives(0, &["2 passed"]);
    run(&[&["test", "examples/billing/calls.jsonl"], &BILLING], "").gives(0, &["98 passed"]);
    for (folder, passed) in [("field-reports", "26 passed"), ("in-the-wild", "19 passed")] {
        let [tools, policy, calls] = ["tools.json", "argwall.toml", "calls.jsonl"]
            .map(|name| format!("tests/cases/{folder}/{name}"));
        run(&[&["test", "--tools", &tools, "--policy", &policy, &calls]], "").gives(0, &[passed]);
    }
}

#[test]
fn each_difference_and_slip_fails_with_its_cause() {
    let scratch = Scratch::new();
    let tools = scratch
        .file("tools.json", r#"[{"name":"t","inputSchema":{"properties":{"n":{},"m":{}}}}]"#);
    let test = |arguments: &str, rest: &str| {
        run(
            &[&["test", "--tools", &tools, "-"]],
            format!(r#"{{"name":"t","arguments":{arguments},{rest}}}"#),
        )
    };
    test(r#"{"n":1.50,"m":"\u0061"}"#, r#""expect":{"kind":"ok","arguments":{"m":"a","n":15e-1}}"#)
        .gives(0, &[]);
    test(r#"{"x":1}"#, r#""expect":{"kind":"invalid","says":["UNKNOWN"]}"#).gives(0, &[]);
    for (arguments, rest, says) in [
        ("{}", r#""expcet":{"kind":"ok"}"#, "needs an `expect`"),
        ("{}", r#""expect":{}"#, "needs a `kind`"),
        ("{}", r#""expect":{"kind":"invalld"}"#, "did you mean `invalid`?"),
        ("{}", r#""expect":{"kind":"ok","never_say":["x"]}"#, "did you mean `never_says`?"),
        ("{}", r#""expect":{"kind":"ok","says":[""]}"#, "not empty"),
        ("{}", r#""expect":{"kind":"rate_limited"}"#, "keeps no state"),
        ("{}", r#""expect":{"kind":"invalid"}"#, "expected invalid, but got ok"),
        ("{}", r#""now":"soon","expect":{"kind":"malformed"}"#, "RFC 3339"),
        (r#"{"x":1}"#, r#""expect":{"kind":"invalid","says":["zebra"]}"#, "does not say `zebra`"),
        (r#"{"x":1}"#, r#""expect":{"kind":"invalid","never_says":["Unknown"]}"#, "must never say"),
        (
            r#"{"n":[9007199254740993]}"#,
            r#""expect":{"kind":"ok","arguments":{"n":[9007199254740992]}}"#,
            "arguments/n/0: expected 9007199254740992, but got 9007199254740993",
        ),
        (
            "{}",
            r#""expect":{"kind":"ok","arguments":{"n":null}}"#,
            "/n: expected null, but got nothing",
        ),
    ] {
        test(arguments, rest).gives(1, &[says, "0 passed, 1 failed"]);
    }
}

#[test]
fn a_file_with_no_calls_does_not_pass() {
    run(&[&["test", "-"], &TOOLS], "\n\n").gives(2, &["no calls"]);
}

#[test]
fn a_sequence_keeps_budgets_marks_and_records_under_the_lines_clock() {
    let [tools, policy, calls] = ["tools.json", "argwall.toml", "calls.jsonl"]
        .map(|name| format!("tests/cases/history/{name}"));
    run(&[&["test", "--tools", &tools, "--policy", &policy, &calls]], "").gives(0, &["16 passed"]);
    let scratch = Scratch::new();
    let rated = scratch.file("rated.toml", "tools.send_mail.rate = '1/h'");
    let line = |kind| {
        format!(r#"{{"name":"send_mail","arguments":{{"to":"a"}},"expect":{{"kind":"{kind}"}}}}"#)
    };
    let test = ["test", "--tools", &tools, "--policy", &rated, "-"];
    run(&[&test], [line("ok"), line("ok")].join("\n")).gives(0, &[]);
    run(&[&test, &["--sequence"]], [line("ok"), line("rate_limited")].join("\n")).gives(0, &[]);
}
