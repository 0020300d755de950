//! JSON Schema documents, in any supported dialect, to one dialect-free graph.

mod build;
mod dialect;
mod dynamic;
mod error;
mod graph;
mod index;
mod lenient;
mod limits;
mod options;
mod read;
mod resources;
mod shape;
mod uri;
mod validate;

pub use error::{Note, NoteKind, SchemaError};
pub use graph::{Conditional, Contains, Graph, NodeId, RangeEnd, SchemaNode, Types, Unreadable};
pub use options::{ReadOptions, Strictness};
pub use read::{read, read_with_notes};
pub use resources::Resources;
pub use shape::Shape;
