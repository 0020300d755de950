//! Makes a small value that a schema is likely to accept.
//!
//! It follows local `$ref`s, merges `allOf`, and takes the first branch of a union. It is a guess:
//! the caller asks the checker whether it was right. Work is bounded by [`FUEL`].

use std::cell::Cell;

use argwall::{Schema, SchemaOptions};
use serde_json::{Map, Value, json};

/// The longest string or array that is made.
pub const MOST_LENGTH: u64 = 1 << 20;
/// Schemas visited and values made, for one tool.
const FUEL: u64 = 200_000;
const MOST_DEPTH: usize = 16;

const FORMATS: [(&str, &str); 13] = [
    ("date", "2025-01-15"),
    ("date-time", "2025-01-15T10:00:00Z"),
    ("duration", "P1D"),
    ("email", "probe@example.invalid"),
    ("hostname", "example.invalid"),
    ("idn-email", "probe@example.invalid"),
    ("ipv4", "192.0.2.1"),
    ("ipv6", "2001:db8::1"),
    ("json-pointer", "/a"),
    ("time", "10:00:00Z"),
    ("uri", "https://example.invalid/"),
    ("url", "https://example.invalid/"),
    ("uuid", "3f2b8c1e-5d4a-4b6f-9a7c-0e1d2c3b4a59"),
];

pub struct Sampler<'a> {
    root: &'a Value,
    fuel: Cell<u64>,
}

/// The schemas that all apply to one value.
pub struct Merged<'a>(Vec<&'a Value>);

impl<'a> Merged<'a> {
    fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter_map(move |schema| schema.get(keyword))
    }

    pub fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.all(keyword).next()
    }

    pub fn count(&self, keyword: &str) -> Option<u64> {
        self.get(keyword)?.as_u64()
    }

    pub fn bound(&self, inclusive: &str, exclusive: &str) -> Option<f64> {
        self.all(inclusive).chain(self.all(exclusive)).find_map(Value::as_f64)
    }

    pub fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.all("properties").filter_map(Value::as_object).flatten()
    }

    pub fn required(&self) -> impl Iterator<Item = &'a str> {
        self.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str)
    }

    /// The schema of the item at `index`.
    pub fn item(&self, index: usize) -> &'a Value {
        let tuple = self.all("prefixItems").chain(self.all("items")).find_map(|all| all.get(index));
        tuple.or_else(|| self.get("items")).unwrap_or(&Value::Null)
    }

    fn type_name(&self) -> &'a str {
        let named = self.get("type").and_then(|named| match named {
            Value::Array(names) => {
                names.iter().filter_map(Value::as_str).find(|name| *name != "null")
            }
            name => name.as_str(),
        });
        let implied = [("properties", "object"), ("items", "array"), ("minimum", "number")];
        named
            .or_else(|| implied.iter().find_map(|(hint, name)| self.get(hint).and(Some(*name))))
            .unwrap_or("string")
    }
}

/// `number` as JSON, spelt as an integer if it is one.
pub fn number(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 9e18 { json!(number as i64) } else { json!(number) }
}

impl<'a> Sampler<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, fuel: Cell::new(FUEL) }
    }

    fn spend(&self, fuel: u64) -> bool {
        let left = self.fuel.get().checked_sub(fuel);
        left.inspect(|&left| self.fuel.set(left)).is_some()
    }

    pub fn merge(&self, schema: &'a Value) -> Merged<'a> {
        let (mut parts, mut next) = (vec![schema], 0);
        while let Some(&part) = parts.get(next).filter(|_| next < 64 && self.spend(1)) {
            let pointer = part["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
            parts.extend(pointer.and_then(|pointer| self.root.pointer(pointer)));
            parts.extend(part["allOf"].as_array().into_iter().flatten().take(64));
            for union in ["anyOf", "oneOf"] {
                let mut branches = part[union].as_array().into_iter().flatten();
                parts.extend(branches.find(|branch| branch["type"] != "null"));
            }
            next += 1;
        }
        Merged(parts)
    }

    pub fn sample(&self, schema: &'a Value) -> Value {
        self.value(schema, 0, 0)
    }

    /// `length` items for an array, which differ where that is easily done.
    pub fn items(&self, array: &Merged<'a>, length: u64, depth: usize) -> Value {
        let indices = (0..length.min(MOST_LENGTH) as usize).take_while(|_| self.spend(1));
        indices.map(|index| self.value(array.item(index), index, depth + 1)).collect()
    }

    fn value(&self, schema: &'a Value, variant: usize, depth: usize) -> Value {
        if depth > MOST_DEPTH || !self.spend(1) {
            return Value::Null;
        }
        let schema = self.merge(schema);
        let choices = schema.get("enum").and_then(Value::as_array);
        let given = (schema.get("const"))
            .or_else(|| choices.and_then(|choices| choices.get(variant).or(choices.first())))
            .or_else(|| schema.get("examples")?.get(variant))
            .or_else(|| schema.get("default").filter(|value| variant == 0 && !value.is_null()));
        if let Some(given) = given {
            let is_affordable = self.spend(given.to_string().len() as u64 / 16);
            return if is_affordable { given.clone() } else { Value::Null };
        }
        match schema.type_name() {
            "null" => Value::Null,
            "boolean" => json!(false),
            kind @ ("integer" | "number") => number(in_range(&schema, kind == "integer", variant)),
            "array" => self.items(&schema, schema.count("minItems").unwrap_or(0), depth),
            "object" => {
                let properties: std::collections::HashMap<_, _> =
                    schema.properties().map(|(name, own)| (name.as_str(), own)).collect();
                let member = |name: &str| {
                    let own = properties.get(name).copied().unwrap_or(&Value::Null);
                    (name.to_owned(), self.value(own, variant, depth + 1))
                };
                let names = schema.required().take_while(|_| self.spend(1));
                names.map(member).collect::<Map<_, _>>().into()
            }
            _ => self.text(&schema, variant).into(),
        }
    }

    fn text(&self, schema: &Merged<'a>, variant: usize) -> String {
        let format = schema.get("format").and_then(Value::as_str);
        if let Some((_, example)) = FORMATS.iter().find(|(name, _)| Some(*name) == format) {
            return (*example).into();
        }
        let least = schema.count("minLength").unwrap_or(0).min(MOST_LENGTH);
        let least = if self.spend(least / 16) { least as usize } else { 0 };
        let most = schema.count("maxLength").map_or(usize::MAX, |most| most as usize);
        let plain = if variant == 0 { "probe".into() } else { format!("{variant}probe") };
        let plain =
            plain.chars().chain(std::iter::repeat_n('a', least.saturating_sub(plain.len())));
        let plain: String = plain.take(most).collect();
        let pattern = schema.get("pattern").filter(|_| self.spend(1000));
        pattern.and_then(|pattern| matching(pattern, &plain, least..=most)).unwrap_or(plain)
    }
}

/// A string that `pattern` accepts, from among its literal start followed by a run of one character.
fn matching(
    pattern: &Value,
    plain: &str,
    lengths: std::ops::RangeInclusive<usize>,
) -> Option<String> {
    let schema = json!({ "pattern": pattern }).to_string();
    let schema = Schema::new(schema, &SchemaOptions::default()).ok()?;
    let is_literal = |c: &char| c.is_alphanumeric() || "_-/:@#".contains(*c);
    let start: String =
        pattern.as_str()?.trim_start_matches('^').chars().take_while(is_literal).collect();
    let runs = (0..=64)
        .flat_map(|length| ["a", "1", "A"].map(|unit| start.clone() + &unit.repeat(length)));
    let examples = FORMATS.iter().map(|(_, example)| (*example).to_owned());
    (std::iter::once(plain.to_owned()).chain(runs).chain(examples)).find(|text| {
        lengths.contains(&text.chars().count())
            && schema.is_valid(&json!(text).to_string()).unwrap_or(false)
    })
}

/// The number nearest to one that is within the schema's bounds.
fn in_range(schema: &Merged<'_>, is_whole: bool, variant: usize) -> f64 {
    let low = schema.bound("minimum", "exclusiveMinimum").unwrap_or(f64::MIN);
    let high = schema.bound("maximum", "exclusiveMaximum").unwrap_or(f64::MAX);
    let multiple = schema.get("multipleOf").and_then(Value::as_f64);
    let step = multiple.unwrap_or(1.0);
    let is_open = |keyword| schema.get(keyword).is_some_and(|value| value != false);
    let fits = |value: &f64| {
        (*value > low || *value == low && !is_open("exclusiveMinimum"))
            && (*value < high || *value == high && !is_open("exclusiveMaximum"))
    };
    let near = ((1.0 + variant as f64).max(low).min(high) / step).round() * step;
    let fallback = if is_whole || multiple.is_some() { near } else { low / 2.0 + high / 2.0 };
    [near, near + step, near - step].into_iter().find(fits).unwrap_or(fallback)
}
