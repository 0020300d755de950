//! Makes the parts of a schema that cannot be read refuse the values that reach them.
//!
//! To take nothing is the safe reading only where a failure can only refuse more. Under `not`,
//! `if`, `oneOf` or `maxContains` a failure can let a call pass. There the holder also gets a
//! *fence*: a copy of the routes to the unreadable parts, which asks nothing else.

use foldhash::{HashMap, HashSet};

use super::facts::{Facts, collects, edges, listed};
use super::tags;
use crate::schema::{Graph, NodeId, SchemaNode, Types, Unreadable};

/// Narrows the types of each unreadable node. Any fences are added at the end of the graph.
pub(super) fn refuse_values_there(graph: &mut Graph) {
    let affected = leading_to_unreadable(graph);
    if affected.is_empty() {
        return;
    }
    let (facts, mut effort) = (Facts::new(graph, &[graph.root]), 1_000_000);
    // A fence's members would count as evaluated.
    let may_fence = !graph.nodes.iter().any(collects);
    let mut fences = Fences { affected: &affected, ids: HashMap::default(), pending: Vec::new() };
    let mut additions = Vec::new();
    for &id in facts.order.iter().filter(|id| affected.contains(id)) {
        let node = &graph[id];
        let overlaps = !node.one_of.is_empty() && !is_told_by_tag(graph, &facts, node, &mut effort);
        let condition = node.conditional.map(|conditional| conditional.condition);
        let tested =
            node.one_of.iter().copied().filter(|_| overlaps).chain(node.not).chain(condition);
        let tested: Vec<NodeId> = tested.filter(|inner| affected.contains(inner)).collect();
        let counted = node.contains.filter(|c| c.max.is_some() && affected.contains(&c.schema));
        let mut refused = if counted.is_some() { Types::ARRAY } else { Types::NONE };
        if may_fence {
            additions.extend(tested.into_iter().map(|inner| (id, fences.id(graph, inner))));
        } else if !tested.is_empty() {
            refused = Types::ANY;
        }
        graph[id].unreadable.0 = graph[id].unreadable.0 | refused & graph[id].types;
    }
    while let Some((fence, original)) = fences.pending.pop() {
        graph[fence] = fences.node(graph, original);
    }
    additions.into_iter().for_each(|(holder, fence)| graph[holder].all_of.push(fence));
    graph.nodes.iter_mut().for_each(|node| node.types = node.types.without(node.unreadable.0));
}

/// The nodes from which an unreadable one can be reached, those included.
fn leading_to_unreadable(graph: &Graph) -> HashSet<NodeId> {
    let ids = || (0..graph.nodes.len()).map(NodeId);
    let mut work: Vec<NodeId> = ids().filter(|&id| graph[id].unreadable.0 != Types::NONE).collect();
    let mut found = HashSet::default();
    if work.is_empty() {
        return found;
    }
    let mut holders = vec![Vec::new(); graph.nodes.len()];
    ids().for_each(|id| edges(&graph[id]).for_each(|inner| holders[inner.0].push(id)));
    while let Some(id) = work.pop() {
        if found.insert(id) {
            work.append(&mut holders[id.0]);
        }
    }
    found
}

/// Whether a required member's value rules out all branches of `oneOf` but one.
fn is_told_by_tag(graph: &Graph, facts: &Facts, node: &SchemaNode, effort: &mut usize) -> bool {
    let Some(tag) = tags::find(graph, facts, &node.one_of, effort) else { return false };
    let values = tag.lists.iter().flatten().filter_map(|&list| listed(&graph[list])).flatten();
    let mut seen = HashSet::default();
    // Only a string has one spelling.
    tag.is_required
        && node.one_of.iter().all(|&branch| facts[branch].admits == Types::OBJECT)
        && values.into_iter().all(|json| json.starts_with('"') && seen.insert(json))
}

struct Fences<'a> {
    affected: &'a HashSet<NodeId>,
    /// By the node that each stands for. That of `None` takes anything.
    ids: HashMap<Option<NodeId>, NodeId>,
    /// Fences that are still blank, and their originals.
    pending: Vec<(NodeId, NodeId)>,
}

impl Fences<'_> {
    fn id(&mut self, graph: &mut Graph, original: NodeId) -> NodeId {
        let original = Some(original).filter(|original| self.affected.contains(original));
        *self.ids.entry(original).or_insert_with(|| {
            let fence = NodeId(graph.nodes.len());
            graph.nodes.push(SchemaNode::default());
            self.pending.extend(original.map(|original| (fence, original)));
            fence
        })
    }

    fn node(&mut self, graph: &mut Graph, original: NodeId) -> SchemaNode {
        let node = &graph[original];
        let if_affected = |inner: [Option<NodeId>; 2], types| {
            let is_affected = inner.iter().flatten().any(|id| self.affected.contains(id));
            if is_affected { types } else { Types::NONE }
        };
        let unreadable = node.unreadable.0
            | if_affected([node.contains.map(|contains| contains.schema), None], Types::ARRAY)
            | if_affected([node.property_names, None], Types::OBJECT);
        let mut fence = SchemaNode {
            place: node.place.clone(),
            unreadable: Unreadable(unreadable),
            all_of: node.in_place().filter(|inner| self.affected.contains(inner)).collect(),
            properties: node.properties.clone(),
            pattern_properties: node.pattern_properties.clone(),
            pattern_syntax: node.pattern_syntax,
            additional_properties: node.additional_properties,
            prefix_items: node.prefix_items.clone(),
            items: node.items,
            ..SchemaNode::default()
        };
        fence.edges_mut().for_each(|edge| *edge = self.id(graph, *edge));
        fence
    }
}
