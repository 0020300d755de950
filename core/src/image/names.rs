//! Name tables: properties, required members, allowed strings, tools.

use core::cmp::Ordering;

use super::layout::{NameEntry, Ref, U32};
use super::{Image, cast};
use crate::Limit;
use crate::json::lex::same_bytes;
use crate::steps;

#[derive(Clone, Copy)]
pub(crate) struct NameTable<'a> {
    image: Image<'a>,
    pub(crate) entries: &'a [NameEntry],
    sorted: &'a [U32],
}

impl<'a> Image<'a> {
    #[inline]
    pub(crate) fn names(self, at: Ref) -> Result<NameTable<'a>, Limit> {
        let Some((count, rest)) = self.blob(at)?.split_first_chunk() else {
            return Ok(NameTable { image: self, entries: &[], sorted: &[] });
        };
        let length = (u32::from_le_bytes(*count) as usize).saturating_mul(size_of::<NameEntry>());
        let (entries, sorted) = rest.split_at_checked(length).ok_or(Limit::Image)?;
        Ok(NameTable { image: self, entries: cast(entries)?, sorted: cast(sorted)? })
    }
}

impl<'a> Image<'a> {
    /// The entries of a name table; none if it is damaged.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn entries(self, table: Ref) -> &'a [NameEntry] {
        let Some((count, rest)) = self.text(table).split_first_chunk() else { return &[] };
        let whole = rest.as_chunks::<{ size_of::<NameEntry>() }>().0;
        let entries = bytemuck::must_cast_slice(whole);
        entries.get(..u32::from_le_bytes(*count) as usize).unwrap_or_default()
    }
}

impl<'a> NameTable<'a> {
    /// The steps that [`find`](Self::find) takes for a name of `length` bytes.
    #[inline]
    pub(crate) fn steps(&self, length: usize) -> u64 {
        steps::name_search(self.entries.len()).at(length / steps::BYTES_PER_COMPARISON)
    }

    /// The entry called `name`, and its position.
    #[inline]
    pub(crate) fn find(&self, name: &[u8]) -> Option<(usize, &'a NameEntry)> {
        if self.sorted.is_empty() {
            let length = name.len().min(255) as u8;
            let mut entries = self.entries.iter().take(steps::UNINDEXED_NAMES).enumerate();
            return entries.find(|(_, entry)| {
                entry.length == length && same_bytes(self.image.text(entry.name), name)
            });
        }
        let (mut low, mut high) = (0, self.sorted.len());
        while low < high {
            let middle = low.midpoint(high);
            let position = self.sorted.get(middle)?.get() as usize;
            let entry = self.entries.get(position)?;
            let other = self.image.text(entry.name);
            match other.len().cmp(&name.len()).then_with(|| other.cmp(name)) {
                Ordering::Equal => return Some((position, entry)),
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
            }
        }
        None
    }
}
