//! Random tools of the kind that devices have, calls to them, and what must hold of each call: the
//! device's verdict and text are the evaluator's, and its struct holds the checked arguments.

use argwall_compiler::generate::Firmware;
use argwall_compiler::structs::{Storage, StructMember};
use argwall_compiler::{Options, Policy, catalog};
use argwall_core::device::{Checker, Moment};
use argwall_core::json::Json;
use argwall_core::{Buffer, Check, Code, Context, Image, Kind, MAX_PROBLEMS, Verdict};
use serde_json::{Map, Value, json};

use crate::generate::{self, Choices};

/// For each level, names that no other level has. So [`ADVICE`] is rare.
const NAMES: [[&str; 6]; 3] = [
    ["level", "mode", "slots", "api_token", "a b", "default"],
    ["start", "end", "color", "password", "é", "int"],
    ["x", "y", "unit", "pin", "0", "Self"],
];
/// How a host's advice on misplaced fields starts. A device leaves it out.
const ADVICE: [&str; 6] = [
    " Send it directly",
    " Send it at",
    " It belongs one",
    " It was sent inside",
    " Its fields go",
    " Send the fields that",
];
const STRINGS: [&str; 16] = [
    "on",
    "off",
    "On",
    "",
    "of",
    "晚饭好了",
    "a\"b\\\n",
    "#10a0F0",
    "10.0.0.1",
    "2026-01-31",
    "7",
    "true",
    "[1]",
    "{\"a\":1}",
    "https://u:p@example.com/a?k=1",
    "😀😀😀😀😀",
];
/// It is valid, and has no room.
const LONG_TIME: &str = "10:00:00.12345678901234+05:30";
const NUMBERS: [&str; 20] = [
    "0",
    "1",
    "2",
    "5",
    "-1",
    "-0",
    "4.0",
    "1e1",
    "50e-1",
    "0.5",
    "2.5",
    "2.50",
    "0.1",
    "-3",
    "100",
    "255",
    "256",
    "70000",
    "2.0000000001",
    "9007199254740993",
];

fn number(choices: &mut impl Choices) -> Value {
    serde_json::from_str(choices.pick(&NUMBERS)).unwrap()
}

fn scalar_schema(choices: &mut impl Choices) -> Value {
    let options = [
        json!({"type": "boolean"}),
        json!({"type": "integer"}),
        json!({"type": "integer", "minimum": 0, "maximum": choices.pick(&[5, 100, 255, 256, 70_000])}),
        json!({"type": "integer", "exclusiveMinimum": -3, "exclusiveMaximum": 256, "multipleOf": choices.pick(&[1, 2, 5])}),
        json!({"type": "integer", "enum": [4, 5, -1, 100]}),
        json!({"type": "number"}),
        json!({"type": "number", "minimum": -1.5, "maximum": 100, "multipleOf": choices.pick(&[0.5, 0.1, 2.0])}),
        json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 2.5}),
        json!({"enum": [0.5, 2.5, 4]}),
        json!({"enum": [2, 9_007_199_254_740_993_u64]}),
        json!({"type": "integer", "minimum": -1, "multipleOf": 2}),
        json!({"const": choices.below(2) == 0}),
        json!({"type": "string", "enum": ["on", "off", "a\"b\\\n"]}),
        json!({"enum": ["on", "", null]}),
        json!({"const": "on"}),
        json!({"type": "string", "minLength": choices.below(3), "maxLength": choices.pick(&[2, 4, 40])}),
        json!({"type": "string", "pattern": choices.pick(&["^#[0-9a-fA-F]{6}$", "^o.{1,2}$"])}),
        json!({"type": "string", "format": choices.pick(&["ipv4", "date", "time"])}),
    ];
    choices.pick(&options)
}

fn object_schema(choices: &mut impl Choices, level: usize) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for _ in 0..=choices.below(4) {
        let name = choices.pick(&NAMES[level]);
        let mut schema = schema(choices, level + 1, 2);
        match choices.below(4) {
            0 | 1 if !required.contains(&name) => {
                required.insert(choices.below(required.len() + 1), name)
            }
            2 => schema["default"] = near(choices, &schema, 1000),
            _ => {}
        }
        properties.insert(name.into(), schema);
    }
    let mut schema = json!({"type": "object", "properties": properties, "required": required});
    if choices.below(3) == 0 {
        schema["additionalProperties"] = (choices.below(3) == 0).into();
    }
    schema
}

fn schema(choices: &mut impl Choices, level: usize, arrays: usize) -> Value {
    let mut schema = match choices.below(8) {
        0 if level < NAMES.len() => object_schema(choices, level),
        1 | 2 if arrays > 0 => {
            let items = match choices.below(3) {
                0 if level < NAMES.len() => object_schema(choices, level),
                _ => schema(choices, level, arrays - 1),
            };
            let (least, most) = (choices.below(2), choices.pick(&[1, 3, 4]));
            json!({"type": "array", "items": items, "minItems": least, "maxItems": most, "uniqueItems": choices.below(4) == 0})
        }
        _ => scalar_schema(choices),
    };
    match choices.below(60) {
        ..6 => return json!({"anyOf": [schema, {"type": "null"}]}),
        6..12 if schema["type"].is_string() => schema["type"] = json!([schema["type"], "null"]),
        12 => schema["not"] = json!({"const": 5}),
        _ => {}
    }
    schema
}

/// A value that mostly passes `schema`. At each place, one in `odds` is any value at all.
fn near(choices: &mut impl Choices, schema: &Value, odds: usize) -> Value {
    let kind = schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default();
    let text = |text: &str| Value::from(text);
    if choices.below(odds) == 0 {
        let others = [
            Value::Null,
            json!(true),
            json!([[1], {"k": 1}]),
            json!({"k": [1]}),
            number(choices),
            text(choices.pick(&STRINGS)),
        ];
        return choices.pick(&others);
    } else if (schema["type"].is_array() || schema["anyOf"].is_array()) && choices.below(4) == 0 {
        return Value::Null;
    } else if let Some(listed) = schema["enum"].as_array() {
        return choices.pick(listed);
    }
    match kind {
        "" if schema["anyOf"].is_array() => near(choices, &schema["anyOf"][0], odds),
        "" => schema["const"].clone(),
        "boolean" => (choices.below(2) == 0).into(),
        "string" if choices.below(odds) == 0 => text(choices.pick(&STRINGS)),
        "string" => text(match schema["format"].as_str().or(schema["pattern"].as_str()) {
            Some("ipv4") => "10.0.0.1",
            Some("date") => "2026-01-31",
            // Defaults have the longest odds, and one with no room is left out.
            Some("time") if odds < 1000 && choices.below(3) == 0 => LONG_TIME,
            Some("time") => choices.pick(&["10:00:00Z", "10:00:00.1234567890123+05:30"]),
            Some(pattern) if pattern.contains('#') => "#10a0F0",
            _ => choices.pick(&["on", "of", "o😀"]),
        }),
        "array" => {
            let most = schema["maxItems"].as_u64().unwrap() as usize
                + if choices.below(odds) == 0 { 3 } else { 0 };
            (0..choices.below(most + 1)).map(|_| near(choices, &schema["items"], odds)).collect()
        }
        "object" => {
            let mut members = Map::new();
            for (name, inner) in schema["properties"].as_object().unwrap() {
                let is_required = schema["required"].as_array().unwrap().contains(&text(name));
                if choices.below(if is_required { odds } else { 2 }) != 0 {
                    members.insert(name.clone(), near(choices, inner, odds));
                }
            }
            while choices.below(odds.max(3)) == 1 {
                members.insert(
                    choices.pick(&["levl", "Start", "zz", "_trace"]).into(),
                    near(choices, &Value::Null, 1),
                );
            }
            members.into()
        }
        _ if choices.below(odds) < 3 => number(choices),
        _ => json!(choices.pick(&[0, 2, 2])),
    }
}

fn policy(choices: &mut impl Choices, schema: &Value) -> String {
    let mut lines = vec![format!(
        "repair = []\nlimits = {{ bytes = {}, values = {}, depth = {} }}\nfill_defaults = true",
        choices.pick(&[2000, 2000, 2000, 120]),
        choices.pick(&[400, 400, 400, 12]),
        choices.pick(&[12, 12, 12, 3]),
    )];
    let settings =
        ["ignore_fields = ['_trace']", "unknown_fields = 'allow'", "tools.t.confirm = true"];
    lines.extend(settings.into_iter().filter(|_| choices.below(8) == 0).map(String::from));
    let mut rules = Vec::new();
    for (name, own) in schema["properties"].as_object().unwrap() {
        let (key, field) = (json!(name), format!("tools.t.fields.{}", json!(name)));
        let rule = |check: &str| {
            format!(
                "{{ check = '!({key} in args) || {check}', field = {key}, message = 'must keep the rule' }}"
            )
        };
        match (own["type"].as_str(), choices.below(8)) {
            (Some("string"), 0 | 1) => {
                lines.push(format!("{field}.max_bytes = {}", choices.pick(&[2, 8])))
            }
            (Some("string"), 2) => lines.push(format!("{field}.safe_as = 'sql-identifier'")),
            (Some("integer" | "number"), 0) => {
                lines.push(format!("{field}.schema = {{ maximum = 1 }}"))
            }
            (Some("integer"), 1) => rules.push(rule(&format!("args[{key}] != 2"))),
            (Some("array"), 0) => lines.push(format!("{field}.schema = {{ maxItems = 2 }}")),
            (Some("array"), 1) => rules.push(rule(&format!("size(args[{key}]) != 1"))),
            (Some("object"), 0) => lines.push(format!("{field}.unknown_fields = 'allow'")),
            (_, 3) => lines.push(format!("{field}.hint = 'See the manual.'")),
            (_, 4) => lines.push(format!("{field}.secret = true")),
            _ => {}
        }
    }
    lines.push(format!("tools.t.rules = [{}]", rules.join(", ")));
    lines.join("\n")
}

/// One tool, compiled for a device and for the evaluator.
pub struct Pair {
    /// Its input schema.
    pub schema: Value,
    /// Its policy, in TOML.
    pub policy: String,
    /// What a device gets.
    pub firmware: Firmware,
    reference: Vec<u8>,
}

impl Pair {
    /// Compiles the tool `t`.
    pub fn new(schema: Value, policy: String) -> Result<Self, argwall_compiler::CompileError> {
        let tools = json!([{"name": "t", "inputSchema": schema}]).to_string();
        let (entries, read) =
            (catalog::read(tools.as_bytes())?, Policy::from_toml(&policy, None, None)?);
        let options = Options { compact: true, ..Options::default() };
        let firmware = Firmware::compile(&entries, &read, &options)?;
        Ok(Self {
            reference: argwall_compiler::compile(&entries, &read, &options)?.image,
            schema,
            policy,
            firmware,
        })
    }

    /// A random tool, unless its struct would be too large.
    pub fn random(choices: &mut impl Choices) -> Option<Self> {
        let schema = object_schema(choices, 0);
        let policy = policy(choices, &schema);
        match Self::new(schema.clone(), policy.clone()) {
            Err(error) if error.to_string().contains("is the most") => None,
            pair => Some(pair.unwrap_or_else(|error| panic!("{error}\n{schema}\n{policy}"))),
        }
    }

    /// The text of a random call, which is sometimes damaged.
    pub fn call(&self, choices: &mut impl Choices) -> Vec<u8> {
        let odds = choices.pick(&[1000, 1000, 30, 8, 4]);
        let mut value = near(choices, &self.schema, odds);
        if self.policy.contains("confirm") && value.is_object() && choices.below(odds) != 0 {
            value["confirm"] = near(choices, &json!({"const": true}), odds);
        }
        let mut text = generate::spelling(choices, &value).into_bytes();
        let at = choices.below(text.len());
        match choices.below(24) {
            0 => text[at] = choices.pick(b"\"\\{}[],:0e.-t\0\xff"),
            1 => text.truncate(at.max(1)),
            2 | 3 if let Some(brace) = text.iter().skip(at / 2).position(|&byte| byte == b'{') => {
                let key = choices.pick(&[
                    "\"level\":1,",
                    "\"start\":1,",
                    "\"k\":1,",
                    "\"zz\":1,\"z\\u007a\":2,",
                ]);
                let at = at / 2 + brace + 1;
                text.splice(at..at, key.bytes());
            }
            _ => {}
        }
        text
    }

    /// The device's answer to a call: its struct as JSON, or its refusal.
    pub fn on_device(&self, text: &[u8]) -> Result<Value, (Kind, String)> {
        let mut memory = vec![0xA5A5_A5A5_A5A5_A5A5; self.firmware.sizes.memory[1] / 8];
        let mut checker = Checker::new(&self.firmware.image, &mut memory).unwrap();
        let mut room = [0; 2048];
        let moment = Moment { caller: &Json::NULL, unix_seconds: None, clock_ms: 0 };
        match checker.check(b"t", text, moment, &mut room) {
            Ok((_, bytes)) => Ok(read(self.firmware.tools[0].arguments.as_ref().unwrap(), bytes)),
            Err((kind, length)) => Err((kind, String::from_utf8(room[..length].to_vec()).unwrap())),
        }
    }

    /// Asserts that the two agree on a call, and gives its kind.
    pub fn compare(&self, text: &[u8]) -> Option<Kind> {
        let tool = Image::load(&self.reference).unwrap().tool(b"t").unwrap();
        let mut workspace = vec![0; tool.workspace_words(text.len())];
        let mut check = Check::new(tool, text, &mut workspace);
        check.run(&Context::NONE);
        let (verdict, mut room, mut forwarded) = (check.verdict(), [0; 2048], Vec::new());
        let message = Buffer::render(&mut room, |out| verdict.write_message(out));
        let case =
            || format!("\n{}\n{}\n{}", self.schema, self.policy, String::from_utf8_lossy(text));
        let schema = self.schema.to_string();
        // A host counts each default as a value of the call, and a device has room for them besides.
        let counts_defaults = message.contains(" values.") && schema.contains("\"default\":");
        match self.on_device(text) {
            // Defaults could make two items equal, and a host then forwards none. A struct has them.
            Ok(_)
                if verdict.kind().is_none()
                    && self.firmware.features().contains(&"evaluator")
                    && schema.contains("\"uniqueItems\":true")
                    && schema.contains("\"default\":") => {}
            _ if counts_defaults => {}
            Ok(decoded) => {
                assert_eq!(verdict.kind(), None, "the device accepts it: {message}{}", case());
                verdict.write_arguments(&mut |piece: &[u8]| forwarded.extend_from_slice(piece));
                let storage = self.firmware.tools[0].arguments.as_ref().unwrap();
                assert_eq!(
                    decoded,
                    held(storage, &serde_json::from_slice(&forwarded).unwrap()),
                    "{}",
                    case()
                );
            }
            // The stated differences: a value that the schema allows and C cannot hold, and a flood.
            Err((Kind::Invalid, own))
                if own.contains("bytes, with no NUL")
                    && text.windows(6).any(|it| it == br"\u0000") => {}
            Err((Kind::Invalid, own))
                if own.contains("at most 28 bytes") && schema.contains("\"time\"") => {}
            Err((Kind::Invalid, own))
                if ["9223372036854775807;", "a double can"]
                    .iter()
                    .any(|words| own.contains(words))
                    && has_long_number(text) => {}
            Err((Kind::Invalid, _)) if repeats_a_container(&verdict, text) => {}
            Err((Kind::Invalid, _)) if ADVICE.iter().any(|words| message.contains(words)) => {}
            Err((Kind::Invalid, _)) if verdict.problems().len() == MAX_PROBLEMS => {}
            Err((Kind::Limit, own))
                if own.contains("the memory")
                    && text.iter().filter(|byte| b"[{".contains(byte)).count() > 12 => {}
            Err((kind, own)) => {
                assert_eq!((Some(kind), &*own), (verdict.kind(), message), "{}", case())
            }
        }
        verdict.kind()
    }
}

/// Whether `text` may hold a number that is beyond 64 bits: it has many digits, or a large exponent.
fn has_long_number(text: &[u8]) -> bool {
    let mut runs = text.split(|byte| !byte.is_ascii_digit());
    let is_exponent =
        |bytes: &[u8]| matches!(bytes, [b'0'..=b'9', b'e' | b'E', b'0'..=b'9' | b'+' | b'-']);
    runs.any(|digits| digits.len() > 15) || text.windows(3).any(is_exponent)
}

/// Whether the evaluator has found two equal containers under `uniqueItems`. Where only scalars
/// belong, a device refuses each for its type, and does not compare them.
fn repeats_a_container(verdict: &Verdict<'_>, text: &[u8]) -> bool {
    let sent: Value = serde_json::from_slice(text).unwrap_or_default();
    let mut repeats = verdict.problems().filter(|problem| problem.code() == Code::UniqueItems);
    repeats.any(|problem| {
        let items = sent.pointer(&crate::pointer(&problem)).and_then(Value::as_array);
        items.into_iter().flatten().filter(|item| item.is_array() || item.is_object()).count() > 1
    })
}

/// The JSON that the bytes of a struct stand for.
fn read(storage: &Storage, bytes: &[u8]) -> Value {
    let unsigned =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let member = |member: &StructMember, bytes: &[u8]| match bytes[member.flags_offset..]
        [..member.flags()]
    {
        [] | [1] | [1, 0] => Some(read(&member.storage, &bytes[member.offset..])),
        [0] => member.is_nullable.then_some(Value::Null),
        [0, is_null @ (0 | 1)] => (is_null == 1).then_some(Value::Null),
        ref flags => panic!("the flags of `{}` are {flags:?}", member.name),
    };
    let own = &bytes[..storage.unpadded_size()];
    match storage {
        Storage::Boolean => [false, true][usize::from(own[0])].into(),
        Storage::Integer { is_signed: false, .. } => unsigned(own).into(),
        Storage::Integer { bytes, .. } => {
            ((unsigned(own) << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes)).into()
        }
        Storage::Double => f64::from_bits(unsigned(own)).into(),
        Storage::Text(_) => {
            std::ffi::CStr::from_bytes_until_nul(own).unwrap().to_str().unwrap().into()
        }
        Storage::Choice(strings) => strings[unsigned(own) as usize].as_str().into(),
        Storage::Array(capacity, item) => {
            let count = unsigned(&own[own.len() - if *capacity > 255 { 2 } else { 1 }..]) as usize;
            (0..count).map(|index| member(item, &bytes[index * item.stride()..]).unwrap()).collect()
        }
        Storage::Object(members) => members
            .iter()
            .filter_map(|inner| Some((inner.name.clone(), member(inner, bytes)?)))
            .collect(),
    }
}

/// As much of `value` as `storage` is meant to hold, with each number in the form of its storage.
fn held(storage: &Storage, value: &Value) -> Value {
    match (storage, value) {
        (Storage::Double, Value::Number(number)) => number.as_f64().into(),
        (Storage::Integer { .. }, Value::Number(number)) if number.is_f64() => {
            (number.as_f64().unwrap() as i64).into()
        }
        (Storage::Array(_, item), Value::Array(items)) => {
            items.iter().map(|value| held(&item.storage, value)).collect()
        }
        (Storage::Object(members), Value::Object(sent)) => {
            let own = |member: &StructMember| {
                Some((member.name.clone(), held(&member.storage, sent.get(&member.name)?)))
            };
            members.iter().filter_map(own).collect()
        }
        _ => value.clone(),
    }
}
