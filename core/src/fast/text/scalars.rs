//! Reads strings, numbers and literals.

use core::hint::cold_path;

use super::{Cursor, OpenContainer, Scanner, marks};
use crate::fast::checker::PlanChecker;
use crate::fast::number::{NumberParts, small_integer};
use crate::fast::record::Recorder;
use crate::fast::vectors::{STRIDE, Vectors};
use crate::fast::windows::{ByteWindow, part};
use crate::image::Image;
use crate::image::keys::KeyDigest;
use crate::image::layout::Ref;
use crate::image::plan::Plan;
use crate::image::plan::fault::UNSURE;
use crate::json::lex::{self, StringEnd, byte_at};
use crate::json::{Type, mark};

/// Wider vectors cost a call, which a string repays only after about so many bytes.
const LONG: usize = 8 * STRIDE;

/// What stood where a value belongs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ScannedValue {
    /// The start of a container, which has not been passed.
    Container,
    /// A string of so many bytes and no escapes, fewer than [`STRIDE`].
    ShortString(usize),
    /// A plain integer of so many bytes, fewer than 16.
    ShortInteger(usize),
    OtherScalar,
}

impl<'a, R: Recorder> Scanner<'a, R> {
    /// Reads a scalar and adds its faults to those of `frame`, or stops at a container.
    #[inline(always)]
    pub(super) fn scalar(
        &mut self,
        vectors: impl Vectors,
        plan: &Plan,
        frame: &mut OpenContainer<'a>,
        cursor: &mut Cursor<'a>,
    ) -> Option<ScannedValue> {
        let window = self.token(vectors, &frame.depth, cursor)?;
        if window[0] == b'"' {
            self.string(vectors, plan, frame, window, cursor)
        } else if window[0] <= b'9' {
            self.number(plan, frame, window, cursor)
        } else if window[0] | 0x20 == b'{' {
            Some(ScannedValue::Container)
        } else {
            let ((length, flags, tests), mut faults) = (literal_at(plan, window)?, 0);
            if tests.is_some() {
                faults = self.checker.literal(tests);
                self.add(frame, (plan, faults), cursor.offset())?;
            }
            cursor.skip(length)?;
            self.recorder.scalar(flags | marks(plan.vouches, faults), 0, 0)?;
            Some(ScannedValue::OtherScalar)
        }
    }

    #[inline(always)]
    fn string(
        &mut self,
        vectors: impl Vectors,
        plan: &Plan,
        frame: &mut OpenContainer<'a>,
        window: &ByteWindow,
        cursor: &mut Cursor<'a>,
    ) -> Option<ScannedValue> {
        let quoted = vectors.quoted_length(part(window, 1));
        self.non_ascii |= vectors.non_ascii(part(window, 1));
        let Some(length) = quoted else {
            let length = vectors.text_length(part(window, 1));
            return self
                .longer_string(vectors, plan, frame, length, cursor)
                .map(|()| ScannedValue::OtherScalar);
        };
        let mut faults = 0;
        if !PlanChecker::takes_length(plan, length, || self.non_ascii == 0) {
            faults = match listed_faults(self.checker.image, plan, window, length) {
                Some(faults) => faults,
                None => self.checker.plain_string(plan, window.get(1..length + 1)?),
            };
            self.add(frame, (plan, faults), cursor.offset())?;
        }
        let (flags, first) =
            (Type::String as u32 | marks(plan.vouches, faults), cursor.offset() + 1);
        self.recorder.scalar(flags, first, first + length)?;
        cursor.skip(length + 2).map(|()| ScannedValue::ShortString(length))
    }

    /// For the string at `cursor`, whose first `length` bytes are plain and are not all.
    #[inline(always)]
    fn longer_string(
        &mut self,
        vectors: impl Vectors,
        plan: &Plan,
        frame: &mut OpenContainer<'a>,
        length: usize,
        cursor: &mut Cursor<'a>,
    ) -> Option<()> {
        let start = cursor.offset();
        let (length, run) = plain_run(vectors, length, &mut self.non_ascii, cursor)?;
        if byte_at(cursor.window(), run) != b'"' {
            let (end, faults) = self.any_string(plan, start, start + 1 + length)?;
            self.add(frame, (plan, faults), start)?;
            return cursor.seek(end);
        }
        let (first, mut faults) = (start + 1, 0);
        if !PlanChecker::takes_length(plan, length, || self.non_ascii == 0) {
            faults = self.checker.plain_string(plan, self.text.get(first..first + length)?);
            self.add(frame, (plan, faults), start)?;
        }
        let flags = Type::String as u32 | marks(plan.vouches, faults);
        self.recorder.scalar(flags, first, first + length)?;
        cursor.skip(run + 1)
    }

    /// For the string at `start`, which is plain before `from`. Gives the offset after it, and its faults.
    #[inline(never)]
    pub(super) fn any_string(
        &mut self,
        plan: &Plan,
        start: usize,
        from: usize,
    ) -> Option<(usize, u64)> {
        let end = self.string_end(self.text, from)?;
        let content = self.text.get(start + 1..end.quote)?;
        let faults = if !PlanChecker::reads_strings(plan) {
            PlanChecker::length(plan, content, end.surplus)
        } else if end.is_escaped() {
            self.escaped_string(plan, content)
        } else {
            self.checker.plain_string(plan, content)
        };
        let escaped = if end.is_escaped() { mark::TEXT_ESCAPED } else { 0 };
        let flags = Type::String as u32 | escaped | marks(plan.vouches, faults);
        self.recorder.scalar(flags, start + 1, end.quote).map(|()| (end.quote + 1, faults))
    }

    #[inline(never)]
    fn escaped_string(&mut self, plan: &Plan, content: &[u8]) -> u64 {
        let check = |text: &[u8]| self.checker.plain_string(plan, text);
        self.hashes.decoded(content, check).unwrap_or(UNSURE)
    }

    /// [`lex::string`], which leaves the encoding to the end of the scan.
    #[inline(always)]
    pub(super) fn string_end(&mut self, text: &[u8], from: usize) -> Option<StringEnd> {
        #[cfg(has_blocks)]
        if let Some((end, is_ascii)) = crate::json::blocks::string_end(text, from) {
            self.non_ascii |= u32::from(!is_ascii);
            return Some(end);
        }
        lex::string(text, from).ok()
    }

    #[inline(always)]
    fn number(
        &mut self,
        plan: &Plan,
        frame: &mut OpenContainer<'a>,
        window: &ByteWindow,
        cursor: &mut Cursor<'a>,
    ) -> Option<ScannedValue> {
        let (mut length, mut faults) = (0, 0);
        if let Some(count) = small_integer_length(plan, window) {
            length = count;
        } else if let Some(number) = NumberParts::short(window) {
            if !number.is_plain() {
                let text = window.get(..number.length)?;
                let faults = self.spelt_number(plan, number, (text, window), cursor.offset())?;
                self.add(frame, (plan, faults), cursor.offset())?;
                return cursor.skip(number.length).map(|()| ScannedValue::OtherScalar);
            }
            length = number.length;
            if plan.takes_any_number == 0
                && let integer = number.integer(window)?
                && !PlanChecker::takes_integer(plan, integer)
            {
                cold_path();
                (length, faults) =
                    self.checker.integer(plan, integer).map_or((0, 0), |it| (length, it));
                self.add(frame, (plan, faults), cursor.offset())?;
            }
        }
        if length == 0 {
            let (end, faults) = self.any_number(plan, window, cursor.offset())?;
            self.add(frame, (plan, faults), cursor.offset())?;
            cursor.seek(end)?;
            return Some(ScannedValue::OtherScalar);
        }
        let flags = Type::Number as u32 | mark::PLAIN | marks(plan.vouches, faults);
        self.recorder.scalar(flags, cursor.offset(), cursor.offset() + length)?;
        cursor.skip(length).map(|()| ScannedValue::ShortInteger(length))
    }

    /// Records a number, and gives its faults.
    #[inline(always)]
    fn spelt_number(
        &mut self,
        plan: &Plan,
        number: NumberParts,
        (text, window): (&[u8], &ByteWindow),
        start: usize,
    ) -> Option<u64> {
        let mut faults = 0;
        if plan.takes_any_number == 0 {
            faults = self.checker.number(plan, number, window, text);
        }
        let plain = if number.is_plain() { mark::PLAIN } else { 0 };
        let flags = Type::Number as u32 | plain | marks(plan.vouches, faults);
        self.recorder.scalar(flags, start, start + number.length).map(|()| faults)
    }

    /// For the number at `start`. Gives the offset after it, and its faults.
    #[cold]
    #[inline(never)]
    fn any_number(
        &mut self,
        plan: &Plan,
        window: &ByteWindow,
        start: usize,
    ) -> Option<(usize, u64)> {
        let text = self.text.get(start..)?;
        let number = NumberParts::medium(window).or_else(|| NumberParts::any(text))?;
        let faults =
            self.spelt_number(plan, number, (text.get(..number.length)?, window), start)?;
        Some((start + number.length, faults))
    }
}

/// The faults of the string that starts `window`, with `length` bytes and no escapes, if it is
/// short and listed.
#[inline(always)]
pub(super) fn listed_faults(
    image: Image<'_>,
    plan: &Plan,
    window: &ByteWindow,
    length: usize,
) -> Option<u64> {
    (plan.strings.is_some() && (1..16).contains(&length)).then_some(())?;
    let digest = KeyDigest::of_prefix(part(window, 1), length);
    Some(digest.find(image, image.record(plan.strings).ok()?, &[])?.bit.get())
}

/// Moves on through the string at `cursor`, whose first `length` bytes are plain, until it is [`LONG`] or
/// a stride is not all plain. Gives its plain bytes in all, and those at the cursor.
#[inline(always)]
pub(super) fn plain_run(
    vectors: impl Vectors,
    mut length: usize,
    non_ascii: &mut u32,
    cursor: &mut Cursor<'_>,
) -> Option<(usize, usize)> {
    let mut run = length;
    cursor.skip(1)?;
    while run == STRIDE && length < LONG {
        cursor.skip(STRIDE)?;
        let bytes = part(cursor.window(), 0);
        *non_ascii |= vectors.non_ascii(bytes);
        run = vectors.text_length(bytes);
        length += run;
    }
    Some((length, run))
}

/// The length of the integer that starts `window`, if it is small and has no faults.
#[inline(always)]
pub(super) fn small_integer_length(plan: &Plan, window: &ByteWindow) -> Option<usize> {
    (plan.small_integers.get() != 0).then_some(())?;
    let (digits, count) = small_integer(window)?;
    (digits.wrapping_sub(plan.least_small_integer.get()) < plan.small_integers.get())
        .then_some(count)
}

/// The length, the token's flags and the tests of the literal that starts `window`. Which of them it is
/// cannot be predicted, so a table stands in for branches.
#[inline(always)]
pub(super) fn literal_at(plan: &Plan, window: &ByteWindow) -> Option<(usize, u32, Ref)> {
    let (spelling, mask, length, flags, which) = *LITERALS.get(usize::from(window[0] >> 3 & 3))?;
    (u64::from_le_bytes(*part(window, 0)) & mask == spelling).then_some(())?;
    Some((usize::from(length & 7), flags, *plan.literal_tests.get(usize::from(which))?))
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
pub(super) fn string_digest(window: &ByteWindow, length: usize) -> KeyDigest {
    match window.get(1..length.wrapping_add(1)) {
        Some(text) if length >= 16 => KeyDigest::new(text),
        _ => KeyDigest::of_prefix(part(window, 1), length),
    }
}
