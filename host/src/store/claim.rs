//! What an admitted call holds in its store until it ends.

use std::fmt;

use super::backend::{Lease, Spent};
use super::worker::Worker;
use super::{Outcome, Reference, Store, StoreError};

/// A key that is claimed, amounts that were spent, or both. While it exists the key's record reads
/// as running and does not expire. Dropping it settles it as [`Outcome::Unknown`], without waiting
/// for the store.
#[must_use]
pub struct Claim {
    store: Store,
    lease: Option<Lease>,
    spent: Vec<Spent>,
}

impl Claim {
    pub(super) fn new(store: &Store, lease: Option<Lease>, spent: Vec<Spent>) -> Self {
        if let Some(lease) = lease.filter(|_| store.blocks()) {
            Worker::start_renewing(&store.0, lease);
        }
        Self { store: store.clone(), lease, spent }
    }

    /// The record under its key, if it has a key.
    pub fn reference(&self) -> Option<Reference> {
        self.lease.map(|lease| Reference::of(&lease.address.name))
    }

    /// Frees its key, and gives a claim of the amounts alone, if there are any.
    pub(crate) fn free_key(mut self) -> (Option<Self>, Result<bool, StoreError>) {
        let spent = std::mem::take(&mut self.spent);
        let rest = (!spent.is_empty()).then(|| Self::new(&self.store, None, spent));
        (rest, self.settle(Outcome::Released))
    }

    /// Records how the handler ended, and gives the amounts back if nothing happened. Returns
    /// false, and changes no record, if the claim was lost.
    ///
    /// After an error the outcome is sent again in the background, so the handler's result can
    /// still be returned. A refund is not: its amount stays spent.
    pub fn settle(mut self, outcome: Outcome<&[u8]>) -> Result<bool, StoreError> {
        let shared = &self.store.0;
        // First, so that a retry that finds the key free also finds room.
        let refunded = match outcome {
            Outcome::Released => self.spent.iter().try_for_each(|one| shared.backend.refund(one)),
            _ => Ok(()),
        };
        let Some(lease) = self.lease.take() else { return refunded.map(|()| true) };
        let settled = shared.backend.settle(&lease, outcome);
        if settled.is_err() {
            Worker::settle_later(shared, lease, outcome.map(|result| result.to_vec()));
        } else if shared.backend.blocks() {
            Worker::stop_renewing(shared, &lease);
        }
        refunded.and(settled)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let (shared, Some(lease)) = (&self.store.0, self.lease) else { return };
        if !shared.backend.blocks() {
            // On failure the record stays running, which also keeps the call from running again.
            let _ = shared.backend.settle(&lease, Outcome::Unknown);
        } else if Worker::stop_renewing(shared, &lease) {
            // Not reached in a forked child, whose copy says nothing about the parent's handler.
            Worker::settle_later(shared, lease, Outcome::Unknown);
        }
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Claim").field("store", &self.store).finish_non_exhaustive()
    }
}
