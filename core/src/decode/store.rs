//! Writes values into the struct. A value that does not fit is refused, and never cut.

use bytemuck::Contiguous;

use super::demands::Subject;
use super::{Decoder, number};
use crate::image::decoding::{Form, Slot, count_bytes, slot_flag};
use crate::json::{Type, mark};
use crate::linked;
use crate::sink::copy_into;

impl Slot {
    #[inline]
    pub(super) fn is_object(&self) -> bool {
        self.form == Form::Object as u8
    }
}

impl Decoder<'_> {
    /// Writes the lowest `width` bytes of `bits`.
    #[inline(always)]
    fn put(&mut self, (at, width): (usize, usize), bits: u64) {
        match self.out.get_mut(at) {
            Some(byte) if width == 1 => *byte = bits as u8,
            _ => copy_into(self.out, at, bits.to_le_bytes().get(..width).unwrap_or_default()),
        }
    }

    /// Writes what a value holds before it is read: for an object, its defaults, and that its other
    /// members are absent.
    #[inline(never)]
    pub(super) fn initialise(&mut self, slot: &Slot, base: u32) {
        let start = base as usize + usize::from(slot.offset.get());
        let mut runs = self.tool.image.text(slot.initial);
        while let [low, high, length, rest @ ..] = runs
            && let Some((run, rest)) = rest.split_at_checked((*length).into())
        {
            copy_into(self.out, start + usize::from(u16::from_le_bytes([*low, *high])), run);
            runs = rest;
        }
    }

    /// Whether the value fits.
    #[inline(never)]
    pub(super) fn store(&mut self, value: &Subject<'_>, base: u32) -> bool {
        let (token, slot) = (&value.token, value.slot);
        let (length, size) = (token.len as usize, usize::from(slot.size.get()));
        let (mut at, mut width) = (base as usize + usize::from(slot.offset.get()), size);
        let mut presence = 1;
        let bits = match (Form::from_integer(slot.form), token.kind()) {
            (Some(Form::Omitted), _) | (Some(Form::Object), Type::Object) => {
                width = 0;
                Some(0)
            }
            (_, Type::Null) if slot.flags & slot_flag::NULLABLE != 0 => {
                self.initialise(slot, base);
                (width, presence) = (0, 1 << 8);
                Some(0)
            }
            (Some(Form::Boolean), Type::Boolean) => Some(token.has(mark::TRUE).into()),
            (Some(form @ (Form::Signed | Form::Unsigned)), Type::Number) => {
                value.number.to_bits(size, form == Form::Signed)
            }
            (Some(Form::Double), Type::Number) if linked::DOUBLES => {
                let text = self.text.get(token.start as usize..token.start as usize + length);
                self.limbs.first_chunk_mut().and_then(|limbs| number::double_bits(text?, limbs))
            }
            (Some(Form::Text), Type::String) if self.fits_bytes(token, size) => {
                let text = self.text.get(token.start as usize..token.start as usize + length);
                copy_into(self.out, at, text.unwrap_or_default());
                (at, width) = (at + length, 1);
                Some(0)
            }
            (Some(Form::Choice), Type::String) => value.choice.map(|position| position as u64),
            (Some(Form::Array), Type::Array) if length <= size => {
                let items = size * usize::from(slot.stride.get());
                width = count_bytes(size);
                at += items + (items & (width - 1));
                Some(length as u64)
            }
            _ => None,
        };
        let Some(bits) = bits else { return false };
        if width > 0 {
            self.put((at, width), bits);
        }
        if slot.flags & slot_flag::HAS_PRESENCE != 0 {
            let flags = 1 + usize::from(slot.flags & slot_flag::HAS_NULL_FLAG != 0);
            let bytes = u16::to_le_bytes(presence);
            copy_into(
                self.out,
                base as usize + usize::from(slot.presence.get()),
                bytes.get(..flags).unwrap_or_default(),
            );
        }
        true
    }
}
