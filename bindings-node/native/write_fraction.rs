//! `writeFraction(number, bytes, at)`, as a plain Node-API callback: the engine is several times slower.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use napi::bindgen_prelude::Function;
use napi::sys::{self, napi_callback_info, napi_env, napi_value};
use napi::{Env, Result};

use crate::callback_arguments::CallbackArguments;

pub fn function(env: &Env) -> Result<Function<'_, (), u32>> {
    env.create_function("writeFraction", callback)
}

/// Returns how many bytes it wrote; `undefined` if the number is not finite or there is no room. The digits
/// are those that JavaScript writes, though an exponent may take the place of leading zeros.
///
/// # Safety
/// Only Node may call it, as the callback of a function.
unsafe extern "C" fn callback(env: napi_env, info: napi_callback_info) -> napi_value {
    // SAFETY: `env` and `info` are this callback's own.
    unsafe { CallbackArguments::answer_scalar(env, info, sys::napi_create_uint32, write) }
}

fn write(given: &CallbackArguments<3>) -> Option<u32> {
    let mut room = zmij::Buffer::new();
    let text = room.format_finite(given.double(0).filter(|number| number.is_finite())?);
    // SAFETY: they are not shared, no JavaScript runs before the last use of `out`, and this is the
    // only reference to them.
    let out = unsafe { given.bytes(1)?.as_mut() }.get_mut(given.number(2)? as usize..)?;
    out.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(text.len() as u32)
}
