//! What became of a call, as events and counters name it.

use crate::Kind;

/// How much an event matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    /// A call went as it should.
    Debug,
    /// A tool reported an error of its own, or a result was replayed.
    Info,
    /// A call was refused, timed out or was cut short.
    Warn,
    /// The server is at fault.
    Error,
}

impl Level {
    /// `debug`, `info`, `warn` or `error`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Warn => "warn",
            Self::Error => "error",
        }
    }
}

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Decision {
    /// Its handler returned a result.
    Ok,
    /// It did not reach its handler.
    Refused(Kind),
    /// A stored result answered it.
    Replayed,
    /// Observe mode forwarded it as sent, where a repair or a path guard would have changed it.
    Rewritten,
    /// Its handler asked for input.
    InputRequired,
    /// Its handler returned a task handle.
    Task,
    /// Its handler reported an error.
    ToolError,
    /// Its handler reported that an upstream service timed out.
    TimedOut,
    /// The SDK refused it before its handler.
    Rejected,
    /// The server answered it with a JSON-RPC error.
    ServerError,
    /// Its result was unreadable, or broke the tool's `outputSchema`.
    BadOutput,
    /// Its handler threw.
    Exception,
    /// It was cancelled, or its handler was lost.
    Cancelled,
    /// Not a call's fate: a schema, the policy or the store is at fault.
    Fault,
    /// Not a call's fate: a changed policy file has taken effect.
    Reloaded,
}

impl Decision {
    /// The stable name that events and counters use; for a refusal, that of its kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Refused(kind) => kind.name(),
            Self::Replayed => "replayed",
            Self::Rewritten => "rewritten",
            Self::InputRequired => "input_required",
            Self::Task => "task",
            Self::ToolError => "tool_error",
            Self::TimedOut => "timed_out",
            Self::Rejected => "rejected",
            Self::ServerError => "server_error",
            Self::BadOutput => "bad_output",
            Self::Exception => "exception",
            Self::Cancelled => "cancelled",
            Self::Fault => "fault",
            Self::Reloaded => "policy_reloaded",
        }
    }

    /// The level of its event.
    #[inline]
    pub fn level(self) -> Level {
        match self {
            Self::Ok | Self::InputRequired | Self::Task => Level::Debug,
            Self::Replayed | Self::Rewritten | Self::ToolError | Self::Reloaded => Level::Info,
            Self::Refused(Kind::Unavailable) | Self::BadOutput | Self::Exception | Self::Fault => {
                Level::Error
            }
            Self::Refused(_)
            | Self::TimedOut
            | Self::Rejected
            | Self::ServerError
            | Self::Cancelled => Level::Warn,
        }
    }
}
