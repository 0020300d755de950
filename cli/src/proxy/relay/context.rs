//! What a transport tells the relay of a message's sender, and what it does for the relay.

use std::sync::Arc;

use argwall::Ending;
use argwall::server::json::member;
use argwall::server::jsonrpc::{RequestId, RpcError, response};
use argwall::server::refusal::stack_trace_in;
use argwall::server::{Audience, ResolvedCaller, Snapshot};
use bytes::Bytes;
use futures_util::future::BoxFuture;

use super::conversation::Conversation;

#[derive(Clone)]
pub struct ClientContext {
    pub conversation: Arc<Conversation>,
    pub caller: ResolvedCaller,
    /// The server never learns who is calling, so its list can differ only by session.
    pub audience: Audience,
    pub link: Arc<dyn OwnRequests>,
}

/// Carries the proxy's own messages, on behalf of one client.
pub trait OwnRequests: Send + Sync {
    /// Sends a request to the server, and gives its response. `tools` has the tool, if it is a call.
    fn ask_server<'a>(
        &'a self,
        id: &'a RequestId,
        request: &'a [u8],
        tools: Option<&'a Snapshot>,
    ) -> BoxFuture<'a, Result<Bytes, NoAnswer>>;

    /// Sends the client a request or a notification, and says whether that could be done.
    fn tell_client<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, bool>;
}

/// Why the server gave no response to a request. Each text is for the client.
#[derive(Clone, Debug)]
pub enum NoAnswer {
    /// The server never had the request.
    Unsent(&'static str),
    /// It may have acted on it.
    Lost(&'static str),
    /// It gave this HTTP status, of 400 or more, and this body.
    Status(u16, Bytes),
}

impl NoAnswer {
    pub const SERVER_GONE: Self = Self::Lost("The server ended before it answered.");
    pub const TOO_LATE: Self = Self::Lost("The server did not answer in time.");
    pub const BROKEN: Self = Self::Lost("The connection to the server ended before it answered.");
    pub const UNREADABLE: Self = Self::Lost("The server's answer is unreadable.");
    pub const TOO_LONG: Self = Self::Lost("The server's answer is too long.");
    pub const SHUTTING_DOWN: Self = Self::Lost("The proxy shut down before the server answered.");

    /// Whether the server turned the request away for its form, its session or its rate.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Status(400 | 404..=406 | 411 | 413..=415 | 421 | 429 | 431, _))
    }

    pub fn may_have_run(&self) -> bool {
        !self.is_refusal() && !matches!(self, Self::Unsent(_))
    }

    pub(super) fn ending(&self) -> Ending<'static> {
        if self.may_have_run() { Ending::Cancelled } else { Ending::Rejected }
    }

    pub fn error(&self) -> RpcError {
        match self {
            Self::Unsent(text) | Self::Lost(text) => RpcError::internal(*text),
            Self::Status(status, _) => {
                RpcError::internal(format!("The server answered with the HTTP status {status}."))
            }
        }
    }

    /// What a client is told. The error of a refusal is kept: it may say which revisions there are.
    pub fn response(&self, id: Option<&[u8]>) -> Vec<u8> {
        let own = match self {
            Self::Status(_, body) if self.is_refusal() => member(body, "error"),
            _ => None,
        };
        let own =
            own.filter(|error| member(error, "code").is_some() && stack_trace_in(error).is_none());
        own.zip(id)
            .map_or_else(|| self.error().response(id), |(error, id)| response(id, "error", error))
    }
}
