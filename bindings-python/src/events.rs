//! Hands a gate's events to `logging`.

use argwall::{GateBuilder, Level};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

fn module(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("argwall._events").map(Bound::unbind))?.bind(py))
}

/// Has the gate give its events to `logging`.
pub fn logged(gate: GateBuilder) -> GateBuilder {
    gate.on_event_if(
        |level| unraisable(|py| is_wanted(py, level)) == Some(true),
        |event| _ = unraisable(|py| log(py, event.level, event.to_json())),
    )
}

/// Runs `work` where no exception can be raised. `None` if it fails, or if Python has stopped.
fn unraisable<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Option<T> {
    Python::try_attach(|py| {
        // A permit may be freed while an exception is on its way up.
        let raised = PyErr::take(py);
        let done = work(py).map_err(|error| error.write_unraisable(py, None)).ok();
        if let Some(raised) = raised {
            raised.restore(py);
        }
        done
    })?
}

fn number_of(level: Level) -> u8 {
    match level {
        Level::Debug => 10,
        Level::Info => 20,
        Level::Warn => 30,
        Level::Error => 40,
    }
}

fn is_wanted(py: Python<'_>, level: Level) -> PyResult<bool> {
    module(py)?.call_method1(intern!(py, "is_wanted"), (number_of(level),))?.is_truthy()
}

pub fn log(py: Python<'_>, level: Level, json: String) -> PyResult<()> {
    module(py)?.call_method1(intern!(py, "log"), (number_of(level), json)).map(drop)
}
