//! A place in a text at which a whole [`ByteWindow`] can always be read.
//!
//! Near the end it moves to a copy with zeros after it. Moving on takes an addition and one
//! comparison, where a slice would keep a length too and be tested again for each read.

#![allow(unsafe_code, reason = "it is in every inner loop")]

use core::hint::cold_path;

use crate::fast::windows::{ByteWindow, Tail, WINDOW};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    /// `at <= last`, and both start a window of one slice that lives for `'a`.
    at: *const u8,
    last: *const u8,
    /// The address that the offset zero would have.
    origin: usize,
    text: &'a [u8],
    tail: &'a Tail,
}

impl<'a> Cursor<'a> {
    /// `tail` is that of `text`. `None` past the end.
    #[inline(always)]
    pub(super) fn new(text: &'a [u8], tail: &'a Tail, offset: usize) -> Option<Self> {
        let rest = text.get(offset..)?;
        Self::of(if rest.len() < WINDOW { tail.last(rest.len()) } else { rest }, offset, text, tail)
    }

    #[inline(always)]
    fn of(rest: &'a [u8], offset: usize, text: &'a [u8], tail: &'a Tail) -> Option<Self> {
        let (at, last) = (rest.as_ptr(), rest.last_chunk::<WINDOW>()?.as_ptr());
        Some(Self { at, last, origin: at.addr().wrapping_sub(offset), text, tail })
    }

    #[inline(always)]
    pub(super) fn window(&self) -> &'a ByteWindow {
        // SAFETY: `at` starts a window of a slice that lives for `'a`, and bytes have no alignment.
        unsafe { &*self.at.cast() }
    }

    #[inline(always)]
    pub(super) fn offset(&self) -> usize {
        self.at.addr().wrapping_sub(self.origin)
    }

    /// Passes at most a window.
    #[inline(always)]
    pub(super) fn skip(&mut self, length: usize) -> Option<()> {
        // Within the window the address cannot wrap.
        (length <= WINDOW).then_some(())?;
        let next = self.at.wrapping_add(length);
        if next <= self.last {
            self.at = next;
        } else {
            cold_path();
            let offset = next.addr().wrapping_sub(self.origin);
            let rest = self.tail.last(self.text.len().checked_sub(offset)?);
            *self = Self::of(rest, offset, self.text, self.tail)?;
        }
        Some(())
    }

    /// Moves any distance.
    #[inline(always)]
    pub(super) fn seek(&mut self, offset: usize) -> Option<()> {
        Self::new(self.text, self.tail, offset).map(|moved| *self = moved)
    }
}

#[cfg(test)]
#[test]
fn each_window_is_the_text_from_its_offset_and_then_zeros() {
    let whole = Vec::from_iter(1..=3 * WINDOW as u8);
    for (text, step) in
        (0..whole.len()).flat_map(|end| [1, 7, WINDOW].map(|it| (&whole[..end], it)))
    {
        let mut tail = Tail::EMPTY;
        tail.fill(text);
        let mut cursor = Cursor::new(text, &tail, 0).unwrap();
        for offset in (0..=text.len()).step_by(step) {
            let padded = [&text[offset..], &[0; WINDOW]].concat();
            for cursor in [cursor, Cursor::new(text, &tail, offset).unwrap()] {
                assert_eq!((cursor.offset(), &cursor.window()[..]), (offset, &padded[..WINDOW]));
            }
            assert_eq!(cursor.skip(step).is_some(), offset + step <= text.len());
        }
    }
}
