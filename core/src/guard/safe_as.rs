//! The `safe_as` guard: allow-lists for a value that becomes part of a command or a query.

use super::characters::{has_control, starts_with_dash, starts_with_space};
use super::reason::{Reason, refuse_if};
use crate::format::ascii::AsciiClass;

/// The position in which a string must be inert. The discriminant is its code in a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum SafeAs {
    /// One element of an argument array, which no program reads as an option.
    Operand,
    /// An operand that a POSIX shell reads as one word, unquoted.
    ShellWord,
    /// The name of a table or column.
    SqlIdentifier,
}

impl SafeAs {
    /// Every position, in the order of their codes.
    pub const ALL: [Self; 3] = [Self::Operand, Self::ShellWord, Self::SqlIdentifier];
    /// The longest identifier. PostgreSQL silently cuts a longer one, which may then name another.
    pub const MAX_IDENTIFIER: usize = 63;

    /// The position that a policy calls `name`.
    pub fn by_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|position| position.name() == name)
    }

    /// What a policy calls this position.
    pub fn name(self) -> &'static str {
        match self {
            Self::Operand => "operand",
            Self::ShellWord => "shell-word",
            Self::SqlIdentifier => "sql-identifier",
        }
    }

    pub(super) fn from_code(code: u8) -> Option<Self> {
        Self::ALL.get(usize::from(code)).copied()
    }

    pub(super) fn check(self, text: &[u8]) -> Result<(), Reason> {
        // An empty element keeps its place in an array, but vanishes from a line of text.
        refuse_if(text.is_empty() && self != Self::Operand, Reason::Empty)?;
        if self == Self::SqlIdentifier {
            let plain =
                AsciiClass::Word.skip(text).is_empty() && !matches!(text, [b'0'..=b'9', ..]);
            refuse_if(!plain, Reason::Character)?;
            return refuse_if(text.len() > Self::MAX_IDENTIFIER, Reason::TooLong);
        }
        refuse_if(has_control(text), Reason::Control)?;
        refuse_if(starts_with_dash(text) || starts_with_space(text), Reason::Option)?;
        let is_inert = |&byte: &u8| {
            AsciiClass::Word.has(byte)
                | matches!(byte, b'.' | b'/' | b':' | b'@' | b'%' | b'+' | b'=' | b',' | b'-')
        };
        refuse_if(self == Self::ShellWord && !text.iter().all(is_inert), Reason::Character)
    }
}
