//! One tree for TOML and JSON, in which every key and value knows its place in the text.

use argwall_core::json::Type;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::document::quote;
use crate::sort;
use crate::spans::{self, Span, SpanError};

/// The deepest nesting, which bounds every recursion over a tree.
const DEEPEST: usize = 64;

/// A value, with the key that it stands under.
#[derive(Clone, Debug)]
pub(super) struct KeyedValue {
    /// Empty for the root and for the items of a list.
    pub(super) name: String,
    /// The key; the value itself where there is none.
    pub(super) key: Span,
    pub(super) span: Span,
    pub(super) value: PolicyValue,
}

#[derive(Clone, Debug)]
pub(super) enum PolicyValue {
    Null,
    Boolean(bool),
    /// As JSON spells it.
    Number(String),
    Text(String),
    List(Vec<KeyedValue>),
    /// In the order of the text.
    Table(Vec<KeyedValue>),
}

impl KeyedValue {
    pub(super) fn from_toml(text: &str) -> Result<Self, SpanError> {
        let table = DeTable::parse(text)
            .map_err(|error| SpanError::new(&error.span().unwrap_or_default(), error.message()))?;
        Self::toml(&Spanned::new(0..0, DeValue::Table(table.into_inner())), 0)
    }

    pub(super) fn from_json(text: &str) -> Result<Self, SpanError> {
        let text = text.as_bytes();
        spans::syntax_fault(text).map_or_else(|| Self::json(text, spans::whole(text), 0), Err)
    }

    fn new(span: Span, value: PolicyValue) -> Self {
        Self { name: String::new(), key: span.clone(), span, value }
    }

    fn toml(value: &Spanned<DeValue<'_>>, depth: usize) -> Result<Self, SpanError> {
        let span = value.span();
        check_depth(&span, depth)?;
        let value = match value.get_ref() {
            DeValue::Boolean(flag) => PolicyValue::Boolean(*flag),
            DeValue::String(text) => PolicyValue::Text(text.to_string()),
            DeValue::Integer(whole) => i128::from_str_radix(whole.as_str(), whole.radix())
                .map(|whole| PolicyValue::Number(whole.to_string()))
                .map_err(|_| SpanError::new(&span, "the number is too large"))?,
            DeValue::Float(number) if number.as_str().contains('n') => {
                return Err(SpanError::new(&span, "a number must be finite"));
            }
            DeValue::Float(number) => {
                PolicyValue::Number(number.as_str().trim_start_matches('+').into())
            }
            DeValue::Datetime(_) => {
                return Err(SpanError::new(&span, "a date or time needs quotes"));
            }
            DeValue::Array(items) => PolicyValue::List(
                items.iter().map(|item| Self::toml(item, depth + 1)).collect::<Result<_, _>>()?,
            ),
            DeValue::Table(table) => {
                let mut members = Vec::new();
                for (key, value) in table {
                    let name = key.get_ref().to_string();
                    members.push(Self { name, key: key.span(), ..Self::toml(value, depth + 1)? });
                }
                sort::by_key(&mut members, |member| member.key.start);
                PolicyValue::Table(members)
            }
        };
        Ok(Self::new(span, value))
    }

    fn json(text: &[u8], span: Span, depth: usize) -> Result<Self, SpanError> {
        check_depth(&span, depth)?;
        let inner = |span| Self::json(text, span, depth + 1);
        let value = match text.get(span.start) {
            Some(b'[') => PolicyValue::List(
                spans::items(text, &span)?.into_iter().map(inner).collect::<Result<_, _>>()?,
            ),
            Some(b'{') => PolicyValue::Table(
                spans::members(text, &span)?
                    .into_iter()
                    .map(|member| {
                        Ok(Self { name: member.name, key: member.key, ..inner(member.value)? })
                    })
                    .collect::<Result<_, _>>()?,
            ),
            _ => {
                let document = spans::parse(text, &span)?;
                let scalar = document.root();
                match scalar.kind() {
                    Type::Boolean => PolicyValue::Boolean(scalar.as_bool() == Some(true)),
                    Type::String => PolicyValue::Text(scalar.as_str().unwrap_or_default().into()),
                    Type::Number => {
                        PolicyValue::Number(String::from_utf8_lossy(document.text()).into())
                    }
                    _ => PolicyValue::Null,
                }
            }
        };
        Ok(Self::new(span, value))
    }

    /// The members of a table; none for any other value.
    pub(super) fn members(&self) -> &[Self] {
        if let PolicyValue::Table(members) = &self.value { members } else { &[] }
    }

    pub(super) fn member(&self, name: &str) -> Option<&Self> {
        self.members().iter().find(|member| member.name == name)
    }

    pub(super) fn to_json(&self) -> String {
        let join = |items: &[Self], each: fn(&Self) -> String| {
            items.iter().map(each).collect::<Vec<_>>().join(",")
        };
        match &self.value {
            PolicyValue::Null => "null".into(),
            PolicyValue::Boolean(flag) => flag.to_string(),
            PolicyValue::Number(number) => number.clone(),
            PolicyValue::Text(text) => quote(text),
            PolicyValue::List(items) => format!("[{}]", join(items, Self::to_json)),
            PolicyValue::Table(members) => {
                let member =
                    |member: &Self| format!("{}:{}", quote(&member.name), member.to_json());
                format!("{{{}}}", join(members, member))
            }
        }
    }
}

fn check_depth(span: &Span, depth: usize) -> Result<(), SpanError> {
    if depth > DEEPEST {
        return Err(SpanError::new(span, format!("the policy is nested over {DEEPEST} deep")));
    }
    Ok(())
}

/// Where `part` of the string `decoded` lies in `literal`, its TOML or JSON spelling.
pub(super) fn place_in_literal(literal: &str, decoded: &str, part: &Span) -> Span {
    let is_multiline = literal.starts_with("\"\"\"") || literal.starts_with("'''");
    let has_escapes = literal.starts_with('"');
    let mut at = if is_multiline { 3 + usize::from(literal[3..].starts_with('\n')) } else { 1 };
    let (mut start, mut end) = (None, at);
    for (offset, c) in
        decoded.char_indices().take_while(|(offset, _)| *offset < part.end.max(part.start + 1))
    {
        let rest = |at: usize| literal.get(at..).unwrap_or_default();
        // A backslash at the end of a line stands for nothing, nor does the space after it.
        while has_escapes && matches!(rest(at).as_bytes(), [b'\\', b' ' | b'\t' | b'\n', ..]) {
            at = literal.len() - rest(at + 1).trim_ascii_start().len();
        }
        if offset >= part.start {
            start.get_or_insert(at);
        }
        at += match rest(at).as_bytes() {
            [b'\\', escape, ..] if has_escapes => match escape {
                b'u' => 6 * c.len_utf16(),
                b'U' => 10,
                b'x' => 4,
                _ => 2,
            },
            _ => c.len_utf8(),
        };
        end = at;
    }
    start.unwrap_or(end)..end
}
