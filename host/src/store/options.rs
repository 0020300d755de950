//! How a store is to be opened.

use std::sync::Arc;

use super::Quota;

/// Reads the time, in milliseconds.
pub type Clock = Arc<dyn Fn() -> u64 + Send + Sync>;

/// Settings that a store's name does not hold.
#[derive(Clone)]
pub struct Options {
    /// What one caller may keep.
    pub quota: Quota,
    /// Live records of all callers. Redis is bounded by its `maxmemory` instead, here and for
    /// [`Quota::total_bytes`].
    pub total_records: u32,
    /// Rates that the memory store counts apart, of all callers; and as many budgets and marks.
    pub memory_entries: usize,
    /// Replaces the system's clock. Redis always uses the server's.
    pub clock: Option<Clock>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            quota: Quota::DEFAULT,
            total_records: 2_000_000,
            memory_entries: 4_000_000,
            clock: None,
        }
    }
}

/// Why a policy's store is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OpenPurpose {
    /// The store learns the policy file's name.
    Serve,
    Inspect,
}
