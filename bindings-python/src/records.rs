//! The records that a handler is shown for the lookups that have fetched nothing.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

/// As [`argwall::Verdict::unfetched_records`] gives them.
#[derive(Default)]
pub struct UnfetchedRecords(Vec<(String, bool)>);

impl UnfetchedRecords {
    /// None for a tool with no lookups.
    #[inline]
    pub fn of(verdict: &argwall::Verdict<'_>) -> Option<Self> {
        verdict.core()?;
        let all: Vec<_> =
            verdict.unfetched_records().map(|(name, is_list)| (name.into(), is_list)).collect();
        (!all.is_empty()).then_some(Self(all))
    }

    /// Adds them to the records that were `found`.
    pub fn complete(&self, found: &Bound<'_, PyDict>) -> PyResult<()> {
        self.0.iter().try_for_each(|(name, is_list)| {
            found
                .call_method1("setdefault", (name, is_list.then(|| PyList::empty(found.py()))))
                .map(drop)
        })
    }
}
