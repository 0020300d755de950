//! Takes rmcp's `tools/call` through the gate.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;

use ::rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorCode, ServerResult};
use ::rmcp::{ErrorData, ServerHandler};
use argwall_compiler::document::to_text;
use serde_json::Value;

use super::{Context, Found, Handled, Protected, Shared, TOOL_ERROR, internal, off_loop};
use crate::server::{Answer, Expected, ResolvedCaller, Snapshot};
use crate::{Admission, Call, Document, Ending, Entry, Limits, Permit, ToolError, Waiting};

fn document(value: &Value) -> Result<Document, String> {
    Document::parse(value.to_string().as_bytes(), &Limits::MAX).map_err(|error| error.to_string())
}

/// Turns a panic into its message.
async fn caught<T>(future: impl Future<Output = T>) -> Result<T, String> {
    let mut future = pin!(future);
    poll_fn(|task| match catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(task))) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| panic.downcast_ref().copied()).unwrap_or_default();
            Poll::Ready(Err(format!("panicked: {text}")))
        }
    })
    .await
}

impl Shared {
    /// One record for each lookup. `found` gets those that exist.
    async fn look_up(
        &self,
        waiting: &Waiting<'_>,
        found: &mut Found,
    ) -> Result<Vec<Option<Document>>, String> {
        let wanted: Vec<_> =
            waiting.lookups().map(|(name, key)| (name, key.map(to_text))).collect();
        let mut records = Vec::new();
        for (name, key) in wanted {
            let record = match key {
                Some(key) => {
                    let key = serde_json::from_str(&key).map_err(|error| error.to_string())?;
                    caught(async { self.lookups[name](key).await }).await??
                }
                None => None,
            };
            records.push(record.as_ref().map(document).transpose()?);
            found.0.extend(record.map(|record| (name.to_owned(), record)));
        }
        Ok(records)
    }

    async fn admit(
        &self,
        (snapshot, caller): (Snapshot, ResolvedCaller),
        request: &CallToolRequestParams,
        context: &mut Context,
    ) -> Handled<Admission<'static>> {
        let name = request.name.clone();
        let arguments = serde_json::to_vec(&request.arguments).map_err(internal)?;
        let continuation = request.input_responses.is_some() || request.request_state.is_some();
        let may_block = snapshot.may_block(&name);
        let entry = off_loop(may_block, move || {
            let call =
                Call { caller: caller.claims(), continuation, ..Call::new(&name, &arguments) };
            snapshot.start(call).into_owned()
        });
        let waiting = match entry.await {
            Entry::Done(admission) => return Ok(admission),
            Entry::Lookups(waiting) => waiting,
        };
        let mut found = Found::default();
        let records = match self.look_up(&waiting, &mut found).await {
            Ok(records) => records,
            Err(error) => return Ok(waiting.fail(error)),
        };
        context.extensions.insert(found);
        Ok(off_loop(may_block, move || waiting.resume(records.iter().map(Option::as_ref))).await)
    }
}

impl<H: ServerHandler> Protected<H> {
    pub(super) async fn call(
        &self,
        mut request: CallToolRequestParams,
        mut context: Context,
    ) -> Handled<CallToolResponse> {
        let (name, caller, tasks) =
            (request.name.clone(), self.caller(&context), self.catalog().tasks());
        let snapshot = self.snapshot(&name, &caller, &context).await;
        let admission =
            self.protection.0.admit((snapshot.clone(), caller.clone()), &request, &mut context);
        let permit = match admission.await? {
            Ok(permit) => permit,
            Err(reply) => {
                let takes_tasks =
                    context.client_capabilities().is_some_and(|client| client.supports_tasks());
                let expected = if takes_tasks { Expected::ResultOrTask } else { Expected::Result };
                return match tasks.answer(&reply, expected, &caller) {
                    Answer::Result(result) => parse(&result),
                    Answer::Error { code, message } => {
                        Err(ErrorData::new(ErrorCode(code), message, None))
                    }
                };
            }
        };
        if !permit.is_unchanged() {
            request.arguments = serde_json::from_slice(&permit.arguments()).map_err(internal)?;
        }
        let ended = caught(async { self.server.call_tool(request, context).await }).await;
        let ended = ended.unwrap_or_else(|panic| Err(internal(panic)));
        if let Ok(CallToolResponse::Task(handle)) = &ended {
            tasks.watch(&snapshot, &name, &caller, &serde_json::to_vec(handle).map_err(internal)?);
        }
        off_loop(permit.may_block(), move || {
            finish(permit, &ended).map_or(ended, |json| parse(&json))
        })
        .await
    }
}

/// rmcp's own refusal of arguments that do not fit a handler's type is finished like any other error
/// result. A handler can give the very same one after its effect, so it cannot free a key.
fn finish(permit: Permit<'_>, ended: &Handled<CallToolResponse>) -> Option<String> {
    let json = match ended {
        Err(error) => return finish_error(permit, error),
        Ok(CallToolResponse::Complete(result)) if !permit.needs_result() => {
            let is_error = result.is_error == Some(true);
            return permit.finish(Ending::Unread { is_error, result_type: None });
        }
        Ok(response) => serde_json::to_vec(&ServerResult::from(response.clone())),
    };
    permit.finish(Ending::Result(&json.unwrap_or_default()))
}

fn finish_error(permit: Permit<'_>, error: &ErrorData) -> Option<String> {
    let text = &*error.message;
    if let Some(flags) = error.data.as_ref().and_then(|data| data.get(TOOL_ERROR)) {
        let (nothing_happened, timed_out) = (flags[0] == true, flags[1] == true);
        return permit.finish(Ending::ToolError(ToolError { text, nothing_happened, timed_out }));
    }
    match error.code {
        ErrorCode::INTERNAL_ERROR => permit.finish(Ending::Exception(&error.to_string())),
        ErrorCode(code) => permit.finish(Ending::ServerError(code.into())),
    }
}

fn parse(result: &str) -> Handled<CallToolResponse> {
    let result: Value = serde_json::from_str(result).map_err(internal)?;
    if result["resultType"] == "task" {
        serde_json::from_value(result).map(CallToolResponse::Task).map_err(internal)
    } else {
        serde_json::from_value(result).map(CallToolResponse::Complete).map_err(internal)
    }
}
