//! Why a pattern was refused.

use std::fmt;

use argwall_core::pattern::syntax::{GrammarError, MAX_DEPTH};

/// A pattern that cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PatternError {
    cause: PatternFault,
    /// The faulty text, and its place in characters from 1.
    place: Option<(String, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PatternFault {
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
        self.cause == PatternFault::Effort
    }

    /// Whether another language might have written the pattern so.
    pub(super) fn may_be_foreign(&self) -> bool {
        matches!(
            self.cause,
            PatternFault::Syntax(_) | PatternFault::UnknownProperty | PatternFault::UnknownGroup
        )
    }

    pub(super) fn at(cause: PatternFault, source: &str, start: usize, end: usize) -> Self {
        let mut text = String::new();
        for c in source[start..end].chars().take(40) {
            if c.is_control() { text.extend(c.escape_default()) } else { text.push(c) }
        }
        Self { cause, place: Some((text, source[..start].chars().count() + 1)) }
    }
}

impl From<PatternFault> for PatternError {
    fn from(cause: PatternFault) -> Self {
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
            PatternFault::Syntax(GrammarError::UnclosedGroup) => "a `(` is never closed",
            PatternFault::Syntax(GrammarError::UnopenedGroup) => "no group is open",
            PatternFault::Syntax(GrammarError::UnclosedClass) => "a `[` is never closed",
            PatternFault::Syntax(GrammarError::NothingToRepeat) => "nothing to repeat",
            PatternFault::Syntax(GrammarError::OutOfOrder) => "the bounds are out of order",
            PatternFault::Syntax(GrammarError::BadEscape) => {
                "the escape is incomplete or malformed"
            }
            PatternFault::Syntax(GrammarError::ForeignEscape) => {
                "not an ECMA-262 escape; anchors are `^` and `$`, and a character code is `\\xHH`"
            }
            PatternFault::Syntax(GrammarError::ForeignGroup) => {
                "not an ECMA-262 group; a name is written `(?<name>...)` and a flag `(?i:...)`"
            }
            PatternFault::Syntax(GrammarError::ForeignClass) => {
                "ECMA-262 has no POSIX classes or class intersections; list the characters"
            }
            PatternFault::Syntax(GrammarError::ForeignCount) => {
                "a count needs its lower bound, as in `{0,5}`"
            }
            PatternFault::Syntax(GrammarError::BadName) => {
                "a group's name must be an identifier, ended by `>`"
            }
            PatternFault::Syntax(GrammarError::TooDeep) => {
                return write!(f, "groups nest more than {MAX_DEPTH} deep");
            }
            PatternFault::UnknownProperty => "unknown Unicode property",
            PatternFault::UnknownGroup => "no such group",
            PatternFault::DuplicateName => "another group in the same alternative has this name",
            PatternFault::CaselessReference => "a backreference inside `(?i:...)` is not supported",
            PatternFault::EmptyAtomicLoop => "an atomic group must not repeat what can be empty",
            PatternFault::NotRust => "not a pattern of Rust's `regex` crate",
            PatternFault::ClassSets => {
                "nested classes and class operators of the flag `v` are not supported"
            }
            PatternFault::TooLarge => "the pattern is too large",
            PatternFault::TooManyClasses => "the pattern tells too many characters apart",
            PatternFault::Effort => "the schema's patterns are too many or too complex to compile",
        })
    }
}

impl std::error::Error for PatternError {}
