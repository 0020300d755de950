//! A call's way to the person who must approve it, and the question that is put.

use argwall::Approval;
use argwall::server::{self, Channel};
use pyo3::prelude::*;
use pyo3::types::PyString;

/// Where a call stands: what it says of an earlier round, or the answer that has just come.
#[pyclass(frozen, module = "argwall._native")]
pub struct Round {
    pub inner: server::Round,
    channel: Channel,
}

#[pyclass(frozen, module = "argwall._native")]
pub struct Question(pub argwall::Question);

impl Round {
    fn with_answer(&self, approval: Approval) -> Self {
        Self { inner: server::Round { approval, ..self.inner.clone() }, channel: self.channel }
    }
}

#[pymethods]
impl Round {
    #[new]
    #[pyo3(signature = (has_function, capabilities, are_per_request, state, responses))]
    fn new(
        has_function: bool,
        capabilities: &[u8],
        are_per_request: bool,
        state: Option<&str>,
        responses: &[u8],
    ) -> Self {
        let channel = Channel::of(has_function, Some(capabilities), are_per_request);
        Self { inner: server::Round::of(channel, state, Some(responses)), channel }
    }

    /// Whether the question is put by answering the call with `input_required`.
    #[getter]
    fn asks_by_result(&self) -> bool {
        self.channel == Channel::InputRequired
    }

    /// The `requestState` for the server, and whether it gets the `inputResponses`; none if it gets
    /// what the client sent.
    #[getter]
    fn forwarded(&self) -> Option<(Option<&str>, bool)> {
        self.inner.forwarded.as_ref().map(|round| (round.state.as_deref(), round.keeps_responses))
    }

    fn answered(&self, question: &Question, is_approved: bool) -> Self {
        self.with_answer(question.0.answer(is_approved))
    }

    /// The next round, and what to log.
    #[pyo3(signature = (question, cause))]
    fn unanswered(
        &self,
        question: &Question,
        cause: Option<&Bound<'_, PyString>>,
    ) -> (Self, String) {
        let (approval, fault) =
            question.0.unanswered(cause.map(|cause| cause.to_string_lossy()).as_deref());
        (self.with_answer(approval), fault)
    }

    fn elicited(&self, question: &Question, result: &[u8]) -> Self {
        self.with_answer(question.0.elicited(Some(result)))
    }
}

#[pymethods]
impl Question {
    #[getter]
    fn json(&self) -> &str {
        self.0.json()
    }

    #[getter]
    fn elicitation(&self) -> String {
        self.0.elicitation()
    }

    #[getter]
    fn input_required(&self) -> String {
        self.0.input_required()
    }
}
