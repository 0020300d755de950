//! Draws values that are likely to fit a schema, and writes them as clients do.
//!
//! Besides `examples`, a schema may guide the draw with keywords that validators ignore:
//!
//! | keyword | meaning |
//! |---|---|
//! | `x-like` | draw from this schema instead |
//! | `x-size` | the least and most items, undeclared members or characters |
//! | `x-text` | the kind of text: `name`, `prose`, `code`, `accents`, `chinese` or `base64` |
//! | `x-digits` | the digits after the point |
//! | `x-share` | the percentage of optional members that are sent |

use fastrand::Rng;
use serde_json::{Map, Value, json};

const WORDS: &str = "account report value the of pending review and branch update quarterly with \
    customer request to index latest shared in draft is window config total";
const CODE: &str = "let|value|=|\"text\";\n|    if|(count|>|0)|{\n|}\n|\treturn|items.len();\n|//|'\\n'|self.name,";
const ACCENTS: &str = "café über the naïve and señor with déjà order été 🙂 привет ready";

/// Past this depth, recursive unions take their first branch.
const DEEPEST: usize = 9;

/// A source of values for one schema.
pub struct Sampler<'a> {
    /// The schema that references start from.
    pub root: &'a Value,
    /// Where choices come from.
    pub rng: Rng,
}

impl Sampler<'_> {
    fn pick<'v>(&mut self, list: &'v Value) -> Option<&'v Value> {
        self.rng.choice(list.as_array()?)
    }

    fn size(&mut self, schema: &Value, otherwise: [u64; 2]) -> usize {
        let [least, most] =
            [0, 1].map(|end| schema["x-size"][end].as_u64().unwrap_or(otherwise[end]));
        self.rng.u64(least..=most) as usize
    }

    /// A value for `schema`, which lies `depth` containers down.
    pub fn value(&mut self, schema: &Value, depth: usize) -> Value {
        if let Some(like) = schema.get("x-like") {
            return self.value(like, depth);
        }
        let listed = self.pick(&schema["enum"]).or_else(|| self.pick(&schema["examples"]));
        if let Some(value) = schema.get("const").or(listed) {
            return value.clone();
        }
        let mut value = match self.pick(&schema["type"]).unwrap_or(&schema["type"]).as_str() {
            Some("boolean") => json!(self.rng.bool()),
            Some("integer") => {
                let bound = |name: &str| schema[name].as_i64().unwrap_or(0);
                json!(self.rng.i64(bound("minimum")..=bound("maximum")))
            }
            Some("number") => self.number(schema),
            Some("string") => json!(self.string(schema)),
            Some("array") => match schema["prefixItems"].as_array() {
                Some(prefix) => prefix.iter().map(|item| self.value(item, depth + 1)).collect(),
                None => (0..self.size(schema, [1, 4]))
                    .map(|_| self.value(&schema["items"], depth + 1))
                    .collect(),
            },
            Some("object") => self.object(schema, depth).into(),
            _ => Value::Null,
        };
        let root = self.root;
        let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        let branches = [&schema["anyOf"], &schema["oneOf"]]
            .map(|all| if depth > DEEPEST { all.get(0) } else { self.pick(all) });
        let parts = schema["allOf"].as_array().into_iter().flatten();
        for part in parts.chain(target).chain(branches.into_iter().flatten()) {
            match (&mut value, self.value(part, depth)) {
                (Value::Object(members), Value::Object(more)) => members.extend(more),
                (_, Value::Null) => {}
                (_, other) => value = other,
            }
        }
        value
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let (mut members, share) = (Map::new(), schema["x-share"].as_u64().unwrap_or(60));
        let has = |list: &Value, name: &str| {
            list.as_array().is_some_and(|all| all.contains(&json!(name)))
        };
        // Of the members that exclude one another, one is sent.
        let rivals = schema["oneOf"].as_array().into_iter().flatten();
        let chosen = self.pick(&schema["oneOf"]).unwrap_or(schema);
        for (name, member) in schema["properties"].as_object().into_iter().flatten() {
            let is_rival = rivals.clone().any(|rival| has(&rival["required"], name));
            if has(&schema["required"], name)
                || has(&chosen["required"], name)
                || !is_rival && self.rng.u64(..100) < share
            {
                members.insert(name.clone(), self.value(member, depth + 1));
            }
        }
        for _ in 0..self.size(schema, [0, 0]) {
            members.insert(self.name(), self.value(&schema["additionalProperties"], depth + 1));
        }
        for (trigger, needed) in schema["dependentRequired"].as_object().into_iter().flatten() {
            if !needed[0].as_str().is_some_and(|name| members.contains_key(name)) {
                members.remove(trigger);
            }
        }
        members
    }

    fn number(&mut self, schema: &Value) -> Value {
        let digits = schema["x-digits"].as_u64();
        let reach = if digits.is_some() { 90.0 } else { 0.2 };
        let least = schema["minimum"].as_f64().unwrap_or(-reach);
        let number = least + self.rng.f64() * (schema["maximum"].as_f64().unwrap_or(reach) - least);
        let scale = schema["multipleOf"].as_f64().map(f64::recip);
        let scale = scale.or(digits.map(|digits| 10_f64.powi(digits as i32)));
        json!(scale.map_or(number, |scale| (number * scale).round() / scale))
    }

    fn word(&mut self) -> &'static str {
        self.rng.choice(WORDS.split_whitespace().collect::<Vec<_>>()).unwrap_or_default()
    }

    fn name(&mut self) -> String {
        format!("{}_{}", self.word(), self.rng.u32(..5000))
    }

    fn string(&mut self, schema: &Value) -> String {
        let (word, name, length) = (self.word(), self.name(), self.size(schema, [8, 40]));
        let rng = &mut self.rng;
        let date = format!("2026-{:02}-{:02}", rng.u8(1..13), rng.u8(1..29));
        let mut joined = |pieces: Vec<&str>| {
            let pieces = std::iter::repeat_with(|| pieces[rng.usize(..pieces.len())]);
            pieces.flat_map(|piece| piece.chars().chain([' '])).take(length).collect()
        };
        match schema["format"].as_str().or(schema["x-text"].as_str()).unwrap_or("prose") {
            "prose" => joined(WORDS.split_whitespace().collect()),
            "code" => joined(CODE.split('|').collect()),
            "accents" => joined(ACCENTS.split(' ').collect()),
            "chinese" => (0..length).map(|_| rng.char('一'..='龥')).collect(),
            "base64" => (0..length / 4 * 4).map(|_| rng.alphanumeric()).collect(),
            "date" => date,
            "date-time" => format!("{date}T{:02}:{:02}:00Z", rng.u8(..24), rng.u8(..60)),
            "email" => format!("{name}@{word}.example"),
            "hostname" => format!("api.{word}.example"),
            "ipv4" => format!("192.0.2.{}", rng.u8(..)),
            "uri" => format!("https://{word}.example/files/{name}?page={}", rng.u8(..)),
            "uuid" => [8, 4, 4, 4, 12]
                .map(|digits| (0..digits).map(|_| rng.digit(16)).collect::<String>())
                .join("-"),
            _ => name,
        }
    }

    /// `value` as JSON text, with each object's members in a random order. `style` is `spaced`,
    /// `indented`, `ascii` (with `\u` escapes) or anything else for compact text. `model` is spaced,
    /// and keeps the order of the schema.
    pub fn text(&mut self, value: &Value, style: &str, depth: usize) -> String {
        let mut inner = |value| self.text(value, style, depth + 1);
        let space = if matches!(style, "spaced" | "indented" | "model") { " " } else { "" };
        let (open, mut children, close): (_, Vec<String>, _) = match value {
            Value::Array(items) if !items.is_empty() => {
                ('[', items.iter().map(inner).collect(), ']')
            }
            Value::Object(members) if !members.is_empty() => {
                let member = |(key, value)| format!("{}:{space}{}", json!(key), inner(value));
                ('{', members.iter().map(member).collect(), '}')
            }
            _ if style == "ascii" => {
                let unit = |unit: u16| match u8::try_from(unit) {
                    Ok(ascii @ ..0x80) => char::from(ascii).to_string(),
                    _ => format!("\\u{unit:04x}"),
                };
                return value.to_string().encode_utf16().map(unit).collect();
            }
            _ => return value.to_string(),
        };
        if open == '{' && style != "model" {
            self.rng.shuffle(&mut children);
        }
        if style != "indented" {
            return format!("{open}{}{close}", children.join(&format!(",{space}")));
        }
        let line = format!("\n{}", "  ".repeat(depth));
        format!("{open}{line}  {}{line}{close}", children.join(&format!(",{line}  ")))
    }
}
