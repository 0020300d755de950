//! Splits a pattern into searches that are each far smaller than their product would be.

use std::collections::BTreeSet;

use argwall_core::pattern::syntax::UNBOUNDED;

use super::tree::Node;

/// A count up to this costs too few states to be worth a test of the length.
const SMALL_COUNT: u32 = 8;

/// One condition on the text.
pub(super) struct Search {
    pub tree: Node,
    pub negated: bool,
    /// The search fails unless the text has this many code points.
    pub length: (u32, u32),
}

impl Search {
    pub fn whole(tree: Node) -> Self {
        Self { tree, negated: false, length: (0, UNBOUNDED) }
    }
}

/// Conditions that all hold just when `tree` matches.
pub(super) fn split(tree: Node) -> Vec<Search> {
    let mut searches = split_lookaheads(&tree).unwrap_or_else(|| vec![Search::whole(tree)]);
    searches.iter_mut().for_each(count_by_length);
    // A cheap refusal spares the backtracking, which may end in a limit.
    searches.sort_by_key(|search| search.tree.has(|node| matches!(node, Node::Reference(_))));
    searches
}

/// `^(?=A)(?!B)C` is `^C` and `^A` and not `^B`.
fn split_lookaheads(tree: &Node) -> Option<Vec<Search>> {
    let Node::Sequence(items) = tree else { return None };
    let is_assertion = |item: &&Node| matches!(item, Node::Peek { .. } | Node::Look { .. });
    let (assertions, body) = items.split_at(items.iter().take_while(is_assertion).count());
    if !assertions.contains(&Node::START) {
        return None;
    }
    let (mut searches, mut rest) = (Vec::new(), vec![Node::START]);
    for assertion in assertions.iter().filter(|item| **item != Node::START) {
        if let Node::Look { body, behind: false, negated } = assertion {
            let tree = Node::sequence([Node::START, (**body).clone()]);
            searches.push(Search { negated: *negated, ..Search::whole(tree) });
        } else {
            rest.push(assertion.clone());
        }
    }
    searches.push(Search::whole(Node::sequence(rest.into_iter().chain(body.iter().cloned()))));
    searches.iter().all(|search| holds_its_captures(&search.tree)).then_some(searches)
}

fn holds_its_captures(tree: &Node) -> bool {
    let (mut held, mut read) = (BTreeSet::new(), BTreeSet::new());
    tree.visit(&mut |node| match node {
        Node::Capture { index, .. } => _ = held.insert(*index),
        Node::Reference(index) => _ = read.insert(*index),
        _ => {}
    });
    read.is_subset(&held)
}

/// In `^A X{m,n} B$` with `A`, `X` and `B` of fixed widths, the length of the text fixes the count.
/// So it is `^A X* B$` with bounds on the length.
fn count_by_length(search: &mut Search) {
    let length = search.tree.width();
    let Node::Sequence(items) = &mut search.tree else { return };
    if items.first() != Some(&Node::START) || items.last() != Some(&Node::END) {
        return;
    }
    let is_fixed = |node: &Node| matches!(node.width(), (fewest, most) if fewest == most);
    let varying: Vec<_> = (0..items.len()).filter(|index| !is_fixed(&items[*index])).collect();
    let counted = match varying[..] {
        [] => items.iter_mut().max_by_key(|item| item.width().0),
        [only] => items.get_mut(only),
        _ => None,
    };
    if let Some(Node::Repeat { body, min, max, .. }) = counted
        && is_fixed(body)
        && body.width().0 > 0
        && (*min > SMALL_COUNT || *max > SMALL_COUNT && *max != UNBOUNDED)
    {
        (*min, *max) = (0, UNBOUNDED);
        search.length = length;
    }
}
