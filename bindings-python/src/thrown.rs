//! What a handler has raised, as `_thrown.py` describes it.

use argwall::server::{self, ErrorClass};
use pyo3::prelude::*;
use pyo3::types::PyString;

#[pyclass(frozen, module = "argwall._native")]
pub struct Thrown {
    class: ErrorClass,
    text: String,
    trace: String,
}

impl Thrown {
    pub fn borrowed(&self) -> server::Thrown<'_> {
        server::Thrown { class: self.class, text: &self.text, trace: &self.trace }
    }
}

#[pymethods]
impl Thrown {
    #[new]
    fn new(
        class: &str,
        number: i64,
        text: &Bound<'_, PyString>,
        trace: &Bound<'_, PyString>,
    ) -> Self {
        let [text, trace] = [text, trace].map(|text| text.to_string_lossy().into_owned());
        Self { class: ErrorClass::named(class, number), text, trace }
    }

    #[getter]
    fn is_meant_for_model(&self) -> bool {
        self.class.is_meant_for_model()
    }
}
