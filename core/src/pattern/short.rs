//! A table of at most 16 states, laid out so that one vector shuffle reads each ASCII byte.
//!
//! A look-up in an ordinary table must wait for the one before it. Here the column is loaded by the
//! byte alone, and only the shuffle waits for the state.

use bytemuck::{Pod, Zeroable};

use super::PatternPass;
use super::program::{EDGE, FOUND, engine, role, section};
use super::table::TransitionTable;

/// A longer text is left to a search, which takes runs at once and can stop early.
const LONGEST: usize = 63;

/// The form of a pattern that the one-pass check tries first.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ShortTable {
    /// For each byte, the state that follows each state.
    columns: [[u8; 16]; 128],
    /// For each state, one if a text that ends there matches.
    matches: [u8; 16],
    start: u8,
    min_length: u8,
    max_length: u8,
    /// So many bytes settle the answer, as they do for a prefix; the greatest if none do.
    decisive: u8,
}

impl ShortTable {
    /// The table of `program`, if that is one search with few enough states.
    pub fn of(program: &[u8]) -> Option<Self> {
        let (ascii, rest) = program.split_first_chunk::<128>()?;
        let (pass, []) = PatternPass::split(section(rest)?.1)? else { return None };
        ((pass.engine, pass.role) == (engine::NARROW_TABLE, role::REQUIRE)).then_some(())?;
        let table =
            TransitionTable::<1>::read(pass.body).ok().filter(|table| table.states <= 16)?;
        let column = |class: usize| {
            let next = |state| table.cell(state, class).ok().filter(|_| state < table.states);
            core::array::from_fn(|state| next(state).unwrap_or(0) as u8)
        };
        let [min_length, max_length] =
            [pass.min_length, pass.max_length].map(|length| length.min(255) as u8);
        let columns = ascii.map(|class| column(class.into()));
        let decisive = decisive_bytes(&columns, table.start as u8)
            .filter(|&bytes| bytes >= min_length && pass.max_length == u32::MAX as usize);
        Some(Self {
            columns,
            decisive: decisive.unwrap_or(u8::MAX),
            matches: column(EDGE).map(|state| (usize::from(state) == FOUND).into()),
            start: table.start as u8,
            min_length,
            max_length,
        })
    }

    /// Whether the pattern matches `text`, unless that is long or not ASCII.
    #[inline(always)]
    pub(crate) fn is_match(&self, text: &[u8]) -> Option<bool> {
        let text = text.get(..self.decisive.into()).unwrap_or(text);
        (text.len() <= LONGEST).then_some(())?;
        let state = match text.len() {
            #[cfg(has_blocks)]
            5.. => crate::json::blocks::last_state(&self.columns, self.start, text)?,
            _ => text.iter().try_fold(self.start, |state, &byte| {
                self.columns.get(usize::from(byte))?.get(usize::from(state & 15)).copied()
            })?,
        };
        let fits = (self.min_length..=self.max_length).contains(&(text.len() as u8));
        Some(fits & (*self.matches.get(usize::from(state))? != 0))
    }

    /// Whether `program`, which is this table's own, matches any `text`.
    #[cfg(has_blocks)]
    #[inline(never)]
    pub(crate) fn search(
        &self,
        program: &[u8],
        text: &[u8],
        budget: &mut crate::Budget,
    ) -> Option<bool> {
        let (alphabet, passes) = super::program::Alphabet::split(program)?;
        let (pass, _) = PatternPass::split(passes)?;
        let mut table = TransitionTable::<1>::read(pass.body).ok()?;
        table.columns = Some(&self.columns);
        Some(pass.admits_length(text, budget).ok()? && table.search(&alphabet, text, budget).ok()?)
    }
}

/// How many ASCII bytes are sure to end the search, if some number is.
fn decisive_bytes(columns: &[[u8; 16]; 128], start: u8) -> Option<u8> {
    // A bit for each state that is still searching.
    let searching = |state: u8| u16::from(usize::from(state) > FOUND) << (state & 15);
    let mut after = [0; 16];
    for column in columns {
        after.iter_mut().zip(column).for_each(|(states, &next)| *states |= searching(next));
    }
    let step = |&states: &u16| {
        let reached = after.iter().enumerate().filter(|(state, _)| states >> state & 1 != 0);
        Some(reached.fold(0, |all, (_, states)| all | states))
    };
    let bytes =
        core::iter::successors(Some(searching(start)), step).take(16).position(|it| it == 0);
    bytes.map(|bytes| bytes as u8)
}
