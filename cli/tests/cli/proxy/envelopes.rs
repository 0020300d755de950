//! What may pass from the client to the server, and in what form.

use super::*;

const BAD: &str = r#"{"name":"echo","arguments":{"n":99}}"#;
const GOOD: &str = r#"{"name":"echo","arguments":{"n":1}}"#;

fn line(members: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0",{members}}}"#).replace("BAD", BAD).replace("GOOD", GOOD)
}

#[test]
fn other_messages_pass_byte_for_byte_both_ways() {
    let mut proxy = Proxy::plain();
    let lines = [
        r#"{ "params": {"a":1.0, "a":1e999, "b":"\ud83d"}, "method":"resources/read", "id":1, "jsonrpc":"2.0", "x":[] }"#,
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"unknown"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{"roots":[ ]}}"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"é"}}"#,
    ];
    lines.iter().for_each(|line| proxy.send(format!("\u{feff}{line}\r\n")));
    assert_eq!(proxy.seen(), lines);
    for line in [lines[0], lines[1], lines[2], lines[3], "Listening on stdio"] {
        proxy.send(notification("test/write", json!({ "line": line })));
        assert_eq!(proxy.line(), line);
    }
}

#[test]
fn an_ambiguous_envelope_never_reaches_the_server() {
    let mut proxy = Proxy::plain().warm();
    for (members, code) in [
        (r#""method":"ping","method":"tools/call","params":BAD"#, -32600),
        (r#""method":"tools/call","\u006dethod":"ping","params":BAD"#, -32600),
        (r#""method":"ping","Method":"tools/call","params":BAD"#, -32600),
        (r#""METHOD":"tools/call","params":BAD"#, -32600),
        (r#""method\u0000":"tools/call","method":"ping","params":BAD"#, -32600),
        (r#""method":"tools/call","params":GOOD,"params":BAD"#, -32600),
        (r#""method":"tools/call","params":GOOD,"paramſ":BAD"#, -32600),
        (r#""method":"tools/call","params":GOOD,"id":7"#, -32600),
        (r#""method":"tools/call","params":BAD,"result":{}"#, -32600),
        (r#""method":["tools/call"],"params":BAD"#, -32600),
        (r#""method":"Tools/Call","params":BAD"#, -32601),
        (r#""method":"tools/call\u0000x","params":BAD"#, -32601),
        (r#""method":"tools/call","params":{"name":"echo","name":"admin"}"#, -32600),
        (r#""method":"tools/call","params":{"name":"echo","Arguments":{"n":99}}"#, -32600),
        (
            r#""method":"tools/call","params":{"name":"echo","arguments":{},"arguments":{"n":99}}"#,
            -32600,
        ),
        (r#""method":"tools/call","params":{"name":"echo","__proto__":BAD}"#, -32600),
        (r#""method":"tools/call","params":["echo",{"n":99}]"#, -32602),
        (r#""method":"tools/call","params":{"name":["echo"]}"#, -32602),
        (r#""method":"tools/call""#, -32602),
        (r#""method":"tasks/result","params":{"taskId":"a","taskId":"b"}"#, -32600),
        (r#""method":"Tasks/Result","params":{"taskId":"a"}"#, -32601),
        (r#""method":"tools/call","params":{"name":"echo","_meta":{'a':1}}"#, -32700),
        (r#""method":"tools/call","params":{"name":"echo","arguments":{"n":"#, -32700),
        (r#""method":"ping","x":[},"method":"tools/call","params":BAD,"y":{]"#, -32700),
        (r#""method":"ping"} {"jsonrpc":"2.0","id":8,"method":"tools/call","params":BAD"#, -32700),
    ] {
        let response = proxy.ask(line(&format!(r#""id":7,{members}"#)));
        assert_eq!(
            (&response["id"], &response["error"]["code"]),
            (&json!(7), &json!(code)),
            "{members}"
        );
    }
    let with_id = |id| line(&format!(r#""id":{id},"method":"tools/call","params":GOOD"#));
    for unnamed in [
        format!("[{}]", with_id("1")),
        with_id("null"),
        with_id("1.5"),
        with_id("[1]"),
        "hello".into(),
    ] {
        let response = proxy.ask(&unnamed);
        assert!(response.get("id").is_none() && response["error"].is_object(), "{unnamed}");
    }
    assert_eq!(
        proxy.ask(b"{\"jsonrpc\":\"2.0\",\"method\":\"x\",\"params\":\"\xff\"}")["error"]["code"],
        -32700
    );
    proxy.send(line(r#""method":"tools/call","params":GOOD"#));
    assert_eq!(proxy.seen(), [""; 0]);
}

#[test]
fn escapes_and_line_breaks_hide_no_call() {
    let mut proxy = Proxy::plain().warm();
    let escaped = r#""id":1,"m\u0065thod":"tools\/call","p\u0061rams":{"n\u0061me":"\u0065cho","\u0061rguments":{"n":99}}"#;
    assert_refused(&proxy.ask(line(escaped)), "- n: must be");
    let outer =
        line(&format!("\"method\":\"note\",\"params\":\r{}\r", call(2, "echo", json!({"n": 99}))));
    proxy.send(&outer);
    assert_eq!(proxy.seen(), [outer.replace('\r', " ")]);
}

#[test]
fn an_id_is_not_shared_while_it_is_open() {
    let mut proxy = Proxy::plain().warm();
    proxy.send(call(1, "hold", json!({})));
    proxy.send(request("a", "never/answered", json!({})));
    for reused in
        [r#""id":1.0,"method":"ping""#, r#""id":"\u0061","method":"tools/call","params":GOOD"#]
    {
        assert_eq!(proxy.ask(line(reused))["error"]["code"], -32600);
    }
    assert_eq!(proxy.seen().len(), 2);
    assert_eq!(text(&proxy.ask(notification("test/release", json!({})))), "released");
    assert_refused(&proxy.ask(call(1, "echo", json!({"n": 99}))), "- n: must be");
    assert!(text(&proxy.ask(call(1, "echo", json!({})))).contains("tools/call"));
}

#[test]
fn an_oversized_line_is_answered_under_its_id() {
    let mut proxy = Proxy::start("", &["--max-line-bytes", "4096"], &[]).warm();
    let long = "x".repeat(300_000);
    let response =
        proxy.ask(line(&format!(r#""method":"tools/call","params":{{"id":"{long}"}},"id":5"#)));
    assert_eq!((&response["id"], &response["error"]["code"]), (&json!(5), &json!(-32600)));

    // A server that asked something is not left waiting.
    assert!(proxy.ask(line(&format!(r#""result":{{"a":"{long}"}},"id":6"#)))["id"].is_null());
    let told: Value = serde_json::from_str(&proxy.seen().concat()).unwrap();
    assert!(told["id"] == 6 && told["error"].is_object(), "{told}");

    proxy.send(call(7, "hold", json!({})));
    assert_eq!(proxy.seen().len(), 1);
    let params = json!({"line": line(r#""result":{"a":"PAD"},"id":7"#), "times": 300_000});
    let response = proxy.ask(notification("test/write", params));
    assert_eq!((&response["id"], &response["error"]["code"]), (&json!(7), &json!(-32603)));

    let params = json!({"line": line(r#""method":"m","params":["PAD"],"id":8"#), "times": 300_000});
    proxy.send(notification("test/write", params));
    eventually("the server is told", || proxy.seen().concat().contains(r#""id":8,"error""#));
}

#[test]
fn an_odd_answer_to_the_server_does_not_fail_a_call_with_its_id() {
    let mut proxy = Proxy::plain().warm();
    proxy.send(call(0, "hold", json!({})));
    let padded = line(r#""id":0,"method":null,"result":{},"error":null"#);
    proxy.send(&padded);
    assert!(proxy.ask(line(r#""id":0"#))["id"].is_null());
    let seen = proxy.seen();
    assert!(seen.len() == 3 && seen[1] == padded && seen[2].contains("-32600"), "{seen:?}");
    assert_eq!(text(&proxy.ask(notification("test/release", json!({})))), "released");
}

#[test]
fn a_batch_is_served_in_the_one_revision_that_has_them() {
    let mut proxy = Proxy::plain();
    let mut agree =
        |revision| proxy.ask(request(0, "initialize", json!({"protocolVersion": revision})));
    agree("2025-03-26");
    let (good, note) = (call(1, "echo", json!({"n": 1})), notification("note", json!({})));
    let others =
        [call(2, "echo", json!({"n": 99})), request(3, "tools/list", json!({})), "7".into()];
    let answers = proxy.ask(format!("[{good},{note},{}]", others.join(",")));
    let answer =
        |id: Value| answers.as_array().unwrap().iter().find(|answer| answer["id"] == id).unwrap();
    assert_eq!((text(answer(json!(1))), answers.as_array().unwrap().len()), (&*good, 4));
    assert_refused(answer(json!(2)), "- n: must be");
    assert!(answer(json!(3))["result"]["tools"].is_array());
    assert_eq!(answer(Value::Null)["error"]["code"], -32600);
    assert_eq!(proxy.seen()[1..], [note.clone(), good.clone()]);

    // Notifications have no answer, and a cancelled request does not hold up the rest.
    proxy.send(format!("[{note}]"));
    proxy.send(format!("[{},{}]", call(4, "hold", json!({})), call(5, "echo", json!({"n": 0}))));
    let answers = proxy.ask(notification("notifications/cancelled", json!({"requestId": 4})));
    assert_eq!((&answers[0]["id"], answers.get(1)), (&json!(5), None));
    assert_eq!(proxy.ask("[]")["error"]["code"], -32600);

    proxy.ask(request(0, "initialize", json!({"protocolVersion": "2025-06-18"})));
    assert_eq!(proxy.ask(format!("[{good}]"))["error"]["code"], -32600);
}

#[test]
fn a_result_inside_a_batch_from_the_server_is_checked() {
    let answer = reply_line(&json!({"result": {"structuredContent": {"n": 9}}}));
    let answers = Proxy::plain().ask(call(1, "reply", json!({"with": format!("[{answer}]")})));
    assert_refused(&answers[0], "did run");
}
