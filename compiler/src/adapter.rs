//! What an SDK's adapter adds to a tool, to say what the tool's model means.
//!
//! The listed schema of a pydantic or zod model says both more and less than the model asks. The
//! adapter derives another, which is checked and never listed.

use std::borrow::Cow;

use argwall_core::json::raw;

use crate::catalog::ToolEntry;
use crate::schema::{Graph, NodeId};

/// The member of a tool that holds it.
pub const MEMBER: &str = "x-argwall";

/// The content of [`MEMBER`]. What is absent or null falls back on the tool's own.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Adapted<'a> {
    pub input_schema: Option<&'a [u8]>,
    pub output_schema: Option<&'a [u8]>,
    /// The adapter checks the policy again, on the values that the model has converted.
    pub has_model: bool,
    /// The model gives each value as it was sent, and fills in only the schema's defaults.
    pub is_plain: bool,
}

impl<'a> Adapted<'a> {
    pub(crate) fn of(entry: &ToolEntry<'a>) -> Option<Self> {
        let member = raw::member(entry.text, MEMBER).ok()??;
        let part = |name| raw::member(member, name).ok()?.filter(|text| text != b"null");
        Some(Self {
            input_schema: part("inputSchema"),
            output_schema: part("outputSchema"),
            has_model: part("model") == Some(b"true"),
            is_plain: part("plain") == Some(b"true"),
        })
    }
}

/// The text of `tool` without [`MEMBER`].
pub(crate) fn without_member(tool: &[u8]) -> Vec<u8> {
    let others = raw::members(tool).flatten().filter(|part| !part.is(MEMBER));
    let others: Vec<_> =
        others.map(|part| [b"\"", part.key, b"\":", part.value].concat()).collect();
    [b"{", &*others.join(&b','), b"}"].concat()
}

/// `graph` as a policy sees it. A model hands a field over under its listed name alone, so whatever
/// a policy asked of an alias would never be checked on the converted values.
pub(crate) fn without_aliases(graph: &Graph) -> Cow<'_, Graph> {
    let mut seen_by_policy = Cow::Borrowed(graph);
    for holder in (0..graph.nodes.len()).map(NodeId) {
        let aliases = graph[holder].properties.iter().filter(|(_, schema)| graph[*schema].is_alias);
        for (alias, _) in aliases {
            let copy = seen_by_policy.to_mut();
            copy[holder].properties.retain(|(name, _)| name != alias);
            // A required field is a choice among its names.
            let mut parts = vec![holder];
            for _ in 0..3 {
                parts = parts.iter().flat_map(|&part| graph[part].in_place()).collect();
                parts.iter().for_each(|&part| copy[part].required.retain(|name| name != alias));
            }
        }
    }
    seen_by_policy
}
