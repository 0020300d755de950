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
