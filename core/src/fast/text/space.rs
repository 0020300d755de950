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

const LINE_START: &[u8; STRIDE] = b"\n                               ";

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
        let likely = 1 + usize::from(depth) * usize::from(self.indent);
        if cfg!(has_blocks)
            && let Some(bytes) = rest.first_chunk()
            && vectors.shared_length(bytes, LINE_START) >= likely
            && byte_at(rest, likely) > b' '
        {
            return skip(rest, likely);
        }
        let length = StopBytes::NotSpace.find(rest, 0);
        let spaces = length.checked_sub(1)?;
        if depth == 1 {
            self.indent = spaces as u8;
        }
        skip(rest, length)
    }
}
