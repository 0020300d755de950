//! Runs what may wait for a disk or a network away from the event loop.
//!
//! libuv's pool has four threads, which the application needs for its files and names. So waits go to
//! the pool of the `blocking` crate, which grows with them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::{Env, Error, Result};

use crate::events;

/// The promise of what `convert` makes, on this thread, of the result of `work` and of its events.
pub fn offload<T: Send + 'static, Value: ToNapiValue + 'static>(
    env: &Env,
    work: impl FnOnce() -> T + Send + 'static,
    convert: impl FnOnce(T, Option<Vec<String>>) -> Value + Send + 'static,
) -> Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    let task = blocking::unblock(move || {
        let (done, events) = (catch_unwind(AssertUnwindSafe(work)), events::take());
        deferred.resolve(move |_| {
            let done = done.map_err(|_| Error::from_reason("argwall has panicked"))?;
            Ok(convert(done, events))
        });
    });
    task.detach();
    Ok(promise)
}
