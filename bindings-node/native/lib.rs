//! The native half of the Node package. `src/native.ts` declares all that it exports.
//!
//! Values cross as JSON text, and native objects as numbers: places in the tables of `kept`.

// The exports are reached only by Node, and napi registers none of them in a test build.
#![cfg_attr(test, allow(dead_code))]

mod bare;
mod call;
mod compile;
mod escape;
mod events;
mod kept;
mod outcome;
mod words;
mod write_string;
mod yes_or_no;

use napi::bindgen_prelude::{JsObjectValue, Object};
use napi::{Env, Result};
use napi_derive::napi;

#[napi(module_exports)]
fn initialise(mut exports: Object, env: Env) -> Result<()> {
    env.add_env_cleanup_hook(env.raw(), kept::forget_all_of)?;
    exports.set_named_property("writeString", write_string::function(&env)?)?;
    exports.set_named_property("isValid", yes_or_no::function(&env)?)
}

#[napi]
fn is_public_address(address: String) -> bool {
    address.parse().is_ok_and(argwall::is_public_address)
}
