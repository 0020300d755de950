//! Finds a request's caller and tools, and answers `tools/list`.

use std::sync::atomic::Ordering;

use ::rmcp::ServerHandler;
use ::rmcp::model::{ListToolsResult, PaginatedRequestParams};

use super::{AccessToken, CallContext, Handled, Protected, internal, off_loop};
use crate::server::{Credentials, ResolvedCaller, Snapshot, VerifiedToken};

impl<H: ServerHandler> Protected<H> {
    pub(super) fn caller(&self, context: &CallContext) -> ResolvedCaller {
        let http = context.extensions.get::<http::request::Parts>();
        let identify = self.protection.0.identify.as_ref();
        let given = identify.map(|identify| identify(context).unwrap_or_default().to_string());
        let in_session = http.filter(|_| self.handshake.0.load(Ordering::Relaxed));
        let token = http.and_then(|http| http.extensions.get::<AccessToken>());
        let scopes = token.map(|token| serde_json::json!(token.scopes).to_string());
        ResolvedCaller::of(&Credentials {
            is_remote: http.is_some(),
            given: given.as_deref().map(str::as_bytes),
            token: token.map(|token| VerifiedToken {
                text: &token.text,
                scopes: scopes.as_deref().map(str::as_bytes),
                ..VerifiedToken::default()
            }),
            session: in_session.and_then(|http| http.headers.get("mcp-session-id")?.to_str().ok()),
        })
    }

    /// Reads the server's whole list.
    async fn learn(&self, caller: &ResolvedCaller, context: &CallContext) -> Snapshot {
        let (mut pager, mut page) = (self.protection.0.tools.pager(), None);
        loop {
            let result = match self.server.list_tools(page, context.clone()).await {
                Ok(result) => result,
                Err(error) => break pager.fail(error),
            };
            // rmcp announces a change past the guard, so only `get_tool` could show one.
            if result.tools.iter().any(|tool| self.server.get_tool(&tool.name).is_none()) {
                pager.expire_soon();
            }
            let json = serde_json::json!({"tools": result.tools, "nextCursor": result.next_cursor});
            let Some(cursor) = pager.feed(json.to_string().as_bytes()) else { break };
            page = Some(PaginatedRequestParams::default().with_cursor(Some(cursor)));
        }
        let (protection, audience) = (self.protection.clone(), caller.audience());
        off_loop(true, move || protection.0.tools.learn(audience, pager, &[])).await
    }

    /// The snapshot that has the very tool that a call to `name` would run, if there is one.
    pub(super) async fn snapshot(
        &self,
        name: &str,
        caller: &ResolvedCaller,
        context: &CallContext,
    ) -> Snapshot {
        let (tools, tool) = (&self.protection.0.tools, self.server.get_tool(name));
        let known = match tool {
            Some(_) => tools.current(caller.audience()),
            None => tools.for_call(caller.audience(), name),
        };
        let snapshot = match known {
            Some(snapshot) => snapshot,
            None => self.learn(caller, context).await,
        };
        match tool.and_then(|tool| serde_json::to_value(tool).ok()) {
            Some(tool) => tools.catalog().with_tool(&snapshot, tool.to_string().as_bytes()),
            None => snapshot,
        }
    }

    pub(super) async fn list(
        &self,
        page: Option<PaginatedRequestParams>,
        context: CallContext,
    ) -> Handled<ListToolsResult> {
        let caller = self.caller(&context);
        let is_first = page.as_ref().is_none_or(|page| page.cursor.is_none());
        let snapshot =
            match self.protection.0.tools.current(caller.audience()).filter(|_| !is_first) {
                Some(snapshot) => snapshot,
                None => self.learn(&caller, &context).await,
            };
        let result = self.server.list_tools(page, context).await?;
        let result = serde_json::to_vec(&result).map_err(internal)?;
        serde_json::from_str(&snapshot.list_page(&result, &caller).map_err(internal)?)
            .map_err(internal)
    }
}
