//! Learning and listing the server's tools.

use super::*;

fn list(proxy: &mut Proxy) -> Vec<Value> {
    let (mut tools, mut params) = (Vec::new(), json!({}));
    loop {
        let page = &proxy.ask(request(1, "tools/list", params))["result"];
        tools.extend(page["tools"].as_array().unwrap().clone());
        params = json!({"cursor": page["nextCursor"]});
        if page["nextCursor"].is_null() {
            return tools;
        }
    }
}

fn define(name: &str, most: u32, announce: bool) -> String {
    let properties = json!({"n": {"type": "integer", "maximum": most}});
    request(0, "test/define", json!({"name": name, "properties": properties, "announce": announce}))
}

#[test]
fn pages_are_filtered_for_the_caller() {
    let policy = "[tools]\nhold.allow = false\npay.confirm = true\npay.scopes = ['pay']\nadmin.scopes = ['admin']";
    let mut proxy = Proxy::start(policy, &["--caller", r#"{"scopes":["pay"]}"#], &[]);
    let tools = list(&mut proxy);
    assert_eq!(
        Value::from_iter(tools.iter().map(|tool| tool["name"].clone())),
        json!(["echo", "pay", "reply"])
    );
    assert_eq!(tools[1]["inputSchema"]["required"], json!(["confirm"]));
    assert_refused(&proxy.ask(call(2, "hold", json!({}))), "hold");
    assert_refused(&proxy.ask(call(3, "admin", json!({}))), "admin");
    assert_eq!(proxy.seen(), [""; 0]);
}

#[test]
fn follows_changes_whether_or_not_they_are_announced() {
    let mut proxy = Proxy::plain().warm();
    assert_eq!(proxy.ask(define("echo", 1, true))["method"], "notifications/tools/list_changed");
    proxy.next();
    assert_refused(&proxy.ask(call(1, "echo", json!({"n": 2}))), "at most 1");
    proxy.ask(define("new", 2, false));
    assert_refused(&proxy.ask(call(2, "new", json!({"n": 3}))), "at most 2");
    proxy.ask(define("new", 0, false));
    list(&mut proxy);
    assert_refused(&proxy.ask(call(3, "new", json!({"n": 1}))), "at most 0");
}

#[test]
fn a_list_expires() {
    let mut proxy = Proxy::start("rate = 'off'", &[], &["ttl"]).warm();
    proxy.ask(define("echo", 1, false));
    eventually("the new schema holds", || {
        proxy.ask(call(1, "echo", json!({"n": 2})))["result"]["isError"] == true
    });
}

#[test]
fn the_client_is_heard_while_calls_wait_for_the_list() {
    let mut proxy = Proxy::start("", &[], &["asks"]);
    assert_eq!(proxy.ask(call(1, "pay", json!({})))["method"], "roots/list");
    let kept = [call(2, "echo", json!({"n": 1})), call(3, "echo", json!({"n": 2}))];
    proxy.send(&kept[0]);
    proxy.send(notification("notifications/cancelled", json!({"requestId": 1})));
    let answer = r#"{"jsonrpc":"2.0","id":"question","result":{"roots":[]}}"#;
    proxy.send(answer);
    assert_eq!(proxy.ask(&kept[1])["id"], 2);
    assert_eq!(proxy.next()["id"], 3);
    assert_eq!(proxy.seen(), [answer, &kept[0], &kept[1]]);
}

#[test]
fn without_a_list_no_call_is_made() {
    let mut proxy = Proxy::start("", &[], &["unlisted"]);
    assert_refused(&proxy.ask(call(1, "echo", json!({}))), "not made");
    assert_eq!(proxy.seen(), [""; 0]);
    assert!(text(&proxy.ask(call(2, "echo", json!({})))).contains("tools/call"));

    for (flag, timeout, cause) in [("endless", "60", "does not end"), ("mute", "0.2", "in time")] {
        let mut proxy = Proxy::start("", &["--timeout", timeout], &[flag]);
        assert_refused(&proxy.ask(call(1, "echo", json!({}))), "not made");
        assert_eq!(proxy.ask(request(2, "tools/list", json!({})))["error"]["code"], -32603);
        assert_eq!(proxy.seen(), [""; 0]);
        assert!(proxy.events()[0]["detail"].to_string().contains(cause));
    }
}

#[test]
fn the_old_list_outlives_a_failed_reading_unless_it_has_changed() {
    let mut proxy = Proxy::plain().warm();
    let fail_once = notification("test/flag", json!({"flag": "unlisted"}));
    proxy.send(&fail_once);
    assert_eq!(proxy.ask(call(1, "ecko", json!({})))["error"]["code"], -32602);
    proxy.ask(define("echo", 1, true));
    proxy.next();
    proxy.send(&fail_once);
    assert_refused(&proxy.ask(call(2, "echo", json!({}))), "not made");
}

#[test]
fn a_table_that_fits_no_tool_holds_back_only_those_that_it_may_mean() {
    let mut proxy = Proxy::start("tools.pya.allow = false", &[], &[]);
    assert!(text(&proxy.ask(call(1, "echo", json!({})))).contains("tools/call"));
    assert_refused(&proxy.ask(call(2, "pay", json!({}))), "pay is unavailable");
    assert_eq!(proxy.seen().len(), 1);
    let detail = proxy.events()[0]["detail"].to_string();
    assert!(detail.contains("`pya` matches no tool"), "{detail}");
}
