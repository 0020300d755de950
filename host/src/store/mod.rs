//! Where rates and idempotency records are kept: in memory, in SQLite or in Redis.
//!
//! A call meets a [`Store`] up to four times:
//!
//! 1. [`Store::charge`] counts it towards its caller's overall rate.
//! 2. [`Store::peek`] shows any record under its idempotency key, and changes nothing. Every
//!    record but [`Record::Awaiting`] answers the call.
//! 3. [`Store::claim`] takes the key and charges the tool's rates, all or nothing. It looks at the
//!    record again, as another call may have come between.
//! 4. [`Claim::settle`] says how the handler ended.
//!
//! An error means that the call was not checked, and must not run. A store recovers by itself.
//!
//! ```
//! use argwall::store::{self, Claimed, Caller, Idempotency, Outcome, Record, Request};
//!
//! let store = store::open("memory", ".".as_ref())?;
//! let caller = Caller { id: Some("ada"), ..Caller::default() };
//! let key = Idempotency { key: b"k1", fingerprint: [0; 32], ttl_ms: 60_000, continuation: false };
//! let request = Request { tool: "pay", idempotency: Some(key), ..Request::default() };
//! if let Claimed::Admitted(Some(claim)) = store.claim(&caller, &request)? {
//!     claim.settle(Outcome::Finished(b"paid"))?;
//! }
//! assert_eq!(store.peek(&caller, "pay", &key)?, Some(Record::Finished(b"paid".to_vec())));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backend;
mod error;
mod memory;
mod process;
#[cfg(feature = "redis")]
mod redis;
mod spec;
#[cfg(feature = "sqlite")]
mod sqlite;
mod worker;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

pub use argwall_core::admit::{Idempotency, Limited, Request};
pub use argwall_core::state::{Caller, Digest, Fingerprint, Outcome, Quota, Rate, Record, Scope};

use backend::{Address, Backend, Charge, ClaimAnswer, Lease, NewClaim};
pub use error::{SpecError, StoreError, StoreErrorKind};
use process::PerProcess;
pub(crate) use process::lock;
pub use spec::{Clock, Options, open, open_with};
use worker::Worker;

/// A century. Longer periods and lifetimes are cut to it, so that every store can add them to a time.
const LONGEST_MS: u64 = 36_525 * 86_400_000;

/// The answer to a [`Request`]. Unless it is admitted, nothing was claimed or charged.
#[derive(Debug)]
#[must_use]
pub enum Claimed {
    /// The handler may run. There is a claim if the request had a key.
    Admitted(Option<Claim>),
    /// A record answers the call. It is never [`Record::Awaiting`].
    Answered(Record<Vec<u8>>),
    /// A rate is used up.
    Limited(Limited),
}

/// A handle on a store. Clones share it.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    backend: Box<dyn Backend>,
    /// Keeps its state apart from that of other services in the same place. Mostly empty.
    service: String,
    worker: PerProcess<Worker>,
}

impl Store {
    fn new(backend: impl Backend + 'static) -> Self {
        let (backend, service) = (Box::new(backend), String::new());
        Self(Arc::new(Shared { backend, service, worker: PerProcess::new() }))
    }

    /// The same store, just opened, for the state of `service` alone. The name holds no NUL.
    pub(crate) fn for_service(mut self, service: &str) -> Self {
        Arc::get_mut(&mut self.0).expect("it has no clone yet").service = service.into();
        self
    }

    /// The name that a tool's state is kept under. This is a stored format.
    #[inline]
    fn name_of<'a>(&self, tool: &'a str) -> Cow<'a, str> {
        match &*self.0.service {
            "" => tool.into(),
            service => format!("{service}\0{tool}").into(),
        }
    }

    /// Whether its methods, and [`Claim::settle`], wait for a disk or a network, and so belong off
    /// an event loop.
    pub fn blocks(&self) -> bool {
        self.0.backend.blocks()
    }

    /// Counts a call towards `caller`'s overall rate, unless that is used up. A caller with
    /// neither id nor session has no overall rate.
    pub fn charge(&self, caller: &Caller, rate: Rate) -> Result<Option<Limited>, StoreError> {
        match Charge::new(caller, Scope::Overall, &self.0.service, Some(rate)) {
            Some(charge) => self.0.backend.charge(caller, &[charge]),
            None => Ok(None),
        }
    }

    /// The live record under `caller`'s key for `tool`.
    pub fn peek(
        &self,
        caller: &Caller,
        tool: &str,
        key: &Idempotency,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError> {
        self.0.backend.peek(&Address::new(caller, &self.name_of(tool), key.key), &key.fingerprint)
    }

    /// Claims the request's key and charges its rates, all or nothing. A request with neither does
    /// not touch the store.
    pub fn claim(&self, caller: &Caller, request: &Request) -> Result<Claimed, StoreError> {
        let name = &*self.name_of(request.tool);
        let tool = Charge::new(caller, Scope::Tool, name, request.rate);
        let session = Charge::new(caller, Scope::Session, name, request.session_rate);
        let charges: &[Charge] = match (tool, session) {
            (Some(tool), Some(session)) => &[tool, session],
            (Some(only), None) | (None, Some(only)) => &[only],
            (None, None) => &[],
        };
        match &request.idempotency {
            Some(key) => self.claim_key(caller, name, key, charges),
            None if charges.is_empty() => Ok(Claimed::Admitted(None)),
            None => {
                let limited = self.0.backend.charge(caller, charges)?;
                Ok(limited.map_or(Claimed::Admitted(None), Claimed::Limited))
            }
        }
    }

    fn claim_key(
        &self,
        caller: &Caller,
        tool: &str,
        key: &Idempotency,
        charges: &[Charge],
    ) -> Result<Claimed, StoreError> {
        let lease = Lease {
            address: Address::new(caller, tool, key.key),
            token: u64::from_le_bytes(process::random()?),
            ttl_ms: key.ttl_ms.min(LONGEST_MS),
        };
        let wanted =
            NewClaim { lease, fingerprint: key.fingerprint, continuation: key.continuation };
        let decision = self.0.backend.claim(caller, &wanted, charges).inspect_err(|error| {
            // The claim may have been made, though its handler will not run.
            if error.in_doubt() {
                let undone = if key.continuation { Outcome::Awaiting } else { Outcome::Released };
                Worker::settle_later(&self.0, lease, undone);
            }
        })?;
        Ok(match decision {
            ClaimAnswer::Answered(record) => Claimed::Answered(record),
            ClaimAnswer::Limited(limited) => Claimed::Limited(limited),
            ClaimAnswer::Claimed => {
                if self.blocks() {
                    Worker::start_renewing(&self.0, lease);
                }
                Claimed::Admitted(Some(Claim { store: self.clone(), lease, settled: false }))
            }
        })
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Store").field(&self.0.backend.name()).finish()
    }
}

/// The right to run a handler under a key. While it exists the record reads as running and does
/// not expire. Dropping it settles it as [`Outcome::Unknown`], without waiting for the store.
#[must_use]
pub struct Claim {
    store: Store,
    lease: Lease,
    settled: bool,
}

impl Claim {
    /// Records how the handler ended. Returns false, and changes nothing, if the claim was lost.
    ///
    /// After an error the outcome is sent again in the background, so the handler's result can
    /// still be returned.
    pub fn settle(mut self, outcome: Outcome<&[u8]>) -> Result<bool, StoreError> {
        self.settled = true;
        let shared = &self.store.0;
        let settled = shared.backend.settle(&self.lease, outcome);
        if settled.is_err() {
            Worker::settle_later(shared, self.lease, outcome.map(|result| result.to_vec()));
        } else if shared.backend.blocks() {
            Worker::stop_renewing(shared, &self.lease);
        }
        settled
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.settled {
            return;
        }
        let shared = &self.store.0;
        if !shared.backend.blocks() {
            // On failure the record stays running, which also keeps the call from running again.
            let _ = shared.backend.settle(&self.lease, Outcome::Unknown);
        } else if Worker::stop_renewing(shared, &self.lease) {
            // Not reached in a forked child, whose copy says nothing about the parent's handler.
            Worker::settle_later(shared, self.lease, Outcome::Unknown);
        }
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Claim").field("store", &self.store).finish_non_exhaustive()
    }
}
