//! Python values as a tree that the core can check in place. Subclasses, tuples and large integers
//! are left to `encode`.

#![allow(unsafe_code, reason = "pyo3's safe iterators take three times as long")]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use argwall::{AcceptedCall, Document, Guard, Schema};
use argwall_core::fast::tree::{Tree, TreeNode};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use crate::long_text::{self, LONG_TEXT};

/// True only if the call is valid. False says nothing.
#[inline(always)]
pub fn is_accepted(guard: &Guard, name: &str, arguments: &Bound<'_, PyAny>) -> bool {
    guard.accepts_tree(name, BorrowedValue::<false>(arguments.py(), arguments.as_ptr()))
}

/// [`Guard::accept_tree`].
#[inline(always)]
pub fn accept<'a>(
    guard: &'a Guard,
    name: &'a str,
    caller: Option<&'a Document>,
    arguments: &Bound<'_, PyAny>,
) -> Option<AcceptedCall<'a>> {
    let _paused = PausedCollector::new(arguments.py());
    let root = BorrowedValue::<true>(arguments.py(), arguments.as_ptr());
    guard.accept_tree(name, caller, || Some(root))
}

/// True only if the value is valid. False says nothing.
#[inline(always)]
pub fn matches(schema: &Schema, value: &Bound<'_, PyAny>) -> bool {
    schema.tool().accepts_tree(BorrowedValue::<false>(value.py(), value.as_ptr()))
}

/// The text of an exact `str` with no lone surrogate.
#[inline(always)]
pub fn text<'a>(value: &'a Bound<'_, PyAny>) -> Option<&'a str> {
    BorrowedValue::<false>(value.py(), value.as_ptr()).text()
}

/// Keeps the garbage collector from running. Measuring a long string makes objects, which could start a
/// collection, whose finalizers could change the value under the check.
struct PausedCollector<'py> {
    _attached: Python<'py>,
    was_enabled: bool,
}

impl<'py> PausedCollector<'py> {
    #[inline(always)]
    fn new(py: Python<'py>) -> Self {
        // SAFETY: this thread is attached.
        Self { _attached: py, was_enabled: unsafe { ffi::PyGC_Disable() } != 0 }
    }
}

impl Drop for PausedCollector<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.was_enabled {
            // SAFETY: this thread is attached for as long as `_attached` lives.
            unsafe { ffi::PyGC_Enable() };
        }
    }
}

/// An object that is borrowed from its container. That holds since Python code can run only when a lone
/// surrogate raises an error, and that ends the whole walk.
///
/// A string keeps its UTF-8 once that has been asked for. Those of a request are `NEW`, and have none yet.
#[derive(Clone, Copy)]
struct BorrowedValue<'a, const NEW: bool>(Python<'a>, *mut PyObject);

impl<'a, const NEW: bool> BorrowedValue<'a, NEW> {
    /// The text of an exact `str` with no lone surrogate. Two keys of a subclass could be one text.
    #[inline(always)]
    fn text(self) -> Option<&'a str> {
        let mut length = MaybeUninit::uninit();
        // SAFETY: the object is alive, and a string owns the UTF-8 at `start`. With that comes its `length`.
        unsafe {
            (ffi::PyUnicode_CheckExact(self.1) != 0).then_some(())?;
            let start = ffi::PyUnicode_AsUTF8AndSize(self.1, length.as_mut_ptr());
            if start.is_null() {
                ffi::PyErr_Clear();
                return None;
            }
            let length = length.assume_init() as usize;
            Some(str::from_utf8_unchecked(slice::from_raw_parts(start.cast(), length)))
        }
    }

    /// # Safety
    ///
    /// The object must be an `int`.
    #[inline(always)]
    unsafe fn integer(self) -> Option<i64> {
        let mut overflow = 0;
        // SAFETY: the object is a live `int`, for which this call runs no Python code and cannot fail.
        let small = unsafe { ffi::PyLong_AsLongLongAndOverflow(self.1, &mut overflow) };
        (overflow == 0).then_some(small)
    }
}

impl<'a, const NEW: bool> Tree<'a> for BorrowedValue<'a, NEW> {
    type Items = ListItems<'a, NEW>;
    type Members = DictMembers<'a, NEW>;

    #[inline(always)]
    fn count_characters(self, is_unread: impl FnOnce() -> bool) -> Option<usize> {
        // SAFETY: the object is alive, and is taken for a string only once it is known to be one.
        let text = unsafe {
            let is_long = NEW
                && ffi::PyUnicode_CheckExact(self.1) != 0
                && ffi::PyUnicode_GetLength(self.1) >= LONG_TEXT;
            (is_long && is_unread()).then_some(())?;
            Bound::from_borrowed_ptr(self.0, self.1).cast_into_unchecked()
        };
        long_text::count_characters(&text)
    }

    #[inline(always)]
    fn read(self) -> Option<TreeNode<'a, Self::Items, Self::Members>> {
        // SAFETY: the object is alive, and each reader is given the type that was just tested for.
        unsafe {
            let kind = ffi::Py_TYPE(self.1);
            Some(if kind == &raw mut ffi::PyUnicode_Type {
                TreeNode::String(self.text()?)
            } else if kind == &raw mut ffi::PyLong_Type {
                TreeNode::Integer(self.integer()?)
            } else if kind == &raw mut ffi::PyDict_Type {
                TreeNode::Object(DictMembers { dict: self, position: 0 })
            } else if kind == &raw mut ffi::PyList_Type {
                TreeNode::Array(ListItems { list: self, indexes: 0..ffi::PyList_Size(self.1) })
            } else if kind == &raw mut ffi::PyBool_Type {
                TreeNode::Boolean(self.1 == ffi::Py_True())
            } else if kind == &raw mut ffi::PyFloat_Type {
                TreeNode::Float(
                    Some(ffi::PyFloat_AsDouble(self.1)).filter(|float| float.is_finite())?,
                )
            } else {
                (self.1 == ffi::Py_None()).then_some(TreeNode::Null)?
            })
        }
    }

    #[inline(always)]
    fn spell(self, check: impl FnOnce(&[u8]) -> Option<()>) -> Option<()> {
        // SAFETY: the object is alive, and each reader is given the exact type that was just tested for.
        unsafe {
            if ffi::PyFloat_CheckExact(self.1) != 0 {
                let float =
                    Some(ffi::PyFloat_AsDouble(self.1)).filter(|float| float.is_finite())?;
                check(zmij::Buffer::new().format_finite(float).as_bytes())
            } else {
                (ffi::PyLong_CheckExact(self.1) != 0).then_some(())?;
                check(itoa::Buffer::new().format(self.integer()?).as_bytes())
            }
        }
    }
}

struct ListItems<'a, const NEW: bool> {
    list: BorrowedValue<'a, NEW>,
    indexes: Range<isize>,
}

impl<'a, const NEW: bool> Iterator for ListItems<'a, NEW> {
    type Item = BorrowedValue<'a, NEW>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let BorrowedValue(py, list) = self.list;
        // SAFETY: the list is alive, and still has the size that `indexes` was made from.
        self.indexes
            .next()
            .map(|index| BorrowedValue(py, unsafe { ffi::PyList_GetItem(list, index) }))
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indexes.size_hint()
    }
}

impl<const NEW: bool> ExactSizeIterator for ListItems<'_, NEW> {}

#[derive(Clone)]
struct DictMembers<'a, const NEW: bool> {
    dict: BorrowedValue<'a, NEW>,
    position: isize,
}

impl<'a, const NEW: bool> Iterator for DictMembers<'a, NEW> {
    type Item = (Option<&'a str>, BorrowedValue<'a, NEW>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let BorrowedValue(py, dict) = self.dict;
        let (mut key, mut value) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: the dict is alive, and a member that is found has been written.
        let (key, value) = unsafe {
            let found =
                ffi::PyDict_Next(dict, &mut self.position, key.as_mut_ptr(), value.as_mut_ptr());
            (found != 0).then_some(())?;
            (key.assume_init(), value.assume_init())
        };
        Some((BorrowedValue::<NEW>(py, key).text(), BorrowedValue(py, value)))
    }
}
