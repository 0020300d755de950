//! `isValid(id, tool, bytes, length?)`, as a plain Node-API callback. The bytes are read in place.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use napi::bindgen_prelude::Function;
use napi::sys::{self, napi_callback_info, napi_env, napi_value};
use napi::{Env, Result};

use crate::callback_arguments::CallbackArguments;
use crate::handles::{self, CompiledObject};

pub fn function(env: &Env) -> Result<Function<'_, (), bool>> {
    env.create_function("isValid", callback)
}

/// Returns a boolean, or `undefined` if a schema cannot decide or the bytes cannot be read in place.
///
/// # Safety
/// Only Node may call it, as the callback of a function.
unsafe extern "C" fn callback(env: napi_env, info: napi_callback_info) -> napi_value {
    // SAFETY: `env` and `info` are this callback's own.
    unsafe { CallbackArguments::answer_scalar(env, info, sys::napi_get_boolean, answer) }
}

#[inline]
fn answer(given: &CallbackArguments<4>) -> Option<bool> {
    let (id, tool) = (given.number(0)?, given.number(1)?);
    // SAFETY: they are not shared, and no JavaScript runs before the last use of `bytes`.
    let mut bytes = unsafe { given.bytes(2)?.as_ref() };
    if given.count > 3 {
        bytes = bytes.get(..given.number(3)? as usize)?;
    }
    handles::with(id, |compiled| match compiled {
        CompiledObject::Guard(guard, _) => Some(guard.is_valid_at(tool, bytes)),
        CompiledObject::Schema(schema) => schema.is_valid(bytes).ok(),
        CompiledObject::Gate(_) | CompiledObject::Server(_) => None,
    })
}
