//! Makes sure that keys, and the items under `uniqueItems`, differ.
//!
//! Equal values have equal hashes, so different hashes are proof. Two equal hashes prove nothing,
//! and leave the matter to the parser or the evaluator.

use core::ops::Range;

use super::{Scratch, number};
use crate::image::keys::KeyDigest;
use crate::json::lex;
use crate::json::scan::StopBytes;

/// The hashes, and the bytes of a decoded string, that fit on the stack.
const NEAR_HASHES: usize = if cfg!(target_os = "none") { 32 } else { 256 };
const NEAR_BYTES: usize = if cfg!(target_os = "none") { 64 } else { 1024 };

pub(super) type NearHashes = heapless::Vec<u64, NEAR_HASHES>;

/// A stack of hashes, on which each open container has a run. Its older part lies in lent scratch,
/// and what is free there serves for decoding strings.
pub(super) struct Hashes<'s> {
    /// Held apart, or the compiler would zero it along with the other fields.
    near: &'s mut NearHashes,
    /// How many lie in scratch.
    far: usize,
    scratch: &'s mut dyn Scratch,
    /// The most that the call has.
    bytes: usize,
    values: usize,
}

impl<'s> Hashes<'s> {
    /// For a call of at most so many bytes and values.
    #[inline(always)]
    pub(super) fn new(
        near: &'s mut NearHashes,
        scratch: &'s mut dyn Scratch,
        bytes: usize,
        values: usize,
    ) -> Self {
        Self { near, far: 0, scratch, bytes, values }
    }

    /// The words of scratch that are enough for the call. A hash takes two, and two more in the table
    /// that finds its equal.
    fn words(&self) -> usize {
        self.bytes.div_ceil(4).saturating_add(self.values.min(self.bytes / 2).saturating_mul(4))
    }

    /// `None` if there is no room.
    #[inline(always)]
    pub(super) fn push(&mut self, hash: u64) -> Option<()> {
        if self.near.is_full() {
            self.move_to_scratch()?;
        }
        self.near.push(hash).ok()
    }

    #[cold]
    fn move_to_scratch(&mut self) -> Option<()> {
        let room = self.scratch.lend(self.words()).get_mut(2 * self.far..)?;
        let room = room.as_chunks_mut::<2>().0.get_mut(..self.near.len())?;
        for (slot, &hash) in room.iter_mut().zip(&*self.near) {
            *slot = [hash as u32, (hash >> 32) as u32];
        }
        self.far += self.near.len();
        self.near.clear();
        Some(())
    }

    /// Takes off the last `count`, and says whether they are sure to differ.
    #[inline(always)]
    pub(super) fn pop_distinct(&mut self, count: usize) -> bool {
        let start = self.near.len().wrapping_sub(count);
        let is_distinct = match self.near.get(start..) {
            Some([_]) => true,
            Some(run) if run.len() <= 12 => are_plainly_distinct(run) || differ(run),
            Some(run) => differ(run),
            None => return self.pop_far(start.wrapping_add(self.far)),
        };
        self.near.truncate(start);
        is_distinct
    }

    #[cold]
    fn pop_far(&mut self, first: usize) -> bool {
        let is_distinct = self.move_to_scratch().and_then(|()| self.far_differ(first)).is_some();
        self.near.clear();
        self.far = first;
        is_distinct
    }

    /// Enters the hashes from `first` on in a table with open addressing. Input that is made to
    /// crowd it runs out of probes.
    fn far_differ(&mut self, first: usize) -> Option<()> {
        let (hashes, free) = self.scratch.lend(self.words()).split_at_mut_checked(2 * self.far)?;
        let run = hashes.as_chunks::<2>().0.get(first..)?;
        let size = free.len().min(6 * run.len());
        let table = free.get_mut(..size).filter(|_| size > run.len())?;
        table.fill(0);
        let mut probes = 4 * run.len() + 64;
        for (position, hash) in (1..).zip(run) {
            let mut slot = ((u64::from(hash[1]) * size as u64) >> 32) as usize;
            while let Some(earlier) = table.get(slot)?.checked_sub(1) {
                probes =
                    probes.checked_sub(1).filter(|_| run.get(earlier as usize) != Some(hash))?;
                slot = if slot + 1 < size { slot + 1 } else { 0 };
            }
            *table.get_mut(slot)? = position;
        }
        Some(())
    }

    /// Gives `read` the decoded form of a string's escaped `content`, if there is room for it.
    #[inline]
    pub(super) fn decoded<T>(
        &mut self,
        content: &[u8],
        read: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        let mut near = heapless::Vec::<u8, NEAR_BYTES>::new();
        let room = if near.extend_from_slice(content).is_ok() {
            &mut near[..]
        } else {
            let free = self.scratch.lend(self.words()).get_mut(2 * self.far..)?;
            let room = bytemuck::try_cast_slice_mut(free).ok()?.get_mut(..content.len())?;
            crate::sink::copy(room, content);
            room
        };
        let length = lex::unescape(room);
        Some(read(room.get(..length)?))
    }

    /// The hash of the well-formed value that lies at `place` in `text`.
    pub(super) fn of_value(&mut self, text: &[u8], place: Range<usize>) -> Option<u64> {
        let (mut hash, mut at) = (ValueHash::default(), place.start);
        while let Some(&byte) = text.get(at).filter(|_| at < place.end) {
            at += 1;
            match byte {
                b'"' => {
                    let end = lex::string(text, at).ok()?;
                    let content = text.get(at..end.quote)?;
                    let string = if end.is_escaped() {
                        self.decoded(content, of_string)?
                    } else {
                        of_string(content)
                    };
                    at = end.quote + 1;
                    if lex::skip_space(text, &mut at) == b':' {
                        hash.key(string)
                    } else {
                        hash.scalar(string)
                    }
                }
                b'-' | b'0'..=b'9' => {
                    let (end, is_plain) = lex::number(text, at - 1).ok()?;
                    let spelling = text.get(at - 1..end)?;
                    hash.scalar(if is_plain && byte != b'-' {
                        !of_string(spelling)
                    } else {
                        of_number(spelling)?
                    });
                    at = end;
                }
                b't' | b'f' | b'n' => {
                    hash.scalar(byte.into());
                    at += 3;
                }
                b'[' | b'{' => hash.open(byte),
                b']' | b'}' => hash.close(),
                b'\n' => at = StopBytes::NotSpace.find(text, at),
                _ => {}
            }
        }
        Some(hash.sum)
    }
}

/// Whether each of a few hashes sets a bit that none before it has, in one of two words.
#[inline(never)]
fn are_plainly_distinct(run: &[u64]) -> bool {
    let (mut low, mut high) = (0_u64, 0_u64);
    run.iter().all(|&hash| {
        let before = (low, high);
        (low, high) = (low | 1 << (hash & 63), high | 1 << (hash >> 58));
        (low ^ before.0) | (high ^ before.1) != 0
    })
}

/// Whether the hashes differ. A filter spares most of them a search.
#[inline(never)]
fn differ(run: &[u64]) -> bool {
    const WORDS: usize = NEAR_HASHES / 4;
    let mut filter = [0_u64; WORDS];
    run.iter().enumerate().all(|(position, hash)| {
        let (word, bit) = (filter.get_mut((hash >> 32) as usize % WORDS), 1 << (hash >> 58));
        let is_new = word.is_some_and(|word| core::mem::replace(word, *word | bit) & bit == 0);
        is_new || !run.iter().take(position).any(|earlier| earlier == hash)
    })
}

#[inline(always)]
pub(super) fn of_string(text: &[u8]) -> u64 {
    KeyDigest::new(text).hash()
}

#[inline]
pub(super) fn of_number(spelling: &[u8]) -> Option<u64> {
    match number::canonical(spelling) {
        Some(canonical) => Some(!of_string(canonical)),
        None => of_number_with_exponent(spelling),
    }
}

#[inline(never)]
fn of_number_with_exponent(spelling: &[u8]) -> Option<u64> {
    let mut written_out = heapless::Vec::new();
    number::write_out(spelling, &mut written_out).map(|()| !of_string(&written_out))
}

/// Containers inside more than so many others are told apart only by what they hold.
const HASHED_LEVELS: usize = 6;

/// A hash of a value that the order of its members does not change: the sum of its scalars and
/// brackets, each mixed with its container and its key, or with the item just before it.
#[derive(Default)]
pub(super) struct ValueHash {
    pub(super) sum: u64,
    place: u64,
    /// What `place` was just inside each open container.
    open: [u64; HASHED_LEVELS],
    depth: usize,
}

impl ValueHash {
    /// For a value that is one scalar.
    #[inline]
    pub(super) fn of_scalar(hash: u64) -> u64 {
        let mixed = hash.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        mixed ^ mixed >> 32
    }

    #[inline]
    fn innermost(&self) -> u64 {
        self.open.get(self.depth.wrapping_sub(1)).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn key(&mut self, hash: u64) {
        self.place = self.innermost() ^ hash.rotate_left(21);
    }

    #[inline]
    pub(super) fn scalar(&mut self, hash: u64) {
        self.place = Self::of_scalar(self.place ^ hash);
        self.sum = self.sum.wrapping_add(self.place);
    }

    #[inline]
    pub(super) fn open(&mut self, bracket: u8) {
        self.scalar(bracket.into());
        if let Some(level) = self.open.get_mut(self.depth) {
            *level = self.place;
        }
        self.depth = self.depth.wrapping_add(1);
    }

    /// What came last in an object depends on the order sent, so it is forgotten.
    #[inline]
    pub(super) fn close(&mut self) {
        self.place = self.innermost().rotate_left(7);
        self.depth = self.depth.wrapping_sub(1);
    }
}
