//! Refuses what the official metaschemas refuse, one schema at a time, and says how to mend it.

use foldhash::{HashSet, HashSetExt};

use argwall_core::json::{Type, Value, write};

use super::Types;
use super::dialect::{Dialect, Draft, KeywordForm};
use super::error::{did_you_mean, shown};
use super::lenient::{self, MalformedKeyword};
use super::limits::ExpansionBudget;
use crate::sort;

/// The value at fault, and why.
pub(super) type Violation<'a> = (Value<'a>, String);

/// A keyword that breaks the metaschema, in a lenient reading.
pub(super) struct Irregular<'a> {
    pub member: Value<'a>,
    pub violation: Violation<'a>,
    /// What it is read as, if anything.
    pub reading: Option<(MalformedKeyword, String)>,
}

const TYPE_NAMES: [(&str, Types); 7] = [
    ("string", Types::STRING),
    ("integer", Types::INTEGER),
    ("number", Types::NUMBER),
    ("boolean", Types::BOOLEAN),
    ("object", Types::OBJECT),
    ("array", Types::ARRAY),
    ("null", Types::NULL),
];

/// The types that one name in `type` stands for.
pub(super) fn types_named(name: Value<'_>) -> Option<Types> {
    let name = name.as_bytes()?;
    TYPE_NAMES.iter().find(|(known, _)| known.as_bytes() == name).map(|(_, types)| *types)
}

/// Checks the keywords of one schema.
pub(super) struct Validator<'a, 'b> {
    pub dialect: Dialect,
    pub allowance: &'b mut ExpansionBudget,
    /// Receives the subschemas, which are not yet checked.
    pub subschemas: &'b mut Vec<Value<'a>>,
    /// If given, it receives what would be errors, and a subschema may be of any type.
    pub irregular: Option<&'b mut Vec<Irregular<'a>>>,
}

impl<'a> Validator<'a, '_> {
    pub(super) fn keywords(&mut self, schema: Value<'a>) -> Result<(), Violation<'a>> {
        for member in schema.children() {
            let keyword = member.key_bytes().unwrap_or_default();
            let Some(form) = self.form(keyword, schema) else { continue };
            let known = self.subschemas.len();
            let Err((value, fault)) = self.member(form, member, schema) else { continue };
            let Some(irregular) = &mut self.irregular else {
                let mend = mend(keyword, member, self.dialect.draft);
                return Err((
                    value,
                    fault + mend.filter(|_| value.id() == member.id()).unwrap_or(""),
                ));
            };
            let reading = lenient::reading(form, member, schema);
            self.subschemas.truncate(known);
            if keyword == b"items" {
                self.subschemas.extend(member.children());
            }
            irregular.push(Irregular { member, violation: (value, fault), reading });
        }
        if self.dialect.draft == Draft::V4 && self.irregular.is_none() {
            for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")]
            {
                if let (Some(flag), None) = (schema.get(flag), schema.get(bound)) {
                    return Err((flag, format!("needs \"{bound}\" beside it in draft-04")));
                }
            }
        }
        Ok(())
    }

    fn form(&self, keyword: &[u8], schema: Value<'a>) -> Option<KeywordForm> {
        if self.irregular.is_some() {
            self.dialect.lenient_form(keyword, schema)
        } else {
            self.dialect.form(keyword)
        }
    }

    fn member(
        &mut self,
        form: KeywordForm,
        member: Value<'a>,
        schema: Value<'a>,
    ) -> Result<(), Violation<'a>> {
        let is_lenient = self.irregular.is_some();
        if is_lenient && lenient::is_unset_constant(member, schema) {
            return Err((member, "must be of the schema's type, not null".into()));
        }
        // Elsewhere an odd subschema is its own fault, but these mean something to their holder.
        let is_single = matches!(
            form,
            KeywordForm::Schema | KeywordForm::SchemaOrBoolean | KeywordForm::SchemaOrSchemas
        );
        let is_tuple = member.kind() == Type::Array
            && member.key_bytes() == Some(b"items")
            && form == KeywordForm::Schema;
        if is_lenient && is_single && (member.kind() == Type::Null || is_tuple) {
            is_schema(member, self.dialect.draft)?;
        }
        self.value(form, member)
    }

    fn value(&mut self, form: KeywordForm, value: Value<'a>) -> Result<(), Violation<'a>> {
        let (kind, draft) = (value.kind(), self.dialect.draft);
        match form {
            KeywordForm::Any => Ok(()),
            KeywordForm::Of(wanted) => expect(value, kind == wanted, describe(wanted)),
            KeywordForm::Positive => {
                let positive = value.as_decimal().is_some_and(|number| number.sign().is_gt());
                expect(value, positive, "a number above 0")
            }
            KeywordForm::Count => {
                let whole = value.as_decimal().filter(|number| number.is_integer());
                expect(value, whole.is_some_and(|n| n.sign().is_ge()), "an integer, 0 or more")
            }
            KeywordForm::TypeNames if kind == Type::Array => {
                not_empty(value)?;
                value.children().try_for_each(type_name)?;
                distinct(value, |name| Ok(name.as_bytes()))
            }
            KeywordForm::TypeNames => type_name(value),
            KeywordForm::Choices => {
                self.value(KeywordForm::Of(Type::Array), value)?;
                if draft == Draft::V4 {
                    not_empty(value)?;
                    distinct(value, |choice| canonical(choice, self.allowance))?;
                }
                Ok(())
            }
            KeywordForm::Names => {
                expect(value, kind == Type::Array, "an array of property names")?;
                if draft == Draft::V4 {
                    not_empty(value)?;
                }
                self.each(KeywordForm::Of(Type::String), value)?;
                distinct(value, |name| Ok(name.as_bytes()))
            }
            KeywordForm::NamesByName => self.members(KeywordForm::Names, value),
            KeywordForm::FlagsByName => self.members(KeywordForm::Of(Type::Boolean), value),
            KeywordForm::Identifier => {
                self.value(KeywordForm::Of(Type::String), value)?;
                let fragment = super::uri::split_fragment(value.as_str().unwrap_or_default()).1;
                expect(value, draft < Draft::V2019 || fragment.is_empty(), "a URI with no fragment")
            }
            KeywordForm::Anchor => anchor(value, draft),
            KeywordForm::Schema | KeywordForm::SchemaOrBoolean => {
                if self.irregular.is_none()
                    && (form == KeywordForm::Schema || kind != Type::Boolean)
                {
                    is_schema(value, draft)?;
                }
                self.subschemas.push(value);
                Ok(())
            }
            KeywordForm::Schemas => {
                expect(value, kind == Type::Array, "an array of schemas")?;
                not_empty(value)?;
                self.each(KeywordForm::Schema, value)
            }
            KeywordForm::SchemaOrSchemas if kind == Type::Array => {
                self.value(KeywordForm::Schemas, value)
            }
            KeywordForm::SchemaOrSchemas => self.value(KeywordForm::Schema, value),
            KeywordForm::SchemasByName => self.members(KeywordForm::Schema, value),
            KeywordForm::SchemaOrNamesByName => {
                self.value(KeywordForm::Of(Type::Object), value)?;
                value.children().try_for_each(|member| match member.kind() {
                    Type::Array => self.value(KeywordForm::Names, member),
                    _ => self.value(KeywordForm::Schema, member),
                })
            }
        }
    }

    fn members(&mut self, form: KeywordForm, object: Value<'a>) -> Result<(), Violation<'a>> {
        self.value(KeywordForm::Of(Type::Object), object)?;
        self.each(form, object)
    }

    fn each(&mut self, form: KeywordForm, container: Value<'a>) -> Result<(), Violation<'a>> {
        container.children().try_for_each(|child| self.value(form, child))
    }
}

/// Refuses a value that is of no type that a schema has.
pub(super) fn is_schema(value: Value<'_>, draft: Draft) -> Result<(), Violation<'_>> {
    let (kind, wanted) = (value.kind(), "a schema (an object or a boolean)");
    match draft {
        Draft::V4 => expect(value, kind == Type::Object, "a schema (in draft-04, an object)"),
        _ => expect(value, matches!(kind, Type::Object | Type::Boolean), wanted),
    }
}

/// What to write in place of an idiom from another draft.
fn mend(keyword: &[u8], value: Value<'_>, draft: Draft) -> Option<&'static str> {
    Some(match (keyword, value.kind()) {
        (b"items", Type::Array) if draft == Draft::V2020 => {
            "; for a tuple use \"prefixItems\", or declare draft-07 in \"$schema\""
        }
        (b"exclusiveMinimum" | b"exclusiveMaximum", Type::Boolean) => {
            "; put the bound itself here, or declare draft-04 in \"$schema\""
        }
        (b"exclusiveMinimum" | b"exclusiveMaximum", Type::Number) => {
            "; for a bound here, declare a later draft than draft-04 in \"$schema\""
        }
        (b"required", Type::Boolean) => {
            "; name required properties in the \"required\" of the object that holds them"
        }
        (b"$id", Type::String) => {
            "; name a subschema with \"$anchor\", or declare draft-07 in \"$schema\""
        }
        (b"$recursiveAnchor", Type::Boolean) => {
            "; use \"$dynamicAnchor\" and \"$dynamicRef\", or declare 2019-09 in \"$schema\""
        }
        _ => return None,
    })
}

fn expect<'a>(value: Value<'a>, holds: bool, wanted: &str) -> Result<(), Violation<'a>> {
    if holds { Ok(()) } else { Err((value, format!("must be {wanted}, not {}", shown(value)))) }
}

fn describe(kind: Type) -> &'static str {
    match kind {
        Type::Null => "null",
        Type::Boolean => "true or false",
        Type::Number => "a number",
        Type::String => "a string",
        Type::Array => "an array",
        Type::Object => "an object",
    }
}

fn not_empty(array: Value<'_>) -> Result<(), Violation<'_>> {
    if array.count() > 0 { Ok(()) } else { Err((array, "must not be empty".into())) }
}

fn type_name(name: Value<'_>) -> Result<(), Violation<'_>> {
    let wanted = r#""string", "integer", "number", "boolean", "object", "array" or "null""#;
    expect(name, types_named(name).is_some(), wanted).map_err(|(_, fault)| {
        let meant = match name.as_str() {
            None if name.kind() == Type::Null => "null",
            Some("float" | "double" | "decimal") => "number",
            Some("dict" | "map") => "object",
            Some("list" | "tuple") => "array",
            sent => sent.unwrap_or_default(),
        };
        (name, fault + &did_you_mean(meant, TYPE_NAMES.map(|(known, _)| known)))
    })
}

fn anchor(name: Value<'_>, draft: Draft) -> Result<(), Violation<'_>> {
    let (first, later, wanted): (&[u8], &[u8], _) = match draft {
        Draft::V2019 => (b"", b"-._:", "a letter, then letters, digits or any of - . _ :"),
        _ => (b"_", b"-._", "a letter or _, then letters, digits or any of - . _"),
    };
    let holds = name.as_bytes().and_then(<[u8]>::split_first).is_some_and(|(head, tail)| {
        (head.is_ascii_alphabetic() || first.contains(head))
            && tail.iter().all(|byte| byte.is_ascii_alphanumeric() || later.contains(byte))
    });
    expect(name, holds, wanted)
}

fn distinct<'a, K: Eq + std::hash::Hash>(
    array: Value<'a>,
    mut key: impl FnMut(Value<'a>) -> Result<K, String>,
) -> Result<(), Violation<'a>> {
    if array.count() < 2 {
        return Ok(());
    }
    let mut seen = HashSet::with_capacity(array.count());
    for item in array.children() {
        if !seen.insert(key(item).map_err(|fault| (item, fault))?) {
            return Err((item, format!("{} is listed twice", shown(item))));
        }
    }
    Ok(())
}

/// Bytes that equal values share, and no others.
pub(super) fn canonical(
    value: Value<'_>,
    allowance: &mut ExpansionBudget,
) -> Result<Vec<u8>, String> {
    let (mut bytes, mut pending) = (Vec::new(), vec![value]);
    let mut out = |piece: &[u8]| bytes.extend_from_slice(piece);
    while let Some(next) = pending.pop() {
        if let Some(key) = next.key_bytes().filter(|_| next.id() != value.id()) {
            write::string(key, &mut out);
        }
        if let Some(number) = next.as_decimal() {
            number.write_canonical(&mut out);
        } else if matches!(next.kind(), Type::Array | Type::Object) {
            out(format!("{:?}{}", next.kind(), next.count()).as_bytes());
            let first = pending.len();
            pending.extend(next.children());
            // The sort is stable, and items have no keys.
            sort::by_key(&mut pending[first..], Value::key_bytes);
        } else {
            write::value(next, &mut out);
        }
        out(b",");
    }
    allowance.spend(bytes.len())?;
    Ok(bytes)
}
