//! Every decision of the proxy, whatever the transports. It reads and writes nothing itself.
//!
//! ```text
//! a client's request:  open --> tools_for --> decide --> Forward: the transport sends it, after `start`
//!                                                    \-> Answer: it goes no further
//! a server's message:  check --> the same, another in its place, or nothing
//! ```
//!
//! The steps are futures that are ready at once unless they need the server, the client or a person.

mod approval;
mod calls;
mod changes;
mod context;
mod conversation;
mod expectation;
mod from_client;
mod from_server;
mod listing;
mod lookups;
mod owners;
mod shared;
mod tasks;

pub use context::{ClientContext, NoAnswer, OwnRequests};
pub use conversation::{Conversation, OpenRequest, Side};
pub use from_client::{Disposition, Routing};
pub use from_server::Delivery;
pub use owners::Owned;
pub use shared::{Relay, RelayOptions};
