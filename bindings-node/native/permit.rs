//! The later steps of a call: give it its records, and finish it.

use argwall::server::refusal::{IssueReport, error_result, hide_secrets};
use argwall::{Call, Document, Ending, Entry, Limits, Permit, Step};
use napi::{Env, Result};
use napi_derive::napi;

use crate::events;
use crate::handles::unknown_handle;
use crate::open_calls::{self, CallStage, OpenCall, ServerRequest};
use crate::refusal::{self, Issue};
use crate::step_report::{Eventual, StepReport, UnsentReport, run};
use crate::thrown::Thrown;

fn give_up(OpenCall { stage, may_block, request }: OpenCall, why: &str) -> UnsentReport {
    match stage {
        CallStage::Pending { pending, .. } => {
            UnsentReport::of_step(Step::Done(pending.fail()), false)
        }
        CallStage::Waiting(waiting) => {
            UnsentReport::of_entry(Entry::Done(waiting.fail(why)), may_block, request)
        }
        CallStage::Converting(permit, pending) => {
            UnsentReport::of_converted(permit.fail_converted(*pending, why), may_block, request)
        }
        CallStage::Checked(_) | CallStage::Admitted(_) => StepReport::default().into(),
    }
}

/// Goes on with the JSON of one record, or null, for each request of the round.
#[napi(catch_unwind)]
fn answer(env: &Env, call: u32, records: Vec<Option<String>>) -> Result<Eventual<'_>> {
    let call = open_calls::take(call)?;
    let parse = |json: String| Document::parse(json.as_bytes(), &Limits::DEFAULT);
    let records: std::result::Result<Vec<_>, _> =
        records.into_iter().map(|record| record.map(parse).transpose()).collect();
    run(env, call.may_block, move || {
        let records = match &records {
            Ok(records) => records.iter().map(Option::as_ref),
            Err(error) => return give_up(call, &format!("a record is unreadable: {error}")),
        };
        let OpenCall { stage, may_block, request } = call;
        match stage {
            CallStage::Pending { pending, has_second_look } => {
                UnsentReport::of_step(pending.answer(records), has_second_look)
            }
            CallStage::Waiting(waiting) => {
                UnsentReport::of_entry(waiting.answer(records), may_block, request)
            }
            CallStage::Converting(permit, pending) => {
                UnsentReport::of_second_look(permit, pending.answer(records), may_block, request)
            }
            CallStage::Checked(_) | CallStage::Admitted(_) => StepReport::default().into(),
        }
    })
}

/// Ends a call whose lookup failed, or that was lost.
#[napi(catch_unwind)]
fn abandon(env: &Env, call: u32, why: String) -> Result<Eventual<'_>> {
    let call = open_calls::take(call)?;
    run(env, call.may_block, move || give_up(call, &why))
}

/// Applies the policy to the JSON of what the model has made of an admitted call's arguments.
#[napi(catch_unwind)]
fn check_converted(
    env: &Env,
    call: u32,
    converted: String,
    exact: Option<String>,
    is_answered: bool,
) -> Result<Eventual<'_>> {
    let OpenCall { stage: CallStage::Admitted(mut permit), may_block, request } =
        open_calls::take(call)?
    else {
        return Err(unknown_handle());
    };
    run(env, may_block, move || {
        if is_answered {
            permit.note_answered();
        }
        let step =
            permit.check_converted(converted.as_bytes(), exact.as_deref().map(str::as_bytes));
        UnsentReport::of_second_look(permit, step, may_block, request)
    })
}

/// For an approved call whose handler asks for input: the `requestState` to send in place of its own, as
/// the report's `changed`.
#[napi(catch_unwind)]
fn approved_state(env: &Env, call: u32, state: Option<String>) -> Result<Eventual<'_>> {
    let OpenCall { stage: CallStage::Admitted(permit), may_block, request } =
        open_calls::take(call)?
    else {
        return Err(unknown_handle());
    };
    run(env, may_block, move || {
        let changed =
            permit.was_approved().then(|| permit.approved_state(state.as_deref())).flatten();
        UnsentReport::of_stage(
            StepReport { changed, ..StepReport::default() },
            CallStage::Admitted(permit),
            may_block,
            request,
        )
    })
}

/// Whether `finish` would replace this result.
#[napi(catch_unwind)]
fn would_replace(call: u32, result: String) -> Result<bool> {
    open_calls::with_permit(call, |permit, _| permit.would_replace(result.as_bytes()))
}

fn with_request<T>(call: u32, read: impl FnOnce(&[u8], &ServerRequest) -> T) -> Result<T> {
    open_calls::with_permit(call, |permit, request| Some(read(&permit.arguments(), request?)))?
        .ok_or_else(unknown_handle)
}

/// An SDK's refusal of a call's arguments, without the secrets among them.
#[napi(catch_unwind)]
fn without_secrets(call: u32, arguments: String, text: String) -> Result<String> {
    with_request(call, |_, request| {
        hide_secrets(request.snapshot.guard().ok(), &request.tool, arguments.as_bytes(), &text)
    })
}

/// The result that refuses a call for the issues that its model found.
#[napi(catch_unwind)]
fn report_issues(call: u32, arguments: String, issues: Vec<Issue>) -> Result<String> {
    with_request(call, |_, ServerRequest { snapshot, tool, .. }| {
        let issues = refusal::issues(issues);
        error_result(
            IssueReport::of_arguments(snapshot.guard().ok(), tool, arguments.as_bytes(), issues)
                .message(),
        )
    })
}

/// Logs an exception from before the handler started. Gives the result that masks it, unless errors are shown.
#[napi(catch_unwind)]
fn mask(call: u32, arguments: String, detail: String) -> Result<StepReport> {
    let text = with_request(call, |_, ServerRequest { snapshot, tool, .. }| {
        snapshot
            .mask(tool, &hide_secrets(snapshot.guard().ok(), tool, arguments.as_bytes(), &detail))
    })?;
    Ok(UnsentReport::from(StepReport {
        result: text.as_deref().map(error_result),
        ..StepReport::default()
    })
    .report())
}

/// A further permit, for a handler that goes on after its call has been answered.
#[napi(catch_unwind)]
fn follow_up(call: u32) -> Result<Option<u32>> {
    let next = with_request(call, |arguments, request| {
        let call = Call { caller: request.caller.claims(), ..Call::new(&request.tool, arguments) };
        let stage = CallStage::Admitted(request.snapshot.follow_up(call)?.into_owned());
        let may_block = request.snapshot.may_block(&request.tool);
        Some(OpenCall { stage, may_block, request: Some(request.clone()) })
    })?;
    Ok(next.map(open_calls::insert))
}

/// How a handler ended, as in [`Ending`], unless it threw. `src/native.ts` has the same numbers.
#[napi]
pub enum End {
    /// The text is its JSON.
    Result = 0,
    /// With a result that is no error. The text, if any, is its `resultType`.
    Unread = 1,
    /// The same, with `isError`.
    UnreadError = 2,
    Rejected = 3,
    Cancelled = 4,
}

/// Runs `end` on `permit`. Gives `None` if there is nothing to log, and the handler's own answer stands.
#[inline]
fn conclude<'env>(
    env: &'env Env,
    permit: Permit<'static>,
    end: impl FnOnce(Permit<'static>) -> Option<String> + Send + 'static,
) -> Result<Option<Eventual<'env>>> {
    let report_of = |result| UnsentReport::from(StepReport { result, ..StepReport::default() });
    if permit.may_block() {
        return run(env, true, move || report_of(end(permit))).map(Some);
    }
    let result = end(permit);
    Ok((result.is_some() || events::are_waiting()).then(|| report_of(result).now()))
}

#[napi(catch_unwind)]
fn finish(env: &Env, call: u32, end: End, text: Option<String>) -> Result<Option<Eventual<'_>>> {
    let (permit, request) = open_calls::take_permit(call)?;
    if let (End::Result, Some(result), Some(request)) = (&end, &text, &request) {
        let ServerRequest { catalog, snapshot, tool, caller, .. } = request;
        catalog.tasks().watch(snapshot, tool, caller, result.as_bytes());
    }
    conclude(env, permit, move |permit| {
        let text = text.as_deref();
        permit.finish(match end {
            End::Result => Ending::Result(text.unwrap_or_default().as_bytes()),
            End::Unread => Ending::Unread { is_error: false, result_type: text },
            End::UnreadError => Ending::Unread { is_error: true, result_type: text },
            End::Rejected => Ending::Rejected,
            End::Cancelled => Ending::Cancelled,
        })
    })
}

/// `finish`, for a handler that threw.
#[napi(catch_unwind)]
fn fail(env: &Env, call: u32, thrown: Thrown, arguments: String) -> Result<Option<Eventual<'_>>> {
    conclude(env, open_calls::take_permit(call)?.0, move |permit| {
        permit.fail(thrown.borrowed(), arguments.as_bytes())
    })
}
