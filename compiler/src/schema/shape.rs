//! What the schemas that may apply at one place in the arguments say about it.
//!
//! A shape is a formula: "all of" and "one of these" over single schemas, with references, unions
//! and conditionals unfolded. Terms refer only to earlier terms and a schema is unfolded once, so
//! each question is one pass without recursion, and a step inward adds at most the graph's size.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::{Graph, NodeId, SchemaNode, Types};

#[derive(Clone, Debug)]
enum ShapeTerm {
    /// No schema says anything.
    Silent,
    /// The keywords of one schema, without those that apply other schemas in place.
    Own(NodeId),
    All(Vec<usize>),
    /// With no members, nothing is valid.
    Either(Vec<usize>),
}

const SILENT: usize = 0;
const NEVER: usize = 1;

/// The schemas that may apply at one place in a value.
#[derive(Clone, Debug)]
pub struct Shape<'g> {
    graph: &'g Graph,
    terms: Vec<ShapeTerm>,
    top: usize,
}

impl<'g> Shape<'g> {
    /// The shape of the whole value.
    pub fn root(graph: &'g Graph) -> Self {
        let mut builder = ShapeBuilder::new(graph);
        let top = builder.unfold(graph.root);
        builder.finish(top)
    }

    /// The types that a valid value may have. It may name too many, never too few.
    pub fn types(&self) -> Types {
        self.types_given(Some(Types::ANY))
    }

    /// As [`Self::types`]; but where only some branches mention this place, what those say.
    pub fn declared_types(&self) -> Types {
        let always_mentioned =
            self.fold(false, |_| true, (false, |a, b| a || b), (true, |a, b| a && b));
        self.types_given(always_mentioned.then_some(Types::ANY))
    }

    /// The shape of a member. `None` if no schema declares the name, and the value is neither an
    /// explicit map nor an object whose schemas declare nothing.
    pub fn member(&self, name: &str) -> Option<Self> {
        let is_map = |node: &SchemaNode| {
            let admits = |id: &NodeId| self.graph[*id].types != Types::NONE;
            node.property_names.is_some()
                || node.pattern_properties.iter().any(|(_, id)| admits(id))
                || node.additional_properties.iter().chain(&node.unevaluated_properties).any(admits)
        };
        let is_free = |node: &SchemaNode| {
            node.properties.is_empty()
                && node.additional_properties.is_none()
                && node.unevaluated_properties.is_none()
        };
        let known =
            self.declares(name) || self.schemas().any(is_map) || self.schemas().all(is_free);
        if !known || !self.types().meets(Types::OBJECT) {
            return None;
        }
        Some(self.inward(Types::OBJECT, |builder, node| {
            if let Some((_, id)) = node.properties.iter().find(|(key, _)| key == name) {
                return builder.unfold(*id);
            }
            // Patterns are not matched here: any of them may be the one that applies.
            let patterns = node.pattern_properties.iter().map(|(_, id)| Some(*id));
            builder.one_of(patterns.chain([rest(
                node,
                node.additional_properties,
                node.unevaluated_properties,
            )]))
        }))
    }

    /// The shape of every item. `None` if the value cannot be an array.
    pub fn item(&self) -> Option<Self> {
        self.types().meets(Types::ARRAY).then(|| {
            self.inward(Types::ARRAY, |builder, node| {
                let unevaluated = node.unevaluated_items.filter(|_| node.contains.is_none());
                let prefix = node.prefix_items.iter().map(|id| Some(*id));
                builder.one_of(prefix.chain([rest(node, node.items, unevaluated)]))
            })
        })
    }

    /// Whether a valid object may have members that no schema declares. `closes` says that
    /// properties close an object which nothing opens.
    pub fn may_have_undeclared(&self, closes: bool) -> bool {
        let forbids = |node: &SchemaNode| {
            !node.types.meets(Types::OBJECT)
                || node.pattern_properties.is_empty()
                    && node.additional_properties.is_some_and(|id| self.graph[id].is_false())
        };
        let opens = |node: &SchemaNode| {
            let says =
                [node.additional_properties, node.property_names, node.unevaluated_properties];
            says.iter().any(Option::is_some) || !node.pattern_properties.is_empty()
        };
        let declares =
            |node: &SchemaNode| !node.types.meets(Types::OBJECT) || !node.properties.is_empty();
        let always = |test: &dyn Fn(&SchemaNode) -> bool| {
            self.fold(false, test, (false, |a, b| a || b), (true, |a, b| a && b))
        };
        !(always(&forbids) || closes && always(&declares) && !self.schemas().any(opens))
    }

    /// Whether some schema lists the name under `properties` or `required`.
    pub fn declares(&self, name: &str) -> bool {
        self.schemas().flat_map(declared_names).any(|declared| declared == name)
    }

    /// The declared names, each once.
    pub fn names(&self) -> Vec<&'g str> {
        let mut seen = HashSet::default();
        self.schemas().flat_map(declared_names).filter(|name| seen.insert(*name)).collect()
    }

    /// Whether every valid object has this member.
    pub fn is_required(&self, name: &str) -> bool {
        let requires = |node: &SchemaNode| {
            !node.types.meets(Types::OBJECT) || node.required.iter().any(|key| key == name)
        };
        self.fold(false, requires, (false, |a, b| a || b), (true, |a, b| a && b))
    }

    /// The `default` as JSON text, if the schemas that give one agree. It may not be valid here.
    pub fn default(&self) -> Option<&'g str> {
        // The outer `None` is "no default"; the inner one is "branches disagree". A schema's own
        // default comes before that of a schema it refers to.
        type Found<'t> = Option<Option<&'t str>>;
        let agreed = |a: Found<'g>, b: Found<'g>| match (a, b) {
            (Some(a), Some(b)) if a != b => Some(None),
            _ => a.or(b),
        };
        let own = |node: &'g SchemaNode| node.default.as_deref().map(Some);
        self.fold(None, own, (None, Option::or), (None, agreed)).flatten()
    }

    /// The most characters that a valid string has, if there is a limit.
    pub fn max_length(&self) -> Option<u64> {
        self.limit(Types::STRING, |node| node.max_length)
    }

    /// The most items that a valid array has, if there is a limit.
    pub fn max_items(&self) -> Option<u64> {
        self.limit(Types::ARRAY, |node| node.max_items)
    }

    /// Every schema that may apply here. Those under `not` and `if` do not.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.terms.iter().filter_map(|term| match term {
            ShapeTerm::Own(id) => Some(*id),
            _ => None,
        })
    }

    fn schemas(&self) -> impl Iterator<Item = &'g SchemaNode> + '_ {
        self.nodes().map(|id| &self.graph[id])
    }

    fn limit(&self, of: Types, stated: fn(&SchemaNode) -> Option<u64>) -> Option<u64> {
        let own = |node: &SchemaNode| {
            if node.types.meets(of) { stated(node).unwrap_or(u64::MAX) } else { 0 }
        };
        Some(self.fold(u64::MAX, own, (u64::MAX, u64::min), (0, u64::max)))
            .filter(|most| *most < u64::MAX)
    }

    fn types_given(&self, silent: Option<Types>) -> Types {
        let meet = |a: Option<Types>, b| a.zip(b).map(|(a, b)| a & b).or(a).or(b);
        let join = |a: Option<Types>, b: Option<Types>| match (a, b) {
            (Some(a), Some(b)) => Some(a | b),
            _ => a.or(b).filter(|types| *types != Types::NONE),
        };
        self.fold(silent, |node| Some(own_types(node)), (None, meet), (Some(Types::NONE), join))
            .unwrap_or(Types::ANY)
    }

    fn fold<T: Copy>(
        &self,
        silent: T,
        own: impl Fn(&'g SchemaNode) -> T,
        all: (T, impl Fn(T, T) -> T),
        either: (T, impl Fn(T, T) -> T),
    ) -> T {
        let mut values: Vec<T> = Vec::with_capacity(self.terms.len());
        for term in &self.terms {
            values.push(match term {
                ShapeTerm::Silent => silent,
                ShapeTerm::Own(id) => own(&self.graph[*id]),
                ShapeTerm::All(parts) => parts.iter().map(|at| values[*at]).fold(all.0, &all.1),
                ShapeTerm::Either(parts) => {
                    parts.iter().map(|at| values[*at]).fold(either.0, &either.1)
                }
            });
        }
        values[self.top]
    }

    /// The same formula, with each schema replaced by what it says of a value inside a `container`.
    fn inward(
        &self,
        container: Types,
        inside: impl Fn(&mut ShapeBuilder<'g>, &'g SchemaNode) -> usize,
    ) -> Self {
        let mut builder = ShapeBuilder::new(self.graph);
        let mut moved: Vec<usize> = Vec::with_capacity(self.terms.len());
        for term in &self.terms {
            moved.push(match term {
                ShapeTerm::Silent => SILENT,
                ShapeTerm::Own(id) if !own_types(&self.graph[*id]).meets(container) => NEVER,
                ShapeTerm::Own(id) => inside(&mut builder, &self.graph[*id]),
                ShapeTerm::All(parts) => builder.all(parts.iter().map(|at| moved[*at]).collect()),
                ShapeTerm::Either(parts) => {
                    builder.either(parts.iter().map(|at| moved[*at]).collect())
                }
            });
        }
        builder.finish(moved[self.top])
    }
}

/// The schema of the members or items that `node` does not name, where that is certain.
fn rest(node: &SchemaNode, stated: Option<NodeId>, unevaluated: Option<NodeId>) -> Option<NodeId> {
    stated.or(unevaluated.filter(|_| node.in_place().next().is_none()))
}

fn declared_names(node: &SchemaNode) -> impl Iterator<Item = &str> {
    node.properties.iter().map(|(name, _)| name).chain(&node.required).map(String::as_str)
}

fn own_types(node: &SchemaNode) -> Types {
    if node.is_converted {
        return Types::ANY;
    }
    let type_of = |json: &String| match json.as_bytes().first() {
        Some(b'n') => Types::NULL,
        Some(b't' | b'f') => Types::BOOLEAN,
        Some(b'"') => Types::STRING,
        Some(b'[') => Types::ARRAY,
        Some(b'{') => Types::OBJECT,
        _ if json.contains(['.', 'e', 'E']) => Types::NUMBER,
        _ => Types::INTEGER,
    };
    let any_of =
        |choices: &Vec<String>| choices.iter().map(type_of).fold(Types::NONE, |a, b| a | b);
    node.types
        & node.constant.as_ref().map_or(Types::ANY, type_of)
        & node.choices.as_ref().map_or(Types::ANY, any_of)
}

struct ShapeBuilder<'g> {
    graph: &'g Graph,
    terms: Vec<ShapeTerm>,
    unfolded: HashMap<NodeId, usize>,
}

impl<'g> ShapeBuilder<'g> {
    fn new(graph: &'g Graph) -> Self {
        let terms = vec![ShapeTerm::Silent, ShapeTerm::Either(Vec::new())];
        Self { graph, terms, unfolded: HashMap::default() }
    }

    fn finish(self, top: usize) -> Shape<'g> {
        Shape { graph: self.graph, terms: self.terms, top }
    }

    fn all(&mut self, parts: Vec<usize>) -> usize {
        self.group(parts, SILENT, ShapeTerm::All)
    }

    fn either(&mut self, parts: Vec<usize>) -> usize {
        self.group(parts, NEVER, ShapeTerm::Either)
    }

    fn group(
        &mut self,
        mut parts: Vec<usize>,
        neutral: usize,
        term: fn(Vec<usize>) -> ShapeTerm,
    ) -> usize {
        parts.retain(|part| *part != neutral);
        parts.dedup();
        if parts.len() < 2 {
            return parts.pop().unwrap_or(neutral);
        }
        self.terms.push(term(parts));
        self.terms.len() - 1
    }

    /// One of these schemas applies; `None` stands for no schema.
    fn one_of(&mut self, schemas: impl Iterator<Item = Option<NodeId>>) -> usize {
        let parts = schemas.map(|id| id.map_or(SILENT, |id| self.unfold(id))).collect();
        self.either(parts)
    }

    fn unfold(&mut self, start: NodeId) -> usize {
        let mut pending = vec![(start, None)];
        while let Some((id, own)) = pending.pop() {
            let node = &self.graph[id];
            if let Some(own) = own {
                let term = self.combine(node, own);
                self.unfolded.insert(id, term);
            } else if let Entry::Vacant(entry) = self.unfolded.entry(id) {
                // Until it is finished, a schema that leads back to itself adds nothing.
                entry.insert(SILENT);
                self.terms.push(ShapeTerm::Own(id));
                pending.push((id, Some(self.terms.len() - 1)));
                let asserted = |inner: &NodeId| {
                    Some(*inner) != node.not
                        && Some(*inner) != node.conditional.map(|c| c.condition)
                };
                let first = pending.len();
                pending.extend(node.in_place().filter(asserted).map(|inner| (inner, None)));
                pending[first..].reverse();
            }
        }
        self.unfolded[&start]
    }

    fn combine(&mut self, node: &SchemaNode, own: usize) -> usize {
        let term = |id: &NodeId| self.unfolded.get(id).copied().unwrap_or(SILENT);
        let optional = |id: Option<NodeId>| id.as_ref().map_or(SILENT, term);
        let mut parts: Vec<usize> = [own].into_iter().chain(node.all_of.iter().map(term)).collect();
        let unions: Vec<Vec<usize>> = [&node.any_of, &node.one_of]
            .into_iter()
            .filter(|branches| !branches.is_empty())
            .map(|branches| branches.iter().map(term).collect())
            .chain(node.conditional.map(|c| vec![optional(c.then), optional(c.otherwise)]))
            .chain(node.dependent_schemas.iter().map(|(_, id)| vec![term(id), SILENT]))
            .collect();
        parts.extend(unions.into_iter().map(|branches| self.either(branches)));
        self.all(parts)
    }
}
