//! What a pattern says of the size of the texts that match it.

use argwall_core::Budget;
use argwall_core::pattern::syntax::UNBOUNDED;

use super::tree::PatternNode;
use super::{Effort, PatternSyntax, SCHEMA_EFFORT, read};

/// For a pattern that is anchored at both ends: the most characters of a text, if that is bounded,
/// and the most bytes of each as UTF-8.
pub(crate) fn extent(syntax: PatternSyntax, source: &str) -> Option<(Option<u64>, u64)> {
    let ((tree, sets), _) =
        read(syntax, source, &mut Effort(&mut Budget::new(SCHEMA_EFFORT))).ok()?;
    (tree.is_anchored(false) && tree.is_anchored(true)).then_some(())?;
    let mut widest = 1;
    tree.visit(&mut |node| {
        let last = if let PatternNode::Set(set) = node { sets[*set].ranges().last() } else { None };
        let bytes = last.map_or(1, |&(_, end)| {
            1 + [0x80, 0x800, 0x1_0000].partition_point(|&first| first <= end)
        });
        widest = widest.max(bytes as u64);
    });
    Some((Some(tree.width().1).filter(|&most| most != UNBOUNDED).map(u64::from), widest))
}
