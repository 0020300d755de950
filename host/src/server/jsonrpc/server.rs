//! What a server sends. It is read leniently: only what must be checked has to be found.

use std::borrow::Cow;

use super::error::INTERNAL_ERROR;
use crate::raw_json::{member, members, string, unless_null};

/// One message from a server.
#[derive(Clone, Debug)]
pub enum ServerMessage<'a> {
    /// Whatever a client might take for an answer.
    Response(ServerResponse<'a>),
    /// A request to the client.
    Request,
    /// A notification.
    Notification {
        /// Its method.
        method: Cow<'a, str>,
        /// The JSON of its `params`; empty if it has none.
        params: &'a [u8],
    },
    /// Stray output.
    Other,
}

/// The JSON of the members of a response. One that is null is absent, and one that is repeated is empty.
#[derive(Clone, Copy, Debug)]
pub struct ServerResponse<'a> {
    /// The id of its request.
    pub id: Option<&'a [u8]>,
    /// Its result.
    pub result: Option<&'a [u8]>,
    /// Its error.
    pub error: Option<&'a [u8]>,
}

impl<'a> ServerMessage<'a> {
    /// Reads `message` as far as it can be read.
    pub fn read(message: &'a [u8]) -> Self {
        let [method, params, id, result, error] =
            members(message, ["method", "params", "id", "result", "error"]).map(unless_null);
        match (method.and_then(string).filter(|_| result.or(error).is_none()), id) {
            (Some(_), Some(_)) => Self::Request,
            (Some(method), None) => {
                Self::Notification { method, params: params.unwrap_or_default() }
            }
            (None, _) if id.or(result).or(error).is_none() => Self::Other,
            (None, _) => Self::Response(ServerResponse { id, result, error }),
        }
    }
}

impl ServerResponse<'_> {
    /// The code of its error, unless it has a result or no error.
    pub fn error_code(&self) -> Option<i64> {
        let code = member(self.error.filter(|_| self.result.is_none())?, "code");
        Some(
            code.and_then(|code| serde_json::from_slice(code).ok())
                .unwrap_or(INTERNAL_ERROR.into()),
        )
    }
}
