//! What generators write that no metaschema allows, and what they mean by it.
//!
//! Only a form with one meaning is read, and what it means is enforced like any other keyword.

use argwall_core::json::{Type, Value, raw};

use super::Types;
use super::dialect::KeywordForm;
use super::error::shown;
use crate::document::{quote, to_text};

/// What is done with a keyword whose value has the wrong form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MalformedKeyword {
    /// It asks nothing.
    Skip,
    /// The functions here give its meaning.
    Read,
}

/// The types that a name from another language stands for.
pub(super) fn types_meant(name: Value<'_>) -> Option<(&'static str, Types)> {
    if name.kind() == Type::Null {
        return Some(("null", Types::NULL));
    }
    let name = name.as_str()?.to_ascii_lowercase();
    let sized = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_sized = matches!(&name[sized.len()..], "8" | "16" | "32" | "64" | "128");
    Some(match if is_sized { sized } else { &name } {
        "i" | "u" if is_sized => ("integer", Types::INTEGER),
        "f" if is_sized => ("number", Types::NUMBER),
        "int" | "uint" | "integer" | "long" | "short" | "bigint" => ("integer", Types::INTEGER),
        "float" | "double" | "decimal" | "number" | "numeric" => ("number", Types::NUMBER),
        "bool" | "boolean" => ("boolean", Types::BOOLEAN),
        "str" | "string" | "text" => ("string", Types::STRING),
        "dict" | "dictionary" | "map" | "hash" | "object" => ("object", Types::OBJECT),
        "list" | "tuple" | "set" | "array" => ("array", Types::ARRAY),
        "none" | "nonetype" | "nil" | "null" => ("null", Types::NULL),
        "any" | "mixed" | "unknown" => ("any type", Types::ANY),
        _ => return None,
    })
}

/// The text of a number, also of one in quotes, as protobuf's JSON writes its 64-bit counts.
pub(super) fn number_text(value: Value<'_>) -> Option<String> {
    match value.as_str() {
        Some(text) if text.starts_with('"') || !raw::is_string_or_number(text.as_bytes()) => None,
        Some(text) => Some(text.to_owned()),
        None => (value.kind() == Type::Number).then(|| to_text(value)),
    }
}

/// A boolean, also one in quotes.
pub(super) fn flag(value: Value<'_>) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
}

fn is_empty_container(value: Value<'_>) -> bool {
    matches!(value.kind(), Type::Array | Type::Object) && value.count() == 0
}

/// The types that pass something which stands where a schema belongs and is not an object.
pub(super) fn stand_in(value: Value<'_>) -> Option<Types> {
    match flag(value) {
        Some(holds) => Some(if holds { Types::ANY } else { Types::NONE }),
        None if value.kind() == Type::Null || is_empty_container(value) => Some(Types::ANY),
        None => types_meant(value).map(|(_, types)| types),
    }
}

/// How [`stand_in`] reads `value`, in words.
pub(super) fn stand_in_reading(value: Value<'_>) -> String {
    match (flag(value), types_meant(value)) {
        (Some(false), _) => "a schema that takes nothing".into(),
        (None, Some((name, types))) if value.as_str().is_some() && types != Types::ANY => {
            format!(r#"{{"type": "{name}"}}"#)
        }
        _ => "a schema that takes any value".into(),
    }
}

/// Whether `member` is a `const` of null from a serializer that writes every unset keyword so.
pub(super) fn is_unset_constant(member: Value<'_>, schema: Value<'_>) -> bool {
    let is_null = |value: Value<'_>| value.kind() == Type::Null;
    let has_null = |name: Value<'_>| name.as_str().is_none_or(|name| name == "null");
    let lacks_null = |names: Value<'_>| match names.kind() {
        Type::Array => !names.children().any(has_null),
        _ => !has_null(names),
    };
    let is_unset = |keyword| schema.get(keyword).is_some_and(is_null);
    is_null(member)
        && member.key_bytes() == Some(b"const")
        && (is_unset("enum")
            || schema.get("type").is_some_and(lacks_null)
                && schema.children().any(|other| {
                    is_null(other) && !matches!(other.key(), Some("const" | "default"))
                }))
}

/// What `member` of `schema` means, though it lacks the `form` that its keyword has; and that
/// meaning in words, to follow "read as".
pub(super) fn reading(
    form: KeywordForm,
    member: Value<'_>,
    schema: Value<'_>,
) -> Option<(MalformedKeyword, String)> {
    let (keyword, kind) = (member.key().unwrap_or_default(), member.kind());
    let read = |meaning: &str| Some((MalformedKeyword::Read, meaning.to_owned()));
    let is_bound = matches!(keyword, "exclusiveMinimum" | "exclusiveMaximum");
    let is_text = |value: Value<'_>| value.kind() == Type::String;
    let is_list_of_names =
        |value: Value<'_>| value.kind() == Type::Array && value.children().all(is_text);
    let absent = Some((MalformedKeyword::Skip, "if it were left out".to_owned()));
    match form {
        _ if kind == Type::Null => absent,
        // Go writes a field that was never set as its zero.
        KeywordForm::TypeNames if member.as_str() == Some("") => absent,
        KeywordForm::Positive
            if member.as_decimal().is_some_and(|number| number.sign().is_eq()) =>
        {
            absent
        }
        KeywordForm::Identifier if is_text(member) => read("the name of an anchor"),
        _ if types_affected(keyword) == Types::NONE => absent,
        KeywordForm::SchemaOrBoolean | KeywordForm::Schema | KeywordForm::SchemaOrSchemas
            if kind == Type::Array && keyword == "items" && member.count() > 0 =>
        {
            read("a tuple")
        }
        _ if is_empty_container(member)
            && !matches!(form, KeywordForm::Choices | KeywordForm::Of(_)) =>
        {
            absent
        }
        KeywordForm::Names if keyword == "required" && flag(member).is_some() => {
            let is_property = schema.parent().and_then(|map| map.key()) == Some("properties");
            match flag(member) == Some(true) && is_property {
                true => Some((MalformedKeyword::Skip, "making this property required".to_owned())),
                false => absent,
            }
        }
        KeywordForm::Names if is_text(member) => read(&format!("[{}]", shown(member))),
        KeywordForm::Names if is_list_of_names(member) => read("each name once"),
        KeywordForm::NamesByName
            if kind == Type::Object && member.children().all(is_list_of_names) =>
        {
            read("each name once")
        }
        KeywordForm::Choices if kind == Type::Array => read("the values that it lists"),
        KeywordForm::TypeNames => {
            let names = member.children().chain((kind != Type::Array).then_some(member));
            let meant: Option<Vec<_>> = names.map(types_meant).collect();
            let word = |(name, types): (&str, _)| match types {
                Types::ANY => name.to_owned(),
                _ => quote(name),
            };
            let words: Vec<_> =
                meant.filter(|_| kind != Type::Object)?.into_iter().map(word).collect();
            read(&words[..words.len().min(8)].join(" or "))
        }
        _ if is_bound && flag(member).is_some() => {
            let bound = if keyword == "exclusiveMinimum" { "minimum" } else { "maximum" };
            match schema.get(bound).and_then(number_text).filter(|_| flag(member) == Some(true)) {
                Some(_) => read(&format!(r#"excluding the "{bound}" itself"#)),
                None => absent,
            }
        }
        KeywordForm::Of(wanted) if is_bound || wanted == Type::Number => {
            number_text(member).and_then(|_| read("a number"))
        }
        KeywordForm::Count | KeywordForm::Positive => {
            let text = number_text(member)?;
            let number = argwall_core::json::Decimal::new(text.as_bytes());
            let is_count = number.is_integer() && number.sign().is_ge();
            let holds = if form == KeywordForm::Count { is_count } else { number.sign().is_gt() };
            read("a number").filter(|_| holds)
        }
        KeywordForm::Of(Type::Boolean) => flag(member).and_then(|_| read("a boolean")),
        _ => None,
    }
}

/// The values that a keyword can refuse. An annotation refuses none.
pub(super) fn types_affected(keyword: &str) -> Types {
    match keyword {
        "title" | "description" | "examples" | "readOnly" | "writeOnly" | "deprecated"
        | "$comment" | "format" | "contentEncoding" | "contentMediaType" | "contentSchema"
        | "$schema" | "id" | "$id" | "$anchor" | "$vocabulary" | "$defs" | "definitions" => {
            Types::NONE
        }
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            Types::NUMBER
        }
        "minLength" | "maxLength" | "pattern" => Types::STRING,
        "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "contains"
        | "minContains" | "maxContains" | "minItems" | "maxItems" | "uniqueItems" => Types::ARRAY,
        "properties"
        | "patternProperties"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "required"
        | "minProperties"
        | "maxProperties"
        | "dependencies"
        | "dependentRequired"
        | "dependentSchemas" => Types::OBJECT,
        _ => Types::ANY,
    }
}

/// Whether `$schema` names OpenAPI, whose schemas are 2020-12 with annotations of its own.
pub(super) fn is_openapi(dialect: &str) -> bool {
    let address = dialect.split_once("://").map_or(dialect, |(_, address)| address);
    address.starts_with("spec.openapis.org/oas/")
}
