//! ECMA-262 patterns.

pub mod syntax;
mod utf8;
