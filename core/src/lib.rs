//! Checks an MCP tool call against a compiled image.
//!
//! Nothing here allocates, recurses or panics. Memory is lent by the caller, and every loop pays
//! for its work from a [`Budget`].

#![cfg_attr(not(test), no_std)]
#![cfg_attr(
    not(test),
    deny(
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::string_slice,
        clippy::unreachable,
        clippy::unwrap_used
    )
)]

pub mod format;
#[cfg(feature = "guards")]
pub mod guard;
pub mod json;
mod limits;
pub mod pattern;
#[cfg(feature = "rules")]
pub mod rule;
mod sink;
mod sort;
#[cfg(feature = "state")]
pub mod state;
pub mod suggest;

pub use limits::{Budget, Limit, Limits, Linear};
pub use sink::{Buffer, Sink};
