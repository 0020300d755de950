//! What a policy says of a field holds wherever the field's model comes again.

use argwall::Guard;
use argwall_tests::{guard, invariants};
use serde_json::{Value, json};

/// A tree that comes again through a list, a map, a nullable member and another model. `link` and
/// `other` have a `path` that the policy does not mean.
fn schema() -> Value {
    let (node, text) = (json!({"$ref": "#/$defs/Node"}), json!({"type": "string"}));
    json!({"type": "object", "properties": {"o": node, "other": node}, "$defs": {
        "Node": {"type": "object", "properties": {
            "path": text,
            "link": {"type": "object", "properties": {"path": text, "host": text}},
            "meta": {"type": "object", "properties": {"file": text}},
            "kids": {"type": "array", "items": node},
            "named": {"type": "object", "properties": {"note": {}}, "additionalProperties": node},
            "next": {"anyOf": [node, {"type": "null"}]},
            "group": {"type": "object", "properties": {"head": node, "path": text}},
            "pair": {"type": "array", "prefixItems": [{}, node]},
        }},
    }})
}

fn passes(guard: &Guard, call: &Value) -> bool {
    invariants::check(guard, call.to_string().as_bytes()).is_ok()
}

/// `inner`, at a place where the model comes again.
fn nested(inner: Value, random: &mut fastrand::Rng) -> Value {
    (0..random.usize(0..6)).fold(inner, |inner, _| {
        let decoy = json!({"path": "-x"});
        match random.u8(0..5) {
            0 => json!({"kids": [{}, inner], "link": decoy}),
            1 => json!({"named": {"note": decoy, "a": inner}}),
            2 => json!({"next": inner, "kids": []}),
            3 => json!({"group": {"path": "-x", "head": inner}}),
            _ => json!({"pair": [decoy, inner], "next": null}),
        }
    })
}

#[test]
fn guards_and_schemas_hold_at_every_depth_and_nowhere_else() {
    for setting in ["safe_as = 'operand'", "schema.pattern = '^[a-z]'"] {
        let policy = format!("[tools.t.fields]\n'o/path'.{setting}\n'o/meta/file'.{setting}");
        let guard = guard(schema(), &policy);
        for seed in 0..200 {
            for (text, is_good) in [("ok", true), ("-x", false)] {
                let inner = if seed % 2 == 0 {
                    json!({"path": text})
                } else {
                    json!({"meta": {"file": text}})
                };
                let tree = nested(inner, &mut fastrand::Rng::with_seed(seed));
                assert_eq!(passes(&guard, &json!({"o": tree})), is_good, "{setting}: {tree}");
                assert!(passes(&guard, &json!({"other": tree})), "{setting}: {tree}");
            }
        }
    }
}

#[test]
fn inner_paths_are_rewritten_and_their_defaults_judged() {
    let node = |default| {
        json!({"type": "object", "properties": {
            "path": {"type": "string", "default": default}, "kids": {"type": "array", "items": {"$ref": "#"}}}})
    };
    let policy = "tools.t.fields.path.path.roots = ['/nowhere/files']";
    let call = r#"{"path":"a","kids":[{"kids":[{"path":"b"}]}]}"#;
    let inside = guard(node("d"), policy);
    let forwarded = invariants::check(&inside, call.as_bytes()).arguments().unwrap().into_owned();
    assert_eq!(
        serde_json::from_slice::<Value>(&forwarded).unwrap(),
        json!({"path": "/nowhere/files/a", "kids": [{"path": "/nowhere/files/d", "kids": [{"path": "/nowhere/files/b"}]}]})
    );
    for policy in [policy, "tools.t.fields.path.schema.maxLength = 1"] {
        let outside = guard(node("/etc"), policy);
        assert!(
            invariants::check(&outside, call.as_bytes()).message().contains("- kids[0].path: ")
        );
    }
}

#[test]
fn a_copy_of_the_outermost_level_is_the_same_model() {
    let level = json!({"type": "object", "additionalProperties": true, "properties": {
        "filePath": {"type": "string"},
        "kids": {"anyOf": [{"type": "string"}, {"type": "array", "items": {"$ref": "#/$defs/Node"}}]}}});
    let schema = json!({"properties": {"o": level}, "$defs": {"Node": level}});
    let guard = guard(schema, "tools.t.fields.'o/filePath'.safe_as = 'operand'");
    let call = |kid| json!({"o": {"kids": [{"kids": [kid]}]}});
    assert!(passes(
        &guard,
        &call(json!({"filePath": "a", "kids": "none", "extra": {"filePath": "-x"}}))
    ));
    for kid in [
        json!({"filePath": "-x"}),
        json!({"file_path": "a"}),
        json!({"Kids": []}),
        json!({"kids": r#"[{"filePath": "-x"}]"#}),
    ] {
        assert!(!passes(&guard, &call(kid.clone())), "{kid}");
    }
}

#[test]
fn the_deepest_tree_is_walked() {
    let guard = guard(schema(), "tools.t.fields.'o/path'.safe_as = 'operand'");
    for (text, is_good) in [("ok", true), ("-x", false)] {
        let tree = (0..126).fold(json!({"path": text}), |inner, _| json!({"next": inner}));
        assert_eq!(passes(&guard, &json!({"o": tree})), is_good);
    }
}
