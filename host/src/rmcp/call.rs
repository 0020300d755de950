//! Connects rmcp's `tools/list` and `tools/call` to the gate.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::task::Poll;

use ::rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ErrorCode, ListToolsResult,
    PaginatedRequestParams, ServerResult,
};
use ::rmcp::{ErrorData, ServerHandler};
use argwall_compiler::document::to_text;
use serde_json::Value;

use super::{Context, Found, Protected, Shared, TOOL_ERROR};
use crate::store::lock;
use crate::{Admission, Call, Document, Ending, Entry, Limits, Permit, Reply, ToolError, Waiting};

/// A list that has more pages is taken to be endless.
const MOST_PAGES: usize = 10_000;
/// How rmcp starts its refusal of arguments that do not fit a handler's type. Nothing else marks it.
const REJECTION: &str = "failed to deserialize parameters:";

type Answer<T> = Result<T, ErrorData>;

fn internal(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

fn document(value: &Value) -> Result<Document, String> {
    Document::parse(value.to_string().as_bytes(), &Limits::MAX).map_err(|error| error.to_string())
}

/// Runs `work` off the event loop if it may block.
async fn aside<T: Send + 'static>(
    blocks: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Answer<T> {
    if blocks { tokio::task::spawn_blocking(work).await.map_err(internal) } else { Ok(work()) }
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
        request: &CallToolRequestParams,
        caller: Option<Document>,
        context: &mut Context,
    ) -> Answer<Admission<'static>> {
        let (gate, name) = (self.gate.clone(), request.name.clone());
        let arguments = serde_json::to_vec(&request.arguments).map_err(internal)?;
        let continuation = request.input_responses.is_some() || request.request_state.is_some();
        let blocks = gate.may_block(&name);
        let entry = aside(blocks, move || {
            let call =
                Call { caller: caller.as_ref(), continuation, ..Call::new(&name, &arguments) };
            gate.start(call).into_owned()
        });
        let waiting = match entry.await? {
            Entry::Done(admission) => return Ok(admission),
            Entry::Lookups(waiting) => waiting,
        };
        let mut found = Found::default();
        let records = match self.look_up(&waiting, &mut found).await {
            Ok(records) => records,
            Err(error) => return Ok(waiting.fail(error)),
        };
        context.extensions.insert(found);
        aside(blocks, move || waiting.resume(records.iter().map(Option::as_ref))).await
    }
}

impl<H: ServerHandler> Protected<H> {
    fn caller(&self, context: &Context) -> Answer<Option<Document>> {
        let http = context.extensions.get::<http::request::Parts>();
        let mut claims = match (&self.protection.0.identify, http) {
            (Some(identify), _) => identify(context),
            (None, Some(_)) => None,
            (None, None) => return Ok(Some(crate::local_caller())),
        };
        let in_session = http.filter(|_| self.handshake.0.load(Ordering::Relaxed));
        let session = in_session.and_then(|http| http.headers.get("mcp-session-id")?.to_str().ok());
        if let Some(session) = session
            && let Value::Object(claims) =
                claims.get_or_insert_with(|| serde_json::Map::new().into())
        {
            claims.entry("session").or_insert(session.into());
        }
        claims.as_ref().map(document).transpose().map_err(internal)
    }

    /// Gives the gate the server's tools, if they have changed.
    async fn learn(&self, context: &Context) -> Answer<()> {
        let (shared, mut tools, mut page) = (&self.protection.0, Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let result = self.server.list_tools(page, context.clone()).await?;
            tools.extend(result.tools);
            if let Some(cursor) = result.next_cursor {
                page = Some(PaginatedRequestParams::default().with_cursor(Some(cursor)));
                continue;
            }
            let mut learnt = lock(&shared.learnt);
            learnt.clear();
            // The gate logs a mistake, and then refuses every call.
            if shared.gate.set_tools(serde_json::to_vec(&tools).map_err(internal)?).is_ok() {
                learnt.extend(tools.into_iter().map(|tool| (tool.name.to_string(), tool)));
            }
            return Ok(());
        }
        Err(internal(format_args!("the server lists over {MOST_PAGES} pages of tools")))
    }

    pub(super) async fn list(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListToolsResult> {
        self.learn(&context).await?;
        let (shared, caller) = (&self.protection.0, self.caller(&context)?);
        let result = self.server.list_tools(page, context).await?;
        let result = serde_json::to_vec(&result).map_err(internal)?;
        let result = shared.gate.list_page(result, caller.as_ref());
        serde_json::from_str(&result.map_err(|_| internal(crate::Gate::NOT_SET_UP))?)
            .map_err(internal)
    }

    pub(super) async fn call(
        &self,
        mut request: CallToolRequestParams,
        mut context: Context,
    ) -> Answer<CallToolResponse> {
        let shared = &self.protection.0;
        let tool = self.server.get_tool(&request.name);
        if tool.is_none() || lock(&shared.learnt).get(&*request.name) != tool.as_ref() {
            self.learn(&context).await?;
        }
        let permit = match shared.admit(&request, self.caller(&context)?, &mut context).await? {
            Ok(permit) => permit,
            Err(reply) => return send(&reply),
        };
        if !permit.is_unchanged() {
            request.arguments = serde_json::from_slice(&permit.arguments()).map_err(internal)?;
        }
        let ended = caught(async { self.server.call_tool(request, context).await }).await;
        let ended = ended.unwrap_or_else(|panic| Err(internal(panic)));
        aside(permit.may_block(), move || finish(permit, &ended).map_or(ended, |json| parse(&json)))
            .await?
    }
}

fn finish(permit: Permit<'_>, ended: &Answer<CallToolResponse>) -> Option<String> {
    let json = match ended {
        Err(error) => return finish_error(permit, error),
        Ok(CallToolResponse::Complete(result)) if is_rejection(result) => {
            return permit.finish(Ending::Rejected);
        }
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
        ErrorCode::INVALID_PARAMS if text.starts_with(REJECTION) => permit.finish(Ending::Rejected),
        ErrorCode(code) => permit.finish(Ending::ServerError(code.into())),
    }
}

fn is_rejection(result: &CallToolResult) -> bool {
    let text = result.content.first().and_then(|block| block.as_text());
    result.is_error == Some(true) && text.is_some_and(|block| block.text.starts_with(REJECTION))
}

fn send(reply: &Reply<'_>) -> Answer<CallToolResponse> {
    match reply.error_code() {
        Some(code) => Err(ErrorData::new(ErrorCode(code), reply.message().to_owned(), None)),
        None => parse(&reply.json()),
    }
}

fn parse(result: &str) -> Answer<CallToolResponse> {
    let result: Value = serde_json::from_str(result).map_err(internal)?;
    if result["resultType"] == "task" {
        serde_json::from_value(result).map(CallToolResponse::Task).map_err(internal)
    } else {
        serde_json::from_value(result).map(CallToolResponse::Complete).map_err(internal)
    }
}
