//! Adds the core's step prices up into a bound that no call to a tool can exceed.
//!
//! A bound is linear: a fixed part, a part for each value and a part for each byte. Members with
//! names add to the fixed part, as each occurs once; what applies to any number of children turns
//! its fixed part into a part for each value. Recursion is cut where results are remembered, and
//! each cut is then charged as if it applied to every value.

use std::ops::{Add, AddAssign, Mul};

use argwall_core::json::Decimal;
use argwall_core::steps::{
    self, ASSERT, COMPARE, DECIMAL, DIGIT, ENTER, LINK, PROBLEM, REMEMBER, TURN,
};
use argwall_core::{Limits, Linear, REMEMBERED_PER_VALUE};

use super::facts::{Facts, collects, edges, tested, type_of};
use super::needs::{MODES, MemoryNeeds, container_constants, value_count};
use super::patterns::Patterns;
use super::prepare::Prepared;
use super::tags;
use crate::format;
use crate::schema::{NodeId, SchemaNode, Types};

/// A bound on steps, linear in the size of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steps {
    /// For any call.
    pub fixed: u64,
    /// For each JSON value.
    pub per_value: u64,
    /// For each byte.
    pub per_byte: u64,
}

/// Why nothing but the step budget bounds a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unbounded {
    /// A pattern has to backtrack.
    Backtracking,
    /// Values are compared with one another, and could be made to share a hash.
    Comparing,
    /// Recursion through more shared schemas than there is room to remember.
    Recursion,
    /// A rule loops within a loop.
    Rule,
    /// The linear bound is above the budget.
    Size,
}

impl Unbounded {
    /// The reason, in a few words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Backtracking => "a pattern backtracks",
            Self::Comparing => "uniqueItems",
            Self::Recursion => "recursion",
            Self::Rule => "a rule's loops",
            Self::Size => "the schema's size",
        }
    }
}

/// What a call to one tool can cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// The bytes that the tool adds to its image. What it shares with earlier tools counts there.
    pub image_bytes: usize,
    /// The limits that the bounds hold under.
    pub limits: Limits,
    /// The bound that follows from the schema and policy alone.
    pub structure: Result<Steps, Unbounded>,
    /// What the policy's guards and rules may take beyond the default budget.
    pub allowance: Steps,
}

/// The two parts of a [`Cost`] that writing a tool works out.
pub(super) struct StepBounds {
    pub(super) structure: Result<Steps, Unbounded>,
    pub(super) allowance: Steps,
}

impl Cost {
    /// The most steps for a call of up to `bytes` bytes, and why if only the budget says so.
    pub fn steps(&self, bytes: usize) -> (u64, Option<Unbounded>) {
        let values = (bytes as u64 / 2 + u64::from(self.limits.depth) + 1)
            .min(bytes as u64 + 1)
            .min(self.limits.values.into());
        let granted = self.allowance.at(values, bytes as u64);
        let budget = self.limits.steps_for(bytes).saturating_add(granted);
        match self.structure.map(|steps| steps.at(values, bytes as u64)) {
            Ok(steps) if steps <= budget => (steps, None),
            other => (budget, Some(other.err().unwrap_or(Unbounded::Size))),
        }
    }
}

pub(super) const fn fixed(fixed: u64) -> Steps {
    Steps { fixed, per_value: 0, per_byte: 0 }
}

pub(super) const fn per_value(per_value: u64) -> Steps {
    Steps { fixed: 0, per_value, per_byte: 0 }
}

pub(super) const fn per_byte(per_byte: u64) -> Steps {
    Steps { fixed: 0, per_value: 0, per_byte }
}

impl Steps {
    /// The bound for a call of this size.
    pub fn at(self, values: u64, bytes: u64) -> u64 {
        self.fixed
            .saturating_add(self.per_value.saturating_mul(values))
            .saturating_add(self.per_byte.saturating_mul(bytes))
    }

    /// For any number of children, each with its own values and bytes.
    pub(super) fn each(self) -> Self {
        Self { fixed: 0, per_value: self.fixed.max(self.per_value), ..self }
    }

    /// For two bounds that are about different children.
    fn beside(self, other: Self) -> Self {
        Self {
            per_value: self.per_value.max(other.per_value),
            per_byte: self.per_byte.max(other.per_byte),
            ..self + other
        }
    }
}

impl From<Linear> for Steps {
    fn from(linear: Linear) -> Self {
        fixed(linear.fixed) + per_byte(linear.per_byte)
    }
}

impl Add for Steps {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            fixed: self.fixed.saturating_add(other.fixed),
            per_value: self.per_value.saturating_add(other.per_value),
            per_byte: self.per_byte.saturating_add(other.per_byte),
        }
    }
}

impl AddAssign for Steps {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<u64> for Steps {
    type Output = Self;
    fn mul(self, times: u64) -> Self {
        Self {
            fixed: self.fixed.saturating_mul(times),
            per_value: self.per_value.saturating_mul(times),
            per_byte: self.per_byte.saturating_mul(times),
        }
    }
}

const READ_DECIMAL: Steps = Steps { fixed: DECIMAL, per_value: 0, per_byte: DIGIT };

/// Only telling a whole number from a fraction takes more than a look at the token.
fn type_test(admitted: Types) -> Steps {
    if admitted & Types::NUMBER == Types::INTEGER { READ_DECIMAL } else { fixed(0) }
}

fn compare_with(length: usize) -> Steps {
    READ_DECIMAL + fixed(DECIMAL + DIGIT * length as u64)
}

fn search(names: usize) -> Steps {
    steps::name_search(names).into()
}

/// Sorting the members of every object, should all their hashes collide.
fn sorting(limits: &Limits) -> Steps {
    let passes = u64::from(limits.values.max(2).ilog2() + 1);
    per_value(passes * (steps::SORT_MOVE + COMPARE)) + per_byte(passes.div_ceil(8))
}

fn listed_values(values: &[String], limits: &Limits) -> Steps {
    let numbers = || values.iter().filter(|json| type_of(json) == Types::NUMBER).map(String::len);
    let probes = u64::from(usize::BITS - numbers().count().leading_zeros());
    let mut total = search(values.len())
        + (fixed(ASSERT) + compare_with(numbers().max().unwrap_or(0))) * probes;
    for json in values.iter().filter(|json| type_of(json).meets(Types::ARRAY | Types::OBJECT)) {
        let each = per_value(steps::PARSE_VALUE + 4 * COMPARE + 3 * DECIMAL)
            + per_byte(steps::PARSE_BYTE + 2 + 2 * DIGIT)
            + sorting(limits) * 2;
        total += fixed(each.at(value_count(json), json.len() as u64)) + per_byte(DIGIT);
    }
    total
}

struct Costing<'a> {
    prepared: &'a Prepared,
    facts: &'a Facts,
    patterns: &'a Patterns,
    limits: &'a Limits,
}

impl Costing<'_> {
    fn pattern(&self, node: &SchemaNode, source: &str) -> Result<Steps, Unbounded> {
        self.patterns.of(node, source).steps.map(Steps::from).ok_or(Unbounded::Backtracking)
    }

    /// Entering a node and running its assertions.
    fn assertions(&self, id: NodeId) -> Result<Steps, Unbounded> {
        let node = &self.prepared.graph[id];
        if node.unique_items {
            return Err(Unbounded::Comparing);
        }
        let sizes = [node.min_length, node.min_items, node.min_properties]
            .map(|least| least > 0)
            .into_iter();
        let sizes = sizes.chain(
            [node.max_length, node.max_bytes, node.max_items, node.max_properties]
                .map(|most| most.is_some()),
        );
        let assertion = fixed(ASSERT + PROBLEM);
        let mut total = fixed(ENTER + PROBLEM)
            + type_test(node.types)
            + type_test(self.facts[id].admits)
            + (assertion + per_byte(1)) * sizes.filter(|&has| has).count() as u64;
        for values in node.constant.iter().map(std::slice::from_ref).chain(node.choices.as_deref())
        {
            total += assertion + listed_values(values, self.limits);
        }
        for bound in node.minimum.iter().chain(&node.maximum) {
            total += assertion + compare_with(bound.number.len());
        }
        if let Some(divisor) = &node.multiple_of {
            let (once, per_digit) = Decimal::new(divisor.as_bytes()).divisor_steps();
            total += assertion + compare_with(divisor.len()) + fixed(once) + per_byte(per_digit);
        }
        if let Some(format) = node.format.as_deref().and_then(format::by_name) {
            total += assertion + format.cost().into();
        }
        if let Some(source) = &node.pattern {
            total += assertion + self.pattern(node, source)?;
        }
        let absent = |names: usize| {
            fixed(ASSERT + names as u64 * (1 + PROBLEM))
                + search(names).each() * names.div_ceil(64) as u64
        };
        total += absent(node.required.len());
        for (_, json) in self.prepared.defaults.get(&id).into_iter().flatten() {
            let parsing = per_value(steps::PARSE_VALUE)
                + per_byte(steps::PARSE_BYTE)
                + sorting(self.limits)
                + per_value(LINK * value_count(json));
            // Linking it in searches its object, which may hold every other default too.
            let linking = (per_value(1)
                + fixed(self.prepared.defaults.values().map(Vec::len).sum::<usize>() as u64 + 2))
                * (2 * LINK);
            total += absent(1)
                + search(1 << 16).each()
                + fixed(parsing.at(value_count(json), json.len() as u64))
                + linking;
        }
        Ok(total)
    }

    /// A node and all below it, given the bound of each node that it applies.
    fn node(&self, id: NodeId, bound: impl Fn(NodeId) -> Steps) -> Result<Steps, Unbounded> {
        let node: &SchemaNode = &self.prepared.graph[id];
        let call = |next: NodeId| fixed(TURN) + bound(next);
        let each = |next: Option<NodeId>| {
            next.map_or(fixed(0), |next| (call(next) + fixed(LINK + PROBLEM)).each())
        };
        let named = node
            .properties
            .iter()
            .map(|(_, schema)| *schema)
            .chain(node.prefix_items.iter().copied());
        let mut total = named
            .map(call)
            .chain([each(node.additional_properties), each(node.items)])
            .fold(fixed(0), Steps::beside);
        if node.inside().next().is_some() {
            total +=
                fixed(4 * TURN + PROBLEM) + (search(node.properties.len()) + fixed(LINK)).each();
        }
        for (source, schema) in &node.pattern_properties {
            total += (self.pattern(node, source)? + fixed(ASSERT)).each() + each(Some(*schema));
        }
        total +=
            each(node.property_names) + each(node.contains.map(|contains| contains.schema)) * 2;
        for next in node.in_place() {
            total += fixed(TURN) + call(next);
        }
        // A branch may be tested, counted and reported, and is sorted out by type and tag for each.
        let branches = node.any_of.len() + node.one_of.len();
        for next in tested(node).filter(|&next| {
            node.contains.is_none_or(|contains| contains.schema != next) || branches > 0
        }) {
            total += call(next) * 2 + fixed(PROBLEM);
        }
        let has_tag = node
            .any_of
            .iter()
            .chain(&node.one_of)
            .filter(|&&branch| self.facts[branch].admits.meets(Types::OBJECT))
            .count()
            > 1;
        let tag =
            if has_tag { search(256) + (fixed(ASSERT) + compare_with(256)) * 9 } else { fixed(0) };
        total += node.any_of.iter().chain(&node.one_of).fold(fixed(0), |sum, &branch| {
            sum + fixed(ASSERT) + type_test(self.facts[branch].admits) + tag
        }) * 4
            + per_value(2 * LINK * u64::from(has_tag));
        // Each counted branch is asked for the name of every child.
        for &branch in node.any_of.iter().chain(&node.one_of) {
            total += search(tags::declared_names(&self.prepared.graph, branch).len()).each();
        }
        if !node.dependent_schemas.is_empty() {
            total += (search(node.dependent_schemas.len()) + fixed(LINK)).each();
        }
        if collects(node) {
            total = total * 2
                + fixed(6 * TURN + 2 * ENTER + 8)
                + per_value(1 + LINK)
                + each(node.unevaluated_properties).beside(each(node.unevaluated_items));
        }
        Ok(self.assertions(id)? + total + self.remembering(id) * (1 + u64::from(collects(node))))
    }

    fn remembering(&self, id: NodeId) -> Steps {
        // Two searches, of a tree as deep as a hash has bits and as many entries can share one.
        fixed(if self.facts[id].is_remembered { 2 * (REMEMBER + 40 * LINK) } else { 0 })
    }

    /// One pass over the arguments. A node in `cuts` meets a value at most `meetings` times.
    fn pass(&self, is_cut: impl Fn(NodeId) -> bool, meetings: u64) -> Result<Steps, Unbounded> {
        let graph = &self.prepared.graph;
        let (mut bounds, mut heights) =
            (vec![fixed(0); graph.nodes.len()], vec![0_u64; graph.nodes.len()]);
        let mut total = fixed(0);
        for &id in &self.facts.order {
            let bound = |next: NodeId| {
                if is_cut(next) { fixed(ENTER) + self.remembering(next) } else { bounds[next.0] }
            };
            bounds[id.0] = self.node(id, bound)?;
            heights[id.0] = 1 + edges(&graph[id])
                .filter(|&next| !is_cut(next))
                .map(|next| heights[next.0])
                .max()
                .unwrap_or(0);
            if is_cut(id) {
                // A value lies within reach of at most so many of the node's meetings above it.
                let within = Steps { fixed: 0, ..bounds[id.0] } * (heights[id.0] + 1);
                total += (per_value(bounds[id.0].fixed) + within) * meetings;
            }
        }
        Ok(self.prepared.roots().iter().fold(total, |total, root| total + bounds[root.0]))
    }
}

/// The schema stage: parsing, each pass, each round of repairs, and closing. `fields` is how many
/// the policy has.
pub(super) fn schema_steps(
    (prepared, facts, patterns): (&Prepared, &Facts, &Patterns),
    memory: &MemoryNeeds,
    limits: &Limits,
    (repair_rounds, fields): (u64, usize),
) -> Result<Steps, Unbounded> {
    let costing = Costing { prepared, facts, patterns, limits };
    let closes_cycle = |id: NodeId| facts[id].closes_cycle;
    let is_recursive = facts.order.iter().any(|&id| closes_cycle(id));
    let mut bounds = Vec::new();
    if !is_recursive || memory.remembered == 0 {
        bounds.push(costing.pass(closes_cycle, 1)?);
    }
    if (1..=REMEMBERED_PER_VALUE).contains(&memory.remembered) && memory.collectors == 0 {
        bounds.push(costing.pass(|id| closes_cycle(id) || facts[id].is_remembered, MODES)?);
    }
    let at_limits = |steps: &Steps| steps.at(limits.values.into(), limits.bytes.into());
    let mut pass = bounds.into_iter().min_by_key(at_limits).ok_or(Unbounded::Recursion)?;
    if facts.order.iter().any(|&id| container_constants(&prepared.graph[id]).next().is_some()) {
        pass += preparing(limits);
    }
    // Values are repaired or refused only where the schema reaches.
    let depth = memory.frames.saturating_add(1).min(limits.depth.into()) as usize;
    let closing = per_value(LINK + PROBLEM);
    let field = per_value(if fields == 0 { 0 } else { steps::field_search(fields, depth) });
    let round = pass + per_byte(steps::PARSE_BYTE) + field + per_value(3 * LINK);
    // A text turns out not to be JSON only once, and its values are then bounded by its bytes.
    let attempts = per_byte(if repair_rounds > 0 { steps::PARSE_VALUE } else { 0 });
    let pairwise = fixed(LINK * argwall_core::FEW_VALUES.min(limits.values.into()).pow(2));
    let parsing = per_byte(steps::PARSE_BYTE)
        + per_value(steps::PARSE_VALUE)
        + sorting(limits)
        + pairwise
        + attempts;
    let depths = per_value(if repair_rounds > 0 { LINK * depth as u64 } else { 0 });
    let with_defaults = u64::from(!prepared.defaults.is_empty());
    Ok(parsing
        + depths
        + round * repair_rounds
        + pass * (2 + with_defaults)
        + closing
        + field
        + fixed(4 * PROBLEM))
}

/// Hashing and ordering every value, once.
pub(super) fn preparing(limits: &Limits) -> Steps {
    per_value(3 * COMPARE + DECIMAL) + per_byte(DIGIT) + sorting(limits)
}

/// Allows for the values and text that defaults add to each object, and for encoded URLs.
pub(super) fn with_growth(mut steps: Steps, memory: &MemoryNeeds) -> Steps {
    if memory.encodes_urls {
        let rounds = memory.text_levels + 1;
        steps.per_byte = steps.per_byte.saturating_mul(3);
        steps += Steps::from(steps::URL_REPAIR).each() * rounds;
    }
    steps + per_value(steps.at(memory.default_tokens, memory.default_bytes) - steps.fixed)
}
