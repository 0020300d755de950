//! A policy and its options, from which guards and gates are made.

use argwall::store::Store;
use argwall::{Builder, CompileError, Gate, Guard, Level, Options, Policy};
use napi::{Env, Error};
use napi_derive::napi;

use crate::events;

/// The `code` of the errors that JavaScript turns into a `CompileError`.
const COMPILE_ERROR: &str = "ARGWALL_COMPILE";

#[napi(object, object_to_js = false)]
pub struct SetupOptions {
    pub policy_file: Option<String>,
    pub policy_json: Option<String>,
    /// The JSON of further tool tables.
    pub tables: Option<String>,
    pub lookups: Vec<String>,
    pub logs_every_call: bool,
    /// Each tool's `x-argwall` is written by this package.
    pub describes_models: bool,
}

#[derive(Clone)]
pub struct Setup {
    pub builder: Builder,
    level: Level,
}

impl Setup {
    pub fn read(options: SetupOptions) -> Result<Self, CompileError> {
        let mut policy = match (options.policy_file, options.policy_json) {
            (Some(file), _) => Policy::from_file(file)?,
            (None, Some(json)) => Policy::from_json(&json, None, None)?,
            (None, None) => Policy::default(),
        };
        if let Some(tables) = options.tables {
            policy = policy.with_tables(&tables)?;
        }
        let compiling = Options { adapter_schemas: options.describes_models, ..Options::default() };
        Ok(Self {
            builder: Guard::builder().policy(policy).lookups(options.lookups).options(compiling),
            level: if options.logs_every_call { Level::Debug } else { Level::Info },
        })
    }

    /// With no `store`, it has the policy's.
    pub fn gate(&self, store: Option<&Store>) -> Result<Gate, CompileError> {
        let gate = Gate::builder(self.builder.clone()).on_event(self.level, events::raise);
        match store {
            Some(store) => gate.store(store.clone()).build_without_waiting(),
            None => gate.build_without_waiting(),
        }
    }
}

/// Throws `error`, marked as a mistake in the set-up.
pub fn throw_mistake(env: &Env, error: impl ToString) -> Error {
    _ = env.throw_error(&error.to_string(), Some(COMPILE_ERROR));
    Error::from_status(napi::Status::PendingException)
}
