//! Which keywords a `$schema` brings in, and the form that each one's value must have.

use argwall_core::json::{Type, Value};

use super::error::quoted;
use super::resources::{Resources, declared_address, official_path};
use super::uri;

/// A release of the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
}

// Vocabularies, as bits.
const CORE: u8 = 1;
const APPLICATOR: u8 = 2;
const UNEVALUATED: u8 = 4;
const VALIDATION: u8 = 8;
const META_DATA: u8 = 16;
const CONTENT: u8 = 32;
const FORMAT: u8 = 64;
const FORMAT_ASSERTION: u8 = 128;

/// The most custom metaschemas between a schema and an official one.
const LONGEST_CHAIN: usize = 16;

/// A draft, with the vocabularies in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub draft: Draft,
    vocabularies: u8,
}

/// What a metaschema asks of a keyword's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeywordForm {
    Any,
    Of(Type),
    Positive,
    Count,
    TypeNames,
    Choices,
    Names,
    NamesByName,
    FlagsByName,
    Identifier,
    Anchor,
    Schema,
    /// Draft 4 has boolean schemas in these places only.
    SchemaOrBoolean,
    Schemas,
    SchemaOrSchemas,
    SchemasByName,
    SchemaOrNamesByName,
}

impl Dialect {
    pub(super) const DEFAULT: Self = Self::whole(Draft::V2020);

    const fn whole(draft: Draft) -> Self {
        Self { draft, vocabularies: !FORMAT_ASSERTION }
    }

    /// The dialect of the metaschema at `name`.
    pub(super) fn named(name: &str, resources: &Resources) -> Result<Self, String> {
        let mut next = name;
        for _ in 0..LONGEST_CHAIN {
            let address = next.strip_suffix('#').unwrap_or(next);
            if let Some(draft) = official_draft(address) {
                return Ok(Self::whole(draft));
            }
            let metaschema = find_metaschema(address, resources).ok_or_else(|| {
                format!(
                    "unsupported dialect {}; use JSON Schema 2020-12, 2019-09, draft-07, draft-06 \
                     or draft-04, or supply this metaschema as a resource",
                    quoted(next)
                )
            })?;
            let parent = metaschema.get("$schema").and_then(|parent| parent.as_str());
            let predates_vocabularies = parent
                .and_then(|parent| official_draft(uri::split_fragment(parent).0))
                .is_some_and(|draft| draft < Draft::V2019);
            if let Some(listed) = metaschema.get("$vocabulary").filter(|_| !predates_vocabularies) {
                return Self::from_vocabularies(listed)
                    .map_err(|fault| format!("the metaschema {} {fault}", quoted(next)));
            }
            let Some(parent) = parent else { return Ok(Self::DEFAULT) };
            next = parent;
        }
        Err(format!("the metaschema {} does not lead to a supported dialect", quoted(name)))
    }

    fn from_vocabularies(listed: Value<'_>) -> Result<Self, String> {
        let (mut core, mut vocabularies) = (None, 0);
        for entry in listed.children() {
            let (Some(name), Some(required)) = (entry.key(), entry.as_bool()) else {
                return Err("must map each URI in \"$vocabulary\" to true or false".into());
            };
            match vocabulary(name, required) {
                Some((draft, CORE)) => core = core.max(Some(draft)),
                Some((_, bits)) => vocabularies |= bits,
                None if required => {
                    return Err(format!("requires the unknown vocabulary {}", quoted(name)));
                }
                None => {}
            }
        }
        let draft = core.ok_or("must list the core vocabulary in \"$vocabulary\"")?;
        Ok(Self { draft, vocabularies: vocabularies | CORE })
    }

    /// As [`Self::form`], and a tuple written for an earlier draft keeps its `additionalItems`.
    pub(super) fn lenient_form(self, keyword: &[u8], schema: Value<'_>) -> Option<KeywordForm> {
        let is_tuple = || schema.get("items").is_some_and(|items| items.kind() == Type::Array);
        let is_rest =
            || keyword == b"additionalItems" && self.form(b"items").is_some() && is_tuple();
        self.form(keyword).or_else(|| is_rest().then_some(KeywordForm::SchemaOrBoolean))
    }

    /// Whether formats are asserted whatever the caller asks.
    pub(super) fn asserts_formats(self) -> bool {
        self.vocabularies & FORMAT_ASSERTION != 0
    }

    /// The `$ref` of `schema`, where the draft says to ignore the keywords beside it.
    pub(super) fn lone_reference(self, schema: Value<'_>) -> Option<Value<'_>> {
        let reference = if self.draft <= Draft::V7 { schema.get("$ref") } else { None };
        reference.filter(|reference| reference.kind() == Type::String)
    }

    /// The form of `keyword`, if the dialect knows it.
    pub(super) fn form(self, keyword: &[u8]) -> Option<KeywordForm> {
        use Draft::{V4, V6, V7, V2019, V2020};
        const BOOLEAN: KeywordForm = KeywordForm::Of(Type::Boolean);
        const NUMBER: KeywordForm = KeywordForm::Of(Type::Number);
        const STRING: KeywordForm = KeywordForm::Of(Type::String);
        let draft = self.draft;
        let (since, vocabulary, form) = match keyword {
            b"$schema" | b"$ref" => (V4, CORE, STRING),
            b"id" if draft == V4 => (V4, CORE, KeywordForm::Identifier),
            b"$id" => (V6, CORE, KeywordForm::Identifier),
            b"$comment" => (V7, CORE, STRING),
            b"definitions" => (V4, CORE, KeywordForm::SchemasByName),
            b"$defs" => (V2019, CORE, KeywordForm::SchemasByName),
            b"$anchor" => (V2019, CORE, KeywordForm::Anchor),
            b"$vocabulary" => (V2019, CORE, KeywordForm::FlagsByName),
            // 2020-12 gives these two a form but no meaning.
            b"$recursiveRef" => (V2019, CORE, STRING),
            b"$recursiveAnchor" if draft == V2019 => (V2019, CORE, BOOLEAN),
            b"$recursiveAnchor" | b"$dynamicAnchor" => (V2020, CORE, KeywordForm::Anchor),
            b"$dynamicRef" => (V2020, CORE, STRING),

            b"allOf" | b"anyOf" | b"oneOf" => (V4, APPLICATOR, KeywordForm::Schemas),
            b"not" => (V4, APPLICATOR, KeywordForm::Schema),
            b"if" | b"then" | b"else" => (V7, APPLICATOR, KeywordForm::Schema),
            b"properties" | b"patternProperties" => (V4, APPLICATOR, KeywordForm::SchemasByName),
            b"additionalProperties" => (V4, APPLICATOR, KeywordForm::SchemaOrBoolean),
            b"dependencies" => (V4, APPLICATOR, KeywordForm::SchemaOrNamesByName),
            b"dependentSchemas" => (V2019, APPLICATOR, KeywordForm::SchemasByName),
            b"contains" | b"propertyNames" => (V6, APPLICATOR, KeywordForm::Schema),
            b"items" if draft < V2020 => (V4, APPLICATOR, KeywordForm::SchemaOrSchemas),
            b"additionalItems" if draft < V2020 => (V4, APPLICATOR, KeywordForm::SchemaOrBoolean),
            b"items" => (V2020, APPLICATOR, KeywordForm::Schema),
            b"prefixItems" => (V2020, APPLICATOR, KeywordForm::Schemas),
            b"unevaluatedItems" | b"unevaluatedProperties" => {
                (V2019, UNEVALUATED, KeywordForm::Schema)
            }

            b"type" => (V4, VALIDATION, KeywordForm::TypeNames),
            b"enum" => (V4, VALIDATION, KeywordForm::Choices),
            b"const" => (V6, VALIDATION, KeywordForm::Any),
            b"minimum" | b"maximum" => (V4, VALIDATION, NUMBER),
            b"exclusiveMinimum" | b"exclusiveMaximum" if draft == V4 => (V4, VALIDATION, BOOLEAN),
            b"exclusiveMinimum" | b"exclusiveMaximum" => (V6, VALIDATION, NUMBER),
            b"multipleOf" => (V4, VALIDATION, KeywordForm::Positive),
            b"minLength" | b"maxLength" | b"minItems" | b"maxItems" | b"minProperties"
            | b"maxProperties" => (V4, VALIDATION, KeywordForm::Count),
            b"minContains" | b"maxContains" => (V2019, VALIDATION, KeywordForm::Count),
            b"pattern" => (V4, VALIDATION, STRING),
            b"uniqueItems" => (V4, VALIDATION, BOOLEAN),
            b"required" => (V4, VALIDATION, KeywordForm::Names),
            b"dependentRequired" => (V2019, VALIDATION, KeywordForm::NamesByName),

            b"title" | b"description" => (V4, META_DATA, STRING),
            b"examples" => (V6, META_DATA, KeywordForm::Of(Type::Array)),
            b"readOnly" | b"writeOnly" => (V7, META_DATA, BOOLEAN),
            b"deprecated" => (V2019, META_DATA, BOOLEAN),
            b"format" => (V4, FORMAT, STRING),
            b"contentEncoding" | b"contentMediaType" => (V7, CONTENT, STRING),
            b"contentSchema" => (V2019, CONTENT, KeywordForm::Schema),
            _ => return None,
        };
        (draft >= since && self.vocabularies & vocabulary != 0).then_some(form)
    }
}

fn official_draft(address: &str) -> Option<Draft> {
    Some(match official_path(address)? {
        "draft-04/schema" => Draft::V4,
        "draft-06/schema" => Draft::V6,
        "draft-07/schema" => Draft::V7,
        "draft/2019-09/schema" => Draft::V2019,
        // The URI without a version stands for the latest.
        "draft/2020-12/schema" | "schema" => Draft::V2020,
        _ => return None,
    })
}

fn find_metaschema<'a>(address: &str, resources: &'a Resources) -> Option<Value<'a>> {
    let address = uri::resolve("", address);
    let declares = |(base, document): &(&str, &crate::Document)| {
        declared_address(document.root()).is_some_and(|own| uri::resolve(base, own) == address)
    };
    Some(resources.get(&address).or_else(|| resources.iter().find(declares))?.1.root())
}

fn vocabulary(name: &str, required: bool) -> Option<(Draft, u8)> {
    let (draft, name) = match official_path(name)?.split_once("/vocab/")? {
        ("draft/2019-09", name) => (Draft::V2019, name),
        ("draft/2020-12", name) => (Draft::V2020, name),
        _ => return None,
    };
    let bits = match (draft, name) {
        (_, "core") => CORE,
        (Draft::V2019, "applicator") => APPLICATOR | UNEVALUATED,
        (_, "applicator") => APPLICATOR,
        (Draft::V2020, "unevaluated") => UNEVALUATED,
        (_, "validation") => VALIDATION,
        (_, "meta-data") => META_DATA,
        (_, "content") => CONTENT,
        (Draft::V2019, "format") if required => FORMAT | FORMAT_ASSERTION,
        (Draft::V2020, "format-assertion") => FORMAT | FORMAT_ASSERTION,
        (Draft::V2019, "format") | (Draft::V2020, "format-annotation") => FORMAT,
        _ => return None,
    };
    Some((draft, bits))
}
