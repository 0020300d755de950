//! The `tasks/…` requests of a protected server.

use argwall::server::{Catalog, ResolvedCaller};
use napi::bindgen_prelude::External;
use napi_derive::napi;

use crate::caller::caller_of;
use crate::step_report::{StepReport, UnsentReport};

/// The answer to a request, if its task is a replay of argwall's own.
#[napi(catch_unwind)]
fn serve_task(
    catalog: &External<Catalog>,
    method: String,
    params: String,
    caller: Option<&External<ResolvedCaller>>,
) -> Option<StepReport> {
    catalog.tasks().serve(&method, params.as_bytes(), caller_of(caller)).map(StepReport::from)
}

/// What to send in place of the JSON-RPC `error` that a `tasks/result` with `params` was answered with.
#[napi(catch_unwind)]
fn check_task_error(
    catalog: &External<Catalog>,
    error: String,
    params: String,
    caller: Option<&External<ResolvedCaller>>,
) -> StepReport {
    let result =
        catalog.tasks().check_error(params.as_bytes(), error.as_bytes(), caller_of(caller));
    UnsentReport::from(StepReport { result, ..StepReport::default() }).report()
}

/// What to send in place of a task's state or, with the `params` of its request, of its result.
#[napi(catch_unwind)]
fn check_task(
    catalog: &External<Catalog>,
    json: String,
    params: Option<String>,
    caller: Option<&External<ResolvedCaller>>,
) -> StepReport {
    let (tasks, caller) = (catalog.tasks(), caller_of(caller));
    let result = match params {
        Some(params) => tasks.check_result(params.as_bytes(), json.as_bytes(), caller),
        None => tasks.check_state(json.as_bytes(), caller),
    };
    UnsentReport::from(StepReport { result, ..StepReport::default() }).report()
}
