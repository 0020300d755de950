//! Admits a call to a protected server.

use std::sync::Arc;

use argwall::server::{Expected, ResolvedCaller, ServerTools, Snapshot};
use argwall::{Call, Entry, Kind, Permit, Reply};
use argwall_compiler::document::quote;
use napi::bindgen_prelude::{Either, Either3, External};
use napi::{Env, Result};
use napi_derive::napi;

use crate::approval::{ApprovalAnswer, approval_of};
use crate::caller::caller_of;
use crate::events;
use crate::guard::{LeftOut, accepts_without, first_bytes};
use crate::message::arguments_in;
use crate::numbers::stand_for_doubles;
use crate::open_calls::{self, CallStage, OpenCall, ServerRequest};
use crate::refusal::Unwritable;
use crate::step_report::{Eventual, UnsentReport, run};

/// What a request carries besides its name, id and arguments. Most carry none of it.
#[napi(object, object_to_js = false)]
#[derive(Default)]
pub struct RequestOptions {
    /// These three are those of its `EarlierRound`, once that has been read.
    pub may_ask: Option<bool>,
    pub continuation: Option<bool>,
    pub answer: Option<ApprovalAnswer>,
    pub traceparent: Option<String>,
    /// The JSON of its `task`, and of the part of its `_meta` that has the client's capabilities.
    pub task: Option<String>,
    pub meta: Option<String>,
    /// Why the arguments stop short.
    pub fault: Option<Unwritable>,
    /// The long texts that the arguments are written without.
    pub left_out: Option<LeftOut>,
    /// The JSON of the very tool that it would run, where the list may have another.
    pub entry: Option<String>,
    /// The server's registry has no such tool, whatever the list says.
    pub is_unregistered: Option<bool>,
}

/// A call, but for its arguments.
struct RequestHeader {
    request: ServerRequest,
    id: Option<String>,
    options: RequestOptions,
}

impl RequestHeader {
    #[inline]
    fn call<'a>(&'a self, arguments: &'a [u8]) -> Call<'a> {
        Call {
            caller: self.request.caller.claims(),
            continuation: self.options.continuation.unwrap_or(false),
            request_id: self.id.as_deref(),
            traceparent: self.options.traceparent.as_deref(),
            ..Call::new(&self.request.tool, arguments)
        }
    }

    /// For a call that cannot block. Most are valid as sent, and need neither a report nor a copy of their text.
    #[inline]
    fn admit_now<'env>(self, arguments: &[u8]) -> Eventual<'env> {
        let (snapshot, call) = (&self.request.snapshot, self.call(arguments));
        let is_whole = self.options.fault.is_none() && self.options.is_unregistered != Some(true);
        let guard = snapshot.guard().ok().filter(|_| is_whole);
        let Some(accepted) =
            guard.and_then(|guard| guard.accept_text(call.name, call.caller, arguments))
        else {
            return self.admit(arguments, false).now();
        };
        match snapshot
            .gate()
            .admit_accepted(accepted, call)
            .map(Permit::into_owned)
            .map_err(Reply::into_owned)
        {
            Ok(permit) if !events::are_waiting() => {
                let (stage, request) = (CallStage::Admitted(permit), Some(self.request));
                Either3::A(open_calls::insert(OpenCall { stage, may_block: false, request }))
            }
            admission => {
                UnsentReport::of_entry(Entry::Done(admission), false, Some(self.request)).now()
            }
        }
    }

    #[inline(never)]
    fn admit(mut self, arguments: &[u8], may_block: bool) -> UnsentReport {
        let (fault, answer) = (self.options.fault.take(), self.options.answer.take());
        let (options, call) = (&self.options, self.call(arguments));
        let ServerRequest { snapshot, tool, .. } = &self.request;
        let entry = match fault {
            _ if options.is_unregistered == Some(true) && snapshot.has_tool(tool) => {
                Entry::Done(snapshot.refuse_unknown(call, |_| true))
            }
            Some(fault) => {
                Entry::Done(snapshot.refuse(call, Kind::Malformed, &fault.message(Some(tool))))
            }
            None => snapshot
                .start_with_approval(call, approval_of(answer, options.may_ask == Some(true))),
        };
        UnsentReport::of_entry(entry.into_owned(), may_block, Some(self.request))
    }
}

/// What the bytes of a request are. `src/native.ts` has the same numbers.
#[napi]
pub enum BytesForm {
    /// The arguments, as JavaScript has them.
    Arguments = 0,
    /// The whole message, for a handler that gets the arguments as they were parsed.
    Message = 1,
    /// The whole message, for a tool whose model judges the parsed numbers itself.
    MessageForModel = 2,
}

/// Returns null if the server's list must be read first, and then `snapshot` is what that reading gave.
/// Returns false if a message, or abridged arguments, cannot stand for the arguments.
/// Returns true if the call may need approval, so that its round must be read first.
#[napi(catch_unwind)]
#[allow(clippy::too_many_arguments, reason = "an object would cost each call more than its check")]
fn admit_request<'env>(
    env: &'env Env,
    tools: &External<Arc<ServerTools>>,
    tool: String,
    id: Option<Either<f64, String>>,
    bytes: &[u8],
    length: u32,
    form: BytesForm,
    caller: Option<&External<ResolvedCaller>>,
    options: Option<RequestOptions>,
    snapshot: Option<&External<Snapshot>>,
) -> Result<Option<Either<bool, Eventual<'env>>>> {
    let (bytes, caller) = (first_bytes(bytes, length)?, caller_of(caller));
    let (catalog, options) = (tools.catalog(), options.unwrap_or_default());
    let snapshot = match snapshot {
        Some(snapshot) => Some(Snapshot::clone(snapshot)),
        None if options.entry.is_some() || options.is_unregistered == Some(true) => {
            tools.current(caller.audience())
        }
        None => tools.for_call(caller.audience(), &tool),
    };
    let Some(mut snapshot) = snapshot else { return Ok(None) };
    if let Some(entry) = &options.entry {
        snapshot = catalog.with_tool(&snapshot, entry.as_bytes());
    }
    let compiled = snapshot.guard().ok().and_then(|guard| guard.tool(&tool));
    if options.may_ask.is_none() && compiled.is_some_and(|tool| tool.may_need_approval()) {
        return Ok(Some(Either::A(true)));
    }
    let is_as_parsed = |json: &&[u8]| {
        compiled.is_none_or(|compiled| stand_for_doubles(json, compiled, || snapshot.entry(&tool)))
    };
    let arguments = match form {
        BytesForm::Arguments => Some(bytes),
        BytesForm::Message => arguments_in(bytes).filter(is_as_parsed),
        BytesForm::MessageForModel => arguments_in(bytes),
    };
    let Some(arguments) = arguments else { return Ok(Some(Either::A(false))) };
    let may_block = snapshot.may_block(&tool);
    if let Some(left_out) = &options.left_out {
        let call = Call { caller: caller.claims(), ..Call::new(&tool, arguments) };
        // A path guard reads the disk, which the event loop must not wait for.
        let guard =
            snapshot.guard().ok().filter(|_| compiled.is_some_and(|tool| !tool.guards_paths()));
        if !guard.is_some_and(|guard| accepts_without(guard, call, left_out)) {
            return Ok(Some(Either::A(false)));
        }
    }
    let expected = Expected::of(
        options.task.as_deref().map(str::as_bytes),
        options.meta.as_deref().map(str::as_bytes),
    );
    let id = id.map(|id| match id {
        Either::A(number) if number.fract() == 0.0 => (number as i64).to_string(),
        Either::A(number) => number.to_string(),
        Either::B(text) => quote(&text),
    });
    let request = ServerRequest {
        catalog: catalog.clone(),
        snapshot,
        tool,
        caller: caller.clone(),
        expected,
    };
    let header = RequestHeader { request, id, options };
    if !may_block {
        return Ok(Some(Either::B(header.admit_now(arguments))));
    }
    let arguments = arguments.to_vec();
    run(env, true, move || header.admit(&arguments, true)).map(|promise| Some(Either::B(promise)))
}
