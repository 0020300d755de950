//! The arguments of a bare Node-API callback, for the functions in which napi's conversions would
//! take longer than the work.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use std::ptr::{self, NonNull};

use napi::sys::{self, napi_callback_info, napi_env, napi_status, napi_value};

fn succeeded(status: napi_status) -> Option<()> {
    (status == sys::Status::napi_ok).then_some(())
}

/// Each reader gives `None` for an argument of another type. None of them runs any JavaScript.
pub struct Arguments<const MOST: usize> {
    env: napi_env,
    values: [napi_value; MOST],
    pub count: usize,
}

impl<const MOST: usize> Arguments<MOST> {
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

    /// The bytes of a Buffer, in place. They stay valid until JavaScript next runs.
    #[inline]
    pub fn bytes(&self, index: usize) -> Option<NonNull<[u8]>> {
        let (mut is_buffer, mut data, mut length) = (false, ptr::null_mut(), 0);
        // SAFETY: the value is live for as long as `self` is.
        unsafe {
            // Some versions of Node abort when asked for the bytes of anything else.
            sys::napi_is_buffer(self.env, self.values[index], &mut is_buffer);
            is_buffer.then_some(())?;
            let buffer = self.values[index];
            succeeded(sys::napi_get_buffer_info(self.env, buffer, &mut data, &mut length))?;
        }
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
        // SAFETY: it is told of no more room than there is, and says how much it has filled.
        unsafe {
            let room = units.as_mut_ptr();
            succeeded(sys::napi_get_value_string_utf16(
                self.env,
                string,
                room,
                most + 1,
                &mut length,
            ))?;
            units.set_len(length);
        }
        Some(())
    }
}
