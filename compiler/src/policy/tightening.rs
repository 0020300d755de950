//! A field's `schema`. JSON Schema passes over a keyword that it does not know or that is for
//! another type; here either would leave the field unguarded, so both are mistakes.

use std::sync::Arc;

use super::path::{self, describe};
use super::reader::{PolicyReader, ReadResult};
use super::tree::{KeyedValue, PolicyValue};
use crate::error::{Mistake, SourceText};
use crate::schema::{self, Graph, ReadOptions, Resources, Shape, Types};
use crate::{format, pattern};

/// What a keyword's value holds.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Data,
    /// One schema, or a list of them, for the same value.
    InPlace,
    /// One schema, or a list of them, for the items.
    Items,
    /// One schema for members or keys.
    Inner,
    /// A schema under each name.
    Named,
}

/// The keywords of 2020-12 that a tightening may use, by the types that they constrain.
const KEYWORDS: [(Types, Holds, &[&str]); 9] = [
    (
        Types::ANY,
        Holds::Data,
        &[
            "type",
            "enum",
            "const",
            "$ref",
            "$comment",
            "title",
            "description",
            "examples",
            "writeOnly",
        ],
    ),
    (Types::ANY, Holds::InPlace, &["allOf", "anyOf", "oneOf", "not", "if", "then", "else"]),
    (
        Types::NUMBER,
        Holds::Data,
        &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
    ),
    (Types::STRING, Holds::Data, &["minLength", "maxLength", "pattern", "format"]),
    (
        Types::ARRAY,
        Holds::Data,
        &["minItems", "maxItems", "uniqueItems", "minContains", "maxContains"],
    ),
    (Types::ARRAY, Holds::Items, &["items", "prefixItems", "contains", "unevaluatedItems"]),
    (
        Types::OBJECT,
        Holds::Data,
        &["required", "minProperties", "maxProperties", "dependentRequired"],
    ),
    (
        Types::OBJECT,
        Holds::Inner,
        &["additionalProperties", "propertyNames", "unevaluatedProperties"],
    ),
    (
        Types::OBJECT,
        Holds::Named,
        &["properties", "patternProperties", "dependentSchemas", "$defs"],
    ),
];

/// Keywords that do nothing without another.
const PARTNERS: [(&str, &str); 4] =
    [("then", "if"), ("else", "if"), ("minContains", "contains"), ("maxContains", "contains")];

/// The formats that are offered for a misspelt one.
const COMMON_FORMATS: [&str; 10] =
    ["date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid"];

/// A schema that a field must match as well as its own.
#[derive(Debug)]
pub(super) struct Tightening {
    pub(super) graph: Graph,
    written: KeyedValue,
}

impl Tightening {
    pub(super) fn read(reader: &PolicyReader, item: &KeyedValue) -> ReadResult<Self> {
        check_spelling(reader, item);
        let resources = Resources::default();
        match schema::read(item.to_json().as_bytes(), &ReadOptions::standard(&resources)) {
            Ok(mut graph) => {
                // A policy's patterns are read alike, here and in rules.
                graph.nodes.iter_mut().for_each(|node| node.pattern_syntax = Default::default());
                Ok(Self { graph, written: item.clone() })
            }
            Err(error) => {
                let mut at = item;
                for segment in error.place.split('/').skip(1) {
                    at = at.member(segment).unwrap_or(at);
                }
                Err(reader.mistake(&at.span, format!("bad `schema` at {error}")))
            }
        }
    }

    /// What it asks, for the model: in words where it is simple.
    pub(super) fn summary(&self) -> String {
        let phrases: Option<Vec<_>> = self.written.members().iter().map(phrase).collect();
        match (&self.written.value, phrases) {
            (PolicyValue::Boolean(false), _) => "must be left out".into(),
            (_, Some(phrases)) => phrases.join(", "),
            (_, None) => format!("must match the JSON Schema {}", self.written.to_json()),
        }
    }

    /// Records what cannot have an effect on a field of this shape, which `field` names.
    pub(super) fn check_fit(
        &self,
        shape: &Shape<'_>,
        field: &str,
        source: &Arc<SourceText>,
        mistakes: &mut Vec<Mistake>,
    ) {
        let (own, wanted) = (shape.declared_types(), Shape::root(&self.graph).types());
        if !own.meets(wanted) && wanted != Types::NONE {
            let message =
                format!("{field} is {}, but this schema wants {}", describe(own), describe(wanted));
            return mistakes.push(source.mistake(&self.written.key, message));
        }
        Fit { field, source, mistakes }.check(&self.written, shape);
    }
}

fn phrase(keyword: &KeyedValue) -> Option<String> {
    let value = keyword.to_json();
    Some(match (keyword.name.as_str(), &keyword.value) {
        ("minLength", _) => format!("at least {value} characters"),
        ("maxLength", _) => format!("at most {value} characters"),
        ("minItems", _) => format!("at least {value} items"),
        ("maxItems", _) => format!("at most {value} items"),
        ("minimum", _) => format!("at least {value}"),
        ("maximum", _) => format!("at most {value}"),
        ("exclusiveMinimum", _) => format!("above {value}"),
        ("exclusiveMaximum", _) => format!("below {value}"),
        ("multipleOf", _) => format!("a multiple of {value}"),
        ("const", _) => format!("exactly {value}"),
        ("enum", _) => format!("one of {value}"),
        ("uniqueItems", PolicyValue::Boolean(true)) => "no item twice".into(),
        ("pattern", PolicyValue::Text(pattern)) => format!("matching {pattern}"),
        ("format", PolicyValue::Text(name)) => format::describe(format::by_name(name)?).into(),
        _ => return None,
    })
}

fn keyword(name: &str) -> Option<(Types, Holds)> {
    KEYWORDS
        .iter()
        .find(|(.., names)| names.contains(&name))
        .map(|(types, holds, _)| (*types, *holds))
}

/// The items of a list, or else the value itself.
fn each(item: &KeyedValue) -> &[KeyedValue] {
    if let PolicyValue::List(items) = &item.value { items } else { std::slice::from_ref(item) }
}

fn check_spelling(reader: &PolicyReader, schema: &KeyedValue) {
    for member in schema.members() {
        let name = member.name.as_str();
        match keyword(name) {
            None => {
                let names = KEYWORDS.iter().flat_map(|(.., names)| *names).copied();
                let message = format!("`{name}` is not a keyword that a field's `schema` can use");
                reader.report(reader.mistake(&member.key, message).with_nearest(name, names));
            }
            Some((_, Holds::Data)) => {}
            Some((_, Holds::Named)) => {
                member.members().iter().for_each(|inner| check_spelling(reader, inner))
            }
            Some(_) => each(member).iter().for_each(|inner| check_spelling(reader, inner)),
        }
        if let Some((_, partner)) = PARTNERS.iter().find(|(needy, _)| *needy == name)
            && schema.member(partner).is_none()
        {
            reader.report(
                reader.mistake(&member.key, format!("`{name}` does nothing without `{partner}`")),
            );
        }
        let patterns = match (name, &member.value) {
            ("pattern", PolicyValue::Text(source)) => vec![(source, &member.span)],
            ("patternProperties", _) => {
                member.members().iter().map(|key| (&key.name, &key.key)).collect()
            }
            _ => Vec::new(),
        };
        for (source, span) in patterns {
            if let Err(error) = pattern::compile(source, &mut reader.pattern_effort.borrow_mut()) {
                reader.report(reader.mistake(span, format!("bad pattern: {error}")));
            }
        }
        if let ("format", PolicyValue::Text(text)) = (name, &member.value)
            && format::by_name(text).is_none()
            && format::integer_range(text).is_none()
            && text != "password"
        {
            let mistake = (reader.mistake(&member.span, format!("unknown format `{text}`")))
                .with_help("it would not be checked; use a standard format or a `pattern`");
            reader.report(mistake.with_nearest(text, COMMON_FORMATS));
        }
    }
}

struct Fit<'a> {
    field: &'a str,
    source: &'a Arc<SourceText>,
    mistakes: &'a mut Vec<Mistake>,
}

impl Fit<'_> {
    fn check(&mut self, schema: &KeyedValue, shape: &Shape<'_>) {
        let own = shape.declared_types();
        for member in schema.members().iter().filter(|member| member.name != "$defs") {
            let Some((mut types, holds)) = keyword(&member.name) else { continue };
            if let ("format", PolicyValue::Text(name)) = (member.name.as_str(), &member.value)
                && format::integer_range(name).is_some()
            {
                types = Types::NUMBER;
            }
            if !own.meets(types) {
                let (name, field) = (&member.name, self.field);
                let message = format!(
                    "`{name}` has no effect on {field}: the value there is {}",
                    describe(own)
                );
                let help = format!("`{name}` constrains {}", describe(types));
                self.mistakes.push(self.source.mistake(&member.key, message).with_help(help));
            } else if holds == Holds::InPlace {
                each(member).iter().for_each(|inner| self.check(inner, shape));
            } else if let (Holds::Items, Some(item)) = (holds, shape.item()) {
                each(member).iter().for_each(|inner| self.check(inner, &item));
            } else if member.name == "properties" {
                member.members().iter().for_each(|property| self.check_property(property, shape));
            }
        }
    }

    fn check_property(&mut self, property: &KeyedValue, shape: &Shape<'_>) {
        match path::member(shape, &property.name) {
            Ok(inner) => self.check(property, &inner),
            Err(missing) => {
                let message = format!("{} has no field `{}`", self.field, property.name);
                self.mistakes.push(missing.advise(self.source.mistake(&property.key, message)));
            }
        }
    }
}
