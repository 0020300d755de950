//! One protected server's share of `argwall::server`: its policy, its lists of tools and its tasks.

use std::mem;

use argwall::server::{self, Answer, Audience, Catalog, Expected, ServerTools};
use argwall::{Guard, Options};
use argwall_core::json::write;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyString;

use crate::caller::Caller;
use crate::errors::compile_error;
use crate::permit::Reply;
use crate::snapshot::Snapshot;
use crate::thrown::Thrown;
use crate::{counters, decode, events, input};

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "argwall._native")]
pub struct Server(ServerTools);

#[pyclass(module = "argwall._native")]
pub struct Pager(server::Pager);

#[pyclass(module = "argwall._native")]
pub struct PolicyWatch(server::PolicyWatch, Catalog);

fn audience(caller: Option<&Caller>) -> Audience {
    caller.map_or(Audience::EVERYONE, |caller| caller.inner.audience())
}

/// From a request's `task` and `_meta`.
fn expected(task: &Object<'_>, meta: &Object<'_>) -> Expected {
    let [task, meta] = [task, meta].map(|value| input::whole(value).ok());
    Expected::of(task.as_ref().map(|json| json.text()), meta.as_ref().map(|json| json.text()))
}

/// Whether the client of a request with this `task` and `_meta` can read a task's handle.
#[pyfunction]
pub fn can_read_task(task: &Object<'_>, meta: &Object<'_>) -> bool {
    expected(task, meta) != Expected::Result
}

#[pymethods]
impl Server {
    #[new]
    #[pyo3(signature = (policy, lookups))]
    fn new(policy: Option<&Object<'_>>, lookups: Vec<String>) -> PyResult<Self> {
        let options = Options { adapter_schemas: true, ..Options::default() };
        let builder = Guard::builder().policy(input::policy(policy)?).lookups(lookups);
        let gate = argwall::Gate::builder(builder.options(options));
        let gate = events::logged(gate).build().map_err(compile_error)?;
        Ok(Self(ServerTools::new(Catalog::new(gate))))
    }

    /// The latest snapshot for `caller`, or with none for everyone, unless the list must be read first.
    #[pyo3(signature = (caller, name))]
    fn snapshot(
        &self,
        caller: Option<&Caller>,
        name: Option<&Bound<'_, PyString>>,
    ) -> Option<Snapshot> {
        let snapshot = match name {
            Some(name) => self.0.for_call(audience(caller), &input::name(name)),
            None => self.0.current(audience(caller)),
        };
        snapshot.map(|snapshot| self.wrap(snapshot))
    }

    fn pager(&self) -> Pager {
        Pager(self.0.pager())
    }

    #[pyo3(signature = (caller, pager, registered))]
    fn learn(
        &self,
        py: Python<'_>,
        caller: Option<&Caller>,
        pager: &mut Pager,
        registered: Vec<PyBackedStr>,
    ) -> Snapshot {
        let (pager, audience) = (mem::take(&mut pager.0), audience(caller));
        let registered: Vec<&str> = registered.iter().map(|name| &**name).collect();
        self.wrap(py.detach(|| self.0.learn(audience, pager, &registered)))
    }

    /// For a call whose tool could not be found out. `cause` is logged with its refusal.
    fn without_tools(&self, cause: &Bound<'_, PyString>) -> Snapshot {
        self.wrap(self.0.without_tools(&cause.to_string_lossy()))
    }

    fn answer<'py>(
        &self,
        reply: &Reply,
        caller: &Caller,
        task: &Object<'py>,
        meta: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        let tasks = self.0.catalog().tasks();
        decode::answer(task.py(), tasks.answer(&reply.0, expected(task, meta), &caller.inner))
    }

    /// `answer`, for the result that a permit has put in the place of a handler's.
    fn answer_in_place<'py>(
        &self,
        result: &Object<'py>,
        task: &Object<'py>,
        meta: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        let json = String::from_utf8(input::source("the result", result)?)?;
        decode::answer(task.py(), Answer::in_place_of_result(json, expected(task, meta)))
    }

    fn log_fault(&self, detail: &Bound<'_, PyString>) {
        self.0.catalog().gate().log_fault("", &detail.to_string_lossy());
    }

    fn watch_task(&self, snapshot: &Snapshot, tool: &str, caller: &Caller, result: &[u8]) {
        self.0.catalog().tasks().watch(&snapshot.inner, tool, &caller.inner, result);
    }

    /// The answer to a request about a task, if the task is argwall's own.
    fn serve_task<'py>(
        &self,
        py: Python<'py>,
        method: &str,
        params: &[u8],
        caller: &Caller,
    ) -> PyResult<Option<Object<'py>>> {
        let answer = self.0.catalog().tasks().serve(method, params, &caller.inner);
        answer.map(|answer| decode::answer(py, answer)).transpose()
    }

    /// The JSON to send in place of the server's own answer to such a request, if any.
    fn check_task(
        &self,
        method: &str,
        params: &[u8],
        answer: &[u8],
        is_error: bool,
        caller: &Caller,
    ) -> Option<String> {
        let answer = if is_error { Err(answer) } else { Ok(answer) };
        self.0.catalog().tasks().check_answer(method, params, answer, &caller.inner)
    }

    /// Logs an exception outside any permit, and gives the text to send in place of its own, if any.
    fn mask(&self, tool: &str, thrown: &Thrown) -> Option<String> {
        let server::Thrown { class, trace, .. } = thrown.borrowed();
        (!class.is_meant_for_model()).then(|| self.0.without_tools("").mask(tool, trace))?
    }

    /// Whether the policy only observes the tool called `name`, or with none every tool.
    #[pyo3(signature = (name))]
    fn observes(&self, name: Option<&Bound<'_, PyString>>) -> bool {
        self.0.observes(name.map(input::name).as_deref())
    }

    #[getter]
    fn has_policy_file(&self) -> bool {
        self.0.catalog().has_policy_file()
    }

    fn may_change_lists(&self) -> bool {
        self.0.catalog().may_change_lists()
    }

    fn counters(&self) -> Vec<counters::Counter> {
        counters::of(&self.0.catalog().gate())
    }

    fn metrics(&self) -> String {
        self.0.catalog().gate().metrics()
    }
}

impl Server {
    fn wrap(&self, inner: server::Snapshot) -> Snapshot {
        Snapshot { inner, catalog: self.0.catalog().clone() }
    }
}

#[pymethods]
impl PolicyWatch {
    #[classattr]
    const POLL_SECONDS: f64 = Catalog::POLL_GAP.as_secs_f64();

    #[new]
    fn new(server: &Server) -> Self {
        Self(server::PolicyWatch::new(server.0.catalog()), server.0.catalog().clone())
    }

    /// Whether clients must now be told that their list has changed.
    fn poll(&mut self) -> bool {
        self.0.poll(&self.1)
    }
}

#[pymethods]
impl Pager {
    #[new]
    fn new() -> Self {
        Self(server::Pager::new())
    }

    /// Takes the JSON of each tool on a page, and gives the cursor to ask with next.
    #[pyo3(signature = (tools, next_cursor, ttl_ms))]
    fn feed(
        &mut self,
        tools: Vec<PyBackedBytes>,
        next_cursor: Option<&str>,
        ttl_ms: Option<f64>,
    ) -> Option<String> {
        let tools: Vec<&[u8]> = tools.iter().map(|tool| &**tool).collect();
        let mut page = [br#"{"tools":["#, &*tools.join(&b','), b"]"].concat();
        page.extend(ttl_ms.map(|ttl| format!(r#","ttlMs":{ttl}"#)).unwrap_or_default().bytes());
        if let Some(cursor) = next_cursor {
            page.extend(br#","nextCursor":"#);
            write::string(cursor.as_bytes(), &mut |piece: &[u8]| page.extend(piece));
        }
        page.push(b'}');
        self.0.feed(&page)
    }

    fn fail(&mut self, cause: &Bound<'_, PyString>) {
        self.0.fail(cause.to_string_lossy());
    }
}
