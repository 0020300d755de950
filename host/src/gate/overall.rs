//! The default overall rate, which is counted in this process while the store cannot count it.
//!
//! Nobody asked for that rate, so it must not make every tool depend on the store.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::store::{self, CallerClaims, Limited, Rate, Store, StoreError};

/// A store that has failed is left alone for this long, so that few calls sit out its timeout.
const RETRY_AFTER_MS: u64 = 2000;

#[derive(Default)]
pub(super) struct DefaultRate {
    /// From the store's first failure on.
    local: OnceLock<(Store, Instant)>,
    /// When to try the store again, in milliseconds since that failure; zero while it works.
    retry_at: AtomicU64,
}

impl DefaultRate {
    /// `report` is given the error with which an outage starts.
    #[inline]
    pub(super) fn charge(
        &self,
        store: &Store,
        (caller, rate): (&CallerClaims<'_>, Rate),
        report: impl FnOnce(&StoreError),
    ) -> Result<Option<Limited>, StoreError> {
        let retry_at = self.retry_at.load(Relaxed);
        if retry_at == 0 || self.is_turn_to_retry(retry_at) {
            match store.charge(caller, rate) {
                Ok(limited) => {
                    if retry_at != 0 {
                        self.retry_at.store(0, Relaxed);
                    }
                    return Ok(limited);
                }
                Err(error) if self.retry_at.swap(self.now() + RETRY_AFTER_MS, Relaxed) == 0 => {
                    report(&error);
                }
                Err(_) => {}
            }
        }
        self.local().0.charge(caller, rate)
    }

    fn is_turn_to_retry(&self, retry_at: u64) -> bool {
        let now = self.now();
        now >= retry_at
            && self
                .retry_at
                .compare_exchange(retry_at, now + RETRY_AFTER_MS, Relaxed, Relaxed)
                .is_ok()
    }

    fn local(&self) -> &(Store, Instant) {
        self.local.get_or_init(|| (store::in_memory(), Instant::now()))
    }

    fn now(&self) -> u64 {
        self.local().1.elapsed().as_millis() as u64
    }
}
