//! Runs compiled ECMA-262 patterns.
//!
//! A [`program`] is a list of passes over the text, all of which must agree. Most programs are one
//! DFA table, which needs no scratch. The feature `matcher` adds two machines for the rest: threads
//! that advance together, in linear time, and a bounded backtracker for backreferences.

#[cfg(feature = "matcher")]
mod automaton;
#[cfg(feature = "matcher")]
mod backtrack;
#[cfg(feature = "matcher")]
mod matcher;
pub mod program;
#[cfg(has_blocks)]
mod runs;
#[cfg(feature = "fast")]
#[doc(hidden)]
pub mod short;
pub mod syntax;
mod table;
#[cfg(feature = "matcher")]
mod threads;
pub(crate) mod utf8;

use crate::limits::Meter;
use crate::{Budget, Limit};
use program::{Alphabet, cost, engine, role, section};
use table::TransitionTable;

/// Whether the pattern compiled into `program` matches anywhere in `text`, which is UTF-8.
///
/// `scratch` may hold anything. Too little of it is [`Limit::Workspace`], and so is a full
/// backtracking stack.
pub fn is_match(
    program: &[u8],
    text: &[u8],
    scratch: &mut [u32],
    budget: &mut Budget,
) -> Result<bool, Limit> {
    let (alphabet, passes) = Alphabet::split(program).ok_or(Limit::Image)?;
    // Most programs are one small table, and the loop's set-up would cost as much as a short search.
    #[cfg(feature = "fast")]
    if let Some((pass, [])) = PatternPass::split(passes)
        && (pass.engine, pass.role) == (engine::NARROW_TABLE, role::REQUIRE)
    {
        budget.spend(cost::PASS)?;
        return Ok(pass.admits_length(text, budget)?
            && TransitionTable::<1>::read(pass.body)?.search(&alphabet, text, budget)?);
    }
    run_passes(&alphabet, passes, text, scratch, budget)
}

/// [`is_match`] for a program that has only tables, which read each byte once. A damaged one matches
/// nothing.
#[cfg(feature = "device")]
#[inline(never)]
pub(crate) fn is_table_match(program: &[u8], text: &[u8]) -> bool {
    let Some((alphabet, mut passes)) = Alphabet::split(program) else { return false };
    while let Some((pass, rest)) = PatternPass::split(passes) {
        let free = &mut crate::limits::Unmetered;
        let found = pass.admits_length(text, free) == Ok(true) && pass.finds(&alphabet, text);
        if found != (pass.role == role::REQUIRE) {
            break;
        } else if rest.is_empty() {
            return true;
        }
        passes = rest;
    }
    false
}

#[cfg_attr(feature = "fast", inline(never))]
#[cfg_attr(not(feature = "fast"), inline(always))]
fn run_passes(
    alphabet: &Alphabet,
    mut passes: &[u8],
    text: &[u8],
    scratch: &mut [u32],
    budget: &mut Budget,
) -> Result<bool, Limit> {
    #[cfg(feature = "matcher")]
    let mut marked = 0;
    #[cfg(not(feature = "matcher"))]
    let _ = scratch;
    loop {
        budget.spend(cost::PASS)?;
        let pass;
        (pass, passes) = PatternPass::split(passes).ok_or(Limit::Image)?;
        let searches = pass.role <= role::FORBID;
        let found = match pass.engine {
            _ if !pass.admits_length(text, budget)? => false,
            engine::NARROW_TABLE if searches => {
                TransitionTable::<1>::read(pass.body)?.search(alphabet, text, budget)?
            }
            engine::WIDE_TABLE if searches => {
                TransitionTable::<2>::read(pass.body)?.search(alphabet, text, budget)?
            }
            #[cfg(feature = "matcher")]
            _ => matcher::run(&pass, alphabet, text, scratch, &mut marked, budget)?,
            #[cfg(not(feature = "matcher"))]
            _ => return Err(Limit::Image),
        };
        if searches && found != (pass.role == role::REQUIRE) {
            return Ok(false);
        }
        if passes.is_empty() {
            return Ok(true);
        }
    }
}

struct PatternPass<'a> {
    engine: u8,
    role: u8,
    min_length: usize,
    max_length: usize,
    body: &'a [u8],
}

impl<'a> PatternPass<'a> {
    #[inline]
    fn split(passes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&[engine, role], rest) = passes.split_first_chunk()?;
        let (min, rest) = rest.split_first_chunk()?;
        let (max, rest) = rest.split_first_chunk()?;
        let (body, rest) = section(rest)?;
        let (min_length, max_length) =
            (u32::from_le_bytes(*min) as usize, u32::from_le_bytes(*max) as usize);
        Some((Self { engine, role, min_length, max_length, body }, rest))
    }

    #[cfg(feature = "device")]
    #[inline(never)]
    fn finds(&self, alphabet: &Alphabet, text: &[u8]) -> bool {
        let Ok(table) = TransitionTable::read(self.body) else { return false };
        let table = table.with_width(if self.engine == engine::WIDE_TABLE { 2 } else { 1 });
        table.search(alphabet, text, &mut crate::limits::Unmetered) == Ok(true)
    }

    #[inline]
    fn admits_length(&self, text: &[u8], budget: &mut impl Meter) -> Result<bool, Limit> {
        // A code point takes one to four bytes, which often settles it without counting.
        if crate::linked::EVALUATOR
            && self.min_length <= text.len().div_ceil(4)
            && text.len() <= self.max_length
        {
            return Ok(true);
        }
        budget.spend(cost::LENGTH * text.len() as u64)?;
        let length = crate::json::lex::count_characters(text);
        Ok((self.min_length..=self.max_length).contains(&length))
    }
}
