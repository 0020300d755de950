//! `isValid(id, tool, bytes, length?)`, as a bare callback. The bytes are read in place.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use std::ptr;

use napi::bindgen_prelude::Function;
use napi::sys::{self, napi_callback_info, napi_env, napi_value};
use napi::{Env, Result};

use crate::bare::Arguments;
use crate::kept::{self, Compiled};

pub fn function(env: &Env) -> Result<Function<'_, (), bool>> {
    env.create_function("isValid", callback)
}

/// Returns a boolean, or `undefined` if a schema cannot decide or an argument is of the wrong type.
unsafe extern "C" fn callback(env: napi_env, info: napi_callback_info) -> napi_value {
    let mut result = ptr::null_mut();
    // SAFETY: Node passes a live `env` and `info`.
    unsafe {
        if let Some(is_valid) = Arguments::of(env, info).as_ref().and_then(answer) {
            sys::napi_get_boolean(env, is_valid, &mut result);
        }
    }
    result
}

#[inline]
fn answer(given: &Arguments<4>) -> Option<bool> {
    let (id, tool) = (given.number(0)?, given.number(1)?);
    // SAFETY: no JavaScript runs here.
    let mut bytes = unsafe { given.bytes(2)?.as_ref() };
    if given.count > 3 {
        bytes = bytes.get(..given.number(3)? as usize)?;
    }
    kept::with(id, |compiled| match compiled {
        Compiled::Guard(guard) => {
            Some(guard.is_valid(&guard.tools().get(tool as usize)?.name, bytes))
        }
        Compiled::Schema(schema) => schema.is_valid(bytes).ok(),
        Compiled::Setup(_) | Compiled::Gate(_) => None,
    })
}
