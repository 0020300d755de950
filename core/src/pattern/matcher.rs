//! The passes that need scratch, and what their engines share.
//!
//! The scratch starts with one bitmap for each marking pass so far, a bit for each byte offset.
//! The rest belongs to the pass that is running.

use super::program::{Alphabet, EDGE, cost, engine, role, section};
use super::table::Table;
use super::{Pass, backtrack, threads, utf8};
use crate::{Budget, Limit};

/// Runs one pass. `marked` counts the words of scratch that hold bitmaps.
#[inline(never)]
pub(super) fn run(
    pass: &Pass,
    alphabet: &Alphabet,
    text: &[u8],
    scratch: &mut [u32],
    marked: &mut usize,
    budget: &mut Budget,
) -> Result<bool, Limit> {
    // Positions are stored in words, with room to add one.
    if text.len() > i32::MAX as usize {
        return Err(Limit::Bytes);
    }
    let text = Text { bytes: text, alphabet };
    let mut free = scratch;
    let looks = lend(&mut free, *marked)?;
    let mut marks = None;
    if pass.role > role::FORBID {
        let words = lend(&mut free, text.bitmap_words())?;
        budget.spend(words.len() as u64)?;
        words.fill(0);
        *marked += words.len();
        marks = Some(words);
    }
    let backward = pass.role == role::MARK_STARTS;
    match (pass.engine, marks) {
        (engine::NARROW_TABLE, Some(marks)) => mark::<1>(pass.body, &text, backward, marks, budget),
        (engine::WIDE_TABLE, Some(marks)) => mark::<2>(pass.body, &text, backward, marks, budget),
        (engine::THREADS, marks) => {
            threads::run(pass.body, &text, backward, looks, marks, free, budget)
        }
        (engine::BACKTRACK, None) => backtrack::search(pass.body, &text, free, budget),
        _ => Err(Limit::Image),
    }
}

fn mark<const WIDTH: usize>(
    body: &[u8],
    text: &Text,
    backward: bool,
    marks: &mut [u32],
    budget: &mut Budget,
) -> Result<bool, Limit> {
    let table = Table::<WIDTH>::read(body)?;
    let (mut state, mut at) = (table.start, text.start(backward));
    loop {
        let mut steps = cost::MARK;
        let (class, beyond) = text.read(at, backward, &mut steps);
        budget.spend(steps)?;
        let cell = table.cell(state, class)?;
        *word(marks, at / 32)? |= (cell as u32 & 1) << (at % 32);
        if class == EDGE {
            return Ok(true);
        }
        (state, at) = (cell >> 1, beyond);
    }
}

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
pub(super) struct Text<'a> {
    pub bytes: &'a [u8],
    alphabet: &'a Alphabet<'a>,
}

impl Text<'_> {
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
pub(super) struct Op {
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

pub(super) struct Machine<'a> {
    pub start: usize,
    /// Whether a match can only begin where the reading does.
    pub anchored: bool,
    pub cells: usize,
    pub ops: &'a [[u8; 8]],
    set_bytes: usize,
    sets: &'a [u8],
    counts: &'a [[[u8; 4]; 3]],
}

impl<'a> Machine<'a> {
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
    pub fn op(&self, index: usize) -> Result<Op, Limit> {
        let bits = u64::from_le_bytes(*self.ops.get(index).ok_or(Limit::Image)?);
        let [next, a, b] = [16, 32, 48].map(|shift| usize::from((bits >> shift) as u16));
        Ok(Op { code: bits as u8, flags: (bits >> 8) as u8, next, a, b })
    }

    #[inline]
    pub fn count(&self, op: Op) -> Result<Count, Limit> {
        let [min, max, cell] = self.counts.get(op.b).ok_or(Limit::Image)?.map(u32::from_le_bytes);
        Ok(Count { min, max, cell: cell as usize })
    }

    /// Whether the set of `op` holds `class`.
    #[inline]
    pub fn holds(&self, op: Op, class: usize) -> Result<bool, Limit> {
        let byte = self.sets.get(op.a * self.set_bytes + class / 8).ok_or(Limit::Image)?;
        Ok(byte >> (class % 8) & 1 != 0)
    }

    #[inline]
    pub fn peek(&self, op: Op, before: usize, after: usize) -> Result<bool, Limit> {
        let case = u8::from(self.holds(op, before)?) << 1 | u8::from(self.holds(op, after)?);
        Ok(op.flags >> case & 1 != 0)
    }
}
