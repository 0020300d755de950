//! Calls that are answered with a task, whose result is fetched later.

use super::*;

const TRACE: &str = "Error: hunter2\n    at run (/srv/a.js:3:9)";

/// Has the server answer a request with `members`, and gives what the client gets.
fn answered(proxy: &mut Proxy, method: &str, task: &str, members: Value) -> Value {
    proxy.send(request("fetch", method, json!({"taskId": task})));
    proxy.ask(notification(
        "test/write",
        json!({"line": reply_line(&members).replace("ID", "\"fetch\"")}),
    ))
}

fn task_call(id: u32, arguments: Value) -> String {
    request(id, "tools/call", json!({"name": "reply", "arguments": arguments, "task": {}}))
}

fn handle(task: &str) -> String {
    reply_line(&json!({"result": {"task": {"taskId": task, "status": "working"}}}))
}

#[test]
fn a_result_that_is_fetched_later_is_checked() {
    let mut proxy = Proxy::plain();
    assert_eq!(
        proxy.ask(task_call(1, json!({"with": handle("t")})))["result"]["task"]["taskId"],
        "t"
    );
    let mut fetch = |members| answered(&mut proxy, "tasks/result", "t", members);
    let good = json!({"structuredContent": {"n": 1}});
    assert_eq!(fetch(json!({"result": good}))["result"], good);
    assert_refused(&fetch(json!({"result": {"structuredContent": {"n": 9}}})), "did run");
    let crash = json!({"isError": true, "content": [{"type": "text", "text": TRACE}]});
    assert_refused(&fetch(json!({"result": crash})), "Internal error");
    assert_refused(&fetch(json!({"error": {"code": -32603, "message": TRACE}})), "Internal error");

    let state = json!({"taskId": "t", "status": "failed", "statusMessage": TRACE});
    let told = notification("notifications/tasks/status", state.clone());
    for heard in [
        answered(&mut proxy, "tasks/get", "t", json!({"result": state})),
        answered(&mut proxy, "tasks/list", "t", json!({"result": {"tasks": [state]}})),
        proxy.ask(notification("test/write", json!({"line": told}))),
    ] {
        let heard = heard.to_string();
        assert!(heard.contains("Internal error") && !heard.contains("hunter2"), "{heard}");
    }
}

#[test]
fn a_replay_has_the_form_that_the_retry_asks_for() {
    let mut proxy = Proxy::start("tools.reply.idempotency = { key = 'key' }", &[], &[]);
    let result = json!({"result": {"structuredContent": {"n": 1}}});

    let plain = json!({"key": "plain", "with": reply_line(&result)});
    proxy.ask(call(1, "reply", plain.clone()));
    let task = proxy.ask(task_call(2, plain))["result"]["task"].clone();
    assert_eq!(task["status"], "completed");
    let fetched = proxy.ask(request(3, "tasks/result", json!({"taskId": task["taskId"]})));
    assert_eq!(fetched["result"]["structuredContent"]["n"], 1);
    assert_eq!(proxy.seen().len(), 1);

    let tasked = json!({"key": "tasked", "with": handle("t")});
    proxy.ask(task_call(4, tasked.clone()));
    answered(&mut proxy, "tasks/result", "t", result);
    let replay = &proxy.ask(call(5, "reply", tasked))["result"];
    assert_eq!((&replay["structuredContent"]["n"], replay.get("task")), (&json!(1), None));
}
