//! JSON Schema documents, in any supported dialect, to one dialect-free graph.

mod graph;

pub use graph::{Bound, Conditional, Contains, Graph, Node, NodeId, Types};
