//! Why a text could not be parsed.

use crate::Limit;

/// A way in which a text is not strict JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// The text ends before the value does.
    Incomplete,
    /// Something other than a value stands where one belongs.
    ExpectedValue,
    /// Something other than a quoted key stands where one belongs.
    ExpectedKey,
    /// A key has no colon after it.
    ExpectedColon,
    /// A value in a container has neither a comma nor the closing bracket after it.
    ExpectedComma,
    /// Something follows the value.
    TrailingText,
    /// A number is misspelt.
    BadNumber,
    /// `NaN` or `Infinity`.
    NotFinite,
    /// A backslash starts no JSON escape.
    BadEscape,
    /// A `\u` escape is half of a surrogate pair.
    LoneSurrogate,
    /// A string holds a raw control character.
    ControlCharacter,
    /// The bytes are not UTF-8.
    BadUtf8,
    /// An object has two equal keys.
    DuplicateKey,
}

impl Syntax {
    /// The fault in words.
    pub fn describe(self) -> &'static str {
        crate::phrase::SYNTAX_FAULTS.get(self as usize).unwrap_or(&"")
    }
}

/// The parser's refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// The text is not strict JSON; the fault was found at this byte offset. A tape has no offsets
    /// of keys, so for its duplicate key this is the index of the later member's token.
    Malformed(Syntax, usize),
    /// The text is over a limit.
    Limit(Limit),
}

impl From<Limit> for ParseError {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}
