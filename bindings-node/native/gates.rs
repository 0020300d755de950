//! What the gates of servers and of guards have in common: a store, and counters.

use std::collections::BTreeMap;

use argwall::Gate;
use argwall::server::Catalog;
use napi::bindgen_prelude::{Either, External, Object};
use napi::{Env, Result};
use napi_derive::napi;

use crate::handles;
use crate::offload::offload;

/// The catalog of some servers, or the number of a guard's gate.
type GateSource<'a> = Either<u32, &'a External<Catalog>>;

#[napi(object, object_from_js = false)]
pub struct Counter {
    pub tool: Option<String>,
    pub kind: String,
    pub audited: bool,
    pub observed: bool,
    pub count: f64,
}

fn gate_of(source: GateSource<'_>) -> Result<Gate> {
    match source {
        Either::A(gate) => handles::gate(gate),
        Either::B(catalog) => Ok(catalog.gate()),
    }
}

fn gates(sources: Vec<GateSource<'_>>) -> Result<Vec<Gate>> {
    sources.into_iter().map(gate_of).collect()
}

/// The promise of the event that says that the store cannot be used; none for a store in memory.
#[napi(catch_unwind)]
fn check_store<'env>(
    env: &'env Env,
    source: Either<u32, &External<Catalog>>,
) -> Result<Option<Object<'env>>> {
    let gate = gate_of(source)?;
    gate.store()
        .blocks()
        .then(|| offload(env, move || gate.check_store(), |(), events| events))
        .transpose()
}

#[napi(catch_unwind)]
fn metrics(sources: Vec<Either<u32, &External<Catalog>>>) -> Result<String> {
    Ok(argwall::metrics(&gates(sources)?))
}

#[napi(catch_unwind)]
fn counters(sources: Vec<Either<u32, &External<Catalog>>>) -> Result<Vec<Counter>> {
    let mut sums = BTreeMap::<_, u64>::new();
    for counter in gates(sources)?.iter().flat_map(Gate::counters) {
        let end = (counter.tool, counter.decision.name(), counter.audited, counter.observed);
        *sums.entry(end).or_default() += counter.count;
    }
    let counters = sums.into_iter().map(|((tool, kind, audited, observed), count)| Counter {
        tool,
        kind: kind.into(),
        audited,
        observed,
        count: count as f64,
    });
    Ok(counters.collect())
}
