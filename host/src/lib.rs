//! Checks an MCP tool call before the tool runs, and tells the model how to mend it.
//!
//! ```
//! let tools = r#"[{"name": "search", "inputSchema": {
//!     "type": "object",
//!     "properties": {"limit": {"type": "integer", "maximum": 100}}
//! }}]"#;
//! let guard = argwall::Guard::new(tools)?;
//!
//! assert!(guard.check("search", r#"{"limit": 20}"#).is_ok());
//! assert_eq!(
//!     guard.check("search", r#"{"limit": 500}"#).message(),
//!     "Invalid arguments for search. Fix this problem and call again:\n\
//!      - limit: must be an integer of at most 100; received 500."
//! );
//! # Ok::<(), argwall::CompileError>(())
//! ```

mod abridged;
mod address;
mod call;
mod canonical;
mod converted;
mod credentials;
mod gate;
mod guard;
mod known_records;
mod links;
mod listing;
mod name_index;
mod policy_file;
mod raw_json;
#[cfg(feature = "rmcp")]
pub mod rmcp;
mod rounds;
mod schema;
mod secrets;
mod served;
pub mod server;
mod shown_call;
mod sql;
pub mod store;
mod verdict;
mod workspace;

pub use abridged::AcceptedCall;
pub use address::is_public_address;
pub use argwall_compiler::schema::Resources;
pub use argwall_compiler::{CompileError, CompiledTool, Cost, Document, Options, Policy};
pub use argwall_core::admit::{Decision, Ending, Level, ToolError};
pub use argwall_core::json::Value;
pub use argwall_core::tool_policy::RecordUse;
pub use argwall_core::{Code, ImageError, Kind, Limits, Problem};
pub use call::{Call, Pending, Step, system_context};
pub use gate::{
    APPROVAL_TIME, Admission, Approval, ConvertedAdmission, Counter, Entry, Event, EventProblem,
    Gate, GateBuilder, Permit, Question, Reply, SuspendedPermit, Waiting, local_caller,
    local_caller_with, metrics,
};
pub use guard::{Builder, Guard};
pub use rounds::{LookupRequest, ToolRequest};
pub use schema::{Schema, SchemaOptions, Undecided};
pub use verdict::Verdict;
pub use workspace::LazyLease;

#[cfg(all(doctest, feature = "rmcp"))]
#[doc = include_str!("../../docs/rust.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guards.md")]
struct Guards;
