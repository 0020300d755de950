//! Fetches the records that a call's rules read, by calling other tools of the server.

use argwall::RecordUse;
use argwall::server::json::{member, with_members};
use argwall::server::jsonrpc::{ServerMessage, ServerResponse};
use argwall::server::refusal::stack_trace_in;
use argwall::server::{Snapshot, TOOL_LOOKUP_TIME, record_of_result};
use argwall::{Admission, Document, Entry, Waiting};
use argwall_compiler::document::quote;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::timeout;

use super::context::ClientContext;
use super::listing::own_params;
use super::shared::Relay;

/// How many of one call's lookups the server has at a time.
const MOST_AT_ONCE: usize = 16;
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

impl Relay {
    /// Answers each round of lookups. `meta` is that of the client's call.
    pub(super) async fn look_up<'a>(
        &self,
        context: &ClientContext,
        (snapshot, may_block): (&Snapshot, bool),
        meta: Option<&[u8]>,
        mut waiting: Waiting<'a>,
    ) -> Admission<'a> {
        // The server is to answer with a record, and not with a task or a question.
        let capabilities = meta.and_then(|meta| member(meta, CAPABILITIES)).map(|_| &b"{}"[..]);
        let meta = meta.map(|meta| with_members(meta, &[(CAPABILITIES, capabilities)]));
        loop {
            let calls = waiting.requests().map(|request| {
                let tool = request.tool?;
                let members = [("name", quote(tool.name)), ("arguments", tool.arguments.into())];
                let members = members.each_ref().map(|(name, json)| (*name, Some(json.as_bytes())));
                Some((own_params(meta.as_deref(), &members), tool.record_use))
            });
            let fetches: Vec<_> = calls.map(|call| self.fetch(context, snapshot, call)).collect();
            let records = timeout(
                TOOL_LOOKUP_TIME,
                stream::iter(fetches).buffered(MOST_AT_ONCE).try_collect::<Vec<_>>(),
            );
            let records = records
                .await
                .unwrap_or_else(|_| Err("a lookup's tool did not answer in time".into()));
            let go_on = || match records {
                Ok(records) => waiting.answer(records.iter().map(Option::as_ref)),
                Err(cause) => Entry::Done(waiting.fail(cause)),
            };
            match self.with_store(may_block, go_on).await {
                Entry::Done(admission) => return admission,
                Entry::Lookups(next) => waiting = next,
            }
        }
    }

    /// `call` has the parameters, and what the policy does with the record. The error is for the log.
    async fn fetch(
        &self,
        context: &ClientContext,
        snapshot: &Snapshot,
        call: Option<(Vec<u8>, RecordUse)>,
    ) -> Result<Option<Document>, String> {
        let (params, record_use) = call.ok_or("a lookup names no tool")?;
        let answer = self.ask_server(context, "tools/call", &params, Some(snapshot)).await;
        let answer = answer.map_err(|cause| {
            format!("a lookup's tool could not be called: {}", cause.error().text)
        })?;
        match ServerMessage::read(&answer) {
            ServerMessage::Response(ServerResponse { result: Some(result), .. }) => {
                match record_of_result(result, record_use)? {
                    // A tool that crashed has not said that there is no record.
                    None => stack_trace_in(result)
                        .map_or(Ok(None), |trace| Err(format!("a lookup's tool failed: {trace}"))),
                    record => Ok(record),
                }
            }
            ServerMessage::Response(response) => Err(format!(
                "a lookup's tool answered with the JSON-RPC error {}",
                response.error_code().unwrap_or_default()
            )),
            _ => Err("a lookup's tool gave an unreadable answer".into()),
        }
    }
}
