//! The one-pass check of a device: it parses a call, checks it, records its problems and fills its
//! struct, a byte at a time, by the records of [`decoding`](crate::image::decoding).
//!
//! It keeps no tape of the call. Tokens are held only for the containers that are open, with their
//! members, and for the values that a problem names. Those are linked as on any tape, so the
//! messages are a host's, written by the same code. Strings are decoded where they lie.
//!
//! Where rules or guards read a call, no token is given up, and they run on the result.

mod demands;
mod number;
#[cfg(any(feature = "guards", feature = "rules"))]
mod policy;
mod store;
mod text;
mod tokens;

use bytemuck::{Pod, Zeroable};

use crate::image::Tool;
use crate::image::decoding::{DeviceTool, Slot};
use crate::image::layout::Ref;
use crate::json::{Syntax, Token, TokenId};
use crate::memory::{take, take_mut};
use crate::problem::{MAX_PROBLEMS, Problems, Record};
use crate::stage::{Refusal, Stage};
use crate::{Context, Verdict};

/// A value's slot, and what is known of it while it is an open container.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Level {
    /// None for a value that nothing checks.
    slot: Ref,
    /// Where the object or item that holds the value starts in the struct.
    base: u32,
    /// A bit for each member seen, by its position modulo 32.
    members: u32,
    required: u32,
}

const _: () = assert!(size_of::<Level>() == crate::workspace::LEVEL_BYTES);

struct Decoder<'a> {
    tool: Tool<'a>,
    record: &'a DeviceTool,
    text: &'a mut [u8],
    tokens: &'a mut [Token],
    /// The next byte of the text, and the containers that are open there.
    at: usize,
    depth: usize,
    used: usize,
    /// One more than the last token that a problem names.
    pinned: usize,
    levels: &'a mut [Level],
    problems: Problems<'a>,
    /// The slot of the value that began last, or that is ending.
    slot: &'a Slot,
    /// What a double is worked out in.
    limbs: &'a mut [u32],
    /// The repeated member that the parser would name.
    duplicate: TokenId,
    out: &'a mut [u8],
    /// For the defaults that rules and guards see.
    #[cfg(any(feature = "guards", feature = "rules"))]
    arena: (&'a mut [u8], usize),
    /// There was no room for one of those.
    #[cfg(any(feature = "guards", feature = "rules"))]
    lacks_default: bool,
}

/// What a pass leaves in the workspace.
#[derive(Clone, Copy)]
struct Decoded {
    stage: Stage,
    problems: (usize, u32),
    #[cfg(any(feature = "guards", feature = "rules"))]
    used: (usize, usize),
}

fn token_words(record: &DeviceTool) -> usize {
    usize::from(record.tokens.get()) * (size_of::<Token>() / 4)
}

const PROBLEM_WORDS: usize = MAX_PROBLEMS * size_of::<Record>() / 4;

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
    context: &Context<'_>,
) {
    let decoded = decode(verdict.tool, record, text, workspace, out);
    #[cfg(any(feature = "guards", feature = "rules"))]
    if record.keeps_tokens != 0 {
        return *verdict = policy::apply(decoded, (verdict.tool, record), text, workspace, context);
    }
    let (_, memory) = (context, &mut &*workspace);
    (verdict.json.input, verdict.json.tokens) = (text, take(memory, token_words(record)));
    verdict.records = take(memory, PROBLEM_WORDS).get(..decoded.problems.0).unwrap_or_default();
    (verdict.stage, verdict.more) = (decoded.stage, decoded.problems.1);
}

#[inline(never)]
fn decode(
    tool: Tool<'_>,
    record: &DeviceTool,
    text: &mut [u8],
    mut workspace: &mut [u32],
    out: &mut [u8],
) -> Decoded {
    let memory = &mut workspace;
    let mut decoder = Decoder {
        tool,
        record,
        text,
        tokens: take_mut(memory, token_words(record)),
        #[cfg(any(feature = "guards", feature = "rules"))]
        arena: (take_mut(memory, policy::arena_words(record)), 0),
        #[cfg(any(feature = "guards", feature = "rules"))]
        lacks_default: false,
        problems: Problems { records: take_mut(memory, PROBLEM_WORDS), len: 0, more: 0 },
        levels: take_mut(memory, usize::from(record.levels) * (size_of::<Level>() / 4)),
        limbs: core::mem::take(memory),
        slot: &Slot::NOTHING,
        at: 0,
        depth: 0,
        used: 0,
        pinned: 0,
        duplicate: TokenId::NONE,
        out,
    };
    let stage = match decoder.read() {
        Err(error) => Stage::Refused(error.into()),
        #[cfg(any(feature = "guards", feature = "rules"))]
        Ok(()) if decoder.lacks_default => Stage::Refused(crate::Limit::Workspace.into()),
        Ok(()) if decoder.duplicate != TokenId::NONE => {
            // A host finds it before any key is known to be declared, and so hides more of them.
            decoder
                .tokens
                .iter_mut()
                .take(decoder.used)
                .for_each(|token| token.flags &= !crate::json::mark::DECLARED);
            Stage::Refused(Refusal::Malformed(Syntax::DuplicateKey, decoder.duplicate.index()))
        }
        Ok(()) if decoder.problems.is_empty() => Stage::Accepted,
        Ok(()) => Stage::Refused(Refusal::Invalid),
    };
    #[cfg(any(feature = "guards", feature = "rules"))]
    if stage == Stage::Accepted {
        decoder.fill_defaults();
    }
    // While the text was read, this field held each problem's turn.
    decoder.problems.all().iter_mut().for_each(|problem| problem.option = 0);
    Decoded {
        stage,
        problems: (decoder.problems.len, decoder.problems.more),
        #[cfg(any(feature = "guards", feature = "rules"))]
        used: (decoder.used, decoder.arena.1),
    }
}
