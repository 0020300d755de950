use std::io::{BufRead, BufReader, Write};

use crate::support::{BILLING, Ran, Scratch, TOOLS, command, finish, run};

const GOOD: &str =
    r#"{"name":"create_invoice","arguments":{"amountCents":5,"currency":"USD","lineItems":[]}}"#;

fn check_json(input: impl AsRef<[u8]>) -> Ran {
    run(&[&["check", "--json"], &TOOLS], input)
}

fn kinds(ran: &Ran) -> Vec<String> {
    ran.json().iter().map(|verdict| verdict["kind"].as_str().unwrap_or("ok").to_owned()).collect()
}

#[test]
fn the_first_example_shows_a_refusal() {
    run(&[&["check", "examples/calls.jsonl"], &TOOLS], "").gives(
        1,
        &[
            "line 1: ok create_invoice\nline 2: invalid create_invoice\n",
            "Did you mean \"quantity\"?",
            "2 calls: 1 accepted, 1 refused (1 invalid)",
        ],
    );
    run(&[&["check"], &TOOLS], GOOD).gives(0, &["1 call: 1 accepted, 0 refused\n"]);
}

#[test]
fn a_bad_line_is_one_verdict_and_the_rest_go_on() {
    let lines: [(&[u8], &str); 15] = [
        (b"hello", "not a JSON object"),
        (b"[]", "not a JSON object"),
        (br#"{"name":"create_invoice","arguments":{"a":"#, "incomplete"),
        (b"{\"name\":\"x\xFF\"}", "UTF-8"),
        (br#"{"name":"a","n\u0061me":"b"}"#, "duplicate key \"name\""),
        (br#"{"method":"tools/call","params":{"name":"a","name":"b"}}"#, "duplicate key"),
        (br#"{"name":"create_invoice","arguments":{"a":1,"a":2}}"#, "duplicate key a"),
        (br#"{"arguments":{}}"#, "no \"name\""),
        (br#"{"name":7}"#, "must be a string"),
        (br#"{"method":"tools/list"}"#, "not \"tools/call\""),
        (br#"{"name":"a","why":tru}"#, "\"why\" is not valid JSON"),
        (br#"{"name":"a"} {"name":"b"}"#, "more text follows"),
        (br#"{"name":"a","now":"today"}"#, "RFC 3339"),
        (br#"{"name":"a","caller":"me"}"#, "must be an object"),
        (br#"{"name":"a","arguments":{},"arguments_text":"{}"}"#, "both"),
    ];
    let input: Vec<_> = lines.iter().flat_map(|(line, _)| [line, GOOD.as_bytes()]).collect();
    let verdicts = check_json(input.join(&b'\n')).gives(1, &[]).json();
    assert_eq!(verdicts.len(), input.len());
    for ((_, says), pair) in lines.iter().zip(verdicts.chunks(2)) {
        assert_eq!(pair[0]["kind"], "malformed", "{says}");
        assert!(pair[0]["message"].as_str().unwrap().contains(says), "{}", pair[0]);
        assert_eq!(pair[1]["ok"], true);
    }
}

#[test]
fn requests_line_ends_and_marks_change_nothing() {
    let request = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{GOOD}}}"#);
    let plain = check_json(format!("{GOOD}\n{GOOD}\n"));
    assert_eq!(
        check_json(format!("\u{feff}{GOOD}\r\n\r\n  \n\u{feff}{request}")).gives(0, &[]).out,
        plain.out
    );
    check_json(b"\xFF\xFE{\0}\0").gives(2, &["UTF-16"]);
}

#[test]
fn oversized_calls_get_short_answers() {
    let call =
        |arguments: String| format!("{{\"name\":\"create_invoice\",\"arguments\":{arguments}}}\n");
    let text = |mebibytes: usize| call(format!("{{\"a\":\"{}\"}}", "x".repeat(mebibytes << 20)));
    let nested = call("[".repeat(100_000) + &"]".repeat(100_000));
    let wrong = call(format!("{{\"lineItems\":[{}1]}}", "1,".repeat(50_000)));
    let ran = check_json([nested, text(17), text(40), wrong, GOOD.to_owned()].concat());
    ran.gives(1, &["nested too deeply", "the limit is 16777216 bytes", "its line is over"]);
    assert_eq!(kinds(&ran), ["limit", "limit", "limit", "invalid", "ok"]);
    assert!(
        ran.json().iter().all(|verdict| verdict["message"].as_str().unwrap_or("").len() <= 2048)
    );
}

#[test]
fn an_answer_comes_before_the_next_call_is_whole() {
    let mut child = command(&[&["check", "--json"], &TOOLS]).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(format!("{GOOD}\n\n{{\"na").as_bytes()).unwrap();
    let mut answer = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut answer).unwrap();
    assert!(answer.starts_with(r#"{"ok":true"#));

    // The reader has now gone, which is no cause for a complaint.
    drop(stdin);
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn colour_follows_the_environment() {
    let has_colour = |variables: &[&str]| {
        let mut command = command(&[&["check"], &TOOLS]);
        finish(command.envs(variables.iter().map(|name| (name, "1"))), GOOD.as_bytes())
            .out
            .contains('\x1b')
    };
    assert!(has_colour(&["CLICOLOR_FORCE"]));
    assert!(!has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]));
    assert!(!has_colour(&[]));
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let odd = "a\\u001b[9m\\r\u{7f}\u{9b}\u{202e}";
    let scratch = Scratch::new();
    let schema = format!(r#"{{"type":"object","properties":{{"{odd}_url":{{"type":"string"}}}}}}"#);
    let tools =
        scratch.file("tools.json", format!(r#"[{{"name":"{odd}","inputSchema":{schema}}}]"#));
    let calls = [format!("\"{odd}_url\":\"{odd}\""), format!("\"{odd}\":1")].map(|member| {
        format!(r#"{{"id":"{odd}","name":"{odd}","arguments":{{{member}}},"expect":{{"kind":"ok","says":"{odd}"}}}}"#)
    });
    let commands: [&[&str]; 8] = [
        &["check"],
        &["check", "--json"],
        &["test", "-"],
        &["compile"],
        &["compile", "--json"],
        &["lint"],
        &["lint", "--json"],
        &["init"],
    ];
    for args in commands {
        let mut command = command(&[args, &["--tools", &tools]]);
        let ran = finish(command.env("CLICOLOR_FORCE", "1"), calls.join("\n").as_bytes());
        assert!(ran.status < 2 && ran.out.contains("[9m"), "{ran:?}");
        assert!(
            !ran.out.contains("\x1b[9m")
                && !ran.out.contains(['\r', '\u{7f}', '\u{9b}', '\u{202e}']),
            "{ran:?}"
        );
    }
    let ran = run(&[&["check", "--json", "--tools", &tools]], &calls[0]);
    assert_eq!(
        ran.json()[0]["arguments"].as_object().unwrap().values().next().unwrap(),
        "a\x1b[9m\r\u{7f}\u{9b}\u{202e}"
    );
}

#[test]
fn a_bad_set_up_is_status_two() {
    let scratch = Scratch::new();
    let policy = scratch.file("argwall.toml", "[tools.create_invoce]\nconfirm = true");
    run(&[&["check", "--policy", &policy], &TOOLS], GOOD)
        .gives(2, &["did you mean `create_invoice`?"]);
    run(&[&["check", "--tools", "absent.json"]], GOOD).gives(2, &["cannot read `absent.json`"]);
    run(&[&["check", "examples"], &TOOLS], "").gives(2, &["cannot read `examples`"]);
    run(&[&["check", "--image", "x", "--standard"]], "").gives(2, &["cannot be used with"]);
}

#[test]
fn no_state_is_kept() {
    let calls =
        std::fs::read_to_string(argwall_tests::project_root().join("examples/billing/calls.jsonl"))
            .unwrap();
    let invoice = format!("{}\n", calls.lines().next().unwrap());
    run(&[&["check"], &BILLING], invoice.repeat(20)).gives(0, &["20 accepted"]);
}

#[test]
fn says_when_a_file_is_not_what_it_should_be() {
    run(&[&["check"], &TOOLS], "[\n{\"name\": \"a\"}\n]").gives(1, &["expected JSON Lines"]);
    let scratch = Scratch::new();
    let page = r#"{"result": {"tools": [{"name": "a", "inputSchema": {}}], "nextCursor": "2"}}"#;
    for command in ["check", "init", "lint"] {
        let ran = run(&[&[command, "--tools", &scratch.file("page.json", page)]], "");
        assert!(ran.err.contains("the server has more tools"), "{ran:?}");
    }
}
