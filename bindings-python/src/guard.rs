//! The checks of `Guard` that keep no state. They are native methods, since a Python frame would
//! cost more than a small check does.

use std::time::SystemTime;

use argwall::{Builder, Call, Guard, Kind, LazyLease, Step};
use argwall_core::json::Json;
use argwall_core::{Machine, Wanted};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::copied::CopiedValue;
use crate::direct::{self, DirectMethod, GeneralEntry};
use crate::encode::Encoded;
use crate::errors::compile_error;
use crate::gate::Gate;
use crate::input::{self, Arguments};
use crate::verdict::Verdict;
use crate::waiting::{Paused, Waiting};
use crate::{decode, tree};

type Object<'py> = Bound<'py, PyAny>;

/// The base of `Guard`, whose `_settle` answers a `Waiting`.
#[pyclass(frozen, subclass, module = "argwall._native")]
pub struct GuardBase {
    guard: Guard,
    builder: Builder,
    has_lookups: bool,
}

impl GuardBase {
    /// A copy of `arguments`, if the one-pass check accepts them as they are, whoever is calling.
    #[inline(always)]
    fn accepted_copy(&self, name: &str, arguments: &Object<'_>) -> Option<CopiedValue> {
        let tool = self.guard.tool(name)?;
        (tool.machine(Wanted::Verdict, &Json::NULL) == Machine::Plans).then_some(())?;
        let copy = CopiedValue::new(arguments)?;
        tool.accepts_tree_with(copy.root(), &mut LazyLease::default()).then_some(copy)
    }

    #[inline(always)]
    fn start<'py>(
        &self,
        name: &str,
        arguments: &Arguments<'_, 'py>,
        caller: Option<&Object<'py>>,
        now: Option<SystemTime>,
    ) -> PyResult<Result<Verdict, Object<'py>>> {
        let (py, caller) = (arguments.py(), input::caller(caller)?);
        let call = Call { caller: caller.as_ref(), now, ..Call::new(name, arguments.text()) };
        let is_slow = input::is_large(call.arguments);
        Ok(match input::detach_if(py, is_slow, || self.guard.start(call)) {
            Step::Done(checked) => {
                let mut verdict = Verdict::of_check(py, &checked, Some(arguments));
                if let Some(fault) = arguments.fault()
                    && matches!(checked.kind(), Some(Kind::Malformed | Kind::Limit))
                {
                    verdict.details().message = fault.message(Some(name));
                }
                Ok(verdict)
            }
            Step::Lookups(pending) => {
                Err(Waiting::object(py, Paused::Check(pending.into_owned()), false)?)
            }
        })
    }

    #[inline(always)]
    fn conclude<'py>(
        this: &Bound<'py, Self>,
        step: Result<Verdict, Object<'py>>,
    ) -> PyResult<Object<'py>> {
        match step {
            Ok(verdict) => Ok(Bound::new(this.py(), verdict)?.into_any()),
            Err(waiting) => this.call_method1("_settle", (waiting,)),
        }
    }

    #[inline(never)]
    fn check_as_text<'py>(
        this: &Bound<'py, Self>,
        name: &str,
        arguments: Option<&Object<'py>>,
        caller: Option<&Object<'py>>,
        now: Option<SystemTime>,
    ) -> PyResult<Object<'py>> {
        let arguments = Arguments::of_value(this.py(), arguments, Some(&this.get().guard), name);
        Self::conclude(this, this.get().start(name, &arguments, caller, now)?)
    }

    #[inline(never)]
    fn accepts_as_text(this: &Bound<'_, Self>, name: &str, value: &Object<'_>) -> PyResult<bool> {
        let Some(tool) = this.get().guard.tool(name) else { return Ok(false) };
        Self::accepts(this, name, Encoded::new(value, &tool.limits()).text())
    }

    #[inline(always)]
    fn accepts(this: &Bound<'_, Self>, name: &str, text: &[u8]) -> PyResult<bool> {
        let Self { guard, has_lookups, .. } = this.get();
        if input::detach_if(this.py(), input::is_large(text), || guard.is_valid(name, text)) {
            return Ok(true);
        }
        // Without its records, a call that needs them is never valid.
        Ok(*has_lookups && this.call_method1("check_json", (name, text))?.is_truthy()?)
    }
}

#[pymethods]
impl GuardBase {
    #[new]
    #[pyo3(signature = (tools, policy, lookups))]
    fn new(
        tools: &Object<'_>,
        policy: Option<&Object<'_>>,
        lookups: Vec<String>,
    ) -> PyResult<Self> {
        let has_lookups = !lookups.is_empty();
        let builder = Guard::builder().policy(input::policy(policy)?).lookups(lookups);
        builder.require_functions().map_err(compile_error)?;
        let text = input::source_or_text("the tools", tools)?;
        let guard = tools.py().detach(|| builder.build(text)).map_err(compile_error)?;
        Ok(Self { guard, builder, has_lookups })
    }

    /// Checks a call whose arguments are Python values. It keeps no state and opens no store.
    ///
    /// `caller` holds `id`, `scopes` and other claims. `now`, a datetime with a time zone, is what
    /// rules see in place of the clock.
    #[pyo3(signature = (name, arguments = None, caller = None, *, now = None))]
    fn check<'py>(
        this: &Bound<'py, Self>,
        name: &Bound<'py, PyString>,
        arguments: Option<&Object<'py>>,
        caller: Option<&Object<'py>>,
        now: Option<SystemTime>,
    ) -> PyResult<Object<'py>> {
        if let (Some(name), Some(value)) = (tree::text(name), arguments)
            && let Some(copy) = this.get().accepted_copy(name, value)
        {
            // The tool asks nothing of its caller, but one that is no dict is still a mistake.
            if caller.is_some() {
                input::caller(caller)?;
            }
            return Ok(Bound::new(this.py(), Verdict::of_copy(copy))?.into_any());
        }
        Self::check_as_text(this, &input::name(name), arguments, caller, now)
    }

    /// `check`, for arguments that are JSON text.
    #[pyo3(signature = (name, text, caller = None, *, now = None))]
    fn check_json<'py>(
        this: &Bound<'py, Self>,
        name: &Bound<'py, PyString>,
        text: &Object<'py>,
        caller: Option<&Object<'py>>,
        now: Option<SystemTime>,
    ) -> PyResult<Object<'py>> {
        let arguments = Arguments::of_text(text)?;
        Self::conclude(this, this.get().start(&input::name(name), &arguments, caller, now)?)
    }

    /// Whether `check` would accept the call, with no caller. No message is made.
    fn is_valid(
        this: &Bound<'_, Self>,
        name: &Bound<'_, PyString>,
        arguments: &Object<'_>,
    ) -> PyResult<bool> {
        let is_accepted = |name| tree::is_accepted(&this.get().guard, name, arguments);
        if tree::text(name).is_some_and(is_accepted) {
            return Ok(true);
        }
        Self::accepts_as_text(this, &input::name(name), arguments)
    }

    /// `is_valid`, for arguments that are JSON text.
    fn is_valid_json(
        this: &Bound<'_, Self>,
        name: &Bound<'_, PyString>,
        text: &Object<'_>,
    ) -> PyResult<bool> {
        Self::accepts(this, &input::name(name), &input::text(text)?)
    }

    /// The tools that `caller` may see, with the policy's added fields and descriptions.
    #[pyo3(signature = (caller = None))]
    fn list_tools<'py>(
        &self,
        py: Python<'py>,
        caller: Option<&Object<'py>>,
    ) -> PyResult<Vec<Object<'py>>> {
        let caller = input::caller(caller)?;
        let listed = self.guard.listed(caller.as_ref());
        listed.map(|tool| decode::text(py, tool.listed.as_bytes())).collect()
    }

    /// The verdict, or the check that waits for records.
    #[pyo3(signature = (name, arguments, caller, now))]
    fn _start<'py>(
        &self,
        name: &Bound<'py, PyString>,
        arguments: Option<&Object<'py>>,
        caller: Option<&Object<'py>>,
        now: Option<SystemTime>,
    ) -> PyResult<Object<'py>> {
        let (py, name) = (name.py(), input::name(name));
        let arguments = Arguments::of_value(py, arguments, Some(&self.guard), &name);
        Ok(match self.start(&name, &arguments, caller, now)? {
            Ok(verdict) => Bound::new(py, verdict)?.into_any(),
            Err(waiting) => waiting,
        })
    }

    /// A new gate for these tools.
    fn _new_gate(&self) -> PyResult<Gate> {
        Gate::new(self.builder.clone(), self.guard.clone())
    }
}

/// Gives the quickest checks a short way in.
pub fn install_direct_methods(py: Python<'_>) -> PyResult<()> {
    let sample = Bound::new(py, GuardBase::new(PyList::empty(py).as_any(), None, Vec::new())?)?;
    direct::install::<Check>(&sample)?;
    direct::install::<IsValid>(&sample)?;
    direct::install::<IsValidJson>(&sample)
}

struct Check;

impl DirectMethod for Check {
    type Class = GuardBase;
    const NAME: &str = "check";

    fn general_entry() -> &'static GeneralEntry {
        static ENTRY: GeneralEntry = GeneralEntry::new();
        &ENTRY
    }

    #[inline(always)]
    fn at_once<'py>(
        this: &Bound<'py, GuardBase>,
        [name, value]: [&Object<'py>; 2],
    ) -> Option<Object<'py>> {
        let copy = this.get().accepted_copy(tree::text(name)?, value)?;
        Some(Bound::new(this.py(), Verdict::of_copy(copy)).ok()?.into_any())
    }

    fn otherwise<'py>(
        this: &Bound<'py, GuardBase>,
        [name, value]: [&Object<'py>; 2],
    ) -> PyResult<Object<'py>> {
        GuardBase::check_as_text(this, &input::name(name.cast()?), Some(value), None, None)
    }
}

struct IsValid;

impl DirectMethod for IsValid {
    type Class = GuardBase;
    const NAME: &str = "is_valid";

    fn general_entry() -> &'static GeneralEntry {
        static ENTRY: GeneralEntry = GeneralEntry::new();
        &ENTRY
    }

    #[inline(always)]
    fn at_once<'py>(
        this: &Bound<'py, GuardBase>,
        [name, value]: [&Object<'py>; 2],
    ) -> Option<Object<'py>> {
        tree::is_accepted(&this.get().guard, tree::text(name)?, value).then_some(())?;
        true.into_bound_py_any(this.py()).ok()
    }

    fn otherwise<'py>(
        this: &Bound<'py, GuardBase>,
        [name, value]: [&Object<'py>; 2],
    ) -> PyResult<Object<'py>> {
        GuardBase::accepts_as_text(this, &input::name(name.cast()?), value)?
            .into_bound_py_any(this.py())
    }
}

struct IsValidJson;

impl DirectMethod for IsValidJson {
    type Class = GuardBase;
    const NAME: &str = "is_valid_json";

    fn general_entry() -> &'static GeneralEntry {
        static ENTRY: GeneralEntry = GeneralEntry::new();
        &ENTRY
    }

    #[inline(always)]
    fn at_once<'py>(
        this: &Bound<'py, GuardBase>,
        [name, text]: [&Object<'py>; 2],
    ) -> Option<Object<'py>> {
        let bytes = text.cast_exact::<PyBytes>().map(|bytes| bytes.as_bytes()).ok();
        let (base, text) = (this.get(), bytes.or_else(|| tree::text(text).map(str::as_bytes))?);
        (!base.has_lookups && !input::is_large(text)).then_some(())?;
        base.guard.is_valid(tree::text(name)?, text).into_bound_py_any(this.py()).ok()
    }

    fn otherwise<'py>(
        this: &Bound<'py, GuardBase>,
        [name, text]: [&Object<'py>; 2],
    ) -> PyResult<Object<'py>> {
        GuardBase::is_valid_json(this, name.cast()?, text)?.into_bound_py_any(this.py())
    }
}
