//! Resolves `$dynamicRef` and `$recursiveRef` before any value is seen.
//!
//! Such a reference goes to the outermost resource on the path from the root that bears its anchor.
//! The graph is first built with each one's static target and every other bearer. A name with
//! several bearers is *contested*, and a node is then copied once for each way that the contested
//! names *which it can reach* are bound on the paths to it. All other nodes stay single.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::index::Location;
use super::limits::{ExpansionBudget, room_for_node};
use super::{Graph, NodeId, SchemaError, SchemaNode};
use crate::sort;

/// A set of contested names.
type ContestedNames = u128;

/// Contested names, by number and in order, each with a bearer.
type Bindings = Vec<(usize, NodeId)>;

/// An entry of [`SchemaNode::all_of`] whose target depends on the path to it.
pub(super) struct DynamicReference<'a> {
    pub slot: usize,
    pub name: &'a str,
}

#[derive(Default)]
struct Anchor {
    /// The resources that bear it and that the graph enters, and where.
    bearers: Vec<(usize, Location)>,
    /// The nodes that refer to it, and in which slot.
    referrers: Vec<(NodeId, usize)>,
}

/// What building a graph finds out about dynamic anchors.
#[derive(Default)]
pub(super) struct Scopes<'a> {
    anchors: BTreeMap<&'a str, Anchor>,
    entered: HashSet<usize>,
    /// For the nodes whose resource bears an anchor.
    resource_of: HashMap<NodeId, usize>,
}

impl<'a> Scopes<'a> {
    /// Notes that `node` lies in `resource`. Gives the bearers that now need nodes.
    pub(super) fn enter(
        &mut self,
        node: NodeId,
        resource: usize,
        anchors: &BTreeMap<&'a str, Location>,
    ) -> Vec<Location> {
        let mut needed = Vec::new();
        if !anchors.is_empty() {
            self.resource_of.insert(node, resource);
            if self.entered.insert(resource) {
                for (name, bearer) in anchors {
                    let anchor = self.anchors.entry(name).or_default();
                    anchor.bearers.push((resource, *bearer));
                    needed.extend(anchor.referrers.first().map(|_| *bearer));
                }
            }
        }
        needed
    }

    /// Notes a dynamic reference in `node`. Gives the bearers that now need nodes.
    pub(super) fn refer(&mut self, node: NodeId, reference: DynamicReference<'a>) -> Vec<Location> {
        let anchor = self.anchors.entry(reference.name).or_default();
        anchor.referrers.push((node, reference.slot));
        match anchor.referrers.len() {
            1 => anchor.bearers.iter().map(|(_, bearer)| *bearer).collect(),
            _ => Vec::new(),
        }
    }

    /// `graph`, with every dynamic reference bound and nothing that the root cannot reach.
    pub(super) fn specialise(
        self,
        graph: Graph,
        ids: &HashMap<Location, NodeId>,
        allowance: &mut ExpansionBudget,
    ) -> Result<Graph, SchemaError> {
        let is_contested =
            |anchor: &Anchor| anchor.bearers.len() > 1 && !anchor.referrers.is_empty();
        let contested: Vec<Anchor> = self.anchors.into_values().filter(is_contested).collect();
        if contested.is_empty() {
            return Ok(graph);
        }
        if let Some(excess) = contested.get(ContestedNames::BITS as usize) {
            return Err(SchemaError {
                place: graph[excess.referrers[0].0].place.clone(),
                message: format!("over {} dynamic anchors are overridden", ContestedNames::BITS),
            });
        }
        let mut copier = Copier {
            template: &graph,
            reach: reach(&graph, &contested, ids),
            resource_of: self.resource_of,
            borne: HashMap::new(),
            slots: HashMap::new(),
            ids: HashMap::new(),
            wanted: Vec::new(),
            copied: vec![false; graph.nodes.len()],
            allowance,
        };
        for (name, anchor) in contested.iter().enumerate() {
            for (resource, bearer) in &anchor.bearers {
                copier.borne.entry(*resource).or_default().push((name, ids[bearer]));
            }
            for (node, slot) in &anchor.referrers {
                copier.slots.entry(*node).or_default().push((*slot, name));
            }
        }
        copier.run().map_err(|message| SchemaError {
            place: graph[contested[0].referrers[0].0].place.clone(),
            message: format!("{message}; too many paths give dynamic references different targets"),
        })
    }
}

/// For each node, the contested names that it or anything it may lead to refers to.
fn reach(
    graph: &Graph,
    contested: &[Anchor],
    ids: &HashMap<Location, NodeId>,
) -> Vec<ContestedNames> {
    // Each name has a vertex between its referrers and its bearers, so edges stay linear.
    let hubs = graph.nodes.len();
    let mut sources = vec![Vec::new(); hubs + contested.len()];
    for (source, node) in graph.nodes.iter().enumerate() {
        node.in_place().chain(node.inside()).for_each(|target| sources[target.0].push(source));
    }
    for (name, anchor) in contested.iter().enumerate() {
        sources[hubs + name].extend(anchor.referrers.iter().map(|(node, _)| node.0));
        anchor.bearers.iter().for_each(|(_, bearer)| sources[ids[bearer].0].push(hubs + name));
    }
    let mut reach = vec![0; sources.len()];
    for name in 0..contested.len() {
        let mut pending = vec![hubs + name];
        while let Some(vertex) = pending.pop() {
            if reach[vertex] & 1 << name == 0 {
                reach[vertex] |= 1 << name;
                pending.extend(&sources[vertex]);
            }
        }
    }
    reach
}

struct Copier<'a> {
    template: &'a Graph,
    reach: Vec<ContestedNames>,
    resource_of: HashMap<NodeId, usize>,
    /// By resource.
    borne: HashMap<usize, Bindings>,
    /// Each node's dynamic slots, with their names.
    slots: HashMap<NodeId, Vec<(usize, usize)>>,
    ids: HashMap<(NodeId, Bindings), NodeId>,
    /// What each new node is a copy of, by its id.
    wanted: Vec<(NodeId, Bindings)>,
    copied: Vec<bool>,
    allowance: &'a mut ExpansionBudget,
}

impl Copier<'_> {
    fn run(mut self) -> Result<Graph, String> {
        let root = self.copy_of(self.template.root, &[])?;
        let mut nodes = Vec::new();
        while let Some((original, bindings)) = self.wanted.get_mut(nodes.len()) {
            let (original, bindings) = (*original, std::mem::take(bindings));
            let mut node = self.template[original].clone();
            if std::mem::replace(&mut self.copied[original.0], true) {
                self.allowance.spend(size_of::<SchemaNode>() + node.place.len() + weight(&node))?;
            }
            for (slot, name) in self.slots.get(&original).into_iter().flatten() {
                if let Some((_, bearer)) = bindings.iter().find(|(bound, _)| bound == name) {
                    node.all_of[*slot] = *bearer;
                }
            }
            for edge in node.edges_mut() {
                *edge = self.copy_of(*edge, &bindings)?;
            }
            nodes.push(node);
        }
        Ok(Graph { nodes, root })
    }

    /// The node that stands for `original` when it is reached with `outer` bound.
    fn copy_of(&mut self, original: NodeId, outer: &[(usize, NodeId)]) -> Result<NodeId, String> {
        let (mut unbound, mut bindings) = (self.reach[original.0], Bindings::new());
        if unbound != 0 {
            let own = self.resource_of.get(&original).and_then(|resource| self.borne.get(resource));
            let own = own.map_or(&[][..], Vec::as_slice);
            self.allowance.spend(size_of_val(outer) + size_of_val(own))?;
            for &(name, bearer) in outer.iter().chain(own) {
                if unbound & 1 << name != 0 {
                    unbound ^= 1 << name;
                    bindings.push((name, bearer));
                }
            }
            sort::by(&mut bindings, Ord::cmp);
        }
        let key = (original, bindings);
        if let Some(id) = self.ids.get(&key) {
            return Ok(*id);
        }
        room_for_node(self.wanted.len())?;
        let id = NodeId(self.wanted.len());
        self.wanted.push(key.clone());
        self.ids.insert(key, id);
        Ok(id)
    }
}

/// About how many bytes of schema text `node` holds.
pub(super) fn weight(node: &SchemaNode) -> usize {
    let single = [
        &node.constant,
        &node.multiple_of,
        &node.pattern,
        &node.format,
        &node.description,
        &node.default,
        &node.example,
    ];
    let named = [&node.properties, &node.pattern_properties, &node.dependent_schemas];
    let texts = (single.into_iter().flatten())
        .chain(node.choices.iter().flatten())
        .chain(node.minimum.iter().chain(&node.maximum).map(|bound| &bound.number))
        .chain(&node.required)
        .chain(named.into_iter().flatten().map(|(name, _)| name))
        .chain(
            node.dependent_required.iter().flat_map(|(name, others)| others.iter().chain([name])),
        );
    let edges = node.all_of.len() + node.any_of.len() + node.one_of.len() + node.prefix_items.len();
    // Each text and edge also costs its slot.
    texts.map(|text| text.len() + 16).sum::<usize>() + 16 * edges
}
