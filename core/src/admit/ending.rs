//! How a handler can end, and what follows for its record, its reply and its event.

use super::result::{self, ResultForm};
use super::{Decision, Mode};
use crate::image::layout::tool_flag;
use crate::reply::write_error_result;
use crate::state::Outcome;
use crate::{Sink, Tool};

/// JSON-RPC errors that mean a request never reached a handler: header mismatch, unsupported
/// revision. The general codes are not among them, since a handler passes those on from its own
/// requests, such as for sampling, after it has had its effect.
const NEVER_DISPATCHED: [i64; 2] = [-32020, -32022];
/// JSON-RPC errors that ask the client to act and call again: a missing capability, a URL to state.
const AWAITS_CLIENT: [i64; 2] = [-32021, -32042];

/// An error that a handler means the model to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ToolError<'a> {
    /// What the model reads.
    pub text: &'a str,
    /// The call had no effect, so a retry under the same key may run.
    pub nothing_happened: bool,
    /// An upstream service timed out, which is logged as a warning.
    pub timed_out: bool,
}

impl<'a> ToolError<'a> {
    /// An error that is stored and replayed like any result.
    pub const fn new(text: &'a str) -> Self {
        Self { text, nothing_happened: false, timed_out: false }
    }
}

/// How a handler ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending<'a> {
    /// With this JSON of a `tools/call` result: complete, `isError`, `input_required` or a task.
    Result(&'a [u8]),
    /// With a result that was not serialised, because its permit did not need it.
    Unread {
        /// Its `isError`.
        is_error: bool,
        /// Its `resultType`.
        result_type: Option<&'a str>,
    },
    /// With an error meant for the model.
    ToolError(ToolError<'a>),
    /// It never started: the SDK refused the call.
    Rejected,
    /// With a JSON-RPC error of this code, which goes to the client as it is.
    ServerError(i64),
    /// With an exception. The text is for the log alone, unless the policy shows errors.
    Exception(&'a str),
    /// Nobody knows: the call was cancelled, or the server died.
    Cancelled,
}

/// What the client is sent in place of what the handler gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum EndingNotice {
    ToolError,
    Unreadable,
    Missing,
    Mismatch,
    Masked,
    Shown,
    Interrupted,
}

/// What follows from an [`Ending`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conclusion {
    /// What became of the call.
    pub decision: Decision,
    /// The output is bad, and audit mode lets it through.
    pub audited: bool,
    pub(super) outcome: Outcome<()>,
    notice: Option<EndingNotice>,
}

impl Tool<'_> {
    /// Whether its results are checked or stored, so that [`Ending::Unread`] will not do.
    #[inline]
    pub fn needs_result(self) -> bool {
        self.record.output.is_some() || self.is_idempotent()
    }
}

impl Conclusion {
    /// What its call's record comes to, where `result` is the JSON that the client is sent.
    pub fn outcome_with<'r>(&self, result: Option<&'r [u8]>) -> Outcome<&'r [u8]> {
        match (self.outcome, result) {
            (Outcome::Finished(()), None) => Outcome::Unknown,
            (outcome, result) => outcome.map(|()| result.unwrap_or_default()),
        }
    }

    /// Of an observed call that has no tool to judge its ending by.
    pub(super) const UNJUDGED: Self =
        Self { decision: Decision::Ok, audited: false, outcome: Outcome::Unknown, notice: None };

    /// Judges an ending. `is_valid` is given the tool's output schema and the `structuredContent`.
    #[inline]
    pub fn of<'a>(
        tool: Tool<'a>,
        ending: Ending<'a>,
        is_valid: impl FnOnce(Tool<'a>, &'a [u8]) -> bool,
    ) -> Self {
        const FINISHED: Outcome<()> = Outcome::Finished(());
        let new = |decision, outcome, notice| Self { decision, audited: false, outcome, notice };
        let reading = match ending {
            Ending::Result(json) => result::read(json),
            Ending::Unread { is_error, result_type } => (!tool.needs_result())
                .then(|| (ResultForm::of(is_error, |name| result_type == Some(name)), None)),
            Ending::ToolError(error) => {
                let decision =
                    if error.timed_out { Decision::TimedOut } else { Decision::ToolError };
                let outcome = if error.nothing_happened { Outcome::Released } else { FINISHED };
                return new(decision, outcome, Some(EndingNotice::ToolError));
            }
            Ending::Rejected => return new(Decision::Rejected, Outcome::Released, None),
            Ending::ServerError(code) => {
                let outcome = match code {
                    _ if NEVER_DISPATCHED.contains(&code) => Outcome::Released,
                    _ if AWAITS_CLIENT.contains(&code) => Outcome::Awaiting,
                    _ => Outcome::Unknown,
                };
                return new(Decision::ServerError, outcome, None);
            }
            Ending::Exception(_) => {
                let is_shown = tool.has(tool_flag::SHOWS_ERRORS);
                let notice = if is_shown { EndingNotice::Shown } else { EndingNotice::Masked };
                return new(Decision::Exception, Outcome::Unknown, Some(notice));
            }
            Ending::Cancelled => {
                return new(Decision::Cancelled, Outcome::Unknown, Some(EndingNotice::Interrupted));
            }
        };
        let fault = match reading {
            None => {
                return new(Decision::BadOutput, Outcome::Unknown, Some(EndingNotice::Unreadable));
            }
            Some((ResultForm::Error, _)) => return new(Decision::ToolError, FINISHED, None),
            Some((ResultForm::Task, _)) => return new(Decision::Task, FINISHED, None),
            Some((ResultForm::InputRequired, _)) => {
                return new(Decision::InputRequired, Outcome::Awaiting, None);
            }
            Some((ResultForm::Success, _)) if !tool.record.output.is_some() => None,
            Some((ResultForm::Success, structured)) => match tool.output().zip(structured) {
                Some((schema, json)) => (!is_valid(schema, json)).then_some(EndingNotice::Mismatch),
                None => Some(EndingNotice::Missing),
            },
        };
        match fault {
            None => new(Decision::Ok, FINISHED, None),
            Some(_) if tool.mode() == Mode::Audit => {
                Self { audited: true, ..new(Decision::BadOutput, FINISHED, None) }
            }
            notice => new(Decision::BadOutput, FINISHED, notice),
        }
    }

    /// Whether the client is sent [`write_reply`](Self::write_reply), not what the handler gave.
    #[inline]
    pub fn replaces_result(&self) -> bool {
        self.notice.is_some()
    }

    /// The same conclusion, with nothing to send in the handler's place: for observe mode.
    pub(super) fn unreplaced(self) -> Self {
        Self { notice: None, ..self }
    }

    /// What an event says of bad output that has no problems to list.
    #[inline]
    pub fn fault(&self) -> Option<&'static str> {
        match self.notice? {
            EndingNotice::Unreadable => Some("the result is not a JSON object with each key once"),
            EndingNotice::Missing => Some("the result has no `structuredContent`"),
            _ => None,
        }
    }

    /// Writes the tool result that replaces the handler's, if one does. `mismatch` is the message
    /// of the failed output check, and `reference` ties an exception to its event.
    pub fn write_reply(
        &self,
        ending: Ending<'_>,
        mismatch: &[u8],
        reference: u64,
        out: &mut impl Sink,
    ) {
        let reference = reference_text(reference);
        let pieces: &[&[u8]] = match (self.notice, ending) {
            (None, _) => return,
            (_, Ending::ToolError(error)) => &[error.text.as_bytes()],
            (Some(EndingNotice::Shown), Ending::Exception(text)) => &[text.as_bytes()],
            (Some(EndingNotice::Mismatch), _) => &[mismatch],
            (Some(EndingNotice::Missing), _) => &[b"The tool did run, but its result lacks the \
                structuredContent that its output schema calls for."],
            (Some(EndingNotice::Unreadable), _) => {
                &[b"The tool did run, but its result is unreadable."]
            }
            (Some(EndingNotice::Interrupted), _) => {
                &[b"The call was interrupted, and its outcome is \
                unknown: it may have taken effect."]
            }
            (Some(EndingNotice::Masked | EndingNotice::Shown | EndingNotice::ToolError), _) => {
                &[b"Internal error (reference ", &reference, b"). The call may have taken effect."]
            }
        };
        write_error_result(pieces, out);
    }
}

/// A reference as replies and events show it: 16 hexadecimal digits.
pub fn reference_text(mut reference: u64) -> [u8; 16] {
    [(); 16].map(|()| {
        reference = reference.rotate_left(4);
        match reference as u8 & 15 {
            digit @ ..10 => b'0' + digit,
            digit => b'a' - 10 + digit,
        }
    })
}
