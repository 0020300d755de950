//! One list of tools under one policy, and the calls that are admitted against it.

use std::sync::{Arc, Mutex};

use argwall_core::Buffer;
use argwall_core::admit::Mode;
use argwall_core::message::MESSAGE_BYTES;

use super::ResolvedCaller;
use super::cache::Cache;
use crate::gate::{NotSetUp, Tools};
use crate::raw_json::into_text;
use crate::served::ServedTools;
use crate::store::lock;
use crate::{
    Admission, Approval, Call, CompileError, Entry, Gate, Guard, Kind, Permit, SuspendedPermit,
};

/// How much text of single tools a snapshot keeps compiled beside its own.
const MOST_VARIANT_BYTES: usize = 4 << 20;

/// The tools of a server at one time. It never changes, so a call that waits for a thread or a record
/// still meets the tools and the policy that it came in under. Clones are cheap.
#[derive(Clone)]
pub struct Snapshot(Arc<SnapshotParts>);

struct SnapshotParts {
    gate: Gate,
    guard: Result<Guard, CompileError>,
    tools: Option<Arc<ServedTools>>,
    /// The tools that the server has, but did not list.
    unlisted: Vec<Box<str>>,
    made_at: MadeAt,
    variants: Mutex<Cache<Box<[u8]>, Snapshot>>,
}

/// The policy's version and, if tools are held back, the revision of the history that says so.
type MadeAt = (u64, Option<u64>);

impl Snapshot {
    pub(super) fn new(
        gate: Gate,
        guard: Result<Guard, CompileError>,
        tools: Option<Arc<ServedTools>>,
        unlisted: Vec<Box<str>>,
        made_at: MadeAt,
    ) -> Self {
        let variants = Mutex::new(Cache::new(MOST_VARIANT_BYTES));
        Self(Arc::new(SnapshotParts { gate, guard, tools, unlisted, made_at, variants }))
    }

    pub(super) fn tools(&self) -> Option<&ServedTools> {
        self.0.tools.as_deref()
    }

    pub(super) fn made_at(&self) -> MadeAt {
        self.0.made_at
    }

    pub(super) fn unlisted_names(&self) -> impl Iterator<Item = &str> {
        self.0.unlisted.iter().map(|name| &**name)
    }

    pub(super) fn known_names(&self) -> impl Iterator<Item = &str> {
        self.tools().into_iter().flat_map(ServedTools::names).chain(self.unlisted_names())
    }

    /// The snapshot of the one tool `entry`, which `make` gives the first time.
    pub(super) fn variant(&self, entry: &[u8], make: impl FnOnce() -> Self) -> Self {
        let known = lock(&self.0.variants).get(entry).cloned();
        known.unwrap_or_else(|| {
            let variant = make();
            lock(&self.0.variants).insert(entry.into(), variant.clone(), entry.len());
            variant
        })
    }

    /// The compiled tools, or why there are none.
    pub fn guard(&self) -> Result<&Guard, &CompileError> {
        self.0.guard.as_ref()
    }

    /// The gate that it admits calls through.
    pub fn gate(&self) -> &Gate {
        &self.0.gate
    }

    /// Whether the two are clones, so that what was found out about one holds for the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether the server listed a tool called `name`.
    pub fn has_tool(&self, name: &str) -> bool {
        self.tools().is_some_and(|tools| tools.entry(name).is_some())
    }

    /// The JSON that the server listed for the tool called `name`.
    pub fn entry(&self, name: &str) -> Option<&[u8]> {
        self.tools()?.entry(name)
    }

    /// Whether `entry` is the very JSON that the server listed for the tool called `name`.
    pub fn has_entry(&self, name: &str, entry: &[u8]) -> bool {
        self.entry(name) == Some(entry)
    }

    fn gate_tools(&self) -> Tools<'_> {
        self.guard()
            .map_err(|error| NotSetUp { error, policy: &self.0.gate.guard_builder().policy })
    }

    /// [`Gate::may_block`], for these tools.
    #[inline]
    pub fn may_block(&self, name: &str) -> bool {
        self.guard().is_ok_and(|guard| self.0.gate.may_block_with_tools(guard, name))
    }

    /// [`Gate::start`], for these tools.
    #[inline]
    pub fn start<'a>(&'a self, call: Call<'a>) -> Entry<'a> {
        self.start_with_approval(call, Approval::NobodyToAsk)
    }

    /// [`Gate::start_with_approval`], for these tools.
    #[inline]
    pub fn start_with_approval<'a>(&'a self, call: Call<'a>, approval: Approval) -> Entry<'a> {
        self.0.gate.start_with_tools(self.gate_tools(), call, approval)
    }

    /// [`Gate::refuse`], for these tools. An observed call gets a permit all the same.
    pub fn refuse<'a>(&'a self, call: Call<'a>, kind: Kind, message: &str) -> Admission<'a> {
        self.0.gate.refuse_with_tools(self.gate_tools(), call, kind, message)
    }

    /// Refuses a call to a name that the server does not have for this request, whatever the snapshot
    /// says. Only names for which `is_offered` holds are suggested.
    pub fn refuse_unknown<'a>(
        &'a self,
        call: Call<'a>,
        is_offered: impl Fn(&str) -> bool,
    ) -> Admission<'a> {
        let room = &mut [0; MESSAGE_BYTES];
        // With no guard, the call is refused for that.
        let text = self.guard().map_or("", |guard| {
            Buffer::render(room, |out| {
                guard.write_unknown_tool((call.name, call.caller), is_offered, out)
            })
        });
        self.refuse(call, Kind::UnknownTool, text)
    }

    /// A permit for work that goes on after its call has ended, as a task does. Finishing it checks the
    /// result and masks an exception. It holds no key, and is charged to no rate.
    pub fn follow_up<'a>(&'a self, call: Call<'a>) -> Option<Permit<'a>> {
        self.0.gate.follow_up(self.guard().ok()?, call)
    }

    /// The permit that was [suspended](Permit::suspend), given the `call` that it was for.
    /// `None` if the snapshot has no such tool.
    #[inline]
    pub fn resume<'a>(&'a self, suspended: SuspendedPermit, call: Call<'a>) -> Option<Permit<'a>> {
        self.follow_up(call).map(|permit| suspended.resume_as(permit))
    }

    /// Whether an exception's text may reach the client: see [`Permit::shows_errors`].
    pub fn shows_errors(&self, name: &str) -> bool {
        let policy = self.0.gate.guard_builder().policy.for_tool(name);
        policy.is_ok_and(|tool| tool.shows_errors || tool.mode == Mode::Observe)
    }

    /// [`Gate::mask`], unless the tool's errors are shown.
    pub fn mask(&self, name: &str, detail: &str) -> Option<String> {
        let text = self.0.gate.mask(name, detail);
        (!self.shows_errors(name)).then_some(text)
    }

    /// One of the server's own `tools/list` results, as `caller` is to see it: see [`Gate::list_page`].
    ///
    /// The error is what to tell the client, under the JSON-RPC code -32603. Its cause has been logged.
    pub fn list_page(
        &self,
        result: &[u8],
        caller: &ResolvedCaller,
    ) -> Result<String, &'static str> {
        let page = self.guard().ok().filter(|_| caller.is_readable()).and_then(|guard| {
            let page = guard.list_page(result, caller.claims());
            page.inspect_err(|error| self.0.gate.log_fault("", error)).ok()
        });
        let is_observed = self.0.gate.guard_builder().policy.observes_everything();
        page.or_else(|| is_observed.then(|| into_text(result.into()))).ok_or(Gate::NOT_SET_UP)
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Snapshot").field(&self.0.guard).finish()
    }
}
