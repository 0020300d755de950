//! The passes that need scratch.
//!
//! The scratch starts with one bitmap for each marking pass so far, a bit for each byte offset.
//! The rest belongs to the pass that is running.

use super::automaton::{ClassText, lend, word};
use super::program::{Alphabet, EDGE, cost, engine, role};
use super::table::TransitionTable;
use super::{PatternPass, backtrack, threads};
use crate::{Budget, Limit};

/// Runs one pass. `marked` counts the words of scratch that hold bitmaps.
#[inline(never)]
pub(super) fn run(
    pass: &PatternPass,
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
    let text = ClassText { bytes: text, alphabet };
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
    text: &ClassText,
    backward: bool,
    marks: &mut [u32],
    budget: &mut Budget,
) -> Result<bool, Limit> {
    let table = TransitionTable::<WIDTH>::read(body)?;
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
