//! Measures a long string without encoding it, which takes Python ten times as long.

#![allow(unsafe_code, reason = "pyo3 has no safe way to a string's code points")]

use std::cell::Cell;

use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{ffi, intern};
use wide::u32x8;

/// The fewest characters of a string that is worth leaving unread.
pub const LONG_TEXT: isize = 2048;
/// Room for more code points than this is not kept.
const MOST_REUSED: usize = 1 << 18;

// Constants, since a build for size would make each in a loop of its own.
const HIGH_BITS: u32x8 = u32x8::splat(!0x7FF);
const SURROGATE: u32x8 = u32x8::splat(0xD800);

thread_local! {
    /// The stable ABI gives a string's code points only as a copy.
    static CODE_POINTS: Cell<Vec<u32x8>> = const { Cell::new(Vec::new()) };
}

/// The characters of an exact `str` that has no lone surrogate. Nothing for ASCII, which is its own UTF-8.
#[inline(never)]
pub fn count_characters(text: &Bound<'_, PyString>) -> Option<usize> {
    let is_ascii = text.call_method0(intern!(text.py(), "isascii")).ok()?.is_truthy().ok()?;
    let count = text.len().ok().filter(|_| !is_ascii)?;
    let (mut room, vectors) = (CODE_POINTS.take(), count.div_ceil(8));
    room.resize(room.len().max(vectors), u32x8::splat(0));
    // What lies after the last code point is searched too.
    *room[..vectors].last_mut()? = u32x8::splat(0);
    let points: &mut [u32] = bytemuck::cast_slice_mut(&mut room);
    // SAFETY: `text` is a live string of `count` code points, and `points` holds at least as many.
    if unsafe { ffi::PyUnicode_AsUCS4(text.as_ptr(), points.as_mut_ptr(), count as isize, 0) }
        .is_null()
    {
        PyErr::take(text.py());
        return None;
    }
    let is_surrogate = |points: &u32x8| (*points & HIGH_BITS).simd_eq(SURROGATE);
    let found =
        room[..vectors].iter().fold(u32x8::splat(0), |found, points| found | is_surrogate(points));
    if 8 * room.len() <= MOST_REUSED {
        CODE_POINTS.set(room);
    }
    found.none().then_some(count)
}
