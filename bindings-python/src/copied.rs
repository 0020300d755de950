//! A flat copy of a Python value, which shares its strings. A verdict keeps one, so that its arguments
//! stay what was checked without having been written out as text.

#![allow(unsafe_code, reason = "pyo3's safe iterators take three times as long")]

use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use argwall_core::fast::tree::{Tree, TreeNode};
use pyo3::IntoPyObjectExt;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

/// Larger and deeper values are left to the text, which has the policy's own limits.
const MOST_TOKENS: usize = 1 << 18;
const MOST_DEPTH: u32 = 32;
/// A larger buffer is freed rather than used again.
const MOST_IDLE_TOKENS: usize = 1 << 15;

/// A buffer to use again. The GIL guards it, which spares each call two searches for its thread's data.
static IDLE: AtomicPtr<Tokens> = AtomicPtr::new(ptr::null_mut());

#[inline(always)]
fn replace_idle(_attached: Python<'_>, tokens: Option<Box<Tokens>>) -> Option<Box<Tokens>> {
    let idle = IDLE.load(Relaxed);
    IDLE.store(tokens.map_or(ptr::null_mut(), Box::into_raw), Relaxed);
    // SAFETY: only boxes are stored, and under the GIL no other thread has loaded this one.
    (!idle.is_null()).then(|| unsafe { Box::from_raw(idle) })
}

/// A container is followed by its `span - 1` tokens: each item, or each key and then its value.
#[derive(Clone, Copy)]
enum CopiedToken {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// An exact `str`, of which the copy owns a reference, and the UTF-8 that the `str` owns. The count is
    /// changed in place, as the C macros of Python 3.10's stable ABI do; pyo3 would make a call each time.
    String {
        length: u32,
        object: *mut PyObject,
        text: *const u8,
    },
    Array {
        count: u32,
        span: u32,
    },
    Object {
        span: u32,
    },
}

#[derive(Default)]
struct Tokens(Vec<CopiedToken>);

/// One word, since moving a vector that has just grown stalls the processor. Only `drop` takes the tokens.
pub struct CopiedValue(ManuallyDrop<Box<Tokens>>);

// SAFETY: the pointers are to immutable strings that the copy keeps alive, and their reference counts
// are touched only by a thread that is attached.
unsafe impl Send for CopiedValue {}
// SAFETY: a shared copy is only read, and the strings that it points to are immutable and alive.
unsafe impl Sync for CopiedValue {}

impl CopiedValue {
    /// `None` for what is left to the text: subclasses, tuples, large integers and what JSON cannot hold.
    #[inline(always)]
    pub fn new(value: &Bound<'_, PyAny>) -> Option<Self> {
        let mut copy = Self(ManuallyDrop::new(replace_idle(value.py(), None).unwrap_or_default()));
        // SAFETY: `value` is alive, and this thread is attached.
        unsafe { copy.0.push(value.as_ptr(), MOST_DEPTH) }.map(|()| copy)
    }

    #[inline]
    pub fn root(&self) -> impl Tree<'_> {
        CopiedPlace(&self.0.0)
    }

    /// The same copy with no room to spare, for one that is kept long.
    pub fn compacted(mut self) -> Self {
        self.0.0.shrink_to_fit();
        self
    }

    /// Whether a copy of `value` would be the same as this one.
    pub fn matches(&self, value: &Bound<'_, PyAny>) -> bool {
        // SAFETY: `value` is alive, and this thread is attached.
        unsafe { CopiedPlace(&self.0.0).skip_if_same(value.as_ptr()) }.is_some()
    }

    /// New containers, with the same strings.
    pub fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        CopiedPlace(&self.0.0).to_python(py)
    }
}

impl Tokens {
    /// # Safety
    ///
    /// `value` must be alive, and this thread attached. The items of containers are borrowed, which holds
    /// since Python code can run only when an error is raised, and that ends the whole walk.
    #[inline(always)]
    unsafe fn push(&mut self, value: *mut PyObject, depth: u32) -> Option<()> {
        // SAFETY: `value` is alive, and each reader is given the exact type that was just tested for.
        let token = unsafe {
            let kind = ffi::Py_TYPE(value);
            if kind == &raw mut ffi::PyUnicode_Type {
                return self.push_string(value);
            } else if kind == &raw mut ffi::PyLong_Type {
                let mut overflow = 0;
                let integer = ffi::PyLong_AsLongLongAndOverflow(value, &mut overflow);
                (overflow == 0).then_some(CopiedToken::Integer(integer))?
            } else if kind == &raw mut ffi::PyFloat_Type {
                CopiedToken::Float(
                    Some(ffi::PyFloat_AsDouble(value)).filter(|float| float.is_finite())?,
                )
            } else if kind == &raw mut ffi::PyDict_Type {
                return self.push_dict(value, depth.checked_sub(1)?);
            } else if kind == &raw mut ffi::PyList_Type {
                return self.push_list(value, depth.checked_sub(1)?);
            } else if kind == &raw mut ffi::PyBool_Type {
                CopiedToken::Boolean(value == ffi::Py_True())
            } else {
                (value == ffi::Py_None()).then_some(CopiedToken::Null)?
            }
        };
        self.0.push(token);
        Some(())
    }

    /// # Safety
    ///
    /// As for `push`, of an exact `str`.
    #[inline(always)]
    unsafe fn push_string(&mut self, object: *mut PyObject) -> Option<()> {
        let mut length = MaybeUninit::uninit();
        // SAFETY: `object` is a live `str`, whose `length` comes with its text. The reference that is
        // taken here is given up by `drop`.
        unsafe {
            let text = ffi::PyUnicode_AsUTF8AndSize(object, length.as_mut_ptr()).cast::<u8>();
            if text.is_null() {
                ffi::PyErr_Clear();
                return None;
            }
            self.0.push(CopiedToken::String {
                length: length.assume_init().try_into().ok()?,
                object,
                text,
            });
            (*object).ob_refcnt += 1;
        }
        Some(())
    }

    /// # Safety
    ///
    /// As for `push`, of an exact `dict`.
    #[inline(never)]
    unsafe fn push_dict(&mut self, dict: *mut PyObject, depth: u32) -> Option<()> {
        let (mut position, mut key, mut value) = (0, ptr::null_mut(), ptr::null_mut());
        // SAFETY: `dict` is a live dict that cannot change meanwhile, so each of its `count` members
        // gives a live key and value. A key is read as a `str` only if it is one.
        unsafe {
            let count = ffi::PyDict_Size(dict) as usize;
            let start = self.open(2 * count)?;
            for _ in 0..count {
                ffi::PyDict_Next(dict, &mut position, &mut key, &mut value);
                (ffi::PyUnicode_CheckExact(key) != 0).then_some(())?;
                self.push_string(key)?;
                self.push(value, depth)?;
            }
            self.0[start] = CopiedToken::Object { span: (self.0.len() - start) as u32 };
        }
        Some(())
    }

    /// # Safety
    ///
    /// As for `push`, of an exact `list`.
    #[inline(never)]
    unsafe fn push_list(&mut self, list: *mut PyObject, depth: u32) -> Option<()> {
        // SAFETY: `list` is a live list that cannot change meanwhile, so each index below `count` gives
        // a live item.
        unsafe {
            let count = ffi::PyList_Size(list);
            let start = self.open(count as usize)?;
            for index in 0..count {
                self.push(ffi::PyList_GetItem(list, index), depth)?;
            }
            let span = (self.0.len() - start) as u32;
            self.0[start] = CopiedToken::Array { count: count as u32, span };
        }
        Some(())
    }

    /// Holds the place of a container. The limit also bounds the time for a value that shares its parts.
    #[inline(always)]
    fn open(&mut self, children: usize) -> Option<usize> {
        let start = self.0.len();
        (start + children < MOST_TOKENS).then(|| self.0.push(CopiedToken::Null))?;
        Some(start)
    }
}

impl Drop for CopiedValue {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self` is not used again.
        let mut tokens = unsafe { ManuallyDrop::take(&mut self.0) };
        Python::attach(|py| {
            for token in &tokens.0 {
                if let CopiedToken::String { object, .. } = *token {
                    // SAFETY: the copy owns this reference, and this thread is attached.
                    unsafe {
                        if (*object).ob_refcnt > 1 {
                            (*object).ob_refcnt -= 1
                        } else {
                            ffi::Py_DECREF(object)
                        }
                    }
                }
            }
            if tokens.0.capacity() <= MOST_IDLE_TOKENS {
                tokens.0.clear();
                if let Some(other) = replace_idle(py, Some(tokens)) {
                    drop(other);
                }
            }
        });
    }
}

/// The tokens of a whole copy from one value on.
#[derive(Clone, Copy)]
struct CopiedPlace<'a>(&'a [CopiedToken]);

impl<'a> CopiedPlace<'a> {
    /// The first value, which it moves past.
    #[inline(always)]
    fn advance(&mut self) -> Option<Self> {
        let (first, span) = (*self, self.0.first()?.span());
        self.0 = self.0.get(span..)?;
        Some(first)
    }

    #[inline(always)]
    fn children(self, span: u32) -> Option<Self> {
        self.0.get(1..span as usize).map(Self)
    }

    #[inline(always)]
    fn text(self) -> Option<&'a str> {
        let CopiedToken::String { length, text, .. } = *self.0.first()? else { return None };
        // SAFETY: the copy outlives `'a`, and keeps alive the `str` that owns these bytes of UTF-8.
        Some(unsafe { str::from_utf8_unchecked(slice::from_raw_parts(text, length as usize)) })
    }

    /// Moves past the first value, if `value` is the same.
    ///
    /// # Safety
    ///
    /// As for [`Tokens::push`].
    #[inline(always)]
    unsafe fn skip_if_same(&mut self, value: *mut PyObject) -> Option<()> {
        let first = self.advance()?;
        // Most strings are the very objects that were copied, and so need not be read.
        let is_identical =
            matches!(first.0[0], CopiedToken::String { object, .. } if object == value);
        // SAFETY: the caller's promise is the same.
        (is_identical || unsafe { first.is_same(value) }?).then_some(())
    }

    /// # Safety
    ///
    /// As for [`Tokens::push`].
    unsafe fn is_same(self, value: *mut PyObject) -> Option<bool> {
        let mut children = Self(self.0.get(1..self.0[0].span())?);
        // SAFETY: `value` is alive, each reader is given the exact type that was just tested for, and the
        // items of a container are live since none of these readers runs Python code.
        Some(unsafe {
            match self.0[0] {
                CopiedToken::Null => value == ffi::Py_None(),
                CopiedToken::Boolean(truth) => {
                    value == if truth { ffi::Py_True() } else { ffi::Py_False() }
                }
                CopiedToken::Integer(integer) if ffi::PyLong_CheckExact(value) != 0 => {
                    let mut overflow = 0;
                    ffi::PyLong_AsLongLongAndOverflow(value, &mut overflow) == integer
                        && overflow == 0
                }
                CopiedToken::Float(float) if ffi::PyFloat_CheckExact(value) != 0 => {
                    ffi::PyFloat_AsDouble(value).to_bits() == float.to_bits()
                }
                CopiedToken::String { object, .. } if ffi::PyUnicode_CheckExact(value) != 0 => {
                    ffi::PyUnicode_Compare(object, value) == 0
                }
                CopiedToken::Array { count, .. } if ffi::PyList_CheckExact(value) != 0 => {
                    (ffi::PyList_Size(value) == count as isize).then_some(())?;
                    (0..count as isize)
                        .all(|at| children.skip_if_same(ffi::PyList_GetItem(value, at)).is_some())
                }
                CopiedToken::Object { .. } if ffi::PyDict_CheckExact(value) != 0 => {
                    let (mut position, mut key, mut member) = (0, ptr::null_mut(), ptr::null_mut());
                    while ffi::PyDict_Next(value, &mut position, &mut key, &mut member) != 0 {
                        children.skip_if_same(key)?;
                        children.skip_if_same(member)?;
                    }
                    children.0.is_empty()
                }
                _ => false,
            }
        })
    }

    fn to_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let mut children = Self(&self.0[1..self.0[0].span()]);
        match self.0[0] {
            CopiedToken::Null => Ok(py.None().into_bound(py)),
            CopiedToken::Boolean(truth) => truth.into_bound_py_any(py),
            CopiedToken::Integer(integer) => integer.into_bound_py_any(py),
            CopiedToken::Float(float) => float.into_bound_py_any(py),
            // SAFETY: the copy keeps `object` alive.
            CopiedToken::String { object, .. } => {
                Ok(unsafe { Bound::from_borrowed_ptr(py, object) })
            }
            CopiedToken::Array { .. } => {
                let list = PyList::empty(py);
                while let Some(item) = children.advance() {
                    list.append(item.to_python(py)?)?;
                }
                Ok(list.into_any())
            }
            CopiedToken::Object { .. } => {
                let dict = PyDict::new(py);
                while let Some((key, value)) = children.advance().zip(children.advance()) {
                    dict.set_item(key.to_python(py)?, value.to_python(py)?)?;
                }
                Ok(dict.into_any())
            }
        }
    }
}

impl CopiedToken {
    #[inline(always)]
    fn span(&self) -> usize {
        match *self {
            Self::Array { span, .. } | Self::Object { span } => span as usize,
            _ => 1,
        }
    }
}

impl<'a> Tree<'a> for CopiedPlace<'a> {
    type Items = CopiedItems<'a>;
    type Members = CopiedMembers<'a>;

    #[inline(always)]
    fn read(self) -> Option<TreeNode<'a, CopiedItems<'a>, CopiedMembers<'a>>> {
        Some(match *self.0.first()? {
            CopiedToken::Null => TreeNode::Null,
            CopiedToken::Boolean(truth) => TreeNode::Boolean(truth),
            CopiedToken::Integer(integer) => TreeNode::Integer(integer),
            CopiedToken::Float(float) => TreeNode::Float(float),
            CopiedToken::String { .. } => TreeNode::String(self.text()?),
            CopiedToken::Array { count, span } => {
                TreeNode::Array(CopiedItems { rest: self.children(span)?, count })
            }
            CopiedToken::Object { span } => TreeNode::Object(CopiedMembers(self.children(span)?)),
        })
    }

    #[inline(always)]
    fn spell(self, check: impl FnOnce(&[u8]) -> Option<()>) -> Option<()> {
        match *self.0.first()? {
            CopiedToken::Integer(integer) => check(itoa::Buffer::new().format(integer).as_bytes()),
            CopiedToken::Float(float) => check(zmij::Buffer::new().format_finite(float).as_bytes()),
            _ => None,
        }
    }
}

struct CopiedItems<'a> {
    rest: CopiedPlace<'a>,
    count: u32,
}

impl<'a> Iterator for CopiedItems<'a> {
    type Item = CopiedPlace<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<CopiedPlace<'a>> {
        self.rest.advance().inspect(|_| self.count -= 1)
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count as usize, Some(self.count as usize))
    }
}

impl ExactSizeIterator for CopiedItems<'_> {}

#[derive(Clone)]
struct CopiedMembers<'a>(CopiedPlace<'a>);

impl<'a> Iterator for CopiedMembers<'a> {
    type Item = (Option<&'a str>, CopiedPlace<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let key = self.0.text()?;
        self.0.0 = &self.0.0[1..];
        Some((Some(key), self.0.advance()?))
    }
}
