//! What is sent when a handler does not run.

use std::borrow::Cow;
use std::time::Duration;

use argwall_compiler::document::collect_text;
use argwall_core::Kind;
use argwall_core::admit::{self, Objection};

use crate::Verdict;

/// A refusal, a replayed result, or the JSON-RPC error for an unknown tool.
#[derive(Debug)]
#[must_use]
pub struct Reply<'a>(Content<'a>);

#[derive(Debug)]
enum Content<'a> {
    Refused { verdict: Verdict<'a>, retry_after: Option<Duration> },
    Replayed(String),
}

impl<'a> Reply<'a> {
    pub(super) fn refused(verdict: Verdict<'a>, objection: Option<Objection>) -> Self {
        let retry_after = match objection {
            Some(Objection::Limited(limited)) => {
                Some(Duration::from_millis(limited.retry_after_ms))
            }
            _ => None,
        };
        Self(Content::Refused { verdict, retry_after })
    }

    pub(super) fn replayed(result: String) -> Self {
        Self(Content::Replayed(result))
    }

    /// The refusal, with its problems; `None` for a replay.
    pub fn verdict(&self) -> Option<&Verdict<'a>> {
        match &self.0 {
            Content::Refused { verdict, .. } => Some(verdict),
            Content::Replayed(_) => None,
        }
    }

    /// Why the call is refused; `None` for a replay.
    pub fn kind(&self) -> Option<Kind> {
        self.verdict()?.kind()
    }

    /// The text of the refusal; empty for a replay.
    pub fn message(&self) -> &str {
        self.verdict().map_or("", Verdict::message)
    }

    /// Whether it is the stored result of an earlier call.
    pub fn is_replay(&self) -> bool {
        matches!(self.0, Content::Replayed(_))
    }

    /// For `rate_limited`, how long until the call fits.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Content::Refused { retry_after, .. } = self.0 { retry_after } else { None }
    }

    /// Its JSON-RPC error code, if it must be sent as an error rather than as a result.
    pub fn error_code(&self) -> Option<i32> {
        let verdict = self.verdict().filter(|verdict| verdict.kind() == Some(Kind::UnknownTool))?;
        (!verdict.guard().unknown_tool_is_result()).then_some(admit::INVALID_PARAMS)
    }

    /// The JSON of the response's `result` or, with an [`error_code`](Self::error_code), of its
    /// `error`. It is valid in every revision from 2025-06-18.
    pub fn json(&self) -> Cow<'_, str> {
        let message = self.message().as_bytes();
        match (&self.0, self.error_code()) {
            (Content::Replayed(result), _) => result.into(),
            (_, Some(_)) => collect_text(|out| admit::write_protocol_error(message, out)).into(),
            (_, None) => collect_text(|out| admit::write_error_result(&[message], out)).into(),
        }
    }

    /// The whole JSON-RPC response, on one line. `id` is the JSON text of the request's.
    pub fn response(&self, id: &str) -> String {
        let member = if self.error_code().is_some() { "error" } else { "result" };
        // In JSON text, a raw line break can only be white space.
        format!(r#"{{"jsonrpc":"2.0","id":{id},"{member}":{}}}"#, self.json())
            .replace(['\n', '\r'], "")
    }

    /// The same reply, borrowing nothing.
    pub fn into_owned(self) -> Reply<'static> {
        Reply(match self.0 {
            Content::Refused { verdict, retry_after } => {
                Content::Refused { verdict: verdict.into_owned(), retry_after }
            }
            Content::Replayed(result) => Content::Replayed(result),
        })
    }
}
