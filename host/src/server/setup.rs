//! The mistakes that only a binding can find in how it is set up.

use std::fmt;

use crate::{Builder, CompileError};

/// A mistake in what `protect` or `Guard` is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetupMistake<'a> {
    /// The server has a guard already.
    AlreadyProtected,
    /// The option of this name is no function.
    NotAFunction(&'a str),
    /// The lookup of this name is no function.
    LookupNotAFunction(&'a str),
    /// The option of this name holds something other than classes of exception.
    NotErrorClasses(&'a str),
    /// The lookup of this name is for a tool to answer, where there is no server.
    LookupWithoutServer(&'a str),
}

impl<'a> SetupMistake<'a> {
    /// The mistake that a binding calls `name`, in the option or lookup `subject`.
    pub fn named(name: &str, subject: &'a str) -> Option<Self> {
        Some(match name {
            "already_protected" => Self::AlreadyProtected,
            "not_a_function" => Self::NotAFunction(subject),
            "lookup_not_a_function" => Self::LookupNotAFunction(subject),
            "not_error_classes" => Self::NotErrorClasses(subject),
            _ => return None,
        })
    }
}

impl fmt::Display for SetupMistake<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyProtected => write!(f, "this server is already protected"),
            Self::NotAFunction(name) => write!(f, "`{name}` is not a function"),
            Self::LookupNotAFunction(name) => write!(f, "the lookup `{name}` is not a function"),
            Self::NotErrorClasses(name) => write!(f, "`{name}` must list classes of exception"),
            Self::LookupWithoutServer(name) => {
                write!(f, "the lookup `{name}` has no function, and a Guard cannot call tools")
            }
        }
    }
}

impl Builder {
    /// For a guard with no server: fails if a lookup that names a tool has no function in its place.
    pub fn require_functions(&self) -> Result<(), CompileError> {
        let by_function = self.policy.function_names();
        let is_missing = |name: &&str| {
            !by_function.contains(name) && !self.lookups.iter().any(|given| given == name)
        };
        self.policy.lookup_names().into_iter().find(is_missing).map_or(Ok(()), |name| {
            Err(CompileError::new(SetupMistake::LookupWithoutServer(name).to_string()))
        })
    }
}
