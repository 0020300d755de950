//! Finds the members whose values must never be echoed.
//!
//! Secrecy goes by name, throughout a tool, and not by the schemas that happen to apply: a value
//! must stay hidden even when it fails the very branch that calls it secret.

use super::facts::{Facts, edges};
use crate::schema::{Graph, NodeId};

/// The names of secret members, and whether the whole value is secret. A container counts as
/// secret if anything in it that has no name of its own is.
pub(super) fn find<'g>(graph: &'g Graph, facts: &Facts) -> (Vec<&'g str>, bool) {
    let mut work: Vec<NodeId> =
        facts.order.iter().copied().filter(|&id| graph[id].secret).collect();
    if work.is_empty() {
        return (Vec::new(), false);
    }
    let mut holders = vec![Vec::new(); graph.nodes.len()];
    for &id in &facts.order {
        let node = &graph[id];
        let mut named: foldhash::HashMap<NodeId, usize> = Default::default();
        node.properties.iter().for_each(|(_, schema)| *named.entry(*schema).or_default() += 1);
        for next in edges(node) {
            match named.get_mut(&next).filter(|left| **left > 0) {
                Some(left) => *left -= 1,
                None => holders[next.0].push(id),
            }
        }
    }
    let mut is_secret = vec![false; graph.nodes.len()];
    while let Some(id) = work.pop() {
        if !std::mem::replace(&mut is_secret[id.0], true) {
            work.append(&mut holders[id.0]);
        }
    }
    let properties = facts.order.iter().flat_map(|&id| &graph[id].properties);
    let names = properties.filter(|(_, schema)| is_secret[schema.0]).map(|(name, _)| name.as_str());
    (names.collect(), is_secret[graph.root.0])
}
