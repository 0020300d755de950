//! Hands a gate's events to `logging`.

use argwall::{Event, Level};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

fn module(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("argwall._events").map(Bound::unbind))?.bind(py))
}

pub fn send(event: &Event<'_>) {
    Python::try_attach(|py| {
        // A permit may be freed while an exception is on its way up.
        let raised = PyErr::take(py);
        if let Err(error) = log_json(py, event.level, || event.to_json()) {
            error.write_unraisable(py, None);
        }
        if let Some(raised) = raised {
            raised.restore(py);
        }
    });
}

pub fn log_json(py: Python<'_>, level: Level, json: impl FnOnce() -> String) -> PyResult<()> {
    let level = match level {
        Level::Debug => 10,
        Level::Info => 20,
        Level::Warn => 30,
        Level::Error => 40,
    };
    let module = module(py)?;
    if module.call_method1(intern!(py, "is_wanted"), (level,))?.is_truthy()? {
        module.call_method1(intern!(py, "log"), (level, json()))?;
    }
    Ok(())
}
