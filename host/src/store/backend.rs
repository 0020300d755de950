//! What each kind of store implements. Every step is atomic.

use argwall_core::state::Subject;

use super::{
    CallerClaims, Digest, LONGEST_MS, Limited, Outcome, Overspent, Rate, RateScope, Record,
    RecordSummary, Reference, StoreError,
};

pub(super) trait Backend: Send + Sync {
    /// Says which store this is, without credentials.
    fn name(&self) -> String;

    /// True for a store outside the process, whose claims need renewing.
    fn blocks(&self) -> bool {
        true
    }

    /// Fails unless the store can be written to now, and with `forgets_nothing`, safely.
    fn check(&self, _forgets_nothing: bool) -> Result<(), StoreError> {
        Ok(())
    }

    /// Whether nothing that still counts would be lost with this handle.
    fn is_idle(&self) -> bool {
        true
    }

    fn peek(
        &self,
        address: &StateAddress,
        fingerprint: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError>;

    /// Makes the claim and the charges, or none of them. It refuses for a record, else for a quota,
    /// else for a budget, else for a rate. A continuation is given its marks, and charged nothing.
    fn take(&self, claim: Option<&NewClaim>, charges: &Charges) -> Result<Taken, StoreError>;

    /// Does nothing unless the record is running under the lease's token.
    fn settle(&self, lease: &Lease, outcome: Outcome<&[u8]>) -> Result<bool, StoreError>;

    /// Gives an amount back to its budget. Doing so twice would loosen the budget.
    fn refund(&self, spent: &Spent) -> Result<(), StoreError>;

    /// Whether each of `owner`'s marks is set.
    fn marks(&self, owner: &Digest, marks: &[Digest]) -> Result<Vec<bool>, StoreError>;

    /// Shows that the handlers of these claims are alive.
    fn renew(&self, _leases: &[Lease]) -> Result<(), StoreError> {
        Ok(())
    }

    /// The live records, or the one with this reference.
    fn records(&self, only: Option<Reference>) -> Result<Vec<RecordSummary>, StoreError>;

    /// Deletes a record unless its handler is running. Says whether it did.
    fn release(&self, reference: Reference) -> Result<bool, StoreError>;
}

/// All that one call is to be charged.
#[derive(Clone, Copy)]
pub(super) struct Charges<'a> {
    pub caller: &'a CallerClaims<'a>,
    pub rates: &'a [RateCharge<'a>],
    pub budgets: &'a [BudgetCharge],
    pub marks: &'a [NewMark],
}

impl Charges<'_> {
    /// What a continuation is charged.
    pub fn only_marks(&self) -> Self {
        Self { rates: &[], budgets: &[], ..*self }
    }

    /// Whether they may be lost in a power cut or to eviction: a few more calls are then admitted.
    pub fn are_only_rates(&self) -> bool {
        self.budgets.is_empty() && self.marks.is_empty()
    }
}

/// One rate that a call is to be counted towards.
#[derive(Clone, Copy)]
pub(super) struct RateCharge<'a> {
    pub scope: RateScope,
    tool: &'a str,
    pub rate: Rate,
}

impl<'a> RateCharge<'a> {
    /// The charge, if the rate applies to `caller`.
    #[inline]
    pub fn new(caller: &CallerClaims, scope: RateScope, tool: &'a str, rate: Rate) -> Option<Self> {
        let rate = Rate { period_ms: rate.period_ms.clamp(1, LONGEST_MS), ..rate };
        caller.has_rate(scope).then_some(Self { scope, tool, rate })
    }

    #[inline]
    pub fn subject(&self) -> Subject<'a> {
        Subject::Rate { scope: self.scope, tool: self.tool, period_ms: self.rate.period_ms }
    }

    /// The same charge, once its subject is no longer needed.
    #[cfg(feature = "sqlite")]
    pub fn unnamed(&self) -> RateCharge<'static> {
        RateCharge { scope: self.scope, tool: "", rate: self.rate }
    }

    /// Notes that this rate has room only after `wait_ms`, unless `longest` holds a longer wait.
    pub fn refuse(&self, wait_ms: u64, longest: &mut Option<Limited>) {
        if longest.is_none_or(|other| other.retry_after_ms < wait_ms) {
            *longest =
                Some(Limited { scope: self.scope, rate: self.rate, retry_after_ms: wait_ms });
        }
    }
}

/// An amount, from 1 to the limit, that a call is to spend.
#[derive(Clone, Copy)]
pub(super) struct BudgetCharge {
    /// Its position among the request's spends.
    pub index: u8,
    pub address: StateAddress,
    pub limit: u64,
    pub period_ms: u64,
    pub amount: u64,
}

impl BudgetCharge {
    /// Notes that the budget has room only after `wait_ms`, unless `longest` holds a longer wait.
    pub fn refuse(&self, left: u64, wait_ms: u64, longest: &mut Option<Overspent>) {
        if longest.is_none_or(|other| other.retry_after_ms < Some(wait_ms)) {
            *longest = Some(Overspent { index: self.index, left, retry_after_ms: Some(wait_ms) });
        }
    }

    /// What is to be given back, if it was charged at `now`.
    pub fn spent(&self, now: u64) -> Spent {
        let expires = now.saturating_add(self.period_ms);
        Spent { address: self.address, amount: self.amount, expires }
    }
}

/// An amount that was charged to a budget.
#[derive(Clone, Copy)]
pub(super) struct Spent {
    pub address: StateAddress,
    pub amount: u64,
    /// By the store's clock.
    pub expires: u64,
}

/// A mark that a call is to set.
#[derive(Clone, Copy)]
pub(super) struct NewMark {
    pub name: Digest,
    pub ttl_ms: u64,
}

/// Where a record or a budget is kept.
#[derive(Clone, Copy)]
pub(super) struct StateAddress {
    pub owner: Digest,
    pub name: Digest,
}

impl StateAddress {
    pub fn new(caller: &CallerClaims, subject: &Subject) -> Self {
        Self { owner: Subject::Owner.digest(caller), name: subject.digest(caller) }
    }
}

/// One claim of one record.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    pub address: StateAddress,
    pub token: u64,
    pub ttl_ms: u64,
}

/// A claim that is yet to be made.
#[derive(Clone, Copy)]
pub(super) struct NewClaim {
    pub lease: Lease,
    pub fingerprint: Digest,
    pub continuation: bool,
}

/// The answer to [`Backend::take`].
pub(super) enum Taken {
    Granted(Vec<Spent>),
    Answered(Record<Vec<u8>>),
    Overspent(Overspent),
    Limited(Limited),
}

impl Taken {
    /// The refusal, if a budget or a rate has no room.
    #[inline]
    pub fn refusal(overspent: Option<Overspent>, limited: Option<Limited>) -> Option<Self> {
        overspent.map(Self::Overspent).or(limited.map(Self::Limited))
    }
}
