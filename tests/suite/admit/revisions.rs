//! Replies against the protocol's published schemas.

use argwall::ToolError;

use super::*;

#[test]
fn every_reply_is_valid_in_every_revision() {
    let Some(folder) = argwall_tests::outside_data("mcp-schema") else { return };
    let mut results = Vec::new();
    for ending in [
        PAID,
        Ending::Result(
            b"{\r\n \"content\": [ ], \"_meta\": {\"a\": 1}, \"resultType\": \"complete\"}",
        ),
        Ending::Result(br#"{"structuredContent": {}, "_meta": null, "resultType": null}"#),
        Ending::Result(b"7"),
        Ending::ToolError(ToolError::new("\u{0}\"\\\u{2028}")),
        Ending::Exception("boom"),
        Ending::Cancelled,
    ] {
        let server = server(&format!("unknown_tool = 'result'\nrate = '4/h'\n{KEYED}"));
        results.extend(server.pay(&ADA, PAY).unwrap().finish(ending).as_deref().map(parse));
        for (name, arguments) in [("pay", PAY), ("pay", "{\n"), ("\n", "{}"), ("pay", PAY)] {
            let line =
                server.gate.admit(Call::new(name, arguments).by(&ADA)).unwrap_err().response("1");
            assert!(!line.contains(['\r', '\n']));
            // A duplicate key would pass unseen through serde_json.
            document(&line);
            results.push(parse(&line)["result"].take());
        }
    }
    let error =
        parse(&server("").gate.admit(Call::new("py", "{}")).unwrap_err().response(r#""a""#));
    assert_eq!(error["error"]["code"], -32602);

    for (revision, definitions, error_type) in [
        ("2025-06-18", "definitions", "JSONRPCError"),
        ("2025-11-25", "$defs", "JSONRPCErrorResponse"),
        ("2026-07-28", "$defs", "JSONRPCErrorResponse"),
    ] {
        let mut schema =
            parse(&std::fs::read_to_string(folder.join(format!("{revision}.json"))).unwrap());
        let mut validator = |name: &str| {
            schema["$ref"] = format!("#/{definitions}/{name}").into();
            jsonschema::validator_for(&schema).unwrap()
        };
        assert!(validator(error_type).is_valid(&error), "{revision}");
        let validator = validator("CallToolResult");
        assert!(!validator.is_valid(&json!({})));
        for result in &results {
            assert!(validator.is_valid(result), "{revision}: {result}");
        }
    }
}

#[test]
fn a_task_handle_is_replayed_as_it_was() {
    for handle in [json!({"resultType": "task", "taskId": "1"}), json!({"task": {"taskId": "1"}})] {
        let server = server(KEYED);
        let json = handle.to_string();
        assert_eq!(server.pay(&ADA, PAY).unwrap().finish(Ending::Result(json.as_bytes())), None);
        let mut replay = parse(&server.pay(&ADA, PAY).unwrap_err().json());
        assert!(replay.as_object_mut().unwrap().remove("_meta").is_some());
        assert_eq!(replay, handle);
    }
}
