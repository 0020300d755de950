//! The bounds on reading one schema.

use argwall_core::Limits;

/// For each document. The values are bounded by the bytes.
pub(super) const DOCUMENT: Limits =
    Limits { bytes: 4 << 20, depth: 256, values: 4 << 20, steps: None };

/// The most nodes in a graph.
pub(super) const NODES: usize = 200_000;

/// The most spellings of `$schema`, each of which may cost a pass over a metaschema.
pub(super) const DIALECTS: usize = 64;

/// What a reference that leads nowhere takes from the [`ExpansionBudget`], for the search of a near name.
pub(super) const DANGLING_BYTES: usize = 8 << 10;

/// Bytes left for work that the size of the text does not bound: joined URIs, values reached along
/// several paths, and nodes copied for a dynamic scope.
pub(super) struct ExpansionBudget(usize);

impl ExpansionBudget {
    pub(super) fn new() -> Self {
        Self(32 << 20)
    }

    /// Makes room for a document of `bytes` bytes, so that one read once never runs out.
    pub(super) fn earn(&mut self, bytes: usize) {
        self.0 = self.0.saturating_add(16 * bytes);
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), String> {
        let too_large = "the schema grows too large as its identifiers and references are resolved";
        // Once spent it stays spent, so that a lenient reading cannot pass the fault by.
        self.0 = self.0.saturating_sub(bytes);
        if self.0 == 0 { Err(too_large.into()) } else { Ok(()) }
    }
}

/// Refuses a graph that has `count` nodes and wants another.
pub(super) fn room_for_node(count: usize) -> Result<(), String> {
    if count < NODES { Ok(()) } else { Err(format!("the schema has over {NODES} subschemas")) }
}
