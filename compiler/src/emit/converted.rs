//! The second check of a tool that has a model: the policy alone, on the values that the model made.
//!
//! Those values need not keep the tool's schema, since converting them is the model's job. So they
//! meet a copy of it that asserts nothing, and only leads the policy's paths.

use argwall_core::Limits;
use argwall_core::image::layout::Ref;

use crate::guard::FieldGuard;
use crate::policy::{BoundPolicy, Repairs, Segment, ToolPolicy, UnknownFields};
use crate::schema::{Graph, SchemaNode};

/// How much deeper than a call its converted values may be, by defaults and decoded text.
const EXTRA_DEPTH: u32 = 32;

/// Where the second check lies in an image, and how its input is made.
#[derive(Clone, Debug)]
pub struct ConvertedCheck {
    /// A tool's record, which is not in the image's directory.
    pub place: Ref,
    /// The fields that the policy adds and its rules read. The model never saw them.
    pub added: Vec<String>,
    /// Whether a path may have been rewritten that something else must read as it was sent.
    pub restores_paths: bool,
    /// The idempotency key, if the model may make the same one of several spellings.
    pub key: Option<ConvertedKey>,
}

/// What a call's idempotency key is made from.
#[derive(Clone, Debug)]
pub enum ConvertedKey {
    /// All its arguments.
    Derived,
    /// The tool's own field of this name.
    Field(String),
}

/// `None` too for a key in a field that the policy adds, which no model sees.
pub(super) fn key_of(policy: &ToolPolicy, bound: &BoundPolicy) -> Option<ConvertedKey> {
    policy.idempotency.as_ref()?;
    match &bound.idempotency_key {
        Some(field) => field.declared.then(|| ConvertedKey::Field(field.name.clone())),
        None => Some(ConvertedKey::Derived),
    }
}

impl ConvertedCheck {
    pub(super) fn new(place: Ref, bound: &BoundPolicy, key: Option<ConvertedKey>) -> Self {
        let is_read = |name: &&String| {
            let mut first = bound.programs().flat_map(|rule| &rule.reads).map(|path| path.first());
            first.any(|first| !matches!(first, Some(Segment::Name(other)) if other != *name))
        };
        let added =
            bound.confirm.iter().chain(&bound.idempotency_key).filter(|added| !added.declared);
        let mut guards = bound.fields.iter().flat_map(|field| &field.guards);
        let rewrites =
            guards.clone().any(|guard| matches!(guard, FieldGuard::Path { rewrite: true, .. }));
        let has_others = guards.any(|guard| !matches!(guard, FieldGuard::Path { .. }));
        Self {
            place,
            added: added.map(|added| &added.name).filter(is_read).cloned().collect(),
            restores_paths: rewrites && (has_others || reads_beyond_guards(bound)),
            key,
        }
    }
}

/// Whether anything that `bound` asks depends on the values of the arguments.
pub(super) fn is_needed(bound: &BoundPolicy) -> bool {
    bound.fields.iter().any(|field| !field.guards.is_empty()) || reads_beyond_guards(bound)
}

fn reads_beyond_guards(bound: &BoundPolicy) -> bool {
    bound.fields.iter().any(|field| !field.schema.is_empty())
        || !bound.lookups.is_empty()
        || bound.programs().any(|rule| !rule.reads.is_empty())
}

pub(super) fn without_assertions(graph: &Graph) -> Graph {
    let structure = |node: &SchemaNode| {
        let outcomes = node.conditional.iter().flat_map(|parts| [parts.then, parts.otherwise]);
        let dependent = node.dependent_schemas.iter().map(|(_, schema)| *schema);
        let branches = node.any_of.iter().chain(&node.one_of).copied();
        let patterns = node.pattern_properties.iter().map(|(_, schema)| *schema);
        let mut others =
            patterns.chain(node.additional_properties).chain(node.unevaluated_properties);
        SchemaNode {
            place: node.place.clone(),
            prefix_items: node.prefix_items.clone(),
            items: node.items.or(node.unevaluated_items),
            properties: node.properties.clone(),
            additional_properties: others.find(|&schema| !graph[schema].is_false()),
            all_of: (node.all_of.iter().copied().chain(branches))
                .chain(outcomes.flatten().chain(dependent))
                .collect(),
            secret: node.secret,
            ..SchemaNode::default()
        }
    };
    Graph { nodes: graph.nodes.iter().map(structure).collect(), root: graph.root }
}

/// The parts of a policy that judge values. The first check has done the rest.
pub(super) fn policy_of(policy: &ToolPolicy, bound: &BoundPolicy) -> (ToolPolicy, BoundPolicy) {
    let (mut policy, mut bound) = (policy.clone(), bound.clone());
    // Defaults and conversions may make the arguments larger than any call.
    let depth = (policy.limits.depth + EXTRA_DEPTH).min(Limits::MAX.depth);
    policy.limits = Limits { depth, steps: policy.limits.steps, ..Limits::MAX };
    (policy.repair, policy.unknown_fields) = (Repairs::NONE, UnknownFields::Allow);
    (policy.idempotency, policy.standard) = (None, true);
    for field in &mut bound.fields {
        (field.repair, field.unknown_fields, field.formats) = (None, None, None);
    }
    (bound.confirm, bound.idempotency_key, bound.is_checked_again) = (None, None, false);
    bound.ignored.clear();
    (policy, bound)
}
