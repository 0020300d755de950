//! Runs a DFA table: one look-up for each code point.

use super::program::{Alphabet, EDGE, FOUND, HAS_RUNS, cost};
use crate::Limit;
use crate::limits::Meter;

/// Runs are found a block at a time, so not in a shorter text.
#[cfg(has_blocks)]
const LONG: usize = 64;

/// A table whose cells take `WIDTH` bytes. With a `WIDTH` of zero they take `width`, so that a
/// device has one search for both kinds.
pub(super) struct TransitionTable<'a, const WIDTH: usize> {
    pub states: usize,
    pub start: usize,
    width: usize,
    cells: &'a [u8],
    #[cfg(has_blocks)]
    has_runs: bool,
    /// Those of its `ShortTable`, which read ASCII faster.
    #[cfg(has_blocks)]
    pub columns: Option<&'a [[u8; 16]; 128]>,
}

#[cfg(feature = "device")]
impl TransitionTable<'_, 0> {
    #[inline(always)]
    pub fn with_width(self, width: usize) -> Self {
        Self { width, ..self }
    }
}

impl<'a, const WIDTH: usize> TransitionTable<'a, WIDTH> {
    #[inline]
    pub fn read(body: &'a [u8]) -> Result<Self, Limit> {
        let (&[s0, s1, t0, t1], cells) = body.split_first_chunk().ok_or(Limit::Image)?;
        let start = u16::from_le_bytes([t0, t1]);
        Ok(Self {
            states: u16::from_le_bytes([s0, s1]).into(),
            // A device's own programs have no runs.
            start: if WIDTH == 0 { start } else { start & !HAS_RUNS }.into(),
            width: WIDTH,
            cells,
            #[cfg(has_blocks)]
            has_runs: start & HAS_RUNS != 0,
            #[cfg(has_blocks)]
            columns: None,
        })
    }

    #[cfg(has_blocks)]
    #[inline(always)]
    pub fn runs(&self) -> Option<&'a [super::program::Run]> {
        let Some((&count, rest)) = self.cells.split_last().filter(|_| self.has_runs) else {
            return Some(&[]);
        };
        let start =
            rest.len().checked_sub(usize::from(count) * size_of::<super::program::Run>())?;
        bytemuck::try_cast_slice(rest.get(start..)?).ok()
    }

    #[inline(always)]
    pub fn cell(&self, state: usize, class: usize) -> Result<usize, Limit> {
        let width = if WIDTH == 0 { self.width } else { WIDTH };
        let at = (class * self.states + state) * width;
        let byte = |at| self.cells.get(at).map(|&byte: &u8| usize::from(byte)).ok_or(Limit::Image);
        Ok(if width == 1 { 0 } else { byte(at + 1)? << 8 } | byte(at)?)
    }

    /// Pays afterwards, for the bytes read, so that an early answer is cheap. The budget is
    /// overdrawn by one scan at most.
    #[cfg_attr(feature = "fast", inline(always))]
    #[cfg_attr(not(feature = "fast"), inline)]
    pub fn search(
        &self,
        alphabet: &Alphabet,
        text: &[u8],
        budget: &mut impl Meter,
    ) -> Result<bool, Limit> {
        let (mut state, mut rest, mut steps) = (self.start, text, 0);
        #[cfg(has_blocks)]
        if text.len() >= LONG && (self.has_runs || self.columns.is_some()) {
            (state, rest) = self.read_by_runs(alphabet, text, &mut steps)?;
        }
        // Both ends of a search lead to themselves, so four bytes need only one look at the state.
        #[cfg(feature = "fast")]
        while state > FOUND
            && let Some((four, after)) = rest.split_first_chunk::<4>()
            && u32::from_le_bytes(*four) & 0x8080_8080 == 0
        {
            for byte in four {
                state = self.cell(
                    state,
                    alphabet.ascii.get(usize::from(byte & 0x7F)).map_or(0, |&class| class.into()),
                )?;
            }
            rest = after;
        }
        while state > FOUND {
            let is_end = rest.is_empty();
            let class = if is_end { EDGE } else { alphabet.take(&mut rest, &mut steps) };
            state = self.cell(state, class)?;
            if is_end {
                break;
            }
        }
        let read = text.len().wrapping_sub(rest.len()) as u64;
        budget.spend(steps.wrapping_add(cost::TABLE.wrapping_mul(read)))?;
        Ok(state == FOUND)
    }
}
