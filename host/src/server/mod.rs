//! All that the adapters and the proxy share: which tools a server has, who is calling, and what a
//! client is told. It speaks to no server or client; an adapter does that, and reports what it sees.
//!
//! ```text
//! Credentials --> ResolvedCaller --+
//!                                  +--> ServerTools --> Snapshot::start --> a permit, or a reply
//! pages of tools/list --> Pager ---+        |                                             |
//!                                        Catalog (one for each policy)      Tasks::answer <
//! ```

mod approval;
mod cache;
mod caller;
mod catalog;
pub mod jsonrpc;
mod lookup;
mod pager;
pub mod refusal;
mod setup;
mod snapshot;
mod tasks;
mod thrown;
mod tools;
mod watch;

/// Reads and edits the outermost members of JSON text, leaving their values as they were written.
pub mod json {
    pub use crate::raw_json::{member, members, string, unless_null, with_members};
}

pub use approval::{Channel, ForwardedRound, Round};
pub use caller::{Audience, Credentials, ResolvedCaller, VerifiedToken};
pub use catalog::Catalog;
pub use lookup::{TOOL_LOOKUP_TIME, failed_lookup_event, record_of_result};
pub use pager::Pager;
pub use setup::SetupMistake;
pub use snapshot::Snapshot;
pub use tasks::{Answer, Expected, Tasks};
pub use thrown::{ErrorClass, Thrown};
pub use tools::ServerTools;
pub use watch::PolicyWatch;
