//! Inputs that make validators hang, beside `jsonschema`; then the worst inputs found for argwall.
//!
//! A peer that may never finish cannot run under criterion, so each of its cases runs in a child
//! process that is stopped after a few seconds.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use argwall::{Schema, SchemaOptions};
use argwall_benches::fastest_rounds;
use argwall_tests::hostile::{Case, cases};
use argwall_tests::{guard, reference};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(3);

fn seconds(run: impl FnMut()) -> f64 {
    fastest_rounds(&mut [("", Box::new(run))], 0.3)[0]
}

/// Prints the time that `jsonschema` takes to give a verdict with its messages.
fn run_peer(case: &Case) {
    let validator = jsonschema::validator_for(&case.schema.parse().unwrap()).unwrap();
    let check = || {
        let value: Value = case.input.parse().unwrap();
        let messages: Vec<String> =
            validator.iter_errors(&value).map(|error| error.to_string()).collect();
        assert_eq!(messages.is_empty(), case.is_valid);
    };
    print!("{:.3}", seconds(check) * 1e3);
}

fn peer_time(index: usize) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    let mut child = command
        .args(["--peer", &index.to_string()])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(20));
    }
    let was_stopped = child.try_wait().unwrap().is_none() && child.kill().is_ok();
    match child.wait_with_output().unwrap() {
        _ if was_stopped => "stopped".into(),
        output if output.status.success() => String::from_utf8(output.stdout).unwrap(),
        _ => "failed".into(),
    }
}

fn known_cases() {
    println!("{:<48}{:>12}{:>12}{:>14}", "case", "argwall ms", "10x input", "jsonschema ms");
    for (index, (case, larger)) in cases(1).iter().zip(&cases(10)).enumerate() {
        // Ten times the keys is past the default limits.
        let limits = argwall::Limits { bytes: 64 << 20, values: 2_000_000, ..Default::default() };
        let schema =
            Schema::new(&case.schema, &SchemaOptions { limits, ..Default::default() }).unwrap();
        let check = |case: &Case| {
            assert_eq!(
                schema.check(&case.input).kind(),
                (!case.is_valid).then_some(argwall::Kind::Invalid)
            )
        };
        let times = fastest_rounds(
            &mut [("", Box::new(|| check(case))), ("", Box::new(|| check(larger)))],
            1.0,
        );
        println!(
            "{:<48}{:>12.3}{:>11.1}x{:>14}",
            case.name,
            times[0] * 1e3,
            times[1] / times[0],
            peer_time(index)
        );
    }
}

fn array(item: &str, bytes: usize) -> String {
    format!("[{}]", vec![item; bytes / (item.len() + 1)].join(","))
}

/// Schemas and inputs of about `bytes` bytes, each made to spend its steps on one kind of work.
fn costly(bytes: usize) -> Vec<(&'static str, Value, String)> {
    let many =
        |count: usize, make: &dyn Fn(usize) -> Value| (0..count).map(make).collect::<Value>();
    let each = |schema: Value| json!({"items": schema});
    let text = |unit: &str| format!("\"{}\"", unit.repeat(bytes / unit.len()));
    let keys = |stem: &str| {
        format!(
            "{{{}}}",
            (0..bytes / (stem.len() + 10))
                .map(|i| format!(r#""{stem}{i}":0"#))
                .collect::<Vec<_>>()
                .join(",")
        )
    };
    let name = |i: usize| format!("{}{i}", "field".repeat(11));
    let names: serde_json::Map<_, _> = (0..2000).map(|i| (name(i), json!({}))).collect();
    let link = |i: usize| json!({"$ref": format!("#/properties/v/$defs/d{i}")});
    let chain: Value = (0..500)
        .map(|i| (format!("d{i}"), json!({"anyOf": [link(i + 1), link(i + 1)]})))
        .chain([("d500".into(), json!({"required": ["z"]}))])
        .collect();
    let deep = "[".repeat(120) + "0" + &"]".repeat(120);
    vec![
        ("backtracking", json!({"pattern": "^(a*)*\\1b$"}), text("a")),
        ("regex threads", json!({"pattern": "(a|b)*a(a|b){200}c"}), text("ab")),
        (
            "many patterns",
            json!({"allOf": many(500, &|i| json!({"not": {"pattern": format!("x{i}")}}))}),
            text("é"),
        ),
        (
            "many formats",
            json!({"allOf": many(500, &|i| json!({"format": "iri-reference", "minLength": i}))}),
            text("é"),
        ),
        (
            "many bounds",
            each(json!({"allOf": many(500, &|i| json!({"minimum": -0.5 - i as f64}))})),
            array("1e1", bytes),
        ),
        (
            "long division",
            json!({"allOf": many(99, &|i| json!({"not": {"multipleOf": 1e18 as u64 + 1 + 2 * i as u64}}))}),
            "7".repeat(bytes),
        ),
        (
            "wide union",
            each(json!({"oneOf": many(500, &|i| json!({"required": [format!("k{i}")]}))})),
            array("{}", bytes),
        ),
        ("remembered chain", json!({"items": link(0), "$defs": chain}), array("{}", bytes)),
        (
            "missing members",
            each(json!({"required": many(500, &|i| json!(format!("k{i}")))})),
            array("{}", bytes),
        ),
        (
            "container constants",
            each(json!({"not": {"enum": many(500, &|i| json!({"a": [i], "b": 1.5}))}})),
            array("{}", bytes),
        ),
        (
            "nested uniqueItems",
            json!({"uniqueItems": true, "items": {"$ref": "#/properties/v"}}),
            array(&deep, bytes),
        ),
        ("near-miss names", json!({"properties": names}), keys(&"fielt".repeat(11))),
        (
            "deep faults",
            json!({"type": "array", "items": {"$ref": "#/properties/v"}}),
            array(&deep, bytes),
        ),
        ("text that is not JSON", each(json!({"type": "array"})), array(r#""[[[[[[[[""#, bytes)),
        ("unknown keys", json!({"properties": {"a": {}}}), keys("")),
    ]
}

fn worst_inputs() {
    println!(
        "\n{:<24}{:>9}{:>10}{:>10}{:>12}{:>32}",
        "work", "bytes", "verdict", "ms", "ns a step", "share of 5 ms + 250 ns a byte"
    );
    for (name, schema, value) in [300, 10_000, 1_000_000].into_iter().flat_map(costly) {
        let (guard, call) =
            (guard(json!({"properties": {"v": schema}}), ""), format!(r#"{{"v":{value}}}"#));
        let time = seconds(|| drop(black_box(guard.check("t", &call))));
        let argwall_tests::Reference { kind, steps, .. } =
            reference(guard.tool("t").unwrap(), call.as_bytes());
        let (verdict, share) =
            (kind.map_or("ok", argwall::Kind::name), time / (5e-3 + 250e-9 * call.len() as f64));
        println!(
            "{name:<24}{:>9}{verdict:>10}{:>10.2}{:>12.2}{:>31.0}%",
            call.len(),
            time * 1e3,
            time * 1e9 / steps as f64,
            share * 100.0
        );
    }
}

fn main() {
    match env::args().collect::<Vec<_>>().as_slice() {
        [_, flag, index] if flag == "--peer" => {
            run_peer(&cases(1)[index.parse::<usize>().unwrap()])
        }
        [_, only, ..] if only == "worst" => worst_inputs(),
        _ => {
            known_cases();
            worst_inputs();
        }
    }
}
