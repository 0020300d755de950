//! The shapes of the wide benchmark: the schemas in `benches/shapes/`, each with seeded calls.

use argwall::{Guard, Policy};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::sample::Sampler;

/// The calls of a shape have about this many bytes together: too many for a branch predictor to
/// learn, and few enough for the cache.
const BYTES: usize = 120_000;

const GROUPS: [(&str, &str); 4] = [
    ("call", include_str!("../shapes/calls.json")),
    ("call", include_str!("../shapes/tools.json")),
    ("document", include_str!("../shapes/documents.json")),
    ("refusal", include_str!("../shapes/refusals.json")),
];

/// One schema, and distinct calls to it.
pub struct Shape {
    /// Its name, and that of its tool.
    pub name: String,
    /// `call`, `document` (checked as plain JSON Schema) or `refusal` (every call is invalid).
    pub group: String,
    /// The tool's input schema.
    pub schema: Value,
    /// Its JSON text. That of a file has the members in the file's order, as a server would list them.
    pub schema_text: String,
    /// The JSON text of each call's arguments.
    pub calls: Vec<String>,
}

impl Shape {
    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(file: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            name: text(&file["name"]),
            group: text(&file["group"]),
            schema: file["schema"].clone(),
            schema_text: file["schema"].to_string(),
            calls: file["calls"].as_array().into_iter().flatten().map(text).collect(),
        }
    }

    /// Reads such a file.
    pub fn read(path: &str) -> std::io::Result<Self> {
        let file = std::fs::read(path)?;
        let shape = Self::from_json(&serde_json::from_slice(&file)?);
        let schema = argwall::server::json::member(&file, "schema").unwrap_or_default();
        Ok(Self { schema_text: String::from_utf8_lossy(schema).into(), ..shape })
    }

    /// The shape as a file, for the benchmarks in other languages.
    pub fn to_json(&self) -> Value {
        json!({"name": self.name, "group": self.group, "schema": self.schema, "calls": self.calls})
    }

    /// Its entry in `tools/list`.
    pub fn tool(&self) -> Value {
        json!({"name": self.name, "inputSchema": self.schema})
    }

    /// Whether its calls are valid.
    pub fn is_valid(&self) -> bool {
        self.group != "refusal"
    }

    /// A guard for its one tool.
    pub fn guard(&self) -> Guard {
        let policy = if self.group == "document" { "standard = true" } else { "" };
        let builder = Guard::builder().policy(Policy::from_toml(policy, None, None).unwrap());
        let (name, schema) = (json!(self.name), &self.schema_text);
        builder.build(format!(r#"[{{"name":{name},"inputSchema":{schema}}}]"#)).unwrap()
    }

    /// Draws calls, and keeps those with the wanted verdict. The peers must then agree on each.
    fn draw(&mut self, style: &str, seed: u64) {
        let mut sampler = Sampler { root: &self.schema, rng: Rng::with_seed(seed) };
        let (guard, mut bytes) = (self.guard(), 0);
        for _ in 0..50_000 {
            let value = sampler.value(&self.schema, 0);
            let call = sampler.text(&value, style, 0);
            if guard.is_valid(&self.name, &call) == self.is_valid() {
                bytes += call.len();
                self.calls.push(call);
            }
            if self.calls.len() >= 1000 || bytes >= BYTES && self.calls.len() >= 4 {
                return;
            }
        }
        panic!("too few of the calls drawn for {} fit it", self.name);
    }
}

/// The shapes whose names are `wanted`. The same `seed` always gives the same calls.
pub fn shapes(seed: u64, wanted: impl Fn(&str) -> bool) -> Vec<Shape> {
    let mut all = Vec::new();
    for (group, text) in GROUPS {
        for file in serde_json::from_str::<Vec<Value>>(text).unwrap() {
            let mut shape = Shape { group: group.into(), ..Shape::from_json(&file) };
            if wanted(&shape.name) {
                shape.draw(file["style"].as_str().unwrap_or_default(), seed);
                all.push(shape);
            }
        }
    }
    all
}
