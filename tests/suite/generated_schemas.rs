//! Schemas as generators write them, and the parts that cannot be read at all.

use argwall::{Guard, Kind, Policy, Schema, SchemaOptions};
use argwall_compiler::schema::NoteKind;
use argwall_tests::{generate, guard, invariants};
use serde_json::{Value, json};

fn holding(schema: &str) -> String {
    format!(r#"{{"type": "object", "properties": {{"a": {schema}, "z": {{"type": "integer"}}}}}}"#)
}

fn note_kinds(guard: &Guard) -> Vec<NoteKind> {
    let mut kinds: Vec<_> = guard.tools()[0].notes.iter().map(|note| note.kind).collect();
    kinds.dedup();
    kinds
}

fn is_standard(schema: &str) -> bool {
    let policy = Policy::from_toml("standard = true", None, None).unwrap();
    let tools = format!(r#"[{{"name": "t", "inputSchema": {schema}}}]"#);
    Guard::builder().policy(policy).build(tools).is_ok()
        || Schema::new(schema, &SchemaOptions::default()).is_ok()
}

/// The schema of a field, a value that passes and one that does not.
const NONSTANDARD: &[(&str, &str, &str)] = &[
    (
        r#"{"properties": {"b": {"required": true}, "c": {"required": false}}}"#,
        r#"{"b": 1}"#,
        r#"{"c": 1}"#,
    ),
    (r#"{"properties": {"b": {"required": true}}, "required": ["b"]}"#, r#"{"b": 1}"#, "{}"),
    (r#"{"required": ["b", "c", "b"]}"#, r#"{"b": 1, "c": 1}"#, r#"{"b": 1}"#),
    (r#"{"required": "b"}"#, r#"{"b": 1}"#, "{}"),
    (r#"{"minimum": 0, "exclusiveMinimum": true}"#, "1", "0"),
    (r#"{"maximum": 5, "exclusiveMaximum": false}"#, "5", "6"),
    (r#"{"type": "integer", "exclusiveMaximum": true}"#, "5", "5.5"),
    (
        r#"{"$schema": "http://json-schema.org/draft-04/schema#", "exclusiveMinimum": 0, "required": []}"#,
        "1",
        "0",
    ),
    (r#"{"minimum": "1", "maxLength": "2", "uniqueItems": "true"}"#, "1", r#""abc""#),
    (r#"{"type": "object", "properties": [], "required": {}, "$defs": []}"#, r#"{"b": 1}"#, "1"),
    (
        r#"{"type": "object", "properties": {"b": [], "c": null}}"#,
        r#"{"b": 1, "c": 2}"#,
        r#"{"d": 1}"#,
    ),
    (
        r#"{"type": "object", "properties": {"b": {}}, "additionalProperties": []}"#,
        r#"{"d": 1}"#,
        "1",
    ),
    (r#"{"type": "array", "items": []}"#, "[1]", "1"),
    (r#"{"properties": {"b": "string"}}"#, r#"{"b": ""}"#, r#"{"b": 1}"#),
    (
        r#"{"type": "string", "const": null, "enum": null, "$ref": null, "items": null, "not": null,
            "anyOf": null, "pattern": null, "format": null, "minLength": null, "if": null, "$id": null}"#,
        r#""x""#,
        "null",
    ),
    (r#"{"properties": {"b": {}}, "additionalProperties": null}"#, r#"{"b": 1}"#, r#"{"d": 1}"#),
    (r#"{"type": null, "minimum": 1}"#, r#""x""#, "0"),
    (r#"{"$schema": "", "type": "", "multipleOf": 0, "maximum": 2}"#, "1.5", "3"),
    (r#"{"dependentRequired": {"b": ["c", "c"]}}"#, r#"{"b": 1, "c": 1}"#, r#"{"b": 1}"#),
    (r#"{"type": "int"}"#, "1", "1.5"),
    (r#"{"type": "float"}"#, "1.5", "true"),
    (r#"{"type": ["bool", "str", null]}"#, "null", "1"),
    (r#"{"type": "dict"}"#, "{}", "[]"),
    (r#"{"type": "ARRAY", "items": {"type": "Int64"}}"#, "[1]", "[true]"),
    (r#"{"type": "any", "maximum": 1}"#, "[]", "2"),
    (r#"{"type": ["string", "string"]}"#, r#""""#, "1"),
    (r#"{"items": [{"type": "int"}], "additionalItems": false}"#, "[1]", "[1, 2]"),
    (r#"{"items": [{"type": "string"}, {"type": "number"}]}"#, r#"["", 1, null]"#, r#"["", ""]"#),
    (
        r##"{"$defs": {"B": {"items": {"$ref": "#/$defs/C"}}, "C": {"const": 1}}, "$ref": "#/$defs/B"}"##,
        "[1]",
        "[2]",
    ),
    (r##"{"definitions": {"B": {"const": 1}}, "items": {"$ref": "#/$defs/B"}}"##, "[1]", "[2]"),
    (
        r##"{"prefixItems": [{"$defs": {"B": {"const": 1}}, "$ref": "#/$defs/B"},
            {"$defs": {"B": {"const": 2}, "C": {"const": 3}}, "$ref": "#/$defs/B"}, {"$ref": "#/$defs/C"}]}"##,
        "[1, 2, 3]",
        "[1, 1, 3]",
    ),
    (
        r##"{"type": "null", "title": 1, "description": ["a"], "examples": "x", "deprecated": "yes",
            "readOnly": 0, "format": 1, "$comment": {}, "$id": "#/properties/a", "$anchor": "1"}"##,
        "null",
        "1",
    ),
    (r#"{"$schema": "https://spec.openapis.org/oas/3.1/dialect/base", "const": 1}"#, "1", "2"),
    (r#"{"pattern": "(?i)\\Aab\\z"}"#, r#""AB""#, r#""ABC""#),
    (r#"{"type": "null", "minLength": -1, "$defs": {"unused": {"type": "?"}}}"#, "null", "1"),
];

#[test]
fn what_has_one_meaning_is_enforced_and_noted() {
    for (schema, good, bad) in NONSTANDARD {
        let schema = holding(schema);
        let guard = guard(&schema, "");
        let verdicts =
            [good, bad].map(|value| guard.is_valid("t", &format!(r#"{{"a": {value}}}"#)));
        assert_eq!(verdicts, [true, false], "{schema}");
        assert_eq!(note_kinds(&guard), [NoteKind::Nonstandard], "{schema}");
        assert!(!is_standard(&schema), "{schema}");
    }
}

/// The schema of a field, a value that never meets the unreadable part, and one that does.
const UNREADABLE: &[(&str, Option<&str>, &str)] = &[
    (r##"{"$ref": "#/$defs/Gone"}"##, None, "null"),
    (r#"{"$ref": "https://example.com/gone.json"}"#, None, "{}"),
    (r##"{"$ref": "#/properties/a"}"##, None, "1"),
    (r#"{"$schema": "https://example.com/dialect"}"#, None, "1"),
    (r#"{"type": "widget"}"#, None, "1"),
    ("7", None, "1"),
    (r#"{"type": ["string", "null"], "pattern": "("}"#, Some("null"), r#""(""#),
    (r#"{"type": "string", "nullable": true, "pattern": "("}"#, Some("null"), r#""(""#),
    (r#"{"patternProperties": {"(": {}}}"#, Some("1"), "{}"),
    (r#"{"minimum": "low"}"#, Some(r#""x""#), "1"),
    (r##"{"anyOf": [{"$ref": "#/gone"}, {"type": "null"}]}"##, Some("null"), "{}"),
    (r##"{"items": {"$ref": "#/gone"}}"##, Some("[]"), "[1]"),
    (r##"{"additionalProperties": {"$ref": "#/gone"}}"##, Some("{}"), r#"{"b": 1}"#),
    // Here a part that took nothing would let the value pass.
    (r##"{"not": {"$ref": "#/gone"}}"##, None, "1"),
    (
        r##"{"not": {"properties": {"b": {"$ref": "#/gone"}}, "required": ["b"]}}"##,
        Some("{}"),
        r#"{"b": 1}"#,
    ),
    (r#"{"if": {"pattern": "("}, "then": {"maxLength": 0}}"#, Some("1"), r#""x""#),
    (r#"{"oneOf": [{"type": "string", "pattern": "("}, {"minimum": 0}]}"#, Some("1"), r#""x""#),
    (
        r#"{"contains": {"pattern": "("}, "minContains": 0, "maxContains": 0}"#,
        Some("1"),
        r#"["x"]"#,
    ),
    (
        r##"{"oneOf": [
            {"type": "object", "properties": {"k": {"const": "p"}, "b": {"$ref": "#/gone"}}, "required": ["k"]},
            {"type": "object", "properties": {"k": {"const": "q"}, "b": {}}, "required": ["k"]}]}"##,
        Some(r#"{"k": "q", "b": 1}"#),
        r#"{"k": "p", "b": 1}"#,
    ),
];

#[test]
fn an_unreadable_part_refuses_only_the_values_that_reach_it() {
    for (schema, elsewhere, there) in UNREADABLE {
        let schema = holding(schema);
        let guard = guard(&schema, "");
        assert!(guard.is_valid("t", r#"{"z": 1}"#) && !guard.is_valid("t", r#"{"z": ""}"#));
        let call = |value| format!(r#"{{"a": {value}}}"#);
        assert!(elsewhere.is_none_or(|value| guard.is_valid("t", &call(value))), "{schema}");
        let call = call(there);
        let verdict = guard.check("t", &call);
        assert_eq!(verdict.kind(), Some(Kind::Invalid), "{schema}");
        let message = verdict.message();
        assert!(
            message.contains("\n- a") && message.contains("cannot be read"),
            "{schema}: {message}"
        );
        assert_eq!(note_kinds(&guard), [NoteKind::Unreadable], "{schema}");
        assert!(!is_standard(&schema), "{schema}");
    }
}

#[test]
fn a_part_that_every_call_meets_is_a_fault_of_the_tool() {
    for schema in [r##"{"$ref": "#/gone"}"##, r#"{"allOf": [{"required": 1}]}"#, r#""object""#] {
        let error =
            Guard::new(format!(r#"[{{"name": "t", "inputSchema": {schema}}}]"#)).unwrap_err();
        assert!(error.to_string().contains("tool `t`, at `inputSchema#"), "{error}");
    }
}

#[test]
fn a_faulty_output_schema_is_noted_and_checks_nothing() {
    for schema in
        [r##"{"items": {"$ref": "#/gone"}}"##, r#"{"pattern": "("}"#, "7", r#"{"a": 1, "a": 2}"#]
    {
        let tools = format!(r#"[{{"name": "t", "inputSchema": {{}}, "outputSchema": {schema}}}]"#);
        let guard = Guard::new(tools).unwrap();
        assert!(guard.is_valid("t", "{}"));
        assert!(guard.tool("t").unwrap().output().is_none(), "{schema}");
        let faults: Vec<_> = guard.tools()[0].faults().map(|fault| fault.to_string()).collect();
        assert!(
            matches!(&faults[..], [one] if one.contains("results are not checked")),
            "{faults:?}"
        );
    }
}

/// The JSON Pointers of the values in `value` that `is_wanted`.
fn pointers(value: &Value, at: String, is_wanted: fn(&str, &Value) -> bool) -> Vec<String> {
    let members = value.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner));
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(at, inner)| (at.to_string(), inner));
    let step = |key: String| key.replace('~', "~0").replace('/', "~1");
    let mut found: Vec<_> = members
        .chain(items)
        .flat_map(|(key, inner)| pointers(inner, format!("{at}/{}", step(key)), is_wanted))
        .collect();
    found.extend((!at.is_empty() && is_wanted(&at, value)).then_some(at));
    found
}

fn with(schema: &Value, pointer: &str, value: Value) -> Value {
    let mut changed = schema.clone();
    *changed.pointer_mut(pointer).unwrap() = value;
    changed
}

fn lenient(schema: &Value) -> Option<Guard> {
    let policy = Policy::from_toml("unknown_fields = 'allow'\nrepair = []", None, None).unwrap();
    Guard::builder()
        .policy(policy)
        .build(json!([{"name": "t", "inputSchema": schema}]).to_string())
        .ok()
}

#[test]
fn a_call_that_passes_is_valid_whatever_the_unreadable_part_says() {
    let is_subschema = |at: &str, value: &Value| {
        value.get("type").is_some()
            && !["/const", "/enum", "/default"].iter().any(|data| at.contains(data))
    };
    let (mut rng, mut passed) = (fastrand::Rng::with_seed(15), 0);
    for _ in 0..300 {
        let schema = generate::schema(&mut rng);
        let Some(place) = rng.choice(pointers(&schema, String::new(), is_subschema)) else {
            continue;
        };
        let Some(damaged) = lenient(&with(&schema, &place, json!({"$ref": "#/gone"}))) else {
            continue;
        };
        let meanings = [
            schema.clone(),
            with(&schema, &place, json!(true)),
            with(&schema, &place, json!(false)),
        ];
        let meanings = meanings.map(|meaning| guard(meaning, "standard = true"));
        for call in (0..25).map(|_| generate::object(&mut rng, 3).to_string()) {
            if invariants::check(&damaged, call.as_bytes()).is_ok() {
                assert!(
                    meanings.iter().all(|meaning| meaning.is_valid("t", &call)),
                    "{place} of {schema}: {call}"
                );
                passed += 1;
            }
        }
    }
    assert!(passed > 1000, "{passed}");
}

#[test]
fn any_value_anywhere_in_a_schema_is_survived() {
    let odd = json!([null, true, -1, 0.5, "", "int", "7", "#", [], {}, [null], ["a", "a"], [[]], {"a": 1}]);
    let (mut rng, mut compiled) = (fastrand::Rng::with_seed(16), 0);
    for _ in 0..600 {
        let mut schema = generate::schema(&mut rng);
        for _ in 0..3 {
            if let Some(place) = rng.choice(pointers(&schema, String::new(), |_, _| true)) {
                schema =
                    with(&schema, &place, rng.choice(odd.as_array().unwrap()).unwrap().clone());
            }
        }
        let Some(guard) = lenient(&schema) else { continue };
        (0..5).for_each(|_| {
            _ = invariants::check(&guard, generate::object(&mut rng, 3).to_string().as_bytes())
        });
        compiled += 1;
    }
    assert!(compiled > 300, "{compiled}");
}
