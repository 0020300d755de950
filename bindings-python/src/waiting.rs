//! A check or an admission that has stopped for records, which Python fetches in its own time.

use std::sync::Mutex;

use argwall::server::{failed_lookup_event, record_of_result as read_record};
use argwall::{Document, Entry, Level, LookupRequest, Pending, Step};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyString};

use crate::permit::{Permit, admission_object, take};
use crate::verdict::Verdict;
use crate::{decode, events, input};

type Object<'py> = Bound<'py, PyAny>;

pub enum Paused {
    /// `Guard.check`, which ends in a `Verdict`.
    Check(Pending<'static>),
    /// `Guard.admit`, which does too.
    Admission(argwall::Waiting<'static>),
    /// A protected server's call, which ends in a `Permit` or a `Reply`.
    Served(argwall::Waiting<'static>),
    /// The check of its converted values, which ends as [`Permit::conclude_converted`] does.
    Converted(Pending<'static>, Py<Permit>),
}

#[pyclass(frozen, module = "argwall._native")]
pub struct Waiting {
    paused: Mutex<Option<Paused>>,
    #[pyo3(get)]
    requests: Vec<RecordRequest>,
    #[pyo3(get)]
    may_block: bool,
}

#[derive(IntoPyObjectRef)]
struct RecordRequest {
    name: String,
    key: Py<PyAny>,
    is_item: bool,
    /// The name and arguments of the tool that answers it, and what the policy does with the record.
    tool: Option<(String, Py<PyAny>, u8)>,
}

impl RecordRequest {
    fn new(py: Python<'_>, request: LookupRequest<'_>) -> PyResult<Self> {
        let LookupRequest { name, key, is_item, tool, .. } = request;
        let call = |tool: argwall::ToolRequest<'_>| {
            let arguments = decode::text(py, tool.arguments.as_bytes())?.unbind();
            PyResult::Ok((tool.name.into(), arguments, tool.record_use as u8))
        };
        let (key, tool) = (decode::value(py, key)?.unbind(), tool.map(call).transpose()?);
        Ok(Self { name: name.into(), key, is_item, tool })
    }
}

/// Applies the policy to `json`, the values that a tool's model has made of the arguments.
#[pyfunction]
pub fn check_converted<'py>(
    permit: &Bound<'py, Permit>,
    json: &[u8],
    exact: Option<&[u8]>,
    may_block: bool,
) -> PyResult<Object<'py>> {
    let (py, held) = (permit.py(), permit.get());
    match input::detach_if(py, may_block, || {
        held.with(|permit| permit.check_converted(json, exact))
    })? {
        Step::Done(verdict) => held.conclude_converted(py, verdict),
        Step::Lookups(pending) => {
            Waiting::object(py, Paused::Converted(pending, permit.clone().unbind()), may_block)
        }
    }
}

/// The record in the JSON of the result of a tool that answers a lookup.
#[pyfunction]
pub fn record_of_result<'py>(
    py: Python<'py>,
    result: &[u8],
    record_use: u8,
) -> PyResult<Option<Object<'py>>> {
    let record = read_record(result, record_use.into()).map_err(PyValueError::new_err)?;
    record.map(|record| decode::value(py, record.root())).transpose()
}

impl Waiting {
    pub fn object(py: Python<'_>, paused: Paused, may_block: bool) -> PyResult<Object<'_>> {
        let request = |request| RecordRequest::new(py, request);
        let requests: PyResult<_> = match &paused {
            Paused::Check(pending) | Paused::Converted(pending, _) => {
                pending.requests().map(request).collect()
            }
            Paused::Admission(waiting) | Paused::Served(waiting) => {
                waiting.requests().map(request).collect()
            }
        };
        let paused = Mutex::new(Some(paused));
        Self { paused, requests: requests?, may_block }.into_bound_py_any(py)
    }

    fn take(&self) -> PyResult<Paused> {
        take(&self.paused).ok_or_else(|| PyValueError::new_err("this call is already decided"))
    }
}

#[pymethods]
impl Waiting {
    /// Goes on with the JSON of the record for each request. `records` is for the handler.
    fn answer<'py>(
        &self,
        texts: Vec<Option<PyBackedBytes>>,
        records: Bound<'py, PyDict>,
    ) -> PyResult<Object<'py>> {
        let (py, may_block) = (records.py(), self.may_block);
        let parse = |text: &Option<PyBackedBytes>| text.as_deref().map(decode::parse).transpose();
        let documents = texts.iter().map(parse).collect::<PyResult<Vec<Option<Document>>>>()?;
        let documents = documents.iter().map(Option::as_ref);
        let with_records = |mut verdict: Verdict| {
            verdict.details().records = Some(records.clone().unbind());
            verdict.into_bound_py_any(py)
        };
        let paused = match self.take()? {
            Paused::Check(pending) => match pending.answer(documents) {
                Step::Done(verdict) => return with_records(Verdict::of_check(py, &verdict, None)),
                Step::Lookups(pending) => Paused::Check(pending),
            },
            Paused::Converted(pending, permit) => match pending.answer(documents) {
                Step::Done(verdict) => return permit.get().conclude_converted(py, verdict),
                Step::Lookups(pending) => Paused::Converted(pending, permit),
            },
            Paused::Admission(waiting) => {
                match input::detach_if(py, may_block, || waiting.answer(documents)) {
                    Entry::Done(done) => return with_records(Verdict::of_admission(py, done)?),
                    Entry::Lookups(waiting) => Paused::Admission(waiting),
                }
            }
            Paused::Served(waiting) => {
                match input::detach_if(py, may_block, || waiting.answer(documents)) {
                    Entry::Done(done) => return admission_object(py, done),
                    Entry::Lookups(waiting) => Paused::Served(waiting),
                }
            }
        };
        Self::object(py, paused, may_block)
    }

    /// Gives up, because a lookup failed. `trace` is only logged.
    fn fail<'py>(&self, trace: &Bound<'py, PyString>) -> PyResult<Object<'py>> {
        let (py, text) = (trace.py(), trace.to_string_lossy());
        match self.take()? {
            Paused::Check(pending) => {
                events::log(py, Level::Error, failed_lookup_event(&text))?;
                Verdict::of_check(py, &pending.fail(), None).into_bound_py_any(py)
            }
            Paused::Admission(waiting) => {
                Verdict::of_admission(py, waiting.fail(text))?.into_bound_py_any(py)
            }
            Paused::Served(waiting) => admission_object(py, waiting.fail(text)),
            Paused::Converted(pending, permit) => {
                permit.get().go_on(py, |permit| permit.fail_converted(pending, &text))
            }
        }
    }
}
