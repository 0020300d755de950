//! How a [`Question`] reaches a person, and how the answer comes back.
//!
//! Before 2026-07-28 the server sends the client a request, and waits. From then on it answers the call
//! with `input_required`, and the client calls again with the answer and the `requestState`. argwall's
//! state wraps any of the server's own, so that an approved call can go on to ask its own questions.

use argwall_compiler::document::quote;

use crate::raw_json::{into_text, member, members, string, unless_null, with_members};
use crate::{Approval, Permit, Question};

/// The key of argwall's own entry in `inputRequests` and `inputResponses`.
const INPUT_KEY: &str = "argwall_approval";
/// A `requestState` starts with one of these, and a token. The second is followed by the server's own.
const ASKED: &str = "argwall-asked.";
const APPROVED: &str = "argwall-approved.";

/// How the person behind a request can be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// Not at all.
    None,
    /// Through the application's function or command, which gets [`Question::json`].
    Function,
    /// By the request `elicitation/create`, with [`Question::elicitation`] as its `params`.
    Request,
    /// By answering the call with [`Question::input_required`].
    InputRequired,
}

impl Channel {
    /// `capabilities` is the JSON of the client's. They come with each request from 2026-07-28, and
    /// before that from the handshake. The application's function is asked in preference to the client.
    pub fn of(has_function: bool, capabilities: Option<&[u8]>, are_per_request: bool) -> Self {
        let modes = unless_null(capabilities.and_then(|all| member(all, "elicitation")));
        // A client that names no mode has forms.
        let has_forms = modes.is_some_and(|modes| {
            let [form, url] = members(modes, ["form", "url"]).map(unless_null);
            form.is_some() || url.is_none()
        });
        match (has_function, has_forms, are_per_request) {
            (true, ..) => Self::Function,
            (false, false, _) => Self::None,
            (false, true, false) => Self::Request,
            (false, true, true) => Self::InputRequired,
        }
    }
}

/// What a `tools/call` says of an earlier round of the same call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Round {
    /// What to start the call with.
    pub approval: Approval,
    /// What [`Call::continuation`](crate::Call::continuation) is.
    pub is_continuation: bool,
    /// What the server is to be given, if it is not what the client sent.
    pub forwarded: Option<ForwardedRound>,
}

/// A call's `requestState` and `inputResponses`, without argwall's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForwardedRound {
    /// The server's own state, if it gave any.
    pub state: Option<String>,
    /// If not, the call has no `inputResponses`.
    pub keeps_responses: bool,
}

impl Round {
    /// From the call's `requestState`, and the JSON of its `inputResponses`.
    pub fn of(channel: Channel, state: Option<&str>, responses: Option<&[u8]>) -> Self {
        let (own, responses) = (state.unwrap_or_default(), unless_null(responses));
        if let Some(token) = own.strip_prefix(ASKED) {
            // A client must not answer in the place of the application's function.
            let answer = responses
                .and_then(|all| member(all, INPUT_KEY))
                .filter(|_| channel != Channel::Function);
            let answered = if answer.is_some_and(is_acceptance) {
                Approval::Given
            } else {
                Approval::Withheld
            };
            let forwarded = Some(ForwardedRound { state: None, keeps_responses: false });
            return Self { approval: answered(token.into()), is_continuation: false, forwarded };
        }
        if let Some(rest) = own.strip_prefix(APPROVED) {
            let (token, state) = rest
                .split_once('.')
                .map_or((rest, None), |(token, state)| (token, Some(state.into())));
            let forwarded = Some(ForwardedRound { state, keeps_responses: true });
            return Self {
                approval: Approval::Given(token.into()),
                is_continuation: true,
                forwarded,
            };
        }
        let approval =
            if channel == Channel::None { Approval::NobodyToAsk } else { Approval::MayAsk };
        Self { approval, is_continuation: state.is_some() || responses.is_some(), forwarded: None }
    }
}

fn is_acceptance(result: &[u8]) -> bool {
    member(result, "action").and_then(string).as_deref() == Some("accept")
}

impl Question {
    /// The `params` of an `elicitation/create`: a form with no fields, to accept or decline.
    pub fn elicitation(&self) -> String {
        format!(
            r#"{{"message":{},"requestedSchema":{{"type":"object","properties":{{}}}}}}"#,
            quote(self.message())
        )
    }

    /// [`answer`](Self::answer), from the JSON of the client's result; `None` if there was none in time.
    pub fn elicited(&self, result: Option<&[u8]>) -> Approval {
        self.answer(result.is_some_and(is_acceptance))
    }

    /// The answer where asking has failed for `cause`, or none came in time: a no. Also gives what to log.
    pub fn unanswered(&self, cause: Option<&str>) -> (Approval, String) {
        let cause = cause.unwrap_or("no answer came in time");
        (self.answer(false), format!("a call could not be put to a person: {cause}"))
    }

    /// The result that asks the client, in 2026-07-28.
    pub fn input_required(&self) -> String {
        let params =
            into_text(with_members(self.elicitation().as_bytes(), &[("mode", Some(br#""form""#))]));
        let request = format!(r#"{{"method":"elicitation/create","params":{params}}}"#);
        format!(
            r#"{{"resultType":"input_required","inputRequests":{{"{INPUT_KEY}":{request}}},"requestState":"{ASKED}{}"}}"#,
            self.token
        )
    }
}

impl Permit<'_> {
    /// For a call that [was approved](Self::was_approved) and whose handler answers `input_required`: the
    /// `requestState` to send in place of the handler's own, so that the person is not asked again. It
    /// may block as [`finish`](Self::finish) does.
    pub fn approved_state(&self, state: Option<&str>) -> Option<String> {
        let token = self.renew_approval()?;
        Some(state.map_or_else(
            || format!("{APPROVED}{token}"),
            |state| format!("{APPROVED}{token}.{state}"),
        ))
    }

    /// The JSON `result` with its [`approved_state`](Self::approved_state), if it needs one.
    pub fn with_approved_state(&self, result: &[u8]) -> Option<String> {
        let [kind, state] =
            self.was_approved().then(|| members(result, ["resultType", "requestState"]))?;
        string(kind?).filter(|kind| kind == "input_required")?;
        let state = quote(&self.approved_state(state.and_then(string).as_deref())?);
        Some(into_text(with_members(result, &[("requestState", Some(state.as_bytes()))])))
    }
}
