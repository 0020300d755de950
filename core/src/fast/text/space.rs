//! Passes the white space between tokens.
//!
//! A search for its end would hold up all that follows. So the indentation that a level should have is
//! tried first, and the processor goes on from there while it is compared. The level is passed by
//! reference, so that compact text never loads it.

use core::hint::cold_path;

use super::{Cursor, Scanner};
use crate::fast::record::Recorder;
use crate::fast::vectors::{STRIDE, Vectors};
use crate::fast::windows::{ByteWindow, part};
use crate::json::lex::byte_at;
use crate::json::scan::StopBytes;

/// How lines are likely to start, going by the last at the first level.
#[derive(Clone, Copy)]
pub(super) struct Indentation {
    /// A line break, and then the byte that indents. It is all white space.
    line_start: &'static [u8; STRIDE],
    break_bytes: u8,
    level_bytes: u8,
}

const fn line_start(line_break: &[u8], indent: u8) -> [u8; STRIDE] {
    let mut bytes = [indent; STRIDE];
    bytes.split_at_mut(line_break.len()).0.copy_from_slice(line_break);
    bytes
}

impl Indentation {
    pub(super) const USUAL: Self =
        Self { line_start: &line_start(b"\n", b' '), break_bytes: 1, level_bytes: 2 };

    /// The length of the white space that starts `text`, before a token at the level `depth`.
    #[inline(never)]
    fn measure(&mut self, depth: u8, text: &[u8]) -> usize {
        let length = StopBytes::NotSpace.find(text, 0);
        if cfg!(has_blocks) && depth == 1 {
            (self.line_start, self.break_bytes) = match text {
                [b'\n', b'\t', ..] => (&const { line_start(b"\n", b'\t') }, 1),
                [b'\r', b'\n', b'\t', ..] => (&const { line_start(b"\r\n", b'\t') }, 2),
                [b'\r', ..] => (&const { line_start(b"\r\n", b' ') }, 2),
                _ => (Self::USUAL.line_start, 1),
            };
            self.level_bytes = length.saturating_sub(self.break_bytes.into()) as u8;
        }
        length
    }
}

/// Moves past any white space, and gives the window there. More than one space is left to `pass_more`.
#[inline(always)]
pub(super) fn next_token<'a>(
    cursor: &mut Cursor<'a>,
    pass_more: impl FnOnce(&mut Cursor<'a>) -> Option<()>,
) -> Option<&'a ByteWindow> {
    let window = cursor.window();
    if window[0] > b' ' {
        return Some(window);
    }
    if window[0] == b' ' && window[1] > b' ' {
        cursor.skip(1)?;
    } else {
        pass_more(cursor)?;
    }
    Some(cursor.window())
}

impl<'a, R: Recorder> Scanner<'a, R> {
    /// Moves past any white space before a token at the level `depth`, and gives the window there.
    #[inline(always)]
    pub(super) fn token(
        &mut self,
        vectors: impl Vectors,
        depth: &u8,
        cursor: &mut Cursor<'a>,
    ) -> Option<&'a ByteWindow> {
        next_token(
            cursor,
            #[inline(always)]
            |cursor| self.pass_space(vectors, *depth, cursor),
        )
    }

    /// Reads what follows a child at the level `depth`, and says whether another comes.
    #[inline(always)]
    pub(super) fn has_more(
        &mut self,
        vectors: impl Vectors,
        closer: u8,
        depth: &u8,
        cursor: &mut Cursor<'a>,
    ) -> Option<bool> {
        if cursor.window()[0] == b',' {
            return cursor.skip(1).map(|()| true);
        }
        if cursor.window()[0] != closer {
            self.pass_space(vectors, depth.saturating_sub(1), cursor)?;
            if cursor.window()[0] != closer {
                cold_path();
                (cursor.window()[0] == b',').then_some(())?;
                return cursor.skip(1).map(|()| true);
            }
        }
        cursor.skip(1).map(|()| false)
    }

    /// There must be some. A wrong `depth` costs only time.
    #[inline(always)]
    fn pass_space(
        &mut self,
        vectors: impl Vectors,
        depth: u8,
        cursor: &mut Cursor<'a>,
    ) -> Option<()> {
        let Indentation { line_start, break_bytes, level_bytes } = self.indentation;
        let likely = usize::from(break_bytes) + usize::from(depth) * usize::from(level_bytes);
        if cfg!(has_blocks)
            && vectors.shared_length(part(cursor.window(), 0), line_start) >= likely
            && byte_at(cursor.window(), likely) > b' '
        {
            return cursor.skip(likely);
        }
        cold_path();
        let mut indentation = self.indentation;
        let length = indentation.measure(depth, self.text.get(cursor.offset()..)?);
        self.indentation = indentation;
        cursor.seek(cursor.offset() + Some(length).filter(|&length| length > 0)?)
    }
}
