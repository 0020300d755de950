//! The package's exceptions, which `python/argwall/_errors.py` defines.

use argwall::server::SetupMistake;
use pyo3::prelude::*;

pyo3::import_exception!(argwall._errors, CompileError);
pyo3::import_exception!(argwall._errors, Undecided);

/// The words for a mistake that Python has found.
#[pyfunction]
#[pyo3(signature = (name, subject = ""))]
pub fn setup_mistake(name: &str, subject: &str) -> Option<String> {
    SetupMistake::named(name, subject).map(|mistake| mistake.to_string())
}

pub fn compile_error(error: impl ToString) -> PyErr {
    CompileError::new_err(error.to_string())
}
