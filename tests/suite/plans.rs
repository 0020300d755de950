//! The one-pass check: what it covers, and that it agrees with the evaluator there.

mod unions;

use std::panic::{AssertUnwindSafe, catch_unwind};

use argwall::{Guard, Kind};
use argwall_core::Wanted;
use argwall_core::fast::FaultSites;
use argwall_core::image::layout::ToolRecord;
use argwall_core::json::Json;
use argwall_tests::generate::{self, Choices};
use argwall_tests::{guard, invariants, reference};
use fastrand::Rng;
use serde_json::{Value, json};

/// What the plans alone say of `text`, with all the scratch that they want.
fn at_once(guard: &Guard, text: &str) -> Option<bool> {
    let mut memory = vec![0; 3 * text.len()];
    let tool = guard.tool("t").unwrap();
    let (scratch, sites) = (&mut &mut memory[..], &mut FaultSites::new());
    tool.answer_at_once(Wanted::YesOrNo, &Json::NULL, text.as_bytes(), scratch, sites)
}

/// Checks `text` by every path, and says whether it is accepted. If it is unchanged too, the plans
/// must have said so by themselves.
fn needs_no_evaluator(guard: &Guard, text: &str) -> bool {
    let verdict = invariants::check(guard, text.as_bytes());
    let is_as_sent = verdict.is_ok() && verdict.is_unchanged();
    assert_eq!(at_once(guard, text) == Some(true), is_as_sent, "{text}");
    verdict.is_ok()
}

fn field(schema: Value, policy: &str) -> Guard {
    guard(json!({"type": "object", "properties": {"v": schema}}), policy)
}

#[test]
fn they_agree_with_the_evaluator_on_values_near_the_schema() {
    let policies = [
        "standard = true",
        "",
        r#"repair = ["containers", "numbers", "booleans", "nulls", "empty-strings"]"#,
        "fill_defaults = true",
        "tools.t.rules = [{ check = 'size(args) < 9' }]",
        "tools.t.confirm = true",
    ];
    let rounds = std::env::var("ARGWALL_ROUNDS").map_or(900, |rounds| rounds.parse().unwrap());
    let (mut rng, mut as_sent, mut in_one_pass) = (Rng::with_seed(12), [0; 2], [0; 2]);
    for round in 0..rounds {
        let (schema, which) = (generate::schema(&mut rng), round % policies.len());
        let guard = guard(&schema, policies[which]);
        for _ in 0..25 {
            let mut value = generate::near(&mut rng, &schema, &schema, 4);
            if let Some(members) = value.as_object_mut().filter(|_| which == 5 && rng.u8(..8) > 0) {
                members.insert("confirm".into(), json!(true));
            }
            let value =
                if rng.u8(..8) == 0 { generate::stringified(&mut rng, value) } else { value };
            let text = generate::spelling(&mut rng, &value);
            let verdict =
                catch_unwind(AssertUnwindSafe(|| invariants::check(&guard, text.as_bytes())))
                    .unwrap_or_else(|_| {
                        panic!("schema {schema}\npolicy {}\ntext {text}", policies[which])
                    });
            if which < 2 && verdict.is_ok() && verdict.is_unchanged() {
                as_sent[which] += 1;
                in_one_pass[which] += usize::from(at_once(&guard, &text) == Some(true));
            }
        }
    }
    for (as_sent, in_one_pass) in as_sent.into_iter().zip(in_one_pass) {
        assert!(as_sent > 1000 && in_one_pass * 100 > as_sent * 90, "{in_one_pass} of {as_sent}");
    }
}

#[test]
fn they_read_any_indentation_and_language_and_miss_no_stray_byte() {
    let names = json!({"uniqueItems": true, "items": {"minLength": 2, "maxLength": 40}});
    let guard = field(json!({"additionalProperties": names}), "");
    let long = "ü".repeat(40);
    let call = json!({"v": {"Köln": ["Jörg", "ab", long], "東京": ["東京", "x".repeat(31), []]}});
    for (line_break, level) in [("\n", "  "), ("\n", "\t"), ("\r\n", "    "), ("\r\n", "\t")] {
        let text = format!("{call:#}").replace("  ", level).replace('\n', line_break);
        assert!(needs_no_evaluator(&guard, &text));
        for (at, stray) in (0..text.len()).flat_map(|at| b"\0 \"x\xC3".map(|stray| (at, stray))) {
            let mut bytes = text.clone().into_bytes();
            bytes[at] = stray;
            drop(invariants::check(&guard, &bytes));
        }
    }
    // Their bytes would be within the bounds, or would differ.
    for wrong in ["\"東\"", "\"🚀\"", &format!("\"{long}ü\""), r#""Öl", "\u00d6l""#] {
        assert!(!needs_no_evaluator(&guard, &format!(r#"{{"v": {{"a": ["üü", {wrong}]}}}}"#)));
    }
}

#[test]
fn a_byte_that_is_not_utf8_is_found_wherever_it_stands() {
    let guard = field(json!({"additionalProperties": {"pattern": "^.*$"}}), "");
    for (length, start) in
        [1, 31, 32, 33, 70, 300].into_iter().flat_map(|it| [(it, ""), (it, "\\t")])
    {
        let word = start.to_owned() + &"a".repeat(length);
        for text in [format!(r#"{{"v":{{"{word}":1}}}}"#), format!(r#"{{"v":{{"k":"{word}"}}}}"#)] {
            assert!(needs_no_evaluator(&guard, &text));
            for (at, _) in text.match_indices('a') {
                let mut bytes = text.clone().into_bytes();
                bytes[at] = [0x80, 0xC3, 0xFF][at % 3];
                assert_eq!(invariants::check(&guard, &bytes).kind(), Some(Kind::Malformed));
            }
        }
    }
}

#[test]
fn a_shallow_call_is_judged_as_any_other() {
    let long = json!("é\n".repeat(150)).to_string();
    let quoted = |length: usize| format!("\"{}\"", "a".repeat(length));
    let texts = [31, 32, 33, 40, 41, 256, 257, 290].map(quoted);
    // Each member has values of its own, most of them valid, and now and then gets another's.
    let members: [(&str, Value, Vec<&str>); 9] = [
        (
            "id",
            json!({"type": "string", "pattern": "^[a-zé\\n]+$", "minLength": 2}),
            vec![r#""ab""#, r#""é\n""#, r#""é""#, &texts[3]],
        ),
        (
            "kind",
            json!({"enum": ["a", "bb", 3, null]}),
            vec![r#""bb""#, "3", "null", r#""\u0061""#],
        ),
        (
            "n",
            json!({"type": "number", "minimum": 0.5, "maximum": 100}),
            vec!["3", "1e1", "0.75", "0.25"],
        ),
        ("on", json!({"type": "boolean"}), vec!["true", "false"]),
        (
            "name",
            json!({"type": "string", "minLength": 3, "maxLength": 40}),
            [r#""abc""#, r#""😀😀""#, r#""😀😀😀""#]
                .into_iter()
                .chain(texts[..5].iter().map(|it| &**it))
                .collect(),
        ),
        (
            "names",
            json!({"type": "array", "items": {"type": "string"}, "maxItems": 2}),
            vec![
                "[]",
                r#"["é"]"#,
                r#"[ "a" , "\t" ]"#,
                r#"["a","b","c"]"#,
                r#"["a",]"#,
                r#"[["a"]]"#,
            ],
        ),
        (
            "note",
            json!({"type": ["string", "null"]}),
            texts[5..].iter().map(|it| &**it).chain([&*long, r#""""#, "null"]).collect(),
        ),
        ("inner", json!({"type": "object"}), vec!["{}", r#"{"id":[1]}"#]),
        (
            "a_name_of_between_thirty_two_and_48_bytes",
            json!({"type": "integer"}),
            vec!["-12", "9007199254740"],
        ),
    ];
    let properties =
        Value::from_iter(members.iter().map(|(name, schema, _)| (*name, schema.clone())));
    let (mut rng, mut counts) = (Rng::with_seed(3), [0; 2]);
    let schemas = [
        json!({}),
        json!({"required": ["on"]}),
        json!({"dependentRequired": {"n": ["on"]}, "maxProperties": 3}),
        json!({"if": {"properties": {"on": {"const": true}}}, "then": {"properties": {"names": {"minItems": 1}}}}),
        json!({"additionalProperties": true}),
    ];
    for mut schema in schemas {
        schema["properties"] = properties.clone();
        let guard = guard(&schema, "");
        let image = argwall_core::Image::already_verified(guard.image_bytes());
        let record: &ToolRecord = image.record(guard.tool("t").unwrap().place()).unwrap();
        assert!(record.shallow.is_some(), "{schema}");
        for _ in 0..4000 {
            let count = rng.usize(..5);
            let member = |_| {
                let (name, _, own) = &members[rng.usize(..members.len())];
                let mut name = name.as_bytes().to_vec();
                if rng.u8(..20) == 0 {
                    let at = rng.usize(..name.len());
                    name[at] = b'x';
                }
                let values =
                    if rng.u8(..10) == 0 { &members[rng.usize(..members.len())].2 } else { own };
                let space = rng.pick(&["", "", " ", "\r\n  ", "\n                  "]);
                let after = if rng.u8(..10) == 0 { space } else { "" };
                format!("{space}\"{}\":{space}{}{after}", name.escape_ascii(), rng.pick(values))
            };
            let sent: Vec<_> = (0..count).map(member).collect();
            let text = format!("{{{}}}{}", sent.join(","), rng.pick(&["", "", "", "\n", "x"]));
            let is_accepted = needs_no_evaluator(&guard, &text);
            counts[usize::from(is_accepted)] += 1;
            let mut damaged = text.into_bytes();
            let at = rng.usize(..damaged.len());
            damaged[at] = 0xFF;
            assert!(!invariants::check(&guard, &damaged).is_ok());
        }
    }
    assert!(counts.iter().all(|&count| count > 5000), "{counts:?}");
    for limit in ["bytes = 8", "values = 2", "depth = 1"] {
        let guard = guard(json!({"properties": properties}), &format!("limits.{limit}"));
        assert_eq!(invariants::check(&guard, br#"{"names": ["a"]}"#).kind(), Some(Kind::Limit));
    }
}

#[test]
fn a_tool_is_found_by_its_whole_name() {
    // Many of these have one hash, so some find all their slots taken.
    let names: Vec<_> = (1..=70).map(|length| "t".repeat(length)).collect();
    let tools: Vec<_> = names.iter().map(|name| json!({"name": name, "inputSchema": {}})).collect();
    let guard = Guard::new(json!(tools).to_string()).unwrap();
    assert!(guard.tool("").is_none());
    for name in names {
        assert_eq!(guard.tool(&name).unwrap().name(), name.as_bytes());
        for at in 0..name.len() {
            assert!(guard.tool(&format!("{}x{}", &name[..at], &name[at + 1..])).is_none());
        }
    }
}

#[test]
fn they_cover_what_tools_use() {
    let point = json!({"properties": {"x": {"type": "integer"}}, "required": ["x"]});
    let name = json!({"properties": {"name": {"properties": {"first": {}}}}, "required": ["name"]});
    let form = |kind: &str, items: &str| json!({"properties": {"kind": {"const": kind}, "of": {"items": {"type": items}}}, "required": ["kind"]});
    let conditional = json!({
        "properties": {"a": {}}, "if": {"properties": {"a": {"const": 1}}},
        "then": {"required": ["b"]}, "else": {"properties": {"c": {"type": "null"}}},
    });
    let unevaluated = json!({"anyOf": [point, {"required": ["y"]}], "properties": {"y": {}}, "unevaluatedProperties": false});
    for (schema, valid, invalid) in [
        (conditional.clone(), r#"{"a":1,"b":0}"#, r#"{"a":1}"#),
        (conditional, r#"{"c":null,"a":2}"#, r#"{"c":0,"a":2}"#),
        (json!({"dependentRequired": {"a": ["b"]}}), r#"{"a":1,"b":2}"#, r#"{"a":1}"#),
        (json!({"dependentSchemas": {"a": point}}), r#"{"a":1,"x":2}"#, r#"{"a":1,"x":[]}"#),
        (
            json!({"items": {"oneOf": [point, name]}}),
            r#"[{"x":1},{"name":{"first":0}}]"#,
            r#"[{"x":1,"name":{}}]"#,
        ),
        (
            json!({"oneOf": [form("a", "null"), form("b", "boolean")]}),
            r#"{"of":[true],"k\u0069nd":"\u0062"}"#,
            r#"{"of":[true],"kind":"a"}"#,
        ),
        (
            json!({"uniqueItems": true}),
            r#"["1",1,1.5,[1,2],[2,1],{"a":1,"b":2},{"a":2,"b":1}]"#,
            r#"[{"a":1,"b":"c"},{"b":"\u0063","a":1.0}]"#,
        ),
        (json!({"uniqueItems": true}), "[0,-1,null,true,false]", "[0,-0]"),
        (json!({"uniqueItems": true}), r#"["a","b",10,100]"#, r#"["a","\u0061"]"#),
        (
            json!({"prefixItems": [{"type": "null"}, point], "items": false}),
            r#"[null,{"x":1}]"#,
            r#"[null,{"x":1},0]"#,
        ),
        (json!({"uniqueItems": true}), "[1e-5,3E-05,0.0001,1e21,0e3]", "[0.00001,10e-6]"),
        (json!({"uniqueItems": true}), "[-1.5e2,150,-15,1.5e0]", "[-1.5e2,-150.0]"),
        (
            json!({"uniqueItems": true}),
            r#"[{"a":{"x":1},"b":{"x":2}},{"a":{"x":2},"b":{"x":1}},[[],[1],[2]],[[],[2],[1]]]"#,
            r#"[{"a":[{"x":1},2],"b":{"x":2}},{"b":{"x":2},"a":[{"x":1},2]}]"#,
        ),
        (
            json!({"anyOf": [{"items": {"type": "string"}, "uniqueItems": true}, {"items": {"minimum": 1, "type": "number"}}]}),
            "[1,2,2]",
            r#"["a","a"]"#,
        ),
        (json!({"not": {"uniqueItems": true, "minItems": 3}}), "[1,2]", "[1,2,3]"),
        (json!({"contains": point}), r#"[{},{"x":1}]"#, "[{}]"),
        (
            json!({"contains": point, "maxContains": 1}),
            r#"[{},{"x":1}]"#,
            r#"[{"x":1},{},{"x":1}]"#,
        ),
        (json!({"contains": {"minimum": 5}, "minContains": 3}), "[5,0,6,7]", "[5,0,6,0]"),
        (
            json!({"allOf": [{"contains": {"type": "null"}, "minContains": 2}, {"contains": {"const": 1}, "minContains": 0, "maxContains": 2}]}),
            "[null,1,[],1,null]",
            "[null,1,1,null,1]",
        ),
        (json!({"enum": [[4, 3], [16, 9], "auto"]}), "[16.0,9]", "[16,3]"),
        (json!({"enum": [[], [1], {"a": 1}]}), "[1]", "[1,1]"),
        (
            json!({"const": {"a": [true, {"é": null}], "b": "x"}}),
            r#"{"b":"\u0078","a":[true,{"é":null}]}"#,
            r#"{"b":"x","a":[true,{"é":null,"c":0}]}"#,
        ),
        (json!({"not": {"const": {}}}), r#"{"a":1}"#, "{}"),
        (json!({"const": [1], "enum": [[1], [2]]}), "[1]", "[2]"),
        (json!({"pattern": "^(?:(?!ab).)*(?<!\\.x)$"}), r#""ba.y""#, r#""ba.x""#),
        (json!({"pattern": "^(.)a*\\1$"}), r#""baab""#, r#""baac""#),
        (
            json!({"patternProperties": {"^a": {"minimum": 1}, "b$": {"maximum": 2}}}),
            r#"{"ab":2,"a":3,"b":0}"#,
            r#"{"ab":3}"#,
        ),
        (
            json!({"propertyNames": {"maxLength": 1}, "minProperties": 1}),
            r#"{"é":1}"#,
            r#"{"ab":1}"#,
        ),
        (unevaluated, r#"{"x":1,"y":2}"#, r#"{"x":0.5,"y":2}"#),
        (json!({"not": {"enum": ["root", 0]}}), r#""ada""#, r#""root""#),
        (
            json!({"type": "object", "properties": {"next": {"$ref": "#/properties/v"}}}),
            &format!("{}{{}}{}", r#"{"next":"#.repeat(100), "}".repeat(100)),
            r#"{"next":{"next":1}}"#,
        ),
        (json!({"pattern": "^(a\\n)+$"}), &format!("\"{}\"", r"a\n".repeat(900)), r#""a\n\n""#),
        (json!({"format": "uri"}), r#""https:\/\/example.com\/""#, r#""\/\/example.com""#),
    ] {
        for policy in ["", "standard = true"] {
            let guard = field(schema.clone(), policy);
            assert!(needs_no_evaluator(&guard, &format!(r#"{{"v":{valid}}}"#)), "{valid}");
            assert!(!needs_no_evaluator(&guard, &format!(r#"{{"v":{invalid}}}"#)), "{invalid}");
        }
    }
}

#[test]
fn numbers_meet_their_bounds_and_lists_exactly() {
    let mut rng = Rng::with_seed(13);
    let number = |rng: &mut Rng| {
        let whole = rng.pick(&[
            "0",
            "0",
            "1",
            "2",
            "99999999",
            "100000000",
            "9999999999",
            "10000000000",
            "10000001000",
            "123456780000000000",
            "123456789012345678",
            "20000000000000000000",
        ]);
        let fraction = rng.pick(&[
            "",
            "",
            ".0",
            ".5",
            ".25",
            ".00000001",
            ".000000001",
            ".99999999",
            ".999999999",
            ".50000000000000000000000000000000001",
            ".500000000",
        ]);
        let exponent = rng.pick(&[
            "", "", "", "", "", "", "", "e-1", "e-08", "E-9", "e2", "e-10", "e-0", "e400", "e+10",
            "e9", "e-25", "e0011",
        ]);
        format!("{}{whole}{fraction}{exponent}", rng.pick(&["", "", "-"]))
    };
    let mut counts = [0; 2];
    for _ in 0..500 {
        let keywords = ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"];
        let mut parts = vec![format!(r#""{}":{}"#, rng.pick(&keywords), number(&mut rng))];
        parts.extend(
            rng.pick(&[
                None,
                None,
                Some(r#""multipleOf":0.25"#),
                Some(r#""multipleOf":1e-9"#),
                Some(r#""type":"integer""#),
                Some(r#""not":{"minimum":1,"maximum":2}"#),
            ])
            .map(str::to_owned),
        );
        let listed = [0; 6].map(|_| number(&mut rng));
        let (bounded, choices) = (parts.join(","), listed.join(","));
        let schema = match rng.u8(..6) {
            0 => format!(r#"{bounded},"if":{{"enum":[{choices}]}},"then":false"#),
            1 => format!(
                r#""oneOf":[{{{bounded}}},{{"enum":[{choices}]}},{{"const":{}}}]"#,
                listed[0]
            ),
            _ => bounded,
        };
        let guard = guard(
            format!(r#"{{"properties":{{"v":{{{schema}}}}}}}"#),
            rng.pick(&["", "standard = true"]),
        );
        for sent in [0; 54].map(|_| number(&mut rng)).iter().chain(&listed) {
            counts[usize::from(needs_no_evaluator(&guard, &format!(r#"{{"v":{sent}}}"#)))] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 4_000), "{counts:?}");
}

#[test]
fn one_repeat_is_found_among_any_number_of_keys_or_items() {
    let (guard, mut rng) = (field(json!({"uniqueItems": true}), ""), Rng::with_seed(14));
    for count in [2, 12, 13, 100, 255, 256, 257, 258, 600, 5000] {
        // The inner containers put their own hashes among those of the outer.
        let inner = |index| if index % 50 == 49 { r#"{"a":1,"b":{"a":1}}"# } else { "0" };
        let member =
            |index: usize| format!(r#""{}{index}":{}"#, "k".repeat(index % 40), inner(index));
        for (open, child, close) in [
            ('{', &member as &dyn Fn(usize) -> String, '}'),
            ('[', &|index| format!("{{{}}}", member(index)), ']'),
            ('[', &|index| index.to_string(), ']'),
        ] {
            let mut children: Vec<String> = (0..count).map(child).collect();
            let text =
                |children: &[String]| format!(r#"{{"v":{open}{}{close}}}"#, children.join(","));
            assert!(needs_no_evaluator(&guard, &text(&children)));
            children[count - 1] = child(rng.usize(..count - 1));
            let kind = invariants::check(&guard, text(&children).as_bytes()).kind();
            assert_eq!(kind, Some(if open == '{' { Kind::Malformed } else { Kind::Invalid }));
        }
    }
}

#[test]
fn an_object_may_require_any_number_of_members() {
    let names: Vec<String> =
        (0..150).map(|index| format!("a_common_start_{index}_and_a_common_end")).collect();
    let guard = field(json!({"required": names}), "");
    let text = |names: &[&String]| {
        format!(
            r#"{{"v":{{{}}}}}"#,
            names.iter().map(|name| format!(r#""{name}":0"#)).collect::<Vec<_>>().join(",")
        )
    };
    let all: Vec<&String> = names.iter().collect();
    assert!(needs_no_evaluator(&guard, &text(&all)));
    for absent in 0..names.len() {
        let mut others = all.clone();
        others[absent] = all[(absent + 1) % names.len()];
        assert!(!needs_no_evaluator(&guard, &text(&others)));
        others.remove(absent);
        assert!(!needs_no_evaluator(&guard, &text(&others)));
    }
}

#[test]
fn more_conditions_than_bits_cost_only_the_calls_that_meet_them() {
    let names = || (0..100).map(|index| format!("n{index}"));
    let banned: Vec<_> = names().map(|name| json!({"required": [name]})).collect();
    let banning = field(json!({"not": {"anyOf": banned}}), "");
    let rule = |name: String| json!({"if": {"required": [name]}, "then": {"properties": {"size": {"minimum": 1, "const": name}}}});
    let conditional = field(json!({"allOf": names().map(rule).collect::<Vec<_>>()}), "");
    for guard in [&banning, &conditional] {
        assert!(needs_no_evaluator(guard, r#"{"v":{}}"#));
    }
    for name in names() {
        assert!(!needs_no_evaluator(&banning, &json!({"v": {&name: 1}}).to_string()));
        for size in [name.as_str(), "other"] {
            let text = json!({"v": {&name: 1, "size": size}}).to_string();
            assert_eq!(invariants::check(&conditional, text.as_bytes()).is_ok(), size == name);
        }
    }
}

#[test]
fn long_runs_under_a_pattern_are_judged_as_jsonschema_judges_them() {
    let (mut rng, mut counts) = (Rng::with_seed(15), [0; 2]);
    for pattern in [
        "^[a-z]*$",
        "^(?:[a-z]{4})*(?:[a-z]{2}==)?$",
        "^[^<]*$",
        "^[^é]*$",
        "^(?:[^<]{3})*$",
        "^a*b*a*$",
        "=$",
        "(?:^|[^a-z])ba",
        r"^(?![\s\S]*b<)(?!a*$)[\s\S]+$",
        r"^[^\n](?:[^<]*[^\n])?$",
        "<",
    ] {
        let schema = json!({"pattern": pattern});
        let (ours, theirs) =
            (field(schema.clone(), ""), jsonschema::validator_for(&schema).unwrap());
        for _ in 0..80 {
            let run = |rng: &mut Rng| {
                rng.pick(&["a", "a", "a", "a", "b", "ab", "语", "a\n"])
                    .repeat(rng.pick(&[0, 1, 3, 4, 33, 62, 63, 95, 104, 127, 161, 255, 399]))
            };
            let odd = |rng: &mut Rng| rng.pick(&["", "", "", "", "<", "é", "=="]).to_owned();
            let text = json!([run(&mut rng), odd(&mut rng), run(&mut rng), odd(&mut rng)].concat());
            let is_valid = needs_no_evaluator(&ours, &json!({"v": text}).to_string());
            assert_eq!(is_valid, theirs.is_valid(&text), "{pattern} on {text}");
            counts[usize::from(is_valid)] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 150), "{counts:?}");
}

#[test]
fn the_evaluator_takes_only_the_values_in_doubt() {
    let rows = json!({"items": {"properties": {"id": {"minimum": 0}, "name": {"maxLength": 9}}}});
    let schema = json!({"properties": {"rows": rows, "odd": {"contains": {}, "minItems": 2, "unevaluatedItems": false}}, "required": ["odd"]});
    let (guard, rows) = (guard(schema, ""), vec![json!({"id": 1, "name": "x"}); 500]);
    for (odd, kind) in
        [(json!([1, 2]), None), (json!([1]), Some(Kind::Invalid)), (json!("x"), None)]
    {
        let text = json!({"rows": rows, "odd": odd}).to_string();
        let verdict = invariants::check(&guard, text.as_bytes());
        assert_eq!(verdict.kind(), kind);
        let whole = reference(guard.tool("t").unwrap(), text.as_bytes()).steps;
        assert!(verdict.core().is_none_or(|verdict| verdict.steps() < whole / 10), "{odd}");
    }
}

#[test]
fn a_run_that_ends_in_stray_bytes_is_passed_once() {
    let guard = field(json!({"pattern": "^[^<]*$"}), "");
    // Sought again from each place, this run would take minutes.
    let text = [br#"{"v":""#, &vec![b'a'; 12 << 20][..], &[0x80; 8], br#""}"#].concat();
    assert_eq!(guard.check("t", &text).kind(), Some(Kind::Malformed));
}

#[test]
fn keys_and_small_integers_are_read_alike_in_any_order_and_spelling() {
    let long = "k".repeat(29);
    let names =
        ["a", "ab", "é", "a\"", "", &long[1..], &long, &format!("{long}k"), &format!("{long}kkkk")];
    let ranges = [[0, 9], [1, 100], [10, 99_999_999], [-1, 100_000_000], [5, 5]];
    let mut rng = Rng::with_seed(5);
    for [least, most] in ranges {
        let integer = json!({"type": "integer", "minimum": least, "maximum": most});
        let properties =
            serde_json::Map::from_iter(names.map(|name| (name.into(), integer.clone())));
        let guard = guard(json!({"properties": properties}), "");
        for _ in 0..300 {
            let (first, stride) = (rng.usize(..names.len()), rng.pick(&[1, 1, 2, 0]));
            let numbers = [0; 3]
                .map(|_| rng.pick(&[least, most, 10, 99_999_999]) + rng.pick(&[0, 0, 0, 1, -1]));
            let suffix = rng.pick(&["", "", "", "", " ", ".5", "e0", "x"]);
            let member = |(at, number): (usize, &i64)| {
                let name = json!(names[(first + at * stride) % names.len()]);
                format!("{name}{}{number}", rng.pick(&[":", ": ", " :"]))
            };
            let members: Vec<_> = numbers.iter().enumerate().map(member).collect();
            let text = format!("{{{}{suffix}}}", members.join(","));
            let is_valid = stride != 0
                && numbers.iter().all(|number| (least..=most).contains(number))
                && !matches!(suffix, ".5" | "x");
            assert_eq!(needs_no_evaluator(&guard, &text), is_valid, "{text}");
        }
    }
}
