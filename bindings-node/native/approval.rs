//! The questions that a person is asked about a call, and the answers.

use argwall::server::{Channel, Round};
use argwall::{APPROVAL_TIME, Approval, Question};
use napi::bindgen_prelude::{Either, External};
use napi_derive::napi;

/// A question, in each of the forms that it may be put in.
#[napi(object, object_from_js = false)]
pub struct QuestionForms {
    pub handle: External<Question>,
    pub json: String,
    pub elicitation: String,
    pub input_required: String,
    pub wait_ms: u32,
}

impl From<Question> for QuestionForms {
    fn from(question: Question) -> Self {
        Self {
            json: question.json().into(),
            elicitation: question.elicitation(),
            input_required: question.input_required(),
            wait_ms: APPROVAL_TIME.as_millis() as u32,
            handle: External::new(question),
        }
    }
}

/// The answer to the question with `token`.
#[napi(object)]
pub struct ApprovalAnswer {
    pub token: String,
    pub is_given: bool,
}

fn answer_in(approval: Approval) -> Option<ApprovalAnswer> {
    match approval {
        Approval::Given(token) => Some(ApprovalAnswer { token, is_given: true }),
        Approval::Withheld(token) => Some(ApprovalAnswer { token, is_given: false }),
        Approval::NobodyToAsk | Approval::MayAsk => None,
    }
}

pub fn approval_of(answer: Option<ApprovalAnswer>, may_ask: bool) -> Approval {
    match answer {
        Some(ApprovalAnswer { token, is_given: true }) => Approval::Given(token),
        Some(ApprovalAnswer { token, is_given: false }) => Approval::Withheld(token),
        None if may_ask => Approval::MayAsk,
        None => Approval::NobodyToAsk,
    }
}

/// From what the application's function said, or from the JSON of the client's result.
#[napi]
fn answer_question(
    question: &External<Question>,
    said: Either<bool, String>,
) -> Option<ApprovalAnswer> {
    answer_in(match said {
        Either::A(is_approved) => question.answer(is_approved),
        Either::B(result) => question.elicited(Some(result.as_bytes())),
    })
}

/// The answer where asking has failed for `cause`, or none came in time, and what to log.
#[napi]
fn leave_unanswered(
    question: &External<Question>,
    cause: Option<String>,
) -> (Option<ApprovalAnswer>, String) {
    let (approval, fault) = question.unanswered(cause.as_deref());
    (answer_in(approval), fault)
}

/// What a request says of who can be asked.
#[napi(object, object_to_js = false)]
pub struct ApprovalReach {
    pub has_function: bool,
    /// The JSON of the client's capabilities.
    pub capabilities: Option<String>,
    pub are_per_request: bool,
}

impl ApprovalReach {
    fn channel(&self) -> Channel {
        Channel::of(
            self.has_function,
            self.capabilities.as_deref().map(str::as_bytes),
            self.are_per_request,
        )
    }
}

#[napi]
fn channel_of(reach: ApprovalReach) -> &'static str {
    match reach.channel() {
        Channel::None => "none",
        Channel::Function => "function",
        Channel::Request => "request",
        Channel::InputRequired => "inputRequired",
    }
}

/// [`Round`].
#[napi(object, object_from_js = false)]
pub struct EarlierRound {
    pub may_ask: bool,
    pub answer: Option<ApprovalAnswer>,
    pub is_continuation: bool,
    pub forwarded: Option<ForwardedRound>,
}

#[napi(object, object_from_js = false)]
pub struct ForwardedRound {
    pub state: Option<String>,
    pub keeps_responses: bool,
}

/// From a call's `requestState`, and the JSON of its `inputResponses`.
#[napi(catch_unwind)]
fn read_round(
    reach: ApprovalReach,
    state: Option<String>,
    responses: Option<String>,
) -> EarlierRound {
    let round =
        Round::of(reach.channel(), state.as_deref(), responses.as_deref().map(str::as_bytes));
    EarlierRound {
        may_ask: round.approval != Approval::NobodyToAsk,
        answer: answer_in(round.approval),
        is_continuation: round.is_continuation,
        forwarded: round
            .forwarded
            .map(|own| ForwardedRound { state: own.state, keeps_responses: own.keeps_responses }),
    }
}
