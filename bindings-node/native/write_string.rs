//! `writeString(text, length, bytes, at)`, as a plain Node-API callback: escapes a string into a Buffer.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use std::cell::Cell;

use napi::bindgen_prelude::Function;
use napi::sys::{self, napi_callback_info, napi_env, napi_value};
use napi::{Env, Result};

use crate::callback_arguments::CallbackArguments;
use crate::escape::escape;

/// Room for more units than this is not kept.
const MOST_REUSED_UNITS: usize = 1 << 19;

thread_local! {
    /// Node-API gives a string's content only as a copy, and this is the copy that costs least.
    static UNITS: Cell<Vec<u16>> = const { Cell::new(Vec::new()) };
}

pub fn function(env: &Env) -> Result<Function<'_, (), i64>> {
    env.create_function("writeString", callback)
}

/// Returns how many bytes it wrote, or a negative `WriteFailure`; `undefined` if memory has run out.
///
/// # Safety
/// Only Node may call it, as the callback of a function.
unsafe extern "C" fn callback(env: napi_env, info: napi_callback_info) -> napi_value {
    // SAFETY: `env` and `info` are this callback's own.
    unsafe { CallbackArguments::answer_scalar(env, info, sys::napi_create_int64, write) }
}

fn write(given: &CallbackArguments<4>) -> Option<i64> {
    let mut units = UNITS.take();
    given.read_string(0, given.number(1)? as usize, &mut units)?;
    // SAFETY: they are not shared, no JavaScript runs before the last use of `out`, and this is the
    // only reference to them.
    let out = unsafe { given.bytes(2)?.as_mut() }.get_mut(given.number(3)? as usize..)?;
    let written = escape(&units, out).map_or_else(|failure| failure as i64, |count| count as i64);
    if units.capacity() <= MOST_REUSED_UNITS {
        UNITS.set(units);
    }
    Some(written)
}
