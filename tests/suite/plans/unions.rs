//! How the one-pass check finds the branch of a union: by a tag, by the first key, or by a shortcut.

use argwall_tests::generate::{self, Choices};
use argwall_tests::invariants;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{field, needs_no_evaluator};

#[test]
fn a_tag_may_have_any_name() {
    for tag in ["", "t", "type", "a\""] {
        let branch = |name: &str, item: &str| {
            let members = json!({tag: {"const": name}, "list": {"items": {"type": item}}});
            json!({"properties": members, "required": [tag]})
        };
        let guard = field(json!({"oneOf": [branch("a", "string"), branch("b", "integer")]}), "");
        for (name, is_valid) in [("a", false), ("b", true)] {
            let (member, list) = (format!(r#"{}:"{name}""#, json!(tag)), r#""list":[1]"#);
            for members in [format!("{member},{list}"), format!("{list},{member}")] {
                assert_eq!(
                    needs_no_evaluator(&guard, &format!(r#"{{"v":{{{members}}}}}"#)),
                    is_valid
                );
            }
        }
    }
}

#[test]
fn a_wide_union_is_followed_by_a_tag_that_patterns_spell_out() {
    let task = |number: usize| {
        let inputs = json!({"properties": {format!("in{number}"): {"type": "string"}}, "additionalProperties": false});
        let name = json!({"pattern": format!("^Task\\.{number}$")});
        json!({"properties": {"task": name, "inputs": inputs}, "required": ["task"]})
    };
    let script =
        json!({"properties": {"script": {"type": "string"}}, "additionalProperties": false});
    let steps = json!({"items": {"anyOf": Vec::from_iter((0..90).map(task).chain([script]))}});
    for policy in ["", "standard = true"] {
        let guard = field(steps.clone(), policy);
        for (step, is_valid) in [
            (r#"{"inputs":{"in88":"x"},"task":"Task.88"}"#, true),
            (r#"{"script":"ls"}"#, true),
            (r#"{"task":"Task.88","inputs":{"in87":"x"}}"#, false),
            (r#"{"task":"Task.90"}"#, false),
        ] {
            assert_eq!(
                needs_no_evaluator(&guard, &format!(r#"{{"v":[{step}]}}"#)),
                is_valid,
                "{step}"
            );
        }
        // A pattern lets any other type pass.
        assert!(invariants::check(&guard, br#"{"v":[{"task":1,"inputs":{"in3":""}}]}"#).is_ok());
    }
}

#[test]
fn an_untagged_union_takes_the_objects_of_each_branch_and_of_several() {
    let (mut rng, mut counts) = (Rng::with_seed(17), [0; 2]);
    let names: Vec<_> = (0..16).map(|number| format!("n{number}")).collect();
    let kinds =
        [json!({"type": "string"}), json!({"type": "integer"}), json!({"properties": {"in": {}}})];
    let values = [json!("x"), json!(1), json!({"in": 0}), json!({"out": 0})];
    for _ in 0..150 {
        let branch = |_| {
            let own = [0; 3].map(|_| rng.pick(&names));
            let members = Value::from_iter(own.iter().map(|name| (name, rng.pick(&kinds))));
            let mut branch = json!({"properties": members, "required": own[..1]});
            if rng.u8(..4) == 0 {
                branch["additionalProperties"] = json!(false);
            }
            branch
        };
        let branches: Vec<_> = (0..9).map(branch).collect();
        let union = json!({rng.pick(&["anyOf", "oneOf"]): branches});
        let guard =
            field(union.clone(), rng.pick(&["", "standard = true", "fill_defaults = true"]));
        for _ in 0..60 {
            let mut value = generate::near(&mut rng, &union, &union, 3);
            if let Some(members) = value.as_object_mut().filter(|_| rng.bool()) {
                members.insert(rng.pick(&names), rng.pick(&values));
            }
            let text = generate::spelling(&mut rng, &json!({"v": value}));
            counts[usize::from(invariants::check(&guard, text.as_bytes()).is_ok())] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 1500), "{counts:?}");
}

#[test]
fn a_wide_union_of_closed_objects_is_followed_by_the_first_key() {
    let variant = |number: usize| {
        let (name, inner) = (format!("v{number}"), json!({"properties": {"n": {"const": number}}}));
        let members =
            json!({&name: inner, "id": {}, format!("half{}", number / 2): {"type": "null"}});
        json!({"properties": members, "required": [name], "additionalProperties": false})
    };
    let branches = Vec::from_iter((0..90).map(variant).chain([json!({"required": ["open"]})]));
    let mut rng = Rng::with_seed(16);
    for (union, policy) in
        [("oneOf", ""), ("anyOf", "standard = true"), ("anyOf", r#"repair = ["nulls"]"#)]
    {
        let guard = field(json!({union: branches}), policy);
        for (members, is_valid) in [
            (r#""v88":{"n":88},"id":1"#, true),
            (r#""half44":null,"v89":{}"#, true),
            (r#""v88":{"n":87}"#, false),
            (r#""v88":{},"v87":{}"#, false),
            (r#""half43":null,"v89":{"n":1}"#, false),
            ("", false),
        ] {
            let text = format!(r#"{{"v":{{{members}}}}}"#);
            assert_eq!(needs_no_evaluator(&guard, &text), is_valid, "{text}");
        }
        for _ in 0..500 {
            let names = ["v1", "v70", "v71", "half35", "id", "open", "other"];
            let values = [json!(null), json!({}), json!({"n": 70}), json!("")];
            let members = (0..rng.usize(..4)).map(|_| (rng.pick(&names), rng.pick(&values)));
            let value = json!({"v": Value::from_iter(members)});
            drop(invariants::check(&guard, generate::spelling(&mut rng, &value).as_bytes()));
        }
    }
}
