//! The `tasks/…` requests of a protected server.

use argwall::server::{Answer, Catalog, Expected, ResolvedCaller, Tasks};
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

#[napi]
fn task_methods() -> [&'static str; 3] {
    Tasks::METHODS
}

/// What to send in place of the server's `answer` to such a request: the JSON of its result or its error.
#[napi(catch_unwind)]
fn check_task_answer(
    catalog: &External<Catalog>,
    method: String,
    params: String,
    answer: String,
    is_error: bool,
    caller: Option<&External<ResolvedCaller>>,
) -> StepReport {
    let answer = if is_error { Err(answer.as_bytes()) } else { Ok(answer.as_bytes()) };
    let result =
        catalog.tasks().check_answer(&method, params.as_bytes(), answer, caller_of(caller));
    UnsentReport::from(StepReport { result, ..StepReport::default() }).report()
}

/// What to send in place of the `params` of a notification about a task.
#[napi(catch_unwind)]
fn check_task_state(
    catalog: &External<Catalog>,
    state: String,
    caller: Option<&External<ResolvedCaller>>,
) -> StepReport {
    let result = catalog.tasks().check_state(state.as_bytes(), caller_of(caller));
    UnsentReport::from(StepReport { result, ..StepReport::default() }).report()
}

/// The answer for the JSON `result` that replaces a handler's, to a request with this `task` and `meta`.
#[napi(catch_unwind)]
fn answer_in_place(result: String, task: Option<String>, meta: Option<String>) -> StepReport {
    let [task, meta] = [&task, &meta].map(|json| json.as_deref().map(str::as_bytes));
    Answer::in_place_of_result(result, Expected::of(task, meta)).into()
}
