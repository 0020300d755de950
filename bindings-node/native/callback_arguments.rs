//! The arguments of a plain Node-API callback, for the functions in which napi's conversions would
//! take longer than the work.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use std::ptr::{self, NonNull};

use napi::sys::{self, napi_callback_info, napi_env, napi_status, napi_value};

fn succeeded(status: napi_status) -> Option<()> {
    (status == sys::Status::napi_ok).then_some(())
}

/// Each reader gives `None` for an argument of another type. None of them runs any JavaScript.
pub struct CallbackArguments<const MOST: usize> {
    env: napi_env,
    values: [napi_value; MOST],
    pub count: usize,
}

impl<const MOST: usize> CallbackArguments<MOST> {
    /// # Safety
    /// `env` and `info` must be those of the running callback, which the result must not outlive.
    #[inline]
    pub unsafe fn of(env: napi_env, info: napi_callback_info) -> Option<Self> {
        let (mut values, mut count) = ([ptr::null_mut(); MOST], MOST);
        let (this, closure) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: `values` has room for `count` values.
        succeeded(unsafe {
            sys::napi_get_cb_info(env, info, &mut count, values.as_mut_ptr(), this, closure)
        })?;
        Some(Self { env, values, count })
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
