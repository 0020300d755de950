//! Mutated schemas are refused exactly when the `jsonschema` crate finds that they fail their
//! metaschema.
//!
//! The metaschemas cannot see whether a reference resolves or a dialect exists, so the mutations
//! lie under `definitions`, where no reference is followed, and leave `$schema` alone. Strings are
//! valid URI references and patterns, since the reader checks neither syntax.

use fastrand::Rng;

use super::*;

const KEYWORDS: &str = "id $id $ref $comment definitions $defs $anchor $vocabulary $recursiveRef \
    $recursiveAnchor $dynamicAnchor $dynamicRef allOf anyOf oneOf not if then else properties \
    patternProperties additionalProperties dependencies dependentSchemas contains propertyNames \
    items additionalItems prefixItems unevaluatedItems unevaluatedProperties type enum const \
    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems \
    maxItems minProperties maxProperties minContains maxContains pattern uniqueItems required \
    dependentRequired title description default examples readOnly writeOnly deprecated format \
    contentEncoding contentMediaType contentSchema nullable x-other";

type IsValid = fn(&Value) -> bool;

struct Mutator {
    rng: Rng,
    keywords: Vec<&'static str>,
}

impl Mutator {
    fn keyword(&mut self) -> String {
        self.keywords[self.rng.usize(..self.keywords.len())].to_owned()
    }

    fn value(&mut self, depth: usize) -> Value {
        let strings = ["string", "null", "a", "_a", "a:b", "1", "#", "#a", "a#", ""];
        let (kind, count) = (self.rng.u8(..if depth == 0 { 7 } else { 12 }), self.rng.usize(..3));
        match kind {
            0 => Value::Null,
            1 => json!(self.rng.bool()),
            2 => json!(self.rng.i8(-1..3)),
            3 => json!([-0.5, 1.5, 2.0][count]),
            4 | 5 => json!(self.rng.choice(strings)),
            6 => json!({}),
            7 | 8 => (0..count).map(|_| self.value(depth - 1)).collect(),
            9 => json!({"urn:a": self.value(depth - 1)}),
            _ => (0..count).map(|_| (self.keyword(), self.value(depth - 1))).collect(),
        }
    }

    /// Sets one keyword, or replaces one item, somewhere in `value`.
    fn mutate(&mut self, value: &mut Value) {
        let is_object = value.is_object();
        let inner: Vec<&mut Value> = match value {
            Value::Object(members) => members.values_mut().collect(),
            Value::Array(items) => items.iter_mut().collect(),
            _ => Vec::new(),
        };
        match self.rng.choice(inner) {
            Some(inner) if self.rng.u8(..3) == 0 => self.mutate(inner),
            _ if is_object => value[self.keyword()] = self.value(2),
            _ => *value = self.value(2),
        }
    }
}

/// Draft 4's metaschema takes any `$ref`, though only a string can be followed. It also refuses a
/// count spelt `2.0`, whose meaning is plain.
fn draft_4_differs(schema: &Value, ours: &Result<Graph, SchemaError>, is_valid: IsValid) -> bool {
    match ours {
        Err(error) => error.place.ends_with("/$ref"),
        Ok(_) => is_valid(&schema.to_string().replace(":2.0", ":2").parse().unwrap()),
    }
}

#[test]
fn refusals_agree_with_the_metaschemas() {
    let dialects: [(&str, IsValid); 5] = [
        (DRAFT_4, jsonschema::draft4::meta::is_valid),
        (DRAFT_6, jsonschema::draft6::meta::is_valid),
        (DRAFT_7, jsonschema::draft7::meta::is_valid),
        (DRAFT_2019, jsonschema::draft201909::meta::is_valid),
        (DRAFT_2020, jsonschema::draft202012::meta::is_valid),
    ];
    let keywords = KEYWORDS.split_whitespace().collect();
    let mut mutator = Mutator { rng: Rng::with_seed(3), keywords };
    for (dialect, is_valid) in dialects {
        let (mut kept, mut outcomes) = (json!({}), [0; 2]);
        for round in 0..8_000 {
            let mut mutant = if round % 25 == 0 { json!({}) } else { kept.clone() };
            mutator.mutate(&mut mutant);
            let schema = json!({"$schema": dialect, "definitions": {"a": mutant}});
            let (ours, theirs) = (read_text(&schema.to_string()), is_valid(&schema));
            if ours.is_ok() != theirs {
                let tolerated = dialect == DRAFT_4 && draft_4_differs(&schema, &ours, is_valid);
                assert!(tolerated, "{schema}\n{:?}", ours.err());
                continue;
            }
            outcomes[usize::from(theirs)] += 1;
            if theirs {
                kept = mutant;
            }
        }
        assert!(outcomes.iter().all(|count| *count > 1_000), "{dialect}: {outcomes:?}");
    }
}
