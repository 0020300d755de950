//! Where rates, budgets, marks and idempotency records are kept: in memory, in SQLite or in Redis.
//!
//! A call meets a [`Store`] up to four times:
//!
//! 1. [`Store::charge`] counts it towards its caller's overall rate.
//! 2. [`Store::peek`] shows any record under its idempotency key, and changes nothing. Every
//!    record but [`Record::Awaiting`] answers the call.
//! 3. [`Store::claim`] takes the key, charges the tool's rates and budgets and sets its marks, all
//!    or nothing. It looks at the record again, as another call may have come between.
//! 4. [`Claim::settle`] says how the handler ended.
//!
//! An error means that the call was not checked, and must not run. A store recovers by itself.
//!
//! ```
//! use argwall::store::{self, Admission, Caller, Idempotency, Outcome, Record, Request};
//!
//! let store = store::open("memory", ".".as_ref())?;
//! let caller = Caller { id: Some("ada"), ..Caller::default() };
//! let key = Idempotency { key: b"k1", fingerprint: [0; 32], ttl_ms: 60_000, continuation: false };
//! let request = Request { tool: "pay", idempotency: Some(key), ..Request::default() };
//! if let Admission::Admitted(Some(claim)) = store.claim(&caller, &request)? {
//!     claim.settle(Outcome::Finished(b"paid"))?;
//! }
//! assert_eq!(store.peek(&caller, "pay", &key)?, Some(Record::Finished(b"paid".to_vec())));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backend;
mod claim;
mod error;
mod memory;
mod options;
mod process;
#[cfg(feature = "redis")]
mod redis;
mod spec;
mod spending;
#[cfg(feature = "sqlite")]
mod sqlite;
mod summary;
mod worker;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use argwall_compiler::sort;
pub use argwall_core::admit::{IdempotencyKey, Limited, Marking, Overspent, Request, Spending};
use argwall_core::image::layout::MOST_RATES;
use argwall_core::state::Subject;
pub use argwall_core::state::{
    CallerClaims, Digest, Fingerprint, Outcome, Quota, Rate, RateScope, Record,
};

// The names that callers of this module know these by.
pub use self::{CallerClaims as Caller, Claimed as Admission, IdempotencyKey as Idempotency};
use backend::{
    Backend, BudgetCharge, Charges, Lease, NewClaim, NewMark, RateCharge, StateAddress, Taken,
};
pub use claim::Claim;
pub use error::{SpecError, StoreError, StoreErrorKind};
pub(crate) use options::OpenPurpose;
pub use options::{Clock, Options};
use process::PerProcess;
pub(crate) use process::lock;
pub(crate) use spec::{in_memory, open_for_policy};
pub use spec::{open, open_with};
pub use summary::{RecordSummary, Reference};
use worker::Worker;

/// A century. Longer periods and lifetimes are cut to it, so that every store can add them to a time.
const LONGEST_MS: u64 = 36_525 * 86_400_000;
/// A larger budget is cut to this, the largest integer that Redis's scripts hold exactly.
const LARGEST_BUDGET: u64 = (1 << 53) - 1;

/// The answer to a [`Request`]. Unless it is admitted, nothing was claimed or charged.
#[derive(Debug)]
#[must_use]
pub enum Claimed {
    /// The handler may run. There is a claim if the request had a key or spent anything.
    Admitted(Option<Claim>),
    /// A record answers the call. It is never [`Record::Awaiting`].
    Answered(Record<Vec<u8>>),
    /// A rate is used up.
    Limited(Limited),
    /// A budget has too little left.
    Overspent(Overspent),
}

type FoundRecord = (Record<Vec<u8>>, Reference);

/// A handle on a store. Clones share it.
#[derive(Clone)]
pub struct Store(Arc<StoreState>);

struct StoreState {
    backend: Box<dyn Backend>,
    /// Keeps its state apart from that of other services in the same place. Mostly empty, and
    /// without a NUL.
    service: String,
    former: Vec<FormerStore>,
    worker: PerProcess<Worker>,
}

/// Where this service kept its records, or may have, when its policy file had another name.
struct FormerStore {
    store: Store,
    /// If it may have been another service, its records stop a call but are not shown.
    is_certain: bool,
}

impl Store {
    fn new(backend: impl Backend + 'static) -> Self {
        Self::of_service(backend, String::new(), Vec::new())
    }

    fn of_service(
        backend: impl Backend + 'static,
        service: String,
        former: Vec<FormerStore>,
    ) -> Self {
        let backend = Box::new(backend);
        Self(Arc::new(StoreState { backend, service, former, worker: PerProcess::new() }))
    }

    /// The name that a tool, budget or mark is kept under. This is a stored format.
    #[inline]
    fn name_of<'a>(&self, name: &'a str) -> Cow<'a, str> {
        match &*self.0.service {
            "" => name.into(),
            service => format!("{service}\0{name}").into(),
        }
    }

    fn address(&self, caller: &CallerClaims, tool: &str, key: &IdempotencyKey) -> StateAddress {
        StateAddress::new(caller, &Subject::Record { tool: &self.name_of(tool), key: key.key })
    }

    fn mark_name(&self, caller: &CallerClaims, name: &str) -> Digest {
        Subject::Mark { name: &self.name_of(name) }.digest(caller)
    }

    fn with_former(&self) -> impl Iterator<Item = (&Self, bool)> {
        let former = self.0.former.iter().map(|former| (&former.store, former.is_certain));
        [(self, true)].into_iter().chain(former)
    }

    /// Whether its methods, and [`Claim::settle`], wait for a disk or a network, and so belong off
    /// an event loop.
    #[inline]
    pub fn blocks(&self) -> bool {
        self.0.backend.blocks()
    }

    /// Whether dropping its last handle would lose nothing: it is outside the process, or holds
    /// nothing that still counts.
    pub fn is_idle(&self) -> bool {
        self.0.backend.is_idle()
    }

    /// Fails unless it can be used now: for rates or, with `forgets_nothing`, for everything.
    pub fn check(&self, forgets_nothing: bool) -> Result<(), StoreError> {
        self.0.backend.check(forgets_nothing)
    }

    /// Counts a call towards `caller`'s overall rate, unless that is used up. A caller with
    /// neither id, token nor session has no overall rate.
    pub fn charge(&self, caller: &CallerClaims, rate: Rate) -> Result<Option<Limited>, StoreError> {
        let Some(rate) = RateCharge::new(caller, RateScope::Overall, &self.0.service, rate) else {
            return Ok(None);
        };
        let charges = Charges { caller, rates: &[rate], budgets: &[], marks: &[] };
        Ok(match self.0.backend.take(None, &charges)? {
            Taken::Limited(limited) => Some(limited),
            _ => None,
        })
    }

    /// The live record under `caller`'s key for `tool`.
    pub fn peek(
        &self,
        caller: &CallerClaims,
        tool: &str,
        key: &IdempotencyKey,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError> {
        Ok(self.find(caller, tool, key)?.map(|(record, _)| record))
    }

    /// [`peek`](Self::peek), with the record's reference.
    pub(crate) fn find(
        &self,
        caller: &CallerClaims,
        tool: &str,
        key: &IdempotencyKey,
    ) -> Result<Option<FoundRecord>, StoreError> {
        for (store, is_certain) in self.with_former() {
            let address = store.address(caller, tool, key);
            if let Some(record) = store.0.backend.peek(&address, &key.fingerprint)? {
                let record = if is_certain { record } else { Record::Withheld };
                return Ok(Some((record, Reference::of(&address.name))));
            }
        }
        Ok(None)
    }

    /// The reference that a record under `caller`'s key for `tool` has, or would have.
    pub fn reference(&self, caller: &CallerClaims, tool: &str, key: &IdempotencyKey) -> Reference {
        Reference::of(&self.address(caller, tool, key).name)
    }

    /// Whether `caller` has each of these marks.
    pub fn marks<'n>(
        &self,
        caller: &CallerClaims,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<Vec<bool>, StoreError> {
        let names: Vec<_> = names.into_iter().map(|name| self.mark_name(caller, name)).collect();
        self.0.backend.marks(&Subject::Owner.digest(caller), &names)
    }

    /// Claims the request's key, charges its rates and budgets and sets its marks, all or nothing.
    /// A request with none of these does not touch the store.
    ///
    /// # Panics
    ///
    /// If it has more rates than a policy can give a tool.
    pub fn claim(&self, caller: &CallerClaims, request: &Request) -> Result<Claimed, StoreError> {
        let tool = &*self.name_of(request.tool);
        let mut rates = heapless::Vec::<_, { 2 * MOST_RATES }>::new();
        for (scope, list) in
            [(RateScope::Tool, request.rates), (RateScope::Session, request.session_rates)]
        {
            rates
                .extend(list.iter().filter_map(|rate| RateCharge::new(caller, scope, tool, *rate)));
        }
        let budgets = match self.budget_charges(caller, request.spends) {
            Ok(budgets) => budgets,
            Err(overspent) => return Ok(Claimed::Overspent(overspent)),
        };
        let mark = |mark: &Marking| NewMark {
            name: self.mark_name(caller, mark.name),
            ttl_ms: mark.ttl_ms.clamp(1, LONGEST_MS),
        };
        let marks: Vec<_> = request.marks.iter().map(mark).collect();
        let charges = Charges { caller, rates: &rates, budgets: &budgets, marks: &marks };
        let claim = request.idempotency.map(|key| self.new_claim(caller, request.tool, &key));
        let claim = claim.transpose()?;
        if claim.is_none() && rates.is_empty() && charges.are_only_rates() {
            return Ok(Claimed::Admitted(None));
        }
        let taken = self.0.backend.take(claim.as_ref(), &charges).inspect_err(|error| {
            // The claim may have been made, though its handler will not run.
            if let Some(claim) = claim.as_ref().filter(|_| error.in_doubt()) {
                let undone = if claim.continuation { Outcome::Awaiting } else { Outcome::Released };
                Worker::settle_later(&self.0, claim.lease, undone);
            }
        })?;
        Ok(match taken {
            Taken::Answered(record) => Claimed::Answered(record),
            Taken::Limited(limited) => Claimed::Limited(limited),
            Taken::Overspent(overspent) => Claimed::Overspent(overspent),
            Taken::Granted(spent) => {
                let lease = claim.map(|claim| claim.lease);
                let holds_anything = lease.is_some() || !spent.is_empty();
                Claimed::Admitted(holds_anything.then(|| Claim::new(self, lease, spent)))
            }
        })
    }

    fn new_claim(
        &self,
        caller: &CallerClaims,
        tool: &str,
        key: &IdempotencyKey,
    ) -> Result<NewClaim, StoreError> {
        let lease = Lease {
            address: self.address(caller, tool, key),
            token: u64::from_le_bytes(process::random()?),
            ttl_ms: key.ttl_ms.min(LONGEST_MS),
        };
        Ok(NewClaim { lease, fingerprint: key.fingerprint, continuation: key.continuation })
    }

    /// The error is an amount that no wait would make room for.
    #[inline]
    fn budget_charges(
        &self,
        caller: &CallerClaims,
        spends: &[Spending],
    ) -> Result<Vec<BudgetCharge>, Overspent> {
        let mut charges = Vec::new();
        for (index, spend) in (0..=u8::MAX).zip(spends).filter(|(_, spend)| spend.amount > 0) {
            let (amount, limit) = (spend.amount, spend.limit.min(LARGEST_BUDGET));
            if amount > limit {
                return Err(Overspent { index, left: limit, retry_after_ms: None });
            }
            let tenant = CallerClaims { tenant: caller.tenant, ..CallerClaims::default() };
            let period_ms = spend.period_ms.clamp(1, LONGEST_MS);
            let subject = Subject::Budget { name: &self.name_of(spend.budget), period_ms };
            let address =
                StateAddress::new(if spend.by_tenant { &tenant } else { caller }, &subject);
            charges.push(BudgetCharge { index, address, limit, period_ms, amount });
        }
        Ok(charges)
    }

    /// The live idempotency records of every service in this store, or the one with this reference.
    pub fn records(&self, only: Option<Reference>) -> Result<Vec<RecordSummary>, StoreError> {
        let mut records = Vec::new();
        for (store, _) in self.with_former() {
            records.extend(store.0.backend.records(only)?);
        }
        sort::by_key(&mut records, |record| record.reference);
        records.dedup_by_key(|record| record.reference);
        Ok(records)
    }

    /// Deletes a record, so that its key can run again. Returns false if there is no such record, or
    /// its handler is still running.
    pub fn release(&self, reference: Reference) -> Result<bool, StoreError> {
        self.with_former()
            .try_fold(false, |any, (store, _)| Ok(store.0.backend.release(reference)? || any))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Store").field(&self.0.backend.name()).finish()
    }
}

/// Says which store it is, without credentials.
impl fmt::Display for Store {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.backend.name())
    }
}
