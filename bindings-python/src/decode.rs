//! Parsed JSON to Python values. Recursion is bounded by the parser's depth limit.

use argwall::server::Answer;
use argwall::{Document, Limits, Value};
use argwall_core::json::Type;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList};

pub fn parse(text: &[u8]) -> PyResult<Document> {
    Document::parse(text, &Limits::MAX).map_err(|error| PyValueError::new_err(error.message))
}

pub fn text<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    value(py, parse(text)?.root())
}

/// A result as a dict, or an error as its code and message.
pub fn answer(py: Python<'_>, answer: Answer) -> PyResult<Bound<'_, PyAny>> {
    match answer {
        Answer::Result(json) => text(py, json.as_bytes()),
        Answer::Error { code, message } => (code, message).into_bound_py_any(py),
    }
}

pub fn value<'py>(py: Python<'py>, json: Value<'_>) -> PyResult<Bound<'py, PyAny>> {
    match json.kind() {
        Type::Null | Type::Boolean => json.as_bool().into_bound_py_any(py),
        Type::String => json.as_str().into_bound_py_any(py),
        Type::Number => {
            number(py, &String::from_utf8_lossy(json.number_text().unwrap_or_default()))
        }
        Type::Array => {
            let list = PyList::empty(py);
            json.children().try_for_each(|item| list.append(value(py, item)?))?;
            Ok(list.into_any())
        }
        Type::Object => {
            let dict = PyDict::new(py);
            json.children()
                .try_for_each(|member| dict.set_item(member.key(), value(py, member)?))?;
            Ok(dict.into_any())
        }
    }
}

/// What `json.loads` gives, or a `Decimal` where that would be infinite or an error.
fn number<'py>(py: Python<'py>, spelling: &str) -> PyResult<Bound<'py, PyAny>> {
    let usual = if let Ok(small) = spelling.parse::<i64>() {
        Some(small.into_bound_py_any(py)?)
    } else if spelling.contains(['.', 'e', 'E']) {
        let finite = spelling.parse::<f64>().ok().filter(|float| float.is_finite());
        finite.map(|float| float.into_bound_py_any(py)).transpose()?
    } else {
        py.get_type::<PyInt>().call1((spelling,)).ok()
    };
    usual.map_or_else(|| py.import("decimal")?.call_method1("Decimal", (spelling,)), Ok)
}
