//! Tells whether a tool has changed, without writing it out.

use pyo3::prelude::*;

use crate::copied::CopiedValue;

type Object<'py> = Bound<'py, PyAny>;

/// What the description and the schemas of a tool were like.
#[pyclass(frozen, module = "argwall._native")]
pub struct Likeness([Option<CopiedValue>; 3]);

#[pymethods]
impl Likeness {
    #[new]
    fn new(description: &Object<'_>, inputs: &Object<'_>, outputs: &Object<'_>) -> Self {
        Self(
            [description, inputs, outputs]
                .map(|value| CopiedValue::new(value).map(CopiedValue::compacted)),
        )
    }

    /// True only if they have the JSON that they had. It is never true for what is not plain data.
    fn matches(&self, description: &Object<'_>, inputs: &Object<'_>, outputs: &Object<'_>) -> bool {
        let mut pairs = self.0.iter().zip([description, inputs, outputs]);
        pairs.all(|(copy, value)| copy.as_ref().is_some_and(|copy| copy.matches(value)))
    }
}
