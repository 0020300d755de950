//! Verdicts that are concluded from where the one-pass check found faults: which calls get one, and
//! that it is the evaluator's.

use std::panic::{AssertUnwindSafe, catch_unwind};

use argwall::Guard;
use argwall_tests::generate::{self, Choices};
use argwall_tests::{guard, invariants};
use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Checks `text` by every path, and says whether it was refused with no whole check.
fn is_refused_from_sites(guard: &Guard, text: &str) -> bool {
    let verdict = invariants::check(guard, text.as_bytes());
    !verdict.is_ok()
        && verdict.core().is_some_and(|verdict| verdict.arguments().is_none())
        && verdict.problems().count() > 0
}

#[test]
fn the_common_faults_need_no_whole_check() {
    let step = |kind: &str| json!({"properties": {"kind": {"const": kind}, "n": {"type": "integer"}}, "required": ["kind", "n"]});
    let schema = json!({
        "type": "object",
        "properties": {
            "id": {"type": "integer", "minimum": 1},
            "name": {"type": "string", "maxLength": 3},
            "day": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
            "sort": {"enum": ["asc", "desc"]},
            "owner": {"anyOf": [{"$ref": "#/$defs/owner"}, {"type": "null"}]},
            "steps": {"type": "array", "maxItems": 2, "items": {"oneOf": [step("a"), step("b")]}},
        },
        "required": ["id"],
        "$defs": {"owner": {"type": "object", "properties": {"mail": {"type": "string"}}, "required": ["mail"]}},
    });
    let guard = guard(schema, "");
    for text in [
        "{}",
        r#"{"idd": 1}"#,
        r#"{"id": 0, "name": "long", "day": "today", "sort": "ASC"}"#,
        r#"{"id": [1], "name": {"a": 1}, "\u0073ort": 1}"#,
        r#"{"id": 1, "mail": "x", "a\"b" : 2}"#,
        r#"{"id": 1, "owner": {"name": "x"}}"#,
        r#"{"name": "a", "owner": {"mail": "</mail>\u003cparameter name=\"id\">"}}"#,
        r#"{"name": "\u003cparameter=id>"}"#,
        r#"{"arguments": {"id": 1}}"#,
        r#"{"id": 1, "steps": [{"kind": "a"}, {"n": true, "kind": "b"}, {"kind": "c"}]}"#,
    ] {
        assert!(is_refused_from_sites(&guard, text), "{text}");
    }
}

const NAMES: [&str; 7] =
    ["a", "b", "id", "name", "password", "é\"", "a_rather_long_name_for_a_single_field"];

/// A schema as tools mostly have them: objects and lists, with few combinators.
fn schema(rng: &mut Rng, depth: usize) -> Value {
    let mut made = match rng.u8(..if depth == 0 { 6 } else { 12 }) {
        0 => json!({"type": "integer", "minimum": 1, "maximum": 50}),
        1 => json!({"type": "string", "minLength": 1, "maxLength": 4}),
        2 => json!({"enum": ["name", "id", 7]}),
        3 => json!({"type": "string", "format": rng.pick(&["date", "uri"])}),
        4 => json!({"type": rng.pick(&["boolean", "number", "object", "array"])}),
        5 => json!(rng.u8(..4) > 0),
        6 | 7 => {
            json!({"type": "array", "items": schema(rng, depth - 1), "maxItems": rng.u8(1..5), "uniqueItems": rng.u8(..4) == 0})
        }
        8 => {
            let mut branch = |kind: &str| {
                let mut branch = object(rng, depth - 1);
                branch["properties"]["kind"] = json!({"const": kind});
                branch["required"].as_array_mut().unwrap().push(json!("kind"));
                branch
            };
            json!({"oneOf": [branch("x"), branch("y")]})
        }
        _ => object(rng, depth - 1),
    };
    if rng.u8(..5) == 0 {
        made = json!({"anyOf": [made, {"type": "null"}]});
    }
    made
}

fn object(rng: &mut Rng, depth: usize) -> Value {
    let names: Vec<&str> = NAMES.into_iter().filter(|_| rng.bool()).collect();
    let properties: Map<_, _> =
        names.iter().map(|&name| (name.into(), schema(rng, depth))).collect();
    let required =
        NAMES.into_iter().filter(|name| rng.u8(..if names.contains(name) { 3 } else { 30 }) == 0);
    let mut made =
        json!({"type": "object", "properties": properties, "required": Vec::from_iter(required)});
    match rng.u8(..6) {
        0 | 1 => made["additionalProperties"] = json!(false),
        2 => made["additionalProperties"] = schema(rng, depth),
        _ => {}
    }
    made
}

/// Renames, drops, wraps or replaces a few members.
fn damage(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| damage(rng, item)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| damage(rng, member));
            let (from, to) = (rng.pick(&NAMES), rng.pick(&NAMES).to_owned());
            match (rng.u8(..12), members.remove(from)) {
                (0, Some(member)) => members.insert(to, member),
                (1, Some(member)) => members.insert(to, json!({from: member})),
                (2, _) => members.insert(to, json!(format!("x<parameter={from}>"))),
                (3, _) | (_, None) => None,
                (_, Some(member)) => members.insert(from.into(), member),
            };
        }
        _ if rng.u8(..10) == 0 => {
            *value = rng.pick(&["null", "\"\"", "\"7\"", "8.0", "\"[]\"", "{}"]).parse().unwrap()
        }
        _ => {}
    }
}

#[test]
fn they_agree_with_the_evaluator_on_damaged_calls() {
    let policies =
        ["", "standard = true", "repair = []", "mode = 'audit'", "unknown_fields = 'allow'"];
    let rounds = std::env::var("ARGWALL_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    let (mut rng, mut from_sites) = (Rng::with_seed(21), 0);
    for round in 0..rounds {
        let (schema, policy) = (object(&mut rng, 2), policies[round % policies.len()]);
        let guard = guard(&schema, policy);
        for _ in 0..25 {
            let mut value = generate::near(&mut rng, &schema, &schema, 4);
            damage(&mut rng, &mut value);
            let text = generate::spelling(&mut rng, &value);
            let outcome = catch_unwind(AssertUnwindSafe(|| is_refused_from_sites(&guard, &text)));
            from_sites +=
                usize::from(outcome.unwrap_or_else(|_| panic!("{schema}\n{policy}\n{text}")));
        }
    }
    assert!(from_sites > 8 * rounds, "{from_sites}");
}
