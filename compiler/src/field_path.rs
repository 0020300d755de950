//! A path into the arguments of a call, as policies and rules both name one.

use std::fmt::Write;

/// One step into a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    /// A member of an object.
    Name(String),
    /// An item of an array.
    Index(u32),
    /// Every item of an array.
    Any,
}

impl Segment {
    /// The segment as a policy writes it, before escaping.
    pub fn text(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            Self::Index(index) => index.to_string(),
            Self::Any => "*".into(),
        }
    }
}

/// A path as the model reads it: `lineItems[*].description`.
pub fn display_path(path: &[Segment]) -> String {
    let mut text = String::new();
    for segment in path {
        _ = match segment {
            Segment::Name(name) if text.is_empty() => write!(text, "{name}"),
            Segment::Name(name) => write!(text, ".{name}"),
            Segment::Index(index) => write!(text, "[{index}]"),
            Segment::Any => write!(text, "[*]"),
        };
    }
    text
}

/// A step of the path along which a guard is applied.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum GuardSegment {
    /// Here [`Segment::Any`] also selects every member of an object.
    Written(Segment),
    /// Each item of an array, and nothing of an object.
    Items,
}
