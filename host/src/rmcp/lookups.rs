//! Answers a call's lookups, by the application's functions and by the server's own tools.

use ::rmcp::ServerHandler;
use ::rmcp::model::{CallToolRequestParams, ServerResult};
use argwall_compiler::document::to_text;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{CallContext, Found, Protected, TOOL_ERROR, caught};
use crate::server::{TOOL_LOOKUP_TIME, record_of_result};
use crate::{Document, Limits, ToolRequest, Waiting};

impl<H: ServerHandler> Protected<H> {
    /// One record for each request of this round. `found` gets those that exist.
    pub(super) async fn look_up(
        &self,
        waiting: &Waiting<'_>,
        context: &CallContext,
        found: &mut Found,
    ) -> Result<Vec<Option<Document>>, String> {
        let requests = waiting
            .requests()
            .map(|request| (request.name, to_text(request.key), request.is_item, request.tool));
        let (requests, mut records) = (requests.collect::<Vec<_>>(), Vec::new());
        let deadline = Instant::now() + TOOL_LOOKUP_TIME;
        for (name, key, is_item, tool) in requests {
            let record = match tool {
                Some(tool) => {
                    let asked = timeout_at(deadline, self.ask_tool(tool, context)).await;
                    asked.map_err(|_| {
                        format!("the tool of the lookup `{name}` did not answer in time")
                    })??
                }
                None => self.ask_function(name, &key).await?,
            };
            let value = record
                .as_ref()
                .and_then(|record| serde_json::from_slice::<Value>(record.text()).ok());
            match (value, is_item) {
                (Some(value), true) => {
                    let list = found.0.entry(name.into()).or_insert(Value::Array(Vec::new()));
                    list.as_array_mut().into_iter().for_each(|list| list.push(value.clone()));
                }
                (value, _) => found.0.extend(value.map(|value| (name.into(), value))),
            }
            records.push(record);
        }
        Ok(records)
    }

    async fn ask_function(&self, name: &str, key: &str) -> Result<Option<Document>, String> {
        let key = serde_json::from_str(key).map_err(|error| error.to_string())?;
        let record = caught(async { self.protection.0.lookups[name](key).await }).await??;
        let record =
            record.map(|record| Document::parse(record.to_string().as_bytes(), &Limits::MAX));
        record.transpose().map_err(|error| error.to_string())
    }

    async fn ask_tool(
        &self,
        ToolRequest { name, arguments, record_use }: ToolRequest<'_>,
        context: &CallContext,
    ) -> Result<Option<Document>, String> {
        let arguments = serde_json::from_str(arguments).map_err(|error| error.to_string())?;
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        // Its progress is not the client's to see.
        let mut context = context.clone();
        context.meta.remove("progressToken");
        match caught(async { self.server.call_tool(request, context).await }).await? {
            Ok(response) => record_of_result(
                &serde_json::to_vec(&ServerResult::from(response)).unwrap_or_default(),
                record_use,
            ),
            Err(error)
                if error.data.as_ref().is_some_and(|data| data.get(TOOL_ERROR).is_some()) =>
            {
                Ok(None)
            }
            Err(error) => Err(error.to_string()),
        }
    }
}
