//! A tools file: a `tools/list` result, its JSON-RPC envelope, or a bare array of tools.
//!
//! Schemas are split off unparsed, so that one tool's bad schema is that tool's fault alone. The
//! rest of the file must be strict JSON.

use argwall_core::Limits;
use argwall_core::json::raw;
use argwall_core::json::{Type, Value};
use foldhash::{HashMap, HashMapExt};

use crate::error::SourceText;
use crate::sort;
use crate::spans::{self, MemberSpan, Span, SpanError};
use crate::{CompileError, Document};

const SCHEMA_KEYS: [&str; 2] = ["inputSchema", "outputSchema"];
const NOT_A_TOOLS_FILE: &str =
    "expected an array of tools, an object with `tools`, or a JSON-RPC response that holds one";

/// One tool, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolEntry<'a> {
    /// Its name.
    pub name: String,
    /// The whole tool.
    pub text: &'a [u8],
    /// `inputSchema`, unchecked, unless absent or null.
    pub input_schema: Option<&'a [u8]>,
    /// `outputSchema`, unchecked, unless absent or null.
    pub output_schema: Option<&'a [u8]>,
    /// Its name is listed again with other schemas, so nobody knows which a call must keep.
    pub is_ambiguous: bool,
}

/// The tools in `text`, in order. Of several with one name, the first stands for all.
pub fn read(text: &[u8]) -> Result<Vec<ToolEntry<'_>>, CompileError> {
    read_named(text, None)
}

/// [`read`], with the name of the file for errors.
pub fn read_named<'a>(
    text: &'a [u8],
    file: Option<&str>,
) -> Result<Vec<ToolEntry<'a>>, CompileError> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let (mut entries, mut faults, mut names) =
        (Vec::<ToolEntry>::new(), Vec::new(), HashMap::new());
    match tool_spans(text) {
        Ok(tools) => {
            for tool in tools {
                match entry(text, &tool) {
                    Ok(entry) => {
                        let place = *names.entry(entry.name.clone()).or_insert(entries.len());
                        match entries.get_mut(place) {
                            Some(first) => first.is_ambiguous |= !first.has_schemas_of(&entry),
                            None => entries.push(entry),
                        }
                    }
                    Err(fault) => faults.push(fault),
                }
            }
        }
        Err(fault) => faults.push(spans::syntax_fault(text).unwrap_or(fault)),
    }
    if !faults.is_empty() {
        // One byte for each bad byte, so that spans keep their places.
        let chunks = text.utf8_chunks();
        let shown =
            chunks.map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len()));
        let source = SourceText::new(file, shown.collect());
        CompileError::unless_empty(
            faults
                .iter()
                .map(|fault| source.mistake(&fault.span, format!("tools: {}", fault.message))),
        )?;
    }
    Ok(entries)
}

fn tool_spans(text: &[u8]) -> Result<Vec<Span>, SpanError> {
    let mut span = spans::whole(text);
    for key in ["result", "tools"] {
        if text.get(span.start) != Some(&b'{') {
            break;
        }
        let members = spans::members(text, &span)?;
        let key = if spans::find(&members, "tools").is_some() { "tools" } else { key };
        let Some(inner) = spans::find(&members, key) else {
            return Err(match spans::find(&members, "error") {
                Some(error) => {
                    SpanError::new(error, "the response is an error, not a list of tools")
                }
                None => SpanError::new(&span, NOT_A_TOOLS_FILE),
            });
        };
        parse_all_but(text, &members, &[key])?;
        span = inner.clone();
        if key == "tools" {
            break;
        }
    }
    if text.get(span.start) != Some(&b'[') {
        return Err(SpanError::new(&span, NOT_A_TOOLS_FILE));
    }
    spans::items(text, &span)
}

fn entry<'a>(text: &'a [u8], tool: &Span) -> Result<ToolEntry<'a>, SpanError> {
    if text[tool.start] != b'{' {
        return Err(SpanError::new(tool, "a tool must be an object"));
    }
    let members = spans::members(text, tool)?;
    parse_all_but(text, &members, &SCHEMA_KEYS)?;
    let span = spans::find(&members, "name")
        .ok_or_else(|| SpanError::new(tool, "a tool has no `name`"))?;
    let name = spans::string(text, span)?.filter(|name| !name.is_empty()).ok_or_else(|| {
        SpanError::new(span, "a tool's `name` must be a string that is not empty")
    })?;
    let [input_schema, output_schema] = SCHEMA_KEYS.map(|key| {
        spans::find(&members, key)
            .map(|span| &text[span.clone()])
            .filter(|schema| schema != b"null")
    });
    Ok(ToolEntry {
        name,
        text: &text[tool.clone()],
        input_schema,
        output_schema,
        is_ambiguous: false,
    })
}

impl ToolEntry<'_> {
    fn has_schemas_of(&self, other: &Self) -> bool {
        let parse = |text: Option<&[u8]>| Document::parse(text?, &Limits::MAX).ok();
        [(self.input_schema, other.input_schema), (self.output_schema, other.output_schema)]
            .into_iter()
            .all(|(a, b)| {
                a == b || parse(a).zip(parse(b)).is_some_and(|(a, b)| are_equal(a.root(), b.root()))
            })
    }
}

/// Equal as JSON values: the order of members and the spelling of numbers do not count.
fn are_equal(a: Value<'_>, b: Value<'_>) -> bool {
    fn children(value: Value<'_>) -> Vec<Value<'_>> {
        let mut children: Vec<_> = value.children().collect();
        if value.kind() == Type::Object {
            sort::by_key(&mut children, Value::key_bytes);
        }
        children
    }
    let mut pairs = vec![(a, b)];
    while let Some((a, b)) = pairs.pop() {
        let (of_a, of_b) = (children(a), children(b));
        if (a.kind(), a.key_bytes(), a.as_bool(), a.as_bytes(), a.as_decimal(), of_a.len())
            != (b.kind(), b.key_bytes(), b.as_bool(), b.as_bytes(), b.as_decimal(), of_b.len())
        {
            return false;
        }
        pairs.extend(of_a.into_iter().zip(of_b));
    }
    true
}

fn parse_all_but(text: &[u8], members: &[MemberSpan], left_out: &[&str]) -> Result<(), SpanError> {
    let others = members.iter().filter(|member| !left_out.contains(&member.name.as_str()));
    others
        .filter(|member| !raw::is_string_or_number(&text[member.value.clone()]))
        .try_for_each(|member| spans::parse(text, &member.value).map(drop))
}
