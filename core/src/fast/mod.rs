//! Parsing and checking fused in one pass.
//!
//! It follows a [`Plan`] for each place. All the branches of a union or a
//! conditional are followed at once, as bits, so no value is read twice for their sake. It has two
//! things to get right: the evaluator must accept, unchanged, whatever it accepts, and refuse
//! whatever it refuses. In any doubt it says so, and the evaluator takes the values in doubt.
//!
//! `text` drives it over JSON text and [`tree`] over a host's values; `checker` makes every
//! decision for both. What it does beyond reading each byte once is paid from a budget of its own.

mod checker;
mod distinct;
mod number;
mod record;
pub(crate) mod sites;
mod text;
pub mod tree;
mod vectors;
mod windows;

use crate::image::Tool;
use crate::image::plan::{Container, Plan};
use crate::json::{Tape, TokenId, mark};
use record::TapeRecorder;
pub use sites::FaultSites;
use sites::SiteRecorder;

/// Deeper calls are left to the parser and the evaluator.
const DEPTH: usize = if cfg!(target_os = "none") { 16 } else { 128 };

/// Memory that the one-pass check asks for only when its stack is too small: for a container with
/// hundreds of children that must differ, or a long escaped string that a pattern must read.
pub trait Scratch {
    /// Memory of `words` words, if they can be had; without enough, the evaluator decides. Asked
    /// again for as many, it gives the same memory as it was left.
    fn lend(&mut self, words: usize) -> &mut [u32];
}

impl Scratch for &mut [u32] {
    fn lend(&mut self, _: usize) -> &mut [u32] {
        self
    }
}

impl Scratch for () {
    fn lend(&mut self, _: usize) -> &mut [u32] {
        &mut []
    }
}

impl Tool<'_> {
    /// True only if `input` passes the schema with nothing to repair, add or take out. False says
    /// nothing. The caller's scopes, guards and rules are not looked at.
    #[inline]
    pub fn accepts_as_sent(self, input: &[u8]) -> bool {
        decide(self, input, &mut (), true, &mut FaultSites::new()) == Some(true)
    }
}

/// `true` if `input` passes the schema as it was sent. With `stops_at_refusal`, `false` at the first
/// fault that is sure to refuse the call, so the text after that may be anything.
#[inline(always)]
pub(crate) fn decide(
    tool: Tool<'_>,
    input: &[u8],
    scratch: &mut dyn Scratch,
    stops_at_refusal: bool,
    sites: &mut FaultSites,
) -> Option<bool> {
    if input == b"{}" && takes_no_members(tool) == Some(true) {
        return Some(true);
    }
    let mut recorder = SiteRecorder { sites, first: None, stops_at_refusal, is_refused: false };
    #[cfg(has_blocks)]
    if tool.record.shallow.is_some()
        && input.len() <= crate::image::plan::SHALLOW_BYTES
        && accepts_shallow(tool.image, tool.record.shallow, input, &mut recorder.first)
    {
        return Some(true);
    }
    match locate_faults(&tool, input, scratch, &mut recorder) {
        Some(0) => Some(true),
        Some(_) => None,
        None => {
            recorder.sites.clear();
            recorder.is_refused.then_some(false)
        }
    }
}

/// Not generic, so that the scan is compiled once, and here.
#[inline(never)]
fn locate_faults(
    tool: &Tool<'_>,
    input: &[u8],
    scratch: &mut dyn Scratch,
    recorder: &mut SiteRecorder<'_>,
) -> Option<u64> {
    text::scan(tool, input, scratch, recorder)
}

#[cfg(has_blocks)]
#[inline(never)]
fn accepts_shallow(
    image: crate::Image<'_>,
    call: crate::image::layout::Ref,
    input: &[u8],
    first: &mut Option<record::FirstMembers>,
) -> bool {
    cfg_select! {
        target_arch = "x86_64" => {
            let accepts = |avx2| text::shallow::accepts(avx2, image, call, input, first);
            vectors::Avx2::detect().is_some_and(accepts)
        }
        _ => { text::shallow::accepts(vectors::Baseline, image, call, input, first) }
    }
}

/// Many calls have no arguments, and setting up a scan would be most of their cost.
#[inline(always)]
fn takes_no_members(tool: Tool<'_>) -> Option<bool> {
    let (image, record) = (tool.image, tool.record);
    let plan: &Plan = image.optional_record(record.plan)?;
    let object: &Container = image.record(plan.object).ok()?;
    let fits =
        record.max_bytes.get() >= 2 && record.max_depth.get().min(record.max_values.get()) >= 1;
    let asks = object.tag.is_some() || object.tests.is_some() || object.required.get() != 0;
    Some(fits && !asks && object.faults == 0 && object.min_count.get() == 0)
}

/// Parses the tape's input, and says whether it passes the schema as it was sent. Values that the
/// evaluator need not look at get [`mark::VOUCHED`], and every member gets `member_marks`. With no
/// answer, the tape is still empty.
pub(crate) fn read_onto_tape(
    tool: Tool<'_>,
    tape: &mut Tape<'_>,
    mut scratch: &mut [u32],
    member_marks: u32,
) -> Option<bool> {
    let mut recorder = TapeRecorder::new(tape.tokens, member_marks);
    let faults = text::scan(&tool, tape.input, &mut scratch, &mut recorder)?;
    let (used, escaped) = recorder.finish();
    for id in escaped.map(TokenId) {
        if tape.token(id).has(mark::TEXT_ESCAPED | mark::KEY_ESCAPED) && tape.decode(id).is_err() {
            tape.arena_used = 0;
            return None;
        }
    }
    tape.tokens_used = used;
    Some(faults == 0)
}
