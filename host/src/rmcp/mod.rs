//! Guards a server that is built on [`::rmcp`], which checks no schema by itself.
//!
//! [`protect`] is enough for one server with no lookups. A [`Protection`] adds lookups and the
//! caller, and can be shared by the servers that an HTTP service makes for each session or request.

mod admit;
mod call;
mod changes;
mod handler;
mod lookups;
mod tools;

use std::collections::HashMap;
use std::fmt;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::Poll;

use ::rmcp::service::RequestContext;
use ::rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use crate::server::{Catalog, ServerTools};
use crate::{CompileError, Gate, GateBuilder, Guard, Policy, ToolError};

/// The member of an error's `data` that marks a [`tool_error`].
const TOOL_ERROR: &str = "argwall/toolError";

type CallContext = RequestContext<RoleServer>;
type Handled<T> = Result<T, ErrorData>;
type Identify = Box<dyn Fn(&CallContext) -> Option<Value> + Send + Sync>;
type LookupFuture = Pin<Box<dyn Future<Output = Result<Option<Value>, String>> + Send>>;
type Approve = Box<dyn Fn(Value) -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;
type LookupFunction = Box<dyn Fn(Value) -> LookupFuture + Send + Sync>;

fn internal(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

/// Runs `work` off the event loop if it may block, in a pool that is not the application's.
async fn off_loop<T: Send + 'static>(
    may_block: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if may_block { blocking::unblock(work).await } else { work() }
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

/// Guards every tool of `server` under `policy`.
pub fn protect<H: ServerHandler>(server: H, policy: Policy) -> Result<Protected<H>, CompileError> {
    Ok(Protection::builder(policy).build()?.protect(server))
}

/// The error for a handler to return when the model should read its text. Any other internal
/// error, and any panic, is logged and masked.
pub fn tool_error(error: ToolError<'_>) -> ErrorData {
    let data = json!({TOOL_ERROR: [error.nothing_happened, error.timed_out]});
    ErrorData::internal_error(error.text.to_owned(), Some(data))
}

/// The records that a call's lookups found, by name; for a list's items, an array. It is in the request's `extensions`.
#[derive(Clone, Debug, Default)]
pub struct Found(pub HashMap<String, Value>);

/// A bearer token that the server has verified. Its HTTP middleware puts this in the request's
/// `extensions`, and the caller is then read from the token as in every other adapter.
#[derive(Clone)]
pub struct AccessToken {
    /// The token as it was sent. If it is a JWT, its subject and claims are the caller's.
    pub text: String,
    /// What it grants.
    pub scopes: Vec<String>,
}

impl fmt::Debug for AccessToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessToken").field("scopes", &self.scopes).finish_non_exhaustive()
    }
}

/// A server whose tool calls pass through a [`Gate`]. All else goes straight to the server.
#[derive(Clone, Debug)]
pub struct Protected<H> {
    server: H,
    protection: Protection,
    handshake: Initialised,
}

/// Whether this very server has been initialised. A stateless service makes a server for each
/// request, and there a session header is whatever the client made up.
#[derive(Debug, Default)]
struct Initialised(AtomicBool);

impl Clone for Initialised {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// A policy and its state, for any number of servers. Clones share it.
#[derive(Clone)]
pub struct Protection(Arc<ProtectionParts>);

struct ProtectionParts {
    /// Its counters go on under every later version of the policy.
    gate: Gate,
    tools: ServerTools,
    identify: Option<Identify>,
    lookups: HashMap<String, LookupFunction>,
    approve: Option<Approve>,
}

/// Sets up a [`Protection`].
#[must_use]
pub struct ProtectionBuilder {
    policy: Policy,
    adjust: Box<dyn FnOnce(GateBuilder) -> GateBuilder + Send>,
    identify: Option<Identify>,
    lookups: HashMap<String, LookupFunction>,
    approve: Option<Approve>,
}

impl ProtectionBuilder {
    /// Gives each request's caller: an object with `id`, `scopes` and other verified claims.
    /// Without it, a caller over HTTP is read from its [`AccessToken`] or else is unidentified, and
    /// any other is the [local one](crate::local_caller).
    pub fn caller(
        self,
        identify: impl Fn(&CallContext) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        Self { identify: Some(Box::new(identify)), ..self }
    }

    /// Answers the policy's lookup `name`: `find` gets the field's value.
    pub fn lookup<F, E>(
        mut self,
        name: impl Into<String>,
        find: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Option<Value>, E>> + Send + 'static,
        E: fmt::Display,
    {
        let lookup = move |key| -> LookupFuture {
            let finding = find(key);
            Box::pin(async { finding.await.map_err(|error| error.to_string()) })
        };
        self.lookups.insert(name.into(), Box::new(lookup));
        self
    }

    /// Decides the calls that need approval, in place of the client's user. `approve` gets an object with
    /// the `caller`, the `tool`, its `arguments` and a `message` to show.
    pub fn approve<F>(self, approve: impl Fn(Value) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        Self { approve: Some(Box::new(move |question| Box::pin(approve(question)))), ..self }
    }

    /// Changes how the gate is built, for a store or a listener of your own.
    pub fn gate(self, adjust: impl FnOnce(GateBuilder) -> GateBuilder + Send + 'static) -> Self {
        Self { adjust: Box::new(adjust), ..self }
    }

    /// Chooses the store as [`GateBuilder::build`] does. Tools are
    /// learnt at the first list or call.
    pub fn build(self) -> Result<Protection, CompileError> {
        let Self { policy, adjust, identify, lookups, approve } = self;
        let gate = adjust(Gate::builder(Guard::builder().policy(policy).lookups(lookups.keys())))
            .build()?;
        let tools = ServerTools::new(Catalog::new(gate.clone()));
        Ok(Protection(Arc::new(ProtectionParts { gate, tools, identify, lookups, approve })))
    }
}

impl Protection {
    /// Starts on a protection under `policy`.
    pub fn builder(policy: Policy) -> ProtectionBuilder {
        ProtectionBuilder {
            policy,
            adjust: Box::new(|gate| gate),
            identify: None,
            lookups: HashMap::new(),
            approve: None,
        }
    }

    /// Guards every tool of `server`.
    pub fn protect<H: ServerHandler>(&self, server: H) -> Protected<H> {
        Protected { server, protection: self.clone(), handshake: Initialised::default() }
    }

    /// The gate, for its counters.
    pub fn gate(&self) -> &Gate {
        &self.0.gate
    }
}

impl fmt::Debug for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Protection").field(&self.0.gate).finish()
    }
}
