//! Finds a tool by a hash of its name. This is much of a small call's cost, so a slot leads straight to
//! the tool's record, and the check can start while the name is still being compared.

use super::Image;
use super::layout::{Ref, ToolRecord, U32};
use crate::json::lex::{SHORT_BYTES, same_short_bytes};

/// The slots that a tool may have, from its first on. One that finds them taken is in the directory alone.
pub const PROBES: u32 = 8;

/// The first slot of `name`, among 2 to the power of `64 - shift`. `None` if it is too long to have one.
#[inline(always)]
pub fn first_slot(name: &[u8], shift: u32) -> Option<u32> {
    // No loop, which a build for size would keep.
    #[inline(always)]
    fn ends(text: &[u8]) -> Option<u64> {
        Some(
            u64::from_le_bytes(*text.first_chunk()?).rotate_left(11)
                ^ u64::from_le_bytes(*text.last_chunk()?),
        )
    }
    #[inline(always)]
    fn wide_ends(text: &[u8]) -> Option<u64> {
        Some(
            ends(text.first_chunk::<16>()?)?
                .rotate_left(22)
                .wrapping_add(ends(text.last_chunk::<16>()?)?),
        )
    }
    let half = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
    let sum = match name {
        _ if name.len() > SHORT_BYTES => return None,
        _ if name.len() > 32 => {
            wide_ends(name.first_chunk::<32>()?)?.rotate_left(44)
                ^ wide_ends(name.last_chunk::<32>()?)?
        }
        _ if name.len() > 16 => wide_ends(name)?,
        _ if name.len() >= 8 => ends(name)?,
        _ if name.len() >= 4 => half(name.first_chunk()?) << 29 ^ half(name.last_chunk()?),
        [first, .., last] => u64::from(*first) << 8 | u64::from(*last),
        _ => (*name.first()?).into(),
    };
    Some(sum.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_shr(shift) as u32)
}

impl<'a> Image<'a> {
    /// The tool called `name`, if it lies `probe` slots after its first.
    #[inline(always)]
    pub(super) fn indexed_tool(self, name: &[u8], probe: u32) -> Option<&'a ToolRecord> {
        let index = Some(self.header().ok()?.tool_index).filter(|index| index.is_some())?;
        let slot = first_slot(name, self.record::<U32>(index).ok()?.get())?.wrapping_add(1 + probe);
        let slot = Ref::new(index.get().wrapping_add(slot.wrapping_mul(4)));
        let record: &ToolRecord = self.optional_record(*self.record(slot).ok()?)?;
        // A short blob starts with one byte for its length.
        let start = record.name.get() as usize;
        let (&length, known) =
            self.bytes.get(start..start.wrapping_add(1 + name.len()))?.split_first()?;
        (usize::from(length) == name.len() && same_short_bytes(known, name)).then_some(record)
    }
}
