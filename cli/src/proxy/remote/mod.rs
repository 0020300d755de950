//! The client's half of Streamable HTTP: how the proxy reaches a server that has a URL.

mod client;
mod connector;
mod event_text;
mod events;
pub mod headers;
mod messages;
mod pool;

pub use client::{Remote, RemoteBody};
pub use event_text::StreamEvent;
pub use events::EventStream;
pub use messages::{Messages, answers, json_text};
