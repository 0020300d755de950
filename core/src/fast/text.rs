//! Drives the one-pass check over JSON text.
//!
//! The place in the text is the slice of what is left, `rest`. Near the end that moves to a copy
//! with zeros after it, so there is always a whole [`Window`] to read.
//!
//! The methods that are always inlined make up one loop, and take the commonest spellings from a
//! single window. Each has a partner that is never inlined, and takes any spelling.

use core::hint::cold_path;

use super::checker::{Checker, Children};
use super::distinct::{Hashes, NearHashes, ValueHash};
use super::number::Spelling;
use super::record::Recorder;
use super::windows::{Tail, WINDOW, Window, part, wide_mask};
use super::{DEPTH, Scratch};
use crate::Budget;
use crate::image::Tool;
use crate::image::keys::{self, KeyDigest};
use crate::image::layout::Ref;
use crate::image::plan::fault::{STOP, UNSURE};
use crate::image::plan::{Container, KeyEntry, MOST_TAGS, Plan, Tag, vouch};
use crate::json::lex::{self, StringEnd, byte_at};
use crate::json::scan::Class;
use crate::json::{Type, mark, raw};

/// The faults of the whole of `text`. With no answer, it may not be JSON or within the limits.
#[inline(never)]
pub(super) fn scan<R: Recorder>(
    tool: Tool<'_>,
    text: &[u8],
    scratch: &mut dyn Scratch,
    recorder: &mut R,
) -> Option<u64> {
    let (image, record) = (tool.image, tool.record);
    (text.len() <= record.max_bytes.get() as usize && record.plan.is_some()).then_some(())?;
    let (values, mut tail, mut near) =
        (record.max_values.get() as usize, Tail::EMPTY, NearHashes::new());
    tail.fill(text);
    let mut scanner = Scanner {
        checker: Checker { image, budget: Budget::new(4096 + 24 * text.len() as u64) },
        hashes: Hashes::new(&mut near, scratch, text.len(), values),
        text,
        tail: &tail,
        end: text.len(),
        is_utf8: false,
        // Each value but the last takes two bytes, so most calls are too short to need counting.
        values_left: if text.len() / 2 < values { None } else { Some(values.checked_sub(1)?) },
        stopped_by: None,
        recorder,
    };
    let faults = scanner.root(image.record(record.plan).ok()?, record.max_depth.get() as usize);
    faults.or(scanner.stopped_by)
}

/// An open container.
#[derive(Clone, Copy)]
struct Frame<'a> {
    plan: &'a Container,
    seen: Children,
    /// Where its run of hashes starts.
    first_hash: u32,
    /// Where its last item started.
    item: u32,
    /// The bracket that ends it.
    closer: u8,
}

/// What stood where a value belongs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Read {
    /// The start of a container, which has not been passed.
    Container,
    /// A string of so many plain bytes, fewer than 32.
    ShortString(usize),
    /// A plain integer of so many bytes, fewer than 16.
    ShortInteger(usize),
    OtherScalar,
}

struct Scanner<'a, R> {
    checker: Checker<'a>,
    hashes: Hashes<'a>,
    text: &'a [u8],
    tail: &'a Tail,
    /// The offset at which `rest` ends.
    end: usize,
    /// The text is known to be UTF-8.
    #[cfg_attr(not(has_blocks), expect(dead_code))]
    is_utf8: bool,
    values_left: Option<usize>,
    /// The faults at which the scan stopped.
    stopped_by: Option<u64>,
    recorder: &'a mut R,
}

#[inline(always)]
fn skip(rest: &mut &[u8], length: usize) -> Option<()> {
    rest.get(length..).map(|after| *rest = after)
}

/// Reads what follows a child, and says whether another comes.
#[inline(always)]
fn has_more(rest: &mut &[u8], closer: u8) -> Option<bool> {
    loop {
        let (&byte, after) = rest.split_first()?;
        if byte == b',' {
            *rest = after;
            return Some(true);
        } else if byte == closer {
            *rest = after;
            return Some(false);
        }
        skip(rest, Some(Class::NotSpace.find(rest, 0)).filter(|&spaces| spaces > 0)?)?;
    }
}

/// The marks of a value that has `faults`, for the [`vouch`] bits of its plan.
#[inline(always)]
fn marks(vouches: u8, faults: u64) -> u32 {
    let passes = if vouches & vouch::PASSES != 0 && faults == 0 { mark::VOUCHED } else { 0 };
    passes | if vouches & vouch::DECLARED != 0 { mark::DECLARED } else { 0 }
}

impl<'a, R: Recorder> Scanner<'a, R> {
    #[inline(always)]
    fn offset(&self, rest: &[u8]) -> usize {
        self.end.wrapping_sub(rest.len())
    }

    /// No token holds a zero, so `rest` never passes the end of the text, and moves only once.
    #[inline(always)]
    fn window(&mut self, rest: &mut &'a [u8]) -> Option<&'a Window> {
        if rest.len() < WINDOW {
            cold_path();
            (self.end == self.text.len()).then_some(())?;
            (*rest, self.end) = (self.tail.last(rest.len()), self.end + WINDOW);
        }
        rest.first_chunk()
    }

    /// Moves past white space, and gives the window there.
    #[inline(always)]
    fn token(&mut self, rest: &mut &'a [u8]) -> Option<&'a Window> {
        let window = self.window(rest)?;
        if window[0] > b' ' {
            return Some(window);
        }
        if window[0] == b' ' && window[1] > b' ' {
            skip(rest, 1)?;
        } else {
            skip(rest, Class::NotSpace.find(rest, 0))?;
        }
        self.window(rest)
    }

    fn is_at_end(&self, rest: &[u8]) -> bool {
        let at = self.offset(rest);
        at == self.text.len() || Class::NotSpace.find(self.text, at) == self.text.len()
    }

    /// Adds the faults of a child to those of its container.
    #[inline(always)]
    fn add(&mut self, all: &mut u64, faults: u64) -> Option<()> {
        if !R::GOES_ON && faults & STOP != 0 {
            cold_path();
            self.stopped_by = Some(faults);
            return None;
        }
        *all |= faults;
        Some(())
    }

    #[inline(always)]
    fn root(&mut self, mut plan: &'a Plan, most_depth: usize) -> Option<u64> {
        let rest = &mut { self.text };
        if self.token(rest)?[0] | 0x20 != b'{' {
            return self.root_scalar(plan, rest);
        }
        let mut stack = heapless::Vec::<Frame<'a>, DEPTH>::new();
        loop {
            (stack.len() < most_depth).then_some(())?;
            stack.push(self.open(plan, rest)?).ok()?;
            let mut frame = stack.last_mut()?;
            let mut is_open = self.token(rest)?[0] != frame.closer;
            if !is_open {
                skip(rest, 1)?;
            }
            plan = loop {
                if is_open {
                    let inner = if frame.closer == b'}' {
                        self.members(frame, rest)?
                    } else if frame.plan.is_irregular == 0 {
                        self.items(frame, rest)?
                    } else {
                        let mut copy = *rest;
                        let inner = self.irregular_items(frame, &mut copy)?;
                        *rest = copy;
                        inner
                    };
                    if let Some(inner) = inner {
                        break inner;
                    }
                }
                let faults = self.close(frame)?;
                stack.pop();
                let Some(outer) = stack.last_mut() else {
                    self.add(&mut 0, faults)?;
                    return self.is_at_end(rest).then_some(faults);
                };
                frame = outer;
                self.add(&mut frame.seen.faults, faults)?;
                if frame.plan.is_distinct != 0 {
                    let faults = self.hash_item(frame.item as usize, self.offset(rest));
                    self.add(&mut frame.seen.faults, faults)?;
                }
                is_open = has_more(rest, frame.closer)?;
            };
        }
    }

    /// A call's `null` stands for `{}`, and its string may be repaired, so no fault here is certain.
    #[cold]
    fn root_scalar(&mut self, plan: &Plan, mut rest: &'a [u8]) -> Option<u64> {
        let mut faults = 0;
        let read = self.scalar(plan, &mut rest, &mut faults);
        self.stopped_by = None;
        (read.is_some() && faults == 0 && self.is_at_end(rest)).then_some(0)
    }

    #[inline(always)]
    fn open(&mut self, plan: &Plan, rest: &mut &'a [u8]) -> Option<Frame<'a>> {
        let closer = rest.split_off_first()?.wrapping_add(2);
        let (kind, place) =
            if closer == b'}' { (Type::Object, plan.object) } else { (Type::Array, plan.array) };
        let mut plan: &Container = self.checker.image.record(place).ok()?;
        if plan.tag.is_some() {
            plan = self.by_tags(plan, rest)?;
        }
        let mut seen = Children::default();
        self.add(&mut seen.faults, plan.faults.into())?;
        self.recorder.open(kind)?;
        Some(Frame { plan, seen, first_hash: self.hashes.len() as u32, item: 0, closer })
    }

    #[inline(always)]
    fn close(&mut self, frame: &mut Frame<'a>) -> Option<u64> {
        let hashed = self.hashes.len().wrapping_sub(frame.first_hash as usize);
        if hashed != 0 && !self.hashes.pop_distinct(frame.first_hash as usize) {
            // Equal keys are the parser's to name.
            (frame.closer == b']').then_some(())?;
            frame.seen.faults |= UNSURE;
        }
        let size = || match frame.closer {
            b']' => frame.seen.count as usize,
            _ => frame.seen.members.count_ones() as usize + hashed,
        };
        if let Some(left) = &mut self.values_left {
            cold_path();
            *left = left.checked_sub(size())?;
        }
        let faults = self.checker.container(frame.plan, &frame.seen, size);
        let (plan, seen) = (frame.plan, &frame.seen);
        let is_complete =
            faults != 0 && plan.vouches & vouch::COMPLETE != 0 && Checker::has_enough(plan, seen);
        self.recorder
            .close(marks(plan.vouches, faults) | if is_complete { mark::COMPLETE } else { 0 });
        Some(faults)
    }

    /// Reads to the end of the object, or to a member that is a container, whose plan it gives.
    #[inline(always)]
    fn members(&mut self, frame: &mut Frame<'a>, rest: &mut &'a [u8]) -> Option<Option<&'a Plan>> {
        loop {
            let plan = self.key(frame, rest)?;
            let plan = self.checker.image.record(plan).ok()?;
            if self.scalar(plan, rest, &mut frame.seen.faults)? == Read::Container {
                return Some(Some(plan));
            }
            if !has_more(rest, b'}')? {
                return Some(None);
            }
        }
    }

    /// [`members`](Self::members) for an array whose items all have one plan, and may be equal.
    #[inline(always)]
    fn items(&mut self, frame: &mut Frame<'a>, rest: &mut &'a [u8]) -> Option<Option<&'a Plan>> {
        let plan = self.checker.image.record(frame.plan.others).ok()?;
        loop {
            self.recorder.item(frame.seen.count);
            frame.seen.count = frame.seen.count.wrapping_add(1);
            if self.scalar(plan, rest, &mut frame.seen.faults)? == Read::Container {
                return Some(Some(plan));
            }
            if !has_more(rest, b']')? {
                return Some(None);
            }
        }
    }

    #[inline(never)]
    fn irregular_items(
        &mut self,
        frame: &mut Frame<'a>,
        place: &mut &'a [u8],
    ) -> Option<Option<&'a Plan>> {
        let (image, array, rest) = (self.checker.image, frame.plan, &mut { *place });
        let prefix = image.list::<Ref>(array.prefix).ok()?;
        let inner = loop {
            let plan = prefix.get(frame.seen.count as usize).unwrap_or(&array.others);
            let (plan, window) = (image.record(*plan).ok()?, self.token(rest)?);
            frame.item = self.offset(rest) as u32;
            self.recorder.item(frame.seen.count);
            frame.seen.count = frame.seen.count.wrapping_add(1);
            let hash = match self.scalar(plan, rest, &mut frame.seen.faults)? {
                Read::Container => break Some(plan),
                _ if array.is_distinct == 0 => None,
                Read::ShortString(length) => Some(string_digest(window, length).hash()),
                Read::ShortInteger(length) if window[0] != b'-' => {
                    Some(!KeyDigest::of_prefix(part(window, 0), length).hash())
                }
                _ => {
                    let faults = self.hash_item(frame.item as usize, self.offset(rest));
                    self.add(&mut frame.seen.faults, faults).map(|()| None)?
                }
            };
            if hash.is_some_and(|hash| self.hashes.push(ValueHash::of_scalar(hash)).is_none()) {
                self.add(&mut frame.seen.faults, UNSURE)?;
            }
            if !has_more(rest, b']')? {
                break None;
            }
        };
        *place = *rest;
        Some(inner)
    }

    /// Reads up to a member's value, notes its key, and gives its plan.
    #[inline(always)]
    fn key(&mut self, frame: &mut Frame<'a>, rest: &mut &'a [u8]) -> Option<Ref> {
        let (window, object, seen) = (self.token(rest)?, frame.plan, &mut frame.seen);
        let length = (Class::NotPlain.mask(part(window, 1)) | 1 << 15).trailing_zeros() as usize;
        'short: {
            if window[0] != b'"' || part(window, length + 1) != b"\":" {
                break 'short;
            }
            let digest = KeyDigest::of_prefix(part(window, 1), length);
            let plan = match digest.find(self.checker.image, &object.keys, &[]) {
                Some(entry) if entry.bit.get() & !seen.members != 0 => {
                    seen.members |= entry.bit.get();
                    seen.faults |= entry.faults.get();
                    entry.operand
                }
                None if object.is_irregular == 0 => {
                    self.hashes.push(digest.hash())?;
                    object.others
                }
                None => {
                    self.hashes.push(digest.hash())?;
                    let key = window.get(1..length + 1)?;
                    let (plan, faults) =
                        self.checker.other_member(object, key).unwrap_or((object.others, UNSURE));
                    self.add(&mut seen.faults, faults)?;
                    plan
                }
                Some(_) => break 'short,
            };
            let start = self.offset(rest) + 1;
            self.recorder.key(start, start + length, false);
            skip(rest, length + 3)?;
            return Some(plan);
        }
        cold_path();
        let mut plan = Ref::NONE;
        *rest = self.any_key(frame, rest, &mut plan)?;
        Some(plan)
    }

    #[inline(never)]
    fn any_key(
        &mut self,
        frame: &mut Frame<'a>,
        mut rest: &'a [u8],
        plan: &mut Ref,
    ) -> Option<&'a [u8]> {
        let (start, object, seen) = (self.offset(rest) + 1, frame.plan, &mut frame.seen);
        let (content, is_escaped) = self.key_text(&mut rest)?;
        let (entry, faults, hash);
        let checker = &mut self.checker;
        (entry, *plan, faults, hash) = if is_escaped {
            self.hashes.decoded(content, |key| look_up(checker, object, key))?
        } else {
            look_up(checker, object, content)
        };
        match entry.map_or(0, |entry| entry.bit.get()) {
            0 => self.hashes.push(hash)?,
            bit => seen.members = Some(seen.members | bit).filter(|&more| more != seen.members)?,
        }
        seen.count = seen.count.wrapping_add(entry.map_or(0, |entry| entry.tally.into()));
        self.add(&mut seen.faults, faults)?;
        self.recorder.key(start, start + content.len(), is_escaped);
        Some(rest)
    }

    /// Reads a key and its colon. Gives what is between its quotes, and whether that has escapes.
    #[inline(always)]
    fn key_text(&mut self, rest: &mut &'a [u8]) -> Option<(&'a [u8], bool)> {
        let plain =
            |window| (wide_mask(Class::NotPlain, window, 1) | 1 << 31).trailing_zeros() as usize;
        let (text, mut at) = (*rest, 1 + rest.first_chunk().map_or(0, plain));
        (byte_at(text, 0) == b'"').then_some(())?;
        let end = if byte_at(text, at) == b'"' {
            StringEnd { quote: at, surplus: 0 }
        } else {
            self.string_end(text, at)?
        };
        at = end.quote + 1;
        (lex::skip_space(text, &mut at) == b':').then_some(())?;
        skip(rest, at + 1)?;
        Some((text.get(1..end.quote)?, end.is_escaped()))
    }

    /// [`lex::string`], but the first character above ASCII has the whole text checked as UTF-8, which
    /// is far quicker than checking each string.
    #[inline(always)]
    fn string_end(&mut self, rest: &[u8], from: usize) -> Option<StringEnd> {
        #[cfg(has_blocks)]
        if let Some((end, is_ascii)) = crate::json::blocks::string_end(rest, from) {
            if !is_ascii && !self.is_utf8 {
                self.is_utf8 = crate::json::blocks::is_utf8(self.text);
            }
            return (is_ascii || self.is_utf8).then_some(end);
        }
        lex::string(rest, from).ok()
    }

    /// Reads a scalar and adds its faults to `all`, or stops at a container.
    #[inline(always)]
    fn scalar(&mut self, plan: &Plan, rest: &mut &'a [u8], all: &mut u64) -> Option<Read> {
        let window = self.token(rest)?;
        let start = self.offset(rest);
        if window[0] == b'"' {
            let length =
                (wide_mask(Class::NotPlain, window, 1) | 1 << 31).trailing_zeros() as usize;
            if byte_at(window, length + 1) != b'"' {
                *rest = self.any_string(plan, rest, length + 1, all)?;
                return Some(Read::OtherScalar);
            }
            skip(rest, length + 2)?;
            let mut faults = 0;
            if (length as u32).wrapping_sub(plan.min_length.get()) >= plan.plain_lengths.get() {
                faults = self.short_string(plan, window, length);
                self.add(all, faults)?;
            }
            let flags = Type::String as u32 | marks(plan.vouches, faults);
            self.recorder.scalar(flags, start + 1, start + 1 + length)?;
            Some(Read::ShortString(length))
        } else if window[0] <= b'9' {
            let Some(number) = Spelling::short(window) else {
                *rest = self.any_number(plan, rest, all)?;
                return Some(Read::OtherScalar);
            };
            let mut faults = 0;
            if !number.is_plain() {
                *rest = self.number(plan, number, rest, all)?;
                return Some(Read::OtherScalar);
            } else if !(plan.min_integer.get()..=plan.max_integer.get())
                .contains(&number.integer(window)?)
            {
                cold_path();
                faults = plan.range_faults.into();
                if faults == 0 {
                    *rest = self.any_number(plan, rest, all)?;
                    return Some(Read::OtherScalar);
                }
                self.add(all, faults)?;
            }
            skip(rest, number.length)?;
            let flags = Type::Number as u32 | mark::PLAIN | marks(plan.vouches, faults);
            self.recorder.scalar(flags, start, start + number.length)?;
            Some(Read::ShortInteger(number.length))
        } else if window[0] | 0x20 == b'{' {
            Some(Read::Container)
        } else {
            // Which of them it is cannot be predicted, so a table stands in for branches.
            let (spelling, mask, length, flags, which) =
                *LITERALS.get(usize::from(window[0] >> 3 & 3))?;
            (u64::from_le_bytes(*part(window, 0)) & mask == spelling).then_some(())?;
            skip(rest, usize::from(length & 7))?;
            let (tests, mut faults) = (*plan.literal_tests.get(usize::from(which))?, 0);
            if tests.is_some() {
                faults = self.checker.literal(tests);
                self.add(all, faults)?;
            }
            self.recorder.scalar(flags | marks(plan.vouches, faults), 0, 0)?;
            Some(Read::OtherScalar)
        }
    }

    /// For the `length` plain bytes after the quote that starts `window`.
    #[inline(never)]
    fn short_string(&mut self, plan: &Plan, window: &Window, length: usize) -> u64 {
        let text = window.get(1..length.wrapping_add(1)).unwrap_or_default();
        self.checker.string(plan, || string_digest(window, length), text)
    }

    /// For the string that starts `rest`, and is plain before `from`.
    #[inline(never)]
    fn any_string(
        &mut self,
        plan: &Plan,
        rest: &'a [u8],
        from: usize,
        all: &mut u64,
    ) -> Option<&'a [u8]> {
        let (end, start) = (self.string_end(rest, from)?, self.offset(rest));
        let (content, checker) = (rest.get(1..end.quote)?, &mut self.checker);
        let faults = if !Checker::reads_strings(plan) {
            Checker::length(plan, content, end.surplus)
        } else if end.is_escaped() {
            let check = |text: &[u8]| checker.string(plan, || KeyDigest::new(text), text);
            self.hashes.decoded(content, check).unwrap_or(UNSURE)
        } else {
            checker.string(plan, || KeyDigest::new(content), content)
        };
        self.add(all, faults)?;
        let escaped = if end.is_escaped() { mark::TEXT_ESCAPED } else { 0 };
        let flags = Type::String as u32 | escaped | marks(plan.vouches, faults);
        self.recorder.scalar(flags, start + 1, start + end.quote)?;
        rest.get(end.quote + 1..)
    }

    #[inline(always)]
    fn number(
        &mut self,
        plan: &Plan,
        number: Spelling,
        rest: &'a [u8],
        all: &mut u64,
    ) -> Option<&'a [u8]> {
        let ((text, after), start) = (rest.split_at_checked(number.length)?, self.offset(rest));
        let mut faults = 0;
        if plan.takes_any_number == 0 {
            faults = self.checker.number(plan, number, rest.first_chunk()?, text);
            self.add(all, faults)?;
        }
        let plain = if number.is_plain() { mark::PLAIN } else { 0 };
        let flags = Type::Number as u32 | plain | marks(plan.vouches, faults);
        self.recorder.scalar(flags, start, start + number.length).map(|()| after)
    }

    #[cold]
    #[inline(never)]
    fn any_number(&mut self, plan: &Plan, rest: &'a [u8], all: &mut u64) -> Option<&'a [u8]> {
        let number = Spelling::short(rest.first_chunk()?).or_else(|| Spelling::any(rest))?;
        self.number(plan, number, rest, all)
    }

    /// Notes the item that lies from `start` to `end`, and gives [`UNSURE`] if it cannot.
    #[inline(never)]
    fn hash_item(&mut self, start: usize, end: usize) -> u64 {
        let mut note = || {
            self.checker.budget.spend(2 * end.checked_sub(start)? as u64).ok()?;
            let hash = self.hashes.of_value(self.text, start..end)?;
            self.hashes.push(hash)
        };
        note().map_or(UNSURE, |()| 0)
    }

    /// The container that the tags of the object whose members start `rest` choose. What is skipped
    /// on the way is checked later, with the tags themselves.
    #[inline(never)]
    fn by_tags(&mut self, mut plan: &'a Container, rest: &'a [u8]) -> Option<&'a Container> {
        let image = self.checker.image;
        for _ in 0..MOST_TAGS {
            let chosen = self.by_tag(image.record(plan.tag).ok()?, rest)?;
            if !chosen.is_some() {
                return Some(plan);
            }
            plan = image.record(chosen).ok()?;
            if !plan.tag.is_some() {
                return Some(plan);
            }
        }
        None
    }

    #[inline(always)]
    fn by_tag(&mut self, tag: &Tag, members: &'a [u8]) -> Option<Ref> {
        let (image, mut rest, mut chosen) = (self.checker.image, members, tag.absent);
        let past_space = |rest: &mut &[u8]| {
            if byte_at(rest, 0) <= b' ' {
                skip(rest, Class::NotSpace.find(rest, 0));
            }
            byte_at(rest, 0)
        };
        let is_tag = |key: &[u8]| {
            key.len() == tag.key.length.get() as usize
                && KeyDigest::new(key).names(image, &tag.key, key)
        };
        while past_space(&mut rest) != b'}' {
            let (key, is_escaped) = self.key_text(&mut rest)?;
            let first = past_space(&mut rest);
            if if is_escaped { self.hashes.decoded(key, is_tag)? } else { is_tag(key) } {
                chosen = tag.unlisted;
                if first == b'"' {
                    let end = lex::string(rest, 1).ok()?;
                    let (value, find) = (rest.get(1..end.quote)?, |value: &[u8]| {
                        keys::find(image, &tag.values, value)
                    });
                    let entry = if end.is_escaped() {
                        self.hashes.decoded(value, find)?
                    } else {
                        find(value)
                    };
                    chosen = entry.map_or(chosen, |entry| entry.operand);
                }
                break;
            } else if !tag.absent.is_some() {
                break;
            }
            rest = rest.get(raw::value_end(rest, 0)?..)?;
            if !has_more(&mut rest, b'}')? {
                break;
            }
        }
        self.checker.budget.spend((members.len() - rest.len()) as u64).ok().map(|()| chosen)
    }
}

/// `false`, `null` and `true`, by two bits of their first letters: each one's spelling, the mask of
/// that, its length, its token's flags, and its place in [`Plan::literal_tests`].
static LITERALS: [(u64, u64, u8, u32, u8); 4] = [
    (u64::from_le_bytes(*b"false\0\0\0"), 0xFF_FFFF_FFFF, 5, Type::Boolean as u32, 1),
    (u64::from_le_bytes(*b"null\0\0\0\0"), 0xFFFF_FFFF, 4, Type::Null as u32, 0),
    (u64::from_le_bytes(*b"true\0\0\0\0"), 0xFFFF_FFFF, 4, Type::Boolean as u32 | mark::TRUE, 2),
    (1, 0, 0, 0, 0),
];

/// The digest of the `length` bytes after the quote that starts `window`.
#[inline(always)]
fn string_digest(window: &Window, length: usize) -> KeyDigest {
    match window.get(1..length.wrapping_add(1)) {
        Some(text) if length >= 16 => KeyDigest::new(text),
        _ => KeyDigest::of_prefix(part(window, 1), length),
    }
}

/// What [`Checker::member`] gives, and the key's hash.
#[inline(always)]
fn look_up<'a>(
    checker: &mut Checker<'a>,
    object: &Container,
    key: &[u8],
) -> (Option<&'a KeyEntry>, Ref, u64, u64) {
    let digest = KeyDigest::new(key);
    let (entry, plan, faults) = checker.member(object, digest, key);
    (entry, plan, faults, digest.hash())
}
