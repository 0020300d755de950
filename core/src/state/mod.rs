//! Rate limits and idempotency records, in tables of fixed capacity.
//!
//! The slots are lent and the clock is passed in, as milliseconds from any origin. A table sees
//! only [`Key`]s, which a [`Keyer`] derives from who is calling. No input decides how long a loop
//! here runs, so none takes a budget: a rate costs at most 16 probes, and a record one hash chain
//! and, once a second at most, one pass over a table that is full.

mod identity;
mod rates;
mod records;
mod window;

pub use identity::{Caller, Digest, Fingerprint, Key, Keyer, Scope, Subject};
pub use rates::{Denial, RateSlot, Rates, Ticket};
pub use records::{Entry, Outcome, Quota, Record, RecordSlot, Records, Refusal, ResultSpace};
pub use window::{Rate, Window};
