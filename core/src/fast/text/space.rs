//! Passes the white space between tokens.
//!
//! A search for its end would hold up all that follows. So the indentation that a level should have is
//! tried first, and the processor goes on from there while it is compared. The level is passed by
//! reference, so that compact text never loads it.

use super::{Scanner, skip};
use crate::fast::record::Recorder;
use crate::fast::vectors::{STRIDE, Vectors};
use crate::fast::windows::ByteWindow;
use crate::json::lex::byte_at;
use crate::json::scan::StopBytes;

/// How lines are likely to start, going by the last at the first level.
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

    /// The length of the white space that starts `rest`, before a token at the level `depth`.
    #[inline(never)]
    fn measure(&mut self, depth: u8, rest: &[u8]) -> usize {
        let length = StopBytes::NotSpace.find(rest, 0);
        if cfg!(has_blocks) && depth == 1 {
            (self.line_start, self.break_bytes) = match rest {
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

impl<'a, R: Recorder> Scanner<'a, R> {
    /// Moves past any white space before a token at the level `depth`, and gives the window there.
    #[inline(always)]
    pub(super) fn token(
        &mut self,
        vectors: impl Vectors,
        depth: &u8,
        rest: &mut &'a [u8],
    ) -> Option<&'a ByteWindow> {
        let window = self.window(rest)?;
        if window[0] > b' ' {
            return Some(window);
        }
        if window[0] == b' ' && window[1] > b' ' {
            skip(rest, 1)?;
        } else {
            self.pass_space(vectors, *depth, rest)?;
        }
        self.window(rest)
    }

    /// Reads what follows a child at the level `depth`, and says whether another comes.
    #[inline(always)]
    pub(super) fn has_more(
        &mut self,
        vectors: impl Vectors,
        closer: u8,
        depth: &u8,
        rest: &mut &'a [u8],
    ) -> Option<bool> {
        loop {
            let (&byte, after) = rest.split_first()?;
            if byte == b',' {
                *rest = after;
                return Some(true);
            } else if byte == closer {
                *rest = after;
                return Some(false);
            }
            self.pass_space(vectors, depth.saturating_sub(1), rest)?;
        }
    }

    /// There must be some. A wrong `depth` costs only time.
    #[inline(always)]
    fn pass_space(&mut self, vectors: impl Vectors, depth: u8, rest: &mut &'a [u8]) -> Option<()> {
        let Indentation { line_start, break_bytes, level_bytes } = self.indentation;
        let likely = usize::from(break_bytes) + usize::from(depth) * usize::from(level_bytes);
        if cfg!(has_blocks)
            && let Some(bytes) = rest.first_chunk()
            && vectors.shared_length(bytes, line_start) >= likely
            && byte_at(rest, likely) > b' '
        {
            return skip(rest, likely);
        }
        skip(rest, Some(self.indentation.measure(depth, rest)).filter(|&length| length > 0)?)
    }
}
