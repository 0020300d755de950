//! Python values to JSON text, in one walk into a buffer that each thread reuses.
//!
//! The walk stops at a limit, or at a value that JSON cannot hold, and leaves a text that the core
//! refuses for that reason. So such a call takes the same path as any other, and the walk only adds
//! where in the value the fault lies. Subclasses are read as their base type: no method is called.

#![allow(unsafe_code, reason = "pyo3's safe iterators take three times as long")]

use std::cell::Cell;
use std::ops::Range;
use std::{ptr, slice};

use argwall::server::json;
use argwall::server::refusal::{PathPart, Unwritable, UnwritableCause};
use argwall::{Kind, Limits};
use argwall_core::json::write;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::left_out::LeftOut;
use crate::long_text::LONG_TEXT;

/// A larger buffer is freed rather than used again.
const MOST_IDLE_BYTES: usize = 1 << 20;

thread_local! {
    static IDLE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// The JSON text of a value.
pub struct Encoded {
    text: Vec<u8>,
    /// Why the text is not whole. A text over a limit speaks for itself.
    pub fault: Option<Box<Unwritable>>,
    pub left_out: LeftOut,
    /// The size of those texts in UTF-8.
    pub left_out_bytes: u64,
}

/// Whether nothing reads a text of this many bytes in this top-level field.
type IsUnread<'a> = &'a dyn Fn(&str, u64) -> bool;

/// The kind of refusal that the core gives the text of such a value.
pub fn kind_of(fault: &Unwritable) -> Kind {
    if fault.cause == UnwritableCause::Cycle { Kind::Limit } else { Kind::Malformed }
}

impl Encoded {
    #[inline]
    pub fn new(value: &Bound<'_, PyAny>, limits: &Limits) -> Self {
        Self::abridged(value, limits, &|_, _| false)
    }

    /// With a short text in the place of each long one that `is_unread`.
    #[inline]
    pub fn abridged(value: &Bound<'_, PyAny>, limits: &Limits, is_unread: IsUnread<'_>) -> Self {
        let mut text = IDLE.try_with(Cell::take).unwrap_or_default();
        text.clear();
        let mut walk = JsonWalk {
            py: value.py(),
            text,
            most_bytes: limits.bytes as usize,
            top_depth: limits.depth.wrapping_sub(1),
            is_unread,
            left_out: LeftOut::default(),
            left_out_bytes: 0,
        };
        // SAFETY: `value` is alive, and this thread is attached.
        let outcome = unsafe { walk.value(value.as_ptr(), limits.depth) };
        let fault = outcome.err().and_then(|stop| stop.describe(&walk.text));
        Self {
            text: walk.text,
            fault,
            left_out: walk.left_out,
            left_out_bytes: walk.left_out_bytes,
        }
    }

    #[inline]
    pub fn text(&self) -> &[u8] {
        &self.text
    }
}

impl Drop for Encoded {
    #[inline]
    fn drop(&mut self) {
        if self.text.capacity() <= MOST_IDLE_BYTES {
            _ = IDLE.try_with(|idle| idle.set(std::mem::take(&mut self.text)));
        }
    }
}

/// Why the walk ended early, and the containers around that place, innermost first.
struct Stop {
    cause: StopCause,
    path: Vec<(*mut PyObject, ChildPlace)>,
}

enum StopCause {
    Size,
    Depth,
    Unwritable(UnwritableCause),
}

enum ChildPlace {
    Index(isize),
    /// Where the quoted key lies in the text.
    Key(Range<usize>),
}

type Walked = Result<(), Box<Stop>>;

#[cold]
fn stop(cause: StopCause) -> Walked {
    Err(Box::new(Stop { cause, path: Vec::new() }))
}

impl Stop {
    #[cold]
    fn inside(mut self: Box<Self>, container: *mut PyObject, position: ChildPlace) -> Box<Self> {
        self.path.push((container, position));
        self
    }

    #[cold]
    fn describe(self, text: &[u8]) -> Option<Box<Unwritable>> {
        let Self { cause, mut path } = self;
        path.reverse();
        let cause = match cause {
            StopCause::Size => return None,
            StopCause::Unwritable(cause) => cause,
            StopCause::Depth => {
                let is_repeated =
                    |&at: &usize| path[..at].iter().any(|outer| outer.0 == path[at].0);
                path.truncate((0..path.len()).find(is_repeated)?);
                UnwritableCause::Cycle
            }
        };
        let part = |(_, position)| match position {
            ChildPlace::Index(index) => PathPart::Index(index as usize),
            ChildPlace::Key(key) => {
                PathPart::Key(json::string(&text[key]).unwrap_or_default().into())
            }
        };
        Some(Box::new(Unwritable { path: path.into_iter().map(part).collect(), cause }))
    }
}

struct JsonWalk<'a, 'py> {
    py: Python<'py>,
    text: Vec<u8>,
    most_bytes: usize,
    /// The depth that is left for a top-level field.
    top_depth: u32,
    is_unread: IsUnread<'a>,
    left_out: LeftOut,
    left_out_bytes: u64,
}

/// Each `unsafe fn` here needs a live object, of the type that it is named for.
///
/// Items are borrowed from their containers. Python code can run only while a large integer is
/// spelt or an error is raised, so containers and such integers are held by a reference of our own.
impl JsonWalk<'_, '_> {
    #[inline(always)]
    unsafe fn value(&mut self, value: *mut PyObject, depth: u32) -> Walked {
        // SAFETY: `value` is alive, and each reader is given the type that was just tested for.
        unsafe {
            let kind = ffi::Py_TYPE(value);
            if kind == &raw mut ffi::PyUnicode_Type {
                self.string(value)
            } else if kind == &raw mut ffi::PyLong_Type {
                self.integer(value)
            } else if kind == &raw mut ffi::PyDict_Type {
                self.dict(value, depth)
            } else if kind == &raw mut ffi::PyList_Type {
                self.array(value, ffi::PyList_Size, ffi::PyList_GetItem, depth)
            } else {
                self.other(value, depth)
            }
        }
    }

    #[inline(never)]
    unsafe fn other(&mut self, value: *mut PyObject, depth: u32) -> Walked {
        // SAFETY: `value` is alive, and each reader is given the type that was just tested for, or a
        // subclass of it, which has the same layout.
        unsafe {
            if value == ffi::Py_True() {
                self.put(b"true")
            } else if value == ffi::Py_False() {
                self.put(b"false")
            } else if value == ffi::Py_None() {
                self.put(b"null")
            } else if ffi::PyFloat_Check(value) != 0 {
                self.float(ffi::PyFloat_AsDouble(value))
            } else if ffi::PyUnicode_Check(value) != 0 {
                self.string(value)
            } else if ffi::PyLong_Check(value) != 0 {
                self.integer(value)
            } else if ffi::PyDict_Check(value) != 0 {
                self.dict(value, depth)
            } else if ffi::PyList_Check(value) != 0 {
                self.array(value, ffi::PyList_Size, ffi::PyList_GetItem, depth)
            } else if ffi::PyTuple_Check(value) != 0 {
                self.array(value, ffi::PyTuple_Size, ffi::PyTuple_GetItem, depth)
            } else {
                self.not_json(b"?", UnwritableCause::Type(self.type_name(value)))
            }
        }
    }

    #[inline(never)]
    unsafe fn dict(&mut self, dict: *mut PyObject, depth: u32) -> Walked {
        self.text.push(b'{');
        let Some(depth) = depth.checked_sub(1) else { return stop(StopCause::Depth) };
        let (mut position, mut key, mut value) = (0, ptr::null_mut(), ptr::null_mut());
        // SAFETY: `dict` is a live dict, and `_held` keeps it so. `PyDict_Next` gives live objects, even
        // from a dict that has changed meanwhile, and each is read before any Python code can run.
        unsafe {
            let _held = Bound::from_borrowed_ptr(self.py, dict);
            for _ in 0..ffi::PyDict_Size(dict) {
                if ffi::PyDict_Next(dict, &mut position, &mut key, &mut value) == 0 {
                    break;
                }
                if ffi::PyUnicode_CheckExact(key) == 0 && ffi::PyUnicode_Check(key) == 0 {
                    let fault = UnwritableCause::KeyType(self.type_name(key));
                    return self.not_json(b"?", fault);
                }
                let start = self.text.len();
                self.string(key)?;
                let (field, key) = (key, start..self.text.len());
                self.text.push(b':');
                if depth == self.top_depth
                    && ffi::PyUnicode_CheckExact(value) != 0
                    && ffi::PyUnicode_GetLength(value) >= LONG_TEXT
                {
                    self.long_text(field, value)
                        .map_err(|stop| stop.inside(dict, ChildPlace::Key(key)))?;
                    self.separate()?;
                    continue;
                }
                self.value(value, depth).map_err(|stop| stop.inside(dict, ChildPlace::Key(key)))?;
                self.separate()?;
            }
        }
        self.close(b'}')
    }

    /// Writes the `text` of a top-level `field`, or leaves it out.
    #[inline(never)]
    unsafe fn long_text(&mut self, field: *mut PyObject, text: *mut PyObject) -> Walked {
        // SAFETY: both are live strings, and these references keep them so.
        let [field, text] = [field, text].map(|string| unsafe {
            Bound::from_borrowed_ptr(self.py, string).cast_into_unchecked::<PyString>()
        });
        let bytes = text.to_str().map_or(0, |text| text.len() as u64);
        let is_exact = field.is_exact_instance_of::<PyString>();
        if is_exact && field.to_str().is_ok_and(|field| (self.is_unread)(field, bytes)) {
            self.left_out.0.push((field.unbind(), text.unbind()));
            self.left_out_bytes += bytes;
            return self.put(br#""-""#);
        }
        // SAFETY: `text` is a live `str`.
        unsafe { self.string(text.as_ptr()) }
    }

    #[inline(never)]
    unsafe fn array(
        &mut self,
        array: *mut PyObject,
        size: unsafe extern "C" fn(*mut PyObject) -> isize,
        item: unsafe extern "C" fn(*mut PyObject, isize) -> *mut PyObject,
        depth: u32,
    ) -> Walked {
        self.text.push(b'[');
        let Some(depth) = depth.checked_sub(1) else { return stop(StopCause::Depth) };
        // SAFETY: `array` is alive and of the type that `size` and `item` are for, and `_held` keeps it
        // alive. `item` checks its index, and gives a live object or null.
        unsafe {
            let _held = Bound::from_borrowed_ptr(self.py, array);
            for index in 0..size(array) {
                let value = item(array, index);
                if value.is_null() {
                    // Another thread has shortened the list, which ends here.
                    ffi::PyErr_Clear();
                    break;
                }
                self.value(value, depth)
                    .map_err(|stop| stop.inside(array, ChildPlace::Index(index)))?;
                self.separate()?;
            }
        }
        self.close(b']')
    }

    /// Ends an item. The size test also bounds the time spent on a value that shares its parts.
    #[inline(always)]
    fn separate(&mut self) -> Walked {
        self.text.push(b',');
        if self.text.len() > self.most_bytes { stop(StopCause::Size) } else { Ok(()) }
    }

    #[inline(always)]
    fn close(&mut self, bracket: u8) -> Walked {
        match self.text.last_mut() {
            Some(comma @ b',') => *comma = bracket,
            _ => self.text.push(bracket),
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn string(&mut self, string: *mut PyObject) -> Walked {
        let mut length = 0;
        // SAFETY: `string` is a live `str`, which owns `length` bytes at `start`, and no Python code runs meanwhile.
        let content = unsafe {
            let start = ffi::PyUnicode_AsUTF8AndSize(string, &mut length);
            if start.is_null() {
                return self.not_json(br#""\udc00""#, UnwritableCause::LoneSurrogate);
            }
            slice::from_raw_parts(start.cast::<u8>(), length as usize)
        };
        if !put_short_plain_string(content, &mut self.text) {
            self.any_string(content);
        }
        Ok(())
    }

    #[inline(never)]
    fn any_string(&mut self, content: &[u8]) {
        // What is cut off here would be past the size limit, so the text is refused unread.
        let content = &content[..content.len().min(self.most_bytes)];
        self.text.reserve(content.len() + 2);
        write::string(content, &mut |piece: &[u8]| self.text.extend_from_slice(piece));
    }

    #[inline(always)]
    unsafe fn integer(&mut self, integer: *mut PyObject) -> Walked {
        let mut overflow = 0;
        // SAFETY: `integer` is a live `int`, for which this call runs no Python code and cannot fail.
        unsafe {
            let small = ffi::PyLong_AsLongLongAndOverflow(integer, &mut overflow);
            match (overflow, small) {
                (0, 0..100_000_000) => put_short_integer(small as u64, &mut self.text),
                (0, _) => return self.put(itoa::Buffer::new().format(small).as_bytes()),
                _ => return self.large_integer(integer),
            }
        }
        Ok(())
    }

    #[cold]
    unsafe fn large_integer(&mut self, integer: *mut PyObject) -> Walked {
        // SAFETY: `integer` is alive, and `held` keeps it so. `PyNumber_ToBase` gives a new reference, or null and an error.
        let digits = unsafe {
            let held = Bound::from_borrowed_ptr(self.py, integer);
            Bound::from_owned_ptr_or_err(self.py, ffi::PyNumber_ToBase(held.as_ptr(), 10))
        };
        match digits {
            Ok(digits) => self.put(digits.to_string().as_bytes()),
            Err(_) => self.not_json(b"?", UnwritableCause::TooManyDigits),
        }
    }

    fn float(&mut self, number: f64) -> Walked {
        if number.is_finite() {
            self.put(zmij::Buffer::new().format_finite(number).as_bytes())
        } else {
            self.not_json(b"NaN", UnwritableCause::Value(number.to_string()))
        }
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) -> Walked {
        self.text.extend_from_slice(bytes);
        Ok(())
    }

    /// Ends the text with a `spelling` that no JSON parser takes.
    #[cold]
    fn not_json(&mut self, spelling: &[u8], fault: UnwritableCause) -> Walked {
        drop(PyErr::take(self.py));
        self.text.extend_from_slice(spelling);
        stop(StopCause::Unwritable(fault))
    }

    #[cold]
    unsafe fn type_name(&self, value: *mut PyObject) -> String {
        // SAFETY: `value` is alive.
        let name = unsafe { Bound::from_borrowed_ptr(self.py, value) }.get_type().name();
        name.map(|name| name.to_string()).unwrap_or_default().chars().take(60).collect()
    }
}

/// Each byte of a word, set to one.
const ONES: u64 = u64::MAX / 255;

/// Nonzero if a byte of `word` is a quote, a backslash or a control character.
#[inline(always)]
fn escapes(word: u64) -> u64 {
    // Flipping bit 1 turns the quote into 0x20, and keeps the control characters below it.
    let low = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
    let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
    (low | backslash) & !word & (ONES * 0x80)
}

/// Appends a quoted string of at most 64 bytes, unless it needs an escape. Most strings in a call
/// are such, and overlapping words move them faster than a call to `memcpy` would.
#[inline(always)]
fn put_short_plain_string(content: &[u8], text: &mut Vec<u8>) -> bool {
    let length = content.len();
    if length > 64 {
        return false;
    }
    text.reserve(64 + 2);
    // SAFETY: every read lies within `content`, and every write within the `length + 2` bytes that
    // were reserved. All of those are written before `set_len`.
    unsafe {
        let (from, to) = (content.as_ptr(), text.as_mut_ptr().add(text.len() + 1));
        let mut found = 0;
        if length >= 8 {
            let mut copy = |at: usize| {
                let word = from.add(at).cast::<u64>().read_unaligned();
                to.add(at).cast::<u64>().write_unaligned(word);
                found |= escapes(word);
            };
            let mut at = 0;
            while at + 8 < length {
                copy(at);
                at += 8;
            }
            copy(length - 8);
        } else if length >= 4 {
            let [head, tail] = [0, length - 4].map(|at| {
                let half = from.add(at).cast::<u32>().read_unaligned();
                to.add(at).cast::<u32>().write_unaligned(half);
                u64::from(half)
            });
            found = escapes(head << 32 | tail);
        } else if length > 0 {
            let word = [0, length / 2, length - 1].iter().fold(ONES * 0x20, |word, &at| {
                *to.add(at) = *from.add(at);
                word << 8 | u64::from(*from.add(at))
            });
            found = escapes(word);
        }
        if found == 0 {
            (*to.sub(1), *to.add(length)) = (b'"', b'"');
            text.set_len(text.len() + length + 2);
        }
        found == 0
    }
}

/// Appends a number of at most eight digits, with no branch on how many.
#[inline(always)]
fn put_short_integer(number: u64, text: &mut Vec<u8>) {
    // Each step halves the groups of digits, dividing by multiplication; the first digit ends up lowest.
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    let digits = tens | (pairs - tens * 10) << 8;
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    text.extend_from_slice(&((digits | (ONES * 0x30)) >> (8 * zeros)).to_le_bytes());
    text.truncate(text.len() - zeros as usize);
}
