//! JSON Schema documents, in any supported dialect, to one dialect-free graph.

mod build;
mod dialect;
mod dynamic;
mod error;
mod graph;
mod index;
mod limits;
mod read;
mod resources;
mod shape;
mod uri;
mod validate;

pub use error::SchemaError;
pub use graph::{Bound, Conditional, Contains, Graph, Node, NodeId, Types};
pub use read::{ReadOptions, read};
pub use resources::Resources;
pub use shape::Shape;
