//! Keeps each task to the caller who started it, and checks what is said of it.

use std::sync::Arc;
use std::time::Instant;

use argwall::server::json::{member, string, with_members};
use argwall::server::jsonrpc::ClientRequest;
use argwall::server::{Snapshot, Tasks};
use argwall_core::json::raw;

use super::calls::respond;
use super::context::{ClientContext, NoAnswer};
use super::expectation::Expectation;
use super::owners::Owned;
use super::shared::Relay;

impl Relay {
    /// Notes the task that a call to `tool` has started, if `result` is a handle of one.
    pub(super) async fn watch_task(
        &self,
        context: &ClientContext,
        snapshot: &Snapshot,
        tool: &str,
        result: &[u8],
    ) {
        if let Some(id) = Tasks::id_in(result) {
            self.catalog().tasks().watch(snapshot, tool, &context.caller, result);
            self.note_owner(Owned::Task(&id), &context.caller, tool).await;
        }
    }

    /// Whether the caller may hear of the task that the JSON object `task` names. If another process saw it
    /// start, it is watched from now on.
    async fn is_own_task(
        self: &Arc<Self>,
        context: &ClientContext,
        task: &[u8],
        meta: Option<&[u8]>,
    ) -> Result<bool, NoAnswer> {
        let (tasks, caller) = (self.catalog().tasks(), &context.caller);
        if self.owners.is_none() || tasks.is_watched(task, caller) {
            return Ok(true);
        }
        let id = member(task, "taskId").and_then(string).unwrap_or_default();
        let Some(tool) = self.owners_note(Owned::Task(&id), caller).await? else {
            return Ok(false);
        };
        if let Some(snapshot) = self.snapshot_for(context, &tool, meta, Instant::now()).await? {
            tasks.watch(&snapshot, &tool, caller, &[br#"{"task":"#, task, b"}"].concat());
        }
        Ok(true)
    }

    /// For a request about one task, which was read from `message`. Gives what to send the server in its
    /// place, if anything. The error is the response to send the client.
    pub(super) async fn admit_task_request(
        self: &Arc<Self>,
        context: &ClientContext,
        message: &[u8],
        request: &ClientRequest<'_>,
    ) -> Result<(Option<Vec<u8>>, Expectation), Vec<u8>> {
        let ClientRequest { method, params, id_json, meta, .. } = request;
        if let Some(answer) = self.catalog().tasks().serve(method, params, &context.caller) {
            return Err(respond(id_json, answer));
        }
        let is_own = self.is_own_task(context, params, *meta).await;
        let is_foreign = member(params, "taskId").is_some()
            && !self.only_observes()
            && !is_own.map_err(|cause| cause.response(Some(id_json)))?;
        // The server then says just what it says of any task that does not exist.
        let rewritten = is_foreign.then(|| {
            let params = with_members(params, &[("taskId", Some(br#""argwall-unknown""#))]);
            with_members(message, &[("params", Some(&params))])
        });
        Ok(match &**method {
            "tasks/result" => (rewritten, Expectation::TaskResult((*params).into())),
            _ => (rewritten, Expectation::TaskState),
        })
    }

    /// The page of `tasks/list` to send in place of `page`, if that will not do.
    pub(super) async fn check_task_list(
        self: &Arc<Self>,
        context: &ClientContext,
        page: &[u8],
    ) -> Option<Vec<u8>> {
        let (mut shown, mut is_changed) = (Vec::new(), false);
        for state in raw::items(member(page, "tasks")?).flatten() {
            if !self.only_observes()
                && !self.is_own_task(context, state.value, None).await.unwrap_or(false)
            {
                is_changed = true;
                continue;
            }
            let checked = self.catalog().tasks().check_state(state.value, &context.caller);
            is_changed |= checked.is_some();
            shown.push(checked.map_or_else(|| state.value.to_vec(), String::into_bytes));
        }
        is_changed.then(|| {
            with_members(page, &[("tasks", Some(&[b"[", &*shown.join(&b','), b"]"].concat()))])
        })
    }
}
