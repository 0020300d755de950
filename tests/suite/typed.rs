//! Checked arguments into heapless structs.

use std::collections::BTreeMap;
use std::fmt::Debug;

use argwall_core::message::MESSAGE_BYTES;
use argwall_core::{Buffer, Check, Context};
use argwall_tests::guard;
use heapless::{String, Vec};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const HEADING: &str = "Invalid arguments for t. Fix this problem and call again:\n- ";

/// The value, or the one line of its problem.
fn read<T: DeserializeOwned>(
    schema: &Value,
    policy: &str,
    input: &str,
) -> Result<T, std::string::String> {
    let guard = guard(schema, policy);
    let tool = guard.tool("t").unwrap();
    let mut memory = vec![0; tool.workspace_words(input.len())];
    let mut check = Check::new(tool, input.as_bytes(), &mut memory);
    check.run(&Context::NONE);
    let verdict = check.verdict();
    verdict.deserialize().map_err(|error| {
        let mut room = [0; MESSAGE_BYTES];
        let message = Buffer::render(&mut room, |out| error.write_message(&verdict, out));
        message.strip_prefix(HEADING).unwrap_or(message).to_owned()
    })
}

#[derive(Debug, Deserialize)]
struct One<T> {
    v: T,
}

fn one<T: DeserializeOwned>(value: &str) -> Result<T, std::string::String> {
    read::<One<T>>(&json!({}), "", &format!(r#"{{"v":{value}}}"#)).map(|one| one.v)
}

fn problem<T: DeserializeOwned + Debug>(value: &str) -> std::string::String {
    one::<T>(value).unwrap_err()
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Motion {
    Stop,
    Turn(i8),
    Step(u8, u8),
    Go { speed: f32 },
}

#[test]
fn what_fits_is_read_exactly() {
    assert_eq!(one::<String<4>>(r#""\u00e9\n!""#).unwrap(), "é\n!");
    assert_eq!(one::<Vec<u8, 2>>("[0, 2.55e2]").unwrap(), [0, 255]);
    assert_eq!(one("-9223372036854775808"), Ok(i64::MIN));
    assert_eq!(one(&u128::MAX.to_string()), Ok(u128::MAX));
    assert_eq!(one("-0.1"), Ok(-0.1_f64));
    assert_eq!(one("[null, true, \"x\"]"), Ok((None::<u8>, Some(true), 'x')));
    assert_eq!(one(r#"{"-1":1,"0":2}"#), Ok(BTreeMap::from([(-1, 1), (0, 2)])));
    let motions = one(r#"["stop", {"turn":-3}, {"step":[1,2]}, {"go":{"speed":0.5}}]"#);
    let go = Motion::Go { speed: 0.5 };
    assert_eq!(motions, Ok([Motion::Stop, Motion::Turn(-3), Motion::Step(1, 2), go]));
}

#[test]
fn what_does_not_fit_is_named_and_never_cut() {
    let problems = [
        problem::<Vec<String<3>, 2>>(r#"["abc", "éé"]"#),
        problem::<Vec<u8, 2>>("[1, 2, 3]"),
        problem::<Vec<u8, 2>>("[1, 2, 3, 4]"),
        problem::<[u8; 2]>("[1, 2, 3]"),
        problem::<[u8; 2]>("[1]"),
        problem::<heapless::LinearMap<String<1>, u8, 1>>(r#"{"a":1,"b":2}"#),
        problem::<heapless::LinearMap<String<1>, u8, 1>>(r#"{"ab":1}"#),
        problem::<BTreeMap<u8, u8>>(r#"{"1":1,"01":2}"#),
        problem::<u8>("256"),
        problem::<u8>("1.5"),
        problem::<f32>("1e39"),
        problem::<f64>("1e999"),
        problem::<One<u8>>("{}"),
        problem::<One<u8>>("[1]"),
        problem::<Motion>(r#""fly""#),
        problem::<Motion>(r#"{"go":{"speed":1,"gear":2}}"#),
        problem::<BTreeMap<String<8>, u8>>(r#"{"password":"hunter2"}"#),
    ];
    let expected = [
        "v[1]: must be a string no more than 3 bytes long; received 4 bytes.",
        "v: must have at most 2 items; received 3 items.",
        "v: must have at most 2 items; received 4 items.",
        "v: must have at most 2 items; received 3 items.",
        "v: must be an array of length 2; received 1 item.",
        "v: must have at most 1 field; received 2 fields.",
        "v.ab: its key must be a string no more than 1 bytes long.",
        "v.01: its key must be an integer from 0 to 255.",
        "v: must be an integer from 0 to 255; received 256.",
        "v: must be an integer from 0 to 255; received 1.5.",
        "v: must be a number from -3.4e38 to 3.4e38; received 1e39.",
        "v: must be a number below 1e308, of at most 100 digits; received 1e999.",
        "v.v: required.",
        "v: must be an object; received an array of 1 item.",
        "v: must be one of stop, turn, step, go; received \"fly\".",
        "v.go.gear: unknown field. Allowed: speed.",
        "v.password: must be an integer from 0 to 255; received a string.",
    ];
    assert_eq!(problems, expected);
}

#[test]
fn a_type_sees_what_is_forwarded_and_nothing_else() {
    let schema = json!({"type": "object", "properties": {
        "count": {"type": "integer"}, "ratio": {"type": "number"},
        "tags": {"type": "array"}, "unit": {"type": "string", "default": "m"},
    }});
    let policy = "[tools.t]\nconfirm = true\n[[tools.t.rules]]\ncheck = \"args.unit == 'm'\"\nmessage = \"m\"";
    let input = r#"{"confirm":true,"count":1.2e1,"ratio":2.0,"tags":"[1]"}"#;
    let mut forwarded = json!({"count": 12, "ratio": 2.0, "tags": [1]});
    assert_eq!(read(&schema, policy, input).as_ref(), Ok(&forwarded));
    forwarded["unit"] = json!("m");
    assert_eq!(read(&schema, &format!("fill_defaults = true\n{policy}"), input), Ok(forwarded));
}

#[test]
fn a_refused_call_has_no_value() {
    let schema = json!({"properties": {"v": {"type": "integer", "maximum": 5}}});
    let problem = read::<One<u8>>(&schema, "", r#"{"v":6}"#).unwrap_err();
    assert_eq!(problem, "v: must be an integer of at most 5; received 6.");
}
