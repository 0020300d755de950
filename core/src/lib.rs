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

#[cfg(feature = "state")]
pub mod admit;
mod check;
#[cfg(feature = "serde")]
#[allow(clippy::result_large_err, reason = "an error holds its text, with no heap to box it")]
pub mod de;
#[cfg(feature = "device")]
mod decode;
#[cfg(feature = "device")]
pub mod device;
mod division;
mod eval;
#[cfg(feature = "fast")]
#[doc(hidden)]
pub mod fast;
pub mod format;
#[cfg(feature = "guards")]
pub mod guard;
pub mod image;
pub mod json;
mod limits;
#[doc(hidden)]
pub mod linked;
mod memory;
pub mod message;
pub mod pattern;
#[doc(hidden)]
pub mod phrase;
mod policy_state;
mod problem;
pub mod reply;
#[cfg(feature = "rules")]
pub mod rule;
mod sink;
mod sort;
mod stage;
#[cfg(feature = "state")]
pub mod state;
pub mod steps;
#[cfg(feature = "fast")]
mod strategy;
pub mod suggest;
#[cfg(feature = "extended-rules")]
pub mod tool_policy;
mod verdict;
mod workspace;

#[cfg(feature = "extended-rules")]
pub use check::ObservedRule;
pub use check::{Check, Context, Progress, StaysInside};
pub use image::{Image, ImageError, Tool};
pub use json::FEW_VALUES;
pub use limits::{Budget, Limit, Limits, Linear};
pub use problem::{Code, MAX_PROBLEMS};
pub use sink::{Buffer, Sink};
pub use stage::Parked;
#[cfg(feature = "fast")]
pub use strategy::{Machine, Wanted};
pub use verdict::{Kind, Problem, Verdict};
#[doc(hidden)]
pub use workspace::DeviceLayout;
pub use workspace::REMEMBERED_PER_VALUE;
