//! Writes each schema as a node for the reference evaluator, children before parents.

use argwall_core::image::layout::{
    self, Applicator, Assertion, Explained, Keyword, NodeHead, Ref, branch_flag, feature, node_flag,
};
use argwall_core::json::Decimal;
use argwall_core::{Budget, Limits};
use bytemuck::{bytes_of, cast_slice};
use foldhash::{HashMap, HashSet};

use super::descriptions::{self, Descriptions};
use super::facts::{Facts, listed, type_of};
use super::patterns::Patterns;
use super::prepare::{NodeOrigin, Prepared};
use super::tags;
use super::writer::{ImageWriter, count};
use crate::pattern;
use crate::schema::{NodeId, SchemaError, SchemaNode, Types};
use crate::sort;
use crate::{Document, format};

/// The work that finding tags, and resolving required names, may each take for one schema.
const OPTIONAL_EFFORT: usize = 4_000_000;

pub(super) struct Nodes<'a> {
    pub(super) prepared: &'a Prepared,
    pub(super) facts: &'a Facts,
    pub(super) writer: &'a mut ImageWriter,
    pub(super) patterns: &'a mut Patterns,
    /// The assertions of each node, which the one-pass check reuses.
    pub(super) assertions: Vec<Vec<Keyword>>,
    pub(super) effort: usize,
    descriptions: Descriptions<'a>,
    pub(super) written: Vec<Ref>,
    /// The tag of each `anyOf` and, under `true`, each `oneOf` that has one.
    pub(super) tags: HashMap<(NodeId, bool), tags::Tag<'a>>,
    forwards: HashMap<NodeId, Ref>,
    properties: HashMap<NodeId, HashMap<&'a str, NodeId>>,
    pattern_effort: Budget,
}

/// The text of a JSON string.
pub(super) fn unquote(json: &str) -> Option<String> {
    let content = json.strip_prefix('"')?.strip_suffix('"')?;
    if !content.contains('\\') {
        return Some(content.to_owned());
    }
    Some(Document::parse(json.as_bytes(), &Limits::MAX).ok()?.root().as_str()?.to_owned())
}

/// The bits of [`layout::Choices::literals`] that `values` hold.
pub(super) fn literals<'v>(values: impl IntoIterator<Item = &'v String>) -> u8 {
    let bit = |json: &String| ["null", "false", "true"].iter().position(|word| word == json);
    values.into_iter().filter_map(bit).fold(0, |bits, bit| bits | 1 << bit)
}

impl<'a> Nodes<'a> {
    /// For a device's tool that the evaluator will not see.
    pub(super) fn unwritten(
        prepared: &'a Prepared,
        facts: &'a Facts,
        writer: &'a mut ImageWriter,
        patterns: &'a mut Patterns,
    ) -> Self {
        let size = prepared.graph.nodes.len();
        Self {
            prepared,
            facts,
            writer,
            patterns,
            assertions: vec![Vec::new(); size],
            effort: OPTIONAL_EFFORT,
            descriptions: Descriptions::new(prepared, facts),
            written: vec![Ref::NONE; size],
            tags: HashMap::default(),
            forwards: HashMap::default(),
            properties: HashMap::default(),
            pattern_effort: Budget::new(pattern::SCHEMA_EFFORT),
        }
    }

    pub(super) fn write(
        prepared: &'a Prepared,
        facts: &'a Facts,
        writer: &'a mut ImageWriter,
        patterns: &'a mut Patterns,
    ) -> Result<Self, SchemaError> {
        let mut nodes = Self::unwritten(prepared, facts, writer, patterns);
        for id in facts.all_nodes() {
            nodes.written[id.0] = nodes.node(id)?;
            if let Some(forward) = nodes.forwards.remove(&id) {
                let head = NodeHead {
                    flags: node_flag::FORWARD,
                    expects: nodes.written[id.0],
                    ..NodeHead::default()
                };
                nodes
                    .writer
                    .fill(forward, &[&[size_of::<NodeHead>() as u8], bytes_of(&head)].concat());
            }
        }
        Ok(nodes)
    }

    /// Where a node lies or, if a cycle reaches it first, a stand-in for it.
    pub(super) fn at(&mut self, id: NodeId) -> Ref {
        match self.written[id.0] {
            Ref::NONE => *self
                .forwards
                .entry(id)
                .or_insert_with(|| self.writer.reserve(1 + size_of::<NodeHead>())),
            written => written,
        }
    }

    fn maybe(&mut self, id: Option<NodeId>) -> Ref {
        id.map_or(Ref::NONE, |id| self.at(id))
    }

    fn node(&mut self, id: NodeId) -> Result<Ref, SchemaError> {
        let (node, fact) = (&self.prepared.graph[id], self.facts[id]);
        let (assertions, applicators) = (self.assertions(id, node)?, self.applicators(id, node)?);
        let is_bare_reference = node.types == Types::ANY
            && assertions.is_empty()
            && applicators.len() == 1
            && !fact.is_remembered;
        if let (true, [target]) = (is_bare_reference, &node.all_of[..])
            && self.written[target.0].is_some()
        {
            return Ok(self.written[target.0]);
        }
        let (closes, opens) = self.prepared.closes_and_opens(id);
        let flags = [
            (fact.is_remembered, node_flag::REMEMBERED),
            (closes, node_flag::CLOSES),
            (opens, node_flag::OPENS),
            (fact.unreadable != Types::NONE && fact.admits == Types::NONE, node_flag::UNREADABLE),
        ];
        let head = NodeHead {
            flags: super::bits(flags),
            types: node.types.0,
            admits: fact.admits.0,
            assertions: assertions.len() as u8,
            expects: self.writer.expects(self.descriptions.of(id)),
        };
        let written = self.writer.joined(&[
            bytes_of(&head),
            cast_slice(&assertions),
            cast_slice(&applicators),
        ]);
        self.assertions[id.0] = assertions;
        Ok(written)
    }

    fn pattern(&mut self, source: &str, node: &SchemaNode) -> Result<Ref, SchemaError> {
        let compiled = self.patterns.compile(node, source, &mut self.pattern_effort)?;
        self.writer.features |= if compiled.needs_matcher { feature::MATCHER } else { 0 };
        Ok(self.writer.joined(&[&compiled.program]))
    }

    fn choices<'v>(&mut self, values: impl Iterator<Item = &'v String> + Clone) -> Ref {
        let mut seen = HashSet::default();
        let strings: Vec<String> = values
            .clone()
            .filter(|json| seen.insert(*json))
            .filter_map(|json| unquote(json))
            .collect();
        let strings: Vec<(&str, Ref)> =
            strings.iter().map(|text| (text.as_str(), Ref::NONE)).collect();
        let of = |kinds: Types| {
            values.clone().filter(move |json| type_of(json).meets(kinds)).map(String::as_str)
        };
        let mut numbers: Vec<(Decimal<'_>, &str)> =
            of(Types::NUMBER).map(|json| (Decimal::new(json.as_bytes()), json)).collect();
        sort::by(&mut numbers, Ord::cmp);
        let choices = layout::Choices {
            literals: literals(values.clone()),
            strings: self.writer.names(&strings),
            numbers: self.writer.texts(numbers.into_iter().map(|(_, json)| json)),
            containers: self.writer.texts(of(Types::ARRAY | Types::OBJECT)),
        };
        self.writer.record(choices)
    }

    fn assertions(
        &mut self,
        id: NodeId,
        node: &'a SchemaNode,
    ) -> Result<Vec<Keyword>, SchemaError> {
        let mut steps = Vec::new();
        let mut add = |assertion: Assertion, operand: Ref| {
            steps.push(Keyword { code: assertion as u8, operand })
        };
        if let Some(constant) = &node.constant {
            add(Assertion::Const, self.choices([constant].into_iter()));
        }
        if let Some(choices) = &node.choices {
            add(Assertion::Enum, self.choices(choices.iter()));
        }
        for (bound, inclusive, exclusive) in [
            (&node.minimum, Assertion::Minimum, Assertion::ExclusiveMinimum),
            (&node.maximum, Assertion::Maximum, Assertion::ExclusiveMaximum),
        ] {
            if let Some(bound) = bound {
                add(
                    if bound.exclusive { exclusive } else { inclusive },
                    self.writer.text(&bound.number),
                );
            }
        }
        if let Some(divisor) = &node.multiple_of {
            add(Assertion::MultipleOf, self.writer.text(divisor));
        }
        let least = |least: u64| Some(least).filter(|&least| least > 0);
        for (assertion, size) in [
            (Assertion::MinLength, least(node.min_length)),
            (Assertion::MaxLength, node.max_length),
            (Assertion::MaxBytes, node.max_bytes),
            (Assertion::MinItems, least(node.min_items)),
            (Assertion::MaxItems, node.max_items),
            (Assertion::MinProperties, least(node.min_properties)),
            (Assertion::MaxProperties, node.max_properties),
            (Assertion::UniqueItems, node.unique_items.then_some(0)),
        ] {
            size.inspect(|&size| add(assertion, Ref::new(count(size).get())));
        }
        if let Some(format) = node.format.as_deref().and_then(format::by_name) {
            self.writer.features |= if format.is_rare() { feature::FORMATS } else { 0 };
            add(Assertion::Format, self.writer.joined(&[&[format as u8], format::tables(format)]));
        }
        if let Some(source) = &node.pattern {
            add(Assertion::Pattern, self.pattern(source, node)?);
        }
        if !node.required.is_empty() {
            let is_dependency = self.prepared.origins[id.0] == NodeOrigin::Dependency;
            let mut seen = HashSet::default();
            let distinct = node.required.iter().filter(|name| seen.insert(*name));
            let names: Vec<(&str, Ref)> =
                distinct.map(|name| (name.as_str(), self.member_demand(id, name))).collect();
            add(
                if is_dependency { Assertion::DependentRequired } else { Assertion::Required },
                self.writer.names(&names),
            );
        }
        if let Some(defaults) = self.prepared.defaults.get(&id) {
            let names: Vec<(&str, Ref)> = defaults
                .iter()
                .map(|(name, json)| (name.as_str(), self.writer.text(json)))
                .collect();
            add(Assertion::Defaults, self.writer.names(&names));
        }
        Ok(steps)
    }

    /// What a required member must be, by the node's own properties or by those around it.
    fn member_demand(&mut self, id: NodeId, name: &str) -> Ref {
        let graph = &self.prepared.graph;
        let holders = std::iter::successors(Some(id), |&id| {
            self.facts[id].holder.filter(|_| self.facts[id].uses == 1)
        });
        let family = [id].into_iter().chain(holders.take(4).flat_map(|id| tags::parts(graph, id)));
        for part in family {
            let properties = &graph[part].properties;
            let schema = if properties.len() <= 32 {
                properties.iter().find(|(other, _)| other == name).map(|(_, schema)| *schema)
            } else {
                let index =
                    || properties.iter().map(|(name, schema)| (name.as_str(), *schema)).collect();
                self.properties.entry(part).or_insert_with(index).get(name).copied()
            };
            if let Some(phrase) = schema.and_then(|schema| self.descriptions.with_members(schema)) {
                return self.writer.expects(&phrase);
            }
            if let Some(demand) = schema
                .map(|schema| self.descriptions.demand(schema))
                .filter(|demand| !demand.is_empty())
            {
                return self.writer.expects(demand);
            }
            let Some(left) = self.effort.checked_sub(1) else { break };
            self.effort = left;
        }
        Ref::NONE
    }

    fn explained(&mut self, node: Option<NodeId>, text: &str) -> Explained {
        node.map_or_else(Explained::default, |node| Explained {
            node: self.at(node),
            text: self.writer.text(text),
        })
    }

    fn applicators(
        &mut self,
        id: NodeId,
        node: &'a SchemaNode,
    ) -> Result<Vec<Keyword>, SchemaError> {
        let mut steps = Vec::new();
        let mut add = |applicator: Applicator, operand: Ref| {
            steps.push(Keyword { code: applicator as u8, operand })
        };
        if !(node.properties.is_empty() && node.pattern_properties.is_empty())
            || node.additional_properties.is_some()
        {
            add(Applicator::Members, self.members(id, node)?);
        }
        if let Some(names) = node.property_names {
            add(Applicator::PropertyNames, self.at(names));
        }
        // An item that `items: false` forbids is reported by the length that this implies.
        let rest = node.items.filter(|&items| !self.prepared.graph[items].is_false());
        if rest.is_some() || !node.prefix_items.is_empty() {
            let prefix: Vec<Ref> = node.prefix_items.iter().map(|&item| self.at(item)).collect();
            let items = layout::Items { prefix: self.writer.list(&prefix), rest: self.maybe(rest) };
            add(Applicator::Items, self.writer.record(items));
        }
        if let Some(contains) = &node.contains {
            let record = layout::Contains {
                node: self.at(contains.schema),
                min: count(contains.min),
                max: count(contains.max.unwrap_or(u64::MAX)),
                evaluates: contains.evaluates.into(),
                expects: self.writer.expects(&self.descriptions.contains(contains)),
            };
            add(Applicator::Contains, self.writer.record(record));
        }
        node.all_of.iter().for_each(|&part| add(Applicator::AllOf, self.at(part)));
        for (applicator, branches) in
            [(Applicator::AnyOf, &node.any_of), (Applicator::OneOf, &node.one_of)]
        {
            if !branches.is_empty() {
                add(applicator, self.union(id, branches, applicator == Applicator::OneOf));
            }
        }
        if let Some(banned) = node.not {
            let text = self.descriptions.of(banned).to_owned();
            let record = self.explained(Some(banned), &text);
            add(Applicator::Not, self.writer.record(record));
        }
        if let Some(conditional) = node.conditional {
            let clause = self.descriptions.condition(id, conditional.condition);
            let record = layout::Conditional {
                condition: self.at(conditional.condition),
                then: self.explained(conditional.then, &format!("when {clause}")),
                otherwise: self.explained(conditional.otherwise, &format!("unless {clause}")),
            };
            add(Applicator::If, self.writer.record(record));
        }
        if !node.dependent_schemas.is_empty() {
            let dependent = |(name, schema): &'a (String, NodeId)| {
                let record = self.explained(Some(*schema), &Descriptions::given(name));
                (name.as_str(), self.writer.record(record))
            };
            let dependents: Vec<(&str, Ref)> =
                node.dependent_schemas.iter().map(dependent).collect();
            add(Applicator::Dependents, self.writer.names(&dependents));
        }
        for (applicator, schema) in [
            (Applicator::UnevaluatedProperties, node.unevaluated_properties),
            (Applicator::UnevaluatedItems, node.unevaluated_items),
        ] {
            schema.inspect(|&schema| add(applicator, self.at(schema)));
        }
        Ok(steps)
    }

    fn members(&mut self, id: NodeId, node: &SchemaNode) -> Result<Ref, SchemaError> {
        let properties: Vec<(&str, Ref)> = node
            .properties
            .iter()
            .map(|(name, schema)| (name.as_str(), self.at(*schema)))
            .collect();
        let mut patterns = Vec::new();
        for (source, schema) in &node.pattern_properties {
            patterns.push(layout::PatternProperty {
                program: self.pattern(source, node)?,
                node: self.at(*schema),
            });
        }
        let members = layout::Members {
            properties: self.writer.names(&properties),
            patterns: self.writer.list(&patterns),
            declares: (self.prepared.origins[id.0] != NodeOrigin::Policy).into(),
            additional: self.maybe(node.additional_properties),
            pattern_keys: if patterns.is_empty() {
                Ref::NONE
            } else {
                self.writer.text(&Descriptions::pattern_keys(node))
            },
        };
        Ok(self.writer.record(members))
    }

    fn union(&mut self, holder: NodeId, branches: &[NodeId], exclusive: bool) -> Ref {
        let graph = &self.prepared.graph;
        let tag = tags::find(graph, self.facts, branches, &mut self.effort);
        let values = |list: &Option<NodeId>| list.and_then(|list| listed(&graph[list]));
        // Where the holder has a structure of its own, that still closes the objects inside.
        let open = if self.facts[holder].has_structure {
            branch_flag::OPENS_OBJECT
        } else {
            branch_flag::OPENS_OBJECT | branch_flag::OPENS_ALL_INSIDE
        };
        let counts = self.prepared.origins[holder.0] != NodeOrigin::Policy;
        let has_others =
            branches.iter().filter(|&&id| self.facts[id].admits != Types::NULL).count() > 1;
        // Names choose among the branches that are left once a tag has had its say.
        let takes_objects = |id: NodeId| self.facts[id].admits.meets(Types::OBJECT);
        let mut seen = HashSet::default();
        let is_decided = tag.as_ref().is_some_and(|tag| {
            tag.is_required
                && tag.lists.iter().filter_map(values).flatten().all(|json| seen.insert(json))
        });
        let has_rivals = branches.iter().filter(|&&id| takes_objects(id)).count() > 1;
        let is_ranked = |id: NodeId| has_rivals && !is_decided && takes_objects(id);
        let branch = |(index, &id): (usize, &NodeId)| layout::Branch {
            node: self.at(id),
            tags: tag
                .as_ref()
                .and_then(|tag| values(&tag.lists[index]))
                .map_or(Ref::NONE, |values| self.choices(values.iter())),
            names: if is_ranked(id) {
                let names =
                    tags::declared_names(graph, id).into_iter().map(|name| (name, Ref::NONE));
                self.writer.names(&names.collect::<Vec<_>>())
            } else {
                Ref::NONE
            },
            admits: self.facts[id].admits.0,
            flags: super::bits([
                (counts && self.facts[id].is_free_form, open),
                (
                    has_others && tags::scalar_list(graph, id).is_some(),
                    branch_flag::ONE_CHOICE_AMONG_OTHERS,
                ),
            ]),
        };
        let records: Vec<layout::Branch> = branches.iter().enumerate().map(branch).collect();
        let mut union = layout::Union {
            branches: self.writer.list(&records),
            expects: self.writer.expects(&self.descriptions.of_union(holder, branches, exclusive)),
            ..Default::default()
        };
        if let Some(tag) = tag {
            let mut seen = HashSet::default();
            let all: Vec<&String> = tag
                .lists
                .iter()
                .filter_map(values)
                .flatten()
                .filter(|json| seen.insert(*json))
                .collect();
            union.tag = self.writer.text(tag.name);
            union.tag_is_required = tag.is_required.into();
            union.tags = self.choices(all.iter().copied());
            union.tag_expects = self.writer.text(&descriptions::one_of(all.into_iter()));
            self.tags.insert((holder, exclusive), tag);
        }
        self.writer.record(union)
    }
}
