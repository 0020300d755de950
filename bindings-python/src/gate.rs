//! Admission: the checks with state around them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use argwall::store::Store;
use argwall::{Builder, Call, Document, Entry, Guard, Kind, Level};
use argwall_core::Buffer;
use argwall_core::admit::Objection;
use argwall_core::json::write;
use argwall_core::message::MESSAGE_BYTES;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::input::{self, Arguments};
use crate::verdict::Verdict;
use crate::waiting::{Paused, Waiting};
use crate::{compile_error, events};

type Object<'py> = Bound<'py, PyAny>;

/// One list of tools under a policy. Gates that come from one another share their store.
#[pyclass(frozen, module = "argwall._native")]
pub struct Gate {
    pub inner: argwall::Gate,
    builder: Builder,
}

/// The caller's claims. With `is_local` it is the one caller of a server on stdio or in memory.
fn caller(claims: Option<&Object<'_>>, is_local: bool) -> PyResult<Option<Cow<'static, Document>>> {
    static LOCAL: LazyLock<Document> = LazyLock::new(argwall::local_caller);
    match input::caller(claims)? {
        None if is_local => Ok(Some(Cow::Borrowed(&LOCAL))),
        Some(claims) if is_local => argwall::local_caller_with(claims.text())
            .map(|local| Some(Cow::Owned(local)))
            .map_err(|error| PyValueError::new_err(error.message)),
        claims => Ok(claims.map(Cow::Owned)),
    }
}

/// A guard whose tools have these names, and nothing else to them.
fn guard_of_names(names: &[&str]) -> PyResult<Guard> {
    let stub = |name: &&str| {
        let mut json = br#"{"inputSchema":{"type":"object"},"name":"#.to_vec();
        write::string(name.as_bytes(), &mut |piece: &[u8]| json.extend(piece));
        [json, b"}".into()].concat()
    };
    let stubs = names.iter().map(stub).collect::<Vec<_>>().join(&b',');
    Guard::new([b"[", &*stubs, b"]"].concat()).map_err(compile_error)
}

impl Gate {
    pub fn build(builder: Builder, store: Option<Store>) -> PyResult<Self> {
        let mut gate = argwall::Gate::builder(builder.clone()).on_event(Level::Debug, events::send);
        if let Some(store) = store {
            gate = gate.store(store);
        }
        Ok(Self { inner: gate.build().map_err(compile_error)?, builder })
    }

    fn enter<'py>(&self, call: Call<'_>, arguments: &Arguments<'_, 'py>) -> PyResult<Object<'py>> {
        let (py, may_block) = (arguments.py(), self.inner.may_block(call.name));
        let is_slow = may_block || input::is_large(call.arguments);
        Ok(match input::detach_if(py, is_slow, || self.inner.start(call)) {
            Entry::Done(admission) => {
                Bound::new(py, Verdict::of_admission(py, admission, Some(arguments))?)?.into_any()
            }
            Entry::Lookups(waiting) => {
                let paused = Paused::Admission { waiting: waiting.into_owned(), may_block };
                Bound::new(py, Waiting::new(paused))?.into_any()
            }
        })
    }
}

#[pymethods]
impl Gate {
    /// A gate with no tools.
    #[new]
    #[pyo3(signature = (policy, lookups))]
    fn new(policy: Option<&Object<'_>>, lookups: Vec<String>) -> PyResult<Self> {
        Self::build(input::builder(policy, lookups)?, None)
    }

    /// A gate for other tools, and whether the policy fits them. If not, the error has been logged
    /// and every call is `unavailable`.
    fn with_tools(&self, py: Python<'_>, tools: &[u8]) -> PyResult<(Self, bool)> {
        let gate = Self::build(self.builder.clone(), Some(self.inner.store().clone()))?;
        let fits = py.detach(|| gate.inner.set_tools(tools).is_ok());
        Ok((gate, fits))
    }

    fn may_block(&self, name: &Bound<'_, PyString>) -> bool {
        self.inner.may_block(&input::name(name))
    }

    /// The verdict, or the admission that waits for records.
    #[pyo3(signature = (name, arguments, claims, is_local, continuation))]
    fn start<'py>(
        &self,
        name: &Bound<'py, PyString>,
        arguments: Option<&Object<'py>>,
        claims: Option<&Object<'py>>,
        is_local: bool,
        continuation: bool,
    ) -> PyResult<Object<'py>> {
        let (py, name, caller) = (name.py(), input::name(name), caller(claims, is_local)?);
        let arguments = Arguments::of_value(py, arguments, self.inner.guard().ok().as_ref(), &name);
        let call = Call::new(&name, arguments.text());
        self.enter(Call { caller: caller.as_deref(), continuation, ..call }, &arguments)
    }

    /// `start`, for arguments that are JSON text.
    #[pyo3(signature = (name, text, claims, continuation))]
    fn start_json<'py>(
        &self,
        name: &Bound<'py, PyString>,
        text: &Object<'py>,
        claims: Option<&Object<'py>>,
        continuation: bool,
    ) -> PyResult<Object<'py>> {
        let (name, caller) = (input::name(name), input::caller(claims)?);
        let arguments = Arguments::of_text(text)?;
        let call = Call::new(&name, arguments.text());
        self.enter(Call { caller: caller.as_ref(), continuation, ..call }, &arguments)
    }

    /// Refuses a call to a tool that the server does not offer this caller. The gate may know the
    /// tool from other callers, so the reply is made from the names in `offered` alone.
    #[pyo3(signature = (name, offered, claims, is_local))]
    fn refuse_unknown(
        &self,
        name: &Bound<'_, PyString>,
        offered: HashSet<String>,
        claims: Option<&Object<'_>>,
        is_local: bool,
    ) -> PyResult<Verdict> {
        let (py, name, caller) = (name.py(), input::name(name), caller(claims, is_local)?);
        let Ok(guard) = self.inner.guard() else { return Ok(Self::unavailable()) };
        let call = Call { caller: caller.as_deref(), ..Call::new(&name, "{}") };
        let reply = match py.detach(|| self.inner.refuse(call, Kind::UnknownTool, "")) {
            Ok(permit) => return Verdict::of_admission(py, Ok(permit), None),
            Err(reply) => reply,
        };
        let knows_more = guard.tool(&name).is_some()
            || guard.tools().iter().any(|tool| !offered.contains(&tool.name));
        if !knows_more || !matches!(reply.kind(), Some(Kind::UnknownTool | Kind::Denied)) {
            return Ok(Verdict::of_reply(&reply, None));
        }
        let visible = guard.listed(call.caller).map(|tool| &*tool.name);
        let others: Vec<_> =
            visible.filter(|&tool| tool != name && offered.contains(tool)).collect();
        let stubs = py.detach(|| guard_of_names(&others))?;
        let mut verdict =
            Verdict::refused(Kind::UnknownTool, stubs.check(&name, "{}").message().into());
        let is_error = !guard.unknown_tool_is_result();
        verdict.details().error_code = is_error.then_some(argwall_core::admit::INVALID_PARAMS);
        Ok(verdict)
    }

    /// The refusal of a call whose tools or caller could not be found out.
    #[staticmethod]
    fn unavailable() -> Verdict {
        let (objection, room) = (Objection::NotSetUp, &mut [0; MESSAGE_BYTES]);
        let message = Buffer::render(room, |out| objection.write_message(None, out));
        Verdict::refused(objection.kind(), message.into())
    }

    /// Rewrites the JSON of a `tools/list` result for a caller.
    #[pyo3(signature = (result, claims, is_local))]
    fn list_page(
        &self,
        result: &[u8],
        claims: Option<&Object<'_>>,
        is_local: bool,
    ) -> PyResult<String> {
        self.inner.list_page(result, caller(claims, is_local)?.as_deref()).map_err(compile_error)
    }
}
