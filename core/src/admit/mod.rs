//! The stages around a check that need state: rates, idempotency, and what becomes of a result.
//!
//! Every decision and sentence is here. A [`Passage`] takes one call through the stages, asking a
//! [`Ledger`] for whatever is stored, and a [`Conclusion`] judges how its handler ended. A host
//! brings its own ledger; [`Gate`] is the whole of it for one thread with no heap.

mod caller;
mod decision;
mod ending;
mod gate;
mod objection;
mod passage;
mod result;
mod tables;

pub use crate::reply::{write_error_result, write_protocol_error};
pub use caller::LOCAL_ID;
pub use decision::{Decision, Level};
pub use ending::{Conclusion, Ending, ToolError, reference_text};
pub use gate::{Admission, Call, Gate, Permit, Unfinished, Waiting};
pub use objection::{Objection, REPEATS_BEFORE_WARNING, sample, write_repeated};
pub use passage::{Clearance, Idempotency, Ledger, Limited, Passage, Request};
pub use result::{INVALID_PARAMS, write_replay};
pub use tables::Tables;
