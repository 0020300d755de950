//! Finds a key or an allowed string by two words, without a loop over a short one.

use super::Image;
use super::layout::Ref;
use super::plan::{KeyEntry, KeyTable};
use crate::json::lex::same_short_bytes;
use crate::json::scan::chunk_at;

/// What stands for a text in a [`KeyTable`]. Up to 16 bytes, it is the text itself.
#[derive(Clone, Copy)]
pub struct KeyDigest {
    /// The first eight bytes, padded with zeros.
    pub head: u64,
    /// The next eight, padded with zeros; for a longer text, a hash of all after `head`.
    pub tail: u64,
    length: usize,
}

/// The longest text that is hashed without a loop.
const SHORT: usize = 48;

/// For each length, the bits of the two words that a text so long fills.
#[allow(clippy::indexing_slicing, reason = "evaluated at compile time")]
static FILLED: [[u64; 2]; 16] = {
    let (mut masks, mut length) = ([[0; 2]; 16], 0);
    while length < 16 {
        let mask = (1_u128 << (8 * length)) - 1;
        masks[length] = [mask as u64, (mask >> 64) as u64];
        length += 1;
    }
    masks
};

/// Both halves of a product, so that every bit of each factor counts.
#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// The constants are not UTF-8, so neither factor is zero for words of a text.
#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    fold(a ^ 0xC1F6_5A93_E8D7_F9BB, b ^ 0xFD8C_B4E1_C0A7_D3F5)
}

/// The tail of a text of over 16 bytes, whose `last` word is given. With the head, its words cover the text.
#[inline(never)]
fn long_tail(text: &[u8], last: u64) -> u64 {
    if text.len() <= SHORT {
        let word = |at| chunk_at(text, at).map_or(0, |&bytes| u64::from_le_bytes(bytes));
        let (middle, end) = (text.len() / 2, text.len());
        let first = mix(word(8), word(middle.wrapping_sub(8)));
        let second = mix(word(middle), word(end.wrapping_sub(16)));
        return first.wrapping_add(second.rotate_left(23)) ^ last;
    }
    let words = text.get(8..text.len() - 1).unwrap_or_default().as_chunks().0;
    words.iter().fold(last, |sum, &word| {
        fold(sum, 0x9E37_79B9_7F4A_7C15).wrapping_add(u64::from_le_bytes(word))
    })
}

/// For a text of over 16 bytes.
#[inline(never)]
fn is_long_name(image: Image<'_>, entry: &KeyEntry, text: &[u8]) -> bool {
    image.blob(entry.name).is_ok_and(|name| same_short_bytes(name, text) || name == text)
}

impl KeyDigest {
    /// The digest of `text`.
    #[inline(always)]
    pub fn new(text: &[u8]) -> Self {
        let length = text.len();
        let (head, tail) = if let (Some(head), Some(last)) = (text.first_chunk(), text.last_chunk())
        {
            let last = u64::from_le_bytes(*last);
            let tail = if length <= 16 {
                last.unbounded_shr(8 * (16 - length) as u32)
            } else {
                long_tail(text, last)
            };
            (u64::from_le_bytes(*head), tail)
        } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
            let word = |half: &[u8; 4]| u64::from(u32::from_le_bytes(*half));
            (word(first) | word(last) << (8 * (length - 4)), 0)
        } else {
            let byte = |at: usize| text.get(at).map_or(0, |&byte| u64::from(byte) << (8 * at));
            (byte(0) | byte(1) | byte(2), 0)
        };
        Self { head, tail, length }
    }

    /// The digest of the first `length` bytes of `block`, which are fewer than all, with no branch.
    #[inline(always)]
    pub(crate) fn of_prefix(block: &[u8; 16], length: usize) -> Self {
        let ([head, tail], words) =
            (FILLED.get(length).copied().unwrap_or_default(), u128::from_le_bytes(*block));
        Self { head: words as u64 & head, tail: (words >> 64) as u64 & tail, length }
    }

    /// The digest of the entry's name.
    #[inline(always)]
    pub(crate) fn of_entry(entry: &KeyEntry) -> Self {
        Self { head: entry.head.get(), tail: entry.tail.get(), length: entry.length.get() as usize }
    }

    /// A hash whose top bits choose the slot.
    #[inline(always)]
    pub fn slot_hash(self, multiplier: u64) -> u64 {
        self.head.wrapping_add(self.tail.rotate_left(29)).wrapping_mul(multiplier)
    }

    /// A hash that different texts are most unlikely to share.
    #[inline(always)]
    pub(crate) fn hash(self) -> u64 {
        mix(self.head, self.tail) ^ self.length as u64
    }

    /// Whether `text`, of which this is the digest, is the entry's name. A text of up to 16 bytes
    /// is not read.
    #[inline(always)]
    pub(crate) fn names(self, image: Image<'_>, entry: &KeyEntry, text: &[u8]) -> bool {
        self.is_of(entry) && (self.length <= 16 || is_long_name(image, entry, text))
    }

    #[inline(always)]
    fn is_of(self, entry: &KeyEntry) -> bool {
        entry.head.get() == self.head
            && entry.tail.get() == self.tail
            && entry.length.get() as usize == self.length
    }

    #[inline(always)]
    fn first_slot(self, table: &KeyTable) -> u32 {
        let home = (self.slot_hash(table.multiplier.get()) >> (table.shift & 63)) as u32;
        table.slots.get().wrapping_add(home.wrapping_mul(4))
    }

    /// The entry of `text`, as [`names`](Self::names) compares them.
    #[inline(always)]
    pub(crate) fn find<'a>(
        self,
        image: Image<'a>,
        table: &KeyTable,
        text: &[u8],
    ) -> Option<&'a KeyEntry> {
        let mut slot = self.first_slot(table);
        for _ in 0..MOST_PROBES {
            let entry = entry_in(image, slot)?;
            if self.names(image, entry, text) {
                return Some(entry);
            }
            core::hint::cold_path();
            slot = slot.wrapping_add(4);
        }
        None
    }
}

/// The compiler leaves no entry further than this from its slot.
pub const MOST_PROBES: usize = 16;

/// The entry of `text`.
#[inline(always)]
pub(crate) fn find<'a>(image: Image<'a>, table: &KeyTable, text: &[u8]) -> Option<&'a KeyEntry> {
    KeyDigest::new(text).find(image, table, text)
}

#[inline(always)]
fn entry_in(image: Image<'_>, slot: u32) -> Option<&KeyEntry> {
    image.optional_record(*image.record(Ref::new(slot)).ok()?)
}

#[cfg(test)]
#[test]
fn texts_that_differ_in_two_digits_have_different_hashes() {
    for length in [17, 24, 33, 40, SHORT, SHORT + 8] {
        for (first, second) in (0..length).flat_map(|at| (0..at).map(move |before| (before, at))) {
            let hash = |number: u8| {
                let mut text = vec![b'k'; length];
                (text[first], text[second]) = (b'0' + number / 10, b'0' + number % 10);
                KeyDigest::new(&text).hash()
            };
            let hashes = std::collections::BTreeSet::from_iter((0..100).map(hash));
            assert_eq!(hashes.len(), 100, "{length} {first} {second}");
        }
    }
}
