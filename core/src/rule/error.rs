//! Why a rule could not be evaluated, and how that is said.

use super::code::{Instruction, Program, split_name};
use crate::Sink;
use crate::linked::{RULE_COLLECTIONS, RULE_NUMBERS, RULE_TIMES};

/// The cause of a [`RunError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunErrorKind {
    /// A value has a type that the operation does not take.
    WrongType,
    /// A value is null where the operation needs something else.
    Null,
    /// An object lacks the member that was read.
    Absent,
    /// A list has no item at the index.
    NoSuchItem,
    /// A number or a time is out of range.
    Overflow,
    /// An int was divided by zero.
    DivisionByZero,
    /// A large number would have been rounded to a double.
    Inexact,
    /// A number is spelt with too many characters.
    LongNumber,
    /// A string is not a number.
    BadNumber,
    /// A string is not a timestamp.
    BadTimestamp,
    /// A string is not a duration.
    BadDuration,
    /// The host gave no time for `now`.
    NoClock,
    /// Two wide objects with their keys in different orders were compared.
    WideObjects,
    /// An optional has no value.
    NoValue,
    /// A position lies outside its string.
    NoSuchPosition,
    /// A time zone is neither an offset nor named by the policy.
    UnknownZone,
    /// A message read a secret.
    Secret,
    /// A duration counts years or months.
    CalendarDuration,
}

/// A device has no words for the parts of the interpreter that it lacks.
const fn only_if(is_linked: bool, words: &str) -> &str {
    if is_linked { words } else { "" }
}

/// Each reason, at its own number, with what is said of it when no field can be named.
const REASONS: &[(RunErrorKind, &str)] = &[
    (RunErrorKind::WrongType, "a value has the wrong type"),
    (RunErrorKind::Null, "a value is null"),
    (RunErrorKind::Absent, "a key is absent"),
    (RunErrorKind::NoSuchItem, only_if(RULE_COLLECTIONS, "a list has no such item")),
    (RunErrorKind::Overflow, "a number or time is out of range"),
    (RunErrorKind::DivisionByZero, only_if(RULE_NUMBERS, "a number is divided by zero")),
    (RunErrorKind::Inexact, only_if(RULE_NUMBERS, "a number is too large to use exactly")),
    (RunErrorKind::LongNumber, "a number has too many digits"),
    (RunErrorKind::BadNumber, only_if(RULE_NUMBERS, "a string is not a number")),
    (RunErrorKind::BadTimestamp, only_if(RULE_TIMES, "a string is not an RFC 3339 date or time")),
    (RunErrorKind::BadDuration, only_if(RULE_TIMES, "a string is not a duration such as 1h30m")),
    (RunErrorKind::NoClock, only_if(RULE_TIMES, "the server has no clock")),
    (RunErrorKind::WideObjects, only_if(RULE_COLLECTIONS, "two objects are too large to compare")),
    #[cfg(feature = "extended-rules")]
    (RunErrorKind::NoValue, "an optional value is absent"),
    #[cfg(feature = "extended-rules")]
    (RunErrorKind::NoSuchPosition, "a position is outside its string"),
    #[cfg(feature = "extended-rules")]
    (RunErrorKind::UnknownZone, "a time zone is not one that the server knows"),
    #[cfg(feature = "extended-rules")]
    (RunErrorKind::Secret, "a value is secret"),
    #[cfg(feature = "extended-rules")]
    (RunErrorKind::CalendarDuration, "years and months have no fixed length; give days"),
];

/// Why a rule could not be evaluated. It refers to the program, and never to a document.
///
/// From the lowest byte: the reason, how many names of a path lead to the field at fault (none if
/// no field is), and the offset of the instruction that holds that path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunError(u32);

impl From<RunErrorKind> for RunError {
    #[inline]
    fn from(reason: RunErrorKind) -> Self {
        Self(reason as u32)
    }
}

impl RunError {
    #[inline]
    pub(super) fn in_path(reason: RunErrorKind, instruction: usize, names: u8) -> Self {
        Self(reason as u32 | u32::from(names) << 8 | (instruction as u32) << 16)
    }

    /// The fault as one word.
    #[inline]
    pub const fn pack(self) -> u32 {
        self.0
    }

    /// The fault that [`Self::pack`] gave `word` for.
    #[inline]
    pub const fn unpack(word: u32) -> Self {
        Self(word)
    }

    /// Its cause.
    pub fn kind(self) -> RunErrorKind {
        self.entry().0
    }

    fn entry(self) -> (RunErrorKind, &'static str) {
        REASONS.get(usize::from(self.0 as u8)).copied().unwrap_or((RunErrorKind::WrongType, ""))
    }

    /// Writes a clause such as `discount.percent is absent`. `program` is the one that faulted.
    pub fn write(self, program: &[u8], out: &mut impl Sink) {
        let mut path = Program::read(program)
            .and_then(|program| Instruction::split(program.code.get((self.0 >> 16) as usize..)?))
            .map_or(&[][..], |(instruction, _)| instruction.payload);
        let mut named = false;
        for _ in 0..(self.0 >> 8) as u8 {
            let Some((name, rest)) = split_name(path) else { break };
            out.text(if named { "." } else { "" });
            out.put(name);
            (named, path) = (named || !name.is_empty(), rest);
        }
        out.text(match self.entry() {
            (RunErrorKind::Absent, _) if named => " is absent",
            (RunErrorKind::Null, _) if named => " is null",
            (_, _) if named => " is not an object",
            (_, clause) => clause,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reason_survives_packing() {
        for &(reason, _) in REASONS {
            assert_eq!(
                RunError::unpack(RunError::in_path(reason, 65_535, 255).pack()).kind(),
                reason
            );
        }
    }
}
