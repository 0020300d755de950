//! Reads a `store` setting. Errors never quote it, as it may hold a password.

use std::path::Path;

use super::memory::MemoryBackend;
use super::{OpenPurpose, Options, SpecError, Store};

/// The store that `spec` names: `memory`, `sqlite:PATH`, `redis://…` or `rediss://…`.
///
/// Relative paths start at `folder`. Nothing is created or connected to until it is used.
pub fn open(spec: &str, folder: &Path) -> Result<Store, SpecError> {
    open_with(spec, folder, Options::default())
}

/// A new memory store.
pub(crate) fn in_memory() -> Store {
    Store::new(MemoryBackend::new(Options::default()))
}

/// The store that a policy file names or, with no `spec`, the default one beside it. A SQLite file
/// that lies relative to the policy is found again under any other name of that policy.
#[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
pub(crate) fn open_for_policy(
    spec: Option<&str>,
    file: &Path,
    purpose: OpenPurpose,
) -> Result<Store, SpecError> {
    let written = spec.unwrap_or("sqlite:argwall.db");
    #[cfg(feature = "sqlite")]
    if let Some(path) = written.trim().strip_prefix("sqlite:")
        && Path::new(path).is_relative()
    {
        return super::sqlite::beside_policy(path, file, spec.is_none(), purpose);
    }
    open(written, file.parent().unwrap_or(file))
}

/// Like [`open`], with other quotas or another clock.
#[cfg_attr(not(any(feature = "redis", feature = "sqlite")), expect(unused_variables))]
pub fn open_with(spec: &str, folder: &Path, options: Options) -> Result<Store, SpecError> {
    let spec = spec.trim();
    match spec.split_once(':') {
        None if spec == "memory" => Ok(Store::new(MemoryBackend::new(options))),
        #[cfg(feature = "sqlite")]
        Some(("sqlite", path)) => super::sqlite::Sqlite::new(path, folder, options).map(Store::new),
        #[cfg(feature = "redis")]
        Some(("redis" | "rediss", _)) => {
            super::redis::Redis::new(spec, folder, options.quota).map(Store::new)
        }
        #[cfg(not(feature = "sqlite"))]
        Some(("sqlite", _)) => Err(SpecError("this build lacks the `sqlite` feature".into())),
        #[cfg(not(feature = "redis"))]
        Some(("redis" | "rediss", _)) => {
            Err(SpecError("this build lacks the `redis` feature".into()))
        }
        _ => Err(SpecError(
            "a store is `memory`, `sqlite:PATH`, `redis://HOST` or `rediss://HOST`".into(),
        )),
    }
}
