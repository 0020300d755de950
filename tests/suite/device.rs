//! What `argwall generate` compiles, run on this machine. `scripts/test-firmware` has the C and QEMU.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use argwall_compiler::generate::Firmware;
use argwall_core::Kind;
use argwall_core::device::{Checker, Link, Scalar, Server, ServerInfo, ToolResult};
use argwall_core::json::Json;
use argwall_tests::device::Pair;
use argwall_tests::device_server::{self, firmware as device_case};
use argwall_tests::{guard, project_root};
use serde_json::{Value, json};

fn pair(field: Value, policy: &str) -> Pair {
    let policy = format!("repair = []\nlimits.bytes = 4000\nfill_defaults = true\n{policy}");
    Pair::new(json!({"type": "object", "properties": {"v": field}}), policy).unwrap()
}

fn refusal(pair: &Pair, text: &str) -> String {
    pair.on_device(text.as_bytes()).unwrap_err().1
}

#[test]
fn verdicts_texts_and_structs_are_the_evaluators() {
    let (mut kinds, mut evaluated, mut failed) = (BTreeMap::new(), 0, Vec::new());
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let Some(pair) = Pair::random(&mut random) else { continue };
        evaluated += usize::from(pair.firmware.features().contains(&"evaluator"));
        let compare_calls = AssertUnwindSafe(|| {
            (0..40)
                .for_each(|_| *kinds.entry(pair.compare(&pair.call(&mut random))).or_insert(0) += 1)
        });
        failed.extend(catch_unwind(compare_calls).is_err().then_some(seed));
    }
    assert_eq!(failed, [0; 0], "the two differ under these seeds");
    assert!((20..200).contains(&evaluated), "{evaluated}");
    for kind in [None, Some(Kind::Invalid), Some(Kind::Malformed), Some(Kind::Limit)] {
        assert!(kinds[&kind] > 500, "{kinds:?}");
    }
}

/// The C asserts every size and offset that the image was written for.
#[test]
fn c_lays_the_structs_out_as_the_image_says() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated-c");
    std::fs::create_dir_all(&folder).unwrap();
    let mut all = String::new();
    for (seed, pair) in
        (0..60).filter_map(|seed| Some((seed, Pair::random(&mut fastrand::Rng::with_seed(seed))?)))
    {
        let files = pair.firmware.to_c(&format!("t{seed}"));
        std::fs::write(folder.join(format!("t{seed}.h")), files.header).unwrap();
        all += &files.source;
    }
    std::fs::write(folder.join("all.c"), all).unwrap();
    let mut cc = std::process::Command::new("cc");
    cc.args(["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", "-I"]);
    assert!(
        cc.arg(project_root().join("ffi-c/include"))
            .arg(folder.join("all.c"))
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn max_bytes_counts_bytes_on_a_host_too() {
    let schema = json!({"properties": {"v": {"type": "string", "maxLength": 32}}});
    let guard = guard(&schema, "tools.t.fields.v.max_bytes = 32");
    let call = |text: String| json!({"v": text}).to_string();
    assert!(guard.is_valid("t", call("é".repeat(16)).as_bytes()));
    assert!(!guard.is_valid("t", call("a\0".into()).as_bytes()));
    assert!(!guard.is_valid("t", call("é".repeat(18)).as_bytes()));
    let pair = pair(schema["properties"]["v"].clone(), "tools.t.fields.v.max_bytes = 32");
    let said = "v: must be a string of at most 32 bytes as UTF-8, with no NUL; received 36 bytes.";
    assert!(refusal(&pair, &call("é".repeat(18))).ends_with(said));
    let error =
        Pair::new(json!({"properties": {"v": {"type": "integer"}}}), pair.policy).err().unwrap();
    assert!(error.to_string().contains("`max_bytes` cannot apply"), "{error}");
}

#[test]
fn what_is_accepted_fits_and_the_rest_is_refused() {
    let text = pair(json!({"type": "string", "maxLength": 2}), "");
    assert_eq!(text.on_device(r#"{"v":"😀😀"}"#.as_bytes()), Ok(json!({"v": "😀😀"})));
    assert!(refusal(&text, r#"{"v":"a\u0000"}"#).contains("with no NUL"));
    let integer = pair(json!({"type": "integer"}), "");
    assert_eq!(integer.on_device(br#"{"v":-9223372036854775808}"#), Ok(json!({"v": i64::MIN})));
    assert!(refusal(&integer, r#"{"v":9223372036854775808}"#).contains("to 9223372036854775807"));
    assert!(
        refusal(&pair(json!({"type": "number"}), ""), r#"{"v":1e999}"#)
            .contains("a double can hold")
    );
}

#[test]
fn a_time_with_more_decimals_than_room_is_refused() {
    let sent = |decimals| format!("2027-01-01T10:00:00.{}+05:30", "7".repeat(decimals));
    let time = json!({"type": "string", "format": "date-time"});
    for (field, policy, room) in [
        (time.clone(), "", 13),
        (json!({"anyOf": [time, {"type": "null"}]}), "", 13),
        (json!({"anyOf": [time, {"type": "null"}]}), "tools.t.fields.v.max_bytes = 60", 34),
        (time.clone(), "tools.t.fields.v.max_bytes = 60", 34),
        (json!({"type": "string", "format": "date-time", "maxLength": 50}), "", 24),
        (json!({"allOf": [time, {"not": {"const": ""}}]}), "", 13),
    ] {
        let pair = pair(field.clone(), policy);
        let fitting = json!({"v": sent(room)});
        assert_eq!(pair.on_device(fitting.to_string().as_bytes()), Ok(fitting), "{field}");
        for decimals in [room + 1, 200] {
            let message = refusal(&pair, &json!({"v": sent(decimals)}).to_string());
            assert!(message.contains("at most"), "{field}: {message}");
        }
    }
}

#[test]
fn no_number_is_rounded_onto_an_exclusive_bound() {
    let share = pair(json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}), "");
    assert_eq!(share.on_device(br#"{"v":1e-300}"#), Ok(json!({"v": 1e-300})));
    for text in [r#"{"v":1e-400}"#, r#"{"v":0.99999999999999999999}"#] {
        assert!(refusal(&share, text).contains("a double can hold"), "{text}");
    }
    let below_zero = pair(json!({"type": "number", "exclusiveMaximum": 0}), "");
    assert!(refusal(&below_zero, r#"{"v":-1e-400}"#).contains("a double can hold"));
    let inclusive = pair(json!({"type": "number", "minimum": 0}), "");
    assert_eq!(inclusive.on_device(br#"{"v":1e-400}"#), Ok(json!({"v": 0.0})));
}

#[test]
fn a_field_with_no_bound_is_an_error_that_says_what_to_add() {
    for (field, help) in [
        (json!({"type": "string"}), "`tools.t.fields.v.max_bytes = 64`"),
        (json!({"type": "string", "pattern": "^a{3}"}), "add `maxLength`"),
        (json!({"type": "array", "items": {"type": "boolean"}}), "add `maxItems`"),
        (
            json!({"type": "array", "maxItems": 2, "items": {"type": "string"}}),
            "fields.\"v/*\".max_bytes",
        ),
        (json!({"type": ["string", "integer"], "maxLength": 4}), "add one `type`"),
        (json!({"type": ["boolean", "string"]}), r#"schema = { type = "boolean" }"#),
        (json!({"type": "object"}), "list its members"),
        (json!({"$ref": "#"}), "holds itself"),
    ] {
        let error = Pair::new(json!({"properties": {"v": field}}), String::new()).err().unwrap();
        assert!(error.to_string().contains(help), "{error}");
    }
}

#[test]
fn a_policy_that_a_device_cannot_enforce_is_an_error() {
    let schema = json!({"properties": {"v": {"type": "integer"}}, "required": ["v"]});
    for (policy, named) in [
        ("store = 'memory'\ntools.t.idempotency = true", "`idempotency`"),
        ("tools.t.lookups.order = { by = 'v' }", "`lookups`"),
        ("budgets.b = { limit = 9, per = '1d' }\ntools.t.spends.b = 'args.v'", "`spends`"),
        ("tools.t.approval = true", "`approval`"),
        ("tools.t.approval = { when = 'args.v > 5' }", "`approval`"),
        ("tools.t.marks.untrusted = '5min'", "`marks`"),
        ("mode = 'audit'", "`mode`"),
        ("tools.t.mode = 'observe'", "`mode`"),
        ("tools.t.rules = [{ check = 'args.v > 0', message = 'm', mode = 'observe' }]", "observed"),
        ("store = 'sqlite:calls.db'\ntools.t.rate = '1/h'", "`store`"),
    ] {
        let error = Pair::new(schema.clone(), policy.into()).err().expect(policy).to_string();
        assert!(error.contains(named) && error.contains("generated server"), "{error}");
    }
}

#[test]
fn names_may_be_as_long_as_a_byte_can_count() {
    let schema = |length: usize| json!({"properties": {"k".repeat(length): {"enum": ["é".repeat(127)]}}, "required": ["k".repeat(length)]});
    let policy = "repair = []\nlimits.bytes = 4000";
    let pair = Pair::new(schema(254), policy.into()).unwrap();
    assert_eq!(
        pair.compare(json!({"k".repeat(254): "é".repeat(127)}).to_string().as_bytes()),
        None
    );
    assert_eq!(pair.compare(b"null"), Some(Kind::Invalid));
    let error = Pair::new(schema(255), policy.into()).err().unwrap().to_string();
    assert!(error.contains("over 254 bytes"), "{error}");
}

#[test]
fn a_union_needs_the_evaluator_and_is_one_struct() {
    let branch = |kind, name: &str, most| json!({"type": "object", "required": ["kind", name], "properties": {"kind": {"const": kind}, name: {"type": "integer", "minimum": 0, "maximum": most}}});
    let pair =
        pair(json!({"oneOf": [branch("dim", "level", 100), branch("wait", "ms", 5000)]}), "");
    assert_eq!(pair.firmware.needs[0].reason, "`oneOf` at #/properties/v");
    assert_eq!(pair.compare(br#"{"v":{"kind":"wait","ms":4000}}"#), None);
    assert_eq!(pair.compare(br#"{"v":{"kind":"dim","ms":4000}}"#), Some(Kind::Invalid));
}

#[test]
fn text_for_a_container_is_repaired_only_on_request() {
    let schema = json!({"properties": {"v": {"type": "array", "maxItems": 2, "items": {"type": "boolean"}}}});
    let small = Pair::new(schema.clone(), String::new()).unwrap();
    assert_eq!(small.firmware.features(), ["device"]);
    assert!(
        refusal(&small, r#"{"v":"[true]"}"#)
            .ends_with("Send the value itself, not JSON text in a string.")
    );
    let repairing = Pair::new(schema, "repair = ['containers']".into()).unwrap();
    assert_eq!(repairing.on_device(br#"{"v":"[true]"}"#), Ok(json!({"v": [true]})));
}

#[test]
fn a_flood_of_faults_is_counted_in_little_memory() {
    let pair = pair(json!({"type": "boolean"}), "");
    let members: Vec<_> = (0..300).map(|n| format!("\"k{n}\":[{n}]")).collect();
    assert!(pair.firmware.sizes.memory[0] < 4000 + 2560);
    let text = refusal(&pair, &format!("{{{}}}", members.join(",")));
    assert!(text.contains("these 300 problems") && text.ends_with("and 276 more"), "{text}");
}

#[derive(Default)]
struct Wire {
    sent: Vec<u8>,
    clock_ms: u64,
}

impl Link for Wire {
    fn send(&mut self, bytes: &[u8]) {
        self.sent.extend_from_slice(bytes);
    }

    fn clock_ms(&mut self) -> u64 {
        self.clock_ms
    }
}

fn server<'a>(firmware: &'a Firmware, memory: &'a mut Vec<u64>) -> Server<'a> {
    memory.resize(firmware.sizes.memory[1] / 8, 0);
    Server::new(
        Checker::new(&firmware.image, memory).unwrap(),
        ServerInfo { name: b"a \"device\"", version: b"1" },
    )
}

/// The reply to a line, which arrives in pieces of `step` bytes.
fn ask_by(
    server: &mut Server<'_>,
    line: &str,
    (step, clock_ms): (usize, u64),
    handler: fn(&mut ToolResult<'_>),
) -> Value {
    let mut wire = Wire { clock_ms, ..Wire::default() };
    for piece in format!("{line}\r\n").as_bytes().chunks(step) {
        server.receive(piece, &mut wire, &mut |_, _, result| handler(result));
    }
    assert_eq!(wire.sent.iter().position(|&byte| byte == b'\n'), wire.sent.len().checked_sub(1));
    if wire.sent.is_empty() { Value::Null } else { serde_json::from_slice(&wire.sent).unwrap() }
}

fn ask(server: &mut Server<'_>, line: &str) -> Value {
    let replies = [1, 7, usize::MAX].map(|step| ask_by(server, line, (step, 0), |_| {}));
    assert!(replies.iter().all(|reply| *reply == replies[0]), "{replies:?}");
    replies[0].clone()
}

fn request(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": "a\"1", "method": method, "params": params}).to_string()
}

#[test]
fn odd_messages_get_the_answer_of_the_protocol() {
    let (firmware, mut memory) = (device_case(), Vec::new());
    let server = &mut server(&firmware, &mut memory);
    for (line, code, id) in [
        ("", None, None),
        (r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#, None, None),
        (r#"{"jsonrpc":"2.0","id":1,"result":{}}"#, None, None),
        (r#" { "id" : 1 , "\u006dethod" : "pin\u0067" , "jsonrpc" : "2.0" } "#, None, Some(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"ping""#, Some(-32700), Some(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"ping"} x"#, Some(-32700), Some(1)),
        (r#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#, Some(-32700), None),
        (r#"{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"}"#, Some(-32600), None),
        (r#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, Some(-32600), None),
        (r#"{"id":1,"method":"ping"}"#, Some(-32600), Some(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"prompts/list"}"#, Some(-32601), Some(1)),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":5}}"#,
            Some(-32602),
            Some(1),
        ),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"cursor":"99"}}"#,
            Some(-32602),
            Some(1),
        ),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"reboot","arguments":{},"argument\u0073":{}}}"#,
            Some(-32600),
            Some(1),
        ),
    ] {
        let reply = ask(server, line);
        assert_eq!((reply["error"]["code"].as_i64(), reply["id"].as_i64()), (code, id), "{line}");
    }
    let hello =
        json!({"capabilities": {"pad": "}\"".repeat(9000)}, "protocolVersion": "2025-06-18"});
    let result = &ask(server, &request("initialize", hello))["result"];
    assert_eq!(
        (&result["protocolVersion"], &result["serverInfo"]["name"]),
        (&json!("2025-06-18"), &json!("a \"device\""))
    );
    let long = json!({"name": "show_text", "arguments": {"text": "x".repeat(9000)}});
    let text = &ask(server, &request("tools/call", long))["result"]["content"][0]["text"];
    assert!(
        text.as_str().unwrap().contains("the limit is 1024 bytes; received 9011 bytes"),
        "{text}"
    );
}

#[test]
fn damaged_messages_get_json_and_run_only_what_they_ask_for() {
    let (firmware, mut random) = (device_case(), fastrand::Rng::with_seed(1));
    let handled = (0..5000)
        .filter(|_| device_server::answer(&firmware, &device_server::message(&mut random)));
    assert!((500..2500).contains(&handled.count()));
}

#[test]
fn the_list_follows_scopes_and_pages() {
    let (firmware, mut memory, mut words) = (device_case(), Vec::new(), [0; 64]);
    let admin = Json::parse(br#"{"scopes":["admin"]}"#, &mut words).unwrap();
    let server = &mut server(&firmware, &mut memory);
    server.set_page_size(4);
    for (caller, count) in [(Json::NULL, 10), (admin, 11)] {
        server.set_caller(caller);
        let (mut tools, mut params) = (Vec::new(), json!({}));
        while !params.is_null() {
            let page = ask(server, &request("tools/list", params))["result"].take();
            assert!(page["tools"].as_array().unwrap().len() <= 4);
            tools.extend(page["tools"].as_array().unwrap().clone());
            params = page.get("nextCursor").map_or(Value::Null, |cursor| json!({"cursor": cursor}));
        }
        assert_eq!(tools.len(), count);
        assert_eq!(tools[count - 1]["inputSchema"]["required"], json!(["confirm"]));
        assert_eq!(
            tools[5],
            serde_json::from_str::<Value>(&firmware.tools[5].compiled.listed).unwrap()
        );
    }
}

#[test]
fn a_rate_counts_only_calls_that_run() {
    let (firmware, mut memory) = (device_case(), Vec::new());
    let server = &mut server(&firmware, &mut memory);
    let mut reboot = |confirm: bool, clock_ms| {
        let line =
            request("tools/call", json!({"name": "reboot", "arguments": {"confirm": confirm}}));
        ask_by(server, &line, (64, clock_ms), |result| result.text("ran"))["result"]["content"][0]["text"].take()
    };
    assert_ne!(reboot(false, 0), "ran");
    assert_eq!(reboot(true, 0), "ran");
    let said = "Rate limit reached: at most 1 call to reboot per minute. The call was not made. Retry in 15 seconds.";
    assert_eq!(reboot(true, 45_000), said);
    assert_eq!(reboot(true, 60_000), "ran");
}

#[test]
fn a_long_refusal_is_streamed_whole() {
    let pair = pair(json!({"type": "boolean"}), "");
    let mut memory = Vec::new();
    for length in 1..40 {
        let arguments: Value =
            (0..24).map(|n| (format!("{n}\"{}", "é".repeat(length)), n)).collect();
        let reply = ask(
            &mut server(&pair.firmware, &mut memory),
            &request("tools/call", json!({"name": "t", "arguments": arguments})),
        );
        assert_eq!(reply["result"]["content"][0]["text"], refusal(&pair, &arguments.to_string()));
    }
}

#[test]
fn a_result_is_json_whatever_a_handler_writes() {
    let (firmware, mut memory) = (device_case(), Vec::new());
    let server = &mut server(&firmware, &mut memory);
    let line = request("tools/call", json!({"name": "get_status"}));
    let result = ask_by(server, &line, (64, 0), |result| {
        result.field("a\"", Scalar::Decimal(-5, 2));
        result.text(b"\xff\n");
        result.decimal(i64::MIN, 0);
        result.end();
        result.begin_array("list");
        result.field("", Scalar::Boolean(true));
        result.begin_object("");
        result.field("b", Scalar::Text(b"\0"));
    })["result"]
        .take();
    let fields = json!({"a\"": -0.05, "list": [true, {"b": "\0"}]});
    assert_eq!(result["content"][0]["text"], "\u{fffd}\n-9223372036854775808");
    assert_eq!(
        serde_json::from_str::<Value>(result["content"][1]["text"].as_str().unwrap()).unwrap(),
        fields
    );
    assert_eq!((&result["structuredContent"], &result["isError"]), (&fields, &Value::Null));
    let flooded = ask_by(server, &line, (64, 0), |result| {
        (0..9000).for_each(|_| result.field("k", Scalar::Null))
    });
    assert_eq!(
        (&flooded["result"]["isError"], &flooded["result"]["structuredContent"]),
        (&json!(true), &Value::Null)
    );
}
