//! What `finish` sends, stores and logs for each way that a handler can end.

use argwall::ToolError;

use super::*;

const DECLINED: ToolError = ToolError::new("Card \"declined\".\n");

#[test]
fn each_ending_has_its_reply_record_and_event() {
    let result = |json: &'static str| Ending::Result(json.as_bytes());
    let untouched = ToolError { nothing_happened: true, ..DECLINED };
    let late = ToolError { timed_out: true, ..DECLINED };
    let unread = Ending::Unread { is_error: false, result_type: None };
    for (ending, says, retry, event) in [
        (PAID, None, "replayed", "debug ok"),
        (result(r#"{"content":[],"isError":true}"#), None, "replayed", "info tool_error"),
        (result(r#"{"resultType":"task","taskId":"1"}"#), None, "replayed", "debug task"),
        (result(r#"{"task":{"taskId":"1"}}"#), None, "replayed", "debug task"),
        (ASKED, None, "ok", "debug input_required"),
        (Ending::ToolError(DECLINED), Some(DECLINED.text), "replayed", "info tool_error"),
        (Ending::ToolError(untouched), Some(DECLINED.text), "ok", "info tool_error"),
        (Ending::ToolError(late), Some(DECLINED.text), "replayed", "warn timed_out"),
        (Ending::Rejected, None, "ok", "warn rejected"),
        (Ending::ServerError(-32022), None, "ok", "warn server_error"),
        (Ending::ServerError(-32601), None, "conflict", "warn server_error"),
        (Ending::ServerError(-32042), None, "ok", "warn server_error"),
        (Ending::ServerError(-32602), None, "conflict", "warn server_error"),
        (Ending::Exception("boom"), Some("Internal error"), "conflict", "error exception"),
        (Ending::Cancelled, Some("outcome is unknown"), "conflict", "warn cancelled"),
        (result("[]"), Some("did run"), "conflict", "error bad_output"),
        (result(r#"{"content":["#), Some("did run"), "conflict", "error bad_output"),
        (unread, Some("did run"), "conflict", "error bad_output"),
    ] {
        let server = server(KEYED);
        let reply = server.pay(&ADA, PAY).unwrap().finish(ending).map(|reply| text(&reply));
        assert_eq!(reply.is_some(), says.is_some(), "{ending:?}");
        assert!(reply.unwrap_or_default().contains(says.unwrap_or_default()), "{ending:?}");
        let [logged] = &server.events()[..] else { panic!("{ending:?}: not one event") };
        assert_eq!(format!("{} {}", logged["level"], logged["kind"]).replace('"', ""), event);
        assert_eq!(server.run_pay(&ADA, PAY), retry, "{ending:?}");
    }
}

#[test]
fn an_exception_is_logged_whole_and_shown_as_a_reference() {
    let (server, trace) = (server(""), "hunter2\n  at pay".repeat(1000));
    let references = [(); 2].map(|()| {
        let reply = server.pay(&ADA, "{}").unwrap().finish(Ending::Exception(&trace)).unwrap();
        let event = server.events().pop().unwrap();
        assert_eq!(event["detail"], trace);
        assert!(reply.contains(event["reference"].as_str().unwrap()) && !reply.contains("hunter2"));
        event["reference"].clone()
    });
    assert_ne!(references[0], references[1]);
}

#[test]
fn only_successful_results_are_held_to_the_output_schema() {
    let server = server("");
    let finish = |result: &str| {
        let permit = server.gate.admit(Call::new("sum", "{}")).unwrap();
        assert!(permit.needs_result());
        permit.finish(Ending::Result(result.as_bytes())).map(|reply| text(&reply))
    };
    for good in [
        r#"{"structuredContent": {"total": 1, "more": 2}}"#,
        r#"{"structuredContent": {"total": 1, "cut": "\\ \ud83d\ude00 \ude00 \ud83d"}}"#,
        &format!(r#"{{"structuredContent": {{"total": 1, "a": "{}"}}}}"#, "x".repeat(17 << 20)),
        r#"{"isError": true}"#,
        r#"{"isError": true, "structuredContent": 5}"#,
        r#"{"resultType": "input\u005frequired"}"#,
        r#"{"resultType": "task"}"#,
    ] {
        assert_eq!(finish(good), None, "{good}");
    }
    for bad in [
        r#"{"structuredContent": {"total": "hunter2"}}"#,
        r#"{"structuredContent": "{\"total\": 1}"}"#,
        r#"{"structuredContent": null}"#,
        r#"{"structuredContent": {"total": "\ud83d"}}"#,
        r#"{"structuredContent": {"total": NaN}}"#,
        r#"{"structuredContent": {"total": 1, "total": 2}}"#,
        r#"{"structuredContent": {"total": 1}, "structured\u0043ontent": {}}"#,
        r#"{"structuredContent": {}, "task": {}}"#,
        r#"{"content": [], "isError": "true"}"#,
        r#"{"resultType": "novel"}"#,
    ] {
        let reply = finish(bad).expect(bad);
        assert!(reply.contains("did run") && !reply.contains("hunter2"), "{reply}");
        assert!(!reply.contains("again"), "{reply}");
    }
}

#[test]
fn bad_output_is_replayed_as_the_error_that_it_became() {
    let server = server("tools.sum.idempotency = {}");
    let call = Call::new("sum", "{}").by(&ADA);
    let result = Ending::Result(br#"{"structuredContent": {"total": "hunter2"}}"#);
    let first = server.gate.admit(call).unwrap().finish(result).unwrap();
    assert_eq!(server.events()[0]["problems"], json!([{"path": "/total", "code": "type"}]));
    let replay = server.gate.admit(call).unwrap_err().json().into_owned();
    assert!(text(&replay) == text(&first) && !replay.contains("hunter2"));
}

#[test]
fn a_result_that_nothing_needs_may_go_unread() {
    let server = server("");
    let permit = server.pay(&ADA, "{}").unwrap();
    assert!(!permit.needs_result() && !permit.may_block() && permit.is_unchanged());
    assert_eq!(
        permit.finish(Ending::Unread { is_error: true, result_type: Some("complete") }),
        None
    );
    assert_eq!(server.events()[0]["kind"], "tool_error");
}

#[test]
fn the_keys_of_a_result_are_neither_echoed_nor_logged() {
    let count = json!({"type": "integer"});
    for (schema, result, path) in [
        (json!({"additionalProperties": count}), r#"{"ada@example.com": "x"}"#, ""),
        (json!({"additionalProperties": false}), r#"{"ada@example.com": 1}"#, ""),
        (json!({"propertyNames": {"maxLength": 2}}), r#"{"ada@example.com": 1}"#, ""),
        (
            json!({"patternProperties": {"@": {"required": ["n"]}}}),
            r#"{"ada@example.com": {}}"#,
            "",
        ),
        (json!({"type": "object"}), r#"{"ada@example.com": 1, "ada@example.com": 2}"#, "none"),
        (
            json!({"properties": {"by": {"additionalProperties": {"properties": {"n": count}}}}}),
            r#"{"by": {"ada@example.com": {"n": "x"}}}"#,
            "/by",
        ),
        (
            json!({"properties": {"by": {"properties": {"n": count}}}}),
            r#"{"by": {"n": "ada"}}"#,
            "/by/n",
        ),
    ] {
        let server = Server::without_tools("", Options::default());
        let tools = json!([{"name": "t", "inputSchema": {}, "outputSchema": schema}]);
        server.gate.set_tools(tools.to_string()).unwrap();
        let result = format!(r#"{{"structuredContent": {result}}}"#);
        let permit = server.gate.admit(Call::new("t", "{}")).unwrap();
        let reply = permit.finish(Ending::Result(result.as_bytes())).expect(&result);
        let event = &server.events()[0];
        assert!(!format!("{reply}{event}").contains("ada"), "{reply} {event}");
        assert_eq!(event["problems"][0]["path"].as_str().unwrap_or("none"), path, "{schema}");
    }
}

#[test]
fn a_faulty_output_schema_is_logged_once_and_costs_no_result() {
    let server = Server::without_tools("", Options::default());
    let schema = json!({"required": ["a"], "properties": {"a": {"$ref": "#/gone"}}});
    server
        .gate
        .set_tools(json!([{"name": "t", "inputSchema": {}, "outputSchema": schema}]).to_string())
        .unwrap();
    let [fault] = &server.events()[..] else { panic!("not one event") };
    assert!(
        fault["detail"].as_str().unwrap().contains("outputSchema#/properties/a/$ref"),
        "{fault}"
    );
    assert_eq!(server.run(Call::new("t", "{}")), "ok");
}
