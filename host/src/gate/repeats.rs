//! Holds each caller's [`Streak`] of identical refusals.
//!
//! All the gates of a process share one table, and each hashes callers under its own seed. Callers
//! that meet in a word only end each other's streaks, which costs a hint and nothing else.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use argwall_core::admit::{Refused, Streak};
use argwall_core::state::{CallerClaims, KeyHasher};
use foldhash::quality::RandomState;

const WORDS: usize = 1 << 16;

static STREAKS: [AtomicU64; WORDS] = [const { AtomicU64::new(0) }; WORDS];

#[derive(Default)]
pub(super) struct Repeats {
    callers: RandomState,
    /// Until then, a call that passes need not be hashed.
    has_refused: AtomicBool,
}

impl Repeats {
    pub(super) fn hash(&self, caller: &CallerClaims<'_>) -> u64 {
        self.callers.hash_one((caller.tenant, caller.id, caller.token, caller.session))
    }

    /// Notes a refusal, and gives the streak that it is part of.
    pub(super) fn refused(&self, refused: &Refused<'_>) -> Streak {
        if !self.has_refused.load(Relaxed) {
            self.has_refused.store(true, Relaxed);
        }
        let word = &STREAKS[refused.caller as usize % WORDS];
        // The key is no secret: a caller that forces a collision only earns itself a hint.
        let streak = Streak(word.load(Relaxed)).after(refused, &KeyHasher::new(&[0; 16]));
        word.store(streak.0, Relaxed);
        streak
    }

    /// Ends the caller's streak. It writes nothing if there is none.
    #[inline]
    pub(super) fn passed(&self, caller: &CallerClaims<'_>) {
        if self.has_refused.load(Relaxed) {
            let hash = self.hash(caller);
            let word = &STREAKS[hash as usize % WORDS];
            if Streak(word.load(Relaxed)).is_of(hash) {
                word.store(0, Relaxed);
            }
        }
    }
}
