//! Fixed-size views of a text, so that one comparison covers all the reads of a token.

use crate::json::scan::chunk_at;

pub(super) const WINDOW: usize = 48;

/// The bytes from some place on. Past the end of the text they are zeros, which JSON has no use for.
pub(super) type ByteWindow = [u8; WINDOW];

/// The last bytes of a text, then a window of zeros.
pub(super) struct Tail([u8; 2 * WINDOW]);

impl Tail {
    pub(super) const EMPTY: Self = Self([0; _]);

    /// Makes an empty tail that of `text`.
    #[inline(always)]
    pub(super) fn fill(&mut self, text: &[u8]) {
        match (text.last_chunk::<WINDOW>(), self.0.first_chunk_mut()) {
            (Some(last), Some(room)) => *room = *last,
            (_, room) => {
                let room = room.and_then(|room| room.get_mut(WINDOW.wrapping_sub(text.len())..));
                room.into_iter().for_each(|room| crate::sink::copy(room, text));
            }
        }
    }

    /// The last `length` bytes of the text, which are fewer than a window, then the zeros.
    #[inline(always)]
    pub(super) fn last(&self, length: usize) -> &[u8] {
        self.0.get(WINDOW.saturating_sub(length)..).unwrap_or(&self.0)
    }
}

/// The `N` bytes at `at`. Callers keep within the window, and the compiler then drops the test.
#[inline(always)]
pub(super) fn part<const N: usize>(window: &ByteWindow, at: usize) -> &[u8; N] {
    chunk_at(window, at).unwrap_or(&[0; N])
}
