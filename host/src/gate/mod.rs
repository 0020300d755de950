//! Admits calls and finishes them: the checks of a [`Guard`], with the state around them.
//!
//! ```text
//! Gate::start --+--> Waiting --resume--+--> Permit --finish--> the result to send
//!               \----------------------+--> Reply              sent in the handler's place
//! ```
//!
//! Threads work in separate shards, each with its own handle on the current guard and its own
//! counters, so calls by different callers share no cache line.

mod access;
mod admit;
mod approval;
mod choice;
mod converted;
mod converted_claims;
mod event;
mod late_approvals;
mod metrics;
mod overall;
mod permit;
mod question;
mod repeats;
mod reply;
mod shards;
mod tools;

use std::fmt;
use std::sync::{Arc, Mutex};

use argwall_compiler::document::{JsonError, quote};
use argwall_compiler::{CompileError, Document, Policy};
use argwall_core::Limits;
use argwall_core::admit::{Decision, LOCAL_ID, Level, reference_text};
use argwall_core::json::raw;

use crate::store::{self, Store};
use crate::{Builder, Guard};
pub use admit::{Admission, Entry, Waiting};
pub(crate) use admit::{NotSetUp, Tools};
pub use approval::APPROVAL_TIME;
use choice::store_is_needed;
pub use converted::ConvertedAdmission;
use event::Events;
pub use event::{Event, EventProblem};
use late_approvals::LateApprovals;
pub use metrics::{Counter, metrics};
use overall::DefaultRate;
pub use permit::{Permit, SuspendedPermit};
pub use question::{Approval, Question};
use repeats::Repeats;
pub use reply::Reply;
use shards::Shards;
use tools::GivenTools;

/// Decides which calls reach their handlers, and what the client hears of how they end. It lives as
/// long as its server; clones share everything, and any thread may use one.
///
/// ```
/// use argwall::{Call, Ending, Gate, Kind, Policy};
///
/// let gate = Gate::new(Policy::from_toml("tools.ping.rate = '1/min'", None, None)?)?;
/// gate.set_tools(r#"[{"name": "ping", "inputSchema": {"type": "object"}}]"#)?;
/// let call = Call::new("ping", "{}");
///
/// let permit = gate.admit(call).unwrap();
/// assert_eq!(permit.finish(Ending::Result(br#"{"content": []}"#)), None);
/// assert_eq!(gate.admit(call).unwrap_err().kind(), Some(Kind::RateLimited));
/// # Ok::<(), argwall::CompileError>(())
/// ```
#[derive(Clone)]
pub struct Gate(Arc<GateState>);

struct GateState {
    builder: Builder,
    store: Store,
    /// False for the memory store that nobody asked for, which must not hold idempotency records.
    is_store_chosen: bool,
    /// The store was given in code, so no policy can name another.
    is_store_given: bool,
    /// Its lock lets one thread compile at a time.
    given: Mutex<GivenTools>,
    shards: Arc<Shards>,
    default_rate: Arc<DefaultRate>,
    repeats: Arc<Repeats>,
    late_approvals: LateApprovals,
    events: Arc<Events>,
}

/// Sets up a [`Gate`].
#[must_use]
pub struct GateBuilder {
    builder: Builder,
    store: Option<Store>,
    events: Events,
}

impl GateBuilder {
    /// The store, in place of the one that `ARGWALL_STORE` or the policy names.
    pub fn store(self, store: Store) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Calls `listener` with each event of at least `level`, as well as giving it to `tracing`.
    /// It runs on the thread of the call, with no lock held that a call needs.
    pub fn on_event(
        self,
        level: Level,
        listener: impl Fn(&Event<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.on_event_if(move |given| given >= level, listener)
    }

    /// [`on_event`](Self::on_event), for a logger whose level may change. An event is made only if it `wants` that level.
    pub fn on_event_if(
        mut self,
        wants: impl Fn(Level) -> bool + Send + Sync + 'static,
        listener: impl Fn(&Event<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.events.listener = Some((Box::new(wants), Box::new(listener)));
        self
    }

    /// A gate with no tools yet: until [`Gate::set_tools`], every call is `unavailable`.
    ///
    /// The store is `ARGWALL_STORE`, or else the policy's `store`. With neither it is in memory,
    /// unless the policy uses idempotency, budgets or marks: a file then gets `argwall.db` beside it.
    /// Data with idempotency is an error.
    /// A store that cannot be used now is logged, and only the calls that need it are refused.
    pub fn build(self) -> Result<Gate, CompileError> {
        let is_store_given = self.store.is_some();
        self.build_without_waiting().inspect(|gate| {
            if !is_store_given {
                gate.check_store();
            }
        })
    }

    /// [`build`](Self::build), for an event loop: it leaves [`Gate::check_store`] to the caller.
    pub fn build_without_waiting(self) -> Result<Gate, CompileError> {
        let Self { mut builder, store, events } = self;
        builder.options.isolate_faults = true;
        builder.require_lookups()?;
        let is_store_given = store.is_some();
        let store = match store {
            Some(store) => Some(store),
            None => choice::named_store(&builder.policy, store::OpenPurpose::Serve)?,
        };
        let is_store_chosen = store.is_some();
        Ok(Gate(Arc::new(GateState {
            builder,
            store: store.unwrap_or_else(store::in_memory),
            is_store_chosen,
            is_store_given,
            given: Mutex::default(),
            shards: Arc::new(Shards::new()),
            default_rate: Arc::default(),
            repeats: Arc::default(),
            late_approvals: LateApprovals::default(),
            events: Arc::new(events),
        })))
    }
}

impl Gate {
    /// What to tell a client whose `tools/list` fails. The error itself is for the operator.
    pub const NOT_SET_UP: &str = "Tools are unavailable, as the server is not set up correctly.";

    /// A gate for `policy`, as [`GateBuilder::build`] makes it.
    pub fn new(policy: Policy) -> Result<Self, CompileError> {
        Self::builder(Guard::builder().policy(policy)).build()
    }

    /// Starts on a gate whose policy, lookups and options are those of `guard`.
    pub fn builder(guard: Builder) -> GateBuilder {
        GateBuilder { builder: guard, store: None, events: Events::new() }
    }

    /// Logs a fault if its store cannot be used now. It may wait for a disk or a network.
    pub fn check_store(&self) {
        choice::check_store(&self.0.store, &self.0.builder.policy, &self.0.events);
    }

    /// Whether admitting a call to this tool may wait for a disk or a network, and so belongs off an
    /// event loop. The same then goes for [`Waiting::resume`].
    pub fn may_block(&self, name: &str) -> bool {
        self.0.shards.guard().is_some_and(|guard| self.may_block_with_tools(&guard, name))
    }

    /// [`may_block`](Self::may_block), for a tool of `guard`.
    pub(crate) fn may_block_with_tools(&self, guard: &Guard, name: &str) -> bool {
        let tool = guard.tool(name);
        let has_state = guard.image().rate().is_some()
            || tool.is_some_and(|tool| tool.uses_store() || tool.may_need_approval());
        has_state && self.0.store.blocks() || tool.is_some_and(|tool| tool.guards_paths())
    }

    pub(crate) fn guard_builder(&self) -> &Builder {
        &self.0.builder
    }

    /// A gate for snapshots under a later text of the policy. Counters and events go on, and so does the
    /// store, unless the policy now needs one that lasts. Leaving such a store would let its keys run again.
    pub(crate) fn with_policy(&self, policy: Policy) -> Result<Self, CompileError> {
        let GateState {
            builder,
            store,
            is_store_chosen,
            is_store_given,
            shards,
            repeats,
            events,
            ..
        } = &*self.0;
        let keeps_store = *is_store_given
            || policy.store() == builder.policy.store()
                && (*is_store_chosen || !choice::needs_store(&policy));
        if !keeps_store && choice::needs_store(&builder.policy) {
            return Err(CompileError::new("it names another `store`, which takes a restart"));
        }
        let builder = builder.clone().policy(policy);
        builder.require_lookups()?;
        let other = if keeps_store { None } else { choice::open_store(&builder.policy, events)? };
        Ok(Self(Arc::new(GateState {
            builder,
            is_store_chosen: *is_store_chosen || other.is_some(),
            store: other.unwrap_or_else(|| store.clone()),
            is_store_given: *is_store_given,
            given: Mutex::default(),
            shards: shards.clone(),
            default_rate: self.0.default_rate.clone(),
            repeats: repeats.clone(),
            late_approvals: LateApprovals::default(),
            events: events.clone(),
        })))
    }

    pub(crate) fn log_reload(&self) {
        self.0.events.send(&Event::new(Decision::Reloaded, ""));
    }

    /// Logs an exception that no permit is there for, and gives the text that stands in for it.
    pub fn mask(&self, tool: &str, detail: &str) -> String {
        let reference = reference_text(self.0.events.new_reference());
        let reference = &*String::from_utf8_lossy(&reference);
        self.0.events.send(&Event {
            reference: Some(reference),
            detail: Some(detail),
            ..Event::new(Decision::Exception, tool)
        });
        format!("Internal error (reference {reference}).")
    }

    /// Logs something that is wrong with the server rather than with a call. `tool` may be empty.
    pub fn log_fault(&self, tool: &str, detail: &dyn fmt::Display) {
        self.0.events.fault(tool, detail);
    }

    /// The store that a gate for `policy` uses, unless that is the default one in memory. Nothing
    /// is created: this is for looking at a server's records.
    pub fn find_store(policy: &Policy) -> Result<Option<Store>, CompileError> {
        choice::named_store(policy, store::OpenPurpose::Inspect)
    }

    /// Its store, for other gates that are to share its rates and records.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// How many calls to each tool have come to each end, in order of tool.
    pub fn counters(&self) -> Vec<Counter> {
        metrics::counters(self.0.shards.tallies())
    }

    /// Its counters and latencies, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        metrics([self])
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").field("store", &self.0.store).finish_non_exhaustive()
    }
}

/// The one, identified, caller of a server on stdio or in memory. Its `id` is `"local"`.
pub fn local_caller() -> Document {
    local_caller_with("{}").expect("`{}` is an object")
}

/// [`local_caller`] with the claims of a JSON object, such as `scopes`. An `id` among them stands.
pub fn local_caller_with(claims: impl AsRef<[u8]>) -> Result<Document, JsonError> {
    let claims = Document::parse(claims.as_ref(), &Limits::DEFAULT)?;
    let is_object = claims.root().kind() == argwall_core::json::Type::Object;
    match store::CallerClaims::read(claims.root(), None).ok().filter(|_| is_object) {
        Some(caller) if caller.id.is_some() => return Ok(claims),
        Some(_) => {}
        None => return Err(JsonError { message: event::BAD_CALLER.into(), offset: None }),
    }
    let mut text = format!(r#"{{"id":{}"#, quote(LOCAL_ID)).into_bytes();
    for part in raw::members(claims.text()).flatten().filter(|part| !part.is("id")) {
        text.extend([b",\"", part.key, b"\":", part.value].concat());
    }
    text.push(b'}');
    Document::parse(&text, &Limits::MAX)
}
