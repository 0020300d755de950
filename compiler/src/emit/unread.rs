//! The top-level texts whose content nothing reads, which a binding therefore need not write out.

use crate::policy::{BoundPolicy, RuleRole, Segment, ToolPolicy};
use crate::schema::{Graph, SchemaNode, Types};

/// A field where any text of at least one character, and of no more than `most_characters`, is as good as
/// any other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnreadText {
    /// Its name.
    pub field: String,
    /// Its `maxLength`.
    pub most_characters: u64,
}

/// What is left of `node` once all that says nothing of a text's content is taken away.
fn without_annotations(node: &SchemaNode) -> SchemaNode {
    SchemaNode {
        place: String::new(),
        description: None,
        default: None,
        example: None,
        ..node.clone()
    }
}

pub(super) fn texts(graph: &Graph, policy: &ToolPolicy, bound: &BoundPolicy) -> Vec<UnreadText> {
    let root = &graph[graph.root];
    let reads_whole = root.in_place().next().is_some()
        || !root.pattern_properties.is_empty()
        || root.constant.is_some()
        || root.choices.is_some();
    // A key's fingerprint, and what a person is shown, hold all the arguments.
    if reads_whole
        || policy.idempotency.is_some()
        || bound.rules.iter().any(|rule| rule.role == RuleRole::Approval)
    {
        return Vec::new();
    }
    let paths = (bound.fields.iter().map(|field| &field.path))
        .chain(bound.programs().flat_map(|rule| &rule.reads))
        .chain(bound.lookups.iter().map(|lookup| &lookup.by));
    let firsts: Vec<_> = paths.map(|path| path.first()).collect();
    let is_read = |field: &str| {
        firsts.iter().any(|first| !matches!(first, Some(Segment::Name(name)) if name != field))
    };
    let unread = root.properties.iter().filter_map(|(field, schema)| {
        let SchemaNode { types, min_length, max_length, .. } = graph[*schema];
        let only_length = SchemaNode { types, min_length, max_length, ..SchemaNode::default() };
        let takes_any_text = types.meets(Types::STRING) && min_length <= 1;
        (takes_any_text && without_annotations(&graph[*schema]) == only_length && !is_read(field))
            .then(|| UnreadText {
                field: field.clone(),
                most_characters: max_length.unwrap_or(u64::MAX),
            })
    });
    unread.collect()
}
