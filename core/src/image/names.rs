//! Name tables: properties, required members, allowed strings, tools.

use core::cmp::Ordering;

use super::layout::{NameEntry, Ref, U32};
use super::{Image, cast};
use crate::Limit;
use crate::json::lex::same_bytes;
use crate::steps;

#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    image: Image<'a>,
    pub(crate) entries: &'a [NameEntry],
    sorted: &'a [U32],
}

impl<'a> Image<'a> {
    #[inline]
    pub(crate) fn names(self, at: Ref) -> Result<Names<'a>, Limit> {
        let Some((count, rest)) = self.blob(at)?.split_first_chunk() else {
            return Ok(Names { image: self, entries: &[], sorted: &[] });
        };
        let length = (u32::from_le_bytes(*count) as usize).saturating_mul(size_of::<NameEntry>());
        let (entries, sorted) = rest.split_at_checked(length).ok_or(Limit::Image)?;
        Ok(Names { image: self, entries: cast(entries)?, sorted: cast(sorted)? })
    }
}

impl<'a> Image<'a> {
    /// [`Names::find`] in the table at `table`, in less code and with no use of its index.
    #[cfg(feature = "device")]
    #[inline(never)]
    pub(crate) fn find_name(self, table: Ref, name: &[u8]) -> Option<(usize, &'a NameEntry)> {
        let (count, mut rest) = self.text(table).split_first_chunk()?;
        let length = name.len().min(255) as u8;
        for position in 0..u32::from_le_bytes(*count) as usize {
            let entry;
            (entry, rest) = rest.split_at_checked(size_of::<NameEntry>())?;
            let entry: &NameEntry = bytemuck::try_from_bytes(entry).ok()?;
            // Most names of the same length differ in their first byte, which follows that length.
            let first = || self.bytes.get((entry.name.get() as usize).wrapping_add(1));
            if entry.length == length
                && (!(1..u8::MAX).contains(&length) || first() == name.first())
                && same_bytes(self.text(entry.name), name)
            {
                return Some((position, entry));
            }
        }
        None
    }
}

impl<'a> Names<'a> {
    /// The steps that [`find`](Self::find) takes for a name of `length` bytes.
    #[inline]
    pub(crate) fn steps(&self, length: usize) -> u64 {
        steps::name_search(self.entries.len()).at(length / steps::BYTES_PER_COMPARISON)
    }

    /// The entry called `name`, and its position.
    #[inline]
    pub(crate) fn find(&self, name: &[u8]) -> Option<(usize, &'a NameEntry)> {
        // A device's tables are short, and it is spared the code for an index.
        if self.sorted.is_empty() || !crate::linked::EVALUATOR {
            let most = if crate::linked::EVALUATOR { steps::UNINDEXED_NAMES } else { usize::MAX };
            let length = name.len().min(255) as u8;
            let mut entries = self.entries.iter().take(most).enumerate();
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

    pub(crate) fn iter(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.entries.iter().map(move |entry| self.image.text(entry.name))
    }
}
