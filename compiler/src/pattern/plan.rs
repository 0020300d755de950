//! Splits a pattern into searches that are each far smaller than their product would be.

use argwall_core::pattern::syntax::UNBOUNDED;
use foldhash::HashSet;

use super::tree::PatternNode;
use crate::sort;

/// A count up to this costs too few states to be worth a test of the length.
const SMALL_COUNT: u32 = 8;

/// One condition on the text.
pub(super) struct TextCondition {
    pub tree: PatternNode,
    pub negated: bool,
    /// The search fails unless the text has this many code points.
    pub length: (u32, u32),
}

impl TextCondition {
    pub fn whole(tree: PatternNode) -> Self {
        Self { tree, negated: false, length: (0, UNBOUNDED) }
    }
}

/// Conditions that all hold just when `tree` matches.
pub(super) fn split(tree: PatternNode) -> Vec<TextCondition> {
    let mut searches = split_lookaheads(&tree).unwrap_or_else(|| vec![TextCondition::whole(tree)]);
    searches.iter_mut().for_each(count_by_length);
    // A cheap refusal spares the backtracking, which may end in a limit.
    sort::by_key(&mut searches, |search| {
        search.tree.has(|node| matches!(node, PatternNode::Reference(_)))
    });
    searches
}

/// `^(?=A)(?!B)C` is `^C` and `^A` and not `^B`.
fn split_lookaheads(tree: &PatternNode) -> Option<Vec<TextCondition>> {
    let PatternNode::Sequence(items) = tree else { return None };
    let is_assertion =
        |item: &&PatternNode| matches!(item, PatternNode::Peek { .. } | PatternNode::Look { .. });
    let (assertions, body) = items.split_at(items.iter().take_while(is_assertion).count());
    if !assertions.contains(&PatternNode::START) {
        return None;
    }
    let (mut searches, mut rest) = (Vec::new(), vec![PatternNode::START]);
    for assertion in assertions.iter().filter(|item| **item != PatternNode::START) {
        if let PatternNode::Look { body, behind: false, negated } = assertion {
            let tree = PatternNode::sequence([PatternNode::START, (**body).clone()]);
            searches.push(TextCondition { negated: *negated, ..TextCondition::whole(tree) });
        } else {
            rest.push(assertion.clone());
        }
    }
    searches.push(TextCondition::whole(PatternNode::sequence(
        rest.into_iter().chain(body.iter().cloned()),
    )));
    searches.iter().all(|search| holds_its_captures(&search.tree)).then_some(searches)
}

fn holds_its_captures(tree: &PatternNode) -> bool {
    let (mut held, mut read) = (HashSet::default(), HashSet::default());
    tree.visit(&mut |node| match node {
        PatternNode::Capture { index, .. } => _ = held.insert(*index),
        PatternNode::Reference(index) => _ = read.insert(*index),
        _ => {}
    });
    read.is_subset(&held)
}

/// In `^A X{m,n} B$` with `A`, `X` and `B` of fixed widths, the length of the text fixes the count.
/// So it is `^A X* B$` with bounds on the length.
fn count_by_length(search: &mut TextCondition) {
    let length = search.tree.width();
    let PatternNode::Sequence(items) = &mut search.tree else { return };
    if items.first() != Some(&PatternNode::START) || items.last() != Some(&PatternNode::END) {
        return;
    }
    let is_fixed = |node: &PatternNode| matches!(node.width(), (fewest, most) if fewest == most);
    let varying: Vec<_> = (0..items.len()).filter(|index| !is_fixed(&items[*index])).collect();
    let counted = match varying[..] {
        [] => items.iter_mut().max_by_key(|item| item.width().0),
        [only] => items.get_mut(only),
        _ => None,
    };
    if let Some(PatternNode::Repeat { body, min, max, .. }) = counted
        && is_fixed(body)
        && body.width().0 > 0
        && (*min > SMALL_COUNT || *max > SMALL_COUNT && *max != UNBOUNDED)
    {
        (*min, *max) = (0, UNBOUNDED);
        search.length = length;
    }
}
