//! Input that is too large, too deep, cut off or damaged, and schemas made to explode.

use argwall::{Guard, ImageError, Kind, Schema, SchemaOptions};
use argwall_core::image::layout::UNCHECKED_BYTES;
use argwall_tests::{guard, hostile, invariants, reference};

const LIST: &str = r#"{"type":"object","properties":{"items":{"type":"array","maxItems":50,"items":{"type":"integer"}},"any":{}}}"#;

#[test]
fn bad_input_gets_a_short_clear_answer() {
    let guard = guard(LIST, "");
    let wrong_items = format!(r#"{{"items":[{}"x"]}}"#, r#""x","#.repeat(49_999));
    let nested_text = format!(r#"{{"items":"{}"}}"#, "[".repeat(128) + &"]".repeat(128));
    for (input, kind, says) in [
        (
            r#"{"items":[1,2"#.to_owned(),
            Kind::Malformed,
            "the JSON is incomplete, cut off after byte 13. Send the whole call again.",
        ),
        (r#"{"any":{"k":1,"\u006b":2}}"#.into(), Kind::Malformed, "duplicate key any.k."),
        (r#"{"items":"[{\"k\":1,\"k\":2}]"}"#.into(), Kind::Malformed, "duplicate key items[0].k."),
        (r#"{"any":NaN}"#.into(), Kind::Malformed, "NaN and Infinity are not JSON numbers"),
        (r#"{"any":"\ud800"}"#.into(), Kind::Malformed, "lone surrogate"),
        (
            format!(r#"{{"any":{}"#, "[".repeat(100_000)),
            Kind::Limit,
            "nested too deeply: the limit is 128 levels",
        ),
        (nested_text, Kind::Limit, "nested too deeply"),
        (
            format!(r#"{{"any":"{}"}}"#, "a".repeat(17 << 20)),
            Kind::Limit,
            "the limit is 16777216 bytes; received 17825802 bytes",
        ),
        (
            format!(r#"{{"any":[{}0]}}"#, "0,".repeat(1_000_000)),
            Kind::Limit,
            "the limit is 1000000 values",
        ),
        (
            wrong_items,
            Kind::Invalid,
            r#"items[0]: must be an integer; received "x". The same goes for 49999 more items."#,
        ),
    ] {
        let (verdict, mut json) = (invariants::check(&guard, input.as_bytes()), Vec::new());
        assert_eq!(verdict.kind(), Some(kind), "{verdict:?}");
        assert!(verdict.message().contains(says), "{verdict:?}");
        verdict.write_json(&mut json);
        assert!(json.len() <= 2048 && verdict.result().unwrap().len() <= 2048);
    }
}

#[test]
fn a_flood_of_distinct_problems_is_cut_and_counted() {
    let guard = guard(LIST, "");
    let input = format!(
        "{{{}}}",
        (0..5000)
            .map(|i| format!(r#""{i}{}":1"#, "\\u0001é".repeat(400)))
            .collect::<Vec<_>>()
            .join(",")
    );
    let verdict = guard.check("t", &input);
    let shown = verdict.message().matches("unknown field").count();
    assert!(
        verdict.message().len() <= 2048
            && verdict.message().ends_with(&format!("\n- and {} more", 5000 - shown)),
        "{verdict:?}"
    );
}

#[test]
fn a_flood_that_uses_up_the_budget_is_still_invalid() {
    let names: Vec<String> = (0..40).map(|i| format!("field{i}")).collect();
    let guard =
        guard(format!(r#"{{"properties":{{"rows":{{"items":{{"required":{names:?}}}}}}}}}"#), "");
    let input = format!(r#"{{"rows":[{}{{}}]}}"#, "{},".repeat(50_000));
    assert!(guard.check("t", &input).message().contains("rows[0].field0: required."));
}

#[test]
fn inputs_that_hang_other_validators_get_their_verdicts() {
    for case in hostile::cases(1) {
        let schema = Schema::new(&case.schema, &SchemaOptions::default()).unwrap();
        let verdict = schema.check(&case.input);
        assert_eq!(
            verdict.kind(),
            (!case.is_valid).then_some(Kind::Invalid),
            "{}: {verdict:?}",
            case.name
        );
        assert_eq!(schema.is_valid(&case.input), Ok(case.is_valid), "{}", case.name);
        assert!(
            reference(schema.tool(), case.input.as_bytes()).steps
                <= schema.cost().steps(case.input.len()).0,
            "{}",
            case.name
        );
        // The same under the defaults for tools, where objects are closed as well.
        let guard = guard(
            format!(
                r#"{{"properties":{{"v":{}}}}}"#,
                case.schema.replacen('{', r#"{"$id":"v","#, 1)
            ),
            "",
        );
        let call = format!(r#"{{"v":{}}}"#, case.input);
        assert_eq!(
            invariants::check(&guard, call.as_bytes()).kind(),
            verdict.kind(),
            "{}",
            case.name
        );
    }
}

#[test]
fn long_chains_and_wide_schemas_compile_on_a_small_stack() {
    let chain = |link: &str| {
        let links: String = (0..20_000)
            .map(|i| {
                format!(
                    r#""d{i}":{},"#,
                    link.replace('@', &format!(r##"{{"$ref":"#/$defs/d{}"}}"##, i + 1))
                )
            })
            .collect();
        format!(r##"{{"$ref":"#/$defs/d0","$defs":{{{links}"d20000":{{"type":"object"}}}}}}"##)
    };
    let compile_all = move || {
        for link in
            ["@", r#"{"allOf":[@,@]}"#, r#"{"anyOf":[@,@]}"#, r#"{"properties":{"a":@,"b":@}}"#]
        {
            let schema = Schema::new(chain(link), &SchemaOptions::default()).unwrap();
            assert_ne!(schema.is_valid("{}"), Ok(false));
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(compile_all).unwrap().join().unwrap();
}

#[test]
fn a_damaged_image_is_refused() {
    let image = guard(LIST, "").image_bytes().to_vec();
    assert!(Guard::from_image(image.clone()).unwrap().check("t", "{}").is_ok());
    for at in 0..image.len() {
        let mut damaged = image.clone();
        damaged[at] ^= 1 << (at % 8);
        let expected = match at {
            ..4 => ImageError::NotAnImage,
            4 => ImageError::Version,
            _ => ImageError::Damaged,
        };
        assert_eq!(Guard::from_image(damaged).unwrap_err(), expected, "byte {at}");
        assert!(Guard::from_image(image[..at].to_vec()).is_err(), "cut at {at}");
    }
    assert!(ImageError::Version.describe().ends_with("compile it again"));
}

#[test]
fn an_image_with_a_forged_checksum_never_panics() {
    let mut rng = fastrand::Rng::with_seed(6);
    let mut loaded = 0;
    for _ in 0..300 {
        let image = guard(argwall_tests::generate::schema(&mut rng), "fill_defaults = true")
            .image_bytes()
            .to_vec();
        for _ in 0..30 {
            let mut forged = image.clone();
            (0..3).for_each(|_| forged[rng.usize(UNCHECKED_BYTES..image.len())] = rng.u8(..));
            let input = argwall_tests::generate::object(&mut rng, 3).to_string();
            loaded += usize::from(invariants::survives_forgery(forged, input.as_bytes()));
        }
    }
    assert!(loaded > 5_000, "{loaded}");
}

#[test]
fn a_repair_that_never_settles_ends_after_the_most_rounds_that_an_image_can_ask_for() {
    let guard = guard(r#"{"properties": {"u": {"type": "string", "format": "uri"}}}"#, "");
    let rounds = std::mem::offset_of!(argwall_core::image::layout::ToolRecord, repair_rounds);
    let mut image = guard.image_bytes().to_vec();
    image[guard.tool("t").unwrap().place().get() as usize + rounds] = u8::MAX;
    let call = r#"{"u": "https://example.com/a b?q=<é>#a#b"}"#;
    assert!(invariants::survives_forgery(image, call.as_bytes()));
}

#[test]
fn a_rule_that_is_forged_to_loop_ends_with_its_allowance() {
    use argwall_core::image::{Image, layout::RuleRecord};
    use argwall_core::rule::code::{Control, Op};
    let policy = r#"tools.t.rules = [{ check = "!args.exists(k, k == 'a')", message = "no" }]"#;
    let guard = guard("{}", policy);
    let (bytes, tool) = (guard.image_bytes(), guard.tool("t").unwrap());
    let image = Image::load(bytes).unwrap();
    let rule = image.list::<RuleRecord>(tool.policy().unwrap().rules).unwrap()[0];
    let program = image.list::<u8>(rule.program).unwrap();
    let (first, mut forged) = (program.as_ptr().addr() - bytes.as_ptr().addr() + 4, bytes.to_vec());
    forged[first..first + 6].copy_from_slice(&[Op::from(Control::Jump).code(), 0, 0, 0, 0, 0]);
    let looping = Image::already_verified(&forged).tool(b"t").unwrap();
    assert_eq!(reference(looping, b"{}").kind, Some(Kind::Limit));
    // With an allowance of years it is not run.
    forged[rule.allowance.get() as usize + 6] = 84;
    assert!(invariants::survives_forgery(forged, b"{}"));
}

#[test]
fn compiling_is_deterministic() {
    let mut rng = fastrand::Rng::with_seed(7);
    for schema in (0..200).map(|_| argwall_tests::generate::schema(&mut rng)) {
        assert_eq!(
            guard(&schema, "fill_defaults = true").image_bytes(),
            guard(&schema, "fill_defaults = true").image_bytes()
        );
    }
}

#[test]
fn the_longest_line_is_cut_rather_than_dropped() {
    let (key, hidden) = ("\u{E0041}".repeat(60), "\u{E0042}".repeat(60));
    let choices: Vec<String> = (0..90).map(|i| format!("é{i}")).collect();
    let guard = guard(serde_json::json!({"additionalProperties": {"enum": choices}}), "");
    let call = serde_json::json!({key: hidden}).to_string();
    let verdict = invariants::check(&guard, call.as_bytes());
    assert!(
        verdict.message().contains("must be one of") && verdict.message().ends_with("..."),
        "{verdict:?}"
    );
}
