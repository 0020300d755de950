//! What the plans say of each scalar, key and container, however those were read.

use bytemuck::Contiguous;

use super::number::NumberParts;
use super::windows::ByteWindow;
use crate::eval::scalar;
use crate::image::keys::KeyDigest;
use crate::image::layout::{Assertion, Ref};
use crate::image::plan::fault::{STOP, UNSURE};
use crate::image::plan::{
    Container, ContainerTest, IntegerSpan, KeyEntry, KeyMatch, KeyPatterns, LARGEST_INTEGER,
    Matcher, Plan, RankSpan, Test, TestKind, counter, rank,
};
use crate::image::{Image, layout};
use crate::json::lex;
use crate::pattern::short::ShortTable;
use crate::{Budget, Limit, pattern};

/// The steps of one [`Test`], besides those of its keyword.
const TEST: u64 = 2;
/// The scratch on the stack for a pattern that is no table. It is less than the evaluator gives a
/// backtracking one, so none that ends here can run out of room there.
const PATTERN_WORDS: usize = if cfg!(target_os = "none") { 0 } else { 512 };

/// Each method gives a value's faults; [`UNSURE`] once the budget is spent.
pub(super) struct PlanChecker<'a> {
    pub(super) image: Image<'a>,
    pub(super) budget: Budget,
}

/// What has been seen of a container's children.
#[derive(Clone, Copy, Default)]
pub(super) struct ChildrenSeen {
    /// The bits of the named members, or an array's [`counter`]s.
    pub(super) members: u64,
    pub(super) faults: u64,
    /// As [`Container::min_count`] counts.
    pub(super) count: u32,
}

impl ChildrenSeen {
    /// Counts the item read last, if `array` keeps counters. It must come before each further item.
    #[inline(always)]
    pub(super) fn count_finding(&mut self, array: &Container) {
        if array.is_counted != 0 {
            self.members = self.members.wrapping_add(self.faults & counter::BOTH);
            self.faults &= !counter::BOTH;
        }
    }
}

/// The last of the sorted `spans` that `is_reached`, or else the first.
#[inline(always)]
fn last_from<T>(mut spans: &[T], is_reached: impl Fn(&T) -> bool) -> Option<&T> {
    while spans.len() > 1 {
        let half = spans.len() / 2;
        let (lower, upper) = (spans.get(..spans.len() - half)?, spans.get(half..)?);
        spans = core::hint::select_unpredictable(is_reached(upper.first()?), upper, lower);
    }
    spans.first()
}

impl<'a> PlanChecker<'a> {
    /// Follows the tests from `at`. Each lies before the last, so even a forged image ends. They
    /// are paid for afterwards, but none is begun once the budget is spent.
    #[inline(always)]
    fn follow(
        &mut self,
        mut at: Ref,
        mut answer: impl FnMut(&mut Self, TestKind, &Test) -> Option<bool>,
    ) -> Option<u64> {
        self.budget.spend(TEST).ok()?;
        let (mut faults, mut steps) = (0, 0);
        while at.is_some() {
            let test: &Test = self.image.record(at).ok()?;
            let next = match TestKind::from_integer(test.question)? {
                TestKind::Fail => {
                    faults |= self.image.record::<layout::U64>(test.operand).ok()?.get();
                    test.yes
                }
                question if answer(self, question, test)? => test.yes,
                _ => test.no,
            };
            (at, steps) = (Some(next).filter(|next| next.get() < at.get())?, steps + TEST);
        }
        self.budget.spend(steps).ok().map(|()| faults)
    }

    #[inline(never)]
    pub(super) fn literal(&mut self, tests: Ref) -> u64 {
        self.follow(tests, |_, _, _| None).unwrap_or(UNSURE)
    }

    /// Whether [`string`](Self::string) needs more of a string than its length.
    #[inline(always)]
    pub(super) fn reads_strings(plan: &Plan) -> bool {
        plan.strings.get() | plan.pattern.get() | plan.format.get() | plan.string_tests.get() != 0
    }

    /// Whether every string of `length` bytes has no faults, or every one that `is_ascii`.
    #[inline(always)]
    pub(super) fn takes_length(
        plan: &Plan,
        length: usize,
        is_ascii: impl FnOnce() -> bool,
    ) -> bool {
        let (length, least) = (length as u32, plan.min_length.get());
        // A character takes one to four bytes, which mostly settles it without counting.
        length.wrapping_sub(least) < plan.plain_lengths.get()
            && (least <= 1 || length.div_ceil(4) >= least || is_ascii())
    }

    /// Whether a plain integer is sure to have no faults.
    #[inline(always)]
    pub(super) fn takes_integer(plan: &Plan, integer: i64) -> bool {
        integer >= plan.min_integer.get() && integer <= plan.max_integer.get()
    }

    /// The faults of a string's length, where escapes add `surplus` bytes to its `text`.
    #[inline(always)]
    pub(super) fn length(plan: &Plan, text: &[u8], surplus: usize) -> u64 {
        let (least, most) = (plan.min_length.get() as usize, plan.max_length.get() as usize);
        let bytes = text.len().wrapping_sub(surplus);
        // A character takes one to four bytes, which mostly settles it without counting.
        if bytes.div_ceil(4) >= least && bytes <= most
            || (least..=most).contains(&lex::count_characters(text).wrapping_sub(surplus))
        {
            return 0;
        }
        plan.length_faults.into()
    }

    /// For a decoded string.
    #[inline(always)]
    pub(super) fn string(
        &mut self,
        plan: &Plan,
        digest: impl FnOnce() -> KeyDigest,
        text: &[u8],
    ) -> u64 {
        let listed = || digest().find(self.image, self.image.record(plan.strings).ok()?, text);
        let faults = match plan.strings.is_some().then(listed).flatten() {
            Some(entry) => entry.bit.get(),
            None => match Self::length(plan, text, 0) {
                0 if plan.pattern.is_some() || plan.format.is_some() => {
                    self.match_string(plan, text).unwrap_or(UNSURE)
                }
                0 if plan.string_tests.is_some() => self.test_string(plan.string_tests, text),
                faults => faults,
            },
        };
        // An empty string may be repaired by leaving it out.
        if faults & STOP != 0 && text.is_empty() { UNSURE } else { faults }
    }

    /// [`string`](Self::string), in a function of its own.
    #[inline(never)]
    pub(super) fn plain_string(&mut self, plan: &Plan, text: &[u8]) -> u64 {
        self.string(plan, || KeyDigest::new(text), text)
    }

    #[inline(always)]
    fn is_match(&mut self, matcher: &Matcher, text: &[u8]) -> Option<bool> {
        if matcher.table.is_some() {
            let table: &ShortTable = self.image.record(matcher.table).ok()?;
            if let Some(found) = table.is_match(text) {
                return self.budget.spend(TEST + text.len() as u64).ok().map(|()| found);
            }
            #[cfg(has_blocks)]
            return table.search(self.image.blob(matcher.program).ok()?, text, &mut self.budget);
        }
        let program = self.image.blob(matcher.program).ok()?;
        match pattern::is_match(program, text, &mut [], &mut self.budget) {
            Err(Limit::Workspace) if PATTERN_WORDS != 0 => {
                self.is_match_with_scratch(program, text)
            }
            outcome => outcome.ok(),
        }
    }

    #[inline(never)]
    fn is_match_with_scratch(&mut self, program: &[u8], text: &[u8]) -> Option<bool> {
        pattern::is_match(program, text, &mut [0; PATTERN_WORDS], &mut self.budget).ok()
    }

    #[inline(always)]
    fn match_string(&mut self, plan: &Plan, text: &[u8]) -> Option<u64> {
        let (image, pattern, format) = (self.image, plan.pattern, plan.format);
        let mut faults = 0;
        if pattern.is_some() {
            let is_match = self.is_match(image.record(pattern).ok()?, text)?;
            faults = plan.pattern_faults.get(usize::from(is_match))?.get();
        }
        Some(if faults & STOP != 0 {
            faults
        } else if format.is_some()
            && !scalar::has_format(image, format, text, &mut self.budget).ok()?
        {
            plan.length_faults.into()
        } else if plan.string_tests.is_some() {
            faults | self.test_string(plan.string_tests, text)
        } else {
            faults
        })
    }

    #[inline(never)]
    fn test_string(&mut self, tests: Ref, text: &[u8]) -> u64 {
        let answer = |this: &mut Self, question, test: &Test| {
            if question == TestKind::Pattern {
                return this.is_match(this.image.record(test.operand).ok()?, text);
            }
            let keyword = (Assertion::from_integer(test.keyword)?, test.operand);
            let (image, budget) = (this.image, &mut this.budget);
            // The commonest is spared a call.
            match keyword.0 {
                Assertion::Format => scalar::has_format(image, keyword.1, text, budget),
                _ => scalar::string_passes(image, keyword, text, &mut [], budget),
            }
            .ok()
        };
        self.follow(tests, answer).unwrap_or(UNSURE)
    }

    #[inline(always)]
    fn is_on_step(plan: &Plan, rank: i64) -> bool {
        plan.step.get() == 0 || rank.checked_rem(plan.step.get()) == Some(0)
    }

    /// For a plain integer. With no answer, it takes [`number`](Self::number).
    #[inline(never)]
    pub(super) fn integer(&self, plan: &Plan, integer: i64) -> Option<u64> {
        let is_covered = match plan.step.get() {
            0 => integer.unsigned_abs() <= LARGEST_INTEGER as u64,
            _ => Self::is_on_step(plan, integer.checked_mul(rank::ONE)?),
        };
        let spans = self.image.list::<IntegerSpan>(plan.integers).ok().filter(|_| is_covered)?;
        let faults = last_from(spans, |span| span.least.get() <= integer)?.faults.get();
        (faults & UNSURE == 0).then_some(faults)
    }

    /// For the number `text`, which starts `window`.
    #[inline(always)]
    pub(super) fn number(
        &mut self,
        plan: &Plan,
        number: NumberParts,
        window: &ByteWindow,
        text: &[u8],
    ) -> u64 {
        let rank = number.rank(window, text).filter(|&rank| Self::is_on_step(plan, rank));
        if rank.is_some_and(|rank| rank >= plan.min_rank.get() && rank <= plan.max_rank.get()) {
            return 0;
        }
        self.test_number(plan, rank, text, (number.is_plain(), number.is_whole(text)))
    }

    #[inline(never)]
    fn test_number(
        &mut self,
        plan: &Plan,
        rank: Option<i64>,
        text: &[u8],
        (is_plain, is_whole): (bool, Option<bool>),
    ) -> u64 {
        let span = rank.and_then(|rank| {
            let spans = self.image.list::<RankSpan>(plan.ranks).ok()?;
            last_from(spans, |span| span.least.get() <= rank)
                .filter(|span| (span.least.get()..=span.most.get()).contains(&rank))
        });
        if is_plain && span.is_some_and(|span| span.takes_plain != 0) {
            return 0;
        }
        let answer = |this: &mut Self, question, test: &Test| match question {
            TestKind::Plain => Some(is_plain),
            TestKind::Whole => is_whole
                .or_else(|| Some(scalar::decimal(text, &mut this.budget).ok()?.is_integer())),
            _ => {
                let keyword = (Assertion::from_integer(test.keyword)?, test.operand);
                scalar::number_passes(this.image, keyword, text, &mut [], &mut this.budget).ok()
            }
        };
        self.follow(span.map_or(plan.number_tests, |span| span.tests), answer).unwrap_or(UNSURE)
    }

    /// The entry of the decoded `key`, if it has one, the plan of its value, and the key's faults.
    #[inline(always)]
    pub(super) fn member(
        &mut self,
        object: &Container,
        digest: KeyDigest,
        key: &[u8],
    ) -> (Option<&'a KeyEntry>, Ref, u64) {
        match digest.find(self.image, &object.keys, key) {
            Some(entry) => (Some(entry), entry.operand, entry.faults.get()),
            None if object.is_irregular == 0 => (None, object.others, 0),
            None => {
                let (plan, faults) =
                    self.other_member(object, key).unwrap_or((object.others, UNSURE));
                (None, plan, faults)
            }
        }
    }

    #[inline(never)]
    pub(super) fn other_member(&mut self, object: &Container, key: &[u8]) -> Option<(Ref, u64)> {
        let (image, mut faults) = (self.image, 0);
        if object.names.is_some() {
            faults = self.string(image.record(object.names).ok()?, || KeyDigest::new(key), key);
        }
        if !object.patterns.is_some() {
            return Some((object.others, faults));
        }
        let (patterns, mut matched): (&KeyPatterns, _) = (image.record(object.patterns).ok()?, 0);
        for (matcher, bit) in image.list::<Matcher>(patterns.programs).ok()?.iter().zip(0..64) {
            matched |= u64::from(self.is_match(matcher, key)?) << bit;
        }
        let mut matches = image.list::<KeyMatch>(patterns.matches).ok()?.iter().take(128);
        Some((matches.find(|known| known.programs.get() == matched)?.plan, faults))
    }

    /// The plan of an array's item.
    #[inline(always)]
    pub(super) fn item(&self, array: &Container, index: u32) -> Option<&'a Plan> {
        let prefix = self.image.list::<Ref>(array.prefix).ok()?;
        self.image.record(prefix.get(index as usize).copied().unwrap_or(array.others)).ok()
    }

    /// Whether a container has its required members, or as many items as it must.
    #[inline(always)]
    pub(super) fn has_enough(plan: &Container, seen: &ChildrenSeen) -> bool {
        plan.required.get() & !seen.members == 0 && seen.count >= plan.min_count.get()
    }

    /// For a container that has ended. `size` gives the number of all its children.
    #[inline(always)]
    pub(super) fn container(
        &mut self,
        plan: &Container,
        seen: &ChildrenSeen,
        size: impl Fn() -> usize,
    ) -> u64 {
        if seen.faults & STOP != 0 {
            seen.faults & STOP
        } else if !Self::has_enough(plan, seen) || seen.count > plan.max_count.get() {
            plan.count_faults.into()
        } else if !plan.tests.is_some() {
            0
        } else if plan.outcomes.is_some() {
            let low = |bits: u64, count: u8| bits as u32 & !u32::MAX.wrapping_shl(count.into());
            let faults =
                low(seen.faults >> 2, plan.tested_faults).wrapping_shl(plan.tested_members.into());
            let at =
                plan.outcomes.get().wrapping_add(faults | low(seen.members, plan.tested_members));
            self.image.record::<u8>(Ref::new(at)).map_or(UNSURE, |&faults| faults.into())
        } else {
            let size = if plan.tests_size != 0 { size() } else { 0 };
            self.test_container(plan, (seen.members, seen.faults), size).unwrap_or(UNSURE)
        }
    }

    /// `seen` has the members' bits and the children's faults.
    #[inline(never)]
    fn test_container(&mut self, plan: &Container, seen: (u64, u64), size: usize) -> Option<u64> {
        self.budget.spend(TEST).ok()?;
        let mut seen = ChildrenSeen { members: seen.0, faults: seen.1, count: 0 };
        seen.count_finding(plan);
        let (mut at, mut faults, mut steps) = (plan.tests, 0, 0);
        while at.is_some() {
            let test: &ContainerTest = self.image.record(at).ok()?;
            let next = test.next(seen.members, seen.faults, size).get();
            (next < at.get()).then_some(())?;
            (at, faults, steps) = (Ref::new(next), faults | test.adds.get(), steps + TEST);
        }
        self.budget.spend(steps).ok().map(|()| faults)
    }
}
