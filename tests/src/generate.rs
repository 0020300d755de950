//! Random schemas and values. They draw on few names and scalars, so that they often meet.

use serde_json::{Map, Value, json};

/// Where choices come from: a seeded generator, or a fuzzer's bytes.
pub trait Choices {
    /// A number below `bound`.
    fn below(&mut self, bound: usize) -> usize;

    /// One of `options`.
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }
}

impl Choices for fastrand::Rng {
    fn below(&mut self, bound: usize) -> usize {
        self.usize(..bound)
    }
}

impl Choices for &[u8] {
    fn below(&mut self, bound: usize) -> usize {
        self.split_off_first().map_or(0, |&byte| usize::from(byte) % bound)
    }
}

const NAMES: [&str; 5] = ["a", "b", "kind", "ab", "a_name_of_over_sixteen_bytes"];
const TYPES: [&str; 7] = ["object", "string", "integer", "array", "number", "null", "boolean"];
const STRINGS: [&str; 9] = ["x", "y", "", "ab", "é\n", "2026-01-31", "3", "true", "abcabc"];
const NUMBERS: [f64; 8] = [0.0, 1.0, 2.0, -3.0, 2.5, 10.0, 0.5, 123_456_789.0];

fn some<T>(
    choices: &mut impl Choices,
    most: usize,
    mut make: impl FnMut(&mut dyn FnMut(usize) -> usize) -> T,
) -> Vec<T> {
    (0..choices.below(most + 1)).map(|_| make(&mut |bound| choices.below(bound))).collect()
}

fn names(choices: &mut impl Choices) -> Vec<&'static str> {
    let mut names = some(choices, 3, |below| NAMES[below(NAMES.len())]);
    names.sort_unstable();
    names.dedup();
    names
}

fn number(choices: &mut impl Choices) -> Value {
    let number = choices.pick(&NUMBERS);
    if number.fract() == 0.0 && choices.below(6) < 5 { json!(number as i64) } else { json!(number) }
}

/// Any value, nested at most `depth` deep.
pub fn value(choices: &mut impl Choices, depth: usize) -> Value {
    match choices.below(if depth == 0 { 6 } else { 10 }) {
        0 | 1 => json!(choices.pick(&STRINGS)),
        2 | 3 => number(choices),
        4 => Value::Null,
        5 => json!(choices.below(2) == 0),
        6 | 7 => (0..choices.below(4)).map(|_| value(choices, depth - 1)).collect(),
        _ => object(choices, depth),
    }
}

/// An object, nested at most `depth` deep.
pub fn object(choices: &mut impl Choices, depth: usize) -> Value {
    Value::Object(
        names(choices).into_iter().map(|name| (name.into(), value(choices, depth - 1))).collect(),
    )
}

/// `value` with some of the containers inside it turned into JSON text.
pub fn stringified(choices: &mut impl Choices, mut value: Value) -> Value {
    let children: Vec<&mut Value> = match &mut value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    for child in children.into_iter().filter(|child| child.is_array() || child.is_object()) {
        let inner = stringified(choices, child.take());
        *child = if choices.below(2) == 0 { json!(inner.to_string()) } else { inner };
    }
    value
}

/// A 2020-12 schema for an object. It may recurse, but never without moving into the value.
pub fn schema(choices: &mut impl Choices) -> Value {
    let mut root = json!({"type": "object", "properties": by_name(choices, 2)});
    for _ in 0..choices.below(3) {
        add_keyword(choices, root.as_object_mut().unwrap(), 3, false);
    }
    root["type"] = json!("object");
    root["$defs"] = json!({"shared": subschema(choices, 2, false)});
    root
}

fn by_name(choices: &mut impl Choices, depth: usize) -> Map<String, Value> {
    names(choices).into_iter().map(|name| (name.into(), subschema(choices, depth, true))).collect()
}

fn subschema(choices: &mut impl Choices, depth: usize, may_refer: bool) -> Value {
    match choices.below(16) {
        15 => return json!(choices.below(2) == 0),
        13 | 14 if may_refer => return json!({"$ref": choices.pick(&["#", "#/$defs/shared"])}),
        _ => {}
    }
    let mut schema = Map::new();
    for _ in 0..1 + choices.below(3) {
        add_keyword(choices, &mut schema, depth, may_refer);
    }
    schema.into()
}

fn tagged_branch(choices: &mut impl Choices, depth: usize) -> Value {
    let mut properties = by_name(choices, depth);
    let tag = match choices.below(6) {
        0..4 => json!({"const": choices.pick(&STRINGS[..3])}),
        4 => json!({"enum": [choices.pick(&STRINGS[..3]), choices.pick(&STRINGS[3..])]}),
        _ => json!({"enum": [choices.pick(&STRINGS), value(choices, 0)]}),
    };
    properties.insert("kind".into(), tag);
    let required = &["kind"][..choices.below(2)];
    let mut branch = json!({"type": "object", "properties": properties, "required": required});
    match choices.below(6) {
        4 => branch["additionalProperties"] = json!(false),
        5 => {
            let outcome = subschema(choices, depth, false);
            return json!({"if": branch, choices.pick(&["then", "then", "else"]): outcome});
        }
        _ => {}
    }
    branch
}

fn add_keyword(
    choices: &mut impl Choices,
    schema: &mut Map<String, Value>,
    depth: usize,
    may_refer: bool,
) {
    let deeper = depth.saturating_sub(1);
    let (keyword, value) = match choices.below(if depth == 0 { 12 } else { 28 }) {
        0..3 => ("type", json!(choices.pick(&TYPES))),
        3 => ("type", json!([choices.pick(&TYPES[..3]), choices.pick(&TYPES[3..])])),
        4 => {
            let depth = 1 + choices.below(4) / 3;
            ("const", value(choices, depth))
        }
        5 => ("enum", (0..1 + choices.below(3)).map(|_| value(choices, 1)).collect()),
        6 => (
            choices.pick(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]),
            number(choices),
        ),
        7 => (
            choices.pick(&[
                "minLength",
                "maxLength",
                "minItems",
                "maxItems",
                "minProperties",
                "maxProperties",
                "minContains",
                "maxContains",
            ]),
            json!(choices.below(4)),
        ),
        8 => choices.pick(&[
            ("multipleOf", json!(0.5)),
            ("multipleOf", json!(2)),
            ("uniqueItems", json!(true)),
            ("format", json!("date")),
        ]),
        9 => ("pattern", json!(choices.pick(&["^a", "^[a-z]+$", "b$", "^(?!x)"]))),
        10 => ("required", json!(names(choices))),
        11 => choices.pick(&[
            ("dependentRequired", json!({"a": ["b"]})),
            ("additionalProperties", json!(false)),
            ("default", json!(1)),
            ("default", json!({})),
        ]),
        12..15 => ("properties", by_name(choices, deeper).into()),
        15 | 16 => {
            schema.insert("type".into(), json!("array"));
            ("items", subschema(choices, deeper, true))
        }
        17 => (
            choices.pick(&["additionalProperties", "contains", "propertyNames", "items"]),
            subschema(choices, deeper, true),
        ),
        26 => {
            schema.insert("type".into(), json!("array"));
            schema.insert(
                choices.pick(&["minContains", "maxContains"]).into(),
                json!(choices.below(3)),
            );
            ("contains", subschema(choices, deeper, true))
        }
        18 => (
            choices.pick(&["unevaluatedProperties", "unevaluatedItems"]),
            if choices.below(2) == 0 { json!(false) } else { subschema(choices, deeper, true) },
        ),
        19 => (
            "prefixItems",
            (0..1 + choices.below(2)).map(|_| subschema(choices, deeper, true)).collect(),
        ),
        20 => ("patternProperties", json!({"^a": subschema(choices, deeper, true)})),
        21 => ("dependentSchemas", json!({"a": subschema(choices, deeper, may_refer)})),
        22 | 23 => (
            choices.pick(&["anyOf", "oneOf", "allOf"]),
            (0..1 + choices.below(3)).map(|_| subschema(choices, deeper, may_refer)).collect(),
        ),
        24 => (
            choices.pick(&["anyOf", "oneOf", "anyOf", "oneOf", "allOf"]),
            (0..2 + choices.below(2)).map(|_| tagged_branch(choices, deeper)).collect(),
        ),
        25 => ("not", subschema(choices, deeper, may_refer)),
        _ => {
            schema.insert(
                choices.pick(&["then", "else"]).into(),
                subschema(choices, deeper, may_refer),
            );
            ("if", subschema(choices, deeper, may_refer))
        }
    };
    schema.insert(keyword.into(), value);
}

/// A value that is likely to pass `schema`, or nearly to: it takes one branch of each union, and
/// most of the members. `root` is what references start from.
pub fn near(choices: &mut impl Choices, root: &Value, schema: &Value, depth: usize) -> Value {
    let (mut parts, mut next) = (vec![schema], 0);
    while let Some(part) = parts.get(next).copied().filter(|_| next < 12) {
        parts.extend(part["$ref"].as_str().and_then(|to| root.pointer(&to[1..])));
        parts.extend(part["allOf"].as_array().into_iter().flatten());
        for union in [&part["anyOf"], &part["oneOf"]].into_iter().filter_map(Value::as_array) {
            parts.push(&union[choices.below(union.len())]);
        }
        let others = [&part["if"], &part["then"], &part["else"], &part["dependentSchemas"]["a"]];
        parts.extend(others.into_iter().filter(|other| other.is_object() && choices.below(2) == 0));
        next += 1;
    }
    let all = |keyword: &'static str| parts.iter().filter_map(move |part| part.get(keyword));
    let first = |keyword| all(keyword).next().unwrap_or(&Value::Null);
    let one_of = |choices: &mut dyn FnMut(usize) -> usize, list: &Value| match list.as_array() {
        Some(list) => list[choices(list.len())].clone(),
        None => list.clone(),
    };
    if depth == 0 || choices.below(12) == 11 {
        return value(choices, depth.min(1));
    } else if let Some(constant) = all("const").next() {
        return constant.clone();
    } else if let Some(listed) = all("enum").next() {
        return one_of(&mut |bound| choices.below(bound), listed);
    }
    let has_members = all("properties").chain(all("required")).next().is_some();
    let kind = one_of(&mut |bound| choices.below(bound), first("type"));
    match kind.as_str().or(has_members.then_some("object")) {
        Some("object") => {
            let declared = all("properties").filter_map(Value::as_object).flat_map(Map::keys);
            let mut names: Vec<&str> =
                declared.map(String::as_str).filter(|_| choices.below(4) < 3).collect();
            names.extend(
                all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str),
            );
            names.extend((choices.below(6) == 5).then(|| choices.pick(&NAMES)));
            let member = |name: &str| {
                let mut schemas: Vec<&Value> =
                    all("properties").filter_map(|it| it.get(name)).collect();
                schemas.extend(schemas.is_empty().then(|| first("additionalProperties")));
                (name.to_owned(), near(choices, root, &json!({"allOf": schemas}), depth - 1))
            };
            Value::Object(names.into_iter().map(member).collect())
        }
        Some("array") => (0..choices.below(4))
            .map(|index| {
                near(
                    choices,
                    root,
                    first("prefixItems").get(index).unwrap_or(first("items")),
                    depth - 1,
                )
            })
            .collect(),
        Some("string") => json!(choices.pick(&STRINGS)),
        Some("integer" | "number") => number(choices),
        Some("boolean") => json!(choices.below(2) == 0),
        Some(_) => Value::Null,
        None => value(choices, 1),
    }
}

/// The text of `value`, with its members in any order, and with spaces and escapes here and there.
pub fn spelling(choices: &mut impl Choices, value: &Value) -> String {
    let string = |choices: &mut dyn FnMut(usize) -> usize, text: &str| match text.as_bytes() {
        [first @ b'a'..=b'z', ..] if choices(12) == 11 => {
            format!("\"\\u{first:04x}{}", &json!(text).to_string()[2..])
        }
        _ => json!(text).to_string(),
    };
    let space = choices.pick(&["", "", "", "", "", " ", " ", "\r\n\t                  "]);
    let text = match value {
        Value::String(text) => string(&mut |bound| choices.below(bound), text),
        Value::Array(items) => {
            format!(
                "[{}]",
                items.iter().map(|item| spelling(choices, item)).collect::<Vec<_>>().join(",")
            )
        }
        Value::Object(members) => {
            let mut texts = Vec::new();
            for (key, member) in members {
                let key = string(&mut |bound| choices.below(bound), key);
                let text = format!("{space}{key}:{}", spelling(choices, member));
                texts.insert(choices.below(texts.len() + 1), text);
            }
            format!("{{{}{space}}}", texts.join(","))
        }
        _ => value.to_string(),
    };
    format!("{space}{text}")
}
