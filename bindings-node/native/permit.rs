//! The later steps of a call: give it its records, and look at what its model and handler make.

use std::sync::Arc;

use argwall::server::refusal::{IssueReport, error_result, hide_secrets};
use argwall::{Document, Entry, Limits, Step};
use napi::{Env, Result};
use napi_derive::napi;

use crate::handles::unknown_handle;
use crate::open_calls::{self, CallStage, OpenCall};
use crate::refusal::{self, Issue};
use crate::request::ServerRequest;
use crate::step_report::{Eventual, StepReport, UnsentReport, run};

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

fn with_request<T>(call: u32, read: impl FnOnce(&[u8], &Arc<ServerRequest>) -> T) -> Result<T> {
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
    with_request(call, |_, request| {
        let ServerRequest { snapshot, tool, .. } = &**request;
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
    let text = with_request(call, |_, request| {
        let ServerRequest { snapshot, tool, .. } = &**request;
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
        let permit = request.snapshot.follow_up(request.call(arguments))?;
        let (stage, may_block) = (CallStage::Admitted(permit.into_owned()), request.may_block);
        Some(Box::new(OpenCall { stage, may_block, request: Some(request.clone()) }))
    })?;
    Ok(next.map(open_calls::insert))
}
