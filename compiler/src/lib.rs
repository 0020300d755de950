//! Compiles MCP tool schemas and a policy into an image for `argwall-core`.

pub mod document;
pub mod format;
pub mod schema;

pub use document::Document;
