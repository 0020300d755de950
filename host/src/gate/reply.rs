//! What is sent when a handler does not run.

use std::borrow::Cow;
use std::time::Duration;

use argwall_compiler::document::collect_text;
use argwall_core::Kind;
use argwall_core::admit::{self, Objection};

use super::question::Question;
use crate::Verdict;

/// A refusal, a replayed result, or the JSON-RPC error for an unknown tool.
#[derive(Debug)]
#[must_use]
pub struct Reply<'a> {
    /// For a replay, the check that the record cut short.
    verdict: Verdict<'a>,
    retry_after: Option<Duration>,
    replayed: Option<String>,
    question: Option<Box<Question>>,
}

impl<'a> Reply<'a> {
    pub(super) fn refused(verdict: Verdict<'a>, objection: Option<Objection>) -> Self {
        let retry_after = match objection {
            Some(Objection::Limited(limited)) => {
                Some(Duration::from_millis(limited.retry_after_ms))
            }
            Some(Objection::Overspent(overspent)) => {
                overspent.retry_after_ms.map(Duration::from_millis)
            }
            _ => None,
        };
        Self { verdict, retry_after, replayed: None, question: None }
    }

    pub(super) fn replayed(verdict: Verdict<'a>, result: String) -> Self {
        Self { verdict, retry_after: None, replayed: Some(result), question: None }
    }

    pub(super) fn asking(verdict: Verdict<'a>, question: Box<Question>) -> Self {
        Self { question: Some(question), ..Self::refused(verdict, None) }
    }

    /// What to ask a person, before the call is admitted again with the answer. Sent as it is, the
    /// reply is a `denied` refusal.
    pub fn question(&self) -> Option<&Question> {
        self.question.as_deref()
    }

    pub(super) fn into_verdict(self) -> Verdict<'a> {
        self.verdict
    }

    /// The refusal, with its problems; `None` for a replay.
    pub fn verdict(&self) -> Option<&Verdict<'a>> {
        self.replayed.is_none().then_some(&self.verdict)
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
        self.replayed.is_some()
    }

    /// For `rate_limited`, how long until the call fits.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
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
        match (&self.replayed, self.error_code()) {
            (Some(result), _) => result.into(),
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
        let Self { verdict, retry_after, replayed, question } = self;
        Reply { verdict: verdict.into_owned(), retry_after, replayed, question }
    }
}
