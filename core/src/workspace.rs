//! How lent memory is divided. Each part is as large as any input of the call's length can need,
//! and none has to be zeroed, so untouched pages cost nothing.

use crate::eval::{COLLECTION_HEADER, Declaration, Extra, Frame, Remembered};
use crate::image::Tool;
use crate::image::decoding::DeviceTool;
use crate::image::layout::tool_flag;
use crate::json::{FEW_VALUES, NARROW_TOKEN_BYTES, Tape, Token};
use crate::problem::{MAX_PROBLEMS, ProblemRecord};
use crate::steps;

/// Results remembered for each value, and besides, before the table counts as full.
pub const REMEMBERED_PER_VALUE: u64 = 10;
const REMEMBERED_SPARE: u64 = 1 << 16;
/// Name tables kept for the messages about unknown fields.
const DECLARATIONS: u64 = 16;
/// Bytes of caller and records that scratch allows for.
const FACT_BYTES: u64 = 1 << 16;

/// The words in each part of a workspace, in the order that they lie.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) tokens: usize,
    pub(crate) arena: usize,
    pub(crate) problems: usize,
    pub(crate) declarations: usize,
    pub(crate) frames: usize,
    pub(crate) extras: usize,
    pub(crate) remembered: usize,
    pub(crate) scratch: usize,
}

fn words<T>(count: u64) -> usize {
    let words = count.saturating_mul(size_of::<T>() as u64).div_ceil(4);
    words.min(usize::MAX as u64 / 16) as usize
}

impl Layout {
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn new(tool: Tool<'_>, input_bytes: usize) -> Self {
        Self::within(tool, input_bytes, u64::MAX)
    }

    /// Room for so many tokens, bytes of decoded text and frames, and for no comparing or matching.
    #[cfg(feature = "fast")]
    pub(crate) const fn fixed(tokens: usize, arena_bytes: usize, frames: usize) -> Self {
        Self {
            tokens: tokens * size_of::<Token>() / 4,
            arena: arena_bytes.div_ceil(4),
            problems: MAX_PROBLEMS * size_of::<ProblemRecord>() / 4,
            declarations: DECLARATIONS as usize * size_of::<Declaration>() / 4,
            frames: frames * size_of::<Frame>() / 4,
            extras: 0,
            remembered: 0,
            scratch: 0,
        }
    }

    /// For a result, which may be longer than any call that the `memory_words` were sized for. Then
    /// it gets only what this very text needs.
    #[cfg(feature = "state")]
    pub(crate) fn for_result(schema: Tool<'_>, text: &[u8], memory_words: usize) -> Self {
        let any = Self::new(schema, text.len());
        if any.total() <= memory_words {
            return any;
        }
        let values = 1 + text.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
        let own = Self::within(schema, text.len(), values as u64);
        // Only strings with escapes are copied, and they get all that is left.
        let others = own.total() - own.arena;
        Self { arena: own.arena.min(memory_words.saturating_sub(others)), ..own }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn within(tool: Tool<'_>, input_bytes: usize, most_values: u64) -> Self {
        let (needs, limits) = (&tool.record.needs, tool.limits());
        if input_bytes > limits.bytes as usize {
            return Self::default();
        }
        let get = |field: crate::image::layout::U32| u64::from(field.get());
        let (bytes, max_values) = (input_bytes as u64, most_values.min(limits.values.into()));
        let depth = bytes.min(limits.depth.into()) + 1;
        // A value takes two bytes with its comma or bracket, unless that bracket is never closed.
        let values =
            max_values.min(bytes / 2 + depth + (bytes / 2 + 1) * get(needs.default_tokens));
        let tokens = values + get(needs.spare_tokens) + get(needs.default_tokens);
        let growth = (bytes * get(needs.arena_per_byte)).min(2 * u64::from(limits.bytes));
        let affordable = limits.steps_for(input_bytes) / steps::ENTER;
        let frames =
            get(needs.frames).min(get(needs.frames_per_level) * (depth + 1)).min(affordable);
        let remembered = (tokens.saturating_mul(get(needs.remembered)))
            .min(tokens * REMEMBERED_PER_VALUE + REMEMBERED_SPARE);
        let compares = tool.has(tool_flag::COMPARES);
        let sorted = if compares || tokens > FEW_VALUES {
            tokens * Tape::SCRATCH_PER_MEMBER as u64
        } else {
            0
        };
        let facts =
            if tool.record.policy.is_some() { FACT_BYTES.min(limits.bytes.into()) } else { 0 };
        let programs =
            get(needs.scratch) + get(needs.scratch_per_byte).saturating_mul(bytes + facts);
        let collections =
            get(needs.collectors) * (values / 32 + (COLLECTION_HEADER as u64 + 1) * depth);
        Self {
            tokens: words::<Token>(tokens),
            arena: words::<u8>(bytes + growth + get(needs.arena)),
            problems: words::<ProblemRecord>(MAX_PROBLEMS as u64),
            declarations: words::<Declaration>(DECLARATIONS),
            frames: words::<Frame>(frames),
            extras: words::<Extra>(if compares || remembered > 0 { tokens } else { 0 }),
            remembered: words::<Remembered>(remembered),
            scratch: words::<u32>(sorted.max(programs).saturating_add(collections.min(affordable))),
        }
    }

    #[inline]
    pub(crate) fn total(&self) -> usize {
        let Self { tokens, arena, problems, declarations, frames, extras, remembered, scratch } =
            self;
        tokens + arena + problems + declarations + frames + extras + remembered + scratch
    }
}

/// The size of what a device's decoder keeps of an open container.
pub(crate) const LEVEL_BYTES: usize = 20;

/// What `argwall generate` sizes a device's workspace from.
#[derive(Clone, Copy, Debug)]
pub struct DeviceLayout {
    /// The evaluator checks the tool.
    pub is_evaluated: bool,
    /// Rules or guards see defaults.
    pub has_defaults: bool,
    /// The words that escapes in those are decoded into.
    pub default_arena_words: usize,
    /// The words that rules work in.
    pub scratch_words: usize,
}

impl DeviceLayout {
    /// That of `tool`, whose record leaves out its `needs` unless the evaluator checks it.
    pub fn of(tool: Tool<'_>, needs: &crate::image::layout::Needs) -> Self {
        let bytes = u64::from(tool.limits().bytes);
        let [scratch, scratch_per_byte, arena_per_byte] =
            [needs.scratch, needs.scratch_per_byte, needs.arena_per_byte]
                .map(|need| u64::from(need.get()));
        Self {
            is_evaluated: tool.record.root.is_some(),
            has_defaults: needs.default_tokens.get() != 0,
            default_arena_words: words::<u8>(arena_per_byte * bytes / 2),
            scratch_words: words::<u32>(
                scratch + scratch_per_byte * (bytes + FACT_BYTES.min(bytes)),
            ),
        }
    }

    /// The words that the decoder needs for `tool`, besides its arena: without the feature `wide`,
    /// and with it. `levels` values with a slot lie inside one another.
    pub fn workspace_words(&self, tool: &DeviceTool, levels: usize) -> [usize; 2] {
        let own = levels * LEVEL_BYTES / 4 + crate::json::double::LIMBS;
        let scratch = if tool.keeps_tokens != 0 { own.max(self.scratch_words) } else { own };
        let others = words::<ProblemRecord>(MAX_PROBLEMS as u64) + scratch;
        [NARROW_TOKEN_BYTES, size_of::<Token>()]
            .map(|bytes| others + usize::from(tool.tokens.get()) * bytes / 4)
    }
}

impl Tool<'_> {
    /// The 32-bit words of workspace that are enough for any call of up to `input_bytes` bytes.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn workspace_words(self, input_bytes: usize) -> usize {
        Layout::new(self, input_bytes).total()
    }

    /// The words that are enough in a core built without the feature `wide`, which firmware is;
    /// `None` if such a core refuses the tool's image or limits as too large.
    pub fn narrow_workspace_words(self, input_bytes: usize) -> Option<usize> {
        let layout = Layout::new(self, input_bytes);
        let tokens = layout.tokens / words::<Token>(1) * (NARROW_TOKEN_BYTES / 4);
        let fits = self.is_narrow() && self.output().is_none_or(Self::is_narrow);
        fits.then(|| layout.total() - layout.tokens + tokens)
    }

    /// Whether every offset that a check can need fits 16 bits.
    pub(crate) fn is_narrow(self) -> bool {
        let bytes = self.limits().bytes as usize;
        let layout = Layout::new(self, bytes);
        let tokens = layout.tokens / (size_of::<Token>() / 4);
        bytes.max(tokens).max(layout.arena * 4).max(self.image.bytes.len()) < usize::from(u16::MAX)
    }
}
