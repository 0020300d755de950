//! The path of a field: read from its text, then followed through a schema.

use argwall_core::suggest::nearest_str;

use super::reader::{PolicyReader, ReadResult};
use super::written::{Pointer, Written};
use crate::error::Mistake;
use crate::field_path::Segment;
use crate::schema::{Shape, Types};
use crate::spans::Span;

/// The most segments in a path.
const LONGEST: usize = 64;

/// Reads a JSON Pointer without its first slash.
pub(super) fn parse(reader: &PolicyReader, text: &str, span: &Span) -> ReadResult<Pointer> {
    let mistake = |message: &str| Err(reader.mistake(span, message));
    if text.starts_with('/') {
        let help = format!("write `{}`", text.trim_start_matches('/'));
        return Err(reader.mistake(span, "a field's path has no first slash").with_help(help));
    }
    if text.split('/').any(str::is_empty) {
        return mistake("a field's path has an empty segment");
    }
    if text.split('/').count() > LONGEST {
        return mistake(&format!("a field's path has over {LONGEST} segments"));
    }
    if text.split('~').skip(1).any(|rest| !rest.starts_with(['0', '1'])) {
        return mistake("in a field's path, `~` is written `~0` and `/` is written `~1`");
    }
    let segments = text.split('/').map(|segment| segment.replace("~1", "/").replace("~0", "~"));
    Ok(Written { value: segments.collect(), span: span.clone() })
}

/// A field that a schema has, or leaves room for.
pub(super) struct FoundField<'g> {
    pub(super) path: Vec<Segment>,
    pub(super) shape: Shape<'g>,
    pub(super) ancestors: Vec<Types>,
    /// Whether the schema declares every name on the way.
    pub(super) declared: bool,
}

/// The step at which a path leaves the schema.
#[derive(Clone, Debug)]
pub(super) struct Missing {
    segment: String,
    /// The names that are declared there.
    names: Vec<String>,
    is_array: bool,
}

impl Missing {
    /// Whether the segment looks like a slip for a declared name.
    pub(super) fn is_near_miss(&self) -> bool {
        nearest_str(&self.segment, self.names.iter().map(String::as_str)).is_some()
    }

    pub(super) fn advise(&self, mistake: Mistake) -> Mistake {
        let segment = self.segment.as_str();
        let is_name = |first: &str| self.names.iter().any(|name| name == first);
        if segment == "*" {
            mistake.with_help("`*` stands for the items of an array, and there is no array here")
        } else if self.is_array && self.names.is_empty() {
            mistake.with_help(format!(
                "this is an array; write `*/{segment}` for a field of its items"
            ))
        } else if segment.split_once(['.', '[']).is_some_and(|(first, _)| is_name(first)) {
            mistake.with_help("separate the segments with `/`, as in `items/*/name`")
        } else {
            mistake.with_nearest(segment, self.names.iter().map(String::as_str))
        }
    }
}

pub(super) fn follow<'g>(root: &Shape<'g>, segments: &[String]) -> Result<FoundField<'g>, Missing> {
    let mut found =
        FoundField { path: Vec::new(), shape: root.clone(), ancestors: Vec::new(), declared: true };
    for text in segments {
        let shape = &found.shape;
        let is_declared = shape.declares(text);
        let item = match text.parse::<u16>().map(u32::from) {
            // The arguments are an object, whatever their schema leaves open.
            _ if is_declared || found.path.is_empty() => None,
            Ok(index) if index.to_string() == *text => Some(Segment::Index(index)),
            _ => (text == "*").then_some(Segment::Any),
        };
        let (segment, inner) = match item.and_then(|item| Some((item, shape.item()?))) {
            Some(step) => step,
            None => {
                found.declared &= is_declared;
                (Segment::Name(text.clone()), member(shape, text)?)
            }
        };
        found.ancestors.push(shape.types());
        found.path.push(segment);
        found.shape = inner;
    }
    Ok(found)
}

/// The shape of a member. Beside declared names, an undeclared one is taken for a slip, unless a
/// map's schema gives it a type and it resembles none of them.
pub(super) fn member<'g>(shape: &Shape<'g>, name: &str) -> Result<Shape<'g>, Missing> {
    let missing = || Missing {
        segment: name.to_owned(),
        names: shape.names().into_iter().map(str::to_owned).collect(),
        is_array: shape.declared_types().meets(Types::ARRAY)
            && shape.declared_types() != Types::ANY,
    };
    let inner = shape.member(name).ok_or_else(missing)?;
    if shape.declares(name) {
        return Ok(inner);
    }
    let missing = missing();
    let is_mapped = inner.declared_types() != Types::ANY && !missing.is_near_miss();
    if name != "*" && (missing.names.is_empty() || is_mapped) { Ok(inner) } else { Err(missing) }
}

/// A set of types in words: "an integer or null".
pub(super) fn describe(types: Types) -> String {
    let number = if types.meets(Types::FRACTION) { "a number" } else { "an integer" };
    let words = [
        (Types::STRING, "a string"),
        (Types::NUMBER, number),
        (Types::BOOLEAN, "a boolean"),
        (Types::ARRAY, "an array"),
        (Types::OBJECT, "an object"),
        (Types::NULL, "null"),
    ];
    let words: Vec<_> =
        words.iter().filter(|(one, _)| types.meets(*one)).map(|(_, word)| *word).collect();
    if words.is_empty() { "never valid".into() } else { words.join(" or ") }
}
