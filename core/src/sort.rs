//! A bottom-up merge sort of hashed entries: `n log n` on any input, and no recursion.

use core::cmp::Ordering;

use crate::{Budget, Limit, steps};

/// A hash, and the token that it stands for.
pub(crate) type HashedToken = [u32; 2];

/// Scratch words needed for each entry.
pub(crate) const WORDS_PER_ENTRY: usize = 4;

/// Splits `scratch` into `count` entries and as many to merge into.
pub(crate) fn halves(
    scratch: &mut [u32],
    count: usize,
) -> Result<(&mut [HashedToken], &mut [HashedToken]), Limit> {
    let (entries, _) = scratch.as_chunks_mut::<2>();
    let (entries, rest) = entries.split_at_mut_checked(count).ok_or(Limit::Workspace)?;
    Ok((entries, rest.get_mut(..count).ok_or(Limit::Workspace)?))
}

/// The outcome of [`sort_distinct`].
pub(crate) enum Sorted<'a> {
    Distinct(&'a [HashedToken]),
    /// The later of two equal tokens.
    Equal(u32),
}

/// Sorts by hash, then by `tie`, and stops at the first equal pair. Any sort must compare the
/// entries that end up as neighbours, so no pair is missed.
pub(crate) fn sort_distinct<'a>(
    (mut from, mut to): (&'a mut [HashedToken], &'a mut [HashedToken]),
    budget: &mut Budget,
    mut tie: impl FnMut(u32, u32, &mut Budget) -> Result<Ordering, Limit>,
) -> Result<Sorted<'a>, Limit> {
    let count = from.len();
    let mut width = 1;
    while width < count {
        budget.spend(steps::SORT_MOVE * count as u64)?;
        let mut start = 0;
        while start < count {
            let (middle, end) = ((start + width).min(count), (start + 2 * width).min(count));
            let left = from.get(start..middle).unwrap_or_default();
            let right = from.get(middle..end).unwrap_or_default();
            let (mut in_left, mut in_right) = (0, 0);
            for slot in to.get_mut(start..end).unwrap_or_default() {
                let take_left;
                (*slot, take_left) = match (left.get(in_left), right.get(in_right)) {
                    (Some(&a), Some(&b)) => {
                        let mut less = a[0] < b[0];
                        if a[0] == b[0] {
                            match tie(a[1], b[1], budget)? {
                                Ordering::Equal => return Ok(Sorted::Equal(b[1])),
                                order => less = order.is_lt(),
                            }
                        }
                        (core::hint::select_unpredictable(less, a, b), less)
                    }
                    (Some(&a), None) => (a, true),
                    (None, Some(&b)) => (b, false),
                    (None, None) => break,
                };
                in_left += usize::from(take_left);
                in_right += usize::from(!take_left);
            }
            start = end;
        }
        (from, to) = (to, from);
        width *= 2;
    }
    Ok(Sorted::Distinct(from))
}

/// Folds `word` into `hash`. Collisions cost comparisons, never correctness.
#[inline]
pub(crate) fn mix(hash: u32, word: u32) -> u32 {
    (hash ^ word).wrapping_mul(0x9E37_79B1).rotate_left(15)
}

/// A hash of `bytes`, the same on every target.
#[inline]
pub(crate) fn hash_bytes(bytes: &[u8]) -> u32 {
    let (words, tail) = bytes.as_chunks::<4>();
    let last = tail.iter().fold(0, |word, &byte| word << 8 | u32::from(byte));
    let hash = words.iter().fold(mix(1, bytes.len() as u32), |h, &w| mix(h, u32::from_le_bytes(w)));
    mix(mix(hash, last), 0)
}
