//! Events and counters.

use std::fmt::{self, Write};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};

use super::*;

#[test]
fn an_event_holds_paths_and_codes_but_no_value() {
    let (server, invented) = (server(""), format!("a\n\u{202e}{}", "b".repeat(400)));
    let arguments = json!({"cents": "hunter2", &invented: "hunter2"}).to_string();
    assert_eq!(server.run_pay(&document(r#"{"id": "a\nb", "tenant": 4}"#), &arguments), "invalid");
    assert_eq!(server.run(Call::new(&invented, "{}")), "unknown_tool");
    let [mut invalid, unknown] = server.events().try_into().unwrap();
    assert!(invalid["durationUs"].take().is_u64());
    assert_eq!(
        invalid,
        json!({"level": "warn", "kind": "invalid", "tool": "pay", "caller": r"a\nb", "tenant": "4",
            "durationUs": null, "problems": [{"path": "/cents", "code": "type"},
            {"path": format!(r"/a\n\u{{202e}}{}...", "b".repeat(124)), "code": "unknownField"}]})
    );
    assert!(unknown["tool"].as_str().unwrap().len() < 150);
}

#[test]
fn an_event_explains_its_refusal() {
    let server = server(&format!(
        "tools.sum.scopes = ['a', 'b']\n{KEYED}\
         rules = [{{ check = 'args.cents < 9', name = 'small' }}, {{ check = 'args.cents < 8' }}]"
    ));
    let trace = "4bf92f3577b34da6a3ce929d0e0e4736";
    let traceparent = format!("00-{trace}-00f067aa0ba902b7-01");
    let call = Call::new("pay", r#"{"cents": 9, "key": "k"}"#).by(&ADA);
    server.run(Call { request_id: Some(r#""r\n1""#), traceparent: Some(&traceparent), ..call });
    let scoped = document(r#"{"id": "bob", "scopes": ["a"]}"#);
    let call = Call::new("sum", "{}").by(&scoped);
    server.run(Call { request_id: Some("7"), traceparent: Some("00-hunter2-x-01"), ..call });
    drop(server.pay(&ADA, PAY));
    server.run_pay(&ADA, PAY);

    let [rules, scope, cancelled, conflict] = server.events().try_into().unwrap();
    let problem = |rule| json!({"path": "", "code": "rule", "rule": rule});
    assert_eq!(rules["problems"], json!([problem("small"), problem("tools.pay.rules[1]")]));
    assert_eq!((&rules["requestId"], &rules["traceId"]), (&json!(r"r\n1"), &json!(trace)));
    assert_eq!(
        (&scope["reason"], &scope["missingScopes"]),
        (&json!("missing_scope"), &json!(["b"]))
    );
    assert_eq!((&scope["requestId"], scope.get("traceId")), (&json!("7"), None));
    assert_eq!(cancelled["record"].as_str().unwrap().len(), 32);
    assert_eq!(conflict["record"], cancelled["record"]);
}

#[test]
fn metrics_count_and_time_each_call_once() {
    let [one, other] = ["tools.sum.mode = 'observe'", ""].map(server);
    for server in [&one, &other] {
        server.run_pay(&ADA, "{}");
        server.run(Call::new("sum", "[]"));
    }
    other.gate.set_tools(json!([{"name": "a\"\\\nb", "inputSchema": {}}]).to_string()).unwrap();
    other.run(Call::new("a\"\\\nb", "{}"));
    other.run(Call::new("invented", "{}"));
    let text = argwall::metrics([&one.gate, &other.gate]);
    for line in [
        "# TYPE argwall_calls_total counter",
        r#"argwall_calls_total{tool="pay",kind="ok"} 2"#,
        r#"argwall_calls_total{tool="sum",kind="invalid"} 1"#,
        r#"argwall_observed_total{tool="sum",kind="invalid"} 1"#,
        r#"argwall_calls_total{tool="",kind="unknown_tool"} 1"#,
        r#"argwall_calls_total{tool="a\"\\\nb",kind="ok"} 1"#,
        r#"argwall_call_duration_seconds_bucket{tool="pay",le="60"} 2"#,
        r#"argwall_call_duration_seconds_bucket{tool="sum",le="+Inf"} 2"#,
        r#"argwall_call_duration_seconds_count{tool="sum"} 2"#,
    ] {
        assert!(text.lines().any(|written| written == line), "{line} is not in {text}");
    }
}

#[test]
fn counters_add_up_across_threads_and_share_one_for_unknown_names() {
    let server = server("rate = 'off'");
    std::thread::scope(|scope| {
        for thread in 0..70 {
            let server = &server;
            scope.spawn(move || {
                server.run(Call::new(&format!("tool{thread}"), "{}"));
                ["{}", "{}", "{"].map(|arguments| server.run_pay(&ADA, arguments))
            });
        }
    });
    let counters = server.gate.counters();
    let counts: Vec<_> =
        counters.iter().map(|c| (c.tool.as_deref(), c.decision, c.count)).collect();
    assert_eq!(
        counts,
        [
            (None, Decision::Refused(Kind::UnknownTool), 70),
            (Some("pay"), Decision::Ok, 140),
            (Some("pay"), Decision::Refused(Kind::Malformed), 70),
        ]
    );
}

/// Writes each event's level, target and fields on a line.
struct Lines(Arc<Mutex<String>>);

impl tracing::Subscriber for Lines {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let (mut out, about) = (self.0.lock().unwrap(), event.metadata());
        write!(out, "\n{} {}", about.level(), about.target()).unwrap();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            write!(out, " {field}={value:?}").unwrap();
        });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn tracing_gets_the_same_events() {
    // With a lone subscriber, `tracing` lets another test's thread cache that nobody listens.
    let _second = tracing::Dispatch::new(Lines(Arc::default()));
    let (gate, lines) = (Gate::new(Policy::default()).unwrap(), Arc::<Mutex<String>>::default());
    gate.set_tools(TOOLS).unwrap();
    tracing::subscriber::with_default(Lines(lines.clone()), || {
        drop(gate.admit(Call::new("pay", r#"{"cents": 0}"#).by(&ADA)));
        drop(gate.admit(Call::new("pay", "{}")).unwrap().finish(Ending::Exception("boom")));
    });
    let lines = lines.lock().unwrap();
    let [refusal, exception] = lines.trim().lines().collect::<Vec<_>>()[..] else {
        panic!("{lines}")
    };
    let start = r#"WARN argwall kind="invalid" tool="pay" caller="ada" problems="/cents":minimum duration_us="#;
    assert!(refusal.starts_with(start), "{refusal}");
    assert!(
        exception.starts_with("ERROR") && exception.ends_with(r#"detail="boom""#),
        "{exception}"
    );
}
