//! Why a pattern was refused.

use std::fmt;

use argwall_core::pattern::syntax::{GrammarError, MAX_DEPTH};

/// A pattern that cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PatternError {
    cause: Cause,
    /// The faulty text, and its place in characters from 1.
    place: Option<(String, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Syntax(GrammarError),
    UnknownProperty,
    UnknownGroup,
    DuplicateName,
    CaselessReference,
    EmptyAtomicLoop,
    NotRust,
    ClassSets,
    TooLarge,
    TooManyClasses,
    Effort,
}

impl PatternError {
    /// Whether the effort shared by a schema's patterns ran out, so that later ones will fail too.
    pub fn is_out_of_effort(&self) -> bool {
        self.cause == Cause::Effort
    }

    /// Whether another language might have written the pattern so.
    pub(super) fn may_be_foreign(&self) -> bool {
        matches!(self.cause, Cause::Syntax(_) | Cause::UnknownProperty | Cause::UnknownGroup)
    }

    pub(super) fn at(cause: Cause, source: &str, start: usize, end: usize) -> Self {
        let mut text = String::new();
        for c in source[start..end].chars().take(40) {
            if c.is_control() { text.extend(c.escape_default()) } else { text.push(c) }
        }
        Self { cause, place: Some((text, source[..start].chars().count() + 1)) }
    }
}

impl From<Cause> for PatternError {
    fn from(cause: Cause) -> Self {
        Self { cause, place: None }
    }
}

impl fmt::Display for PatternError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some((text, _)) if text.is_empty() => f.write_str("at the end: ")?,
            Some((text, position)) => write!(f, "`{text}` at character {position}: ")?,
            None => {}
        }
        f.write_str(match self.cause {
            Cause::Syntax(GrammarError::UnclosedGroup) => "a `(` is never closed",
            Cause::Syntax(GrammarError::UnopenedGroup) => "no group is open",
            Cause::Syntax(GrammarError::UnclosedClass) => "a `[` is never closed",
            Cause::Syntax(GrammarError::NothingToRepeat) => "nothing to repeat",
            Cause::Syntax(GrammarError::OutOfOrder) => "the bounds are out of order",
            Cause::Syntax(GrammarError::BadEscape) => "the escape is incomplete or malformed",
            Cause::Syntax(GrammarError::ForeignEscape) => {
                "not an ECMA-262 escape; anchors are `^` and `$`, and a character code is `\\xHH`"
            }
            Cause::Syntax(GrammarError::ForeignGroup) => {
                "not an ECMA-262 group; a name is written `(?<name>...)` and a flag `(?i:...)`"
            }
            Cause::Syntax(GrammarError::ForeignClass) => {
                "ECMA-262 has no POSIX classes or class intersections; list the characters"
            }
            Cause::Syntax(GrammarError::ForeignCount) => {
                "a count needs its lower bound, as in `{0,5}`"
            }
            Cause::Syntax(GrammarError::BadName) => {
                "a group's name must be an identifier, ended by `>`"
            }
            Cause::Syntax(GrammarError::TooDeep) => {
                return write!(f, "groups nest more than {MAX_DEPTH} deep");
            }
            Cause::UnknownProperty => "unknown Unicode property",
            Cause::UnknownGroup => "no such group",
            Cause::DuplicateName => "another group in the same alternative has this name",
            Cause::CaselessReference => "a backreference inside `(?i:...)` is not supported",
            Cause::EmptyAtomicLoop => "an atomic group must not repeat what can be empty",
            Cause::NotRust => "not a pattern of Rust's `regex` crate",
            Cause::ClassSets => {
                "nested classes and class operators of the flag `v` are not supported"
            }
            Cause::TooLarge => "the pattern is too large",
            Cause::TooManyClasses => "the pattern tells too many characters apart",
            Cause::Effort => "the schema's patterns are too many or too complex to compile",
        })
    }
}

impl std::error::Error for PatternError {}
