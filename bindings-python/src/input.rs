//! What Python hands in: JSON text, values, callers and policies.

use std::borrow::Cow;
use std::path::PathBuf;

use argwall::server::refusal::Unwritable;
use argwall::{Document, Guard, Limits, Policy};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyMemoryView, PyNone, PyString};

use crate::encode::Encoded;
use crate::errors::compile_error;
use crate::left_out::LeftOut;
use crate::{decode, tree};

/// From this size a check lets other threads run. Below it, getting the GIL back would cost more.
const LARGE_BYTES: usize = 32 << 10;

/// Runs `work`, without the GIL if `is_slow`.
#[inline(always)]
pub fn detach_if<T: Ungil>(py: Python<'_>, is_slow: bool, work: impl FnOnce() -> T + Ungil) -> T {
    if is_slow { py.detach(work) } else { work() }
}

#[inline(always)]
pub fn is_large(text: &[u8]) -> bool {
    text.len() >= LARGE_BYTES
}

/// The bytes of JSON text. `bytes` and `str` are borrowed; what another thread could change is
/// copied.
#[inline(always)]
pub fn text<'a>(text: &'a Bound<'_, PyAny>) -> PyResult<Cow<'a, [u8]>> {
    match text.cast_exact::<PyBytes>() {
        Ok(bytes) => Ok(bytes.as_bytes().into()),
        Err(_) => other_text(text),
    }
}

fn other_text<'a>(text: &'a Bound<'_, PyAny>) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(string) = text.cast::<PyString>() {
        string.to_str().map(|string| string.as_bytes().into()).or_else(|_| {
            // A lone surrogate becomes invalid UTF-8, which the parser refuses.
            let bytes = string.call_method1("encode", ("utf-8", "surrogatepass"))?;
            Ok(bytes.cast::<PyBytes>()?.as_bytes().to_vec().into())
        })
    } else if text.is_instance_of::<PyBytes>()
        || text.is_instance_of::<PyByteArray>()
        || text.is_instance_of::<PyMemoryView>()
    {
        Ok(PyByteArray::from(text)?.to_vec().into())
    } else {
        let name = text.get_type().name()?;
        Err(PyTypeError::new_err(format!("JSON text must be bytes or str, not {name}")))
    }
}

/// The text of a value that is the server's own, so that a fault in it is an error.
pub fn whole(value: &Bound<'_, PyAny>) -> Result<Encoded, String> {
    let mut encoded = Encoded::new(value, &Limits::MAX);
    encoded.fault.take().map_or(Ok(encoded), |fault| Err(fault.clause()))
}

/// The JSON text of a value. Raises `ValueError` if JSON cannot hold it.
#[pyfunction]
pub fn dumps<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    Ok(PyBytes::new(value.py(), whole(value).map_err(PyValueError::new_err)?.text()))
}

/// The JSON text of tools, a schema or a policy, given as data.
pub fn source(what: &str, value: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    let not_json = |fault| argwall::CompileError::new(format!("cannot read {what}: {fault}"));
    Ok(whole(value).map_err(not_json).map_err(compile_error)?.text().to_vec())
}

/// [`source`], where JSON text is taken too.
pub fn source_or_text(what: &str, value: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    text(value).map(Cow::into_owned).or_else(|_| source(what, value))
}

#[inline]
pub fn caller(caller: Option<&Bound<'_, PyAny>>) -> PyResult<Option<Document>> {
    let read = |caller: &Bound<'_, PyAny>| {
        if !caller.is_instance_of::<PyDict>() {
            let name = caller.get_type().name()?;
            return Err(PyTypeError::new_err(format!("a caller must be a dict, not {name}")));
        }
        let not_json = |fault| PyTypeError::new_err(format!("the caller is not JSON: {fault}"));
        decode::parse(whole(caller).map_err(not_json)?.text())
    };
    caller.map(read).transpose()
}

/// A policy, given as a path or a dict.
pub fn policy(policy: Option<&Bound<'_, PyAny>>) -> PyResult<Policy> {
    let policy = match policy {
        None => Ok(Policy::default()),
        Some(data) if data.is_instance_of::<PyDict>() => {
            Policy::from_json(&String::from_utf8(source("the policy", data)?)?, None, None)
        }
        Some(path) => {
            let name = path.get_type().name()?;
            let wrong =
                |_| PyTypeError::new_err(format!("a policy is a path or a dict, not {name}"));
            Policy::from_file(path.extract::<PathBuf>().map_err(wrong)?)
        }
    };
    policy.map_err(compile_error)
}

/// A tool's name. One with a lone surrogate is no tool's, and is refused like any other.
#[inline(always)]
pub fn name<'a>(name: &'a Bound<'_, PyString>) -> Cow<'a, str> {
    tree::text(name).map_or_else(|| name.to_string_lossy(), Cow::Borrowed)
}

/// The arguments of a call, as JSON text.
pub enum Arguments<'a, 'py> {
    Value(Python<'py>, Encoded),
    Text(&'a Bound<'py, PyAny>, Cow<'a, [u8]>),
}

impl<'a, 'py> Arguments<'a, 'py> {
    /// Reads no more of `value` than the limits of the tool called `name` allow, and leaves out the long
    /// texts that the tool does not read.
    #[inline]
    pub fn of_value(
        py: Python<'py>,
        value: Option<&Bound<'py, PyAny>>,
        guard: Option<&Guard>,
        name: &str,
    ) -> Self {
        let (none, tool) = (PyNone::get(py), guard.and_then(|guard| guard.tool(name)));
        let value = value.unwrap_or(none.as_any());
        let (Some(guard), Some(tool)) = (guard, tool) else {
            return Self::Value(py, Encoded::new(value, &Limits::DEFAULT));
        };
        // A call that waits for records has only its text.
        let is_unread = |field: &str, bytes| {
            guard.leaves_unread(name, field, bytes)
                && tool.policy().is_ok_and(|policy| !policy.lookups.is_some())
        };
        let encoded = Encoded::abridged(value, &tool.limits(), &is_unread);
        let fits = encoded.left_out_bytes == 0
            || guard.has_room_for(name, encoded.text().len(), encoded.left_out_bytes);
        Self::Value(py, if fits { encoded } else { Encoded::new(value, &tool.limits()) })
    }

    #[inline(always)]
    pub fn of_text(object: &'a Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(Self::Text(object, text(object)?))
    }

    #[inline(always)]
    pub fn py(&self) -> Python<'py> {
        match self {
            Self::Value(py, _) => *py,
            Self::Text(object, _) => object.py(),
        }
    }

    #[inline(always)]
    pub fn text(&self) -> &[u8] {
        match self {
            Self::Value(_, encoded) => encoded.text(),
            Self::Text(_, text) => text,
        }
    }

    /// The object that holds the text, if it is a `bytes`.
    #[inline(always)]
    pub fn bytes(&self) -> Option<&Bound<'py, PyBytes>> {
        if let Self::Text(object, _) = self { object.cast_exact().ok() } else { None }
    }

    /// What the text is written without, if anything.
    #[inline(always)]
    pub fn left_out(&self) -> Option<LeftOut> {
        let Self::Value(py, encoded) = self else { return None };
        (encoded.left_out_bytes > 0).then(|| encoded.left_out.clone_ref(*py))
    }

    pub fn fault(&self) -> Option<&Unwritable> {
        if let Self::Value(_, encoded) = self { encoded.fault.as_deref() } else { None }
    }
}
