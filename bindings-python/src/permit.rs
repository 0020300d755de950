//! The right to run a handler once. Each way of ending returns the tool result that replaces the
//! handler's, if one does.

use std::sync::{Mutex, PoisonError};

use argwall::server::refusal;
use argwall::{Admission, Ending};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::approval::Question;
use crate::left_out::LeftOut;
use crate::records::UnfetchedRecords;
use crate::thrown::Thrown;
use crate::{decode, input};

type Object<'py> = Bound<'py, PyAny>;
type Concluded = Result<(argwall::Permit<'static>, Option<Vec<u8>>), argwall::Reply<'static>>;
type Replacement<'py> = PyResult<Option<Object<'py>>>;

/// What is sent in a handler's place, before `Server.answer` has given it a form.
#[pyclass(frozen, module = "argwall._native")]
pub struct Reply(pub argwall::Reply<'static>);

#[pymethods]
impl Reply {
    #[getter]
    fn message(&self) -> &str {
        self.0.message()
    }

    /// What to ask a person, if that is all that stands in the call's way.
    #[getter]
    fn question(&self) -> Option<Question> {
        self.0.question().cloned().map(Question)
    }
}

/// A `Permit` or a `Reply`.
pub fn admission_object<'py>(py: Python<'py>, admission: Admission<'_>) -> PyResult<Object<'py>> {
    abridged_admission(py, admission, LeftOut::default())
}

/// [`admission_object`], for a call whose text was written without `left_out`.
pub fn abridged_admission<'py>(
    py: Python<'py>,
    admission: Admission<'_>,
    left_out: LeftOut,
) -> PyResult<Object<'py>> {
    match admission {
        Ok(permit) => Permit { left_out, ..Permit::new(permit) }.into_bound_py_any(py),
        Err(reply) => Reply(reply.into_owned()).into_bound_py_any(py),
    }
}

/// The tool result that has `isError` and this text.
#[pyfunction]
pub fn error_result<'py>(text: &Bound<'py, PyString>) -> PyResult<Object<'py>> {
    decode::text(text.py(), refusal::error_result(&text.to_string_lossy()).as_bytes())
}

/// Takes what may be used only once. The lock is never held across other work.
pub fn take<T>(slot: &Mutex<Option<T>>) -> Option<T> {
    slot.lock().unwrap_or_else(PoisonError::into_inner).take()
}

fn already_finished() -> PyErr {
    PyValueError::new_err("this call is already finished")
}

#[pyclass(frozen, module = "argwall._native")]
pub struct Permit {
    permit: Mutex<Option<argwall::Permit<'static>>>,
    left_out: LeftOut,
    #[pyo3(get)]
    is_observed: bool,
    #[pyo3(get)]
    runs_once: bool,
    /// Whether the policy must see what the tool's model makes of the arguments.
    #[pyo3(get)]
    reads_arguments: bool,
    /// False for a call that audit mode lets through.
    #[pyo3(get)]
    is_valid: bool,
    #[pyo3(get)]
    needs_result: bool,
    #[pyo3(get)]
    stores_result: bool,
    #[pyo3(get)]
    may_block: bool,
}

impl Permit {
    pub fn new(permit: argwall::Permit<'_>) -> Self {
        Self {
            left_out: LeftOut::default(),
            is_observed: permit.is_observed(),
            runs_once: permit.runs_once(),
            reads_arguments: permit.reads_arguments(),
            is_valid: permit.verdict().is_ok(),
            needs_result: permit.needs_result(),
            stores_result: permit.stores_result(),
            may_block: permit.may_block(),
            permit: Mutex::new(Some(permit.into_owned())),
        }
    }

    /// Lends the permit. `read` must run no Python code, which could come back for the lock.
    pub fn with<T>(&self, read: impl FnOnce(&mut argwall::Permit<'static>) -> T) -> PyResult<T> {
        let mut permit = self.permit.lock().unwrap_or_else(PoisonError::into_inner);
        permit.as_mut().map(read).ok_or_else(already_finished)
    }

    /// Ends the check of the converted values: with a `Reply`, with their JSON if the policy has changed
    /// them, or with None.
    pub fn conclude_converted<'py>(
        &self,
        py: Python<'py>,
        verdict: argwall::Verdict<'static>,
    ) -> PyResult<Object<'py>> {
        self.go_on(py, |permit| permit.conclude_converted(verdict))
    }

    /// Lends the permit to `conclude`, which gives it back unless the call is refused.
    pub fn go_on<'py>(
        &self,
        py: Python<'py>,
        conclude: impl FnOnce(argwall::Permit<'static>) -> Concluded + Send,
    ) -> PyResult<Object<'py>> {
        let permit = take(&self.permit).ok_or_else(already_finished)?;
        match input::detach_if(py, self.may_block, || conclude(permit)) {
            Ok((permit, changed)) => {
                *self.permit.lock().unwrap_or_else(PoisonError::into_inner) = Some(permit);
                changed.into_bound_py_any(py)
            }
            Err(reply) => Reply(reply).into_bound_py_any(py),
        }
    }

    fn finish<'py>(&self, py: Python<'py>, ending: Ending<'_>) -> Replacement<'py> {
        let permit = take(&self.permit).ok_or_else(already_finished)?;
        let is_slow = self.may_block || matches!(ending, Ending::Result(r) if input::is_large(r));
        let reply = input::detach_if(py, is_slow, || permit.finish(ending));
        reply.map(|reply| decode::text(py, reply.as_bytes())).transpose()
    }
}

#[pymethods]
impl Permit {
    /// What to give the handler, unless that is what was sent.
    #[getter]
    fn changed_arguments<'py>(&self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let text =
            self.with(|permit| (!permit.is_unchanged()).then(|| permit.arguments().to_vec()));
        text?.map(|text| self.left_out.restore(decode::text(py, &text)?)).transpose()
    }

    fn note_answered(&self) -> PyResult<()> {
        self.with(|permit| permit.note_answered())
    }

    /// Adds what the lookups that have fetched nothing stand for.
    fn complete_records(&self, found: &Bound<'_, PyDict>) -> PyResult<()> {
        let unfetched = self.with(|permit| UnfetchedRecords::of(permit.verdict()))?;
        unfetched.unwrap_or_default().complete(found)
    }

    fn result<'py>(&self, py: Python<'py>, json: &[u8]) -> Replacement<'py> {
        self.finish(py, Ending::Result(json))
    }

    /// `result`, for one that asks the client for input. An approval is carried into the next round.
    fn input_required<'py>(&self, py: Python<'py>, json: &[u8]) -> Replacement<'py> {
        let carried = input::detach_if(py, self.may_block, || {
            self.with(|permit| permit.with_approved_state(json))
        })?;
        let carried = carried.map(|result| decode::text(py, result.as_bytes())).transpose()?;
        Ok(self.finish(py, Ending::Result(json))?.or(carried))
    }

    #[pyo3(signature = (is_error, result_type))]
    fn unread<'py>(
        &self,
        py: Python<'py>,
        is_error: bool,
        result_type: Option<&str>,
    ) -> Replacement<'py> {
        self.finish(py, Ending::Unread { is_error, result_type })
    }

    fn fail<'py>(
        &self,
        py: Python<'py>,
        thrown: &Thrown,
        arguments: &Object<'py>,
    ) -> Replacement<'py> {
        let arguments =
            input::whole(arguments).map(|json| json.text().to_vec()).unwrap_or_default();
        let permit = take(&self.permit).ok_or_else(already_finished)?;
        let reply =
            input::detach_if(py, self.may_block, || permit.fail(thrown.borrowed(), &arguments));
        reply.map(|reply| decode::text(py, reply.as_bytes())).transpose()
    }

    fn rejected<'py>(&self, py: Python<'py>) -> Replacement<'py> {
        self.finish(py, Ending::Rejected)
    }

    /// Records an unknown outcome without waiting for the store, unless the call is finished.
    fn abandon(&self) {
        drop(take(&self.permit));
    }
}
