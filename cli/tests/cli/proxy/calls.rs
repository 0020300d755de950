//! Admitting and finishing calls.

use super::*;

#[test]
fn forwards_what_was_checked() {
    let mut proxy = Proxy::start("tools.pay.confirm = true", &[], &[]);
    let with = |name, arguments| {
        format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{name}"{arguments}, "_meta":{{"k":1}}}}}}"#
        )
    };
    for (name, sent, forwarded) in [
        ("echo", r#","arguments":{ "big":12345678901234567890.10 }"#, None),
        ("echo", "", None),
        ("echo", r#","arguments":null"#, Some(r#","arguments":{}"#)),
        (
            "echo",
            r#","arguments":{"n":2.0,"tags":"[1,\n2]"}"#,
            Some(r#","arguments":{"n":2,"tags":[1,2]}"#),
        ),
        ("pay", r#","arguments":{"n":2,"confirm":true}"#, Some(r#","arguments":{"n":2}"#)),
    ] {
        assert_eq!(text(&proxy.ask(with(name, sent))), with(name, forwarded.unwrap_or(sent)));
    }
    proxy.seen();
    assert_refused(&proxy.ask(with("echo", r#","arguments":{"n":99,"n":1}"#)), "duplicate");
    assert_refused(
        &proxy.ask(with("echo", r#","arguments":{"n":5.0000000000000000001}"#)),
        "- n: ",
    );
    assert_refused(&proxy.ask(with("echo", r#","arguments":{"big":NaN}"#)), "NaN");
    assert_refused(&proxy.ask(with("pay", "")), "confirm");
    assert_eq!(proxy.ask(with("ecko", ""))["error"]["code"], -32602);
    assert_eq!(proxy.seen(), [""; 0]);
}

#[test]
fn calls_stay_concurrent_and_keep_their_state() {
    let policy = "tools.hold.idempotency = { key = 'key' }\ntools.pay.rate = '1/h'";
    let mut proxy = Proxy::start(policy, &[], &[]);
    proxy.send(call(1, "hold", json!({"key": "a"})));
    proxy.send(call(2, "hold", json!({"key": "b"})));
    assert_eq!(proxy.ask(call(3, "pay", json!({})))["id"], 3);
    assert_refused(&proxy.ask(call(4, "pay", json!({}))), "limit");
    assert_refused(&proxy.ask(call(5, "hold", json!({"key": "a"}))), "running");
    assert_eq!(proxy.ask(notification("test/release", json!({})))["id"], 2);
    assert_eq!(proxy.next()["id"], 1);
    let replay = proxy.ask(call(6, "hold", json!({"key": "a"})));
    assert_eq!(
        (text(&replay), &replay["result"]["_meta"]["argwall/replayed"]),
        ("released", &json!(true))
    );
}

#[test]
fn a_round_of_input_keeps_the_key() {
    let mut proxy = Proxy::start("tools.reply.idempotency = { key = 'key' }", &[], &[]);
    let result =
        r#"{"jsonrpc":"2.0","id":ID,"result":{"resultType":"input_required","requestState":"s"}}"#;
    let mut params = json!({"name": "reply", "arguments": {"key": "a", "with": result}});
    for id in [1, 2] {
        assert_eq!(
            proxy.ask(request(id, "tools/call", params.clone()))["result"]["requestState"],
            "s"
        );
        params["requestState"] = "s".into();
    }
    assert_eq!(proxy.seen().len(), 2);
}

#[test]
fn a_result_after_a_cancellation_is_stored_for_the_retry() {
    let mut proxy = Proxy::start("tools.hold.idempotency = { key = 'key' }", &[], &[]);
    proxy.send(call(1, "hold", json!({"key": "a"})));
    proxy.ask(call(2, "echo", json!({})));
    let cancel = notification("notifications/cancelled", json!({"requestId": 1}));
    proxy.send(&cancel);
    assert_eq!(proxy.seen().last(), Some(&cancel));
    assert_eq!(proxy.ask(call(1, "echo", json!({})))["error"]["code"], -32600);
    assert_refused(&proxy.ask(call(3, "hold", json!({"key": "a"}))), "running");
    // The late result is not sent, so the next line is the answer to `seen`.
    proxy.send(notification("test/release", json!({})));
    proxy.seen();
    assert_eq!(text(&proxy.ask(call(4, "hold", json!({"key": "a"})))), "released");
    assert_eq!(proxy.seen(), [""; 0]);
}

#[test]
fn a_stack_trace_is_masked_unless_errors_are_shown() {
    let trace = "Error: hunter2\n    at run (/srv/a.js:3:9)";
    let answers = [
        json!({"result": {"isError": true, "content": [{"type": "text", "text": trace}]}}),
        json!({"error": {"code": -32603, "message": "failed", "data": {"stack": trace}}}),
    ];
    for (policy, is_shown) in [("", false), ("tools.reply.errors = 'shown'", true)] {
        let mut proxy = Proxy::start(policy, &[], &[]);
        for answer in &answers {
            let response = proxy.ask(call(1, "reply", json!({"with": reply_line(answer)})));
            assert_eq!(response.to_string().contains("hunter2"), is_shown, "{response}");
            assert!(is_shown || text(&response).starts_with("Internal error (reference "));
        }
        let stray = json!({"jsonrpc": "2.0", "id": null, "error": {"code": 1, "message": trace}});
        let heard = proxy.ask(notification("test/write", json!({"line": stray.to_string()})));
        assert!(!heard.to_string().contains("hunter2"), "{heard}");
        // A tool may well return a trace, say from a log that it was asked to read.
        let read = json!({"result": {"structuredContent": {}, "content": [{"type": "text", "text": trace}]}});
        assert_eq!(text(&proxy.ask(call(1, "reply", json!({"with": reply_line(&read)})))), trace);
        let logged = format!("{:?}", proxy.events()).matches("hunter2").count();
        assert_eq!(logged, if is_shown { 1 } else { 3 });
    }
}

#[test]
fn results_are_checked_and_errors_pass() {
    let mut proxy = Proxy::plain();
    let mut reply = |lines: &[&str]| {
        let lines: Vec<_> =
            lines.iter().map(|rest| format!(r#"{{"jsonrpc":"2.0","id":ID,{rest}}}"#)).collect();
        proxy.ask(call(1, "reply", json!({"with": lines.join("\n")})))
    };
    let (good, bad) =
        (r#""result":{"structuredContent":{"n":1}}"#, r#""result":{"structuredContent":{"n":9}}"#);
    assert_refused(&reply(&[bad]), "did run");
    assert_refused(&reply(&[r#""result":7"#]), "unreadable");
    assert_eq!(
        reply(&[r#""error":{"code":7,"message":"no"}"#])["error"],
        json!({"code": 7, "message": "no"})
    );
    assert_eq!(reply(&[good, bad])["result"]["structuredContent"]["n"], 1);
    // The second result is dropped.
    assert_eq!(proxy.seen().len(), 4);
}

#[test]
fn events_are_json_lines_without_values() {
    let scratch = Scratch::new();
    let file = scratch.file("events", "{}\n");
    for options in [&[][..], &["--log", &file, "--log-level", "debug"]] {
        let options = [&["--caller", r#"{"id":"ana"}"#, "--grace", "60"], options].concat();
        let mut proxy = Proxy::start("", &options, &[]).warm();
        proxy.ask(call(1, "echo", json!({"n": "hunter2"})));
        proxy.ask("hunter2");
        let mut events = proxy.events();
        if options.len() > 4 {
            assert!(events.is_empty());
            let log = std::fs::read_to_string(&file).unwrap();
            events = log.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
            assert_eq!(events.remove(0)["kind"], "ok");
            assert_eq!(events.pop().unwrap()["kind"], "server_exit");
        }
        let [invalid, malformed] = &events[..] else { panic!("{events:?}") };
        assert_eq!(
            (&invalid["caller"], &invalid["problems"][0]["path"]),
            (&json!("ana"), &json!("/n"))
        );
        assert!(malformed["kind"] == "bad_message" && malformed["timeMs"].is_u64());
        assert!(!format!("{events:?}").contains("hunter2"));
    }
}

/// More calls than may be open at once, and far more bytes than the pipes hold, all sent before or
/// while their answers are read. Nobody reads standard error until the end.
#[test]
fn a_flood_is_answered_in_full() {
    let scratch = Scratch::new();
    let policy = scratch.file("argwall.toml", "rate = 'off'");
    let arguments = |id| json!({"n": 1 + id % 10, "text": "x".repeat(if id % 1000 == 0 { 1 << 20 } else { 100 })});
    let calls: String = (0..6000).map(|id| call(id, "echo", arguments(id)) + "\n").collect();
    let mut child = support::command(&[&["proxy", "--policy", &policy, "--grace", "60"], &MOCK])
        .spawn()
        .unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    std::thread::spawn(move || input.write_all(calls.as_bytes()));
    let reader = std::thread::spawn(|| {
        BufReader::new(output).lines().map(Result::unwrap).collect::<Vec<_>>()
    });
    eventually("the proxy ends", || child.try_wait().unwrap().is_some());
    assert!(child.wait().unwrap().success());
    let mut answered = vec![false; 6000];
    for response in
        reader.join().unwrap().iter().map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let id = response["id"].as_u64().unwrap() as usize;
        assert_eq!(text(&response).starts_with("Invalid"), id % 10 >= 5);
        assert!(!std::mem::replace(&mut answered[id], true));
    }
    assert!(!answered.contains(&false));
}
