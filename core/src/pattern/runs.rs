//! Takes a table over a long run of like bytes at once.
//!
//! Reading one class again and again, a table goes round a cycle of states: one for `[a-z]*`, four
//! for base64 in groups. Any byte that moves each of those states the same way keeps to the cycle,
//! so the state after a run of such bytes follows from its length alone.

use super::program::{Alphabet, CLASS_BITS, FOUND};
use super::table::{LONG, TransitionTable};
use crate::Limit;
use crate::json::blocks;

const LONGEST_CYCLE: usize = 8;
/// A run that repays several tries.
const LONG_RUN: usize = 640;
/// With more ranges than this above ASCII, a run ends at the first such character.
const MOST_RANGES: usize = 16;

impl<const WIDTH: usize> TransitionTable<'_, WIDTH> {
    /// Reads all but the end of a long `text`, and gives the state and what is left.
    #[inline(never)]
    pub(super) fn read_by_runs<'t>(
        &self,
        alphabet: &Alphabet,
        mut text: &'t [u8],
        steps: &mut u64,
    ) -> Result<(usize, &'t [u8]), Limit> {
        // After each short run more is read singly, so that failed tries stay a small share.
        let (mut state, mut singly) = (self.start, 8_usize);
        let growth = if self.columns.is_some() { 16 } else { 4 };
        while state > FOUND && text.len() >= LONG {
            if self.read_by_columns(&mut state, &mut text, singly).is_none() {
                for _ in 0..singly.min(text.len() / 4) {
                    if state > FOUND {
                        state = self.cell(state, alphabet.take(&mut text, steps))?;
                    }
                }
            }
            let length;
            (state, length) = self.run(alphabet, state, text).unwrap_or((state, 0));
            text = text.get(length..).unwrap_or_default();
            singly = if length >= LONG_RUN { 8 } else { singly.saturating_mul(growth) };
        }
        self.read_by_columns(&mut state, &mut text, LONG);
        Ok((state, text))
    }

    /// Reads up to `most` bytes, if it has columns and they are ASCII.
    #[inline(always)]
    fn read_by_columns(&self, state: &mut usize, text: &mut &[u8], most: usize) -> Option<()> {
        let (read, rest) = text.split_at_checked(most.min(text.len()))?;
        (*state, *text) = (blocks::last_state(self.columns?, *state as u8, read)?.into(), rest);
        Some(())
    }

    /// The state after the run that starts `text`, and the run's length.
    fn run(&self, alphabet: &Alphabet, start: usize, text: &[u8]) -> Option<(usize, usize)> {
        (text.len() >= 64).then_some(())?;
        let class = alphabet.take(&mut { text }, &mut 0);
        let (mut cycle, mut state) = (heapless::Vec::<usize, LONGEST_CYCLE>::new(), start);
        while cycle.is_empty() || state != start {
            cycle.push(Some(state).filter(|&state| state > FOUND)?).ok()?;
            state = self.cell(state, class).ok()?;
        }
        // Neighbours mostly share a class, so the last answer is kept.
        let mut last = (class, true);
        let mut is_alike = |other: usize| {
            if other != last.0 {
                let moves_alike =
                    |&state: &usize| self.cell(state, other) == self.cell(state, class);
                last = (other, cycle.iter().all(moves_alike));
            }
            last.1
        };
        let mut set = [0; 16];
        for (row, classes) in alphabet.ascii.as_chunks::<16>().0.iter().enumerate() {
            for (entry, &class) in set.iter_mut().zip(classes) {
                *entry |= u8::from(is_alike(class.into())) << row;
            }
        }
        // A run counts bytes, so characters of several fit only a cycle of one state.
        let class_of =
            |range: &[u8; 4]| u32::from_le_bytes(*range) as usize & ((1 << CLASS_BITS) - 1);
        let takes_others = cycle.len() == 1
            && (1..=MOST_RANGES).contains(&alphabet.ranges.len())
            && alphabet.ranges.iter().map(class_of).all(is_alike);
        let mut length = blocks::run_length(text, &set, takes_others);
        while length > 0 && text.get(length).is_some_and(|byte| byte & 0xC0 == 0x80) {
            length -= 1;
        }
        Some((*cycle.get(length.checked_rem(cycle.len())?)?, length))
    }
}
