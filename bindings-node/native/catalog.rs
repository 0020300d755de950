//! The policy of protected servers, and the reading of their tools.

use std::cell::RefCell;

use argwall::server::{Answer, Catalog, Pager, PolicyWatch, ResolvedCaller, Snapshot};
use argwall::store::Store;
use napi::bindgen_prelude::{External, Object};
use napi::{Env, Result};
use napi_derive::napi;

use crate::caller::caller_of;
use crate::events;
use crate::handles::{self, CompiledObject};
use crate::offload::offload;
use crate::request::RequestSource;
use crate::setup::{Setup, SetupOptions, throw_mistake};
use crate::step_report::{StepReport, UnsentReport};

/// About what a catalog holds, so that the garbage collector comes for those that are dropped.
const CATALOG_BYTES: usize = 64 << 10;

/// With a `store`, it goes on with the rates and records of an earlier catalog.
#[napi(catch_unwind)]
fn open_catalog(
    env: Env,
    options: SetupOptions,
    store: Option<&External<Store>>,
) -> Result<External<Catalog>> {
    let gate = Setup::read(options).and_then(|setup| setup.gate(store.map(|store| &**store)));
    let gate = gate.map_err(|error| throw_mistake(&env, error))?;
    Ok(External::new_with_size_hint(Catalog::new(gate), CATALOG_BYTES))
}

#[napi]
fn store_of(catalog: &External<Catalog>) -> External<Store> {
    External::new(catalog.gate().store().clone())
}

#[napi]
fn is_idle(store: &External<Store>) -> bool {
    store.is_idle()
}

#[napi(object, object_from_js = false)]
pub struct PolicyStatus {
    /// Whether clients must now be told that their list has changed.
    pub has_changed: bool,
    pub may_change_lists: bool,
    /// How often to ask again; none if the policy is no file.
    pub poll_ms: Option<u32>,
    pub events: Option<Vec<String>>,
}

#[napi(catch_unwind)]
fn watch_policy(catalog: &External<Catalog>) -> External<RefCell<PolicyWatch>> {
    External::new(RefCell::new(PolicyWatch::new(catalog)))
}

/// Takes up a changed policy file.
#[napi(catch_unwind)]
fn poll_policy(
    catalog: &External<Catalog>,
    watch: &External<RefCell<PolicyWatch>>,
) -> PolicyStatus {
    PolicyStatus {
        has_changed: watch.borrow_mut().poll(catalog),
        may_change_lists: catalog.may_change_lists(),
        poll_ms: catalog.has_policy_file().then_some(Catalog::POLL_GAP.as_millis() as u32),
        events: events::take(),
    }
}

#[napi]
fn server_tools(env: Env, owner: Object, catalog: &External<Catalog>) -> Result<u32> {
    let server = Box::new(RequestSource::new(Catalog::clone(catalog)));
    handles::insert(&env, owner, CompiledObject::Server(server), 0)
}

#[napi]
fn invalidate(tools: u32) -> Result<()> {
    handles::server_tools(tools).map(|tools| tools.invalidate())
}

#[napi(catch_unwind)]
fn current_snapshot(
    tools: u32,
    caller: Option<&External<ResolvedCaller>>,
) -> Result<Option<External<Snapshot>>> {
    Ok(handles::server_tools(tools)?.current(caller_of(caller).audience()).map(External::new))
}

/// A list that `expires_soon` is one whose changes cannot be heard of.
#[napi]
fn start_reading(tools: u32, expires_soon: bool) -> Result<External<RefCell<Pager>>> {
    let mut pager = handles::server_tools(tools)?.pager();
    if expires_soon {
        pager.expire_soon();
    }
    Ok(External::new(RefCell::new(pager)))
}

/// Gives the cursor to ask with next.
#[napi(catch_unwind)]
fn feed_page(pager: &External<RefCell<Pager>>, page: String) -> Option<String> {
    pager.borrow_mut().feed(page.as_bytes())
}

#[napi]
fn fail_reading(pager: &External<RefCell<Pager>>, cause: String) {
    pager.borrow_mut().fail(cause);
}

/// Compiles what `pager` has read. The promise is of a snapshot, and of the events on the way.
#[napi(catch_unwind)]
fn learn<'env>(
    env: &'env Env,
    tools: u32,
    pager: &External<RefCell<Pager>>,
    caller: Option<&External<ResolvedCaller>>,
    registered: Vec<String>,
) -> Result<Object<'env>> {
    let (tools, pager, audience) =
        (handles::server_tools(tools)?, pager.take(), caller_of(caller).audience());
    let work = move || {
        tools.learn(audience, pager, &registered.iter().map(String::as_str).collect::<Vec<_>>())
    };
    offload(env, work, |snapshot, events| (External::new(snapshot), events))
}

/// A `tools/list` result as `caller` may see it.
#[napi(catch_unwind)]
fn list_page(
    snapshot: &External<Snapshot>,
    page: String,
    caller: Option<&External<ResolvedCaller>>,
) -> StepReport {
    let listed = snapshot.list_page(page.as_bytes(), caller_of(caller));
    UnsentReport::from(StepReport::from(listed.map_or_else(Answer::internal_error, Answer::Result)))
        .report()
}

/// Logs an exception from outside any tool. Gives the error that masks it, unless errors are shown.
#[napi(catch_unwind)]
fn mask_exception(snapshot: &External<Snapshot>, detail: String) -> StepReport {
    UnsentReport::from(
        snapshot
            .mask("", &detail)
            .map(Answer::internal_error)
            .map(StepReport::from)
            .unwrap_or_default(),
    )
    .report()
}
