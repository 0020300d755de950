//! Drives the one-pass check over JSON text.
//!
//! The methods that are always inlined make up one loop, and take the commonest spellings from a
//! single window. Each has a partner that is never inlined, and takes any spelling.

mod cursor;
mod keys;
mod scalars;
#[cfg(has_blocks)]
pub(super) mod shallow;
mod space;
mod tags;

use core::hint::cold_path;

use super::checker::{ChildrenSeen, PlanChecker};
use super::distinct::{Hashes, NearHashes, ValueHash, of_number};
use super::record::Recorder;
use super::sites::FaultSite;
use super::vectors::{Baseline, Vectors};
use super::windows::{Tail, part};
use super::{DEPTH, Scratch};
use crate::Budget;
use crate::image::Tool;
use crate::image::keys::KeyDigest;
use crate::image::layout::Ref;
use crate::image::plan::fault::STOP;
use crate::image::plan::{Container, Plan, vouch};
use crate::json::scan::StopBytes;
use crate::json::{Type, mark};
use cursor::Cursor;
use scalars::{ScannedValue, string_digest};
use space::Indentation;

/// The faults of the whole of `text`. With no answer, the recorder has stopped the scan, or the
/// text may not be JSON or within the limits.
#[inline(always)]
pub(super) fn scan<R: Recorder>(
    tool: &Tool<'_>,
    text: &[u8],
    scratch: &mut dyn Scratch,
    recorder: &mut R,
) -> Option<u64> {
    #[cfg(all(has_blocks, target_arch = "x86_64"))]
    if let Some(vectors) = super::vectors::Avx2::detect() {
        return scan_with(vectors, tool, text, scratch, recorder);
    } else if !R::KEEPS_SITES {
        // So few processors lack AVX2 that their tape is left to the parser, which saves 27 KB.
        return None;
    }
    scan_with(Baseline, tool, text, scratch, recorder)
}

#[inline(always)]
fn scan_with<R: Recorder>(
    vectors: impl Vectors,
    tool: &Tool<'_>,
    text: &[u8],
    scratch: &mut dyn Scratch,
    recorder: &mut R,
) -> Option<u64> {
    vectors.apart(
        tool,
        text,
        scratch,
        recorder,
        #[inline(always)]
        move |tool, text, scratch, recorder| {
            let (image, record) = (tool.image, tool.record);
            let fits = text.len() <= record.max_bytes.get() as usize && record.plan.is_some();
            fits.then_some(())?;
            let (values, mut tail, mut near) =
                (record.max_values.get() as usize, Tail::EMPTY, NearHashes::new());
            tail.fill(text);
            let hashes = Hashes::new(&mut near, scratch, text.len(), values);
            let checker = PlanChecker { image, budget: budget_for(text) };
            let mut scanner = Scanner::new(checker, text, hashes, recorder);
            // Each value but the last takes two bytes, so most calls need no counting.
            if text.len() / 2 >= values {
                scanner.values_left = Some(values.checked_sub(1)?);
            }
            let (plan, depth) = (image.record(record.plan).ok()?, record.max_depth.get() as usize);
            let faults =
                scanner.root(vectors, plan, depth.min(DEPTH), &mut Cursor::new(text, &tail, 0)?)?;
            (scanner.non_ascii == 0 || is_utf8(text)).then_some(faults)
        },
    )
}

#[inline(always)]
fn budget_for(text: &[u8]) -> Budget {
    Budget::new(4096 + 24 * text.len() as u64)
}

/// The whole text is far quicker to check than each string is. What was found of a string that is
/// not UTF-8 does no harm meanwhile, since the call is refused either way.
#[inline(never)]
fn is_utf8(text: &[u8]) -> bool {
    cfg_select! {
        has_blocks => { crate::json::blocks::is_utf8(text) }
        _ => { str::from_utf8(text).is_ok() }
    }
}

/// Whether there is only white space from `at` on.
#[inline(always)]
fn is_end(text: &[u8], at: usize) -> bool {
    at == text.len() || StopBytes::NotSpace.find(text, at) == text.len()
}

/// An open container.
#[derive(Clone, Copy)]
struct OpenContainer<'a> {
    /// The plan of its place, and the one that its tags chose.
    general: &'a Container,
    plan: &'a Container,
    seen: ChildrenSeen,
    /// The member that is likely to come next.
    expected: Ref,
    /// How many hashes it has put on their stack.
    hashed: u32,
    /// The offset of its opening bracket.
    start: u32,
    /// The bracket that ends it.
    closer: u8,
    /// The level of its children, from 1.
    depth: u8,
    /// Two of its items may be equal.
    may_repeat: bool,
}

impl<'a> OpenContainer<'a> {
    #[inline(always)]
    fn new(
        general: &'a Container,
        plan: &'a Container,
        start: usize,
        (closer, depth): (u8, u8),
    ) -> Self {
        Self {
            general,
            plan,
            seen: ChildrenSeen { faults: plan.faults.into(), ..ChildrenSeen::default() },
            expected: plan.first,
            hashed: 0,
            start: start as u32,
            closer,
            depth,
            may_repeat: false,
        }
    }

    /// The number of its children.
    #[inline(always)]
    fn size(&self) -> usize {
        match self.closer {
            b']' => self.seen.count as usize,
            _ => self.seen.members.count_ones() as usize + self.hashed as usize,
        }
    }

    fn doubt_items(&mut self) {
        (self.seen.faults, self.may_repeat) = (self.seen.faults | self.plan.repeat_fault(), true);
    }
}

struct Scanner<'a, R> {
    checker: PlanChecker<'a>,
    hashes: Hashes<'a>,
    text: &'a [u8],
    /// Zero only if all the strings so far are ASCII.
    non_ascii: u32,
    indentation: Indentation,
    values_left: Option<usize>,
    recorder: &'a mut R,
}

/// The marks of a value that has `faults`, for the [`vouch`] bits of its plan.
#[inline(always)]
fn marks(vouches: u8, faults: u64) -> u32 {
    let passes = if vouches & vouch::PASSES != 0 && faults == 0 { mark::VOUCHED } else { 0 };
    passes | if vouches & vouch::DECLARED != 0 { mark::DECLARED } else { 0 }
}

impl<'a, R: Recorder> Scanner<'a, R> {
    #[inline(always)]
    fn new(
        checker: PlanChecker<'a>,
        text: &'a [u8],
        hashes: Hashes<'a>,
        recorder: &'a mut R,
    ) -> Self {
        Self {
            checker,
            hashes,
            text,
            non_ascii: 0,
            indentation: Indentation::USUAL,
            values_left: None,
            recorder,
        }
    }

    /// Adds the faults of the scalar at `start` to those of its container.
    #[inline(always)]
    fn add(
        &mut self,
        frame: &mut OpenContainer<'a>,
        (plan, faults): (&Plan, u64),
        start: usize,
    ) -> Option<()> {
        frame.seen.faults |= faults;
        if R::KEEPS_SITES && faults & STOP != 0 {
            cold_path();
            self.add_scalar_site(frame, plan, faults, start)?;
        }
        Some(())
    }

    #[cold]
    fn add_scalar_site(
        &mut self,
        frame: &OpenContainer<'a>,
        plan: &Plan,
        faults: u64,
        start: usize,
    ) -> Option<()> {
        let site = FaultSite {
            start: start as u32,
            end: start as u32,
            index: frame.seen.count.wrapping_sub(1),
            node: plan.node,
            is_declared: plan.vouches & vouch::DECLARED != 0,
            ..FaultSite::default()
        };
        self.recorder.fault(site, faults, frame.plan.sole_node.is_some())
    }

    /// Tells the recorder of the innermost container, which has `faults` and ends at `end`.
    #[cold]
    fn add_site(&mut self, stack: &[OpenContainer<'a>], faults: u64, end: usize) -> Option<()> {
        let (frame, around) = stack.split_last()?;
        let (plan, seen) = (frame.plan, &frame.seen);
        let is_traced = plan.sole_node.is_some() && !frame.may_repeat;
        let site = FaultSite {
            start: frame.start,
            end: end as u32,
            index: around.last().map_or(0, |outer| outer.seen.count.wrapping_sub(1)),
            size: frame.size() as u32,
            node: if is_traced { plan.sole_node } else { Ref::NONE },
            plan: self.checker.image.place_of(plan),
            members: seen.members,
            is_traced,
            is_declared: plan.vouches & vouch::DECLARED != 0,
            has_own_faults: !PlanChecker::has_enough(plan, seen)
                || seen.count > plan.max_count.get(),
            has_others: frame.hashed != 0,
        };
        self.recorder.fault(
            site,
            faults,
            around.last().is_none_or(|it| it.plan.sole_node.is_some()),
        )
    }

    #[inline(always)]
    fn root(
        &mut self,
        vectors: impl Vectors,
        mut plan: &'a Plan,
        most_depth: usize,
        cursor: &mut Cursor<'a>,
    ) -> Option<u64> {
        if self.token(vectors, &0, cursor)?[0] | 0x20 != b'{' {
            // The tape of so rare a call is left to the parser.
            return R::KEEPS_SITES.then(|| self.root_scalar(plan, *cursor))?;
        }
        let mut stack = heapless::Vec::<OpenContainer<'a>, DEPTH>::new();
        let mut resumed = None;
        if let Some(first) = self.recorder.first_members().filter(|first| first.members != 0) {
            let object = self.checker.image.record(plan.object).ok()?;
            let seen = ChildrenSeen { members: first.members, faults: first.faults, count: 0 };
            stack
                .push(OpenContainer { seen, ..OpenContainer::new(object, object, 0, (b'}', 1)) })
                .ok()?;
            cursor.seek(first.end)?;
            (self.non_ascii, resumed) = (first.non_ascii, Some(first.is_open));
        }
        loop {
            let (mut frame, mut is_open);
            if let Some(has_more) = resumed.take() {
                (frame, is_open) = (stack.last_mut()?, has_more);
            } else {
                (stack.len() < most_depth).then_some(())?;
                let closer = cursor.window()[0].wrapping_add(2);
                let general = if closer == b'}' { plan.object } else { plan.array };
                let general = self.checker.image.record(general).ok()?;
                let depth = stack.len() as u8 + 1;
                stack.push(self.open(vectors, general, (closer, depth), cursor)?).ok()?;
                frame = stack.last_mut()?;
                is_open = self.has_children(vectors, frame, cursor)?;
            }
            plan = loop {
                if is_open && let Some(inner) = self.children(vectors, frame, cursor)? {
                    break inner;
                }
                let faults = self.close(frame)?;
                if R::KEEPS_SITES && faults & STOP != 0 {
                    self.add_site(&stack, faults, cursor.offset())?;
                }
                let [.., outer, closed] = &mut stack[..] else {
                    return is_end(self.text, cursor.offset()).then_some(faults);
                };
                outer.seen.faults |= faults;
                if outer.plan.is_distinct != 0 {
                    self.hash_item(outer, closed.start as usize, cursor.offset());
                }
                is_open = self.has_more(vectors, outer.closer, &outer.depth, cursor)?;
                // In a list of objects or of rows, each takes over the frame of the one before.
                if is_open
                    && outer.plan.is_uniform_array != 0
                    && self.token(vectors, &outer.depth, cursor)?[0]
                        == closed.closer.wrapping_sub(2)
                {
                    self.count_item(outer);
                    *closed =
                        self.open(vectors, closed.general, (closed.closer, closed.depth), cursor)?;
                    is_open = self.has_children(vectors, closed, cursor)?;
                    frame = closed;
                    continue;
                }
                stack.pop();
                frame = stack.last_mut()?;
            };
        }
    }

    /// A call's `null` stands for `{}`, and its string may be repaired, so no fault here is certain.
    #[cold]
    fn root_scalar(&mut self, plan: &Plan, mut cursor: Cursor<'a>) -> Option<u64> {
        let holder = self.checker.image.record(plan.array).ok()?;
        let mut frame = OpenContainer {
            seen: ChildrenSeen::default(),
            ..OpenContainer::new(holder, holder, 0, (0, 0))
        };
        let read = self.scalar(Baseline, plan, &mut frame, &mut cursor);
        self.recorder.forget_faults();
        (read.is_some() && frame.seen.faults == 0 && is_end(self.text, cursor.offset()))
            .then_some(0)
    }

    #[inline(always)]
    fn open(
        &mut self,
        vectors: impl Vectors,
        general: &'a Container,
        (closer, depth): (u8, u8),
        cursor: &mut Cursor<'a>,
    ) -> Option<OpenContainer<'a>> {
        let start = cursor.offset();
        cursor.skip(1)?;
        let plan =
            if general.tag.is_some() { self.by_tags(vectors, general, cursor)? } else { general };
        self.recorder.open(if closer == b'}' { Type::Object } else { Type::Array })?;
        Some(OpenContainer::new(general, plan, start, (closer, depth)))
    }

    /// Passes the closing bracket of a container that has just opened, if it is empty.
    #[inline(always)]
    fn has_children(
        &mut self,
        vectors: impl Vectors,
        frame: &OpenContainer<'a>,
        cursor: &mut Cursor<'a>,
    ) -> Option<bool> {
        if self.token(vectors, &frame.depth, cursor)?[0] != frame.closer {
            return Some(true);
        }
        cursor.skip(1).map(|()| false)
    }

    #[inline(always)]
    fn close(&mut self, frame: &mut OpenContainer<'a>) -> Option<u64> {
        if frame.hashed != 0 && !self.hashes.pop_distinct(frame.hashed as usize) {
            // Equal keys are the parser's to name.
            (frame.closer == b']').then_some(())?;
            frame.doubt_items();
        }
        if let Some(left) = &mut self.values_left {
            cold_path();
            *left = left.checked_sub(frame.size())?;
        }
        let faults = self.checker.container(frame.plan, &frame.seen, || frame.size());
        let (plan, seen) = (frame.plan, &frame.seen);
        let is_complete = faults != 0
            && plan.vouches & vouch::COMPLETE != 0
            && PlanChecker::has_enough(plan, seen);
        self.recorder
            .close(marks(plan.vouches, faults) | if is_complete { mark::COMPLETE } else { 0 });
        Some(faults)
    }

    /// Reads to the end of the container, or to a child that is a container, whose plan it gives.
    #[inline(always)]
    fn children(
        &mut self,
        vectors: impl Vectors,
        frame: &mut OpenContainer<'a>,
        cursor: &mut Cursor<'a>,
    ) -> Option<Option<&'a Plan>> {
        if frame.closer == b'}' {
            loop {
                let plan = self.key(vectors, frame, cursor)?;
                let plan = self.checker.image.record(plan).ok()?;
                if self.scalar(vectors, plan, frame, cursor)? == ScannedValue::Container {
                    return Some(Some(plan));
                }
                if !self.has_more(vectors, b'}', &frame.depth, cursor)? {
                    return Some(None);
                }
            }
        }
        if frame.plan.is_irregular != 0 {
            let mut copy = *cursor;
            let inner = vectors.apart(
                self,
                frame,
                &mut copy,
                (),
                #[inline(always)]
                move |this, frame, cursor, ()| this.irregular_items(vectors, frame, cursor),
            );
            *cursor = copy;
            return inner;
        }
        let plan = self.checker.image.record(frame.plan.others).ok()?;
        loop {
            self.count_item(frame);
            if self.scalar(vectors, plan, frame, cursor)? == ScannedValue::Container {
                return Some(Some(plan));
            }
            if !self.has_more(vectors, b']', &frame.depth, cursor)? {
                return Some(None);
            }
        }
    }

    #[inline(always)]
    fn count_item(&mut self, array: &mut OpenContainer<'a>) {
        self.recorder.item(array.seen.count);
        array.seen.count = array.seen.count.wrapping_add(1);
    }

    /// [`children`](Self::children) for a tuple, or for items that must differ or are counted.
    #[inline(always)]
    fn irregular_items(
        &mut self,
        vectors: impl Vectors,
        frame: &mut OpenContainer<'a>,
        place: &mut Cursor<'a>,
    ) -> Option<Option<&'a Plan>> {
        let (image, array, cursor) = (self.checker.image, frame.plan, &mut { *place });
        let prefix = image.list::<Ref>(array.prefix).ok()?;
        let inner = loop {
            let plan = prefix.get(frame.seen.count as usize).unwrap_or(&array.others);
            let (plan, window) =
                (image.record(*plan).ok()?, self.token(vectors, &frame.depth, cursor)?);
            let start = cursor.offset();
            frame.seen.count_finding(array);
            self.count_item(frame);
            match self.scalar(vectors, plan, frame, cursor)? {
                ScannedValue::Container => break Some(plan),
                _ if array.is_distinct == 0 => {}
                ScannedValue::ShortString(length) => {
                    let hash = string_digest(window, length).hash();
                    self.push_item(frame, Some(ValueHash::of_scalar(hash)));
                }
                ScannedValue::ShortInteger(length) if window[0] != b'-' => {
                    let hash = !KeyDigest::of_prefix(part(window, 0), length).hash();
                    self.push_item(frame, Some(ValueHash::of_scalar(hash)));
                }
                _ => self.hash_item(frame, start, cursor.offset()),
            }
            if !self.has_more(vectors, b']', &frame.depth, cursor)? {
                break None;
            }
        };
        *place = *cursor;
        Some(inner)
    }

    /// Notes the item that lies from `start` to `end`.
    #[inline(never)]
    fn hash_item(&mut self, array: &mut OpenContainer<'a>, start: usize, end: usize) {
        let paid = self.checker.budget.spend(2 * end.saturating_sub(start) as u64).ok();
        let hash = paid.and_then(|()| match self.text.get(start..end)? {
            number @ [b'-' | b'0'..=b'9', ..] => of_number(number).map(ValueHash::of_scalar),
            _ => self.hashes.of_value(self.text, start..end),
        });
        self.push_item(array, hash);
    }

    #[inline(always)]
    fn push_item(&mut self, array: &mut OpenContainer<'a>, hash: Option<u64>) {
        if hash.and_then(|hash| self.push_hash(array, hash)).is_none() {
            array.doubt_items();
        }
    }

    #[inline(always)]
    fn push_hash(&mut self, frame: &mut OpenContainer<'a>, hash: u64) -> Option<()> {
        self.hashes.push(hash).map(|()| frame.hashed = frame.hashed.wrapping_add(1))
    }
}
