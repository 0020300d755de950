//! The answer to a call, as Python sees it. It holds no workspace, so verdicts can be kept cheaply.

use std::sync::OnceLock;

use argwall::{Admission, Kind, Problem, Reply};
use argwall_core::Buffer;
use argwall_core::admit::write_error_result;
use argwall_core::message::MESSAGE_BYTES;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};

use crate::copied::CopiedValue;
use crate::decode;
use crate::input::{self, Arguments};
use crate::left_out::LeftOut;
use crate::permit::Permit;
use crate::records::UnfetchedRecords;

/// Whether a call may go to its handler: with which arguments, or else with which reply.
#[pyclass(frozen, module = "argwall")]
pub struct Verdict {
    /// The checked arguments, if the call may go on.
    checked: Option<Checked>,
    arguments: OnceLock<Py<PyAny>>,
    /// Absent for the commonest verdict, a plain acceptance.
    details: Option<Box<Details>>,
}

enum Checked {
    Text(Py<PyBytes>),
    Copy(CopiedValue),
}

#[derive(Default)]
pub struct Details {
    pub kind: Option<Kind>,
    pub message: String,
    pub error_code: Option<i32>,
    pub records: Option<Py<PyDict>>,
    /// Each with the name of its rule, if it has one.
    problems: Vec<(ProblemDict, Option<String>)>,
    retry_after: Option<f64>,
    replay: Option<String>,
    permit: Option<Py<Permit>>,
    /// What the checked text is written without.
    left_out: LeftOut,
    unfetched: UnfetchedRecords,
}

#[derive(IntoPyObjectRef)]
struct ProblemDict {
    path: String,
    code: &'static str,
    message: String,
    count: u32,
}

impl ProblemDict {
    fn new(problem: &Problem<'_>, room: &mut [u8; MESSAGE_BYTES]) -> Self {
        Self {
            path: Buffer::render(room, |out| problem.write_pointer(out)).into(),
            code: problem.code().name(),
            message: Buffer::render(room, |out| problem.write_message(out)).into(),
            count: problem.count(),
        }
    }
}

impl Verdict {
    #[inline(always)]
    pub fn of_check(
        py: Python<'_>,
        verdict: &argwall::Verdict<'_>,
        sent: Option<&Arguments<'_, '_>>,
    ) -> Self {
        if let Some(kind) = verdict.kind() {
            return Self::of_refusal(verdict, kind);
        }
        let text = match sent.and_then(Arguments::bytes).filter(|_| verdict.is_unchanged()) {
            Some(bytes) => bytes.clone(),
            None => PyBytes::new(py, &verdict.arguments().unwrap_or_default()),
        };
        Self::accepted(Checked::Text(text.unbind()))
            .with_left_out(sent.and_then(Arguments::left_out))
            .with_unfetched(UnfetchedRecords::of(verdict))
    }

    #[inline(always)]
    pub fn with_left_out(mut self, left_out: Option<LeftOut>) -> Self {
        if let Some(left_out) = left_out {
            self.details().left_out = left_out;
        }
        self
    }

    #[inline(always)]
    fn with_unfetched(mut self, unfetched: Option<UnfetchedRecords>) -> Self {
        if let Some(unfetched) = unfetched {
            self.details().unfetched = unfetched;
        }
        self
    }

    /// For a call that was admitted as the tree of `copy`.
    pub fn with_copy(self, copy: CopiedValue) -> Self {
        Self { checked: self.checked.map(|_| Checked::Copy(copy)), ..self }
    }

    fn left_out(&self) -> Option<&LeftOut> {
        self.details.as_ref().map(|details| &details.left_out).filter(|texts| !texts.0.is_empty())
    }

    /// For arguments that were accepted as they are.
    #[inline(always)]
    pub fn of_copy(copy: CopiedValue) -> Self {
        Self::accepted(Checked::Copy(copy))
    }

    #[inline(always)]
    fn accepted(checked: Checked) -> Self {
        Self { checked: Some(checked), arguments: OnceLock::new(), details: None }
    }

    fn of_refusal(verdict: &argwall::Verdict<'_>, kind: Kind) -> Self {
        let message = verdict.message().into();
        let details = Details { kind: Some(kind), message, ..Details::default() };
        let (mut refusal, mut room) = (Self::with(None, details), [0; _]);
        let convert = |problem: Problem<'_>| {
            (ProblemDict::new(&problem, &mut room), problem.rule_name().map(String::from))
        };
        refusal.details().problems = verdict.problems().map(convert).collect();
        refusal
    }

    pub fn of_admission(py: Python<'_>, admission: Admission<'_>) -> PyResult<Self> {
        let permit = match admission {
            Ok(permit) => permit,
            Err(reply) => return Ok(Self::of_reply(&reply)),
        };
        let text = PyBytes::new(py, &permit.arguments()).unbind();
        let unfetched = UnfetchedRecords::of(permit.verdict());
        let permit = Some(Py::new(py, Permit::new(permit))?);
        Ok(Self::with(Some(text), Details { permit, ..Details::default() })
            .with_unfetched(unfetched))
    }

    fn of_reply(reply: &Reply<'_>) -> Self {
        let Some((verdict, kind)) = reply.verdict().zip(reply.kind()) else {
            return Self::with(
                None,
                Details { replay: Some(reply.json().into()), ..<_>::default() },
            );
        };
        let mut refusal = Self::of_refusal(verdict, kind);
        refusal.details().error_code = reply.error_code();
        refusal.details().retry_after = reply.retry_after().map(|wait| wait.as_secs_f64());
        refusal
    }

    fn with(text: Option<Py<PyBytes>>, details: Details) -> Self {
        let checked = text.map(Checked::Text);
        Self { checked, arguments: OnceLock::new(), details: Some(Box::new(details)) }
    }

    pub fn details(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }
}

#[pymethods]
impl Verdict {
    /// Whether the handler may run. A verdict is true exactly when this is.
    #[getter]
    fn ok(&self) -> bool {
        self.checked.is_some()
    }

    /// Why the call is refused, such as "invalid"; None if it is accepted or replayed.
    #[getter]
    fn kind(&self) -> Option<&'static str> {
        self.details.as_ref()?.kind.map(Kind::name)
    }

    /// The text for the model; empty unless the call is refused.
    #[getter]
    fn message(&self) -> &str {
        self.details.as_ref().map_or("", |details| &details.message)
    }

    /// The distinct faults: dicts of `path` (a JSON Pointer), `code`, `message`, `count` and,
    /// for that of a rule, `rule`.
    #[getter]
    fn problems<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let convert = |(problem, rule): &(ProblemDict, Option<String>)| {
            let dict = problem.into_pyobject(py)?;
            rule.iter().try_for_each(|rule| dict.set_item("rule", rule))?;
            Ok(dict)
        };
        self.details.iter().flat_map(|details| &details.problems).map(convert).collect()
    }

    /// What to give the handler, or None if it may not run. Always use this, not what was sent:
    /// repairs and path guards may have changed it.
    #[getter]
    fn arguments(&self, py: Python<'_>) -> PyResult<Option<&Py<PyAny>>> {
        let (None, Some(checked)) = (self.arguments.get(), &self.checked) else {
            return Ok(self.arguments.get());
        };
        let arguments = match checked {
            Checked::Text(text) => {
                let arguments = decode::text(py, text.as_bytes(py))?;
                self.left_out().into_iter().try_fold(arguments, |all, texts| texts.restore(all))?
            }
            Checked::Copy(copy) => copy.to_python(py)?,
        };
        // They are made before the lock is taken, so the GIL need not be let go.
        Ok(Some(self.arguments.get_or_init(|| arguments.unbind())))
    }

    /// `arguments` as JSON text, in which every number is exact.
    #[getter]
    fn arguments_json<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let write = |checked: &Checked| match checked {
            Checked::Text(text) => match self.left_out() {
                Some(texts) => Ok(PyBytes::new(py, &texts.restore_json(py, text.as_bytes(py))?)),
                None => Ok(text.bind(py).clone()),
            },
            Checked::Copy(copy) => input::dumps(&copy.to_python(py)?),
        };
        self.checked.as_ref().map(write).transpose()
    }

    /// What each lookup returned, by name; empty unless the handler may run.
    #[getter]
    fn records<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let Some(details) = self.details.as_ref().filter(|_| self.ok()) else {
            return Ok(PyDict::new(py));
        };
        let records = details
            .records
            .as_ref()
            .map_or_else(|| PyDict::new(py), |found| found.bind(py).clone());
        details.unfetched.complete(&records).map(|()| records)
    }

    /// The MCP tool result to send if the handler may not run: the refusal, or the replayed result.
    #[getter]
    fn result<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(details) = self.details.as_ref().filter(|_| !self.ok()) else { return Ok(None) };
        let mut json = Vec::new();
        match &details.replay {
            Some(replay) => json.extend(replay.bytes()),
            None => write_error_result(&[details.message.as_bytes()], &mut |piece: &[u8]| {
                json.extend_from_slice(piece)
            }),
        }
        decode::text(py, &json).map(Some)
    }

    /// Whether `result` is the stored result of an earlier call.
    #[getter]
    fn replayed(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.replay.is_some())
    }

    /// From `admit`: the JSON-RPC error code, if `message` is to be sent as an error.
    #[getter]
    fn error_code(&self) -> Option<i32> {
        self.details.as_ref()?.error_code
    }

    /// For "rate_limited", the seconds until the call fits.
    #[getter]
    fn retry_after(&self) -> Option<f64> {
        self.details.as_ref()?.retry_after
    }

    #[getter]
    fn _permit(&self) -> Option<&Py<Permit>> {
        self.details.as_ref()?.permit.as_ref()
    }

    fn __bool__(&self) -> bool {
        self.ok()
    }

    /// Arguments are left out, since they may hold secrets.
    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(match self.kind() {
            Some(kind) => {
                format!("<Verdict {kind}: {}>", PyString::new(py, self.message()).repr()?)
            }
            None => format!("<Verdict {}>", if self.ok() { "ok" } else { "replayed" }),
        })
    }
}
