//! The arguments of a plain Node-API callback, for the functions in which napi's conversions would
//! take longer than the work.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};

use napi::bindgen_prelude::{FromNapiValue, ToNapiValue, panic_to_error};
use napi::sys::{self, napi_callback_info, napi_env, napi_status, napi_value};
use napi::{Env, Error, JsError, Result};

/// The most bytes that one character takes in UTF-8.
const MOST_CHARACTER_BYTES: usize = 4;

fn succeeded(status: napi_status) -> Option<()> {
    (status == sys::Status::napi_ok).then_some(())
}

#[cold]
pub fn wrong_argument() -> Error {
    Error::from_reason("argwall was given an argument of the wrong type")
}

/// Each reader gives `None` for an argument of another type. Only `converted` may run any JavaScript.
pub struct CallbackArguments<const MOST: usize> {
    env: napi_env,
    values: [napi_value; MOST],
    pub count: usize,
}

impl<const MOST: usize> CallbackArguments<MOST> {
    /// # Safety
    /// `env` and `info` must be those of the running callback, which the result must not outlive.
    #[inline]
    unsafe fn of(env: napi_env, info: napi_callback_info) -> Option<Self> {
        let (mut values, mut count) = ([ptr::null_mut(); MOST], MOST);
        let (this, closure) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: `values` has room for `count` values.
        succeeded(unsafe {
            sys::napi_get_cb_info(env, info, &mut count, values.as_mut_ptr(), this, closure)
        })?;
        Some(Self { env, values, count })
    }

    /// The body of a callback that cannot fail or panic: it returns what `create` makes of the answer of
    /// `work`, or `undefined` if there is none.
    ///
    /// # Safety
    /// `env` and `info` must be those of the running callback, and `create` Node-API's maker of a `Scalar`.
    #[inline(always)]
    pub unsafe fn answer_scalar<Scalar>(
        env: napi_env,
        info: napi_callback_info,
        create: unsafe fn(napi_env, Scalar, *mut napi_value) -> napi_status,
        work: impl FnOnce(&Self) -> Option<Scalar>,
    ) -> napi_value {
        let mut result = ptr::null_mut();
        // SAFETY: they are the callback's own, and `given` ends here.
        let given = unsafe { Self::of(env, info) };
        if let Some(answer) = given.as_ref().and_then(work) {
            // SAFETY: `env` is running, and `result` can be written.
            unsafe { create(env, answer, &mut result) };
        }
        result
    }

    /// The body of a callback that may fail: what `work` gives is returned, and its error or panic is thrown.
    ///
    /// # Safety
    /// `env` and `info` must be those of the running callback.
    #[inline]
    pub unsafe fn answer(
        env: napi_env,
        info: napi_callback_info,
        work: impl FnOnce(&Env, &Self) -> Result<napi_value>,
    ) -> napi_value {
        // SAFETY: they are the callback's own, and `given` ends here.
        let given = unsafe { Self::of(env, info) }.ok_or_else(wrong_argument);
        let work = AssertUnwindSafe(|| work(&Env::from_raw(env), &given?));
        catch_unwind(work).unwrap_or_else(|panic| Err(panic_to_error(panic))).unwrap_or_else(
            |error| {
                // SAFETY: `env` is running.
                unsafe { JsError::from(error).throw_into(env) };
                ptr::null_mut()
            },
        )
    }

    /// `value`, as the callback may return it.
    #[inline]
    pub fn returning<Value: ToNapiValue>(&self, value: Value) -> Result<napi_value> {
        // SAFETY: `env` is running for as long as `self` lives.
        unsafe { Value::to_napi_value(self.env, value) }
    }

    /// An argument, by napi's own conversion. What it borrows must not outlive `self`.
    #[inline(never)]
    pub fn converted<Value: FromNapiValue>(&self, index: usize) -> Result<Value> {
        // SAFETY: the value is live for as long as `self` is.
        unsafe { Value::from_napi_value(self.env, self.values[index]) }
    }

    /// The one of `choices` whose place the argument is.
    #[inline]
    pub fn choice<Choice: Copy>(&self, index: usize, choices: &[Choice]) -> Option<Choice> {
        choices.get(self.number(index)? as usize).copied()
    }

    #[inline]
    pub fn double(&self, index: usize) -> Option<f64> {
        let mut number = 0.0;
        // SAFETY: the value is live for as long as `self` is.
        succeeded(unsafe {
            sys::napi_get_value_double(self.env, self.values[index], &mut number)
        })?;
        Some(number)
    }

    /// A string, which is allocated only if it does not fit in `room`.
    #[inline]
    pub fn text<'a>(&self, index: usize, room: &'a mut [MaybeUninit<u8>]) -> Option<Cow<'a, str>> {
        let (string, mut length) = (self.values[index], 0);
        // SAFETY: the value is live while `self` is, and Node writes no more than `room` holds.
        succeeded(unsafe {
            let start = room.as_mut_ptr().cast();
            sys::napi_get_value_string_utf8(self.env, string, start, room.len(), &mut length)
        })?;
        // Node stops before a character that does not fit, and ends the text with a NUL.
        if length + MOST_CHARACTER_BYTES >= room.len() {
            return self.converted(index).ok().map(Cow::Owned);
        }
        // SAFETY: Node has written `length` bytes of UTF-8, with U+FFFD for any lone surrogate.
        Some(unsafe { str::from_utf8_unchecked(room[..length].assume_init_ref()) }.into())
    }

    #[inline]
    pub fn number(&self, index: usize) -> Option<u32> {
        let mut number = 0;
        // SAFETY: the value is live for as long as `self` is.
        succeeded(unsafe {
            sys::napi_get_value_uint32(self.env, self.values[index], &mut number)
        })?;
        Some(number)
    }

    /// The bytes of a Uint8Array, in place. Until JavaScript next runs on this thread, they stay valid
    /// and nothing else reads or writes them: one over a SharedArrayBuffer gives `None`.
    #[inline]
    pub fn bytes(&self, index: usize) -> Option<NonNull<[u8]>> {
        let (mut kind, mut length, mut is_unshared) = (0, 0, false);
        let (mut data, mut buffer, offset) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: the value is live while `self` is; the call fails for all but a typed array.
        succeeded(unsafe {
            let value = self.values[index];
            sys::napi_get_typedarray_info(
                self.env,
                value,
                &mut kind,
                &mut length,
                &mut data,
                &mut buffer,
                offset,
            )
        })?;
        // SAFETY: `buffer` was just set to a live value. A SharedArrayBuffer is no ArrayBuffer.
        succeeded(unsafe { sys::napi_is_arraybuffer(self.env, buffer, &mut is_unshared) })?;
        (is_unshared && kind == sys::TypedarrayType::uint8_array).then_some(())?;
        let (data, length) =
            NonNull::new(data.cast()).map_or((NonNull::dangling(), 0), |data| (data, length));
        Some(NonNull::slice_from_raw_parts(data, length))
    }

    /// Replaces `units` with as many as `most` of a string's.
    #[inline]
    pub fn read_string(&self, index: usize, most: usize, units: &mut Vec<u16>) -> Option<()> {
        let (string, mut length) = (self.values[index], 0);
        units.clear();
        // Node ends the text with a NUL.
        units.try_reserve(most + 1).ok()?;
        // SAFETY: the value is live while `self` is, and `units` has room for `most + 1` units.
        succeeded(unsafe {
            let room = units.as_mut_ptr();
            sys::napi_get_value_string_utf16(self.env, string, room, most + 1, &mut length)
        })?;
        // SAFETY: Node has written `length` units, which is at most `most`.
        unsafe { units.set_len(length) };
        Some(())
    }
}
