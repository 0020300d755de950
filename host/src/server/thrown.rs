//! What a handler has thrown. An adapter says which class of error it is, and the rest follows here.

use super::refusal::error_result;
use crate::{Ending, Permit, ToolError};

/// What an error that a handler has thrown stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// The binding's own `ToolError`, with the flags of a [`ToolError`].
    ToolError {
        /// The call had no effect.
        nothing_happened: bool,
        /// An upstream service timed out.
        timed_out: bool,
    },
    /// The SDK's error for the model, whose text the SDK sends.
    SdkToolError,
    /// The SDK's JSON-RPC error, with its code.
    Protocol(i64),
    /// A crash, of a class whose text the application has said that the model may read.
    Shown,
    /// A crash whose text the SDK sends unless it is given something else.
    Crash,
    /// A crash whose text nothing but argwall would send.
    HiddenCrash,
    /// The handler was stopped.
    Cancellation,
}

impl ErrorClass {
    /// The class that a binding calls `name`. `number` is a protocol error's code; for a tool error it has
    /// 1 set if nothing happened, and 2 for a timeout. An unknown name is a crash.
    pub fn named(name: &str, number: i64) -> Self {
        match name {
            "tool_error" => {
                Self::ToolError { nothing_happened: number & 1 != 0, timed_out: number & 2 != 0 }
            }
            "sdk_tool_error" => Self::SdkToolError,
            "protocol" => Self::Protocol(number),
            "shown" => Self::Shown,
            "hidden_crash" => Self::HiddenCrash,
            "cancellation" => Self::Cancellation,
            _ => Self::Crash,
        }
    }

    /// Whether the model may read its text whatever the policy says. From a tool that answers a lookup,
    /// such an error is "not found", and any other makes the call `unavailable`.
    pub fn is_meant_for_model(self) -> bool {
        matches!(self, Self::ToolError { .. } | Self::SdkToolError | Self::Shown)
    }
}

/// An error that a handler has thrown.
#[derive(Clone, Copy, Debug)]
pub struct Thrown<'a> {
    /// What it stands for.
    pub class: ErrorClass,
    /// Its own text.
    pub text: &'a str,
    /// The text with its stack and causes, for the log.
    pub trace: &'a str,
}

impl Permit<'_> {
    /// [`finish`](Self::finish), for a handler that threw. With no result to send in its place, the error
    /// takes the course that it would take unguarded.
    ///
    /// `arguments` is the JSON of those that the binding holds, or else empty. A permit may have none, or
    /// lack long texts, and the secrets among them must be kept out of the log.
    #[must_use = "it replaces the SDK's answer"]
    pub fn fail(
        self,
        Thrown { class, text, trace }: Thrown<'_>,
        arguments: &[u8],
    ) -> Option<String> {
        let shows_errors = self.shows_errors();
        let ending = match class {
            ErrorClass::ToolError { nothing_happened, timed_out } => {
                Ending::ToolError(ToolError { text, nothing_happened, timed_out })
            }
            ErrorClass::SdkToolError => Ending::ToolError(ToolError::new(text)),
            ErrorClass::Protocol(code) => Ending::ServerError(code),
            ErrorClass::Shown | ErrorClass::Crash | ErrorClass::HiddenCrash => {
                Ending::Exception(trace)
            }
            ErrorClass::Cancellation => Ending::Cancelled,
        };
        let replacement = self.finish_knowing(ending, arguments)?;
        // Where errors are shown, the model gets what an SDK would give it, and only the log has the stack.
        match (class, shows_errors) {
            (ErrorClass::SdkToolError, _) | (ErrorClass::Crash, true) => None,
            (ErrorClass::Shown, _) | (ErrorClass::HiddenCrash, true) => Some(error_result(text)),
            _ => Some(replacement),
        }
    }

    /// Whether the call holds a key, so that middleware which tries it again must not reach its handler.
    #[inline]
    pub fn runs_once(&self) -> bool {
        self.stores_result() && !self.is_observed()
    }
}
