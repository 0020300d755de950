//! The package's exceptions, which `python/argwall/_errors.py` defines.

use pyo3::PyErr;

pyo3::import_exception!(argwall._errors, CompileError);
pyo3::import_exception!(argwall._errors, Undecided);

pub fn compile_error(error: impl ToString) -> PyErr {
    CompileError::new_err(error.to_string())
}
