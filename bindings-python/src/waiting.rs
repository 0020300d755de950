//! A check or an admission that has stopped for records, which Python fetches in its own time.

use std::sync::Mutex;

use argwall::{Document, Pending};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::permit::take;
use crate::verdict::Verdict;
use crate::{decode, events, input};

pub enum Paused {
    Check(Pending<'static>),
    Admission { waiting: argwall::Waiting<'static>, may_block: bool },
}

#[pyclass(frozen, module = "argwall._native")]
pub struct Waiting {
    paused: Mutex<Option<Paused>>,
    /// Each lookup's name, and the JSON of the value to look up, if there is one.
    wanted: Vec<(String, Option<Vec<u8>>)>,
    #[pyo3(get)]
    may_block: bool,
}

impl Waiting {
    pub fn new(paused: Paused) -> Self {
        let copy = |(name, value): (&str, Option<argwall::Value<'_>>)| {
            let text = value.map(|value| {
                let mut text = Vec::new();
                argwall_core::json::write::value(value, &mut |piece: &[u8]| text.extend(piece));
                text
            });
            (name.to_owned(), text)
        };
        let (wanted, may_block) = match &paused {
            Paused::Check(pending) => (pending.lookups().map(copy).collect(), false),
            Paused::Admission { waiting, may_block } => {
                (waiting.lookups().map(copy).collect(), *may_block)
            }
        };
        Self { paused: Mutex::new(Some(paused)), wanted, may_block }
    }

    fn take(&self) -> PyResult<Paused> {
        take(&self.paused).ok_or_else(|| PyValueError::new_err("this call is already decided"))
    }
}

#[pymethods]
impl Waiting {
    /// The value to give each lookup, by name.
    fn wanted<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let wanted = PyDict::new(py);
        for (name, text) in &self.wanted {
            if let Some(text) = text {
                wanted.set_item(name, decode::text(py, text)?)?;
            }
        }
        Ok(wanted)
    }

    /// Goes on with what the lookups returned, and the JSON of each record that is not None.
    fn resume(&self, records: Bound<'_, PyDict>, texts: &Bound<'_, PyDict>) -> PyResult<Verdict> {
        let py = records.py();
        let mut documents: Vec<Option<Document>> = Vec::new();
        for (name, _) in &self.wanted {
            let text = texts.get_item(name)?;
            documents.push(text.map(|text| decode::parse(&input::text(&text)?)).transpose()?);
            if !records.contains(name)? {
                records.set_item(name, py.None())?;
            }
        }
        let documents = documents.iter().map(Option::as_ref);
        let mut verdict = match self.take()? {
            Paused::Check(pending) => Verdict::of_check(py, &pending.resume(documents), None),
            Paused::Admission { waiting, may_block } => {
                let admission = input::detach_if(py, may_block, || waiting.resume(documents));
                Verdict::of_admission(py, admission, None)?
            }
        };
        verdict.details().records = Some(records.unbind());
        Ok(verdict)
    }

    /// Gives up, because a lookup failed. `trace` is only logged.
    fn fail(&self, trace: &Bound<'_, PyString>) -> PyResult<Verdict> {
        Ok(match self.take()? {
            Paused::Check(pending) => {
                events::module(trace.py())?.call_method1("log_fault", (trace,))?;
                Verdict::of_check(trace.py(), &pending.fail(), None)
            }
            Paused::Admission { waiting, .. } => {
                Verdict::of_admission(trace.py(), waiting.fail(trace.to_string_lossy()), None)?
            }
        })
    }
}
