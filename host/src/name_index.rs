//! Finds the few tools whose names may be near an unknown one, in a time that their number hardly changes.
//!
//! A slip, or a missing or added word, leaves one end of a name as it was. So the names are sorted by
//! their starts and by their ends, and the candidates are the neighbours in either order.

use argwall_compiler::sort;
use argwall_core::image::layout::Ref;
use argwall_core::{Image, Tool};

/// How many names are taken on each side, in each order.
const NEIGHBOURS: usize = 16;
/// How much of a name it is sorted by.
const KEY_BYTES: usize = 64;
/// The neighbours on both sides, in both orders.
const MOST_CANDIDATES: usize = 4 * NEIGHBOURS;

type SortKey = heapless::Vec<u8, KEY_BYTES>;

/// A tool's sort key, its position in the image, and its record.
type IndexedTool = (SortKey, usize, Ref);

pub(crate) struct NameIndex {
    by_start: Vec<IndexedTool>,
    by_end: Vec<IndexedTool>,
}

fn sort_key<'a>(name: impl Iterator<Item = &'a u8>) -> SortKey {
    let letters =
        name.take(KEY_BYTES).filter(|byte| !byte.is_ascii_punctuation() && **byte != b' ');
    letters.map(u8::to_ascii_lowercase).collect()
}

impl NameIndex {
    pub(crate) fn new(image: Image<'_>) -> Self {
        let sorted = |key: fn(&[u8]) -> SortKey| {
            let tools = image.tools().enumerate();
            let mut tools: Vec<_> =
                tools.map(|(at, tool)| (key(tool.name()), at, tool.place())).collect();
            sort::by(&mut tools, |a, b| a.0.cmp(&b.0));
            tools
        };
        Self {
            by_start: sorted(|name| sort_key(name.iter())),
            by_end: sorted(|name| sort_key(name.iter().rev())),
        }
    }

    /// The candidates for `sent` among the tools of `image` that are `is_offered`, in the image's order.
    /// They are all of those, if there are few.
    pub(crate) fn near<'a>(
        &self,
        image: Image<'a>,
        sent: &[u8],
        is_offered: impl Fn(Tool<'a>) -> bool,
    ) -> impl Iterator<Item = &'a [u8]> {
        // One order is enough to find all of a few.
        let (most, orders_used) =
            if self.by_start.len() <= MOST_CANDIDATES { (usize::MAX, 1) } else { (NEIGHBOURS, 2) };
        let offered = |&(_, at, place): &IndexedTool| {
            Some((at, Tool::at(image, place).ok().filter(|&tool| is_offered(tool))?.name()))
        };
        let orders =
            [(&self.by_start, sort_key(sent.iter())), (&self.by_end, sort_key(sent.iter().rev()))];
        let mut found = heapless::Vec::<_, MOST_CANDIDATES>::new();
        for (tools, key) in orders.into_iter().take(orders_used) {
            let (before, after) = tools.split_at(tools.partition_point(|tool| tool.0 < key));
            found.extend(before.iter().rev().filter_map(offered).take(most));
            found.extend(after.iter().filter_map(offered).take(most));
        }
        found.sort_unstable();
        let mut previous = None;
        found.retain(|&(at, _)| previous.replace(at) != Some(at));
        found.into_iter().map(|(_, name)| name)
    }
}
