//! What the engines that need scratch share: a program's operations, and the text read as classes.

use super::program::{Alphabet, EDGE, section};
use super::utf8;
use crate::Limit;

/// Takes `words` words off the front of `free`.
pub(super) fn lend<'a>(free: &mut &'a mut [u32], words: usize) -> Result<&'a mut [u32], Limit> {
    free.split_off_mut(..words).ok_or(Limit::Workspace)
}

/// A word of scratch whose index comes from the program.
#[inline]
pub(super) fn word(words: &mut [u32], index: usize) -> Result<&mut u32, Limit> {
    words.get_mut(index).ok_or(Limit::Image)
}

/// The text, read as classes.
pub(super) struct ClassText<'a> {
    pub bytes: &'a [u8],
    pub alphabet: &'a Alphabet<'a>,
}

impl ClassText<'_> {
    pub fn bitmap_words(&self) -> usize {
        self.bytes.len() / 32 + 1
    }

    pub fn start(&self, backward: bool) -> usize {
        if backward { self.bytes.len() } else { 0 }
    }

    /// The class next to offset `at`, and the offset beyond it.
    #[inline]
    pub fn read(&self, at: usize, backward: bool, steps: &mut u64) -> (usize, usize) {
        let Some(byte) = self.bytes.get(at.wrapping_sub(backward.into())) else {
            return (EDGE, at);
        };
        match self.alphabet.ascii.get(usize::from(*byte)) {
            Some(class) => ((*class).into(), if backward { at.wrapping_sub(1) } else { at + 1 }),
            None => self.read_past_ascii(at, backward, steps).unwrap_or((EDGE, at)),
        }
    }

    #[inline(never)]
    fn read_past_ascii(
        &self,
        at: usize,
        backward: bool,
        steps: &mut u64,
    ) -> Option<(usize, usize)> {
        let (before, after) = self.bytes.split_at_checked(at)?;
        let (point, beyond) = if backward {
            utf8::last(before).map(|(point, rest)| (point, rest.len()))?
        } else {
            utf8::first(after).map(|(point, rest)| (point, self.bytes.len() - rest.len()))?
        };
        Some((self.alphabet.search(point, steps), beyond))
    }
}

#[derive(Clone, Copy)]
pub(super) struct PatternOp {
    pub code: u8,
    pub flags: u8,
    pub next: usize,
    pub a: usize,
    pub b: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Count {
    pub min: u32,
    pub max: u32,
    pub cell: usize,
}

pub(super) struct Automaton<'a> {
    pub start: usize,
    /// Whether a match can only begin where the reading does.
    pub anchored: bool,
    pub cells: usize,
    pub ops: &'a [[u8; 8]],
    set_bytes: usize,
    sets: &'a [u8],
    counts: &'a [[[u8; 4]; 3]],
}

impl<'a> Automaton<'a> {
    pub fn read(body: &'a [u8]) -> Option<Self> {
        let (&[s0, s1, anchored, b0, b1, c0, c1, c2, c3], rest) = body.split_first_chunk()?;
        let (sets, rest) = section(rest)?;
        let (counts, ops) = section(rest)?;
        Some(Self {
            start: u16::from_le_bytes([s0, s1]).into(),
            anchored: anchored != 0,
            cells: u32::from_le_bytes([c0, c1, c2, c3]) as usize,
            ops: ops.as_chunks().0,
            set_bytes: u16::from_le_bytes([b0, b1]).into(),
            sets,
            counts: counts.as_chunks().0.as_chunks().0,
        })
    }

    #[inline]
    pub fn op(&self, index: usize) -> Result<PatternOp, Limit> {
        let bits = u64::from_le_bytes(*self.ops.get(index).ok_or(Limit::Image)?);
        let [next, a, b] = [16, 32, 48].map(|shift| usize::from((bits >> shift) as u16));
        Ok(PatternOp { code: bits as u8, flags: (bits >> 8) as u8, next, a, b })
    }

    #[inline]
    pub fn count(&self, op: PatternOp) -> Result<Count, Limit> {
        let [min, max, cell] = self.counts.get(op.b).ok_or(Limit::Image)?.map(u32::from_le_bytes);
        Ok(Count { min, max, cell: cell as usize })
    }

    /// Whether the set of `op` holds `class`.
    #[inline]
    pub fn holds(&self, op: PatternOp, class: usize) -> Result<bool, Limit> {
        let byte = self.sets.get(op.a * self.set_bytes + class / 8).ok_or(Limit::Image)?;
        Ok(byte >> (class % 8) & 1 != 0)
    }

    #[inline]
    pub fn peek(&self, op: PatternOp, before: usize, after: usize) -> Result<bool, Limit> {
        let case = u8::from(self.holds(op, before)?) << 1 | u8::from(self.holds(op, after)?);
        Ok(op.flags >> case & 1 != 0)
    }
}
