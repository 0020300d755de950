//! Finds a key or an allowed string by its first and last eight bytes, without a loop over it.

use super::Image;
use super::layout::{KeyEntry, KeyTable, Ref};

/// What stands for a text in a [`KeyTable`]. Up to 16 bytes, it is the text itself.
#[derive(Clone, Copy)]
pub struct KeyDigest {
    /// The first eight bytes, padded with zeros.
    pub head: u64,
    /// The last eight bytes; for a shorter text, the same as `head`.
    pub tail: u64,
    length: usize,
}

impl KeyDigest {
    /// The words of `text[start..end]`. Loads may run past `end`, and are masked.
    #[inline(always)]
    pub fn new(text: &[u8], start: usize, end: usize) -> Self {
        let length = end - start;
        let load =
            |at: usize| text.get(at..)?.first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
        let mask = u64::MAX.unbounded_shr(64 - 8 * length.min(8) as u32);
        if let (Some(head), Some(tail)) = (load(start), load(start + length.saturating_sub(8))) {
            return Self { head: head & mask, tail: tail & mask, length };
        }
        let short = text.get(start..end).unwrap_or_default();
        let head = short.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        Self { head, tail: head, length }
    }

    /// A hash whose top bits choose the slot.
    #[inline(always)]
    pub fn hash(self, multiplier: u64) -> u64 {
        (self.head.wrapping_add(self.tail.rotate_left(29)) ^ self.length as u64)
            .wrapping_mul(multiplier)
    }
}

/// The compiler leaves no entry further than this from its slot.
pub const MOST_PROBES: usize = 8;

/// The entry of `text[start..end]`.
#[inline(always)]
pub(crate) fn find<'a>(
    image: Image<'a>,
    table: &KeyTable,
    text: &[u8],
    start: usize,
    end: usize,
) -> Option<&'a KeyEntry> {
    let words = KeyDigest::new(text, start, end);
    let mut slot = (words.hash(table.multiplier.get()) >> (table.shift & 63)) as u32;
    for _ in 0..MOST_PROBES {
        let at = *image
            .record::<Ref>(Ref::new(table.slots.get().wrapping_add(slot.wrapping_mul(4))))
            .ok()?;
        if !at.is_some() {
            return None;
        }
        let entry: &KeyEntry = image.record(at).ok()?;
        if is_entry(image, entry, words, text, start) {
            return Some(entry);
        }
        slot = slot.wrapping_add(1);
    }
    None
}

/// Whether the text at `start`, of which `words` were made, is the entry's.
#[inline(always)]
pub(crate) fn is_entry(
    image: Image<'_>,
    entry: &KeyEntry,
    words: KeyDigest,
    text: &[u8],
    start: usize,
) -> bool {
    let difference = (entry.head.get() ^ words.head)
        | (entry.tail.get() ^ words.tail)
        | (u64::from(entry.length.get()) ^ words.length as u64);
    difference == 0
        && (words.length <= 16
            || image.blob(entry.name).ok() == text.get(start..start + words.length))
}
