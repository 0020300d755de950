//! The answer to a call, as Python sees it. It holds no workspace, so verdicts can be kept cheaply.

use argwall::{Admission, Kind, Problem, Reply};
use argwall_core::Buffer;
use argwall_core::admit::write_error_result;
use argwall_core::message::MESSAGE_BYTES;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyString};

use crate::decode;
use crate::input::Arguments;
use crate::permit::Permit;

/// Whether a call may go to its handler: with which arguments, or else with which reply.
#[pyclass(frozen, module = "argwall")]
pub struct Verdict {
    /// The checked arguments, if the call may go on.
    text: Option<Py<PyBytes>>,
    arguments: PyOnceLock<Py<PyAny>>,
    /// Absent for the commonest verdict, a plain acceptance.
    details: Option<Box<Details>>,
}

#[derive(Default)]
pub struct Details {
    pub kind: Option<Kind>,
    pub message: String,
    pub error_code: Option<i32>,
    pub records: Option<Py<PyDict>>,
    problems: Vec<Fault>,
    retry_after: Option<f64>,
    replay: Option<String>,
    permit: Option<Py<Permit>>,
}

#[derive(IntoPyObjectRef)]
struct Fault {
    path: String,
    code: &'static str,
    message: String,
    count: u32,
}

impl Fault {
    fn new(problem: &Problem<'_>, room: &mut [u8; MESSAGE_BYTES]) -> Self {
        Self {
            path: Buffer::render(room, |out| problem.write_pointer(out)).into(),
            code: problem.code().name(),
            message: Buffer::render(room, |out| problem.write_message(out)).into(),
            count: problem.count(),
        }
    }
}

/// A refusal's message, followed by the Python value that caused it.
pub fn with_fault(message: &str, kind: Kind, fault: Option<&str>) -> String {
    match fault.filter(|_| matches!(kind, Kind::Malformed | Kind::Limit)) {
        Some(fault) => format!("{message} {fault}"),
        None => message.into(),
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
            return Self::of_refusal(verdict, kind, sent);
        }
        let text = match sent.and_then(Arguments::bytes).filter(|_| verdict.is_unchanged()) {
            Some(bytes) => bytes.clone(),
            None => PyBytes::new(py, &verdict.arguments().unwrap_or_default()),
        };
        Self { text: Some(text.unbind()), arguments: PyOnceLock::new(), details: None }
    }

    fn of_refusal(
        verdict: &argwall::Verdict<'_>,
        kind: Kind,
        sent: Option<&Arguments<'_, '_>>,
    ) -> Self {
        let message = with_fault(verdict.message(), kind, sent.and_then(Arguments::fault));
        let (mut refusal, mut room) = (Self::refused(kind, message), [0; _]);
        refusal.details().problems =
            verdict.problems().map(|problem| Fault::new(&problem, &mut room)).collect();
        refusal
    }

    pub fn refused(kind: Kind, message: String) -> Self {
        Self::with(None, Details { kind: Some(kind), message, ..Details::default() })
    }

    pub fn of_admission(
        py: Python<'_>,
        admission: Admission<'_>,
        sent: Option<&Arguments<'_, '_>>,
    ) -> PyResult<Self> {
        let permit = match admission {
            Ok(permit) => permit,
            Err(reply) => return Ok(Self::of_reply(&reply, sent)),
        };
        let text = PyBytes::new(py, &permit.arguments()).unbind();
        let permit = Some(Py::new(py, Permit::new(permit))?);
        Ok(Self::with(Some(text), Details { permit, ..Details::default() }))
    }

    pub fn of_reply(reply: &Reply<'_>, sent: Option<&Arguments<'_, '_>>) -> Self {
        let Some((verdict, kind)) = reply.verdict().zip(reply.kind()) else {
            return Self::with(
                None,
                Details { replay: Some(reply.json().into()), ..<_>::default() },
            );
        };
        let mut refusal = Self::of_refusal(verdict, kind, sent);
        refusal.details().error_code = reply.error_code();
        refusal.details().retry_after = reply.retry_after().map(|wait| wait.as_secs_f64());
        refusal
    }

    fn with(text: Option<Py<PyBytes>>, details: Details) -> Self {
        Self { text, arguments: PyOnceLock::new(), details: Some(Box::new(details)) }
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
        self.text.is_some()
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

    /// The distinct faults: dicts of `path` (a JSON Pointer), `code`, `message` and `count`.
    #[getter]
    fn problems(&self) -> Vec<&Fault> {
        self.details.iter().flat_map(|details| &details.problems).collect()
    }

    /// What to give the handler, or None if it may not run. Always use this, not what was sent:
    /// repairs and path guards may have changed it.
    #[getter]
    fn arguments(&self, py: Python<'_>) -> PyResult<Option<&Py<PyAny>>> {
        let read = |text: &Py<PyBytes>| {
            let decode = || decode::text(py, text.as_bytes(py)).map(Bound::unbind);
            self.arguments.get_or_try_init(py, decode)
        };
        self.text.as_ref().map(read).transpose()
    }

    /// `arguments` as JSON text, in which every number is exact.
    #[getter]
    fn arguments_json(&self) -> Option<&Py<PyBytes>> {
        self.text.as_ref()
    }

    /// What each lookup returned, by name; empty unless the handler may run.
    #[getter]
    fn records(&self, py: Python<'_>) -> Py<PyDict> {
        let records = self.details.as_ref().and_then(|details| details.records.as_ref());
        let records = records.filter(|_| self.ok());
        records.map_or_else(|| PyDict::new(py).unbind(), |records| records.clone_ref(py))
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
