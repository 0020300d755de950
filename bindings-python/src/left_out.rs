//! The long texts that a call's JSON was written without, since nothing reads them.

use argwall::server::json::with_members;
use argwall_core::json::write;
use pyo3::prelude::*;
use pyo3::types::PyString;

/// Each top-level field, with its text.
#[derive(Default)]
pub struct LeftOut(pub Vec<(Py<PyString>, Py<PyString>)>);

impl LeftOut {
    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        Self(self.0.iter().map(|(field, text)| (field.clone_ref(py), text.clone_ref(py))).collect())
    }

    /// Puts them back into the checked `arguments`.
    pub fn restore<'py>(&self, arguments: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.0.iter().try_for_each(|(field, text)| arguments.set_item(field, text))?;
        Ok(arguments)
    }

    /// The same, for the JSON of the arguments.
    pub fn restore_json(&self, py: Python<'_>, json: &[u8]) -> PyResult<Vec<u8>> {
        self.0.iter().try_fold(json.to_vec(), |json, (field, text)| {
            let mut quoted = Vec::new();
            write::string(text.to_str(py)?.as_bytes(), &mut |piece: &[u8]| quoted.extend(piece));
            Ok(with_members(&json, &[(field.to_str(py)?, Some(&quoted))]))
        })
    }
}
