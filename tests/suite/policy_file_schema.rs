//! `docs/argwall.schema.json` and the policy's reader must know the same keys and words.
//!
//! The reader lists what it accepts when given a name like no other, and that list is compared
//! with the schema's at every place that the schema describes.

use std::collections::BTreeSet;

use argwall_compiler::Policy;
use serde_json::{Value, json};

const STRANGE: &str = "zzzzzz";

/// What the reader offers in place of [`STRANGE`].
fn offered(policy: &Value) -> BTreeSet<String> {
    let error =
        Policy::from_json(&policy.to_string(), None, None).expect_err("the name is refused");
    let mistake = error.mistakes().iter().find(|mistake| mistake.message().contains(STRANGE));
    let help =
        mistake.and_then(|mistake| mistake.help()).unwrap_or_else(|| panic!("{policy}: {error}"));
    help.split('`').skip(1).step_by(2).map(str::to_owned).collect()
}

/// Whether the reader objects to a value, or to its absence, with these words.
fn objects(policy: &Value, words: &str) -> bool {
    Policy::from_json(&policy.to_string(), None, None)
        .is_err_and(|error| error.to_string().contains(words))
}

/// `place` puts a value where `schema` applies. Returns the number of keys compared.
fn compare(root: &Value, schema: &Value, place: &dyn Fn(Value) -> Value) -> usize {
    if let Some(pointer) = schema["$ref"].as_str() {
        return compare(root, root.pointer(&pointer[1..]).unwrap(), place);
    }
    if let Some(words) = schema["enum"].as_array() {
        let words = words.iter().map(|word| word.as_str().unwrap().to_owned()).collect();
        assert_eq!(offered(&place(json!(STRANGE))), words);
    }
    if let Some(most) = schema["maximum"].as_u64() {
        assert!(
            !objects(&place(json!(most)), "must be") && objects(&place(json!(most + 1)), "must be")
        );
    }
    if let Some(default) = schema.get("default") {
        assert!(!objects(&place(default.clone()), "must be"), "{schema}");
    }
    let mut count = 0;
    if let Some(properties) = schema["properties"].as_object() {
        assert_eq!(schema["additionalProperties"], false);
        assert_eq!(offered(&place(json!({ STRANGE: 1 }))), properties.keys().cloned().collect());
        for (key, inner) in properties {
            assert!(inner["description"].is_string() || inner["$ref"].is_string(), "{key}");
            let required =
                schema["required"].as_array().is_some_and(|keys| keys.contains(&json!(key)));
            assert_eq!(objects(&place(json!({})), &format!("needs `{key}`")), required, "{key}");
            count += 1 + compare(root, inner, &|value| place(json!({ key: value })));
        }
    } else if schema["additionalProperties"].is_object() {
        count +=
            compare(root, &schema["additionalProperties"], &|value| place(json!({ "a": value })));
    } else if schema["items"].is_object() {
        assert_eq!(objects(&place(json!([])), "not empty"), schema["minItems"] == 1, "{schema}");
        count += compare(root, &schema["items"], &|value| place(json!([value])));
    }
    count
}

#[test]
fn the_published_schema_is_in_step_with_the_reader() {
    let schema: Value =
        serde_json::from_str(include_str!("../../docs/argwall.schema.json")).unwrap();
    assert!(compare(&schema, &schema, &|policy| policy) > 50);
}
