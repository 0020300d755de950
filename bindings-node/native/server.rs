//! Admits a call to a protected server.

use std::sync::Arc;

use argwall::server::{Expected, ResolvedCaller, ServerTools, Snapshot};
use argwall::{Call, Entry, Kind};
use argwall_compiler::document::quote;
use napi::bindgen_prelude::{Either, External};
use napi::{Env, Result};
use napi_derive::napi;

use crate::approval::{ApprovalAnswer, approval_of};
use crate::caller::caller_of;
use crate::guard::{LeftOut, accepts_without, first_bytes};
use crate::message::{arguments_in, has_only_doubles};
use crate::open_calls::ServerRequest;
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
    fn admit(self, arguments: &[u8], may_block: bool) -> UnsentReport {
        let Self { request, id, options } = self;
        let may_ask = options.may_ask == Some(true);
        let ServerRequest { snapshot, tool, caller, .. } = &request;
        let call = Call {
            caller: caller.claims(),
            continuation: options.continuation.unwrap_or(false),
            request_id: id.as_deref(),
            traceparent: options.traceparent.as_deref(),
            ..Call::new(tool, arguments)
        };
        let entry = match options.fault {
            _ if options.is_unregistered == Some(true) && snapshot.has_tool(tool) => {
                Entry::Done(snapshot.refuse_unknown(call, |_| true))
            }
            Some(fault) => {
                Entry::Done(snapshot.refuse(call, Kind::Malformed, &fault.message(Some(tool))))
            }
            None => snapshot.start_with_approval(call, approval_of(options.answer, may_ask)),
        };
        UnsentReport::of_entry(entry.into_owned(), may_block, Some(request))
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
    let arguments = match form {
        BytesForm::Arguments => Some(bytes),
        BytesForm::Message => arguments_in(bytes, &tool).filter(|json| has_only_doubles(json)),
        BytesForm::MessageForModel => arguments_in(bytes, &tool),
    };
    let Some(arguments) = arguments else { return Ok(Some(Either::A(false))) };
    if let Some(entry) = &options.entry {
        snapshot = catalog.with_tool(&snapshot, entry.as_bytes());
    }
    let compiled = snapshot.guard().ok().and_then(|guard| guard.tool(&tool));
    if options.may_ask.is_none() && compiled.is_some_and(|tool| tool.may_need_approval()) {
        return Ok(Some(Either::A(true)));
    }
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
        return Ok(Some(Either::B(header.admit(arguments, false).now())));
    }
    let arguments = arguments.to_vec();
    run(env, true, move || header.admit(&arguments, true)).map(|promise| Some(Either::B(promise)))
}
