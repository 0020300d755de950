//! Ends an admitted call. `finish(call, end, text?, length?)` is a plain Node-API callback.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use std::borrow::Cow;

use argwall::{Ending, Permit};
use napi::bindgen_prelude::Function;
use napi::sys::{napi_callback_info, napi_env, napi_value};
use napi::{Env, Result};
use napi_derive::napi;

use crate::callback_arguments::{CallbackArguments, wrong_argument};
use crate::events;
use crate::guard::first_bytes;
use crate::open_calls::{self, KeptCall};
use crate::request::ServerRequest;
use crate::step_report::{Eventual, StepReport, UnsentReport, run};
use crate::thrown::Thrown;

/// How a handler ended, as in [`Ending`], unless it threw. `src/native.ts` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
enum End {
    /// The text is its JSON.
    Result,
    /// With a result that is no error. The text, if any, is its `resultType`.
    Unread,
    /// The same, with `isError`.
    UnreadError,
    Rejected,
    Cancelled,
    /// With a result that is neither stored nor a task. The text is bytes: its JSON, but for `content`.
    WithoutContent,
}

impl End {
    const BY_NUMBER: [Self; 6] = [
        Self::Result,
        Self::Unread,
        Self::UnreadError,
        Self::Rejected,
        Self::Cancelled,
        Self::WithoutContent,
    ];

    #[inline]
    fn with_text(self, text: Option<&[u8]>) -> Ending<'_> {
        let result_type = || str::from_utf8(text?).ok();
        match self {
            Self::Result | Self::WithoutContent => Ending::Result(text.unwrap_or_default()),
            Self::Unread => Ending::Unread { is_error: false, result_type: result_type() },
            Self::UnreadError => Ending::Unread { is_error: true, result_type: result_type() },
            Self::Rejected => Ending::Rejected,
            Self::Cancelled => Ending::Cancelled,
        }
    }
}

pub fn function(env: &Env) -> Result<Function<'_, (), ()>> {
    env.create_function("finish", callback)
}

/// # Safety
/// Only Node may call it, as the callback of a function.
unsafe extern "C" fn callback(env: napi_env, info: napi_callback_info) -> napi_value {
    // SAFETY: `env` and `info` are this callback's own.
    unsafe { CallbackArguments::answer(env, info, finish) }
}

/// Returns `undefined` if there is nothing to log, and the handler's own answer stands.
#[inline]
fn finish(env: &Env, given: &CallbackArguments<4>) -> Result<napi_value> {
    let end = given.choice(1, &End::BY_NUMBER);
    let (call, end) = given.number(0).zip(end).ok_or_else(wrong_argument)?;
    let text: Option<Cow<'_, [u8]>> = if end == End::WithoutContent {
        let (bytes, length) = given.bytes(2).zip(given.number(3)).ok_or_else(wrong_argument)?;
        // SAFETY: they are not shared, and no JavaScript runs before their last use.
        Some(first_bytes(unsafe { bytes.as_ref() }, length)?.into())
    } else if given.count > 2 {
        Some(given.converted::<String>(2)?.into_bytes().into())
    } else {
        None
    };
    let watch = |ServerRequest { catalog, snapshot, tool, caller, .. }: &ServerRequest| {
        if let Some(result) = text.as_deref().filter(|_| end == End::Result) {
            catalog.tasks().watch(snapshot, tool, caller, result);
        }
    };
    let report = match open_calls::take_as_kept(call)? {
        KeptCall::Suspended(call) => report_now(call.resume(|permit, request| {
            watch(request);
            permit.finish(end.with_text(text.as_deref()))
        })?),
        KeptCall::Open(call) => {
            let (permit, request) = call.into_permit()?;
            request.as_deref().into_iter().for_each(watch);
            let text = text.map(Cow::into_owned);
            conclude(env, permit, move |permit| permit.finish(end.with_text(text.as_deref())))?
        }
    };
    report.map_or(Ok(std::ptr::null_mut()), |report| given.returning(report))
}

/// `finish`, for a handler that threw.
#[napi(catch_unwind)]
fn fail(env: &Env, call: u32, thrown: Thrown, arguments: String) -> Result<Option<Eventual<'_>>> {
    conclude(env, open_calls::take(call)?.into_permit()?.0, move |permit| {
        permit.fail(thrown.borrowed(), arguments.as_bytes())
    })
}

fn report_of(result: Option<String>) -> UnsentReport {
    StepReport { result, ..StepReport::default() }.into()
}

#[inline]
fn report_now<'env>(result: Option<String>) -> Option<Eventual<'env>> {
    (result.is_some() || events::are_waiting()).then(|| report_of(result).now())
}

/// Runs `end` on `permit`, away from the event loop if it may block.
#[inline(never)]
fn conclude<'env>(
    env: &'env Env,
    permit: Permit<'static>,
    end: impl FnOnce(Permit<'static>) -> Option<String> + Send + 'static,
) -> Result<Option<Eventual<'env>>> {
    if permit.may_block() {
        return run(env, true, move || report_of(end(permit))).map(Some);
    }
    Ok(report_now(end(permit)))
}
