//! What is known of each node before any code is written. Nothing here recurses, and all is linear
//! in the graph.

use crate::schema::{Graph, NodeId, SchemaNode, Types};

#[derive(Clone, Copy, Default)]
pub(super) struct NodeFacts {
    /// The types that can pass; it may name too many, never too few.
    pub(super) admits: Types,
    /// The types that it, or a schema that always applies with it, refuses for being unreadable.
    pub(super) unreadable: Types,
    /// Every value passes.
    pub(super) is_trivial: bool,
    /// It says nothing of what a container holds.
    pub(super) is_free_form: bool,
    /// It, or a schema that always applies with it, declares properties or items.
    pub(super) has_structure: bool,
    /// It can meet one value along several routes, so its results are remembered.
    pub(super) is_remembered: bool,
    /// A cycle comes back to it.
    pub(super) closes_cycle: bool,
    /// How many edges lead to it.
    pub(super) uses: usize,
    /// A schema that applies it to the same value.
    pub(super) holder: Option<NodeId>,
}

pub(super) struct Facts {
    facts: Vec<NodeFacts>,
    /// The nodes in use, each after those that it applies, but where a cycle closes.
    pub(super) order: Vec<NodeId>,
    /// The nodes in use, each after those that it applies to the same value.
    pub(super) in_place_order: Vec<NodeId>,
    /// The nodes that only plans use, each after those that it applies.
    pub(super) plan_order: Vec<NodeId>,
}

impl std::ops::Index<NodeId> for Facts {
    type Output = NodeFacts;
    fn index(&self, id: NodeId) -> &NodeFacts {
        &self.facts[id.0]
    }
}

pub(super) fn edges(node: &SchemaNode) -> impl Iterator<Item = NodeId> + '_ {
    node.in_place().chain(node.inside())
}

/// The schemas that are tested before they are applied, or only tested.
pub(super) fn tested(node: &SchemaNode) -> impl Iterator<Item = NodeId> + '_ {
    let single = [node.not, node.conditional.map(|c| c.condition), node.contains.map(|c| c.schema)];
    node.any_of.iter().chain(&node.one_of).copied().chain(single.into_iter().flatten())
}

pub(super) fn collects(node: &SchemaNode) -> bool {
    node.unevaluated_items.is_some() || node.unevaluated_properties.is_some()
}

/// The values that `const`, or else `enum`, lists.
pub(super) fn listed(node: &SchemaNode) -> Option<&[String]> {
    node.constant.as_ref().map(std::slice::from_ref).or(node.choices.as_deref())
}

/// The type of a JSON text.
pub(super) fn type_of(json: &str) -> Types {
    match json.as_bytes().first() {
        Some(b'n') => Types::NULL,
        Some(b't' | b'f') => Types::BOOLEAN,
        Some(b'"') => Types::STRING,
        Some(b'[') => Types::ARRAY,
        Some(b'{') => Types::OBJECT,
        _ => Types::NUMBER,
    }
}

/// The types of value that the node's own keywords, `type`, `const` and `enum` aside, ask
/// something of.
pub(super) fn constrained(node: &SchemaNode) -> Types {
    let number = node.minimum.is_some() || node.maximum.is_some() || node.multiple_of.is_some();
    let string = node.min_length > 0
        || node.max_length.or(node.max_bytes).is_some()
        || node.pattern.is_some()
        || node.format.as_deref().and_then(crate::format::by_name).is_some();
    let array = node.min_items > 0
        || node.max_items.is_some()
        || node.unique_items
        || !node.prefix_items.is_empty()
        || node.items.or(node.unevaluated_items).is_some()
        || node.contains.is_some();
    let object = node.min_properties > 0
        || node.max_properties.is_some()
        || !(node.required.is_empty() && node.properties.is_empty())
        || !(node.pattern_properties.is_empty() && node.dependent_schemas.is_empty())
        || node
            .additional_properties
            .or(node.property_names)
            .or(node.unevaluated_properties)
            .is_some();
    let kinds = [
        (number, Types::NUMBER),
        (string, Types::STRING),
        (array, Types::ARRAY),
        (object, Types::OBJECT),
    ];
    kinds.into_iter().filter(|(asks, _)| *asks).fold(Types::NONE, |all, (_, kind)| all | kind)
}

/// Depth first from `roots`; `on_cycle` hears of each edge to a node still under way.
fn post_order<'g, I: Iterator<Item = NodeId>>(
    graph: &'g Graph,
    roots: &[NodeId],
    edges: impl Fn(&'g SchemaNode) -> I,
    mut on_cycle: impl FnMut(NodeId),
) -> Vec<NodeId> {
    let mut finished: Vec<Option<bool>> = vec![None; graph.nodes.len()];
    let mut order = Vec::with_capacity(graph.nodes.len());
    let mut work: Vec<(NodeId, bool)> = roots.iter().rev().map(|&root| (root, false)).collect();
    while let Some((id, is_leaving)) = work.pop() {
        match finished[id.0] {
            _ if is_leaving => {
                finished[id.0] = Some(true);
                order.push(id);
            }
            Some(true) => {}
            Some(false) => on_cycle(id),
            None => {
                finished[id.0] = Some(false);
                work.push((id, true));
                work.extend(edges(&graph[id]).map(|next| (next, false)));
            }
        }
    }
    order
}

impl Facts {
    pub(super) fn new(graph: &Graph, roots: &[NodeId]) -> Self {
        let mut facts = vec![NodeFacts::default(); graph.nodes.len()];
        let order = post_order(graph, roots, edges, |id| facts[id.0].closes_cycle = true);
        let in_place_order = post_order(graph, &order, SchemaNode::in_place, drop);
        roots.iter().for_each(|root| facts[root.0].uses += 1);
        for &id in &order {
            let node = &graph[id];
            edges(node).for_each(|next| facts[next.0].uses += 1);
            node.in_place().for_each(|next| facts[next.0].holder = Some(id));
            let asks_nothing = listed(node).is_none() && constrained(node) == Types::NONE;
            facts[id.0].is_trivial =
                node.types == Types::ANY && asks_nothing && edges(node).next().is_none();
        }
        let mut all = Self { facts, order, in_place_order, plan_order: Vec::new() };
        for position in 0..all.in_place_order.len() {
            all.derive(all.in_place_order[position], graph);
        }
        all.choose_remembered(graph);
        all
    }

    pub(super) fn with_plan_nodes(mut self, graph: &Graph, plan_order: Vec<NodeId>) -> Self {
        plan_order.iter().for_each(|&id| self.derive(id, graph));
        Self { plan_order, ..self }
    }

    /// The nodes that get written.
    pub(super) fn all_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.order.iter().chain(&self.plan_order).copied()
    }

    fn derive(&mut self, id: NodeId, graph: &Graph) {
        let node = &graph[id];
        let any = |types: &mut dyn Iterator<Item = Types>| types.reduce(|a, b| a | b);
        let of = |branches: &[NodeId]| any(&mut branches.iter().map(|&branch| self[branch].admits));
        let listed = listed(node)
            .map(|values| any(&mut values.iter().map(|json| type_of(json))).unwrap_or(Types::NONE));
        let limits = [listed, of(&node.any_of), of(&node.one_of)].into_iter().flatten();
        let admits = limits
            .chain(node.all_of.iter().map(|&part| self[part].admits))
            .fold(node.types, |a, b| a & b);
        let is_open = node.properties.is_empty()
            && node
                .inside()
                .all(|inner| self[inner].is_trivial || Some(inner) == node.property_names);
        let is_free_form = is_open
            && node.required.is_empty()
            && node.not.is_none()
            && node.conditional.is_none()
            && node.dependent_schemas.is_empty()
            && node.in_place().all(|part| self[part].is_free_form);
        let has_structure = !is_open || node.all_of.iter().any(|&part| self[part].has_structure);
        let parts = node.all_of.iter().map(|&part| self[part].unreadable);
        let unreadable = parts.fold(node.unreadable.0, |a, b| a | b);
        self.facts[id.0] =
            NodeFacts { admits, unreadable, is_free_form, has_structure, ..self[id] };
    }

    /// Work can only multiply below a *fork*, a node that may apply two schemas to one value or one
    /// schema twice. There, it multiplies at a shared node, and at a tested one that tests in turn.
    fn choose_remembered(&mut self, graph: &Graph) {
        let is_fork = |node: &SchemaNode| {
            let routes = node.in_place().count() + usize::from(node.inside().next().is_some());
            routes > 1
                || tested(node).next().is_some()
                || collects(node)
                || !node.pattern_properties.is_empty()
        };
        let forks = self.order.iter().map(|&id| &graph[id]).filter(|node| is_fork(node));
        let starts: Vec<NodeId> = forks.flat_map(edges).collect();
        if starts.is_empty() {
            return;
        }
        let mut tests = vec![false; graph.nodes.len()];
        for &id in &self.order {
            // Cycles need no care here: they close at a shared node.
            let node = &graph[id];
            let retests =
                collects(node) || tested(node).any(|next| edges(&graph[next]).next().is_some());
            tests[id.0] = retests || edges(node).any(|next| tests[next.0]);
        }
        for id in post_order(graph, &starts, edges, drop) {
            self.facts[id.0].is_remembered |=
                self[id].uses > 1 && edges(&graph[id]).next().is_some();
        }
        for node in self.order.iter().map(|&id| &graph[id]) {
            // Where types alone pick the branch, as beside `null`, nothing is tested.
            let is_sole = |branch: NodeId| {
                let rivals = node.any_of.iter().chain(&node.one_of).filter(|&&other| {
                    self.facts[other.0].admits.meets(Types::ARRAY | Types::OBJECT)
                });
                node.any_of.len() + node.one_of.len() == 2
                    && !collects(node)
                    && rivals.eq([&branch])
            };
            let retested: Vec<NodeId> =
                tested(node).filter(|&next| tests[next.0] && !is_sole(next)).collect();
            retested.iter().for_each(|next| self.facts[next.0].is_remembered = true);
        }
    }
}
