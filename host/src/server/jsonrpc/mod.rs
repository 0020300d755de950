//! Reads JSON-RPC envelopes in place, for whoever stands between a client and a server.
//!
//! A client's message is accepted only if every parser must see in it the same method, id, tool and
//! arguments: it is JSON throughout, and no key that decides these is repeated or has a lookalike.
//! The arguments of a call are left to the gate, which reads their raw bytes.
//!
//! ```
//! use argwall::server::jsonrpc::ClientMessage;
//!
//! let twice = br#"{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}"#;
//! assert_eq!(ClientMessage::read(twice).unwrap_err().text, "The key `method` is repeated.");
//! ```

mod client;
mod error;
mod id;
mod server;
mod strict;

pub use client::{CallParams, ClientMessage, ClientRequest, MOST_IN_BATCH, read_batch};
pub use error::{
    HEADER_MISMATCH, INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND,
    PARSE_ERROR, RpcError, response,
};
pub use id::{RequestId, SalvagedId};
pub use server::{ServerMessage, ServerResponse};
