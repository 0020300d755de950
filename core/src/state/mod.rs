//! Rate limits and idempotency records, in tables of fixed capacity.
//!
//! The slots are lent and the clock is passed in, as milliseconds from any origin. A table sees
//! only [`Key`]s, which a [`KeyHasher`] derives from who is calling. No input decides how long a loop
//! here runs, so none takes a budget: a rate costs at most 16 probes, and a record one hash chain
//! and, once a second at most, one pass over a table that is full.

mod identity;
mod rates;
mod records;
mod window;

pub use identity::{CallerClaims, Digest, Fingerprint, Key, KeyHasher, RateScope, Subject};
pub use rates::{NoRoom, RateSlot, Rates, Reservation};
pub use records::{
    ClaimError, NewRecord, Outcome, Quota, Record, RecordSlot, Records, ResultSpace,
};
pub use window::{Rate, Window};
