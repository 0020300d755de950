//! Serves one client on standard input and output.
//!
//! ```text
//! client --> a thread that reads it --> server
//! client <-- a thread that reads it <-- server
//! ```
//!
//! Each thread takes a message as far as it goes without waiting, which is mostly all the way, and leaves
//! the rest to the runtime. Writes block, so a slow reader slows its writer and nothing piles up. Memory
//! is one line in each direction, and the open requests.

mod batches;
mod bridge;
mod client;
mod command;
mod ends;
mod lifetime;
mod lines;

use std::ffi::OsString;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use argwall::server::ResolvedCaller;
use tokio::runtime::Runtime;

use self::ends::Ends;
pub use self::ends::STACK_BYTES;
use super::relay::Relay;
use super::remote::Remote;
use crate::output::Failure;

pub struct StdioOptions {
    pub caller: ResolvedCaller,
    pub most_line_bytes: u64,
    pub grace: Duration,
}

pub enum StdioServer<'a> {
    Command(&'a [OsString]),
    Remote(Box<Remote>),
}

/// Gives the exit status.
pub fn serve(
    runtime: &Runtime,
    relay: Arc<Relay>,
    options: StdioOptions,
    server: StdioServer<'_>,
) -> Result<u8, Failure> {
    let _inside = runtime.enter();
    let (events, received) = channel();
    lifetime::watch(&events)
        .map_err(|error| Failure::new(format!("cannot catch signals: {error}")))?;
    let ends = Ends::new(relay, options.caller, options.most_line_bytes, events);
    let stop = match server {
        StdioServer::Command(command) => command::start(&ends, command)?,
        StdioServer::Remote(remote) => bridge::start(&ends, *remote),
    };
    ends.spawn_thread(|ends| client::read(ends, io::stdin()));
    runtime.spawn(Arc::clone(&ends).announce_changes());
    runtime.spawn(Arc::clone(&ends).expire_requests());
    Ok(lifetime::supervise(&ends, received, &stop, options.grace))
}
