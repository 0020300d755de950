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

use crate::{Budget, Limit};
use program::{Alphabet, cost, engine, role, section};
use table::Table;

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
    let (ascii, rest) = program.split_first_chunk().ok_or(Limit::Image)?;
    let (ranges, passes) = section(rest).ok_or(Limit::Image)?;
    let alphabet = Alphabet { ascii, ranges: ranges.as_chunks().0 };
    // Most programs are one small table, and the loop's set-up would cost as much as a short search.
    #[cfg(feature = "fast")]
    if let Some((pass, [])) = Pass::split(passes)
        && (pass.engine, pass.role) == (engine::NARROW_TABLE, role::REQUIRE)
    {
        budget.spend(cost::PASS)?;
        return Ok(pass.admits_length(text, budget)?
            && Table::<1>::read(pass.body)?.search(&alphabet, text, budget)?);
    }
    run_passes(&alphabet, passes, text, scratch, budget)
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
        (pass, passes) = Pass::split(passes).ok_or(Limit::Image)?;
        let searches = pass.role <= role::FORBID;
        let found = match pass.engine {
            _ if !pass.admits_length(text, budget)? => false,
            engine::NARROW_TABLE if searches => {
                Table::<1>::read(pass.body)?.search(alphabet, text, budget)?
            }
            engine::WIDE_TABLE if searches => {
                Table::<2>::read(pass.body)?.search(alphabet, text, budget)?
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

struct Pass<'a> {
    engine: u8,
    role: u8,
    min_length: usize,
    max_length: usize,
    body: &'a [u8],
}

impl<'a> Pass<'a> {
    #[inline]
    fn split(passes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&[engine, role], rest) = passes.split_first_chunk()?;
        let (min, rest) = rest.split_first_chunk()?;
        let (max, rest) = rest.split_first_chunk()?;
        let (body, rest) = section(rest)?;
        let [min_length, max_length] = [min, max].map(|n| u32::from_le_bytes(*n) as usize);
        Some((Self { engine, role, min_length, max_length, body }, rest))
    }

    #[inline]
    fn admits_length(&self, text: &[u8], budget: &mut Budget) -> Result<bool, Limit> {
        // A code point takes one to four bytes, which often settles it without counting.
        if self.min_length <= text.len().div_ceil(4) && text.len() <= self.max_length {
            return Ok(true);
        }
        budget.spend(cost::LENGTH * text.len() as u64)?;
        let length = crate::json::lex::count_characters(text);
        Ok((self.min_length..=self.max_length).contains(&length))
    }
}
