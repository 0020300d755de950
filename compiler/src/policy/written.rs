//! A policy's values, with their places in its text.

use crate::spans::Span;

/// A value and where it was written.
#[derive(Clone, Debug)]
pub(super) struct Written<T> {
    pub(super) value: T,
    pub(super) span: Span,
}

/// A key that may be left out.
pub(super) type Setting<T> = Option<Written<T>>;

/// The decoded segments of a field's path. Only a schema can tell an index from a name.
pub(super) type Pointer = Written<Vec<String>>;
