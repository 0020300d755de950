//! Under `observe`, both sides see what they would without the proxy.

use super::*;

const POLICY: &str = "mode = 'observe'\nrate = '1/h'\n[tools]\nadmin.allow = false\npay.confirm = true\n\
    echo.idempotency = { key = 'key' }\nmisspelt.allow = false";

/// Sends what `enforce` would refuse, repair or replace, and checks that it is not.
fn assert_unchanged(proxy: &mut Proxy) {
    let echoed = [
        call(1, "echo", json!({"n": 99, "invented": 1})),
        call(1, "echo", json!({"n": 2.0, "tags": "[1]", "key": "k"})),
        call(1, "echo", json!({"n": 2.0, "tags": "[1]", "key": "k"})),
        call(1, "admin", json!({})),
        call(1, "pay", Value::Null),
        call(1, "unknown", json!({})),
        call(1, "echo", json!({})).replace(r#""method""#, r#""method":"ping","method""#),
    ];
    for line in &echoed {
        assert_eq!(text(&proxy.ask(line)), line);
    }
    assert_eq!(proxy.seen(), echoed);
    let trace = json!([{"type": "text", "text": "Error\n    at /a.js:1:1"}]);
    for result in
        [json!({"structuredContent": {"n": 9}}), json!({"isError": true, "content": trace})]
    {
        let line = reply_line(&json!({"result": result}));
        proxy.send(call(1, "reply", json!({"with": line})));
        assert_eq!(proxy.line(), line.replace("ID", "1"));
    }
    proxy.send(call(2, "hold", json!({})));
    proxy.send(notification("notifications/cancelled", json!({"requestId": 2})));
    proxy.ask(call(3, "echo", json!({})));
    assert_eq!(text(&proxy.ask(notification("test/release", json!({})))), "released");
}

#[test]
fn nothing_changes_and_refusals_are_logged() {
    let mut proxy = Proxy::start(POLICY, &[], &[]);
    let greeting = proxy.ask(request(0, "initialize", json!({"protocolVersion": "2025-11-25"})));
    assert_eq!(greeting["result"]["capabilities"], json!({"tools": {}}));
    let page = proxy.ask(request(0, "tools/list", json!({"cursor": "4"})));
    assert_eq!(page["result"]["tools"][0]["name"], "admin");
    proxy.seen();
    assert_unchanged(&mut proxy);
    let events = proxy.events();
    for kind in ["invalid", "rate_limited", "bad_message"] {
        assert!(events.iter().any(|event| event["kind"] == kind), "{kind}: {events:?}");
    }
}

#[test]
fn nor_does_a_broken_store_or_a_list_that_cannot_be_read() {
    let broken = format!("store = 'sqlite:{}'\n{POLICY}", "/dev/null/no/folder.db");
    assert_unchanged(&mut Proxy::start(&broken, &[], &[]));
    assert_unchanged(&mut Proxy::start(POLICY, &[], &["endless"]));
    assert_unchanged(&mut Proxy::start(POLICY, &["--timeout", "0.2"], &["mute"]));
    let mut proxy = Proxy::start(POLICY, &[], &["unlisted"]);
    let error = &proxy.ask(request(0, "tools/list", json!({})))["error"];
    assert_eq!(*error, json!({"code": -32000, "message": "not yet"}));
}
