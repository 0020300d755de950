//! Extends a field's path to each place where a recursive model on it comes again.
//!
//! With `o` a tree, `o/path` also selects `o.kids[0].path`, but not the `path` of another model
//! inside `o`. The places are infinite, so they become an automaton over the steps into a value.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::facts::edges;
use crate::field_path::{GuardSegment, Segment};
use crate::schema::{Graph, NodeId, SchemaError, SchemaNode, Types};
use crate::sort;

const MOST_STATES: usize = 4096;

/// A path with its repeats. The first state is the root, to which nothing leads back.
pub(super) struct PathAutomaton {
    pub(super) states: Vec<AutomatonState>,
}

pub(super) struct AutomatonState {
    /// The first that fits is taken, and a target of zero ends the walk. `Written(Any)` comes last,
    /// for the members that have no transition of their own.
    pub(super) transitions: Vec<(GuardSegment, usize)>,
    /// Whether the path selects the value here.
    pub(super) is_end: bool,
    /// The types that the schema may admit here.
    pub(super) types: Types,
}

impl PathAutomaton {
    /// The most transitions that are tried for one value.
    pub(super) fn widest(&self) -> usize {
        self.states.iter().map(|state| state.transitions.len()).max().unwrap_or(0)
    }
}

/// The schemas that may apply to one value.
type SchemaSet = BTreeSet<NodeId>;

/// Bit `i` stands for the first `i` segments of the path.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Position {
    schemas: SchemaSet,
    /// The prefixes that select the value.
    at: u128,
    /// The prefixes that select a value around it, whose model may come again inside it.
    within: u128,
}

/// What is known of the model that one prefix of the path leads to.
struct Model {
    /// The model, and its copies.
    nodes: HashSet<NodeId>,
    /// The nodes from which one of those can be reached.
    holders: HashSet<NodeId>,
}

/// The cycles of a tool's schema.
pub(super) struct Recursion<'g> {
    graph: &'g Graph,
    /// The nodes that lead to a cycle, and for each the nodes that apply it.
    holders: HashMap<NodeId, Vec<NodeId>>,
}

impl<'g> Recursion<'g> {
    pub(super) fn of(graph: &'g Graph) -> Self {
        let ids = || (0..graph.nodes.len()).map(NodeId);
        let mut holders: HashMap<_, _> = ids().map(|id| (id, Vec::new())).collect();
        for id in ids() {
            edges(&graph[id]).for_each(|inner| holders.entry(inner).or_default().push(id));
        }
        // What is left once nodes with no edges have been taken away, again and again.
        let mut edges_left: Vec<usize> =
            graph.nodes.iter().map(|node| edges(node).count()).collect();
        let mut leaves: Vec<NodeId> = ids().filter(|id| edges_left[id.0] == 0).collect();
        while let Some(leaf) = leaves.pop() {
            for holder in holders.remove(&leaf).unwrap_or_default() {
                edges_left[holder.0] -= 1;
                leaves.extend((edges_left[holder.0] == 0).then_some(holder));
            }
        }
        Self { graph, holders }
    }

    /// `None` if no model on `path` comes again.
    pub(super) fn automaton(
        &self,
        path: &[GuardSegment],
    ) -> Result<Option<PathAutomaton>, SchemaError> {
        if self.holders.is_empty() {
            return Ok(None);
        }
        let root = self.with_parts([self.graph.root]);
        let (mut models, mut schemas) = (Vec::new(), root.clone());
        for segment in path {
            models.push(self.model(&schemas, segment));
            let step = if *segment == ANY_CHILD { &GuardSegment::Items } else { segment };
            schemas = self.inside(&schemas, step);
        }
        if models.iter().all(Option::is_none) {
            return Ok(None);
        }
        let mut positions = vec![Position { schemas: root, at: 1, within: 0 }];
        let (mut states, mut known) = (Vec::new(), HashMap::default());
        while let Some(position) = positions.get(states.len()).cloned() {
            if states.len() == MOST_STATES {
                let message = "a field of the policy comes again in too many ways".into();
                return Err(SchemaError { place: "#".into(), message });
            }
            let mut transitions = Vec::new();
            for step in self.steps(&position, path) {
                let next = self.advance(&position, &step, path, &models);
                let target = match next.at | next.within {
                    0 => 0,
                    _ => *known.entry(next).or_insert_with_key(|next| {
                        positions.push(next.clone());
                        positions.len() - 1
                    }),
                };
                transitions.push((step, target));
            }
            // A dead end is needed only to keep a later, wider transition from being taken.
            let is_live =
                |wide: &GuardSegment| transitions.iter().any(|(step, to)| step == wide && *to != 0);
            let (has_others, has_items) = (is_live(&ANY_CHILD), is_live(&GuardSegment::Items));
            transitions.retain(|(step, target)| {
                let is_index = matches!(step, GuardSegment::Written(Segment::Index(_)));
                *target != 0 || has_others || has_items && is_index
            });
            let (is_end, types) =
                (position.at >> path.len() & 1 != 0, self.types(&position.schemas));
            states.push(AutomatonState { transitions, is_end, types });
        }
        Ok(Some(PathAutomaton { states }))
    }

    /// The model among `schemas` that holds `segment`, if it comes again inside itself.
    ///
    /// Some generators write the outermost level of a recursive model out as a copy, so a recursive
    /// schema with the same member names counts as the same model.
    fn model(&self, schemas: &SchemaSet, segment: &GuardSegment) -> Option<Model> {
        let graph = self.graph;
        let holds = |node: &SchemaNode| match segment {
            GuardSegment::Written(Segment::Name(name)) => {
                node.properties.iter().any(|(key, _)| key == name)
                    || node.additional_properties.is_some()
            }
            _ => node.items.is_some() || !node.prefix_items.is_empty(),
        };
        let names = |id: NodeId| {
            let mut names =
                Vec::from_iter(graph[id].properties.iter().map(|(name, _)| name.as_str()));
            sort::by(&mut names, Ord::cmp);
            names
        };
        // In `allOf`, the part that holds the member need not be the one that comes again.
        let is_held = schemas.iter().any(|&id| holds(&graph[id]));
        let own = schemas.iter().copied().filter(|id| is_held && self.holders.contains_key(id));
        let own: Vec<NodeId> = own.filter(|&id| graph[id].inside().next().is_some()).collect();
        let signatures: HashSet<_> =
            own.iter().map(|&id| names(id)).filter(|names| !names.is_empty()).collect();
        let is_copy = |id: &NodeId| {
            let count = graph[*id].properties.len();
            signatures.iter().any(|names| names.len() == count) && signatures.contains(&names(*id))
        };
        let mut nodes: HashSet<NodeId> =
            self.holders.keys().copied().filter(is_copy).chain(own).collect();
        nodes.retain(|&id| self.holders_of(self.holders[&id].clone()).contains(&id));
        let holders = self.holders_of(nodes.iter().copied().collect());
        let comes_again = |id: &NodeId| graph[*id].inside().any(|inner| holders.contains(&inner));
        schemas.iter().any(comes_again).then_some(Model { nodes, holders })
    }

    /// `nodes`, and all that lead to them.
    fn holders_of(&self, mut nodes: Vec<NodeId>) -> HashSet<NodeId> {
        let mut found = HashSet::default();
        while let Some(id) = nodes.pop() {
            if found.insert(id) {
                nodes.extend(self.holders.get(&id).into_iter().flatten());
            }
        }
        found
    }

    /// The steps that can lead to different places, the narrowest first.
    fn steps(&self, position: &Position, path: &[GuardSegment]) -> Vec<GuardSegment> {
        let (mut names, mut indexes) = (Vec::new(), Vec::new());
        for node in position.schemas.iter().map(|&id| &self.graph[id]) {
            names.extend(node.properties.iter().map(|(name, _)| name));
            indexes.extend(0..node.prefix_items.len() as u32);
        }
        for (_, segment) in path.iter().enumerate().filter(|(at, _)| position.at >> at & 1 != 0) {
            match segment {
                GuardSegment::Written(Segment::Name(name)) => names.push(name),
                GuardSegment::Written(Segment::Index(index)) => indexes.push(*index),
                _ => {}
            }
        }
        sort::by(&mut names, Ord::cmp);
        names.dedup();
        sort::by(&mut indexes, Ord::cmp);
        indexes.dedup();
        let names = names.into_iter().cloned().map(Segment::Name);
        let narrow =
            names.chain(indexes.into_iter().map(Segment::Index)).map(GuardSegment::Written);
        narrow.chain([GuardSegment::Items, ANY_CHILD]).collect()
    }

    fn advance(
        &self,
        from: &Position,
        step: &GuardSegment,
        path: &[GuardSegment],
        models: &[Option<Model>],
    ) -> Position {
        let mut next = Position { schemas: self.inside(&from.schemas, step), at: 0, within: 0 };
        for (prefix, (segment, model)) in path.iter().zip(models).enumerate() {
            let is_index = matches!(step, GuardSegment::Written(Segment::Index(_)));
            let fits = segment == step
                || *segment == ANY_CHILD
                || *segment == GuardSegment::Items && is_index;
            next.at |= u128::from(fits && from.at >> prefix & 1 != 0) << (prefix + 1);
            if let Some(model) =
                model.as_ref().filter(|_| (from.at | from.within) >> prefix & 1 != 0)
            {
                let meets =
                    |nodes: &HashSet<NodeId>| next.schemas.iter().any(|id| nodes.contains(id));
                next.at |= u128::from(meets(&model.nodes)) << prefix;
                next.within |= u128::from(meets(&model.holders)) << prefix;
            }
        }
        next
    }

    /// The schemas of a child. `Written(Any)` stands for a member that none of `schemas` names.
    fn inside(&self, schemas: &SchemaSet, step: &GuardSegment) -> SchemaSet {
        let mut found = Vec::new();
        for node in schemas.iter().map(|&id| &self.graph[id]) {
            let rest = node.items.or(node.unevaluated_items);
            match step {
                GuardSegment::Items => found.extend(rest),
                GuardSegment::Written(Segment::Index(index)) => {
                    found.extend(node.prefix_items.get(*index as usize).copied().or(rest));
                }
                GuardSegment::Written(member) => {
                    let is_named =
                        |key: &String| matches!(member, Segment::Name(name) if name == key);
                    let named = node.properties.iter().find(|(key, _)| is_named(key));
                    let patterns = node.pattern_properties.iter().filter(|_| named.is_none());
                    found.extend(named.into_iter().chain(patterns).map(|(_, id)| *id));
                    let other = node.additional_properties.or(node.unevaluated_properties);
                    found.extend(other.filter(|_| named.is_none()));
                }
            }
        }
        self.with_parts(found)
    }

    /// `nodes`, and what they apply to the same value. Those under `not` and `if` only test it.
    fn with_parts(&self, nodes: impl IntoIterator<Item = NodeId>) -> SchemaSet {
        let (mut found, mut pending) = (SchemaSet::new(), Vec::from_iter(nodes));
        while let Some(id) = pending.pop() {
            let node = &self.graph[id];
            let tests = [node.not, node.conditional.map(|conditional| conditional.condition)];
            if !node.is_false() && found.insert(id) {
                pending.extend(node.in_place().filter(|part| !tests.contains(&Some(*part))));
            }
        }
        found
    }

    fn types(&self, schemas: &SchemaSet) -> Types {
        let nodes = schemas.iter().map(|&id| &self.graph[id]);
        let deciding =
            nodes.filter(|node| node.types != Types::ANY || node.in_place().next().is_none());
        deciding.map(|node| node.types).reduce(|all, types| all | types).unwrap_or(Types::ANY)
    }
}

const ANY_CHILD: GuardSegment = GuardSegment::Written(Segment::Any);
