//! Gives each array and object under `const` or `enum` a schema that only its equals pass.
//!
//! The one-pass check cannot compare containers, but it can follow these as it does a union's
//! branches. No node leads to them, so the evaluator and its bounds know nothing of them.

use argwall_core::Limits;
use argwall_core::json::{Type, Value};

use super::needs::{container_constants, value_count};
use super::prepare::{NodeOrigin, Prepared};
use crate::Document;
use crate::document::to_text;
use crate::schema::{NodeId, SchemaNode, Types};

/// Containers beyond these, in one tool, are left to the evaluator.
const MOST_VALUES: u64 = 4096;
const MOST_BYTES: usize = 1 << 17;
const DEEPEST: u32 = 16;

/// Fills [`Prepared::value_schemas`]. Gives the new nodes, each after those inside it.
pub(super) fn add_schemas(prepared: &mut Prepared) -> Vec<NodeId> {
    let (mut values, mut bytes, first) = (0, 0, prepared.graph.nodes.len());
    let all = prepared.graph.nodes.iter().flat_map(container_constants);
    let fitting = all.take_while(|json| {
        (values, bytes) = (values + value_count(json), bytes + json.len());
        values <= MOST_VALUES && bytes <= MOST_BYTES
    });
    for json in fitting.cloned().collect::<Vec<_>>() {
        if let Ok(document) =
            Document::parse(json.as_bytes(), &Limits { depth: DEEPEST, ..Limits::MAX })
        {
            schema_of(prepared, document.root());
        }
    }
    (first..prepared.graph.nodes.len()).map(NodeId).collect()
}

fn schema_of(prepared: &mut Prepared, value: Value<'_>) -> Option<NodeId> {
    let (json, mut node) = (to_text(value), SchemaNode::default());
    if let Some(&known) = prepared.value_schemas.get(&json) {
        return Some(known);
    }
    let size = value.children().count() as u64;
    match value.kind() {
        Type::Array => {
            (node.types, node.min_items, node.max_items) = (Types::ARRAY, size, Some(size));
            node.prefix_items =
                value.children().map(|item| schema_of(prepared, item)).collect::<Option<_>>()?;
        }
        Type::Object => {
            (node.types, node.max_properties) = (Types::OBJECT, Some(size));
            for member in value.children() {
                let name = member.key()?.to_owned();
                node.properties.push((name.clone(), schema_of(prepared, member)?));
                node.required.push(name);
            }
        }
        _ => node.constant = Some(json.clone()),
    }
    let id = prepared.push(node, NodeOrigin::Policy);
    prepared.value_schemas.insert(json, id);
    Some(id)
}
