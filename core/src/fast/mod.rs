//! Parsing and checking fused in one pass, for the calls that are valid just as they were sent.
//!
//! It follows a [`Plan`] for each place, and answers "yes" or "cannot say". It never refuses: any
//! doubt, and every fault, goes to the reference evaluator. So it has one thing to get right, that
//! the evaluator would accept unchanged whatever it accepts. It needs no workspace, and what it
//! does beyond reading each byte once is paid from a budget of its own.

mod record;
pub mod tree;

use bytemuck::{Contiguous, Pod};

use crate::eval::scalar;
use crate::image::layout::{Assertion, Keyword, ObjectPlan, Plan, Ref, tool_flag, types};
use crate::image::{Image, Tool, keys};
use crate::json::lex::{self, byte_at, skip_space};
use crate::json::{Json, Tape, TokenId, Type, mark, raw};
use crate::{Budget, sort};
pub(crate) use record::Doubts;
use record::{Recorder, TapeRecorder};

/// Deeper calls are left to the evaluator.
pub(crate) const DEPTH: usize = 16;
/// So are calls with more undeclared keys than this in the objects open at one time.
const LOOSE_KEYS: usize = 48;

impl Tool<'_> {
    /// True only if `input` passes the schema with nothing to repair, add or take out. False says
    /// nothing. The caller's scopes, guards and rules are not looked at.
    #[inline]
    pub fn accepts_as_sent(self, input: &[u8]) -> bool {
        scan(self, input, &mut ()).is_some()
    }

    /// True only if a whole check would accept the call unchanged. False says nothing.
    #[inline]
    pub fn accepts_at_once(self, caller: &Json<'_>, input: &[u8]) -> bool {
        self.is_only_a_schema_for(caller) && self.accepts_as_sent(input)
    }

    /// Whether `caller` may call it, and no guard, rule or added field has a say in the arguments.
    #[inline]
    pub fn is_only_a_schema_for(self, caller: &Json<'_>) -> bool {
        !self.has(tool_flag::READS_ARGUMENTS) && self.is_open_to(caller)
    }
}

/// [`Tool::accepts_as_sent`] for the tape's input, but for the scalars that it adds to `doubts`.
/// On success the tape holds the input.
pub(crate) fn read_onto_tape(tool: Tool<'_>, tape: &mut Tape<'_>, doubts: &mut Doubts) -> bool {
    let mut recorder = TapeRecorder::new(tape.tokens, doubts, true);
    if scan(tool, tape.input, &mut recorder).is_none() {
        return false;
    }
    recorder.end_siblings();
    let (used, escaped) = (recorder.used, recorder.flags & mark::TEXT_ESCAPED != 0);
    if escaped && (0..used).any(|id| tape.decode(TokenId(id)).is_err()) {
        tape.arena_used = 0;
        return false;
    }
    tape.tokens_used = used as usize;
    true
}

/// Reads the tape's input as far as the first scalar that its plan does not accept. Only that and
/// the containers around it may then be looked at.
pub(crate) fn read_to_first_doubt(tool: Tool<'_>, tape: &mut Tape<'_>) -> Option<TokenId> {
    let mut doubts = Doubts::new();
    let mut recorder = TapeRecorder::new(tape.tokens, &mut doubts, false);
    scan(tool, tape.input, &mut recorder);
    tape.tokens_used = recorder.used as usize;
    doubts.first().copied().filter(|&doubt| tape.decode(doubt).is_ok())
}

/// The steps for all that goes beyond reading a call of `length` bytes.
#[inline]
pub(crate) fn allowance(length: usize) -> Budget {
    Budget::new(4096 + 16 * length as u64)
}

/// An open container.
#[derive(Clone, Copy)]
enum Open<'a> {
    Nothing,
    Array {
        plan: &'a Plan,
        items: &'a Plan,
        count: u32,
    },
    /// `seen` has the bit of each declared member so far. The hashes of the others start at `loose`.
    Object {
        plan: &'a ObjectPlan,
        seen: u64,
        loose: u32,
    },
}

type LooseKeys = heapless::Vec<u32, LOOSE_KEYS>;

#[inline(never)]
fn scan(tool: Tool<'_>, text: &[u8], recorder: &mut impl Recorder) -> Option<()> {
    let (image, record) = (tool.image, tool.record);
    if text.len() > record.max_bytes.get() as usize {
        return None;
    }
    let plan_at = |at| optional::<Plan>(image, at);
    let mut budget = allowance(text.len());
    let mut stack = heapless::Vec::<Open<'_>, DEPTH>::new();
    let mut loose = LooseKeys::new();
    let (mut plan, mut open, mut at) = (plan_at(record.plan)?, Open::Nothing, 0);
    let mut values_left = record.max_values.get();
    loop {
        values_left = values_left.checked_sub(1)?;
        let first = skip_space(text, &mut at);
        if first == b'"' {
            at = string(image, plan, text, at + 1, recorder, &mut budget)
                .or_else(|| recorder.doubt(text, at))?;
        } else if first | 0x20 == b'{' {
            if stack.len() >= record.max_depth.get() as usize {
                return None;
            }
            stack.push(open).ok()?;
            at += 1;
            if first == b'{' {
                let mut object = optional::<ObjectPlan>(image, plan.object)?;
                if object.tag.is_some() {
                    object = tagged_plan(image, object, text, at, &mut budget)?;
                }
                recorder.open(Type::Object)?;
                let (mut seen, start) = (0, loose.len() as u32);
                let is_empty = skip_space(text, &mut at) == b'}';
                if !is_empty {
                    plan = plan_at(member(
                        image,
                        object,
                        text,
                        &mut at,
                        (&mut seen, &mut loose, start),
                        recorder,
                    )?)?;
                }
                open = Open::Object { plan: object, seen, loose: start };
                if !is_empty {
                    continue;
                }
            } else {
                let items = plan_at(plan.items)?;
                recorder.open(Type::Array)?;
                recorder.item(0);
                let is_empty = skip_space(text, &mut at) == b']';
                open = Open::Array { plan, items, count: u32::from(!is_empty) };
                if !is_empty {
                    plan = items;
                    continue;
                }
            }
        } else if first <= b'9' {
            at = number(image, plan, text, at, recorder, &mut budget)
                .or_else(|| recorder.doubt(text, at))?;
        } else {
            at = literal(plan.literals, text, at, recorder).or_else(|| recorder.doubt(text, at))?;
        }
        loop {
            let byte = skip_space(text, &mut at);
            at += 1;
            match &mut open {
                Open::Object { plan: object, seen, loose: start } => {
                    if byte == b',' {
                        plan = plan_at(member(
                            image,
                            object,
                            text,
                            &mut at,
                            (seen, &mut loose, *start),
                            recorder,
                        )?)?;
                        break;
                    } else if byte != b'}' || object.required.get() & !*seen != 0 {
                        return None;
                    }
                    loose.truncate(*start as usize);
                }
                Open::Array { plan: array, items, count } => {
                    if byte == b',' {
                        recorder.item(*count);
                        (plan, *count) = (*items, *count + 1);
                        break;
                    } else if byte != b']'
                        || *count < array.min_items.get()
                        || *count > array.max_items.get()
                    {
                        return None;
                    }
                }
                Open::Nothing => return (at > text.len()).then_some(()),
            }
            recorder.close();
            open = stack.pop()?;
        }
    }
}

/// The plan at `at`. Where there is none, the value is left to the evaluator.
#[inline(always)]
fn optional<T: Pod>(image: Image<'_>, at: Ref) -> Option<&T> {
    if at.is_some() { image.record(at).ok() } else { None }
}

/// Reads a key with no escapes, and its colon.
#[inline(always)]
fn key(text: &[u8], at: &mut usize) -> Option<(usize, usize)> {
    if skip_space(text, at) != b'"' {
        return None;
    }
    let start = *at + 1;
    let end = lex::string(text, start).ok().filter(|end| !end.escaped)?.quote;
    *at = end + 1;
    let has_colon = skip_space(text, at) == b':';
    *at += 1;
    has_colon.then_some((start, end))
}

/// Reads up to a member's value, makes sure that its key is new, and gives its plan.
#[inline(always)]
fn member(
    image: Image<'_>,
    object: &ObjectPlan,
    text: &[u8],
    at: &mut usize,
    (seen, loose, first_loose): (&mut u64, &mut LooseKeys, u32),
    recorder: &mut impl Recorder,
) -> Option<Ref> {
    let (start, end) = key(text, at)?;
    recorder.key(start, end);
    let entry = keys::find(image, &object.keys, text, start, end);
    let (bit, plan) = entry.map_or((0, object.others), |entry| (entry.bit.get(), entry.operand));
    if bit & !*seen == 0 {
        (bit == 0).then_some(())?;
        add_loose_key(text.get(start..end)?, loose, first_loose)?;
    }
    *seen |= bit;
    Some(plan)
}

#[inline(never)]
fn add_loose_key(key: &[u8], loose: &mut LooseKeys, first: u32) -> Option<()> {
    let hash = sort::hash_bytes(key);
    if loose.get(first as usize..)?.contains(&hash) { None } else { loose.push(hash).ok() }
}

/// Looks ahead for the tag of a union, and gives its branch. What is skipped is checked later,
/// with the tag itself, under that branch's plan.
#[inline(never)]
fn tagged_plan<'a>(
    image: Image<'a>,
    union: &ObjectPlan,
    text: &[u8],
    mut at: usize,
    budget: &mut Budget,
) -> Option<&'a ObjectPlan> {
    let (tag, from) = (image.record::<crate::image::layout::KeyEntry>(union.tag).ok()?, at);
    loop {
        let (start, end) = key(text, &mut at)?;
        let first = skip_space(text, &mut at);
        if end - start == tag.length.get() as usize
            && keys::is_entry(image, tag, keys::KeyDigest::new(text, start, end), text, start)
        {
            budget.spend((at - from) as u64).ok()?;
            let end = lex::string(text, at + 1).ok().filter(|end| first == b'"' && !end.escaped)?;
            return optional::<ObjectPlan>(
                image,
                keys::find(image, &union.keys, text, at + 1, end.quote)?.operand,
            );
        }
        at = raw::value_end(text, at)?;
        (skip_space(text, &mut at) == b',').then_some(())?;
        at += 1;
    }
}

#[inline(always)]
fn string(
    image: Image<'_>,
    plan: &Plan,
    text: &[u8],
    start: usize,
    recorder: &mut impl Recorder,
    budget: &mut Budget,
) -> Option<usize> {
    let end = lex::string(text, start).ok()?;
    // A plan that takes no string has an empty range of lengths.
    if end.characters < plan.min_length.get() as usize
        || end.characters > plan.max_length.get() as usize
    {
        return None;
    }
    if plan.strings.is_some() {
        keys::find(
            image,
            image.record(plan.strings).ok().filter(|_| !end.escaped)?,
            text,
            start,
            end.quote,
        )?;
    }
    if plan.string_steps.is_some() {
        passes(
            image,
            plan.string_steps,
            Type::String,
            text.get(start..end.quote).filter(|_| !end.escaped)?,
            budget,
        )?;
    }
    recorder.scalar(
        Type::String as u32 | if end.escaped { mark::TEXT_ESCAPED } else { 0 },
        start,
        end.quote,
    )?;
    Some(end.quote + 1)
}

#[inline(never)]
fn passes(
    image: Image<'_>,
    steps: Ref,
    kind: Type,
    text: &[u8],
    budget: &mut Budget,
) -> Option<()> {
    for step in image.list::<Keyword>(steps).ok()? {
        let step = (Assertion::from_integer(step.code)?, step.operand);
        let passes = if kind == Type::String {
            scalar::string_passes(image, step, text, &mut [], budget)
        } else {
            budget.spend(8).and_then(|()| scalar::number_passes(image, step, text, &mut [], budget))
        };
        passes.ok()?.then_some(())?;
    }
    Some(())
}

#[inline(always)]
fn number(
    image: Image<'_>,
    plan: &Plan,
    text: &[u8],
    start: usize,
    recorder: &mut impl Recorder,
    budget: &mut Budget,
) -> Option<usize> {
    let (end, plain) = match short_integer(text, start) {
        Some((value, end)) if value >= plan.min.get() && value <= plan.max.get() => (end, true),
        _ => other_number(image, plan, text, start, budget)?,
    };
    recorder.scalar(Type::Number as u32 | if plain { mark::PLAIN } else { 0 }, start, end)?;
    Some(end)
}

/// A plain integer of at most 18 digits, and its end.
#[inline(always)]
fn short_integer(text: &[u8], start: usize) -> Option<(i64, usize)> {
    let negative = byte_at(text, start) == b'-';
    let first = start + usize::from(negative);
    let (mut size, mut at) = (0_i64, first);
    // Up to seven digits are read at once: a loop's exit would be mispredicted for most numbers.
    if let Some(bytes) = text.get(first..).and_then(<[u8]>::first_chunk) {
        let digits = u64::from_le_bytes(*bytes) ^ 0x3030_3030_3030_3030;
        let others = (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080;
        let count = others.trailing_zeros() / 8;
        let digits = digits.unbounded_shl(64 - 8 * count);
        let pairs = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul(100).wrapping_add(pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
        size = ((fours.wrapping_mul(10_000).wrapping_add(fours >> 32)) & 0xFFFF_FFFF) as i64;
        at += count as usize;
    }
    while let digit @ b'0'..=b'9' = byte_at(text, at) {
        size = size.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
        at += 1;
    }
    let (count, next) = (at - first, byte_at(text, at));
    let is_plain = (count.wrapping_sub(1) < 18) & (next != b'.') & (next | 0x20 != b'e');
    (is_plain & ((count == 1) | (byte_at(text, first) != b'0')))
        .then_some((if negative { size.wrapping_neg() } else { size }, at))
}

#[inline(never)]
fn other_number(
    image: Image<'_>,
    plan: &Plan,
    text: &[u8],
    start: usize,
    budget: &mut Budget,
) -> Option<(usize, bool)> {
    let (end, plain) = lex::number(text, start).ok()?;
    (plan.accepts & if plain { types::INTEGER } else { types::FRACTION } != 0).then_some(())?;
    passes(image, plan.number_steps, Type::Number, text.get(start..end)?, budget)?;
    Some((end, plain))
}

#[inline(always)]
fn literal(allowed: u8, text: &[u8], at: usize, recorder: &mut impl Recorder) -> Option<usize> {
    let (bit, flags, length) = match text.get(at..)? {
        [b't', b'r', b'u', b'e', ..] => (4, Type::Boolean as u32 | mark::TRUE, 4),
        [b'f', b'a', b'l', b's', b'e', ..] => (2, Type::Boolean as u32, 5),
        [b'n', b'u', b'l', b'l', ..] => (1, Type::Null as u32, 4),
        _ => return None,
    };
    (allowed & bit != 0).then_some(())?;
    recorder.scalar(flags, 0, 0)?;
    Some(at + length)
}
