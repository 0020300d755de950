//! The caller of one request to a protected server.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use argwall::server::{Credentials, ResolvedCaller, VerifiedToken};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::sync::PyOnceLock;

use crate::decode;

/// A token's text, subject and client, and the JSON of its scopes and claims.
type AccessToken =
    (PyBackedStr, Option<PyBackedStr>, Option<PyBackedStr>, PyBackedBytes, Option<PyBackedBytes>);

#[pyclass(frozen, module = "argwall._native")]
pub struct Caller {
    pub inner: ResolvedCaller,
    claims: PyOnceLock<Py<PyAny>>,
}

#[pymethods]
impl Caller {
    #[new]
    #[pyo3(signature = (is_remote, given, token, session))]
    fn new(
        is_remote: bool,
        given: Option<&[u8]>,
        token: Option<AccessToken>,
        session: Option<&str>,
    ) -> Self {
        let token =
            token.as_ref().map(|(text, subject, client_id, scopes, claims)| VerifiedToken {
                text,
                subject: subject.as_deref(),
                client_id: client_id.as_deref(),
                scopes: Some(scopes),
                claims: claims.as_deref(),
            });
        let inner = ResolvedCaller::of(&Credentials { is_remote, given, token, session });
        Self { inner, claims: PyOnceLock::new() }
    }

    #[staticmethod]
    fn unreadable() -> Self {
        Self { inner: ResolvedCaller::unreadable(), claims: PyOnceLock::new() }
    }

    #[getter]
    fn claims(&self, py: Python<'_>) -> PyResult<&Py<PyAny>> {
        let decode = || decode::text(py, &self.inner.shown_claims()).map(Bound::unbind);
        self.claims.get_or_try_init(py, decode)
    }

    /// A number that is the same for the requests that are shown one list.
    #[getter]
    fn audience(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(self.inner.audience())
    }
}
