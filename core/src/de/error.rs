//! Why arguments do not fit a type. What was received is not kept here: the message reads it from
//! the tape, under the same rules of secrecy as any other problem.

use core::fmt::{self, Display, Write};

use serde::de::{Expected, Unexpected};

use crate::json::{TokenId, Value};

/// A value that the handler's type cannot hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) fault: Mismatch,
    pub(crate) place: Option<TokenId>,
    /// The fault is in the member's key.
    pub(crate) is_key: bool,
    pub(crate) words: heapless::String<92, u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mismatch {
    /// The words say what the value must be.
    Wants,
    /// The same, for a string or container of this length.
    Length(usize),
    /// A collection has room for only so many children.
    Room(usize),
    Missing(&'static str),
    UnknownField(&'static [&'static str]),
    UnknownVariant(&'static [&'static str]),
    /// The words are the type's own.
    Custom,
}

/// Keeps as many characters as fit.
struct Clipped<'a>(&'a mut heapless::String<92, u8>);

impl Write for Clipped<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|character| self.0.push(character)).map_err(|_| fmt::Error)
    }
}

impl From<Mismatch> for Error {
    fn from(fault: Mismatch) -> Self {
        Self { fault, place: None, is_key: false, words: heapless::String::new() }
    }
}

impl Error {
    fn worded(fault: Mismatch, words: &dyn Display) -> Self {
        let mut error = Self::from(fault);
        _ = write!(Clipped(&mut error.words), "{words}");
        error
    }

    pub(super) fn wants(words: &str) -> Self {
        Self::worded(Mismatch::Wants, &words)
    }

    pub(super) fn range(min: impl Display, max: impl Display) -> Self {
        Self::worded(Mismatch::Wants, &format_args!("an integer from {min} to {max}"))
    }

    /// Places an error that has no place yet.
    pub(super) fn at(self, value: Value<'_>) -> Self {
        Self { place: self.place.or(Some(value.id())), ..self }
    }

    pub(super) fn at_key(self, member: Value<'_>) -> Self {
        Self { is_key: true, ..self.at(member) }
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(words: T) -> Self {
        Self::worded(Mismatch::Custom, &words)
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::worded(Mismatch::Wants, &expected)
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::worded(Mismatch::Wants, &expected)
    }

    fn invalid_length(length: usize, expected: &dyn Expected) -> Self {
        Self::worded(Mismatch::Length(length), &expected)
    }

    fn unknown_variant(_: &str, names: &'static [&'static str]) -> Self {
        Mismatch::UnknownVariant(names).into()
    }

    fn unknown_field(_: &str, names: &'static [&'static str]) -> Self {
        Mismatch::UnknownField(names).into()
    }

    fn missing_field(name: &'static str) -> Self {
        Mismatch::Missing(name).into()
    }
}

/// For a log. The model should get [`write_message`](Error::write_message), which names the field.
impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fault {
            Mismatch::Wants | Mismatch::Length(_) => write!(f, "a value is not {}", self.words),
            Mismatch::Room(most) => write!(f, "a collection has room for only {most}"),
            Mismatch::Missing(name) => write!(f, "the field `{name}` is missing"),
            Mismatch::UnknownField(_) => f.write_str("a field is unknown"),
            Mismatch::UnknownVariant(_) => f.write_str("a variant is unknown"),
            Mismatch::Custom => f.write_str(&self.words),
        }
    }
}

impl core::error::Error for Error {}
