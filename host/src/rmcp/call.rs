//! Takes rmcp's `tools/call` through the gate.

use ::rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorCode, ServerResult};
use ::rmcp::{ErrorData, ServerHandler};
use serde_json::Value;

use super::{CallContext, Handled, Protected, TOOL_ERROR, caught, internal, off_loop};
use crate::server::{Answer, Expected};
use crate::{Ending, Permit, ToolError};

impl<H: ServerHandler> Protected<H> {
    pub(super) async fn call(
        &self,
        mut request: CallToolRequestParams,
        mut context: CallContext,
    ) -> Handled<CallToolResponse> {
        let (name, caller, tasks) =
            (request.name.clone(), self.caller(&context), self.catalog().tasks());
        let snapshot = self.snapshot(&name, &caller, &context).await;
        let permit = match self.admit((&snapshot, &caller), &mut request, &mut context).await {
            Ok(permit) => permit,
            Err(reply) => {
                if let Some(question) = reply.question() {
                    return parse(&question.input_required());
                }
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
        let mut ended = ended.unwrap_or_else(|panic| Err(internal(panic)));
        if let Ok(CallToolResponse::Task(handle)) = &ended {
            tasks.watch(&snapshot, &name, &caller, &serde_json::to_vec(handle).map_err(internal)?);
        }
        off_loop(permit.may_block() || permit.was_approved(), move || {
            if let Ok(CallToolResponse::InputRequired(asking)) = &mut ended
                && let Some(state) = permit.approved_state(asking.request_state.as_deref())
            {
                asking.request_state = Some(state);
            }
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
        ErrorCode::INTERNAL_ERROR => {
            let is_masked = !permit.shows_errors();
            permit.finish(Ending::Exception(&error.to_string())).filter(|_| is_masked)
        }
        ErrorCode(code) => permit.finish(Ending::ServerError(code.into())),
    }
}

fn parse(result: &str) -> Handled<CallToolResponse> {
    let result: Value = serde_json::from_str(result).map_err(internal)?;
    let response = match result["resultType"].as_str() {
        Some("task") => serde_json::from_value(result).map(CallToolResponse::Task),
        Some("input_required") => {
            serde_json::from_value(result).map(CallToolResponse::InputRequired)
        }
        _ => serde_json::from_value(result).map(CallToolResponse::Complete),
    };
    response.map_err(internal)
}
