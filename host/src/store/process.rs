//! What a store needs from its process: randomness, locks, and state that a fork does not inherit.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::{StoreError, StoreErrorKind};

pub(super) fn random<const N: usize>() -> Result<[u8; N], StoreError> {
    let mut bytes = [0; N];
    getrandom::getrandom(&mut bytes).map_err(|error| {
        StoreError::new(StoreErrorKind::Down, format_args!("no random numbers: {error}"))
    })?;
    Ok(bytes)
}

/// Locks a mutex whose content is sound even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that each process makes for itself on first use.
///
/// A forked child has copies of its parent's sockets and locks, but none of its threads. It appends
/// its own value to a chain, which takes no lock that the parent may have held.
pub(super) struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    process: u32,
    value: T,
    next: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn get(&self) -> &T
    where
        T: Default,
    {
        self.get_or(|_| T::default())
    }

    /// `make` is shown the value that this process inherited, if any.
    pub fn get_or(&self, make: impl Fn(Option<&T>) -> T) -> &T {
        let process = std::process::id();
        let (mut link, mut inherited) = (self, None);
        loop {
            let generation = link.0.get_or_init(|| {
                Box::new(Generation { process, value: make(inherited), next: Self::new() })
            });
            // Only the last can be ours: the id of an ancestor may have been reused.
            if generation.process == process && generation.next.0.get().is_none() {
                return &generation.value;
            }
            (link, inherited) = (&generation.next, Some(&generation.value));
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        // Closing an inherited connection in the usual way would act on the parent's behalf.
        if let Some(generation) = self.0.take()
            && generation.process != std::process::id()
        {
            let Generation { value, next, .. } = *generation;
            std::mem::forget(value);
            drop(next);
        }
    }
}
