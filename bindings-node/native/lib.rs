//! The native half of the Node package. `src/native.ts` declares all that it exports.
//!
//! Values cross as JSON text. What every call refers to crosses as a number, which costs least: a place
//! in the table of `handles` or of `open_calls`. The other objects of the server layer are externals.

// The exports are reached only by Node, and napi registers none of them in a test build.
#![cfg_attr(test, allow(dead_code))]

mod approval;
mod callback_arguments;
mod caller;
mod catalog;
mod compile;
mod escape;
mod events;
mod finish;
mod gates;
mod guard;
mod handles;
mod is_valid;
mod lookups;
mod message;
mod numbers;
mod offload;
mod open_calls;
mod permit;
mod refusal;
mod request;
mod server;
mod setup;
mod step_report;
mod tasks;
mod thrown;
mod write_fraction;
mod write_string;

use napi::bindgen_prelude::{JsObjectValue, Object};
use napi::{Env, Result};
use napi_derive::napi;

#[napi(module_exports)]
fn initialise(mut exports: Object, env: Env) -> Result<()> {
    env.add_env_cleanup_hook(env.raw(), handles::forget_all_of)?;
    exports.set_named_property("writeFraction", write_fraction::function(&env)?)?;
    exports.set_named_property("writeString", write_string::function(&env)?)?;
    exports.set_named_property("admitRequest", server::function(&env)?)?;
    exports.set_named_property("finish", finish::function(&env)?)?;
    exports.set_named_property("isValid", is_valid::function(&env)?)
}

#[napi]
fn version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}

#[napi]
fn is_public_address(address: String) -> bool {
    address.parse().is_ok_and(argwall::is_public_address)
}
