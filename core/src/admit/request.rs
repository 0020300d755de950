//! What the stages of a call ask of a store.

use super::Objection;
use crate::state::{CallerClaims, Digest, Outcome, Rate, Record};

/// A call's idempotency key.
#[derive(Clone, Copy, Debug)]
pub struct IdempotencyKey<'a> {
    /// What names the record, among those of its caller and tool.
    pub key: &'a [u8],
    /// What a record under this key must hold to be of the same call.
    pub fingerprint: Digest,
    /// How long the record lives after its handler ends.
    pub ttl_ms: u64,
    /// Whether the call says that it continues one that asked for input. If the record agrees, no
    /// rate or budget is charged.
    pub continuation: bool,
}

/// What a call needs before its handler may run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The tool.
    pub tool: &'a str,
    /// The caller's rates for this tool, each with a period of its own.
    pub rates: &'a [Rate],
    /// Further rates for the caller's session, if it has one.
    pub session_rates: &'a [Rate],
    /// What it spends, from each budget once.
    pub spends: &'a [Spending<'a>],
    /// The marks that it gives its caller.
    pub marks: &'a [Marking<'a>],
    /// The key to claim.
    pub idempotency: Option<IdempotencyKey<'a>>,
}

/// An amount to spend from a budget.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spending<'a> {
    /// The budget's name.
    pub budget: &'a str,
    /// The most that may be spent in any span of `period_ms`.
    pub limit: u64,
    /// In how many milliseconds.
    pub period_ms: u64,
    /// Whether all the callers of a tenant share it.
    pub by_tenant: bool,
    /// How much this call spends.
    pub amount: u64,
}

/// A mark to give a caller.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marking<'a> {
    /// Its name.
    pub name: &'a str,
    /// How long it lasts, unless the caller has it for longer already.
    pub ttl_ms: u64,
}

/// One caller's state, for the length of one step of one call. After [`Objection::REPLAY`] it
/// must be able to produce the stored result.
pub trait CallerState {
    /// What an admitted call holds: its key, and what it spent.
    type Claim;

    /// Who is calling.
    fn caller(&self) -> &CallerClaims<'_>;

    /// Counts a call towards the overall rate. One that `is_default` must not make every tool
    /// depend on a store.
    fn charge(&mut self, rate: Rate, is_default: bool) -> Result<(), Objection>;

    /// The live record under a key: the caller's, or that of a name that the caller had before.
    fn peek(
        &mut self,
        former: Option<&CallerClaims<'_>>,
        tool: &str,
        key: &IdempotencyKey<'_>,
    ) -> Result<Option<Record<()>>, Objection>;

    /// A bit for each of these marks, set if the caller has it.
    fn marks(&mut self, names: &mut dyn Iterator<Item = &str>) -> Result<u32, Objection>;

    /// Claims the request's key, charges its rates and budgets and sets its marks, all or nothing.
    fn claim(&mut self, request: &Request<'_>) -> Result<Option<Self::Claim>, Objection>;

    /// Records how a claimed call ended.
    fn settle(&mut self, claim: Self::Claim, outcome: Outcome<&[u8]>);

    /// Frees a claim's key, and gives what is left of the claim.
    fn free_key(&mut self, claim: Self::Claim) -> Option<Self::Claim>;

    /// Is told of an objection that the mode lets pass.
    fn waive(&mut self, objection: Objection);
}
