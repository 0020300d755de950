//! ECMA-262 patterns.

pub mod syntax;
pub(crate) mod utf8;
