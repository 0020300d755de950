//! Chooses the store of a gate that was not given one.

use std::env;
use std::path::Path;

use argwall_compiler::{CompileError, Mistake, Policy};

use super::event::Events;
use crate::store::{self, OpenPurpose, Store};

/// The store that `ARGWALL_STORE` or the policy names, or the default one that the policy needs.
/// One that cannot be used now is logged.
pub(super) fn open_store(policy: &Policy, events: &Events) -> Result<Option<Store>, CompileError> {
    let store = named_store(policy, OpenPurpose::Serve)?;
    Ok(store.inspect(|store| check_store(store, policy, events)))
}

pub(super) fn check_store(store: &Store, policy: &Policy, events: &Events) {
    if let Err(error) = store.check(policy.needs_lasting_state()) {
        events.fault("", &format_args!("the store cannot be used: {error}"));
    }
}

/// Whether memory will not do unless it is asked for. Budgets and marks are kept beside a policy
/// file if there is one, so that a restart does not forget them.
pub(super) fn needs_store(policy: &Policy) -> bool {
    policy.uses_idempotency() || policy.needs_lasting_state() && policy.folder().is_some()
}

pub(super) fn named_store(
    policy: &Policy,
    purpose: OpenPurpose,
) -> Result<Option<Store>, CompileError> {
    let variable = env::var_os("ARGWALL_STORE").filter(|spec| !spec.is_empty());
    let (spec, origin) = match (&variable, policy.store()) {
        (Some(spec), _) => {
            let spec = spec.to_str().ok_or_else(|| CompileError::new("ARGWALL_STORE is not UTF-8"));
            (Some(spec?), "ARGWALL_STORE")
        }
        (None, Some(spec)) => (Some(spec), "the policy's `store`"),
        (None, None) if !needs_store(policy) => return Ok(None),
        (None, None) => (None, "the default store"),
    };
    let opened = match (spec, policy.folder()) {
        (spec, Some(folder)) => {
            let name = policy.file().and_then(|file| Path::new(file).file_name());
            store::open_for_policy(
                spec,
                &folder.join(name.unwrap_or("argwall.toml".as_ref())),
                purpose,
            )
        }
        (Some(spec), None) => store::open(spec, Path::new(".")),
        (None, None) => return Err(store_is_needed()),
    };
    opened.map(Some).map_err(|error| CompileError::new(format!("{origin}: {error}")))
}

pub(super) fn store_is_needed() -> CompileError {
    let mistake =
        Mistake::new("the policy uses idempotency and is not a file, so it must name its `store`");
    let help = "set `store` or ARGWALL_STORE to `sqlite:PATH` or `redis://HOST`, \
        or to `memory` if records need not outlive a restart";
    mistake.with_help(help).into()
}
