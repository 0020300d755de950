//! JSON text taken apart one level at a time, keeping the place of every part.

use std::ops::Range;

use argwall_core::Limits;
use argwall_core::json::{ParseError, raw};
use foldhash::{HashSet, HashSetExt};

use crate::Document;

/// A range of bytes in a text.
pub(crate) type Span = Range<usize>;

/// Why a text could not be read, and where.
#[derive(Debug)]
pub(crate) struct SpanError {
    pub(crate) message: String,
    pub(crate) span: Span,
}

impl SpanError {
    pub(crate) fn new(span: &Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span: span.clone() }
    }

    fn at(offset: usize, message: &str) -> Self {
        Self::new(&(offset..offset + 1), message)
    }
}

/// A member of an object. Its value has not been checked.
pub(crate) struct MemberSpan {
    pub(crate) name: String,
    /// The key, with its quotes.
    pub(crate) key: Span,
    pub(crate) value: Span,
}

/// The span of `text` without the white space around it.
pub(crate) fn whole(text: &[u8]) -> Span {
    let is_content = |byte: &u8| !b" \t\r\n".contains(byte);
    let start = text.iter().position(is_content).unwrap_or(0);
    start..text.iter().rposition(is_content).map_or(0, |last| last + 1)
}

/// Parses the value at `span` in full.
pub(crate) fn parse(text: &[u8], span: &Span) -> Result<Document, SpanError> {
    Document::parse(&text[span.clone()], &Limits::MAX).map_err(|error| match error.offset {
        Some(offset) => SpanError::at(span.start + offset, &error.message),
        None => SpanError::new(span, error.message),
    })
}

/// The first fault of syntax in `text`. Splitting goes by brackets alone, so it notices a stray
/// quote or bracket only further on.
pub(crate) fn syntax_fault(text: &[u8]) -> Option<SpanError> {
    let error = Document::parse(text, &Limits::MAX).err()?;
    Some(SpanError::at(error.offset?, &error.message))
}

/// The string at `span`, decoded; `None` for any other value.
pub(crate) fn string(text: &[u8], span: &Span) -> Result<Option<String>, SpanError> {
    // With no room, only a string without escapes decodes, as nearly all names do.
    if let Ok(plain) = raw::decode(&text[span.clone()], &mut &mut [][..]) {
        return Ok(str::from_utf8(plain).ok().map(str::to_owned));
    }
    Ok(parse(text, span)?.root().as_str().map(str::to_owned))
}

/// The items of the array at `span`.
pub(crate) fn items(text: &[u8], span: &Span) -> Result<Vec<Span>, SpanError> {
    raw::items(&text[span.clone()]).map(|part| value_span(part, span)).collect()
}

/// The members of the object at `span`. A duplicate key is a fault.
pub(crate) fn members(text: &[u8], span: &Span) -> Result<Vec<MemberSpan>, SpanError> {
    let (mut members, mut seen) = (Vec::new(), HashSet::new());
    for part in raw::members(&text[span.clone()]) {
        let key_length = part.as_ref().map_or(0, |part| part.key.len());
        let value = value_span(part, span)?;
        // Only a colon and white space lie between the key's last quote and the value.
        let quote = text[..value.start].iter().rposition(|byte| *byte == b'"').unwrap_or_default();
        let key = quote - key_length - 1..quote + 1;
        let name = string(text, &key)?.unwrap_or_default();
        if !seen.insert(name.clone()) {
            return Err(SpanError::new(&key, format!("duplicate key `{name}`")));
        }
        members.push(MemberSpan { name, key, value });
    }
    Ok(members)
}

/// The span of the value of the member called `name`.
pub(crate) fn find<'a>(members: &'a [MemberSpan], name: &str) -> Option<&'a Span> {
    members.iter().find(|member| member.name == name).map(|member| &member.value)
}

fn value_span(part: Result<raw::Part<'_>, ParseError>, within: &Span) -> Result<Span, SpanError> {
    match part {
        Ok(part) => Ok(within.start + part.offset..within.start + part.offset + part.value.len()),
        Err(ParseError::Malformed(syntax, at)) => {
            Err(SpanError::at(within.start + at, syntax.describe()))
        }
        Err(ParseError::Limit(_)) => Err(SpanError::new(within, "the value is too large")),
    }
}
