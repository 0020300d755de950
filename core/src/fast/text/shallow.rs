//! The first members of a small call, for as long as they are scalars or lists of those.
//!
//! Most calls have no others, and the general loop would spend half of their time on setting up. This one
//! has no stack and no fault sites, and takes most members from one record, with no call. At a fault, an
//! unknown key or an inner object, the general loop goes on from that member.

use core::hint::cold_path;

use super::scalars::{ScannedValue, listed_faults, literal_at, plain_run, small_integer_length};
use super::space::next_token;
use super::{Cursor, OpenContainer, Scanner, budget_for, is_end, is_utf8};
use crate::Budget;
use crate::fast::checker::{ChildrenSeen, PlanChecker};
use crate::fast::distinct::{Hashes, NearHashes};
use crate::fast::number::NumberParts;
use crate::fast::record::{FirstMembers, Recorder};
use crate::fast::vectors::Vectors;
use crate::fast::windows::{ByteWindow, Tail, part};
use crate::image::Image;
use crate::image::layout::Ref;
use crate::image::plan::fault::STOP;
use crate::image::plan::{Container, Plan, ShallowCall, ShallowMember};
use crate::json::lex::byte_at;
use crate::json::scan::StopBytes;

/// True only if the general loop would find no faults in `text`. Otherwise it may go on after `first`.
/// `call` leads to a [`ShallowCall`].
#[inline(always)]
pub(in crate::fast) fn accepts(
    vectors: impl Vectors,
    image: Image<'_>,
    call: Ref,
    text: &[u8],
    first: &mut Option<FirstMembers>,
) -> bool {
    vectors.apart(
        image,
        call,
        text,
        first,
        #[inline(always)]
        move |image, call, text, first| scan(vectors, image, call, text, first) == Some(true),
    )
}

#[inline(always)]
fn scan(
    vectors: impl Vectors,
    image: Image<'_>,
    call: Ref,
    text: &[u8],
    first: &mut Option<FirstMembers>,
) -> Option<bool> {
    let mut tail = Tail::EMPTY;
    tail.fill(text);
    let (object, declared) = ShallowCall::at(image, call)?;
    let checker = PlanChecker { image, budget: budget_for(text) };
    let state = &mut ShallowScan {
        checker,
        text,
        tail: &tail,
        object,
        declared,
        first,
        faults: 0,
        non_ascii: 0,
    };
    let cursor = &mut Cursor::new(text, &tail, 0)?;
    (cursor.window()[0] == b'{').then_some(())?;
    let (mut members, mut later, mut non_ascii) = (0, declared.iter(), 0);
    let (end, is_open) = loop {
        cursor.skip(1)?;
        let window = token(cursor)?;
        let is_sent = |member: &ShallowMember| {
            vectors.starts_with(part(window, 0), &member.spelling, member.spelt.get())
        };
        let Some(member) = ShallowMember::find(&mut later, &state.declared, is_sent) else {
            break (cursor.offset(), true);
        };
        (member.bit.get() & !members != 0).then_some(())?;
        members |= member.bit.get();
        cursor.skip(usize::from(member.length & 31))?;
        token(cursor)?;
        let start = *cursor;
        if pass_faultless(vectors, &state.checker.image, member, &mut non_ascii, cursor).is_none() {
            cold_path();
            // A second call in the loop would drive what it uses out of the registers.
            let end = vectors.apart(
                &mut *state,
                member.plan,
                start.offset(),
                cursor.offset(),
                #[inline(always)]
                move |state, plan, start, from| state.any_value(vectors, plan, start, from),
            );
            let Some(end) = end else {
                let key_end = state.text.get(..start.offset())?.trim_ascii_end().len();
                members ^= member.bit.get();
                break (key_end.checked_sub(member.length.into())?, true);
            };
            cursor.seek(end)?;
        }
        if cursor.window()[0] != b',' {
            (token(cursor)?[0] == b'}').then_some(())?;
            let (end, seen) =
                (cursor.offset() + 1, ChildrenSeen { members, faults: state.faults, count: 0 });
            if state.checker.container(state.object, &seen, || members.count_ones() as usize) != 0 {
                break (end, false);
            }
            let is_ascii = non_ascii | state.non_ascii == 0;
            return Some(is_end(state.text, end) && (is_ascii || is_utf8(state.text)));
        }
    };
    cold_path();
    let (faults, non_ascii) = (state.faults, non_ascii | state.non_ascii);
    *state.first = Some(FirstMembers { end, is_open, members, faults, non_ascii });
    None
}

/// Moves past up to 16 bytes of white space, and gives the window there.
#[inline(always)]
fn token<'a>(cursor: &mut Cursor<'a>) -> Option<&'a ByteWindow> {
    next_token(
        cursor,
        #[inline(always)]
        |cursor| {
            cold_path();
            let others = StopBytes::NotSpace.mask(part(cursor.window(), 0)) | 1 << 16;
            cursor.skip(others.trailing_zeros() as usize)
        },
    )
}

/// Passes a scalar if it is quick to see that it has no faults. With `None`, the cursor is still at the
/// value, or has passed only plain bytes of a string.
#[inline(always)]
fn pass_faultless(
    vectors: impl Vectors,
    image: &Image<'_>,
    member: &ShallowMember,
    non_ascii: &mut u32,
    cursor: &mut Cursor<'_>,
) -> Option<()> {
    let (window, plan) = (cursor.window(), || image.record::<Plan>(member.plan).ok());
    if window[0] != b'"' {
        return cursor.skip(faultless_length(plan()?, window)?);
    }
    let length = vectors.text_length(part(window, 1));
    *non_ascii |= vectors.non_ascii(part(window, 1));
    let plain = if byte_at(window, length + 1) == b'"' {
        if member.takes_bytes(length) || listed_faults(*image, plan()?, window, length) == Some(0) {
            return cursor.skip(length + 2);
        }
        length + 1
    } else {
        let (length, run) = plain_run(vectors, length, non_ascii, cursor)?;
        if byte_at(cursor.window(), run) == b'"' && member.takes_bytes(length) {
            return cursor.skip(run + 1);
        }
        run
    };
    cold_path();
    cursor.skip(plain).and(None)
}

/// The length of the literal or number that starts `window`, if it is quick to see that it has no faults.
#[inline(always)]
fn faultless_length(plan: &Plan, window: &ByteWindow) -> Option<usize> {
    if window[0] > b'9' {
        let (length, _, tests) = literal_at(plan, window)?;
        return (!tests.is_some()).then_some(length);
    }
    if let Some(length) = small_integer_length(plan, window) {
        return Some(length);
    }
    let number = NumberParts::short(window)?;
    let is_taken = plan.takes_any_number != 0
        || number.is_plain() && PlanChecker::takes_integer(plan, number.integer(window)?);
    is_taken.then_some(number.length)
}

/// What the loop seldom needs, and so keeps in memory.
struct ShallowScan<'a> {
    checker: PlanChecker<'a>,
    text: &'a [u8],
    tail: &'a Tail,
    object: &'a Container,
    declared: &'a [ShallowMember],
    first: &'a mut Option<FirstMembers>,
    /// Those of the values that [`any_value`](Self::any_value) has read.
    faults: u64,
    non_ascii: u32,
}

struct NoRecorder;

impl Recorder for NoRecorder {}

impl ShallowScan<'_> {
    #[inline(always)]
    fn add(&mut self, faults: u64) -> Option<()> {
        (faults & STOP == 0).then(|| self.faults |= faults)
    }

    /// Reads the scalar or the list of scalars at `start`, and gives the offset after it. If `from` is
    /// later, it is a string that is plain before there.
    #[inline(always)]
    fn any_value(
        &mut self,
        vectors: impl Vectors,
        plan: Ref,
        start: usize,
        from: usize,
    ) -> Option<usize> {
        let (image, budget) = (self.checker.image, Budget::new(self.checker.budget.left()));
        let plan = image.record(plan).ok()?;
        if from > start && byte_at(self.text, from) == b'"' {
            let faults = self.checker.plain_string(plan, self.text.get(start + 1..from)?);
            return self.add(faults).map(|()| from + 1);
        }
        let (mut near, mut scratch, mut recorder) = (NearHashes::new(), (), NoRecorder);
        let hashes = Hashes::new(&mut near, &mut scratch, 0, 0);
        let mut scanner =
            Scanner::new(PlanChecker { image, budget }, self.text, hashes, &mut recorder);
        let (end, faults) = if from > start {
            scanner.any_string(plan, start, from)?
        } else {
            scanner.scalar_or_list(vectors, plan, Cursor::new(self.text, self.tail, start)?)?
        };
        self.non_ascii |= scanner.non_ascii;
        self.checker.budget = scanner.checker.budget;
        self.add(faults).map(|()| end)
    }
}

impl<'a> Scanner<'a, NoRecorder> {
    /// Gives the offset after the value, and its faults. A scalar is read as if it were an item, so that
    /// its code is here only once.
    #[inline(always)]
    fn scalar_or_list(
        &mut self,
        vectors: impl Vectors,
        mut plan: &'a Plan,
        mut cursor: Cursor<'a>,
    ) -> Option<(usize, u64)> {
        let (image, cursor) = (self.checker.image, &mut cursor);
        let array: &Container = image.record(plan.array).ok()?;
        let frame = &mut OpenContainer::new(array, array, cursor.offset(), (b']', 2));
        let (is_list, mut is_open) = (cursor.window()[0] == b'[', true);
        if is_list {
            (array.is_uniform_array != 0).then(|| cursor.skip(1))??;
            plan = image.record(array.others).ok()?;
            is_open = self.has_children(vectors, frame, cursor)?;
        } else {
            frame.seen.faults = 0;
        }
        while is_open {
            self.count_item(frame);
            (self.scalar(vectors, plan, frame, cursor)? != ScannedValue::Container).then_some(())?;
            is_open = is_list && self.has_more(vectors, b']', &frame.depth, cursor)?;
        }
        Some((cursor.offset(), if is_list { self.close(frame)? } else { frame.seen.faults }))
    }
}
