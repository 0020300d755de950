//! The one-pass check of a device: it parses a call, checks it, records its problems and fills its
//! struct, a byte at a time, by the records of [`decoding`](crate::image::decoding).
//!
//! It keeps no tape of the call. Tokens are held only for the containers that are open, with their
//! members, and for the values that a problem names. Those are linked as on any tape, so the
//! messages are a host's, written by the same code. Strings are decoded where they lie.
//!
//! Where rules or guards read a call, no token is given up, and they run on the result.
//!
//! All its state is in one struct, and its functions are short and take few arguments. On a
//! Cortex-M that is both the least code and the fewest instructions.

mod number;
#[cfg(any(feature = "guards", feature = "rules"))]
mod policy;
mod steps;
mod store;
mod text;
mod tokens;

use bytemuck::{Pod, Zeroable};

use crate::image::decoding::{DeviceTool, Inside, Slot};
use crate::image::layout::ToolRecord;
use crate::image::{Image, Tool};
use crate::json::parse::syntax_fault;
use crate::json::{Syntax, Tape, Token, TokenId, mark};
use crate::memory::take_mut;
use crate::problem::{MAX_PROBLEMS, ProblemRecord, Problems};
use crate::stage::{Decoded, Refusal, Stage};
use crate::{Context, Limit, Verdict};
use number::Scaled;

/// A value's slot, and what is known of it while it is an open container.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct OpenSlot {
    /// All zeros for a value that nothing checks.
    slot: Slot,
    /// How far the value lies from its slot's offset, by the indices of the items around it.
    base: u32,
    /// For an object, how many required members have yet to come. For an array, not zero if two of
    /// its items may be equal.
    doubts: u32,
    /// A bit for each child, modulo 32: by a member's position, or by what is stored for an item.
    seen: u32,
}

const _: () = assert!(size_of::<OpenSlot>() == crate::workspace::LEVEL_BYTES);

/// Why the text was not read to its end.
#[derive(Clone, Copy)]
enum Halt {
    Malformed(Syntax),
    Limit(Limit),
}

/// The fields that are used most come first, where the shortest instructions reach them. Those that
/// start as zeros lie together.
#[repr(C)]
struct Decoder<'a, 'o> {
    /// The value that began last, or that is ending: a copy of its token, its place, and its level.
    value: Token,
    id: TokenId,
    /// The repeated member that the parser would name; the root for none.
    duplicate: TokenId,
    level: OpenSlot,
    /// The innermost container that is open. Its links are written to its token only when it ends,
    /// or when another opens.
    holder: Token,
    around: OpenSlot,
    /// The next byte of the text, and the containers that are open there.
    at: usize,
    depth: usize,
    used: usize,
    /// One more than the last token that must be kept.
    pinned: usize,
    /// What the value is compared by, and what is stored for it.
    measure: i32,
    bits: u64,
    text: &'a mut [u8],
    tokens: &'a mut [Token],
    inside: &'a Inside,
    children: &'a [u8],
    parent: TokenId,
    image: Image<'a>,
    record: &'a DeviceTool,
    /// The levels, and at the end what a double is worked out in. Only levels that have no slot
    /// can reach that far, and no double is made while one of those is open.
    scratch: &'a mut [u32],
    out: &'o mut [u8],
    limits: &'a ToolRecord,
    problems: Problems<'a>,
    /// The problem that a test would have, if it failed.
    problem: ProblemRecord,
    values: u32,
    number: Scaled,
    /// For the defaults that rules and guards see.
    #[cfg(any(feature = "guards", feature = "rules"))]
    arena: (&'a mut [u8], usize),
    /// There was no room for one of those.
    #[cfg(any(feature = "guards", feature = "rules"))]
    lacks_default: bool,
}

const PROBLEM_WORDS: usize = MAX_PROBLEMS * size_of::<ProblemRecord>() / 4;

/// Checks the call `text`, whose length is within the limit of the verdict's tool. It fills `out`,
/// which means nothing unless the call is accepted. The verdict is changed in place, since a copy
/// would take a tenth of a device's stack.
#[inline(always)]
pub(crate) fn check<'a>(
    verdict: &mut Verdict<'a>,
    record: &'a DeviceTool,
    text: &'a mut [u8],
    workspace: &'a mut [u32],
    out: &mut [u8],
    _context: &Context<'_>,
) {
    let decoded = decode(verdict.tool, record, text, workspace, out);
    #[cfg(any(feature = "guards", feature = "rules"))]
    let decoded = match decoded.stage {
        Stage::Accepted | Stage::Refused(Refusal::Invalid) if record.keeps_tokens != 0 => {
            crate::Check::apply_policy(verdict.tool, decoded, _context)
        }
        _ => decoded,
    };
    let Decoded { stage, tape, problems, .. } = decoded;
    (verdict.json.input, verdict.json.tokens) = (tape.input, tape.tokens);
    if crate::linked::POLICY {
        (verdict.json.image, verdict.json.arena) = (tape.image, tape.arena);
    }
    let records: &[ProblemRecord] = problems.records;
    verdict.records = records.get(..problems.len).unwrap_or_default();
    (verdict.stage, verdict.more) = (stage, problems.more);
}

/// Rules need the stack that this takes.
#[cfg_attr(any(feature = "guards", feature = "rules"), inline(never))]
#[cfg_attr(not(any(feature = "guards", feature = "rules")), inline(always))]
fn decode<'a>(
    tool: Tool<'a>,
    record: &'a DeviceTool,
    text: &'a mut [u8],
    mut workspace: &'a mut [u32],
    out: &mut [u8],
) -> Decoded<'a> {
    let memory = &mut workspace;
    let token_words = usize::from(record.tokens.get()) * (size_of::<Token>() / 4);
    let records = take_mut::<u32>(memory, PROBLEM_WORDS).first_chunk_mut::<PROBLEM_WORDS>();
    let records = records.map(bytemuck::must_cast_mut::<_, [ProblemRecord; MAX_PROBLEMS]>);
    let tokens =
        take_mut::<u32>(memory, token_words).as_chunks_mut::<{ size_of::<Token>() / 4 }>().0;
    let mut decoder = Decoder {
        tokens: bytemuck::must_cast_slice_mut(tokens),
        problems: Problems { records: records.map_or(&mut [], |all| all), len: 0, more: 0 },
        #[cfg(any(feature = "guards", feature = "rules"))]
        arena: (take_mut(memory, policy::arena_words(record)), 0),
        #[cfg(any(feature = "guards", feature = "rules"))]
        lacks_default: false,
        scratch: workspace,
        parent: TokenId::NONE,
        id: TokenId::ROOT,
        value: Token::zeroed(),
        problem: ProblemRecord::zeroed(),
        duplicate: TokenId::ROOT,
        level: OpenSlot::zeroed(),
        at: 0,
        depth: 0,
        used: 0,
        pinned: 0,
        measure: 0,
        values: 0,
        bits: 0,
        holder: Token::zeroed(),
        around: OpenSlot::zeroed(),
        inside: &Inside::NOTHING,
        children: &record.root,
        text,
        image: tool.image,
        record,
        out,
        limits: tool.record,
        number: Scaled::default(),
    };
    let stage = decoder.run();
    let Decoder { text, tokens, mut problems, .. } = decoder;
    // While the text was read, this field held each problem's turn. Only the evaluator's messages
    // read it.
    if crate::linked::EVALUATOR {
        problems.all().iter_mut().for_each(|problem| problem.option = 0);
    }
    let (arena, arena_used) = cfg_select! {
        any(feature = "guards", feature = "rules") => { decoder.arena }
        _ => { (&mut [][..], 0) }
    };
    let (image, tokens_used) = (tool.image.bytes, decoder.used);
    Decoded {
        stage,
        tape: Tape { input: text, image, tokens, arena, tokens_used, arena_used },
        problems,
        #[cfg(any(feature = "guards", feature = "rules"))]
        scratch: decoder.scratch,
    }
}

impl Decoder<'_, '_> {
    #[inline(never)]
    fn run(&mut self) -> Stage {
        if cfg!(any(feature = "guards", feature = "rules")) && self.record.keeps_tokens != 0 {
            self.pinned = usize::MAX;
        }
        Stage::Refused(match self.read() {
            Err(Halt::Malformed(syntax)) => {
                let (syntax, at) = syntax_fault(self.text, self.at, syntax);
                Refusal::Malformed(syntax, at)
            }
            Err(Halt::Limit(limit)) => limit.into(),
            #[cfg(any(feature = "guards", feature = "rules"))]
            Ok(()) if self.lacks_default => Limit::Workspace.into(),
            Ok(()) if self.duplicate != TokenId::ROOT => {
                // A host finds it before any key is known to be declared, and so hides more of them.
                self.tokens.iter_mut().for_each(|token| token.flags &= !mark::DECLARED);
                Refusal::Malformed(Syntax::DuplicateKey, self.duplicate.index())
            }
            Ok(()) if !self.problems.is_empty() => Refusal::Invalid,
            Ok(()) => {
                #[cfg(any(feature = "guards", feature = "rules"))]
                self.fill_defaults();
                return Stage::Accepted;
            }
        })
    }
}
