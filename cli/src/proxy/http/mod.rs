//! Serves clients over Streamable HTTP, before a server that has a URL.
//!
//! ```text
//! listener --> door --------------------> exchange <--> the server
//!              origin, token, session,       |
//!              body                          v
//!                        the client <---- outbox
//! ```
//!
//! An exchange is a task of its own, so that it can outlast its client and store a call's result. No part of
//! a client's request reaches the server but the message that was checked, and the headers named in `door`.

mod body;
mod connection;
mod door;
mod exchange;
mod forward;
mod listener;
mod origin;
mod outbox;
mod service;
mod sessions;
mod tokens;

pub use listener::serve;
pub use origin::Origins;
pub use service::HttpOptions;
pub use tokens::{TokenCheck, TokenOptions};
