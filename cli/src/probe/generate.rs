//! Makes bad calls from a tool's schema: a good call with one thing broken.
//!
//! A call is kept only if the checker refuses it for a problem that the good call does not have, so
//! a server is never blamed for accepting what its schema allows.

use std::collections::{HashSet, VecDeque};

use argwall::Guard;
use argwall_core::json::write::pointer_segment;
use serde_json::{Map, Value, json};

use super::sample::{MOST_LENGTH, Merged, Sampler, number};

/// How many values of one tool's arguments are broken, from the outermost in.
const MOST_PLACES: usize = 64;
const MOST_DEPTH: usize = 4;
const INVENTED_FIELD: &str = "argwall_invented";

/// What is wrong with a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Missing,
    Invented,
    WrongType,
    OutOfRange,
    Oversized,
}

impl Flaw {
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Invented => "invented",
            Self::WrongType => "wrong_type",
            Self::OutOfRange => "out_of_range",
            Self::Oversized => "oversized",
        }
    }
}

pub struct BadCall {
    pub flaw: Flaw,
    /// The JSON Pointer of the broken value.
    pub path: String,
    pub arguments: Map<String, Value>,
}

pub struct Plan {
    pub calls: Vec<BadCall>,
    /// If not, a server may refuse the calls for another fault than the one that was meant.
    pub starts_from_good_call: bool,
}

/// Arguments in which there is a value at `path`, and that value's schema.
struct ArgumentsAtPath<'a> {
    schema: &'a Value,
    path: String,
    arguments: Value,
}

/// At most `most` bad calls to `tool`, made from `good` or else from a guess at a good call.
pub fn plan(tool: &Value, good: Option<&Map<String, Value>>, most: usize) -> Result<Plan, String> {
    let guard = Guard::new(json!([tool]).to_string()).map_err(|error| {
        error.mistakes().first().map(|mistake| mistake.message().to_owned()).unwrap_or_default()
    })?;
    let name = tool["name"].as_str().unwrap_or_default();
    let (schema, mut calls) = (&tool["inputSchema"], Vec::new());
    let sampler = Sampler::new(schema);
    let start = good.cloned().map_or_else(|| sampler.sample(schema), Value::Object);
    let start = if start.is_object() { start } else { json!({}) };
    let starts_from_good_call = guard.is_valid(name, &start.to_string());

    let mut places =
        VecDeque::from([ArgumentsAtPath { schema, path: String::new(), arguments: start }]);
    let mut room = MOST_PLACES;
    while let Some(place) = places.pop_front() {
        let merged = sampler.merge(place.schema);
        let Some(value) = place.arguments.pointer(&place.path) else { continue };
        let known = problems(&guard, name, &place.arguments);
        let mut done = HashSet::new();
        for (flaw, path, broken) in breakages(&sampler, &merged, &place.path, value) {
            let arguments = replaced(&place, broken);
            if !problems(&guard, name, &arguments).is_subset(&known)
                && let Value::Object(arguments) = arguments
                // Of the wrong types, the first that the schema refuses is enough.
                && (flaw != Flaw::WrongType || done.insert(path.clone()))
            {
                calls.push(BadCall { flaw, path, arguments });
            }
        }
        if place.path.matches('/').count() < MOST_DEPTH {
            let inner = inner_places(&sampler, &merged, &place, value, room);
            room -= inner.len();
            places.extend(inner);
        }
    }
    Ok(Plan { calls: spread(calls, most), starts_from_good_call })
}

/// The place and code of each problem that the checker finds.
fn problems(guard: &Guard, name: &str, arguments: &Value) -> HashSet<String> {
    let mut text = Vec::new();
    guard.check(name, &arguments.to_string()).write_json(&mut text);
    let verdict: Value = serde_json::from_slice(&text).unwrap_or_default();
    let problems = verdict["problems"].as_array().into_iter().flatten();
    problems.map(|problem| format!("{}{}", problem["path"], problem["code"])).collect()
}

fn replaced(place: &ArgumentsAtPath<'_>, value: Value) -> Value {
    let mut arguments = place.arguments.clone();
    if let Some(slot) = arguments.pointer_mut(&place.path) {
        *slot = value;
    }
    arguments
}

fn child_path(path: &str, key: &str) -> String {
    let mut child = path.as_bytes().to_vec();
    pointer_segment(key.as_bytes(), &mut |piece: &[u8]| child.extend_from_slice(piece));
    String::from_utf8_lossy(&child).into_owned()
}

/// Each way to break `value`: the flaw, where it lies, and what stands in the place of `value`.
fn breakages<'a>(
    sampler: &Sampler<'a>,
    schema: &Merged<'a>,
    path: &str,
    value: &Value,
) -> Vec<(Flaw, String, Value)> {
    let mut found = Vec::new();
    if let Value::Object(members) = value {
        for name in schema.required().take(MOST_PLACES) {
            let mut rest = members.clone();
            rest.remove(name);
            found.push((Flaw::Missing, child_path(path, name), rest.into()));
        }
        let mut more = members.clone();
        more.insert(INVENTED_FIELD.into(), json!(true));
        found.push((Flaw::Invented, child_path(path, INVENTED_FIELD), more.into()));
    }
    let mut add = |flaw, broken| found.push((flaw, path.to_owned(), broken));
    for other in [json!("wrong"), json!(12345), json!({ "wrong": true }), json!([true])] {
        if std::mem::discriminant(&other) != std::mem::discriminant(value) {
            add(Flaw::WrongType, other);
        }
    }
    let one_more =
        |keyword| schema.count(keyword).filter(|&most| most < MOST_LENGTH).map(|most| most + 1);
    let is_bounded_below = |keyword| schema.count(keyword).is_some_and(|least| least > 0);
    let has = |keywords: &[&str]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
    match value {
        Value::Number(_) => {
            let low = schema.bound("minimum", "exclusiveMinimum");
            let high = schema.bound("maximum", "exclusiveMaximum");
            // Far from zero, a double cannot be moved by one.
            let beyond =
                |bound: f64, sign: f64| bound + sign * (bound.abs() * 1e-9).ceil().max(1.0);
            (low.map(|low| beyond(low, -1.0)).into_iter())
                .chain(high.map(|high| beyond(high, 1.0)))
                .chain(has(&["enum", "const"]).then_some(987_654_321.0))
                .for_each(|outside| add(Flaw::OutOfRange, number(outside)));
        }
        Value::String(_) => {
            if has(&["enum", "const", "pattern", "format"]) {
                add(Flaw::OutOfRange, json!("not allowed"));
            } else if is_bounded_below("minLength") {
                add(Flaw::OutOfRange, json!(""));
            }
            if let Some(length) = one_more("maxLength") {
                add(Flaw::Oversized, "a".repeat(length as usize).into());
            }
        }
        Value::Array(_) => {
            if is_bounded_below("minItems") {
                add(Flaw::OutOfRange, json!([]));
            }
            if let Some(length) = one_more("maxItems").filter(|&length| length <= 10_001) {
                add(Flaw::Oversized, sampler.items(schema, length, 0));
            }
        }
        _ => {}
    }
    found
}

/// At most `most` places just inside `place`, each filled in if it is optional and absent.
fn inner_places<'a>(
    sampler: &Sampler<'a>,
    schema: &Merged<'a>,
    place: &ArgumentsAtPath<'a>,
    value: &Value,
    most: usize,
) -> Vec<ArgumentsAtPath<'a>> {
    let inside = |key: &str, schema, filled: Value| ArgumentsAtPath {
        schema,
        path: child_path(&place.path, key),
        arguments: replaced(place, filled),
    };
    match value {
        Value::Object(members) => {
            let mut seen = HashSet::new();
            let properties = schema.properties().filter(|(name, _)| seen.insert(*name));
            let places = properties.take(most).map(|(name, own)| {
                let mut members = members.clone();
                members.entry(name).or_insert_with(|| sampler.sample(own));
                inside(name, own, members.into())
            });
            places.collect()
        }
        Value::Array(items) if most > 0 => {
            let filled = if items.is_empty() { sampler.items(schema, 1, 0) } else { value.clone() };
            vec![inside("0", schema.item(0), filled)]
        }
        _ => Vec::new(),
    }
}

/// The first `most` of `calls`, taking each flaw in turn so that none is crowded out.
fn spread(calls: Vec<BadCall>, most: usize) -> Vec<BadCall> {
    let mut turns = [0; Flaw::Oversized as usize + 1];
    let mut ranked = Vec::new();
    for call in calls {
        turns[call.flaw as usize] += 1;
        ranked.push((turns[call.flaw as usize], call));
    }
    ranked.sort_by_key(|(turn, _)| *turn);
    let mut kept: Vec<_> = ranked.into_iter().take(most).map(|(_, call)| call).collect();
    kept.sort_by_key(|call| call.flaw);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planned(schema: Value, most: usize) -> Plan {
        plan(&json!({"name": "t", "inputSchema": schema}), None, most).unwrap()
    }

    fn flaws(plan: &Plan) -> Vec<String> {
        plan.calls.iter().map(|call| format!("{} {}", call.flaw.name(), call.path)).collect()
    }

    #[test]
    fn breaks_nested_referenced_and_optional_values() {
        let schema = json!({
            "type": "object",
            "required": ["id"],
            "properties": {
                "id": {"type": "string", "pattern": "^cus_[0-9]{6}$"},
                "a/b": {"type": "array", "maxItems": 2, "items": {"$ref": "#/$defs/line"}},
            },
            "$defs": {"line": {"type": "object", "required": ["n"], "properties": {
                "n": {"anyOf": [{"type": "null"}, {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}]},
            }}},
        });
        let plan = planned(schema.clone(), 100);
        assert!(plan.starts_from_good_call);
        for flaw in [
            "missing /id",
            "missing /a~1b/0/n",
            "invented /a~1b/0/argwall_invented",
            "wrong_type /a~1b/0/n",
            "out_of_range /a~1b/0/n",
            "out_of_range /id",
            "oversized /a~1b",
        ] {
            assert!(flaws(&plan).iter().any(|found| found == flaw), "{flaw}: {:?}", flaws(&plan));
        }
        let few: HashSet<_> =
            planned(schema, 5).calls.iter().map(|call| call.flaw.name()).collect();
        assert_eq!(few.len(), 5);
    }

    #[test]
    fn sends_nothing_that_the_schema_allows() {
        let open = json!({"type": "object", "additionalProperties": true, "properties": {
            "any": {}, "text": {"type": ["string", "number", "object", "array"], "format": "unheard-of"},
        }});
        assert_eq!(flaws(&planned(open, 100)), [""; 0]);
    }

    #[test]
    fn ends_on_a_schema_that_no_finite_value_fits() {
        let endless = json!({"type": "object", "required": ["a", "b", "c"], "properties": {
            "a": {"$ref": "#"}, "b": {"type": "string", "minLength": 4_000_000_000_u64}, "c": {"type": "integer"},
        }});
        assert!(!planned(endless, 10).starts_from_good_call);
    }

    #[test]
    fn guesses_a_good_call_for_most_real_tools() {
        let Some(corpus) = argwall_tests::corpus() else { return };
        let (mut good, mut all) = (0, 0);
        for server in corpus {
            let tools = argwall_compiler::catalog::read(&server.tools).unwrap();
            for entry in tools.iter().take(5) {
                let plan = plan(&serde_json::from_slice(entry.text).unwrap(), None, 10).unwrap();
                (good, all) = (good + usize::from(plan.starts_from_good_call), all + 1);
            }
        }
        assert!(good * 100 >= all * 95, "{good} of {all}");
    }
}
