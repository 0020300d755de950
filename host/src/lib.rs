//! Checks an MCP tool call before the tool runs, and tells the model how to mend it.

mod address;
mod links;

pub use address::is_public_address;
pub mod store;
