//! Writes the plans of the one-pass check.
//!
//! A plan is for all the schemas that apply at one place. For each JSON type it holds only what is
//! sure to pass them all unchanged; where that takes more than one pass to know, it accepts
//! nothing of that type and the evaluator decides. Giving up is therefore always sound.

use argwall_core::image::layout::{
    Assertion, I64, KeyEntry, Keyword, ObjectPlan, Plan, Ref, U32, U64,
};
use argwall_core::json::Decimal;
use bytemuck::bytes_of;
use foldhash::{HashMap, HashSet};

use super::facts::{constrained, listed};
use super::keys::{self, Key};
use super::nodes::{Nodes, literals, unquote};
use super::prepare::Origin;
use super::tags;
use super::writer::count;
use crate::schema::{Bound, Graph, Node, NodeId, Types};

/// The one-pass check goes no deeper, which also bounds the recursion here.
const DEEPEST: usize = 17;
const MOST_PARTS: usize = 32;
/// Schemas, members and values looked at for one tool.
const EFFORT: usize = 200_000;
/// Short plain integers lie within this of zero.
const SHORT: i64 = 1_000_000_000_000_000_000;

/// Which undeclared members only the evaluator may judge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Undeclared {
    None,
    /// Those of an object that closing applies to.
    Closed,
    All,
}

/// The schemas that all apply to a value of one type, once unions are decided by that type.
#[derive(Default)]
struct Flat {
    parts: Vec<NodeId>,
    /// Unions that the type does not decide: their candidates, and whether only one may match.
    open: Vec<(Vec<NodeId>, bool)>,
}

pub(super) struct Plans<'n, 'a> {
    nodes: &'n mut Nodes<'a>,
    graph: &'a Graph,
    undeclared: Undeclared,
    /// `Err` while under way, with the room that a cycle has reserved.
    known: HashMap<Vec<NodeId>, Result<Ref, Ref>>,
    effort: usize,
}

impl<'n, 'a> Plans<'n, 'a> {
    pub(super) fn write(nodes: &'n mut Nodes<'a>, undeclared: Undeclared) -> Ref {
        let prepared = nodes.prepared;
        let mut plans = Self {
            nodes,
            graph: &prepared.graph,
            undeclared,
            known: HashMap::default(),
            effort: EFFORT,
        };
        let plan = plans.compose(&[prepared.graph.root], 0);
        plans.nodes.writer.record(plan)
    }

    fn spend(&mut self, effort: usize) -> Option<()> {
        self.effort = self.effort.checked_sub(effort)?;
        Some(())
    }

    fn plan(&mut self, mut set: Vec<NodeId>, depth: usize) -> Ref {
        set.retain(|&id| !self.nodes.facts[id].is_trivial);
        set.sort_unstable();
        set.dedup();
        match self.known.get_mut(&set) {
            Some(Ok(done)) => return *done,
            Some(Err(room)) => {
                if !room.is_some() {
                    *room = self.nodes.writer.reserve(size_of::<Plan>());
                }
                return *room;
            }
            None if depth > DEEPEST
                || set.iter().any(|&id| self.nodes.facts[id].admits == Types::NONE) =>
            {
                return Ref::NONE;
            }
            None => self.known.insert(set.clone(), Err(Ref::NONE)),
        };
        let plan = self.compose(&set, depth);
        let at = match self.known[&set] {
            Err(room) if room.is_some() => {
                self.nodes.writer.fill(room, bytes_of(&plan));
                room
            }
            _ => self.nodes.writer.record(plan),
        };
        self.known.insert(set, Ok(at));
        at
    }

    fn compose(&mut self, set: &[NodeId], depth: usize) -> Plan {
        let nothing = Plan { min_length: U32::new(1), min: I64::new(1), ..Plan::default() };
        let mut plan = self.strings(set, nothing).unwrap_or(nothing);
        plan = self.numbers(set, plan).unwrap_or(plan);
        plan = self.arrays(set, plan, depth).unwrap_or(plan);
        plan.object = self.objects(set, depth).unwrap_or_default();
        for (kind, bits) in [(Types::NULL, 1), (Types::BOOLEAN, 6)] {
            if let Some(parts) = self.decided(set, kind) {
                plan.literals |=
                    self.lists(&parts).fold(bits, |bits, values| bits & literals(values));
            }
        }
        plan
    }

    fn lists(&self, parts: &[NodeId]) -> impl Iterator<Item = &'a [String]> {
        let graph = self.graph;
        parts
            .iter()
            .flat_map(move |&id| {
                [
                    graph[id].constant.as_ref().map(std::slice::from_ref),
                    graph[id].choices.as_deref(),
                ]
            })
            .flatten()
    }

    /// Adds `id` and all that applies with it to a value of type `kind`.
    fn flatten(&mut self, id: NodeId, kind: Types, flat: &mut Flat) -> Option<()> {
        let mut work = vec![id];
        while let Some(id) = work.pop() {
            let (node, facts) = (&self.graph[id], self.nodes.facts);
            self.spend(
                1 + node.all_of.len()
                    + node.any_of.len()
                    + node.one_of.len()
                    + listed(node).map_or(0, <[_]>::len),
            )?;
            if !facts[id].admits.meets(kind)
                || flat.parts.len() >= MOST_PARTS
                || !self.takes_one_pass(node, kind)
            {
                return None;
            }
            flat.parts.push(id);
            work.extend(&node.all_of);
            for (branches, exclusive) in [(&node.any_of, false), (&node.one_of, true)] {
                let candidates: Vec<NodeId> = branches
                    .iter()
                    .copied()
                    .filter(|&branch| facts[branch].admits.meets(kind))
                    .collect();
                match candidates[..] {
                    [] => {}
                    [sole] => work.push(sole),
                    _ => flat.open.push((candidates, exclusive)),
                }
            }
        }
        Some(())
    }

    fn takes_one_pass(&self, node: &Node, kind: Types) -> bool {
        let takes_any_key = |names: NodeId| {
            let node = &self.graph[names];
            node.types.meets(Types::STRING)
                && listed(node).is_none()
                && constrained(node) == Types::NONE
                && node.in_place().next().is_none()
        };
        node.not.is_none()
            && node.conditional.is_none()
            && match kind {
                Types::ARRAY => {
                    listed(node).is_none()
                        && !node.unique_items
                        && node.prefix_items.is_empty()
                        && node.contains.is_none()
                        && node.unevaluated_items.is_none()
                }
                Types::OBJECT => {
                    listed(node).is_none()
                        && (node.min_properties, node.max_properties, node.unevaluated_properties)
                            == (0, None, None)
                        && node.pattern_properties.is_empty()
                        && node.dependent_schemas.is_empty()
                        && node.property_names.is_none_or(takes_any_key)
                }
                _ => true,
            }
    }

    fn flat(&mut self, set: &[NodeId], kind: Types) -> Option<Flat> {
        let mut flat = Flat::default();
        set.iter().all(|&id| self.nodes.facts[id].admits.meets(kind)).then_some(())?;
        set.iter().try_for_each(|&id| self.flatten(id, kind, &mut flat))?;
        Some(flat)
    }

    /// The parts for a scalar type. One branch of an `anyOf` is enough, so the widest stands for all.
    fn decide(&mut self, mut flat: Flat, kind: Types) -> Option<Vec<NodeId>> {
        while let Some((candidates, exclusive)) = flat.open.pop() {
            let narrowness = |&&id: &&NodeId| {
                let node = &self.graph[id];
                (
                    listed(node).is_some(),
                    constrained(node).meets(kind),
                    self.nodes.facts[id].admits & kind != kind,
                )
            };
            let widest = *candidates.iter().min_by_key(narrowness).filter(|_| !exclusive)?;
            self.flatten(widest, kind, &mut flat)?;
        }
        Some(flat.parts)
    }

    fn decided(&mut self, set: &[NodeId], kind: Types) -> Option<Vec<NodeId>> {
        let flat = self.flat(set, kind)?;
        self.decide(flat, kind)
    }

    fn steps(&mut self, parts: &[NodeId], wanted: impl Fn(u8) -> bool) -> Ref {
        let all = parts.iter().flat_map(|id| &self.nodes.assertions[id.0]);
        let steps: Vec<Keyword> = all.filter(|step| wanted(step.code)).copied().collect();
        self.nodes.writer.list(&steps)
    }

    /// The values that exactly one of `lists` holds, each with that list's position.
    fn unrivalled(&mut self, lists: &[&'a [String]]) -> Option<Vec<(&'a String, usize)>> {
        self.spend(lists.iter().map(|list| list.len()).sum())?;
        let values = || {
            lists
                .iter()
                .enumerate()
                .flat_map(|(position, list)| list.iter().map(move |json| (json, position)))
        };
        let mut counts = HashMap::<&String, usize>::default();
        values().for_each(|(json, _)| *counts.entry(json).or_default() += 1);
        Some(values().filter(|(json, _)| counts[json] == 1).collect())
    }

    fn strings(&mut self, set: &[NodeId], plan: Plan) -> Option<Plan> {
        let mut flat = self.flat(set, Types::STRING)?;
        let mut lists: Vec<Vec<&String>> = Vec::new();
        // A union of bare constants is a list, however it is titled.
        let graph = self.graph;
        let bare = |&id: &NodeId| {
            let node = &graph[id];
            let is_bare = constrained(node) == Types::NONE
                && node.in_place().next().is_none()
                && (node.constant.is_none() || node.choices.is_none());
            listed(node).filter(|_| is_bare)
        };
        if let Some(branches) = flat
            .open
            .last()
            .and_then(|(candidates, _)| candidates.iter().map(bare).collect::<Option<Vec<_>>>())
        {
            lists.push(self.unrivalled(&branches)?.into_iter().map(|(json, _)| json).collect());
            flat.open.pop();
        }
        let parts = self.decide(flat, Types::STRING)?;
        lists.extend(self.lists(&parts).map(|values| values.iter().collect()));
        let mut strings = Ref::NONE;
        if let Some(first) = lists.pop() {
            let (others, mut seen): (Vec<HashSet<&String>>, _) =
                (lists.into_iter().map(HashSet::from_iter).collect(), HashSet::default());
            let common = first.into_iter().filter(|json| {
                others.iter().all(|other| other.contains(json)) && seen.insert(*json)
            });
            let texts: Vec<String> = common.filter_map(|json| unquote(json)).collect();
            let keys: Vec<Key<'_>> =
                texts.iter().map(|name| Key { name, bit: 0, operand: Ref::NONE }).collect();
            let table = keys::table(self.nodes.writer, &keys)?;
            strings = self.nodes.writer.record(table);
        }
        let nodes = || parts.iter().map(|&id| &graph[id]);
        Some(Plan {
            min_length: count(nodes().map(|node| node.min_length).max().unwrap_or(0)),
            max_length: count(nodes().filter_map(|node| node.max_length).min().unwrap_or(u64::MAX)),
            strings,
            string_steps: self.steps(&parts, |code| {
                code == Assertion::Format as u8 || code == Assertion::Pattern as u8
            }),
            ..plan
        })
    }

    fn numbers(&mut self, set: &[NodeId], plan: Plan) -> Option<Plan> {
        let (parts, graph) = (self.decided(set, Types::NUMBER)?, self.graph);
        let nodes = || parts.iter().map(|&id| &graph[id]);
        let (mut min, mut max) = (-SHORT, SHORT);
        for node in nodes() {
            min = min.max(node.minimum.as_ref().map_or(-SHORT, |bound| first_within(bound, 1)));
            max = max.min(node.maximum.as_ref().map_or(SHORT, |bound| first_within(bound, -1)));
        }
        if nodes().any(|node| node.multiple_of.is_some() || listed(node).is_some()) {
            (min, max) = (1, 0);
        }
        Some(Plan {
            accepts: parts
                .iter()
                .fold(Types::NUMBER, |types, &id| types & self.nodes.facts[id].admits)
                .0,
            min: I64::new(min),
            max: I64::new(max),
            number_steps: self.steps(&parts, |code| code <= Assertion::MultipleOf as u8),
            ..plan
        })
    }

    fn arrays(&mut self, set: &[NodeId], plan: Plan, depth: usize) -> Option<Plan> {
        let (flat, graph) =
            (self.flat(set, Types::ARRAY).filter(|flat| flat.open.is_empty())?, self.graph);
        let nodes = || flat.parts.iter().map(|&id| &graph[id]);
        Some(Plan {
            min_items: count(nodes().map(|node| node.min_items).max().unwrap_or(0)),
            max_items: count(nodes().filter_map(|node| node.max_items).min().unwrap_or(u64::MAX)),
            items: self.plan(nodes().filter_map(|node| node.items).collect(), depth + 1),
            ..plan
        })
    }

    fn objects(&mut self, set: &[NodeId], depth: usize) -> Option<Ref> {
        let (flat, graph) = (self.flat(set, Types::OBJECT)?, self.graph);
        let candidates = match &flat.open[..] {
            [] => return self.object(&flat.parts, depth),
            [(candidates, _)] => candidates,
            _ => return None,
        };
        let tag = tags::find(graph, self.nodes.facts, candidates, &mut self.effort)?;
        let lists: Vec<&[String]> =
            tag.lists.iter().map(|list| listed(&graph[(*list)?])).collect::<Option<_>>()?;
        let mut branches = Vec::new();
        for &candidate in candidates {
            let mut branch = Flat { parts: flat.parts.clone(), open: Vec::new() };
            let is_decided = self.flatten(candidate, Types::OBJECT, &mut branch).is_some()
                && branch.open.is_empty();
            branches.push(
                is_decided.then(|| self.object(&branch.parts, depth)).flatten().unwrap_or_default(),
            );
        }
        let values: Vec<(String, Ref)> = self
            .unrivalled(&lists)?
            .into_iter()
            .filter_map(|(json, branch)| Some((unquote(json)?, branches[branch])))
            .collect();
        let keys: Vec<Key<'_>> =
            values.iter().map(|(name, branch)| Key { name, bit: 0, operand: *branch }).collect();
        let writer = &mut *self.nodes.writer;
        let tag: KeyEntry =
            keys::entry(writer, &Key { name: tag.name, bit: 0, operand: Ref::NONE });
        let union = ObjectPlan {
            keys: keys::table(writer, &keys)?,
            tag: writer.record(tag),
            ..ObjectPlan::default()
        };
        Some(writer.record(union))
    }

    fn object(&mut self, parts: &[NodeId], depth: usize) -> Option<Ref> {
        let (graph, prepared) = (self.graph, self.nodes.prepared);
        let added = if depth == 0 { &prepared.added[..] } else { &[] };
        // An absent member with a default is the evaluator's to fill in, so it counts as required.
        let defaults =
            parts.iter().filter_map(|id| prepared.defaults.get(id)).flatten().map(|(name, _)| name);
        let required = parts
            .iter()
            .flat_map(|&id| &graph[id].required)
            .chain(defaults)
            .chain(added.iter().map(|(name, ..)| name));
        let mut members = Members::default();
        required.for_each(|name| _ = members.entry(name));
        let required = members.all.len();
        for (part, &id) in parts.iter().enumerate() {
            self.spend(graph[id].properties.len() + graph[id].required.len())?;
            for (name, schema) in &graph[id].properties {
                let (_, schemas, declarers) = members.entry(name);
                schemas.push(*schema);
                *declarers |= 1 << part;
            }
        }
        let others = |declarers: u64| {
            parts
                .iter()
                .enumerate()
                .filter(move |(part, _)| declarers >> part & 1 == 0)
                .filter_map(|(_, &id)| graph[id].additional_properties)
        };
        let (closes, opens) = parts
            .iter()
            .map(|&id| prepared.closes_and_opens(id))
            .fold((false, false), |a, b| (a.0 | b.0, a.1 | b.1));
        let is_barred = self.undeclared == Undeclared::All
            || self.undeclared == Undeclared::Closed && closes && !opens;
        let tightening =
            parts.iter().enumerate().filter(|(_, id)| prepared.origins[id.0] == Origin::Policy);
        let tightening = tightening.fold(0_u64, |bits, (part, _)| bits | 1 << part);
        let mut keys = Vec::new();
        for (position, (name, mut schemas, declarers)) in members.all.into_iter().enumerate() {
            schemas.extend(others(declarers));
            if let Some((_, schema, is_declared)) = added.iter().find(|(added, ..)| added == name) {
                schemas.retain(|_| *is_declared);
                schemas.push(*schema);
            }
            keys.push(Key {
                name,
                bit: 1_u64.unbounded_shl(position as u32),
                operand: if is_barred && position >= required && declarers & !tightening == 0 {
                    Ref::NONE
                } else {
                    self.plan(schemas, depth + 1)
                },
            });
        }
        let object = ObjectPlan {
            keys: keys::table(self.nodes.writer, &keys).filter(|_| required <= 64)?,
            required: U64::new(!u64::MAX.unbounded_shl(required as u32)),
            others: if is_barred { Ref::NONE } else { self.plan(others(0).collect(), depth + 1) },
            tag: Ref::NONE,
        };
        Some(self.nodes.writer.record(object))
    }
}

/// The named members of an object: each with its schemas, and a bit for each part that declares it.
#[derive(Default)]
struct Members<'a> {
    all: Vec<(&'a str, Vec<NodeId>, u64)>,
    positions: HashMap<&'a str, usize>,
}

impl<'a> Members<'a> {
    fn entry(&mut self, name: &'a str) -> &mut (&'a str, Vec<NodeId>, u64) {
        let position = *self.positions.entry(name).or_insert(self.all.len());
        self.all.resize_with(self.all.len().max(position + 1), || (name, Vec::new(), 0));
        &mut self.all[position]
    }
}

/// An integer within `bound` and near it, going in `direction`; past every short integer if none
/// is found. A double only makes the guess, which is then checked exactly.
fn first_within(bound: &Bound, direction: i64) -> i64 {
    let limit = Decimal::new(bound.number.as_bytes());
    let guess = limit
        .to_i64()
        .unwrap_or_else(|| bound.number.parse::<f64>().unwrap_or(0.0) as i64)
        .clamp(-SHORT, SHORT);
    let is_within = |candidate: &i64| {
        let side = Decimal::new(candidate.to_string().as_bytes()).cmp(&limit) as i64;
        side == direction || side == 0 && !bound.exclusive
    };
    [guess, guess + direction].into_iter().find(is_within).unwrap_or(direction * (SHORT + 1))
}
