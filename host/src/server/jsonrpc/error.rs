//! Errors and responses of argwall's own.

use std::borrow::Cow;

use argwall_compiler::document::quote;
pub use argwall_core::admit::INVALID_PARAMS;

/// The message is not JSON.
pub const PARSE_ERROR: i32 = -32700;
/// It is JSON, but not a request that can be served.
pub const INVALID_REQUEST: i32 = -32600;
/// There is no such method.
pub const METHOD_NOT_FOUND: i32 = -32601;
/// The fault is not the client's.
pub const INTERNAL_ERROR: i32 = -32603;
/// An `Mcp-*` header is missing, or disagrees with the body.
pub const HEADER_MISMATCH: i32 = -32020;

/// A JSON-RPC error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RpcError {
    /// Its code.
    pub code: i32,
    /// Its message.
    pub text: Cow<'static, str>,
}

impl RpcError {
    /// An error with no `data`.
    pub fn new(code: i32, text: impl Into<Cow<'static, str>>) -> Self {
        Self { code, text: text.into() }
    }

    /// One with the code [`INVALID_REQUEST`].
    pub fn invalid(text: impl Into<Cow<'static, str>>) -> Self {
        Self::new(INVALID_REQUEST, text)
    }

    /// One with the code [`INTERNAL_ERROR`].
    pub fn internal(text: impl Into<Cow<'static, str>>) -> Self {
        Self::new(INTERNAL_ERROR, text)
    }

    pub(super) fn unparsed(cause: &str) -> Self {
        Self::new(PARSE_ERROR, format!("Parse error: {cause}. Send the whole message again."))
    }

    /// The whole response. With no `id` it has none, since MCP does not allow null there.
    pub fn response(&self, id: Option<&[u8]>) -> Vec<u8> {
        let error = format!(r#"{{"code":{},"message":{}}}"#, self.code, quote(&self.text));
        match id {
            Some(id) => response(id, "error", error.as_bytes()),
            None => format!(r#"{{"jsonrpc":"2.0","error":{error}}}"#).into_bytes(),
        }
    }
}

/// A response whose `member`, `result` or `error`, has the value `json`. `id` is JSON too.
pub fn response(id: &[u8], member: &str, json: &[u8]) -> Vec<u8> {
    [br#"{"jsonrpc":"2.0","id":"#, id, b",\"", member.as_bytes(), b"\":", json, b"}"].concat()
}
