//! With no model to ask, what a server could read otherwise than the policy does is refused.

use argwall::{Guard, Kind, Options, Policy};
use argwall_tests::{guard, invariants};
use serde_json::{Value, json};

fn passes(guard: &Guard, call: Value) -> bool {
    invariants::check(guard, call.to_string().as_bytes()).is_ok()
}

fn amount(schema: &str) -> Guard {
    let either = json!({"anyOf": [{"type": "number"}, {"type": "string"}]});
    guard(json!({"properties": {"a": either}}), &format!("tools.t.fields.a.schema = {schema}"))
}

#[test]
fn a_plain_decimal_in_a_string_gets_the_verdict_of_its_number() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut number = || {
        let whole = ["0", "1", "9", "10", "19", "99", "100", "101", "190"][random.usize(..9)];
        let fraction = ["", "", ".0", ".05", ".1", ".10", ".15", ".9", ".099"][random.usize(..9)];
        format!("{}{whole}{fraction}", if random.u8(..3) == 0 { "-" } else { "" })
    };
    let keywords = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
    let mut schemas: Vec<_> =
        (0..60).map(|at| format!("{{ {} = {} }}", keywords[at % 4], number())).collect();
    schemas.extend(
        [
            "{ exclusiveMinimum = 0, maximum = 1e2, multipleOf = 0.1 }",
            "{ multipleOf = 1, exclusiveMaximum = 0 }",
            "{ not = { minimum = 10, maximum = 100 } }",
            "{ anyOf = [{ maximum = 1 }, { minimum = 100 }] }",
        ]
        .map(String::from),
    );
    for schema in schemas {
        let guard = amount(&schema);
        for text in (0..150).map(|_| number()) {
            let [bare, quoted] = [text.clone(), format!("\"{text}\"")]
                .map(|value| guard.is_valid("t", &format!(r#"{{"a": {value}}}"#)));
            assert_eq!(bare, quoted, "{text} under {schema}");
        }
    }
}

#[test]
fn other_spellings_of_a_number_are_refused_and_words_are_not() {
    let bounded = amount("{ maximum = 100 }");
    for text in [
        "1e9", "5_000", " 5000", "5000\n", "+5000", "0x1388", "5,000", "٥٠٠٠", "inf", "Infinity",
        "NaN", "",
    ] {
        assert!(!passes(&bounded, json!({"a": text})), "{text}");
    }
    assert!(["auto", "info", "99.50"].into_iter().all(|text| passes(&bounded, json!({"a": text}))));
    for schema in ["{ multipleOf = 5 }", "{ not = { const = 0 } }"] {
        let guard = amount(schema);
        let verdicts = [json!(5), json!("auto"), json!("0.0"), json!("3")]
            .map(|a| passes(&guard, json!({"a": a})));
        assert_eq!(verdicts, [true, true, false, false], "{schema}");
    }
    let inner = guard(
        json!({"properties": {"a": {"items": {"properties": {"n": {}}}}}}),
        "tools.t.fields.a.schema.items.properties.n.maximum = 100",
    );
    assert!(
        passes(&inner, json!({"a": [{"n": "50"}]}))
            && !passes(&inner, json!({"a": [{"n": "500"}]}))
    );
}

fn open() -> Value {
    json!({"type": "object", "additionalProperties": true, "properties": {
        "filePath": {"type": ["string", "null"]}, "max_size": {}, "note": {"type": ["string", "null"]}}})
}

const READERS: [&str; 3] = [
    "tools.t.fields.filePath.safe_as = 'operand'",
    "tools.t.fields.filePath.schema = { type = 'string' }",
    "[[tools.t.rules]]\ncheck = '!has(args.filePath) || args.filePath != null'",
];

fn doubtful_calls() -> [Value; 5] {
    [
        json!({"filePath": "null"}),
        json!({"filePath": "null "}),
        json!({"file_path": "a"}),
        json!({"FILE-PATH": "a"}),
        json!({"_filepath": "a"}),
    ]
}

#[test]
fn a_key_or_a_null_that_a_server_could_convert_is_refused() {
    for policy in READERS {
        let guard = guard(open(), policy);
        for call in doubtful_calls() {
            assert!(!passes(&guard, call.clone()), "{call} under {policy}");
        }
        assert!(passes(
            &guard,
            json!({"filePath": "nullable", "note": "null", "maxSize": 1, "file_paths": 1})
        ));
    }
    let text_only = guard(json!({"properties": {"filePath": {"type": "string"}}}), READERS[0]);
    assert!(passes(&text_only, json!({"filePath": "null"})));
}

#[test]
fn audit_mode_does_not_let_one_past_a_deny_rule() {
    let guard = guard(open(), &format!("mode = 'audit'\n{}\ndeny = true", READERS[2]));
    for call in doubtful_calls() {
        assert_eq!(guard.check("t", &call.to_string()).kind(), Some(Kind::Denied), "{call}");
    }
}

#[test]
fn a_model_is_asked_instead() {
    let build = |schema: Value, policy: &str| {
        let tools = json!([{"name": "t", "inputSchema": {}, "x-argwall": {"model": true, "inputSchema": schema}}]);
        let options = Options { adapter_schemas: true, ..Options::default() };
        let policy = Policy::from_toml(policy, None, None).unwrap();
        Guard::builder().policy(policy).options(options).build(tools.to_string())
    };
    for policy in READERS {
        let guard = build(open(), policy).unwrap();
        assert!(doubtful_calls().into_iter().all(|call| passes(&guard, call)), "{policy}");
    }
    let bounded = build(open(), "tools.t.fields.max_size.schema.maximum = 100").unwrap();
    assert!(passes(&bounded, json!({"max_size": "1e1"})));

    let aliased = json!({"properties": {"filePath": {}, "file_path": {"x-argwall-alias-of": "filePath"}},
        "allOf": [{"anyOf": [{"required": ["filePath"]}, {"required": ["file_path"]}]}]});
    assert!(passes(&build(aliased.clone(), READERS[0]).unwrap(), json!({"file_path": "a"})));
    let error = build(aliased, "tools.t.fields.file_path.safe_as = 'operand'").unwrap_err();
    assert!(error.to_string().contains("did you mean `filePath`?"), "{error}");
}
