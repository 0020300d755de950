//! Why a schema was refused, and where. Places and quoted text are cut, so neither grows with it.

use std::fmt::{self, Write};

use argwall_core::json::{Type, Value};
use argwall_core::suggest::nearest_str;

use crate::document::{quote, to_text};

/// Bytes kept of a key or a value, and of a URI or a whole pointer.
const LONGEST_NAME: usize = 80;
const LONGEST_PATH: usize = 240;

/// A schema that cannot be enforced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError {
    /// `#/properties/a`, after a URI if in another document. A long one is cut with `…`.
    pub place: String,
    /// The cause, and the mend where one is known.
    pub message: String,
}

/// Something wrong with a schema that does not stop it from being used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// What follows from it.
    pub kind: NoteKind,
    /// As in [`SchemaError`].
    pub place: String,
    /// What is wrong, and how it was read.
    pub message: String,
}

/// What follows from a [`Note`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoteKind {
    /// It is not JSON Schema, but has one meaning, which is enforced.
    Nonstandard,
    /// It has no known meaning. A call that sends a value there is refused.
    Unreadable,
    /// The output schema cannot be enforced, so results are not checked.
    ResultsUnchecked,
}

impl Note {
    /// The same fault, where it is not survived.
    pub fn to_error(&self) -> SchemaError {
        SchemaError { place: self.place.clone(), message: self.message.clone() }
    }
}

/// The place, the fault, and what follows from it.
impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)?;
        f.write_str(match self.kind {
            NoteKind::Nonstandard => "",
            NoteKind::Unreadable => " (calls that send a value there are refused)",
            NoteKind::ResultsUnchecked => " (results are not checked)",
        })
    }
}

impl SchemaError {
    /// The same fault, where it is survived.
    pub fn into_note(self, kind: NoteKind) -> Note {
        Note { kind, place: self.place, message: self.message }
    }

    pub(super) fn at(document: &str, value: Value<'_>, message: impl Into<String>) -> Self {
        Self { place: place(document, value), message: message.into() }
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}

impl std::error::Error for SchemaError {}

/// Where `value` stands in the document whose URI is `document`.
pub(super) fn place(document: &str, value: Value<'_>) -> String {
    let (mut steps, mut length, mut next) = (Vec::with_capacity(8), 1, value);
    while let Some(parent) = next.parent().filter(|_| length < LONGEST_PATH) {
        length += 1 + next.key_bytes().map_or(2, |key| key.len().min(LONGEST_NAME));
        steps.push((next.key_bytes(), next.index()));
        next = parent;
    }
    let mut place = String::with_capacity(length);
    push_cut(&mut place, document.as_bytes(), LONGEST_PATH, false);
    place.push_str(if next.parent().is_some() { "#/…" } else { "#" });
    for (key, index) in steps.into_iter().rev() {
        place.push('/');
        match key {
            Some(key) => push_cut(&mut place, key, LONGEST_NAME, true),
            None => _ = write!(place, "{}", index.unwrap_or(0)),
        }
    }
    place
}

/// The whole characters within the first `most` bytes, and a mark if that is not all.
fn cut(text: &[u8], most: usize) -> (&str, &'static str) {
    let start = &text[..text.len().min(most)];
    let start = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    (start, if text.len() > most { "…" } else { "" })
}

fn push_cut(out: &mut String, text: &[u8], most: usize, in_pointer: bool) {
    if text.len() <= most && text.iter().all(|byte| matches!(byte, b' '..=b'}') && *byte != b'/') {
        return out.push_str(str::from_utf8(text).unwrap_or_default());
    }
    let (start, mark) = cut(text, most);
    for letter in start.chars() {
        match letter {
            '~' if in_pointer => out.push_str("~0"),
            '/' if in_pointer => out.push_str("~1"),
            _ if letter.is_control() => out.extend(letter.escape_default()),
            _ => out.push(letter),
        }
    }
    out.push_str(mark);
}

/// The schema's own text, made fit for a message.
pub(super) fn quoted(text: &str) -> String {
    let (start, mark) = cut(text.as_bytes(), LONGEST_PATH);
    quote(&[start, mark].concat())
}

/// A value of the schema, made fit for a message.
pub(super) fn shown(value: Value<'_>) -> String {
    match value.kind() {
        Type::Array if value.count() > 0 => "an array".into(),
        Type::Object => "an object".into(),
        Type::String => quoted(value.as_str().unwrap_or_default()),
        _ => <[&str; 2]>::from(cut(to_text(value).as_bytes(), LONGEST_NAME)).concat(),
    }
}

/// The end of a message that offers the nearest of `names`; empty if none is near.
pub(super) fn did_you_mean<'a>(sent: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let offer = |name| format!("; did you mean {}?", quoted(name));
    nearest_str(sent, names).map(offer).unwrap_or_default()
}
