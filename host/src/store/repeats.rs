//! Counts identical refusals in a row, for each caller of this process.
//!
//! The table is 16,384 words, allocated at the first refusal. A word holds 24 bits of the caller's
//! hash, 32 of the refusal's and an 8-bit count. Callers that meet in a word only end each other's
//! streaks, which costs a hint and nothing else.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Caller;

const WORDS: usize = 1 << 14;
const CALLER_BITS: u64 = !0 << 40;
const COUNT_BITS: u64 = 0xff;

/// The streaks of identical refusals.
#[derive(Debug, Default)]
pub struct Repeats {
    hasher: RandomState,
    words: OnceLock<Box<[AtomicU64]>>,
}

impl Repeats {
    /// Notes a refusal, such as `(tool, arguments, message)`, and returns how many times in a row
    /// this caller has now had it in this session (at most 255).
    pub fn refused(&self, caller: &Caller, refusal: impl Hash) -> u8 {
        let words = self.words.get_or_init(|| (0..WORDS).map(|_| AtomicU64::new(0)).collect());
        let (word, tag) = self.word(words, caller);
        let streak = tag | self.hasher.hash_one(refusal) & !CALLER_BITS & !COUNT_BITS;
        let before = word.load(Relaxed);
        let count =
            if before & !COUNT_BITS == streak { (before as u8).saturating_add(1) } else { 1 };
        word.store(streak | u64::from(count), Relaxed);
        count
    }

    /// Ends the caller's streak. It writes nothing if there is none.
    #[inline]
    pub fn passed(&self, caller: &Caller) {
        if let Some(words) = self.words.get() {
            let (word, tag) = self.word(words, caller);
            if word.load(Relaxed) & CALLER_BITS == tag {
                word.store(0, Relaxed);
            }
        }
    }

    fn word<'a>(&self, words: &'a [AtomicU64], caller: &Caller) -> (&'a AtomicU64, u64) {
        let hash = self.hasher.hash_one((caller.tenant, caller.id, caller.session));
        (&words[hash as usize % WORDS], hash & CALLER_BITS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_only_an_unbroken_run_of_one_caller() {
        let repeats = Repeats::default();
        let [ada, bob] = ["ada", "bob"].map(|id| Caller { id: Some(id), ..Caller::default() });
        assert_eq!(
            ["x", "x", "y", "x", "x"].map(|text| repeats.refused(&ada, text)),
            [1, 2, 1, 1, 2]
        );
        repeats.passed(&bob);
        assert_eq!(repeats.refused(&ada, "x"), 3);
        repeats.passed(&ada);
        assert_eq!(repeats.refused(&ada, "x"), 1);
        assert_eq!(repeats.refused(&bob, "x"), 1);
        assert_eq!((0..300).map(|_| repeats.refused(&bob, "x")).last(), Some(255));
    }
}
