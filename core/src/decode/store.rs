//! Writes values into the struct. The steps of a slot have seen to it that they fit.

use super::Decoder;
use crate::image::decoding::slot_flag;
use crate::image::layout::Ref;
use crate::memory::{part, rest_mut};
use crate::sink::copy_into;

impl Decoder<'_, '_> {
    /// Writes [runs](crate::image::decoding::Inside::initial) of bytes.
    #[inline(never)]
    pub(super) fn write_runs(&mut self, runs: Ref) {
        let mut runs = self.image.text(runs);
        while let [low, high, length, rest @ ..] = runs
            && let Some((run, rest)) = rest.split_at_checked((*length).into())
        {
            let at = self.level.base as usize + usize::from(u16::from_le_bytes([*low, *high]));
            copy_into(rest_mut(self.out, at), run);
            runs = rest;
        }
    }

    /// Writes a value that has passed its steps, and is not null.
    #[inline(never)]
    pub(super) fn store(&mut self) {
        let mut at = self.level.base as usize + usize::from(self.level.slot.offset.get());
        let flags = self.level.slot.flags;
        if flags & slot_flag::TEXT != 0 {
            let (start, length) = (self.value.start as usize, self.value.len as usize);
            copy_into(rest_mut(self.out, at), part(self.text, start, start + length));
            (at, self.bits) = (at + length, 0);
        }
        let (mut bits, end) = (self.bits, at + usize::from(flags & slot_flag::WIDTH));
        while at < end
            && let Some(byte) = self.out.get_mut(at)
        {
            (*byte, bits, at) = (bits as u8, bits >> 8, at + 1);
        }
    }
}
