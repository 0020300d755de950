//! Tasks: calls that are answered with a handle, and whose results are fetched later.
//!
//! Revision 2025-11-25 has them in its core: the client asks for one, polls `tasks/get` and fetches
//! `tasks/result`. In 2026-07-28 they are an extension: the server chooses, and `tasks/get` carries the
//! result. An idempotency record keeps whichever the first call was answered with, so a retry that
//! expects the other is served from here.

use std::sync::Mutex;
use std::time::SystemTime;

use argwall_compiler::document::{collect_text, quote};
use argwall_core::admit::{INVALID_PARAMS, write_replay};
use argwall_core::json::raw;

use super::cache::Cache;
use super::jsonrpc::INTERNAL_ERROR;
use super::refusal::{error_result, stack_trace_in};
use super::{ResolvedCaller, Snapshot};
use crate::raw_json::{into_text, member, members, string, unless_null, with_members};
use crate::store::lock;
use crate::{Call, Ending, Reply};

const EXTENSION: &str = "io.modelcontextprotocol/tasks";
const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
/// How much is remembered of tasks and their results. The oldest are forgotten first.
const MOST_BYTES: usize = 64 << 20;
/// How long a client is told that it has to fetch a replayed result.
const REPLAY_TTL_MS: u32 = 60_000;

/// What the client of a `tools/call` can read as its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expected {
    /// A tool result.
    #[default]
    Result,
    /// In 2025-11-25, a task's handle.
    Task,
    /// In 2026-07-28 with the extension, either.
    ResultOrTask,
}

impl Expected {
    /// From the JSON of the call's `task` and `_meta`.
    pub fn of(task: Option<&[u8]>, meta: Option<&[u8]>) -> Self {
        let capabilities =
            meta.and_then(|meta| member(meta, "io.modelcontextprotocol/clientCapabilities"));
        let extension = capabilities.and_then(|all| member(member(all, "extensions")?, EXTENSION));
        match (unless_null(extension), unless_null(task)) {
            (Some(_), _) => Self::ResultOrTask,
            (None, Some(_)) if capabilities.is_none() => Self::Task,
            (None, _) => Self::Result,
        }
    }
}

/// What is sent in a handler's place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The JSON of a result.
    Result(String),
    /// A JSON-RPC error.
    Error {
        /// Its code.
        code: i32,
        /// Its message.
        message: String,
    },
}

impl Answer {
    /// The error for a request that the server could not serve.
    pub fn internal_error(message: impl Into<String>) -> Self {
        Self::Error { code: INTERNAL_ERROR, message: message.into() }
    }

    /// For the error result that [`Permit::finish`](crate::Permit::finish) gave. A client that asked for a
    /// task would drop it as unreadable, and so gets its text as an error.
    pub fn in_place_of_result(result: String, expected: Expected) -> Self {
        let text = || {
            let block = raw::items(member(result.as_bytes(), "content")?).next()?.ok()?;
            Some(string(member(block.value, "text")?)?.into())
        };
        match (expected == Expected::Task).then(text).flatten() {
            Some(message) => Self::Error { code: INTERNAL_ERROR, message },
            None => Self::Result(result),
        }
    }
}

/// The tasks that the calls under one policy have started.
pub struct Tasks(Mutex<Cache<TaskKey, Task>>);

/// The name of a task's caller, and its id. Ids are the servers' own, and need not differ between them.
type TaskKey = (Vec<u8>, String);

#[derive(Clone)]
enum Task {
    /// One that a server runs, with its checked result once a client has fetched that.
    Served { snapshot: Snapshot, tool: String, created_at: Vec<u8>, result: Option<Vec<u8>> },
    /// A stored result, for a retry that asked for a task.
    Replayed { task: String, result: String },
}

/// The task that `result` is a handle of, and the clients that can read that.
fn handle_of(result: &[u8]) -> Option<(&[u8], Expected)> {
    match members(result, ["resultType", "task", "structuredContent"]) {
        [Some(kind), ..] if string(kind).as_deref() == Some("task") => {
            Some((result, Expected::ResultOrTask))
        }
        [_, Some(task), None] if member(task, "taskId").is_some() => Some((task, Expected::Task)),
        _ => None,
    }
}

fn key_of(caller: &ResolvedCaller, task: &[u8]) -> Option<TaskKey> {
    Some((caller.name(), string(member(task, "taskId")?)?.into()))
}

/// `result` with the `_meta` that ties it to the task `id`, or to none.
fn related_to(result: &[u8], id: Option<&str>) -> Vec<u8> {
    let related = id.map(|id| format!(r#"{{"taskId":{}}}"#, quote(id)));
    let meta = member(result, "_meta").unwrap_or_default();
    let meta = with_members(meta, &[(RELATED_TASK, related.as_deref().map(str::as_bytes))]);
    with_members(result, &[("_meta", Some(&meta))])
}

impl Tasks {
    /// The requests about a task, which go to [`serve`](Self::serve) and then to
    /// [`check_answer`](Self::check_answer).
    pub const METHODS: [&str; 3] = ["tasks/cancel", "tasks/get", "tasks/result"];

    pub(super) fn new() -> Self {
        Self(Mutex::new(Cache::new(MOST_BYTES)))
    }

    /// The id of the task that the JSON `result` is a handle of, if it is one.
    pub fn id_in(result: &[u8]) -> Option<String> {
        Some(string(member(handle_of(result)?.0, "taskId")?)?.into())
    }

    /// Whether the task that the JSON object `task` names is known here as `caller`'s.
    pub fn is_watched(&self, task: &[u8], caller: &ResolvedCaller) -> bool {
        key_of(caller, task).is_some_and(|key| lock(&self.0).get(&key).is_some())
    }

    /// Notes the task that a call to `tool` has started, if the JSON `result` is a handle.
    pub fn watch(&self, snapshot: &Snapshot, tool: &str, caller: &ResolvedCaller, result: &[u8]) {
        let Some((task, _)) = handle_of(result) else { return };
        let Some(key) = key_of(caller, task) else { return };
        let created_at = member(task, "createdAt").unwrap_or_default().to_vec();
        let task = Task::Served {
            snapshot: snapshot.clone(),
            tool: tool.into(),
            created_at,
            result: None,
        };
        let bytes = key.0.len() + key.1.len() + result.len();
        lock(&self.0).insert(key, task, bytes);
    }

    /// `reply`, in a form that the client can read.
    pub fn answer(&self, reply: &Reply<'_>, expected: Expected, caller: &ResolvedCaller) -> Answer {
        if !reply.is_replay() {
            // A client that asked for a task would drop a tool result as unreadable.
            return match reply
                .error_code()
                .or((expected == Expected::Task).then_some(INVALID_PARAMS))
            {
                Some(code) => Answer::Error { code, message: reply.message().into() },
                None => Answer::Result(reply.json().into()),
            };
        }
        let stored = reply.json().into_owned();
        let result = match handle_of(stored.as_bytes()) {
            Some((_, readers)) if readers == expected => return Answer::Result(stored),
            Some((task, _)) => self.replay_result(caller, task),
            None => stored,
        };
        Answer::Result(if expected == Expected::Task { self.hold(caller, result) } else { result })
    }

    /// The result of an earlier call's task, as a replay.
    fn replay_result(&self, caller: &ResolvedCaller, task: &[u8]) -> String {
        let key = key_of(caller, task).unwrap_or_default();
        match lock(&self.0).get(&key) {
            Some(Task::Served { created_at, result: Some(result), .. })
                if created_at == member(task, "createdAt").unwrap_or_default() =>
            {
                collect_text(|out| _ = write_replay(&related_to(result, None), out))
            }
            _ => error_result(&format!(
                "This call was already made, as the task {}. It was not run again. Fetch that task's result.",
                quote(&key.1[..key.1.floor_char_boundary(256)])
            )),
        }
    }

    /// The handle of a finished task of argwall's own, whose result is `result`.
    fn hold(&self, caller: &ResolvedCaller, result: String) -> String {
        let mut random = [0; 16];
        getrandom::getrandom(&mut random).expect("the system has random numbers");
        let id = format!("argwall-{:032x}", u128::from_le_bytes(random));
        let now = humantime::format_rfc3339_millis(SystemTime::now());
        let task = format!(
            r#"{{"taskId":"{id}","status":"completed","createdAt":"{now}","lastUpdatedAt":"{now}","ttl":{REPLAY_TTL_MS},"pollInterval":0}}"#
        );
        let handle = format!(r#"{{"task":{task},"_meta":{{"argwall/replayed":true}}}}"#);
        let result = into_text(related_to(result.as_bytes(), Some(&id)));
        let bytes = result.len();
        lock(&self.0).insert((caller.name(), id), Task::Replayed { task, result }, bytes);
        handle
    }

    /// The answer to a `tasks/…` request with the JSON `params`, if its task is argwall's own. Any other
    /// request is the server's to answer.
    pub fn serve(&self, method: &str, params: &[u8], caller: &ResolvedCaller) -> Option<Answer> {
        let mut tasks = lock(&self.0);
        let Task::Replayed { task, result } = tasks.get(&key_of(caller, params)?)? else {
            return None;
        };
        Some(match method {
            "tasks/get" => Answer::Result(task.clone()),
            "tasks/result" => Answer::Result(result.clone()),
            _ => Answer::Error {
                code: INVALID_PARAMS,
                message: "The task has already completed.".into(),
            },
        })
    }

    /// The result to send in place of the server's answer to such a request, if any. `answer` is the
    /// JSON of its result, or of its error.
    pub fn check_answer(
        &self,
        method: &str,
        params: &[u8],
        answer: Result<&[u8], &[u8]>,
        caller: &ResolvedCaller,
    ) -> Option<String> {
        match (method, answer) {
            ("tasks/result", Ok(result)) => self.check_result(params, result, caller),
            ("tasks/result", Err(error)) => self.check_error(params, error, caller),
            (_, state) => self.check_state(state.ok()?, caller),
        }
    }

    /// What to send in place of `result`, the server's answer to a `tasks/result` with `params`, if it
    /// breaks its tool's `outputSchema` or holds a stack trace.
    pub fn check_result(
        &self,
        params: &[u8],
        result: &[u8],
        caller: &ResolvedCaller,
    ) -> Option<String> {
        let key = key_of(caller, params)?;
        let replacement = self.finish(&key, result, caller)?;
        Some(into_text(related_to(replacement.as_bytes(), Some(&key.1))))
    }

    /// The same for `error`, the JSON-RPC error that the server answered it with.
    pub fn check_error(
        &self,
        params: &[u8],
        error: &[u8],
        caller: &ResolvedCaller,
    ) -> Option<String> {
        let key = key_of(caller, params)?;
        let masked = error_result(&self.mask(&key, &stack_trace_in(error)?)?);
        Some(into_text(related_to(masked.as_bytes(), Some(&key.1))))
    }

    /// The same for the state of a task: the answer to a `tasks/get`, or the `params` of a notification.
    pub fn check_state(&self, state: &[u8], caller: &ResolvedCaller) -> Option<String> {
        let key = key_of(caller, state)?;
        let [result, error, status] =
            members(state, ["result", "error", "statusMessage"]).map(unless_null);
        let result = result.and_then(|result| self.finish(&key, result, caller));
        let masked = [error, status].into_iter().flatten().find_map(stack_trace_in);
        let masked = masked.and_then(|trace| self.mask(&key, &trace)).map(|text| quote(&text));
        let error = error.zip(masked.as_ref()).map(|(error, text)| {
            with_members(error, &[("message", Some(text.as_bytes())), ("data", None)])
        });
        let changes = [
            ("result", result.as_deref().map(str::as_bytes)),
            ("error", error.as_deref()),
            ("statusMessage", masked.as_deref().map(str::as_bytes)),
        ];
        let changes: Vec<_> = changes.into_iter().filter(|(_, value)| value.is_some()).collect();
        (!changes.is_empty()).then(|| into_text(with_members(state, &changes)))
    }

    fn mask(&self, key: &TaskKey, trace: &str) -> Option<String> {
        let Task::Served { snapshot, tool, .. } = lock(&self.0).get(key)?.clone() else {
            return None;
        };
        snapshot.mask(&tool, trace)
    }

    fn finish(&self, key: &TaskKey, result: &[u8], caller: &ResolvedCaller) -> Option<String> {
        let Task::Served { snapshot, tool, created_at, .. } = lock(&self.0).get(key)?.clone()
        else {
            return None;
        };
        let permit =
            snapshot.follow_up(Call { caller: caller.claims(), ..Call::new(&tool, "{}") })?;
        let is_stored = permit.stores_result();
        let is_error = member(result, "isError") == Some(b"true");
        let trace = (is_error && !permit.shows_errors()).then(|| stack_trace_in(result)).flatten();
        let replacement =
            permit.finish(trace.as_deref().map_or(Ending::Result(result), Ending::Exception));
        if is_stored {
            let result = replacement.as_deref().map_or(result, str::as_bytes).to_vec();
            let bytes = result.len();
            lock(&self.0).insert(
                key.clone(),
                Task::Served { snapshot, tool, created_at, result: Some(result) },
                bytes,
            );
        }
        replacement
    }
}
