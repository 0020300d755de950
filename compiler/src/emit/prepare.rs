//! Rewrites a graph into the fewer forms that the core knows, and joins the policy's schemas to it.

use argwall_core::json::Decimal;
use foldhash::HashMap;

use super::recursion::PathAutomaton;
use crate::field_path::GuardSegment;
use crate::format;
use crate::policy::Segment;
use crate::schema::{Graph, NodeId, RangeEnd, SchemaNode, Types};

/// Where a node came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeOrigin {
    Schema,
    /// It stands for one entry of `dependentRequired`.
    Dependency,
    /// It only tightens, so it neither closes nor opens an object.
    Policy,
}

/// A graph with no `dependent_required`, no integer format and each dependent's name once.
#[derive(Clone)]
pub(super) struct Prepared {
    pub(super) graph: Graph,
    pub(super) origins: Vec<NodeOrigin>,
    /// The members that the policy requires, each with its schema and whether the tool declares it.
    pub(super) added: Vec<(String, NodeId, bool)>,
    /// The defaults that the core offers: for a node, the names and JSON texts.
    pub(super) defaults: HashMap<NodeId, Vec<(String, String)>>,
    /// What messages say of a node, where its keywords would mean nothing to the model.
    pub(super) wordings: HashMap<NodeId, String>,
    /// For the JSON text of a listed container, a schema that only its equals pass.
    pub(super) value_schemas: HashMap<String, NodeId>,
}

impl Prepared {
    pub(super) fn new(mut graph: Graph) -> Self {
        let mut origins = vec![NodeOrigin::Schema; graph.nodes.len()];
        super::unreadable::refuse_values_there(&mut graph);
        origins.resize(graph.nodes.len(), NodeOrigin::Policy);
        let mut prepared = Self {
            origins,
            graph,
            added: Vec::new(),
            defaults: HashMap::default(),
            wordings: HashMap::default(),
            value_schemas: HashMap::default(),
        };
        prepared.simplify_from(0);
        prepared
    }

    pub(super) fn push(&mut self, node: SchemaNode, origin: NodeOrigin) -> NodeId {
        self.graph.nodes.push(node);
        self.origins.push(origin);
        NodeId(self.origins.len() - 1)
    }

    fn simplify_from(&mut self, first: usize) {
        for id in (first..self.graph.nodes.len()).map(NodeId) {
            let node = &self.graph[id];
            if node.items.is_some_and(|items| self.graph[items].is_false()) {
                let (most, node) = (node.prefix_items.len() as u64, &mut self.graph[id]);
                node.max_items = Some(node.max_items.map_or(most, |max| max.min(most)));
            }
            apply_integer_format(&mut self.graph[id]);
            self.merge_dependents(id);
        }
    }

    fn merge_dependents(&mut self, id: NodeId) {
        let mut dependents = std::mem::take(&mut self.graph[id].dependent_schemas);
        for (name, required) in std::mem::take(&mut self.graph[id].dependent_required) {
            dependents.push((
                name,
                self.push(SchemaNode { required, ..SchemaNode::default() }, NodeOrigin::Dependency),
            ));
        }
        let mut positions = HashMap::<String, usize>::default();
        let mut merged: Vec<(String, NodeId)> = Vec::new();
        for (name, schema) in dependents {
            let position = *positions.entry(name.clone()).or_insert(merged.len());
            match merged.get_mut(position) {
                Some((_, earlier)) => {
                    *earlier = self.push(
                        SchemaNode { all_of: vec![*earlier, schema], ..SchemaNode::default() },
                        self.origins[id.0],
                    )
                }
                None => merged.push((name, schema)),
            }
        }
        self.graph[id].dependent_schemas = merged;
    }

    /// A call's arguments are an object, whatever else their schema would admit.
    pub(super) fn require_object(&mut self) {
        let root = self.graph.root;
        if self.graph[root].types != Types::OBJECT {
            self.graph.root = self.push(
                SchemaNode { types: Types::OBJECT, all_of: vec![root], ..SchemaNode::default() },
                NodeOrigin::Policy,
            );
        }
    }

    /// Adds the nodes of a policy's `schema`, and gives its root. Nothing applies it yet.
    pub(super) fn add_policy_schema(&mut self, schema: &Graph) -> NodeId {
        let first = self.graph.nodes.len();
        for mut node in schema.nodes.iter().cloned() {
            node.edges_mut().for_each(|edge| edge.0 += first);
            self.push(node, NodeOrigin::Policy);
        }
        self.simplify_from(first);
        NodeId(first + schema.root.0)
    }

    /// Makes strings at `holder` match a pattern of the compiler's, which messages call `wording`.
    pub(super) fn add_pattern(&mut self, holder: NodeId, pattern: String, wording: String) {
        let part = self.push(
            SchemaNode { pattern: Some(pattern), ..SchemaNode::default() },
            NodeOrigin::Policy,
        );
        self.graph[holder].all_of.push(part);
        self.wordings.insert(part, wording);
    }

    /// Applies `schema` to the values at `path`. Gives the node of the container around them.
    pub(super) fn apply_at(&mut self, path: &[Segment], schema: NodeId) -> NodeId {
        let (mut inner, mut holder) = (schema, None);
        for segment in path.iter().rev() {
            let mut outer = SchemaNode::default();
            match segment {
                Segment::Name(name) => outer.properties.push((name.clone(), inner)),
                Segment::Any => outer.items = Some(inner),
                Segment::Index(index) => {
                    outer.prefix_items =
                        vec![self.push(SchemaNode::default(), NodeOrigin::Policy); *index as usize];
                    outer.prefix_items.push(inner);
                }
            }
            inner = self.push(outer, NodeOrigin::Policy);
            holder.get_or_insert(inner);
        }
        self.apply_to_arguments(inner);
        holder.unwrap_or(inner)
    }

    /// The same for a path with repeats, which has several containers.
    pub(super) fn apply_recursively(
        &mut self,
        automaton: &PathAutomaton,
        schema: NodeId,
    ) -> Vec<NodeId> {
        let anything = self.push(SchemaNode::default(), NodeOrigin::Policy);
        let of_state = |position: usize| NodeId(anything.0 + 1 + position);
        let mut holders = Vec::new();
        for (position, state) in automaton.states.iter().enumerate() {
            let mut node = SchemaNode {
                all_of: Vec::from_iter(state.is_end.then_some(schema)),
                ..SchemaNode::default()
            };
            // From the widest, which fills the gaps between indexes.
            for (step, target) in state.transitions.iter().rev() {
                let inner = match &automaton.states[*target] {
                    _ if *target == 0 => anything,
                    next if next.is_end && next.transitions.is_empty() => schema,
                    _ => of_state(*target),
                };
                match step {
                    GuardSegment::Items => node.items = Some(inner),
                    GuardSegment::Written(Segment::Any) => node.additional_properties = Some(inner),
                    GuardSegment::Written(Segment::Name(name)) => {
                        node.properties.push((name.clone(), inner))
                    }
                    GuardSegment::Written(Segment::Index(index)) => {
                        let length = node.prefix_items.len().max(*index as usize + 1);
                        node.prefix_items.resize(length, node.items.unwrap_or(anything));
                        node.prefix_items[*index as usize] = inner;
                    }
                }
            }
            let leads_to_end = state.transitions.iter().any(|(_, to)| automaton.states[*to].is_end);
            holders.extend(leads_to_end.then(|| of_state(position)));
            self.push(node, NodeOrigin::Policy);
        }
        self.apply_to_arguments(of_state(0));
        holders
    }

    fn apply_to_arguments(&mut self, schema: NodeId) {
        // A new root, since a recursive schema applies the old one to inner values too.
        let root = self.graph.root;
        if self.origins[root.0] == NodeOrigin::Policy {
            self.graph[root].all_of.push(schema);
        } else {
            self.graph.root = self.push(
                SchemaNode { all_of: vec![root, schema], ..SchemaNode::default() },
                NodeOrigin::Policy,
            );
        }
    }

    /// Marks as secret all that the policy asks of a member whose name `is_secret`.
    pub(super) fn hide_tightenings(&mut self, is_secret: impl Fn(&str) -> bool) {
        let of_policy = self
            .graph
            .nodes
            .iter()
            .zip(&self.origins)
            .filter(|(_, origin)| **origin == NodeOrigin::Policy);
        let members = of_policy.flat_map(|(node, _)| &node.properties);
        let mut work: Vec<NodeId> =
            members.filter(|(name, _)| is_secret(name)).map(|(_, schema)| *schema).collect();
        let mut seen = foldhash::HashSet::default();
        while let Some(id) = work.pop() {
            if seen.insert(id) {
                self.graph[id].secret = true;
                work.extend(super::facts::edges(&self.graph[id]));
            }
        }
    }

    pub(super) fn add_member(&mut self, added: &crate::policy::AddedField, schema: SchemaNode) {
        let node = self.push(schema, NodeOrigin::Policy);
        self.added.push((added.name.clone(), node, added.declared));
    }

    /// Whether what the node allows must not be told. The tool's own schema is listed anyway.
    pub(super) fn is_confidential(&self, id: NodeId) -> bool {
        self.graph[id].secret && self.origins[id.0] == NodeOrigin::Policy
    }

    /// Where evaluation starts.
    pub(super) fn roots(&self) -> Vec<NodeId> {
        [self.graph.root].into_iter().chain(self.added.iter().map(|(_, node, _)| *node)).collect()
    }

    /// Whether the node declares properties, and whether it says what other members may be.
    pub(super) fn closes_and_opens(&self, id: NodeId) -> (bool, bool) {
        let node = &self.graph[id];
        let says = [node.additional_properties, node.property_names, node.unevaluated_properties];
        let opens = says.iter().any(Option::is_some) || !node.pattern_properties.is_empty();
        let counts = self.origins[id.0] != NodeOrigin::Policy;
        (counts && !node.properties.is_empty(), counts && opens)
    }
}

fn apply_integer_format(node: &mut SchemaNode) {
    let Some((least, most)) = node.format.as_deref().and_then(format::integer_range) else {
        return;
    };
    // The greatest `uint128` is the one bound that `integer_range` cannot hold.
    let most =
        if (least, most) == (0, i128::MAX) { u128::MAX.to_string() } else { most.to_string() };
    let tighten = |bound: &mut Option<RangeEnd>, number: String, looser: std::cmp::Ordering| {
        let is_looser = |old: &RangeEnd| {
            Decimal::new(old.number.as_bytes()).cmp(&Decimal::new(number.as_bytes())) == looser
        };
        if bound.as_ref().is_none_or(is_looser) {
            *bound = Some(RangeEnd { number, exclusive: false });
        }
    };
    tighten(&mut node.minimum, least.to_string(), std::cmp::Ordering::Less);
    tighten(&mut node.maximum, most, std::cmp::Ordering::Greater);
    node.format = None;
}
