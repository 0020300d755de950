//! Plain JSON Schema.

use argwall::server::refusal::Unwritable;
use argwall::{Limits, SchemaOptions};
use pyo3::prelude::*;
use pyo3::types::PyMapping;

use crate::encode::Encoded;
use crate::errors::{Undecided, compile_error};
use crate::{input, tree};

/// One compiled JSON Schema, with nothing closed or repaired.
///
/// `schema` is data or JSON text. `dialect` is the URI of the metaschema for a schema with no
/// `$schema`, by default 2020-12. `formats` asserts `format`. `resources` maps URIs to the other
/// documents that a `$ref` may name; nothing is fetched. Raises `CompileError`.
#[pyclass(frozen, module = "argwall")]
pub struct Schema(argwall::Schema);

impl Schema {
    #[inline(always)]
    fn decide(&self, py: Python<'_>, text: &[u8], fault: Option<&Unwritable>) -> PyResult<bool> {
        input::detach_if(py, input::is_large(text), || self.0.is_valid(text)).map_err(|error| {
            let message = fault.map_or(error.message, |fault| fault.message(None));
            Undecided::new_err((message, error.kind.name()))
        })
    }
}

#[pymethods]
impl Schema {
    #[new]
    #[pyo3(signature = (schema, *, dialect = None, formats = false, resources = None))]
    fn new(
        schema: &Bound<'_, PyAny>,
        dialect: Option<String>,
        formats: bool,
        resources: Option<&Bound<'_, PyMapping>>,
    ) -> PyResult<Self> {
        let mut options = SchemaOptions { dialect, formats, ..SchemaOptions::default() };
        for item in resources.map(|resources| resources.items()).transpose()?.into_iter().flatten()
        {
            let (uri, document): (String, Bound<'_, PyAny>) = item.extract()?;
            let text = input::source_or_text(&format!("the resource `{uri}`"), &document)?;
            options.resources.insert(&uri, &text).map_err(compile_error)?;
        }
        let text = input::source_or_text("the schema", schema)?;
        schema.py().detach(|| argwall::Schema::new(text, &options)).map(Self).map_err(compile_error)
    }

    /// Whether a Python value is valid. Raises `Undecided` if it is not JSON, or is over a limit.
    fn is_valid(&self, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        if tree::matches(&self.0, value) {
            return Ok(true);
        }
        let encoded = Encoded::new(value, &Limits::DEFAULT);
        self.decide(value.py(), encoded.text(), encoded.fault.as_deref())
    }

    /// Whether JSON text is valid. Raises `Undecided` if it is malformed, or is over a limit.
    fn is_valid_json(&self, text: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.decide(text.py(), &input::text(text)?, None)
    }
}
