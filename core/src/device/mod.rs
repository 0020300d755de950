//! A whole MCP server for a device, over an image from `argwall generate`.
//!
//! A [`Checker`] takes one call through its schema, its policy and its rates, and decodes it into
//! its tool's struct. A [`Server`] puts JSON-RPC around that: it reads a message as its bytes
//! arrive, and streams the reply. Neither allocates; both live in memory that is lent once.

mod checker;
mod envelope;
mod fields;
mod link;
#[cfg(feature = "rates")]
mod rates;
mod result;
mod server;

pub use checker::{Checker, Moment, SetupError};
pub use fields::Fields;
pub use heapless;
pub use link::Link;
pub use result::{Scalar, ToolResult};
pub use server::{Dispatch, Server, ServerInfo};

/// Whether this build has the feature `wide`, with which a device needs more memory.
pub const IS_WIDE: bool = cfg!(feature = "wide");
