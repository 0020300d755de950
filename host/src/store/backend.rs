//! What each kind of store implements. Every step is atomic.

use argwall_core::state::Subject;

use super::{Caller, Digest, LONGEST_MS, Limited, Outcome, Rate, Record, Scope, StoreError};

pub(super) trait Backend: Send + Sync {
    /// Says which store this is, without credentials.
    fn name(&self) -> String;

    /// True for a store outside the process, whose claims need renewing.
    fn blocks(&self) -> bool {
        true
    }

    /// Charges one or two rates, or neither.
    fn charge(&self, caller: &Caller, charges: &[Charge]) -> Result<Option<Limited>, StoreError>;

    fn peek(
        &self,
        address: &Address,
        fingerprint: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError>;

    /// Refuses for a record, else for a quota, else for a rate.
    fn claim(
        &self,
        caller: &Caller,
        wanted: &NewClaim,
        charges: &[Charge],
    ) -> Result<ClaimAnswer, StoreError>;

    /// Does nothing unless the record is running under the lease's token.
    fn settle(&self, lease: &Lease, outcome: Outcome<&[u8]>) -> Result<bool, StoreError>;

    /// Shows that the handlers of these claims are alive.
    fn renew(&self, _leases: &[Lease]) -> Result<(), StoreError> {
        Ok(())
    }
}

/// One rate that a call is to be counted towards.
#[derive(Clone, Copy)]
pub(super) struct Charge<'a> {
    scope: Scope,
    tool: &'a str,
    pub rate: Rate,
}

impl<'a> Charge<'a> {
    /// The charge, if there is a rate and it applies to `caller`.
    pub fn new(caller: &Caller, scope: Scope, tool: &'a str, rate: Option<Rate>) -> Option<Self> {
        let rate = rate.filter(|_| caller.has_rate(scope))?;
        Some(Self {
            scope,
            tool,
            rate: Rate { period_ms: rate.period_ms.clamp(1, LONGEST_MS), ..rate },
        })
    }

    pub fn subject(&self) -> Subject<'a> {
        Subject::Rate { scope: self.scope, tool: self.tool, period_ms: self.rate.period_ms }
    }

    /// Notes that this rate has room only after `wait_ms`, unless `longest` holds a longer wait.
    pub fn refuse(&self, wait_ms: u64, longest: &mut Option<Limited>) {
        if longest.is_none_or(|other| other.retry_after_ms < wait_ms) {
            *longest =
                Some(Limited { scope: self.scope, rate: self.rate, retry_after_ms: wait_ms });
        }
    }
}

/// Where a record is kept.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub owner: Digest,
    pub record: Digest,
}

impl Address {
    pub fn new(caller: &Caller, tool: &str, key: &[u8]) -> Self {
        Self {
            owner: Subject::Owner.digest(caller),
            record: Subject::Record { tool, key }.digest(caller),
        }
    }
}

/// One claim of one record.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    pub address: Address,
    pub token: u64,
    pub ttl_ms: u64,
}

/// A claim that is yet to be made.
pub(super) struct NewClaim {
    pub lease: Lease,
    pub fingerprint: Digest,
    pub continuation: bool,
}

pub(super) enum ClaimAnswer {
    Claimed,
    Answered(Record<Vec<u8>>),
    Limited(Limited),
}
