//! Seeded properties of the evaluator, on generated schemas and values.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use argwall::{Call, Document, Kind};
use argwall_tests::generate::{self, Choices};
use argwall_tests::{document, guard, invariants};
use fastrand::Rng;
use serde_json::{Value, json};

/// Runs `test` on each schema with some objects, and names the pair that fails.
fn each_case<G>(
    seed: u64,
    schemas: usize,
    compile: impl Fn(&Value) -> G,
    mut test: impl FnMut(&G, Value, &mut Rng),
) {
    let mut rng = Rng::with_seed(seed);
    for _ in 0..schemas {
        let schema = generate::schema(&mut rng);
        let compiled = compile(&schema);
        for _ in 0..25 {
            let value = generate::object(&mut rng, 3);
            let outcome =
                catch_unwind(AssertUnwindSafe(|| test(&compiled, value.clone(), &mut rng)));
            assert!(outcome.is_ok(), "schema {schema}\nvalue {value}");
        }
    }
}

#[test]
fn standard_mode_agrees_with_jsonschema() {
    let compile = |schema: &Value| {
        (
            guard(schema, "standard = true"),
            jsonschema::options().should_validate_formats(true).build(schema).unwrap(),
        )
    };
    let mut counts = [0; 2];
    each_case(1, 1200, compile, |(ours, theirs), value, rng| {
        let text = if rng.bool() { value.to_string() } else { format!("{value:#}") };
        let is_valid = theirs.is_valid(&value);
        assert_eq!(
            invariants::check(ours, text.as_bytes()).kind(),
            (!is_valid).then_some(Kind::Invalid)
        );
        counts[usize::from(is_valid)] += 1;
    });
    assert!(counts.iter().all(|&count| count > 7_000), "{counts:?}");
}

#[test]
fn whatever_is_forwarded_is_valid_under_standard() {
    let every_repair =
        r#"repair = ["containers", "numbers", "booleans", "nulls", "empty-strings"]"#;
    let compile = |schema: &Value| {
        ["standard = true", "", every_repair, "fill_defaults = true"]
            .map(|policy| guard(schema, policy))
    };
    let (mut repaired, mut closed) = (0, 0);
    each_case(2, 500, compile, |[standard, others @ ..], value, rng| {
        let text = if rng.bool() { generate::stringified(rng, value) } else { value }.to_string();
        let is_valid_as_sent = standard.is_valid("t", &text);
        for (position, guard) in others.iter().enumerate() {
            let verdict = invariants::check(guard, text.as_bytes());
            closed += usize::from(is_valid_as_sent && !verdict.is_ok());
            let Some(forwarded) = verdict.arguments() else { continue };
            assert!(standard.is_valid("t", &forwarded), "{text}");
            repaired += usize::from(!is_valid_as_sent);
            let is_same = argwall_tests::same_json(
                &serde_json::from_slice(&forwarded).unwrap(),
                &text.parse().unwrap(),
            );
            assert!(is_same || !is_valid_as_sent || position == 2, "{text} was valid as sent");
        }
    });
    assert!(repaired > 60 && closed > 800, "{repaired} repaired, {closed} closed");
}

#[test]
fn a_limit_never_becomes_a_pass() {
    let limits = ["steps = 150", "steps = 400", "steps = 900", "depth = 2", "values = 4"];
    let compile = |schema: &Value| {
        (guard(schema, ""), limits.map(|limit| guard(schema, &format!("limits = {{ {limit} }}"))))
    };
    let mut stopped = 0;
    each_case(3, 200, compile, |(free, limited), value, _| {
        let text = value.to_string();
        let truth = free.check("t", &text).kind();
        for guard in limited {
            let kind = guard.check("t", &text).kind();
            assert!(kind == truth || kind == Some(Kind::Limit), "{kind:?}, but in truth {truth:?}");
            stopped += usize::from(kind == Some(Kind::Limit));
        }
    });
    assert!(stopped > 2_500, "{stopped}");
}

#[test]
fn the_one_pass_check_accepts_no_damaged_text_that_the_evaluator_refuses() {
    each_case(
        4,
        500,
        |schema| guard(schema, "standard = true"),
        |guard, value, rng| {
            for _ in 0..3 {
                let mut text = value.to_string().into_bytes();
                let at = rng.usize(..text.len());
                let piece = rng.pick(&[
                    "",
                    ",",
                    "\"",
                    "0",
                    "-",
                    ".",
                    "e",
                    "}",
                    "]",
                    "[",
                    ":",
                    "\\",
                    " ",
                    "\u{0}",
                    "\"a\":1,",
                    "\"\\u0061\":1,",
                    "\"z\":1,\"z\":1,",
                ]);
                text.splice(at..at + rng.usize(..2), piece.bytes());
                _ = invariants::check(guard, &text);
            }
        },
    );
}

#[test]
fn a_planted_secret_appears_in_no_message() {
    const SECRET: &str = "canary-7731";
    let mut rng = Rng::with_seed(5);
    let mut refused = 0;
    for _ in 0..400 {
        let inner = generate::schema(&mut rng);
        let mut field = inner["properties"]["a"].as_object().cloned().unwrap_or_default();
        let (name, policy) = match rng.usize(..4) {
            0 => (rng.pick(&["password", "apiKey", "access_token", "CLIENT-SECRET"]), ""),
            1 => ("pin", "tools.t.fields.pin.secret = true"),
            kind => {
                field.extend([if kind == 2 {
                    ("writeOnly".into(), json!(true))
                } else {
                    ("format".into(), json!("password"))
                }]);
                ("pin", "")
            }
        };
        let schema = json!({"type": "object", "properties": {name: field, "ok": {"type": "integer"}}, "$defs": inner["$defs"]});
        let policy = argwall::Policy::from_toml(policy, None, None).unwrap();
        let guard = argwall::Guard::builder()
            .policy(policy)
            .build(json!([{"name": "t", "inputSchema": schema}]).to_string())
            .unwrap();
        for secret in [
            json!(SECRET),
            json!([SECRET, SECRET]),
            json!({"a": SECRET, SECRET: 1}),
            json!(77317731),
        ] {
            let plain = json!({name: secret});
            for call in [
                plain.clone(),
                json!({name: secret.to_string()}),
                json!(plain.to_string()),
                json!({"ok": plain.to_string()}),
                json!({"ok": plain}),
            ] {
                let (text, mut out) = (call.to_string(), Vec::new());
                let verdict = guard.check("t", &text);
                verdict.write_json(&mut out);
                assert!(
                    verdict.is_ok() || !String::from_utf8(out).unwrap().contains("7731"),
                    "{schema}\n{text}\n{verdict:?}"
                );
                refused += usize::from(!verdict.is_ok());
            }
        }
    }
    assert!(refused > 3_000, "{refused}");
}

#[test]
fn a_missing_record_and_an_invisible_one_give_identical_bytes() {
    let mut rng = Rng::with_seed(8);
    let conditions = [
        "record.a == caller.a",
        "size(record.b) > 1 && record.kind in caller.b",
        "record.a + 1 > 2",
        "record.ab.a == args.id",
    ];
    let (mut hidden, mut seen) = (0, 0);
    for condition in conditions {
        let rules =
            r#"[{ check = "record.kind == 'x'" }, { check = "has(record.b)", deny = true }]"#;
        let policy = format!(
            r#"tools.t = {{ lookups.record = {{ by = "id", visible = "{condition}" }}, rules = {rules} }}"#
        );
        let guard = guard(r#"{"properties":{"id":{}}}"#, &policy);
        for _ in 0..2000 {
            let (caller, record) = (
                document(generate::object(&mut rng, 2).to_string()),
                document(generate::value(&mut rng, 3).to_string()),
            );
            let arguments = json!({"id": rng.pick(&[json!("x"), json!(2)])}).to_string();
            let reply = |record: Option<&Document>| {
                let verdict = guard.check_with(Call::new("t", &arguments).by(&caller), |_, _| {
                    Ok::<_, ()>(record.map(Cow::Borrowed))
                });
                let mut json = Vec::new();
                verdict.write_json(&mut json);
                (verdict.kind(), json, verdict.result())
            };
            let (found, missing) = (reply(Some(&record)), reply(None));
            assert_eq!(missing.0, Some(Kind::NotFound));
            if found.0 == missing.0 {
                assert_eq!(found, missing);
                hidden += 1;
            } else {
                assert_eq!(record.root().kind(), argwall_core::json::Type::Object);
                seen += 1;
            }
        }
    }
    assert!(hidden > 5_000 && seen > 5, "{hidden} hidden, {seen} seen");
}

#[test]
fn the_one_pass_check_leaves_the_tape_that_the_parser_does() {
    let mut rng = Rng::with_seed(10);
    let free = argwall::Schema::new("{}", &Default::default()).unwrap();
    fn outline(value: argwall::Value<'_>) -> String {
        let children: Vec<String> = value.children().map(outline).collect();
        format!(
            "{:?}",
            (
                value.key(),
                value.index(),
                value.count(),
                value.parent().map(|parent| parent.id()),
                value.as_str(),
                value.number_text(),
                value.as_bool(),
                children
            )
        )
    }
    for text in (0..2000).map(|_| generate::object(&mut rng, 4).to_string()) {
        let mut memory = vec![u32::MAX; free.tool().workspace_words(text.len())];
        let mut check = argwall_core::Check::new(free.tool(), text.as_bytes(), &mut memory);
        check.run(&argwall_core::Context::NONE);
        assert_eq!(check.verdict().steps(), 0, "{text} did not take one pass");
        assert_eq!(outline(check.arguments()), outline(document(&text).root()));
    }
}
