//! Set-up: policies, guards, gates and schemas.

use argwall::store::Store;
use argwall::{Builder, CompileError, Gate, Guard, Level, Limits, Policy, Schema, SchemaOptions};
use napi::bindgen_prelude::Object;
use napi::{Env, Error, Result};
use napi_derive::napi;

use crate::call::read_caller;
use crate::events;
use crate::kept::{self, Compiled};

/// The `code` of the errors that JavaScript turns into a `CompileError`.
const COMPILE_ERROR: &str = "ARGWALL_COMPILE";

/// A policy and its options, from which guards and gates are made.
#[derive(Clone)]
pub struct Setup {
    builder: Builder,
    level: Level,
    /// For a server, the gate that is shown each of its lists of tools in turn.
    learner: Option<Gate>,
}

impl Setup {
    fn gate(&self, store: Option<&Store>) -> std::result::Result<Gate, CompileError> {
        let gate = Gate::builder(self.builder.clone()).on_event(self.level, events::raise);
        match store {
            Some(store) => gate.store(store.clone()).build(),
            None => gate.build(),
        }
    }
}

#[napi(object, object_to_js = false)]
pub struct SetupOptions {
    pub policy_file: Option<String>,
    pub policy_json: Option<String>,
    /// The JSON of further tool tables.
    pub tables: Option<String>,
    pub lookups: Vec<String>,
    pub logs_every_call: bool,
    pub is_server: bool,
}

/// What JavaScript needs to know of a guard, gate or schema.
#[napi(object, object_from_js = false)]
pub struct Summary {
    pub id: u32,
    pub names: Vec<String>,
    /// The highest limits of any tool: nothing larger is worth writing out.
    pub bytes: u32,
    pub depth: u32,
    pub events: Option<Vec<String>>,
}

/// Throws `error`, marked as a mistake in the set-up.
fn thrown(env: &Env, error: impl ToString) -> Error {
    _ = env.throw_error(&error.to_string(), Some(COMPILE_ERROR));
    Error::from_status(napi::Status::PendingException)
}

fn keep(env: &Env, owner: Object, compiled: Compiled, guard: Option<&Guard>) -> Result<Summary> {
    let tools = guard.map_or(&[][..], Guard::tools);
    let limits = || tools.iter().filter_map(|tool| Some(guard?.tool(&tool.name)?.limits()));
    let size = guard.map_or(0, |guard| guard.image_bytes().len())
        + tools.iter().map(|tool| tool.listed.len()).sum::<usize>();
    Ok(Summary {
        id: kept::keep(env, owner, compiled, size)?,
        names: tools.iter().map(|tool| tool.name.to_string()).collect(),
        bytes: limits().map(|limits| limits.bytes).max().unwrap_or(Limits::DEFAULT.bytes),
        depth: limits().map(|limits| limits.depth).max().unwrap_or(Limits::DEFAULT.depth),
        events: events::take(),
    })
}

fn read_setup(options: SetupOptions) -> std::result::Result<Setup, CompileError> {
    let mut policy = match (options.policy_file, options.policy_json) {
        (Some(file), _) => Policy::from_file(file)?,
        (None, Some(json)) => Policy::from_json(&json, None, None)?,
        (None, None) => Policy::default(),
    };
    if let Some(tables) = options.tables {
        policy = policy.with_tables(&tables)?;
    }
    let builder = Guard::builder().policy(policy).lookups(options.lookups);
    let level = if options.logs_every_call { Level::Debug } else { Level::Info };
    let mut setup = Setup { builder, level, learner: None };
    setup.learner = options.is_server.then(|| setup.gate(None)).transpose()?;
    Ok(setup)
}

#[napi(catch_unwind)]
fn set_up(env: Env, owner: Object, options: SetupOptions) -> Result<Summary> {
    let size = options.policy_json.as_ref().map_or(0, String::len);
    let setup = read_setup(options).map_err(|error| thrown(&env, error))?;
    let id = kept::keep(&env, owner, Compiled::Setup(Box::new(setup)), size)?;
    let Limits { bytes, depth, .. } = Limits::DEFAULT;
    Ok(Summary { id, names: Vec::new(), bytes, depth, events: None })
}

#[napi(catch_unwind)]
fn compile_guard(env: Env, owner: Object, setup: u32, tools: &[u8]) -> Result<Summary> {
    let guard = kept::setup(setup)?.builder.build(tools).map_err(|error| thrown(&env, error))?;
    keep(&env, owner, Compiled::Guard(guard.clone()), Some(&guard))
}

/// A gate, with state of its own, around a guard.
#[napi(catch_unwind)]
fn open_gate(env: Env, owner: Object, setup: u32, guard: u32) -> Result<Summary> {
    let (setup, guard) = (kept::setup(setup)?, kept::guard(guard)?);
    let gate = setup.gate(None).and_then(|gate| gate.set_guard(guard.clone()).map(|()| gate));
    keep(&env, owner, Compiled::Gate(gate.map_err(|error| thrown(&env, error))?), Some(&guard))
}

/// A gate for one list of a server's tools. It never changes, so a call that is waiting for a
/// thread still meets the tools that it was sent to. All the gates of a set-up share one store.
///
/// After a mistake, which is among the events, or with no list, it refuses every call.
#[napi(catch_unwind)]
fn learn(env: Env, owner: Object, setup: u32, pages: Option<Vec<String>>) -> Result<Summary> {
    let setup = kept::setup(setup)?;
    let learner = setup.learner.as_ref().ok_or_else(kept::misplaced)?;
    let gate = setup.gate(Some(learner.store())).map_err(|error| thrown(&env, error))?;
    let guard =
        pages.and_then(|pages| learner.set_tool_pages(&pages).and_then(|()| learner.guard()).ok());
    let events = events::take();
    let guard = guard.filter(|guard| gate.set_guard(guard.clone()).is_ok());
    // The second gate only repeats what the first has said.
    Ok(Summary { events, ..keep(&env, owner, Compiled::Gate(gate), guard.as_ref())? })
}

/// The JSON array of the tools of a guard that `caller` may see.
#[napi(catch_unwind)]
fn list(guard: u32, caller: Option<String>) -> Result<String> {
    let (guard, caller) = (kept::guard(guard)?, read_caller(caller, false));
    let tools: Vec<_> = guard.listed(caller.as_deref()).map(|tool| &*tool.listed).collect();
    Ok(format!("[{}]", tools.join(",")))
}

/// A `tools/list` result as `caller` may see it; null if the gate refuses every call.
#[napi(catch_unwind)]
fn list_page(gate: u32, page: String, caller: Option<String>) -> Result<Option<String>> {
    Ok(kept::gate(gate)?.list_page(page, read_caller(caller, false).as_deref()).ok())
}

#[napi(object, object_to_js = false)]
pub struct SchemaSource {
    pub schema: String,
    pub dialect: Option<String>,
    pub formats: bool,
    pub resources: Vec<(String, String)>,
}

#[napi(catch_unwind)]
fn compile_schema(env: Env, owner: Object, source: SchemaSource) -> Result<Summary> {
    let SchemaSource { schema: text, dialect, formats, resources } = source;
    let mut options = SchemaOptions { dialect, formats, ..SchemaOptions::default() };
    for (uri, text) in &resources {
        options.resources.insert(uri, text.as_bytes()).map_err(|error| thrown(&env, error))?;
    }
    let schema = Schema::new(&text, &options).map_err(|error| thrown(&env, error))?;
    let id = kept::keep(&env, owner, Compiled::Schema(schema), 4 * text.len())?;
    let Limits { bytes, depth, .. } = options.limits;
    Ok(Summary { id, names: Vec::new(), bytes, depth, events: None })
}
