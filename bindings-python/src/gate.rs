//! `Guard`'s admissions: the checks with state around them.

use std::cell::OnceCell;

use argwall::{Builder, Call, Document, Entry, Guard};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::copied::CopiedValue;
use crate::errors::compile_error;
use crate::input::{self, Arguments};
use crate::verdict::Verdict;
use crate::waiting::{Paused, Waiting};
use crate::{counters, encode, events};

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "argwall._native")]
pub struct Gate(argwall::Gate);

impl Gate {
    pub fn new(builder: Builder, guard: Guard) -> PyResult<Self> {
        let gate = events::logged(argwall::Gate::builder(builder));
        let gate = gate.build().map_err(compile_error)?;
        gate.set_guard(guard).map_err(compile_error)?;
        Ok(Self(gate))
    }

    fn enter<'py>(
        &self,
        name: &str,
        arguments: &Arguments<'_, 'py>,
        caller: Option<&Document>,
        continuation: bool,
    ) -> PyResult<Object<'py>> {
        let py = arguments.py();
        let call = Call { caller, continuation, ..Call::new(name, arguments.text()) };
        let (may_block, fault) = (self.0.may_block(name), arguments.fault());
        let enter = || match fault {
            Some(fault) => {
                Entry::Done(self.0.refuse(call, encode::kind_of(fault), &fault.message(Some(name))))
            }
            None => self.0.start(call),
        };
        match input::detach_if(py, may_block || input::is_large(call.arguments), enter) {
            Entry::Done(admission) => Verdict::of_admission(py, admission)?
                .with_left_out(arguments.left_out())
                .into_bound_py_any(py),
            Entry::Lookups(waiting) => {
                Waiting::object(py, Paused::Admission(waiting.into_owned()), may_block)
            }
        }
    }
}

#[pymethods]
impl Gate {
    fn may_block(&self, name: &Bound<'_, PyString>) -> bool {
        self.0.may_block(&input::name(name))
    }

    /// The verdict, or the admission that waits for records.
    #[pyo3(signature = (name, arguments, claims, continuation))]
    fn start<'py>(
        &self,
        name: &Bound<'py, PyString>,
        arguments: Option<&Object<'py>>,
        claims: Option<&Object<'py>>,
        continuation: bool,
    ) -> PyResult<Object<'py>> {
        let (py, name) = (name.py(), input::name(name));
        let (guard, claims, copy) = (self.0.guard().ok(), input::caller(claims)?, OnceCell::new());
        let caller = claims.as_ref();
        let tree = || Some(copy.get_or_init(|| CopiedValue::new(arguments?)).as_ref()?.root());
        if let Some(accepted) =
            guard.as_ref().and_then(|guard| guard.accept_tree(&name, caller, tree))
        {
            let admit =
                || self.0.admit_accepted(accepted, Call { continuation, ..Call::new("", "") });
            let verdict =
                Verdict::of_admission(py, input::detach_if(py, self.0.may_block(&name), admit))?;
            let copy = copy.into_inner().flatten().expect("the tree was made of it");
            return verdict.with_copy(copy).into_bound_py_any(py);
        }
        self.enter(
            &name,
            &Arguments::of_value(py, arguments, guard.as_ref(), &name),
            caller,
            continuation,
        )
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
        self.enter(
            &input::name(name),
            &Arguments::of_text(text)?,
            input::caller(claims)?.as_ref(),
            continuation,
        )
    }

    fn counters(&self) -> Vec<counters::Counter> {
        counters::of(&self.0)
    }

    fn metrics(&self) -> String {
        self.0.metrics()
    }
}
