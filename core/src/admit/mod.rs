//! The stages around a check that need state: rates, idempotency, and what becomes of a result.
//!
//! Every decision and sentence is here. [`Stages`] takes one call through the stages, asking a
//! [`CallerState`] for whatever is stored, and a [`Conclusion`] judges how its handler ended. A host
//! brings its own state; [`Gate`] is the whole of it for one thread with no heap.

#[cfg(feature = "extended-rules")]
mod approval;
mod caller;
mod decision;
mod ending;
mod gate;
#[cfg(feature = "extended-rules")]
mod history;
mod keys;
mod mode;
mod objection;
mod repeats;
mod request;
mod result;
mod settings;
mod stages;
mod tables;

pub use crate::reply::{write_error_result, write_protocol_error};
#[cfg(feature = "extended-rules")]
pub use approval::{Charging, Unapproved};
pub use caller::{FORMER_CLAIM, LOCAL_ID, NamedClaims, TOKEN_CLAIM, hash_claims};
pub use decision::{Decision, Level};
pub use ending::{Conclusion, Ending, ToolError, reference_text};
pub use gate::{Admission, Call, Gate, Permit, Unfinished, Waiting};
#[cfg(feature = "extended-rules")]
pub use history::{set_marks, spends};
pub use keys::hash_key;
pub use mode::Mode;
pub use objection::{Limited, Objection, Overspent};
pub use repeats::{Refused, Streak};
pub use request::{CallerState, IdempotencyKey, Marking, Request, Spending};
pub use result::{INVALID_PARAMS, write_replay};
pub use stages::{Clearance, Stages};
pub use tables::Tables;
