//! A [`CallerState`] over the fixed tables, for one thread.

use super::{CallerState, IdempotencyKey, Limited, Objection, Request};
use crate::Kind;
use crate::state::{
    CallerClaims, ClaimError, Key, KeyHasher, NewRecord, NoRoom, Outcome, Quota, Rate, RateScope,
    RateSlot, Rates, Record, RecordSlot, Records, ResultSpace, Subject,
};

/// Rates and idempotency records in lent slots. `R` is the room for one stored result, such as
/// `heapless::Vec<u8, 256>`.
pub struct Tables<'a, R> {
    pub(super) hasher: KeyHasher,
    rates: Rates<&'a mut [RateSlot]>,
    records: Records<&'a mut [RecordSlot<R>]>,
    claims: u64,
}

impl<'a, R: ResultSpace + 'static> Tables<'a, R> {
    /// Tables over slots that start as `EMPTY`. `secret` must be random. Each rate that
    /// each caller uses counts towards [`RateSlot::needed_for`]. A caller takes one record slot more
    /// than it has live records.
    pub fn new(
        secret: &[u8; 16],
        rates: &'a mut [RateSlot],
        records: &'a mut [RecordSlot<R>],
        quota: Quota,
    ) -> Self {
        let (rates, records) = (Rates::new(rates), Records::new(records, quota));
        Self { hasher: KeyHasher::new(secret), rates, records, claims: 0 }
    }
}

#[derive(Debug)]
pub(super) struct Claim {
    key: Key,
    token: u64,
    ttl_ms: u64,
}

/// The tables, as one caller sees them at one time.
pub(super) struct CallerTables<'v, 'a, R> {
    tables: &'v mut Tables<'a, R>,
    caller: CallerClaims<'v>,
    now: u64,
    /// The record that was looked at last.
    seen: (Key, [u8; 32]),
    pub(super) waived: Option<Kind>,
}

impl<'v, 'a, R: ResultSpace + 'static> CallerTables<'v, 'a, R> {
    pub(super) fn new(tables: &'v mut Tables<'a, R>, caller: CallerClaims<'v>, now: u64) -> Self {
        Self { tables, caller, now, seen: (0, [0; 32]), waived: None }
    }

    /// The result behind [`Objection::REPLAY`].
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn stored(&self) -> &[u8] {
        match self.tables.records.peek(self.seen.0, &self.seen.1, self.now) {
            Some(Record::Finished(result)) => result,
            _ => &[],
        }
    }

    fn look_at(
        &mut self,
        former: Option<&CallerClaims<'_>>,
        tool: &str,
        key: &IdempotencyKey<'_>,
    ) -> Key {
        let subject = Subject::Record { tool, key: key.key };
        self.seen =
            (self.tables.hasher.key(former.unwrap_or(&self.caller), &subject), key.fingerprint);
        self.seen.0
    }
}

/// Charges every rate that applies, or none.
fn charge(
    (hasher, rates): (&KeyHasher, &mut Rates<&mut [RateSlot]>),
    (caller, tool, now): (&CallerClaims<'_>, &str, u64),
    wanted: [(RateScope, &[Rate]); 2],
) -> Result<(), Objection> {
    let mut longest: Option<Limited> = None;
    // A slot that has room is held, so the second round finds it again. That spares the stack of a
    // reservation for each rate.
    for is_counting in [false, true] {
        for &(scope, own) in wanted.iter().filter(|(scope, _)| caller.has_rate(*scope)) {
            for &rate in own {
                let subject = Subject::Rate { scope, tool, period_ms: rate.period_ms };
                match rates.reserve(hasher.key(caller, &subject), rate, now) {
                    Ok(reservation) if is_counting => rates.commit(reservation),
                    Err(NoRoom::Full) => return Err(Objection::StoreFailed),
                    // While counting, that is a pool which has just counted this call for another rate.
                    Err(NoRoom::Wait(wait))
                        if !is_counting
                            && longest.is_none_or(|other| other.retry_after_ms < wait) =>
                    {
                        longest = Some(Limited { scope, rate, retry_after_ms: wait });
                    }
                    _ => {}
                }
            }
        }
        if let Some(limited) = longest {
            return Err(Objection::Limited(limited));
        }
    }
    Ok(())
}

impl<R: ResultSpace + 'static> CallerState for CallerTables<'_, '_, R> {
    type Claim = Claim;

    fn caller(&self) -> &CallerClaims<'_> {
        &self.caller
    }

    fn charge(&mut self, rate: Rate, _is_default: bool) -> Result<(), Objection> {
        let wanted = [(RateScope::Overall, &[rate][..]), (RateScope::Overall, &[])];
        charge((&self.tables.hasher, &mut self.tables.rates), (&self.caller, "", self.now), wanted)
    }

    fn peek(
        &mut self,
        former: Option<&CallerClaims<'_>>,
        tool: &str,
        key: &IdempotencyKey<'_>,
    ) -> Result<Option<Record<()>>, Objection> {
        let name = self.look_at(former, tool, key);
        let record = self.tables.records.peek(name, &key.fingerprint, self.now);
        Ok(record.map(|record| record.map(drop)))
    }

    fn marks(&mut self, _: &mut dyn Iterator<Item = &str>) -> Result<u32, Objection> {
        Err(Objection::NotSetUp)
    }

    fn claim(&mut self, request: &Request<'_>) -> Result<Option<Claim>, Objection> {
        // The tables have no room for these.
        if !(request.spends.is_empty() && request.marks.is_empty()) {
            return Err(Objection::NotSetUp);
        }
        let named =
            request.idempotency.as_ref().map(|key| (self.look_at(None, request.tool, key), key));
        let Tables { hasher, rates, records, claims } = &mut *self.tables;
        let wanted =
            [(RateScope::Tool, request.rates), (RateScope::Session, request.session_rates)];
        let mut charge = || charge((hasher, rates), (&self.caller, request.tool, self.now), wanted);
        let Some((key, idempotency)) = named else { return charge().map(|()| None) };
        *claims = claims.wrapping_add(1);
        let entry = NewRecord {
            owner: hasher.key(&self.caller, &Subject::Owner),
            key,
            fingerprint: &idempotency.fingerprint,
            token: *claims,
            continuation: idempotency.continuation,
        };
        match records.claim(
            &entry,
            self.now,
            |is_continued| if is_continued { Ok(()) } else { charge() },
        ) {
            Ok(()) => Ok(Some(Claim { key, token: *claims, ttl_ms: idempotency.ttl_ms })),
            Err(ClaimError::Answered(record)) => Err(Objection::Answered(record.map(drop))),
            Err(ClaimError::Quota) => Err(Objection::Quota),
            Err(ClaimError::Full) => Err(Objection::StoreFailed),
            Err(ClaimError::Charge(objection)) => Err(objection),
        }
    }

    fn settle(&mut self, claim: Claim, outcome: Outcome<&[u8]>) {
        self.tables.records.settle(claim.key, claim.token, outcome, claim.ttl_ms, self.now);
    }

    fn free_key(&mut self, claim: Claim) -> Option<Claim> {
        self.settle(claim, Outcome::Released);
        None
    }

    fn waive(&mut self, objection: Objection) {
        self.waived = Some(objection.kind());
    }
}
