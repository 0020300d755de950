//! What goes wrong with a store. No text here holds a credential.

use std::error::Error;
use std::fmt;

/// A `store` setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecError(pub(super) String);

impl fmt::Display for SpecError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Error for SpecError {}

/// The kind of a [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreErrorKind {
    /// It cannot be reached, is locked or refuses us.
    Down,
    /// It has no room.
    Full,
    /// This caller has as many live records as it may. Others are not affected.
    Quota,
    /// It holds something unreadable, or another version's format.
    Damaged,
}

/// A step that a store could not take. Its text is for the operator: it may name a path or a host.
#[derive(Clone, Debug)]
pub struct StoreError {
    kind: StoreErrorKind,
    message: String,
    in_doubt: bool,
}

impl StoreError {
    pub(super) fn new(kind: StoreErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), in_doubt: false }
    }

    pub(super) fn quota(records: u32) -> Self {
        Self::new(
            StoreErrorKind::Quota,
            format_args!("the caller has its quota of {records} live idempotency records"),
        )
    }

    pub(super) fn full(records: u32) -> Self {
        Self::new(
            StoreErrorKind::Full,
            format_args!("the store is full: it has room for {records} idempotency records"),
        )
    }

    /// Says whether the step may have been taken all the same.
    #[cfg(feature = "redis")]
    pub(super) fn doubted(self, in_doubt: bool) -> Self {
        Self { in_doubt, ..self }
    }

    pub(super) fn in_doubt(&self) -> bool {
        self.in_doubt
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl Error for StoreError {}

/// Repeats a failure for a moment, so that waiting calls do not each sit out a timeout in turn.
#[cfg(any(feature = "redis", feature = "sqlite"))]
#[derive(Default)]
pub(super) struct RecentFailure(Option<(std::time::Instant, StoreError)>);

#[cfg(any(feature = "redis", feature = "sqlite"))]
impl RecentFailure {
    const PAUSE_MS: u128 = 200;

    pub fn check(&self) -> Result<(), StoreError> {
        match &self.0 {
            Some((at, error)) if at.elapsed().as_millis() < Self::PAUSE_MS => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub fn trip(&mut self, error: &StoreError) {
        self.0 = Some((std::time::Instant::now(), StoreError { in_doubt: false, ..error.clone() }));
    }
}
