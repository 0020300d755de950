//! One list of a protected server's tools, and the calls that are admitted against it.

use argwall::server::refusal::{Issue, IssueReport, PathPart};
use argwall::server::{self, Answer, Catalog};
use argwall::{Approval, Call, Entry};
use argwall_core::Tool;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::approval::Round;
use crate::caller::Caller;
use crate::input::{self, Arguments};
use crate::permit::{abridged_admission, admission_object};
use crate::waiting::{Paused, Waiting};
use crate::{decode, encode, tree};

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "argwall._native")]
pub struct Snapshot {
    pub inner: server::Snapshot,
    pub catalog: Catalog,
}

#[pymethods]
impl Snapshot {
    /// How many tools it has.
    #[getter]
    fn size(&self) -> usize {
        self.inner.guard().map_or(0, |guard| guard.tools().len())
    }

    fn has_tool(&self, name: &Bound<'_, PyString>) -> bool {
        self.inner.has_tool(&input::name(name))
    }

    fn has_entry(&self, name: &str, entry: &[u8]) -> bool {
        self.inner.has_entry(name, entry)
    }

    /// A snapshot that has this very tool.
    fn with_tool<'py>(
        this: &Bound<'py, Self>,
        name: &str,
        entry: &[u8],
    ) -> PyResult<Bound<'py, Self>> {
        let Self { inner, catalog } = this.get();
        if inner.has_entry(name, entry) {
            return Ok(this.clone());
        }
        let inner = catalog.with_tool(inner, entry);
        Bound::new(this.py(), Self { inner, catalog: catalog.clone() })
    }

    fn may_block(&self, name: &Bound<'_, PyString>) -> bool {
        self.inner.may_block(&input::name(name))
    }

    fn may_need_approval(&self, name: &Bound<'_, PyString>) -> bool {
        let tool = self.inner.guard().ok().and_then(|guard| guard.tool(&input::name(name)));
        tool.is_some_and(|tool| tool.may_need_approval())
    }

    /// Whether `start` ends at once for a call to this tool: it waits for no store, record or person.
    fn starts_at_once(&self, name: &Bound<'_, PyString>) -> bool {
        let name = input::name(name);
        let tool = self.inner.guard().ok().and_then(|guard| guard.tool(&name));
        let has_no_lookups =
            |tool: Tool<'_>| tool.policy().is_ok_and(|policy| !policy.lookups.is_some());
        tool.is_some_and(|tool| has_no_lookups(tool) && !tool.may_need_approval())
            && !self.inner.may_block(&name)
    }

    /// A `Permit`, a `Reply` or a `Waiting`. `offered` is given if the server has no such tool, and
    /// holds the names of those that it has. `round` is a `Round` if the call may need approval, and
    /// else whether it goes on from an earlier one.
    #[pyo3(signature = (name, arguments, caller, request_id, traceparent, round, offered))]
    #[expect(clippy::too_many_arguments, reason = "an object to hold them would cost each call")]
    fn start<'py>(
        &self,
        name: &Bound<'py, PyString>,
        arguments: &Object<'py>,
        caller: &Caller,
        request_id: Option<&Object<'py>>,
        traceparent: &Object<'py>,
        round: &Object<'py>,
        offered: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let (py, name, snapshot) = (name.py(), input::name(name), &self.inner);
        let request_id = request_id.and_then(|id| Some(input::whole(id).ok()?.text().to_vec()));
        let (approval, continuation) = match round.cast::<Round>().map(|round| &round.get().inner) {
            Ok(round) => (round.approval.clone(), round.is_continuation),
            Err(_) => (Approval::NobodyToAsk, round.extract()?),
        };
        let call = Call {
            caller: caller.inner.claims(),
            continuation,
            request_id: request_id.as_deref().and_then(|id| str::from_utf8(id).ok()),
            traceparent: traceparent.cast::<PyString>().ok().and_then(|text| text.to_str().ok()),
            ..Call::new(&name, "")
        };
        let (guard, may_block) = (snapshot.guard().ok(), snapshot.may_block(&name));
        let known = guard.filter(|_| offered.is_none());
        if let Some(accepted) =
            known.and_then(|guard| tree::accept(guard, &name, call.caller, arguments))
        {
            let admit = || snapshot.gate().admit_accepted(accepted, call);
            return admission_object(py, input::detach_if(py, may_block, admit));
        }
        let arguments = Arguments::of_value(py, Some(arguments), guard, &name);
        let call = Call { arguments: arguments.text(), ..call };
        if let Some(offered) = offered {
            let is_offered = |other: &str| offered.contains(other).unwrap_or(false);
            return admission_object(py, snapshot.refuse_unknown(call, is_offered));
        }
        let fault = arguments.fault();
        let enter = || match fault {
            Some(fault) => {
                let message = fault.message(Some(&name));
                Entry::Done(snapshot.refuse(call, encode::kind_of(fault), &message))
            }
            None => snapshot.start_with_approval(call, approval),
        };
        match input::detach_if(py, may_block || input::is_large(call.arguments), enter) {
            Entry::Done(admission) => {
                abridged_admission(py, admission, arguments.left_out().unwrap_or_default())
            }
            Entry::Lookups(waiting) => {
                Waiting::object(py, Paused::Served(waiting.into_owned()), may_block)
            }
        }
    }

    /// The refusal for the complaints of a tool's own validator, each a path and its words.
    fn describe_issues(
        &self,
        name: &str,
        arguments: &Object<'_>,
        issues: Vec<(Vec<Object<'_>>, Object<'_>)>,
    ) -> String {
        let part = |part: &Object<'_>| {
            part.extract().map_or_else(|_| PathPart::Key(part.to_string()), PathPart::Index)
        };
        let issue = |(path, message): (Vec<Object<'_>>, Object<'_>)| Issue {
            path: path.iter().map(part).collect(),
            message: message.to_string(),
        };
        let issues = issues.into_iter().map(issue).collect();
        let text = input::whole(arguments).map(|json| json.text().to_vec()).unwrap_or_default();
        IssueReport::of_arguments(self.inner.guard().ok(), name, &text, issues).message().into()
    }

    /// The answer to a caller's `tools/list`, from the JSON of the server's own result.
    fn list_page<'py>(
        &self,
        py: Python<'py>,
        result: &[u8],
        caller: &Caller,
    ) -> PyResult<Object<'py>> {
        let page = self.inner.list_page(result, &caller.inner);
        decode::answer(py, page.map_or_else(Answer::internal_error, Answer::Result))
    }
}
