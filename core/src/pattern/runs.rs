//! Takes a table over a long run of like bytes at once, by the [`Run`] that the compiler found for a state.

use super::program::{Alphabet, FOUND, Run};
use super::table::TransitionTable;
use crate::Limit;
use crate::json::blocks;

/// A shorter run does not repay the try.
const WORTHWHILE: usize = 16;

impl<const WIDTH: usize> TransitionTable<'_, WIDTH> {
    /// Reads `text` until it ends or the search does, and gives the state and what is left.
    #[inline(never)]
    pub(super) fn read_by_runs<'t>(
        &self,
        alphabet: &Alphabet,
        text: &'t [u8],
        steps: &mut u64,
    ) -> Result<(usize, &'t [u8]), Limit> {
        let runs = self.runs().ok_or(Limit::Image)?;
        let (mut state, mut rest, mut singly) = (self.start, text, 1_usize);
        while state > FOUND && !rest.is_empty() {
            let run = runs.iter().find(|run| usize::from(run.cycle[0].get()) == state);
            let at = text.len().wrapping_sub(rest.len());
            let (before_last, skipped) =
                run.and_then(|run| pass_all_but_last(run, text, at)).unwrap_or((state, 0));
            // After each short run more is read singly, so that failed tries stay a small share.
            singly = if skipped >= WORTHWHILE { 2 } else { singly.saturating_mul(2) };
            (state, rest) = (before_last, rest.get(skipped..).unwrap_or_default());
            let most = if runs.is_empty() { rest.len() } else { singly };
            (state, rest) = self.read_singly(alphabet, (state, rest), most, steps)?;
        }
        Ok((state, rest))
    }

    /// Reads about `most` bytes, and at least one.
    #[inline(always)]
    fn read_singly<'t>(
        &self,
        alphabet: &Alphabet,
        (mut state, mut text): (usize, &'t [u8]),
        most: usize,
        steps: &mut u64,
    ) -> Result<(usize, &'t [u8]), Limit> {
        if let Some(columns) = self.columns.filter(|_| most >= 8)
            && let Some((read, rest)) = text.split_at_checked(most.min(text.len()).min(256))
            && let Some(state) = blocks::last_state(columns, state as u8, read)
        {
            return Ok((state.into(), rest));
        }
        let left = text.len().saturating_sub(most);
        while state > FOUND && text.len() > left {
            state = self.cell(state, alphabet.take(&mut text, steps))?;
        }
        Ok((state, text))
    }
}

/// For the run from `at` on, the state before its last character, and its bytes up to there.
#[inline(always)]
fn pass_all_but_last(run: &Run, text: &[u8], at: usize) -> Option<(usize, usize)> {
    let end = blocks::run_end(text, at, &run.set, run.takes_others != 0);
    let (_, before) = text.get(at..end)?.split_last()?;
    // Text that is not UTF-8 must be passed too, or its run would be sought again and again.
    let is_start = |at: &usize| text.get(*at).is_some_and(|byte| byte & 0xC0 != 0x80);
    let length = (at..end).rev().take(4).find(is_start).map_or(before.len(), |last| last - at);
    let turn = if run.period > 1 { length % usize::from(run.period) } else { 0 };
    Some((run.cycle.get(turn)?.get().into(), length))
}
