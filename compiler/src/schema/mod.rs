//! JSON Schema documents, in any supported dialect, to one dialect-free graph.

mod graph;
mod shape;

pub use graph::{Bound, Conditional, Contains, Graph, Node, NodeId, Types};
pub use shape::Shape;
