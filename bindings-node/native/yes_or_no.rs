//! `isValid(id, tool, bytes, length?)`, as a bare callback: napi's conversions would take longer
//! than the check of a small call. The bytes are read in place.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use std::{ptr, slice};

use napi::bindgen_prelude::Function;
use napi::sys::{self, napi_callback_info, napi_env, napi_value};
use napi::{Env, Result};

use crate::kept::{self, Compiled};

pub fn function(env: &Env) -> Result<Function<'_, (), bool>> {
    env.create_function("isValid", callback)
}

/// Returns a boolean, or `undefined` if a schema cannot decide or an argument is of the wrong type.
unsafe extern "C" fn callback(env: napi_env, info: napi_callback_info) -> napi_value {
    let mut result = ptr::null_mut();
    // SAFETY: Node passes a live `env` and `info`.
    unsafe {
        if let Some(is_valid) = answer(env, info) {
            sys::napi_get_boolean(env, is_valid, &mut result);
        }
    }
    result
}

/// # Safety
/// `env` and `info` must be those of the running callback.
#[inline]
unsafe fn answer(env: napi_env, info: napi_callback_info) -> Option<bool> {
    let succeeded = |status| (status == sys::Status::napi_ok).then_some(());
    let (mut values, mut count) = ([ptr::null_mut(); 4], 4);
    let (mut id, mut tool, mut wanted) = (0, 0, u32::MAX);
    let (mut is_buffer, mut data, mut length) = (false, ptr::null_mut(), 0);
    // SAFETY: each pointer is to a local of the type that the function writes. The buffer is an
    // argument, so it lives until the callback returns, and no JavaScript runs here before then.
    let bytes = unsafe {
        let (this, closure) = (ptr::null_mut(), ptr::null_mut());
        succeeded(sys::napi_get_cb_info(
            env,
            info,
            &mut count,
            values.as_mut_ptr(),
            this,
            closure,
        ))?;
        succeeded(sys::napi_get_value_uint32(env, values[0], &mut id))?;
        succeeded(sys::napi_get_value_uint32(env, values[1], &mut tool))?;
        // Some versions of Node abort when asked for the bytes of anything else.
        sys::napi_is_buffer(env, values[2], &mut is_buffer);
        is_buffer.then_some(())?;
        succeeded(sys::napi_get_buffer_info(env, values[2], &mut data, &mut length))?;
        if count > 3 {
            succeeded(sys::napi_get_value_uint32(env, values[3], &mut wanted))?;
        }
        match length.min(wanted as usize) {
            0 => &[],
            length => slice::from_raw_parts(data.cast::<u8>(), length),
        }
    };
    kept::with(id, |compiled| match compiled {
        Compiled::Guard(guard) => {
            Some(guard.is_valid(&guard.tools().get(tool as usize)?.name, bytes))
        }
        Compiled::Schema(schema) => schema.is_valid(bytes).ok(),
        Compiled::Setup(_) | Compiled::Gate(_) => None,
    })
}
