//! A policy file that changes while the proxy runs.

use super::*;

#[test]
fn the_client_is_told_and_a_call_under_way_finishes_under_the_old_policy() {
    let mut proxy = Proxy::start("tools.hold.idempotency = { key = 'key' }", &[], &[]);
    let greeting = proxy.ask(request(0, "initialize", json!({"protocolVersion": "2025-11-25"})));
    assert_eq!(greeting["result"]["capabilities"]["tools"]["listChanged"], true);
    proxy.send(call(1, "hold", json!({"key": "a"})));
    proxy.ask(call(2, "pay", json!({})));

    proxy
        .scratch
        .file("argwall.toml", "tools.pay.confirm = true\ntools.hold.idempotency = { key = 'key' }");
    assert_eq!(proxy.next()["method"], "notifications/tools/list_changed");
    assert_refused(&proxy.ask(call(3, "pay", json!({}))), "confirm");
    assert_eq!(proxy.ask(notification("test/release", json!({})))["id"], 1);
    assert_eq!(text(&proxy.ask(call(4, "hold", json!({"key": "a"})))), "released");
}

#[test]
fn an_edit_that_does_not_fit_the_tools_or_leaves_the_store_is_not_taken_up() {
    let keyed = "tools.hold.idempotency = true";
    let mut proxy = Proxy::start(&format!("tools.pay.confirm = true\n{keyed}"), &[], &[]);
    for (id, edit) in [(1, "tools.remit.confirm = true"), (3, "store = 'memory'")] {
        assert_refused(&proxy.ask(call(id, "pay", json!({}))), "confirm");
        proxy.scratch.file("argwall.toml", format!("{edit}\n{keyed}"));
        std::thread::sleep(std::time::Duration::from_millis(1300));
        assert_refused(&proxy.ask(call(id + 1, "pay", json!({}))), "confirm");
    }
}

#[test]
fn from_2026_only_a_subscription_is_told() {
    let mut proxy = Proxy::start("rate = 'off'", &[], &[]);
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    for (id, wanted) in [("tools", "toolsListChanged"), ("prompts", "promptsListChanged")] {
        proxy.send(request(
            id,
            "subscriptions/listen",
            json!({"_meta": meta, "notifications": {wanted: true}}),
        ));
        let params =
            json!({"_meta": {"io.modelcontextprotocol/subscriptionId": id}, "notifications": {}});
        let line = notification("notifications/subscriptions/acknowledged", params);
        let honoured = &proxy.ask(notification("test/write", json!({"line": line})))["params"]["notifications"];
        assert_eq!(honoured["toolsListChanged"] == true, id == "tools");
    }
    proxy.scratch.file("argwall.toml", "tools.pay.allow = false");
    assert_eq!(proxy.next()["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], "tools");
    proxy.seen();
}
