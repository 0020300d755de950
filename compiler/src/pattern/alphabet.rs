//! Groups the code points that a pattern cannot tell apart into classes, numbered from 1.

use argwall_core::pattern::program::{CLASS_BITS, INDEX_ENTRIES, INDEXED_POINTS};

use super::error::PatternFault;
use super::set::{END, Set};
use super::tree::PatternNode;
use super::{Effort, put_section};
use crate::sort;

const FEWEST_INDEXED: usize = 32;

pub(super) struct ClassPartition {
    /// The number of classes, with the edge of the text.
    pub classes: usize,
    /// The classes of each set, in order. Empty for a set that the tree does not use.
    pub members: Vec<Vec<u16>>,
    /// The class of each ASCII byte.
    pub ascii: Vec<u8>,
    ranges: Vec<u32>,
    index: Vec<u32>,
}

impl ClassPartition {
    pub fn new(
        tree: &PatternNode,
        sets: &[Set],
        effort: &mut Effort,
    ) -> Result<Self, PatternFault> {
        let mut used = vec![&[][..]; sets.len()];
        tree.visit(&mut |node| {
            if let PatternNode::Set(set) | PatternNode::Peek { set, .. } = node {
                used[*set] = sets[*set].ranges();
            }
        });
        // A piece runs from one cut to the next, and lies wholly inside or outside each set.
        let mut cuts = vec![0, 0x80, END];
        cuts.extend(used.iter().copied().flatten().flat_map(|&(low, high)| [low, high + 1]));
        effort.spend(20 * cuts.len())?;
        sort::by(&mut cuts, Ord::cmp);
        cuts.dedup();
        let piece = |point| cuts.partition_point(|cut| *cut < point);
        let pieces_of = |set: usize| used[set].iter().flat_map(|r| piece(r.0)..piece(r.1 + 1));

        // Each set splits every group that it cuts through.
        let mut group_of = vec![0; cuts.len() - 1];
        let mut split = vec![(usize::MAX, 0)];
        for set in 0..sets.len() {
            let mut work = 0;
            for piece in pieces_of(set) {
                let group = group_of[piece];
                if split[group].0 != set {
                    split[group] = (set, split.len());
                    split.push((usize::MAX, 0));
                }
                group_of[piece] = split[group].1;
                work += 16;
            }
            effort.spend(work)?;
        }

        // Numbering in order of code points keeps the ASCII classes within a byte.
        let mut alphabet =
            Self { classes: 1, members: vec![], ascii: vec![], ranges: vec![], index: vec![] };
        let mut class_of = vec![0u16; split.len()];
        for (&group, ends) in group_of.iter().zip(cuts.windows(2)) {
            if class_of[group] == 0 {
                if alphabet.classes == 1 << CLASS_BITS {
                    return Err(PatternFault::TooManyClasses);
                }
                class_of[group] = alphabet.classes as u16;
                alphabet.classes += 1;
            }
            if ends[0] < 0x80 {
                alphabet.ascii.resize(ends[1] as usize, class_of[group] as u8);
            } else {
                alphabet.ranges.push(ends[0] << CLASS_BITS | u32::from(class_of[group]));
            }
        }
        for set in 0..sets.len() {
            let mut classes: Vec<_> =
                pieces_of(set).map(|piece| class_of[group_of[piece]]).collect();
            sort::by(&mut classes, Ord::cmp);
            classes.dedup();
            alphabet.members.push(classes);
        }
        Ok(alphabet)
    }

    pub fn holds(&self, set: usize, class: usize) -> bool {
        self.members[set].binary_search(&(class as u16)).is_ok()
    }

    /// The classes of the other code points, some more than once.
    pub fn other_classes(&self) -> impl Iterator<Item = usize> {
        self.ranges.iter().map(|range| *range as usize % (1 << CLASS_BITS))
    }

    pub fn range_count(&self) -> usize {
        self.index.len() + self.ranges.len()
    }

    /// Gives the program an index, if its ranges are many. A position must be less than any range.
    pub fn add_index(&mut self) {
        if (FEWEST_INDEXED..1 << 16).contains(&self.ranges.len()) {
            let position = |entry: u32| {
                let after = self
                    .ranges
                    .partition_point(|range| range >> CLASS_BITS <= entry * INDEXED_POINTS);
                (INDEX_ENTRIES + after.saturating_sub(1)) as u32
            };
            self.index = (0..INDEX_ENTRIES as u32).map(position).collect();
        }
    }

    /// The start of a program.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = self.ascii.clone();
        put_section(
            &mut out,
            self.index.iter().chain(&self.ranges).flat_map(|range| range.to_le_bytes()),
        );
        out
    }
}
