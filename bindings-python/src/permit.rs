//! The right to run a handler once. Each way of ending returns the tool result that replaces the
//! handler's, if one does.

use std::sync::{Mutex, PoisonError};

use argwall::{Ending, ToolError};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::{decode, input};

type Replacement<'py> = PyResult<Option<Bound<'py, PyAny>>>;

/// Takes what may be used only once. The lock is never held across other work.
pub fn take<T>(slot: &Mutex<Option<T>>) -> Option<T> {
    slot.lock().unwrap_or_else(PoisonError::into_inner).take()
}

#[pyclass(frozen, module = "argwall._native")]
pub struct Permit {
    permit: Mutex<Option<argwall::Permit<'static>>>,
    #[pyo3(get)]
    is_unchanged: bool,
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
            is_unchanged: permit.is_unchanged(),
            is_valid: permit.verdict().is_ok(),
            needs_result: permit.needs_result(),
            stores_result: permit.stores_result(),
            may_block: permit.may_block(),
            permit: Mutex::new(Some(permit.into_owned())),
        }
    }

    fn finish<'py>(&self, py: Python<'py>, ending: Ending<'_>) -> Replacement<'py> {
        let permit = take(&self.permit)
            .ok_or_else(|| PyValueError::new_err("this call is already finished"))?;
        let is_slow = self.may_block || matches!(ending, Ending::Result(r) if input::is_large(r));
        let reply = input::detach_if(py, is_slow, || permit.finish(ending));
        reply.map(|reply| decode::text(py, reply.as_bytes())).transpose()
    }
}

#[pymethods]
impl Permit {
    fn result<'py>(&self, py: Python<'py>, json: &[u8]) -> Replacement<'py> {
        self.finish(py, Ending::Result(json))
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

    fn tool_error<'py>(
        &self,
        text: &Bound<'py, PyString>,
        nothing_happened: bool,
        timed_out: bool,
    ) -> Replacement<'py> {
        let error = ToolError { text: &text.to_string_lossy(), nothing_happened, timed_out };
        self.finish(text.py(), Ending::ToolError(error))
    }

    fn rejected<'py>(&self, py: Python<'py>) -> Replacement<'py> {
        self.finish(py, Ending::Rejected)
    }

    fn server_error<'py>(&self, py: Python<'py>, code: i64) -> Replacement<'py> {
        self.finish(py, Ending::ServerError(code))
    }

    fn exception<'py>(&self, trace: &Bound<'py, PyString>) -> Replacement<'py> {
        self.finish(trace.py(), Ending::Exception(&trace.to_string_lossy()))
    }

    fn cancelled<'py>(&self, py: Python<'py>) -> Replacement<'py> {
        self.finish(py, Ending::Cancelled)
    }

    /// Records an unknown outcome without waiting for the store, unless the call is finished.
    fn abandon(&self) {
        drop(take(&self.permit));
    }
}
