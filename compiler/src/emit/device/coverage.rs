//! Which schemas a slot can stand for, and otherwise which keyword needs the evaluator.

use argwall_core::image::decoding::turn;

use super::numbers::{decimals, scaled};
use crate::emit::facts::{Facts, constrained, listed, type_of};
use crate::emit::patterns::Patterns;
use crate::emit::prepare::{NodeOrigin, Prepared};
use crate::policy::{BoundPolicy, Repairs, Segment, ToolPolicy};
use crate::schema::{NodeId, SchemaNode, Types};
use crate::structs::{Storage, StructMember};

/// Items are compared pair by pair, and each holds a token.
const MOST_DISTINCT_ITEMS: usize = 32;
const MOST_DECIMALS: i64 = 18;

/// What needs the evaluator, in words.
pub(super) type EvaluatorNeed = String;

/// A schema that applies at a place.
#[derive(Clone, Copy)]
pub(super) struct AppliedSchema {
    /// The node that judges the value's type.
    pub(super) outer: NodeId,
    /// The node with the keywords, past references and a union with null.
    pub(super) inner: NodeId,
    /// Null passes by another branch than `inner`.
    pub(super) skips_null: bool,
    pub(super) turn: u8,
}

/// The schemas at one place of a struct, and at those inside it.
#[derive(Default)]
pub(super) struct Covered {
    pub(super) schemas: Vec<AppliedSchema>,
    pub(super) decimals: u8,
    /// For each member, or for the item.
    pub(super) inside: Vec<Covered>,
}

pub(super) struct DeviceCoverage<'a> {
    pub(super) prepared: &'a Prepared,
    pub(super) facts: &'a Facts,
    pub(super) patterns: &'a Patterns,
}

fn at(node: &SchemaNode, what: &str) -> EvaluatorNeed {
    if node.place.is_empty() {
        format!("{what}, from the policy")
    } else {
        format!("{what} at {}", node.place)
    }
}

/// Null is not counted.
fn has_several_types(values: &[String]) -> bool {
    let mut types = values.iter().map(|json| type_of(json)).filter(|types| *types != Types::NULL);
    types.next().is_some_and(|first| types.any(|other| other != first))
}

/// The setting of a tool's policy that needs the evaluator, if any.
pub(super) fn of_policy(policy: &ToolPolicy, bound: &BoundPolicy) -> Result<(), EvaluatorNeed> {
    let fields = || bound.fields.iter();
    let is_read = bound.read_paths().next().is_some() || !bound.rules.is_empty();
    let is_path =
        |guard: &crate::guard::FieldGuard| matches!(guard, crate::guard::FieldGuard::Path { .. });
    let is_indexed = |step: &Segment| matches!(step, Segment::Index(_));
    let settings = [
        (
            fields()
                .filter_map(|field| field.repair)
                .chain([policy.repair])
                .any(|set| set != Repairs::NONE),
            "`repair`",
        ),
        (fields().any(|field| field.guards.iter().any(is_path)), "a `path` guard"),
        (
            fields()
                .any(|field| field.unknown_fields.is_some() && field.path.iter().any(is_indexed)),
            "`unknown_fields` on one item",
        ),
        (is_read && !bound.ignored.is_empty(), "`ignore_fields` beside a rule or a guard"),
    ];
    settings
        .iter()
        .find(|(holds, _)| *holds)
        .map_or(Ok(()), |(_, what)| Err(format!("{what} in the policy")))
}

impl DeviceCoverage<'_> {
    /// The tool's own schema, and each `schema` of the policy.
    pub(super) fn arguments(&self, root: &StructMember) -> Result<Covered, EvaluatorNeed> {
        let (graph, id) = (&self.prepared.graph, self.prepared.graph.root);
        let parts = if self.prepared.origins[id.0] == NodeOrigin::Policy {
            graph[id].all_of.clone()
        } else {
            vec![id]
        };
        if parts.len() >= turn::ADDED_MEMBERS.into() {
            return Err("so many a field's `schema` in the policy".into());
        }
        let mut covered = self.place(root, parts.into_iter().zip(0..).collect())?;
        covered.schemas[0].outer = id;
        Ok(covered)
    }

    pub(super) fn resolve(&self, outer: NodeId, turn: u8) -> Result<AppliedSchema, EvaluatorNeed> {
        let mut applied = AppliedSchema { outer, inner: outer, skips_null: false, turn };
        loop {
            let node = &self.prepared.graph[applied.inner];
            let admits = |id: &NodeId| self.facts[*id].admits;
            let parts: Vec<NodeId> = node.in_place().collect();
            let is_bare = listed(node).is_none() && constrained(node) == Types::NONE;
            applied.inner = match parts[..] {
                [] => return self.keywords(node).map(|()| applied),
                [part] if is_bare && node.all_of.len() == 1 => part,
                [one, null] | [null, one]
                    if is_bare
                        && (node.any_of.len() == 2 || node.one_of.len() == 2)
                        && admits(&null) == Types::NULL
                        && self.prepared.graph[null].in_place().next().is_none()
                        && !admits(&one).meets(Types::NULL) =>
                {
                    applied.skips_null = true;
                    one
                }
                _ => {
                    let keywords = [
                        (!node.any_of.is_empty(), "`anyOf`"),
                        (!node.one_of.is_empty(), "`oneOf`"),
                        (node.not.is_some(), "`not`"),
                        (node.conditional.is_some(), "`if`"),
                        (!node.dependent_schemas.is_empty(), "a dependency"),
                    ];
                    let keyword = keywords.iter().find(|(holds, _)| *holds);
                    return Err(at(
                        node,
                        keyword
                            .map_or("`allOf`, or `$ref` beside other keywords,", |(_, name)| name),
                    ));
                }
            };
        }
    }

    fn keywords(&self, node: &SchemaNode) -> Result<(), EvaluatorNeed> {
        let is_plain = |id: NodeId| self.facts[id].is_trivial || self.prepared.graph[id].is_false();
        let is_container = |json: &String| type_of(json).meets(Types::ARRAY | Types::OBJECT);
        let keywords = [
            (!node.prefix_items.is_empty(), "`prefixItems`"),
            (node.contains.is_some(), "`contains`"),
            (node.unevaluated_items.or(node.unevaluated_properties).is_some(), "`unevaluated*`"),
            (node.property_names.is_some(), "`propertyNames`"),
            (!node.pattern_properties.is_empty(), "`patternProperties`"),
            (node.min_properties > 0 || node.max_properties.is_some(), "a count of properties"),
            (!node.additional_properties.is_none_or(is_plain), "`additionalProperties`"),
            (
                listed(node).is_some_and(|values| values.iter().any(is_container)),
                "a listed array or object",
            ),
            (listed(node).is_some_and(has_several_types), "an `enum` of several types"),
            (node.constant.is_some() && node.choices.is_some(), "`const` beside `enum`"),
            (node.unreadable.0 != Types::NONE, "a schema that cannot be read"),
            (
                node.patterns().any(|source| self.patterns.of(node, source).needs_matcher),
                "a `pattern` that is no table",
            ),
        ];
        keywords.iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, what)| Err(at(node, what)))
    }

    fn place(
        &self,
        member: &StructMember,
        schemas: Vec<(NodeId, u8)>,
    ) -> Result<Covered, EvaluatorNeed> {
        let graph = &self.prepared.graph;
        let schemas: Vec<AppliedSchema> = schemas
            .into_iter()
            .map(|(id, turn)| self.resolve(id, turn))
            .collect::<Result<_, _>>()?;
        let nodes = || schemas.iter().map(|applied| (&graph[applied.inner], applied.turn));
        let Some((own, 0)) = nodes().next() else {
            return Err(format!("the field `{}`, which only the policy declares", member.name));
        };
        let inside = match &member.storage {
            Storage::Object(members) => {
                let is_held = |name: &String| members.iter().any(|member| member.name == *name);
                for (node, turn) in nodes() {
                    let names = node.properties.iter().map(|(name, _)| name).chain(&node.required);
                    if !names.into_iter().all(is_held)
                        || turn > 0 && node.additional_properties.is_some()
                    {
                        return Err(at(node, "a member that is forbidden, or can only be null,"));
                    }
                }
                let of_member = |inner: &StructMember| {
                    let schema = |(node, turn): (&SchemaNode, u8)| {
                        node.properties
                            .iter()
                            .find(|(name, _)| *name == inner.name)
                            .map(|(_, id)| (*id, turn))
                    };
                    self.place(inner, nodes().filter_map(schema).collect())
                };
                members.iter().map(of_member).collect::<Result<_, _>>()?
            }
            Storage::Array(capacity, item) => {
                let items = nodes().filter_map(|(node, turn)| Some((node.items?, turn)));
                let items: Vec<_> = items.collect();
                if items.iter().any(|(id, _)| self.facts[*id].admits == Types::NONE) {
                    return Err(at(own, "`items: false`"));
                }
                let inner = self.place(item, items)?;
                let has_step = inner.schemas.iter().any(|applied| {
                    let node = &graph[applied.inner];
                    listed(node).is_some() || node.multiple_of.is_some()
                });
                let is_comparable = match item.storage {
                    Storage::Array(..) | Storage::Object(_) => false,
                    Storage::Double => has_step,
                    _ => true,
                };
                if nodes().any(|(node, _)| node.unique_items)
                    && (!is_comparable || *capacity > MOST_DISTINCT_ITEMS)
                {
                    return Err(at(
                        own,
                        "`uniqueItems` on containers, on any fractions or on over 32 items",
                    ));
                }
                vec![inner]
            }
            _ => Vec::new(),
        };
        let decimals = scale(&member.storage, &nodes().map(|(node, _)| node).collect::<Vec<_>>())
            .ok_or_else(|| at(own, "a number with too many digits for 64 bits"))?;
        Ok(Covered { schemas, decimals, inside })
    }
}

/// How far the point must move for every number of `nodes` to be whole, if they then fit.
fn scale(storage: &Storage, nodes: &[&SchemaNode]) -> Option<u8> {
    let steps = || nodes.iter().filter_map(|node| node.multiple_of.as_ref());
    let bounds = nodes
        .iter()
        .flat_map(|node| [&node.minimum, &node.maximum])
        .flatten()
        .map(|bound| &bound.number);
    let choices = nodes
        .iter()
        .filter_map(|node| listed(node))
        .flatten()
        .filter(|json| type_of(json) == Types::NUMBER);
    let numbers: Vec<&String> = bounds.chain(choices).chain(steps()).collect();
    let most = numbers.iter().map(|number| decimals(number)).fold(0, i64::max);
    let is_double = *storage == Storage::Double;
    (most == 0 || is_double && most <= MOST_DECIMALS).then_some(())?;
    let fits =
        numbers.iter().all(|number| scaled(number, most as u8).unsigned_abs() <= u64::MAX.into())
            && steps().all(|step| scaled(step, most as u8) < 1 << 31);
    fits.then_some(most as u8)
}
