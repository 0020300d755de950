//! A short way into a method, for a call with just two positional arguments.
//!
//! pyo3's own takes a sixth of a small check, to count attachments and match arguments to names. Any
//! other call goes on to the method that pyo3 made.

#![allow(unsafe_code, reason = "it is a method as CPython calls one")]

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::{mem, ptr};

use pyo3::ffi::{self, PyCFunction, PyCFunctionFastWithKeywords, PyObject};
use pyo3::prelude::*;
use pyo3::{PyClass, PyTypeInfo};

type Object<'py> = Bound<'py, PyAny>;

/// The function of the method that pyo3 made.
pub type GeneralEntry = OnceLock<PyCFunctionFastWithKeywords>;

const CONVENTION: i32 = ffi::METH_FASTCALL | ffi::METH_KEYWORDS;

pub trait DirectMethod {
    type Class: PyClass;
    const NAME: &str;

    /// A static of this method's own.
    fn general_entry() -> &'static GeneralEntry;

    /// The commonest answer. pyo3 does not know here that the thread is attached, so it would put off
    /// the release of a `Py`.
    fn at_once<'py>(
        this: &Bound<'py, Self::Class>,
        arguments: [&Object<'py>; 2],
    ) -> Option<Object<'py>>;

    /// The answer where that gave none.
    fn otherwise<'py>(
        this: &Bound<'py, Self::Class>,
        arguments: [&Object<'py>; 2],
    ) -> PyResult<Object<'py>>;
}

/// Puts `M` in the place of its class's method. Only a bound method gives its function, hence the `sample`.
pub fn install<M: DirectMethod>(sample: &Bound<'_, M::Class>) -> PyResult<()> {
    let (class, general) = (M::Class::type_object(sample.py()), sample.as_any().getattr(M::NAME)?);
    let (signature, doc) = (general.getattr("__text_signature__")?, general.getattr("__doc__")?);
    let definition = Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: CString::new(M::NAME)?.into_raw(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: enter::<M> },
        ml_flags: CONVENTION,
        ml_doc: CString::new(format!("{}{signature}\n--\n\n{doc}", M::NAME))?.into_raw(),
    }));
    // SAFETY: `general` is alive, and its flags give its function's type. The definition is never freed.
    let method = unsafe {
        assert_eq!(ffi::PyCFunction_GetFlags(general.as_ptr()), CONVENTION);
        let function = ffi::PyCFunction_GetFunction(general.as_ptr()).expect("it has flags");
        M::general_entry().get_or_init(|| mem::transmute::<PyCFunction, _>(function));
        Bound::from_owned_ptr_or_err(
            sample.py(),
            ffi::PyDescr_NewMethod(class.as_type_ptr(), definition),
        )
    };
    class.setattr(M::NAME, method?)
}

/// # Safety
///
/// CPython calls it: attached, on an instance of the class, with `count` live arguments.
unsafe extern "C" fn enter<M: DirectMethod>(
    this: *mut PyObject,
    arguments: *const *mut PyObject,
    count: isize,
    keywords: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: those are this function's own preconditions, and the general entry's.
    unsafe {
        let answer = || {
            let py = Python::assume_attached();
            let borrow = |object| Borrowed::from_ptr_or_opt(py, object).unwrap_unchecked();
            let (this, first, second) =
                (borrow(this).cast_unchecked(), borrow(*arguments), borrow(*arguments.add(1)));
            match M::at_once(&this, [&first, &second]) {
                Some(answer) => answer.into_ptr(),
                None => answer_otherwise::<M>(&this, [&first, &second]),
            }
        };
        // After a panic the general entry meets it again, and makes it an exception.
        if count == 2
            && keywords.is_null()
            && let Ok(answer) = catch_unwind(AssertUnwindSafe(answer))
        {
            return answer;
        }
        M::general_entry()
            .get()
            .map_or(ptr::null_mut(), |enter| enter(this, arguments, count, keywords))
    }
}

#[inline(never)]
fn answer_otherwise<'py, M: DirectMethod>(
    this: &Bound<'py, M::Class>,
    arguments: [&Object<'py>; 2],
) -> *mut PyObject {
    Python::attach(|py| {
        M::otherwise(this, arguments)
            .map_err(|error| error.restore(py))
            .map_or(ptr::null_mut(), Bound::into_ptr)
    })
}
