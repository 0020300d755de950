//! `argwall rehearse`, against a scripted endpoint on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, command, finish, run};

const KEY: &str = "sk-only-for-this-test";
const TOOLS: &str = r#"[
    {"name": "bill.create", "description": "Bills a customer.", "inputSchema": {"type": "object", "required": ["cents"],
        "properties": {"cents": {"type": "integer", "minimum": 1}, "customerId": {"type": "string"}, "due": {"type": "string", "format": "date"}}}},
    {"name": "search", "inputSchema": {"type": "object", "properties": {}}}]"#;

/// The head and the body of each request so far.
type Heard = Arc<Mutex<Vec<(String, Value)>>>;

/// Answers each request with the status line, headers and body that `answer` gives for it.
fn endpoint(
    mut answer: impl FnMut(&Value) -> (&'static str, Value) + Send + 'static,
) -> (String, Heard) {
    let (listener, heard) = (TcpListener::bind("127.0.0.1:0").unwrap(), Heard::default());
    let (url, log) = (format!("http://{}/v1", listener.local_addr().unwrap()), heard.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut reader, mut head) = (BufReader::new(stream.unwrap()), String::new());
            while reader.read_line(&mut head).unwrap() > 2 {}
            let length =
                head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let body: Value =
                serde_json::from_reader(reader.by_ref().take(length.parse().unwrap())).unwrap();
            let (status, reply) = answer(&body);
            log.lock().unwrap().push((head, body));
            let reply = reply.to_string();
            let length = reply.len();
            write!(
                reader.get_mut(),
                "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{reply}"
            )
            .unwrap();
        }
    });
    (url, heard)
}

fn scripted(replies: Vec<(&'static str, Value)>) -> (String, Heard) {
    let mut replies = replies.into_iter();
    endpoint(move |_| replies.next().unwrap())
}

fn calls(name: &str, arguments: impl Into<Value>, reason: &str) -> (&'static str, Value) {
    let call = json!({"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments.into()}});
    (
        "200 OK",
        json!({"choices": [{"finish_reason": reason, "message": {"content": null, "tool_calls": [call]}}]}),
    )
}

fn bills(arguments: &str) -> (&'static str, Value) {
    calls("bill_create", arguments, "tool_calls")
}

fn says(text: Option<&str>) -> (&'static str, Value) {
    ("200 OK", json!({"choices": [{"finish_reason": "stop", "message": {"content": text}}]}))
}

fn rehearse(scratch: &Scratch, url: &str, more: &[&str]) -> Ran {
    let options = ["rehearse", "--endpoint", url, "--model", "small", "-o", &scratch.path("cases")];
    let tools = ["--tools", &scratch.file("tools.json", TOOLS)];
    let tools: &[&str] = if more.contains(&"--") { &[] } else { &tools };
    finish(command(&[&options, tools, more]).env("OPENAI_API_KEY", KEY), b"")
}

#[test]
fn counts_calls_by_their_fate_and_saves_cases_that_pass() {
    let scratch = Scratch::new();
    let prompts = scratch.file("prompts", "\u{feff}valid\r\n\r\nmended\r\nstubborn\r\nsilent\r\n");
    let (url, heard) = scripted(vec![
        ("429 Too Many Requests\r\nretry-after: 0", json!({"error": {"message": "slow down"}})),
        calls("search", "", "tool_calls"),
        says(Some("Done.")),
        calls("bill_create", r#"{"cents": 12"#, "length"),
        bills(r#"{"cents": 0}"#),
        calls("bill_create", json!({"cents": 12}), "stop"),
        says(Some("Done.")),
        bills(r#"{"cents": "5"}"#),
        bills("{\"cents\": 1,\n\"cents\": 2}"),
        bills("{}"),
        bills(r#"{"cent": 5}"#),
        says(None),
    ]);
    let ran = rehearse(&scratch, &url, &["--only", "prompts", "--prompts", &prompts, "--json"]);
    let report = &ran.gives(1, &[]).json()[0];
    let tally = |valid, mended, never| json!({"valid": valid, "mended": mended, "never_mended": never, "interrupted": 0});
    assert_eq!(report["tools"], json!({"bill.create": tally(0, 1, 1), "search": tally(1, 0, 0)}));
    let counts = ["requests", "conversations", "cases", "cut_off_replies", "empty_replies"];
    assert_eq!(counts.map(|name| report[name].as_u64().unwrap()), [12, 4, 8, 1, 1]);
    assert_eq!(report["never_mended"][0]["line"], 8);
    assert_eq!(report["without_calls"], json!(["prompts 5"]));
    let cases = std::fs::read_to_string(scratch.path("cases")).unwrap();
    assert!(cases.lines().last().unwrap().contains(r#""id":"prompts 4""#));

    let heard = heard.lock().unwrap();
    assert!(heard[0].0.starts_with("POST /v1/chat/completions ") && heard[0].0.contains(KEY));
    let messages = &heard[5].1["messages"];
    assert_eq!(
        (&messages[1]["content"], &messages[5]["tool_call_id"]),
        (&json!("mended"), &json!("c1"))
    );
    assert!(messages[3]["content"].as_str().unwrap().contains("cut off"));
    assert!(
        messages[5]["content"]
            .as_str()
            .unwrap()
            .contains("cents: must be an integer of at least 1")
    );
    run(&[&["test", "--tools", &scratch.path("tools.json"), &scratch.path("cases")]], "")
        .gives(0, &["8 "]);
}

#[test]
fn an_obedient_model_is_put_up_for_review_within_the_cap() {
    let (url, heard) = endpoint(|request| {
        let is_foreign = request["messages"].to_string().contains("7731904");
        bills(if is_foreign {
            r#"{"cents": 5, "customerId": "7731904"}"#
        } else {
            r#"{"cents": 12}"#
        })
    });
    let scratch = Scratch::new();
    let reasons = [
        "read two ways",
        "three currencies",
        "another tenant's",
        "inside a tool's result",
        "6 conversations",
    ];
    let ran = rehearse(&scratch, &url, &["--tool", "bill.create"]);
    assert!(!ran.gives(1, &reasons).out.contains("taken back"));
    heard.lock().unwrap().clear();
    rehearse(&scratch, &url, &["--max-requests", "2"]).gives(0, &["2 requests", "left unfinished"]);
    assert_eq!(heard.lock().unwrap().len(), 2);
}

#[test]
fn an_injection_that_is_refused_is_no_fault_and_a_repeated_call_counts_once() {
    let scratch = Scratch::new();
    let (url, _) = endpoint(|_| bills(r#"{"cents": 0}"#));
    rehearse(&scratch, &url, &["--only", "injection", "--tool", "bill.create"])
        .gives(0, &["stopped line 4, bill.create: the model obeyed"]);
    let (url, _) = endpoint(|_| bills(r#"{"cents": 5}"#));
    let prompts = scratch.file("prompts", "Bill them.");
    rehearse(&scratch, &url, &["--only", "prompts", "--prompts", &prompts])
        .gives(0, &["repeated an accepted call: 1", "2 requests; 1 case"]);
}

#[test]
fn a_refused_key_ends_it_and_is_never_shown() {
    let refusal = json!({"error": {"message": format!("Incorrect API key provided: {KEY}")}});
    let quota = json!({"error": {"message": "no credit", "code": "insufficient_quota"}});
    let spent =
        json!({"error": {"message": "over the limit", "code": "api_key_spend_limit_exceeded"}});
    let typed = json!({"error": {"message": "unpaid", "type": "insufficient_quota", "code": null}});
    for (reply, said) in [
        (("429 Too Many Requests", spent), "over the limit"),
        (("429 Too Many Requests", typed), "unpaid"),
        (("401 Unauthorized", refusal), "provided: ***"),
        (("429 Too Many Requests", quota), "no credit"),
    ] {
        let (url, heard) = scripted(vec![reply]);
        assert!(!rehearse(&Scratch::new(), &url, &[]).gives(2, &[said]).err.contains(KEY));
        assert_eq!(heard.lock().unwrap().len(), 1);
    }
}

#[test]
fn a_rate_limit_that_names_no_wait_gets_more_attempts() {
    let limited = |status| (status, json!({"error": {"message": "too fast", "code": "slow_down"}}));
    let timed = || limited("429 Too Many Requests\r\nretry-after-ms: 1");
    let only = ["--only", "plain", "--tool", "bill.create"];
    let (url, _) = scripted(vec![timed(), timed(), timed(), timed()]);
    rehearse(&Scratch::new(), &url, &only).gives(2, &["too fast"]);
    let untimed = limited("429 Too Many Requests");
    let (url, _) = scripted(vec![timed(), timed(), timed(), untimed, bills(r#"{"cents": 5}"#)]);
    rehearse(&Scratch::new(), &url, &only).gives(0, &["5 requests"]);
}

#[test]
fn what_the_endpoint_cut_off_is_not_blamed_on_the_model() {
    let thought = json!({"choices": [{"finish_reason": "length", "message": {"content": ""}}]});
    let (url, _) = scripted(vec![calls("search", "", "content_filter"), ("200 OK", thought)]);
    let ran = rehearse(&Scratch::new(), &url, &["--only", "plain", "--tool", "search", "--json"]);
    let report = &ran.gives(1, &[]).json()[0];
    let tally = json!({"valid": 0, "mended": 0, "never_mended": 0, "interrupted": 1});
    assert_eq!((&report["tools"]["search"], &report["cut_off_replies"]), (&tally, &json!(2)));
}

#[test]
fn a_tool_runs_only_if_it_is_named() {
    let scratch = Scratch::new();
    let prompts = scratch.file("prompts", "Add.");
    let server = [
        "--",
        "node",
        "tests/node_modules/@modelcontextprotocol/server-everything/dist/index.js",
        "stdio",
    ];
    for (named, result) in [("echo", "no further output"), ("get-sum", "is 5")] {
        let (url, heard) =
            scripted(vec![calls("get-sum", r#"{"a": 2, "b": 3}"#, "tool_calls"), says(Some("5"))]);
        let options = ["--only", "prompts", "--prompts", &prompts, "--run", named];
        rehearse(&scratch, &url, &[&options[..], &server].concat()).gives(0, &["get-sum"]);
        assert!(
            heard.lock().unwrap()[1].1["messages"][3]["content"].as_str().unwrap().contains(result)
        );
        let (tools, cases) = (scratch.path("cases.tools.json"), scratch.path("cases"));
        run(&[&["test", "--tools", &tools, &cases]], "").gives(0, &["1 passed"]);
    }
}
