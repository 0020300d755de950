//! What a transport tells the relay of a message's sender, and what it does for the relay.

use std::sync::Arc;

use argwall::Ending;
use argwall::server::jsonrpc::{RequestId, RpcError};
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
    pub link: Arc<dyn Link>,
}

/// Carries the proxy's own messages, on behalf of one client.
pub trait Link: Send + Sync {
    /// Sends a request to the server, and gives its response. `tools` has the tool, if it is a call.
    fn ask_server<'a>(
        &'a self,
        id: &'a RequestId,
        request: &'a [u8],
        tools: Option<&'a Snapshot>,
    ) -> BoxFuture<'a, Result<Bytes, NoAnswer>>;
}

/// Why the server gave no response to a request. Each text is for the client.
#[derive(Clone, Debug)]
pub enum NoAnswer {
    /// The server never had the request.
    Unsent(&'static str),
    /// It may have acted on it.
    Lost(&'static str),
    /// It turned the request away with this HTTP status, from 400 to 499, and this body.
    Refused(u16, Bytes),
}

impl NoAnswer {
    pub const SERVER_GONE: Self = Self::Lost("The server ended before it answered.");
    pub const TOO_LATE: Self = Self::Lost("The server did not answer in time.");

    pub(super) fn ending(&self) -> Ending<'static> {
        match self {
            Self::Unsent(_) | Self::Refused(..) => Ending::Rejected,
            Self::Lost(_) => Ending::Cancelled,
        }
    }

    pub fn error(&self) -> RpcError {
        match self {
            Self::Unsent(text) | Self::Lost(text) => RpcError::internal(*text),
            Self::Refused(status, _) => {
                RpcError::internal(format!("The server answered with the HTTP status {status}."))
            }
        }
    }
}
