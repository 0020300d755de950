//! Names what a server did with a bad call.

use argwall::server::refusal::has_stack_trace;
use serde_json::Value;

use crate::output::Failure;
use crate::server::SessionError;

/// In order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reaction {
    Crashed,
    TimedOut,
    Accepted,
    StackTrace,
    ProtocolError,
    /// With a tool error that the model can read: the one right answer.
    Refused,
}

impl Reaction {
    pub const ALL: [Self; 6] = [
        Self::Crashed,
        Self::TimedOut,
        Self::Accepted,
        Self::StackTrace,
        Self::ProtocolError,
        Self::Refused,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Crashed => "crashed",
            Self::TimedOut => "timed_out",
            Self::Accepted => "accepted",
            Self::StackTrace => "stack_trace",
            Self::ProtocolError => "protocol_error",
            Self::Refused => "refused",
        }
    }

    /// The answer, and what the server said.
    pub fn of(reply: Result<Value, SessionError>) -> Result<(Self, String), Failure> {
        let (answer, text) = match reply {
            Ok(result) if result["isError"] == true => (Self::Refused, text_of(&result)),
            Ok(result) => return Ok((Self::Accepted, text_of(&result))),
            Err(fault @ SessionError::Protocol(..)) => (Self::ProtocolError, fault.describe()?),
            Err(fault @ SessionError::TimedOut(..)) => {
                return Ok((Self::TimedOut, fault.describe()?));
            }
            Err(fault) => return Ok((Self::Crashed, fault.describe()?)),
        };
        Ok((if has_stack_trace(&text) { Self::StackTrace } else { answer }, text))
    }
}

/// The text blocks of a result.
pub fn text_of(result: &Value) -> String {
    let blocks = result["content"].as_array().into_iter().flatten();
    blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}
