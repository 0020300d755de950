//! Strict JSON (RFC 8259): the parser, the tape it fills, and views of that tape.

#[cfg(has_blocks)]
pub(crate) mod blocks;
mod decimal;
pub(crate) mod double;
mod error;
mod forwarded;
mod lent;
pub(crate) mod lex;
pub(crate) mod parse;
pub mod raw;
pub mod scan;
mod tape;
mod view;
pub mod write;

pub use decimal::Decimal;
pub use error::{ParseError, Syntax};
pub use parse::FEW_VALUES;
pub(crate) use parse::{TextSpan, sort_members};
pub(crate) use tape::{NARROW_TOKEN_BYTES, Padding, TextLocation, mark, widen};
pub use tape::{Offset, Tape, Token, TokenId, Type};
pub use view::{Children, Json, Value};
