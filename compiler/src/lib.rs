//! Compiles MCP tool schemas and a policy into an image for `argwall-core`.

pub mod adapter;
pub mod catalog;
pub mod document;
mod emit;
pub mod error;
mod field_path;
pub mod format;
pub mod generate;
pub mod guard;
pub mod listing;
pub mod pattern;
pub mod policy;
pub mod rule;
pub mod schema;
#[doc(hidden)]
pub mod sort;
mod spans;
pub mod structs;

pub use document::Document;
pub use emit::{
    Compiled, CompiledTool, ConvertedCheck, ConvertedKey, Cost, Options, Steps, Unbounded,
    UnreadText, compile, compile_schema, invalid_defaults,
};
pub use error::{CompileError, Mistake};
pub use policy::Policy;
