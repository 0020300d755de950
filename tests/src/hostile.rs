//! Schemas and inputs on which validators are known to take exponential or quadratic time.

use serde_json::{Value, json};

/// A schema, an input and the right verdict.
pub struct Case {
    /// What it is.
    pub name: String,
    /// The schema's JSON.
    pub schema: String,
    /// The value's JSON.
    pub input: String,
    /// The right verdict.
    pub is_valid: bool,
}

fn listed(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

/// The cases. `scale` multiplies the size of each input: its length, or for those of a fixed
/// depth, the copies of it in an array.
pub fn cases(scale: usize) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |name: &str, schema: &Value, valid: String, invalid: String| {
        for (input, is_valid, verdict) in [(valid, true, "valid"), (invalid, false, "invalid")] {
            cases.push(Case {
                name: format!("{name}, {verdict}"),
                schema: schema.to_string(),
                input,
                is_valid,
            });
        }
    };
    for (name, length) in [("(a+)+ on 40 B", 40), ("(a+)+ on 1 MiB", 1 << 20)] {
        let run = "a".repeat(length * scale - 1);
        add(name, &json!({"pattern": "^(a+)+$"}), format!("\"{run}a\""), format!("\"{run}!\""));
    }
    let objects = listed(20_000 * scale - 1, |i| format!(r#"{{"id":{i},"name":"n{i}"}}"#));
    add(
        "uniqueItems on 20,000 objects",
        &json!({"uniqueItems": true}),
        format!("[{objects},{{}}]"),
        format!(r#"[{objects},{{"name":"n7","id":7.0}}]"#),
    );
    let keys = listed(100_000 * scale - scale, |i| format!(r#""key{i}":{i}"#));
    let last = |value: &str| format!(r#"{{{keys},"last":{value}}}"#);
    add(
        "100,000 keys",
        &json!({"additionalProperties": {"type": "integer"}}),
        last("1"),
        last("true"),
    );

    let mut repeated = |name: &str, defs: Value, valid: &str, invalid: &str| {
        let copies = |value: &str| format!("[{}]", listed(scale, |_| value.to_owned()));
        add(
            name,
            &json!({"items": {"$ref": "#/$defs/d0"}, "$defs": defs}),
            copies(valid),
            copies(invalid),
        );
    };
    for union in ["anyOf", "oneOf"] {
        // Each branch looks at the nested value before it finds the member that it lacks.
        let branch = |name: &str| json!({"type": "object", "allOf": [{"properties": {"next": {"$ref": "#/$defs/d0"}}}, {"required": [name]}]});
        let nest = |core: &str| r#"{"next":"#.repeat(30) + core + &r#","right":1}"#.repeat(30);
        repeated(
            &format!("recursive {union}, 30 deep"),
            json!({"d0": {union: [branch("left"), branch("right")]}}),
            &nest(r#"{"right":1}"#),
            &nest("5"),
        );
    }
    let nested = (0..30).fold(
        json!({"properties": {"a": {"type": "integer"}}}),
        |inner, _| json!({"allOf": [inner], "unevaluatedProperties": false}),
    );
    repeated(
        "30 allOf with unevaluatedProperties",
        json!({"d0": nested}),
        r#"{"a":1}"#,
        r#"{"a":1,"b":2}"#,
    );
    let link = |i: usize| json!({"$ref": format!("#/$defs/d{i}")});
    let chain = (0..30).map(|i| (format!("d{i}"), json!({"allOf": [link(i + 1), link(i + 1)]})));
    repeated(
        "30 $defs that each refer twice",
        chain.chain([("d30".into(), json!({"minimum": 0}))]).collect(),
        "1",
        "-1",
    );
    cases
}
