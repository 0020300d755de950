//! Runs a DFA table: one look-up for each code point.

use super::program::{Alphabet, EDGE, FOUND, cost};
use crate::{Budget, Limit};

/// For a shorter text, working out the bytes of a run costs more than reading them.
#[cfg(has_blocks)]
pub(super) const LONG: usize = 160;

/// A table whose cells take `WIDTH` bytes.
pub(super) struct Table<'a, const WIDTH: usize> {
    pub states: usize,
    pub start: usize,
    cells: &'a [[u8; WIDTH]],
}

impl<'a, const WIDTH: usize> Table<'a, WIDTH> {
    #[inline]
    pub fn read(body: &'a [u8]) -> Result<Self, Limit> {
        let (&[s0, s1, t0, t1], cells) = body.split_first_chunk().ok_or(Limit::Image)?;
        Ok(Self {
            states: u16::from_le_bytes([s0, s1]).into(),
            start: u16::from_le_bytes([t0, t1]).into(),
            cells: cells.as_chunks().0,
        })
    }

    #[inline]
    pub fn cell(&self, state: usize, class: usize) -> Result<usize, Limit> {
        let cell = self.cells.get(class * self.states + state).ok_or(Limit::Image)?;
        Ok(cell.iter().rev().fold(0, |value, byte| value << 8 | usize::from(*byte)))
    }

    /// Pays afterwards, for the bytes read, so that an early answer is cheap. The budget is
    /// overdrawn by one scan at most.
    #[cfg_attr(feature = "fast", inline(always))]
    #[cfg_attr(not(feature = "fast"), inline)]
    pub fn search(
        &self,
        alphabet: &Alphabet,
        text: &[u8],
        budget: &mut Budget,
    ) -> Result<bool, Limit> {
        let (mut state, mut rest, mut steps) = (self.start, text, 0);
        #[cfg(has_blocks)]
        if text.len() >= LONG {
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
            if rest.is_empty() {
                state = self.cell(state, EDGE)?;
                break;
            }
            state = self.cell(state, alphabet.take(&mut rest, &mut steps))?;
        }
        let read = text.len().wrapping_sub(rest.len()) as u64;
        budget.spend(steps.wrapping_add(cost::TABLE.wrapping_mul(read)))?;
        Ok(state == FOUND)
    }
}
