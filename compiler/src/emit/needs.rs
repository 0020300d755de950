//! Works out what the core sizes a workspace from.

use argwall_core::Linear;
use argwall_core::image::layout::Needs;
use argwall_core::json::Decimal;

use super::facts::{Facts, collects, edges, type_of};
use super::patterns::Patterns;
use super::prepare::Prepared;
use super::writer::count;
use crate::schema::{SchemaNode, Types};

/// The modes in which one node can meet one value, collections aside.
pub(super) const MODES: u64 = 5;
/// More levels of JSON text inside JSON text than this are not decoded.
const MOST_TEXT_LEVELS: u64 = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct MemoryNeeds {
    pub(super) frames: u64,
    pub(super) frames_per_level: u64,
    pub(super) remembered: u64,
    pub(super) collectors: u64,
    pub(super) spare_tokens: u64,
    pub(super) default_tokens: u64,
    pub(super) default_bytes: u64,
    pub(super) arena: Linear,
    pub(super) scratch: Linear,
    pub(super) compares: bool,
    /// The repair `urls` may triple a string.
    pub(super) encodes_urls: bool,
    /// How many containers, one inside the other, could each be sent as text.
    pub(super) text_levels: u64,
}

/// A bound on the values in a JSON text.
pub(super) fn value_count(json: &str) -> u64 {
    1 + json.bytes().filter(|byte| b",[{".contains(byte)).count() as u64
}

fn escaped_bytes(json: &str) -> u64 {
    if json.contains('\\') { json.len() as u64 } else { 0 }
}

pub(super) fn container_constants(node: &SchemaNode) -> impl Iterator<Item = &String> {
    node.constant
        .iter()
        .chain(node.choices.iter().flatten())
        .filter(|json| type_of(json).meets(Types::ARRAY | Types::OBJECT))
}

impl MemoryNeeds {
    pub(super) fn of(prepared: &Prepared, facts: &Facts, patterns: &Patterns) -> Self {
        let (graph, mut memory) = (&prepared.graph, Self::default());
        // A collection applies its node again, inside that node's own frame.
        let frames =
            |node: &SchemaNode| u64::from(edges(node).next().is_some()) + u64::from(collects(node));
        let mut longest = vec![(0, 0); graph.nodes.len()];
        for &id in &facts.in_place_order {
            let node = &graph[id];
            let inner = node
                .in_place()
                .map(|next| longest[next.0])
                .fold((0, 0), |a, b| (b.0.max(a.0), b.1.max(a.1)));
            longest[id.0] = (inner.0 + frames(node), inner.1 + u64::from(collects(node)));
            memory.frames_per_level = memory.frames_per_level.max(longest[id.0].0);
            memory.collectors = memory.collectors.max(longest[id.0].1);
        }
        for &id in &facts.order {
            let node = &graph[id];
            let deepest = |next: &mut dyn Iterator<Item = crate::schema::NodeId>| {
                next.map(|next| longest[next.0]).fold((0, 0), |a, b| (b.0.max(a.0), b.1.max(a.1)))
            };
            let (in_place, inside) = (deepest(&mut node.in_place()), deepest(&mut node.inside()));
            let is_container = !facts[id].admits.meets(Types::STRING)
                && facts[id].admits.meets(Types::ARRAY | Types::OBJECT);
            let is_level = is_container || node.inside().next().is_some();
            longest[id.0] = (
                in_place.0.max(inside.0) + frames(node),
                in_place.1.max(inside.1 + u64::from(is_level)),
            );
            memory.frames = memory.frames.max(longest[id.0].0);
            memory.text_levels = memory.text_levels.max(longest[id.0].1);
            memory.add(node, patterns);
            memory.remembered += u64::from(facts[id].is_remembered);
        }
        if facts.order.iter().any(|&id| facts[id].closes_cycle) {
            (memory.frames, memory.text_levels) = (u64::MAX, u64::MAX);
        }
        memory.text_levels = memory.text_levels.min(MOST_TEXT_LEVELS);
        let owners = facts.order.iter().filter(|&&id| collects(&graph[id])).count() as u64;
        memory.remembered *= MODES * (1 + owners);
        for (name, json) in prepared.defaults.values().flatten() {
            memory.default_bytes += (name.len() + json.len() + 4) as u64;
            memory.default_tokens += value_count(json);
            memory.arena.per_byte += escaped_bytes(json);
        }
        memory
    }

    fn add(&mut self, node: &SchemaNode, patterns: &Patterns) {
        for json in container_constants(node) {
            self.spare_tokens = self.spare_tokens.max(value_count(json));
            self.arena.fixed = self.arena.fixed.max(escaped_bytes(json));
            self.compares = true;
        }
        self.compares |= node.unique_items;
        self.spare_tokens = self.spare_tokens.max(node.property_names.is_some().into());
        for source in node.patterns() {
            self.scratch = self.scratch.max(patterns.of(node, source).scratch_words);
        }
        if let Some(divisor) = &node.multiple_of {
            self.scratch.fixed =
                self.scratch.fixed.max(Decimal::new(divisor.as_bytes()).divisor_scratch() as u64);
        }
    }

    pub(super) fn needs(&self) -> Needs {
        Needs {
            frames: count(self.frames),
            frames_per_level: count(self.frames_per_level),
            remembered: count(self.remembered),
            collectors: count(self.collectors),
            spare_tokens: count(self.spare_tokens),
            default_tokens: count(self.default_tokens),
            arena: count(self.arena.fixed),
            arena_per_byte: count(self.arena.per_byte),
            scratch: count(self.scratch.fixed),
            scratch_per_byte: count(self.scratch.per_byte),
        }
    }
}
