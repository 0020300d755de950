//! The one-pass check over a host's values, held to the reference evaluator.

use argwall::Guard;
use argwall_core::fast::tree::{Tree, TreeNode};
use argwall_tests::generate::{self, Choices};
use argwall_tests::{corpus, guard, reference};
use fastrand::Rng;
use serde_json::{Value, json, map};
use std::{iter, slice};

#[derive(Clone, Copy)]
struct Held<'a>(&'a Value);

type Member<'a> = (Option<&'a str>, Held<'a>);

impl<'a> Tree<'a> for Held<'a> {
    type Items = iter::Map<slice::Iter<'a, Value>, fn(&'a Value) -> Self>;
    type Members = iter::Map<map::Iter<'a>, fn((&'a String, &'a Value)) -> Member<'a>>;

    fn read(self) -> Option<TreeNode<'a, Self::Items, Self::Members>> {
        Some(match self.0 {
            Value::Null => TreeNode::Null,
            Value::Bool(truth) => TreeNode::Boolean(*truth),
            Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
                Some(float) => TreeNode::Float(float),
                None => number.as_i64().map_or(TreeNode::Number, TreeNode::Integer),
            },
            Value::String(text) => TreeNode::String(text),
            Value::Array(items) => TreeNode::Array(items.iter().map(Held as _)),
            Value::Object(members) => {
                let member: fn((&'a String, &'a Value)) -> Member<'a> =
                    |(key, value)| (Some(key), Held(value));
                TreeNode::Object(members.iter().map(member))
            }
        })
    }

    fn spell(self, check: impl FnOnce(&[u8]) -> Option<()>) -> Option<()> {
        check(self.0.to_string().as_bytes())
    }
}

/// Whether the tree is accepted. If so, the evaluator must accept its text unchanged.
fn accepts(guard: &Guard, name: &str, value: &Value) -> bool {
    let is_accepted = guard.accepts_tree(name, Held(value));
    if is_accepted {
        let truth = reference(guard.tool(name).unwrap(), value.to_string().as_bytes());
        assert!(truth.kind.is_none() && truth.is_unchanged, "{value}: {}", truth.message);
    }
    is_accepted
}

#[test]
fn it_accepts_only_what_the_evaluator_does_and_all_that_the_text_check_does() {
    let policies =
        ["", "standard = true", "fill_defaults = true", "limits = { depth = 2, values = 5 }"];
    let (mut rng, mut counts) = (Rng::with_seed(11), [0; 2]);
    for _ in 0..2500 {
        let (schema, policy) = (generate::schema(&mut rng), rng.pick(&policies));
        let guard = guard(&schema, policy);
        for value in (0..30).map(|_| generate::object(&mut rng, 3)) {
            let outcome = std::panic::AssertUnwindSafe(|| accepts(&guard, "t", &value));
            let is_accepted = std::panic::catch_unwind(outcome)
                .unwrap_or_else(|_| panic!("schema {schema}\npolicy {policy}"));
            let as_text = guard.tool("t").unwrap().accepts_as_sent(value.to_string().as_bytes());
            let must_be = as_text && matches!(policy, "" | "standard = true");
            assert!(is_accepted || !must_be, "schema {schema}\nvalue {value}");
            counts[usize::from(is_accepted)] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 5_000), "{counts:?}");
}

#[test]
fn it_accepts_most_valid_calls_of_the_corpus_and_no_others() {
    let Some(servers) = corpus() else { return };
    let (mut valid, mut accepted) = (0, 0);
    for server in servers {
        let guard = Guard::new(&server.tools).unwrap();
        for call in &server.calls {
            let call: Value = serde_json::from_slice(call.text()).unwrap();
            valid += usize::from(call["valid"] == true);
            accepted +=
                usize::from(accepts(&guard, call["name"].as_str().unwrap(), &call["arguments"]));
        }
    }
    assert!(accepted * 10 > valid * 9, "{accepted} of {valid}");
}

#[test]
fn it_counts_items_and_chooses_by_a_first_key() {
    let variant = |number: u32| json!({"properties": {format!("v{number}"): {"const": number}}, "additionalProperties": false});
    for (schema, valid, invalid) in [
        (
            json!({"oneOf": Vec::from_iter((0..70).map(variant))}),
            json!({"v69": 69}),
            json!({"v69": 68}),
        ),
        (
            json!({"contains": {"minimum": 5}, "minContains": 2, "maxContains": 2}),
            json!([5, 0, [], 1]),
            json!([5, 0, [], 6]),
        ),
        (
            json!({"anyOf": [{"uniqueItems": true}, {"maxItems": 2, "items": false}]}),
            json!([1e-7, 2]),
            json!([1, 1]),
        ),
        (json!({"enum": [[1, {"a": 2.5}], 7]}), json!([1, {"a": 2.5}]), json!([1, {"a": 2}])),
        (json!({"items": {"enum": [1, 30, 0.5]}}), json!([30, 0.5, 1.0]), json!([30, 2])),
    ] {
        let guard = guard(json!({"properties": {"v": schema}}), "");
        assert!(accepts(&guard, "t", &json!({"v": valid})), "{valid}");
        assert!(!accepts(&guard, "t", &json!({"v": invalid})), "{invalid}");
    }
}

#[test]
fn each_limit_holds_at_its_edge() {
    let values = [
        json!({"\u{1}\u{2}": "\0".repeat(40)}),
        json!({"\0".repeat(40): 1}),
        json!({"": {"": i64::MIN}, "a": [i64::MIN, i64::MIN, -999_999_999_999_999_999_i64]}),
        json!({"": vec![-2.225_073_858_507_201_4e-308; 12]}),
        json!({"a": [[{"b": []}], null, true]}),
    ];
    for (limit, most) in [("bytes", 700), ("depth", 6), ("values", 30)] {
        let answers: Vec<_> = (1..=most)
            .map(|size| guard(r#"{"type":"object"}"#, &format!("limits.{limit} = {size}")))
            .map(|guard| values.each_ref().map(|value| accepts(&guard, "t", value)))
            .collect();
        assert!(answers[0].contains(&false) && answers[most - 1] == [true; 5], "{limit}");
    }
}

#[test]
fn lengths_count_characters() {
    let guard = guard(r#"{"properties":{"a":{"minLength":3,"maxLength":5}}}"#, "");
    for character in ["x", "\n", "é", "€", "😀"] {
        for count in 0..24 {
            let value = json!({"a": character.repeat(count)});
            assert_eq!(accepts(&guard, "t", &value), (3..=5).contains(&count), "{value}");
        }
    }
}

#[test]
fn a_key_is_not_taken_for_the_likely_one_that_differs_in_one_byte() {
    for length in 1..=34 {
        let name = "k".repeat(length);
        let guard = guard(json!({"properties": {&name: {}}, "additionalProperties": false}), "");
        assert!(accepts(&guard, "t", &json!({&name: 1})));
        for at in 0..length {
            let other = format!("{}x{}", &name[..at], &name[at + 1..]);
            assert!(!accepts(&guard, "t", &json!({other: 1})), "{length} {at}");
        }
    }
}

#[test]
fn a_policy_is_not_passed_over() {
    let (schema, value) = (r#"{"properties":{"a":{"type":"string"}}}"#, json!({"a": "-x"}));
    assert!(accepts(&guard(schema, ""), "t", &value));
    for policy in [
        "allow = false",
        "scopes = ['admin']",
        "confirm = true",
        "fields.a.safe_as = 'operand'",
        "fields.a.schema.maxLength = 1",
        "rules = [{ check = 'size(args.a) > 2' }]",
        "lookups.record.by = 'a'",
    ] {
        assert!(!accepts(&guard(schema, &format!("tools.t.{policy}")), "t", &value), "{policy}");
    }
}

#[test]
fn it_allocates_nothing() {
    let guard = guard(r#"{"properties":{"a":{"items":{"pattern":"^x","format":"email"}}}}"#, "");
    let value = json!({"a": ["x@example.com", 1, {"b": null}]});
    let check = || assert!(guard.accepts_tree("t", Held(&value)));
    assert_eq!(allocation_counter::measure(check).count_total, 0);
}
