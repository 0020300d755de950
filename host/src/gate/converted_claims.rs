//! What a call must hold in the store for its converted values, beyond what it took for those sent.
//!
//! A derived key is made from the arguments as sent, so two spellings of one call have two keys. Such
//! a call therefore claims a second record, named by its converted values. Neither record can do the
//! other's job: a default such as a fresh id gives each retry other converted values. Their names are
//! kept apart, since one call's converted values may be another's arguments, as with dollars and cents.
//!
//! A key in a field is claimed again only if the model changes it, under the name that it then has.

use argwall_compiler::ConvertedKey;
use argwall_core::admit::{self, CallerState, IdempotencyKey, Mode, Objection, Request};
use argwall_core::state::{Digest, Fingerprint, Outcome, Record};
use argwall_core::{Kind, Sink, Tool};

use super::access::GateAccess;
use crate::guard::caller_json;
use crate::store::{Claim, Reference};
use crate::{Document, Limits, Verdict, canonical, raw_json};

/// The first part of a second record's fingerprint is the reference of its call's first record. The rest
/// is the hash of its caller's claims.
const REFERENCE_BYTES: usize = 16;

#[derive(Debug, Default)]
pub(super) struct ConvertedClaims {
    /// The name of the second record, until it is claimed.
    key: Option<Digest>,
    /// Whether any call with that name has the same arguments, and so can be shown its result.
    is_derived: bool,
    /// What each budget has been charged, once that is more than for the arguments as sent.
    charged: Vec<u64>,
    claims: Vec<Claim>,
}

impl ConvertedClaims {
    pub(super) fn name_record(&mut self, key: &ConvertedKey, sent: &[u8], converted: &[u8]) {
        let parse = |json| Document::parse(json, &Limits::MAX).ok();
        self.is_derived = matches!(key, ConvertedKey::Derived);
        self.key = match key {
            ConvertedKey::Derived => parse(converted).map(|values| {
                let mut hash = Fingerprint::new();
                hash.text("converted ");
                canonical::write(values.root(), &mut hash);
                hash.finish()
            }),
            ConvertedKey::Field(name) => {
                let key_in = |json| admit::hash_key(parse(raw_json::member(json, name)?)?.root());
                key_in(converted).filter(|&key| Some(key) != key_in(sent))
            }
        };
    }

    /// Claims the second record, and charges what `second` spends beyond `first`.
    pub(super) fn take(
        &mut self,
        access: &mut GateAccess<'_>,
        first_record: Option<Reference>,
        (first, second): (&Verdict<'_>, &Verdict<'_>),
    ) -> Result<(), Objection> {
        let Some(tool) = first.tool() else { return Ok(()) };
        if let Some((key, first_record)) = self.key.take().zip(first_record) {
            let claimed = access.claim_second_record(tool, (&key, self.is_derived), first_record);
            self.hold(claimed, access)?;
        }
        if self.charged.is_empty() {
            self.charged.extend(first.amounts());
        }
        let amounts = second.amounts().zip(&mut self.charged);
        let excess = amounts.map(|(amount, charged)| {
            amount.saturating_sub(std::mem::replace(charged, amount.max(*charged)))
        });
        let spends = admit::spends(tool, excess);
        if spends.iter().all(|spend| spend.amount == 0) {
            return Ok(());
        }
        let claimed = access.claim(&Request { spends: &spends, ..Request::default() });
        let claimed = claimed.map_err(|objection| match objection {
            // The refusal gives back what the first check charged, so that much is left too.
            Objection::Overspent(mut overspent) => {
                overspent.left += first.amounts().nth(overspent.index.into()).unwrap_or(0);
                let limit = spends.get(usize::from(overspent.index)).map_or(0, |one| one.limit);
                overspent.left = overspent.left.min(limit);
                if second.amounts().nth(overspent.index.into()) > Some(limit) {
                    overspent.retry_after_ms = None;
                }
                Objection::Overspent(overspent)
            }
            other => other,
        });
        self.hold(claimed, access)
    }

    fn hold(
        &mut self,
        claimed: Result<Option<Claim>, Objection>,
        access: &mut GateAccess<'_>,
    ) -> Result<(), Objection> {
        match claimed {
            Ok(claim) => self.claims.extend(claim),
            Err(objection) => match (access.info.mode, objection.kind()) {
                (Mode::Observe, _) | (Mode::Audit, Kind::RateLimited) => access.waive(objection),
                _ => return Err(objection),
            },
        }
        Ok(())
    }

    /// Call it before the first record is settled, so that no retry finds that free and this running.
    pub(super) fn settle(self, outcome: Outcome<&[u8]>, access: &mut GateAccess<'_>) {
        self.claims.into_iter().for_each(|claim| access.settle(claim, outcome));
    }
}

impl GateAccess<'_> {
    fn claim_second_record(
        &mut self,
        tool: Tool<'_>,
        (key, is_derived): (&Digest, bool),
        first_record: Reference,
    ) -> Result<Option<Claim>, Objection> {
        let claims = caller_json(self.info.claims.as_deref());
        let mut own =
            if tool.is_named_by_identity(&claims) { [0; 32] } else { admit::hash_claims(&claims) };
        own[..REFERENCE_BYTES].copy_from_slice(&first_record.to_bytes());
        let claim = |access: &mut Self, fingerprint| {
            let key =
                IdempotencyKey { key, fingerprint, ttl_ms: tool.ttl_ms(), continuation: false };
            access.claim(&Request {
                tool: access.name,
                idempotency: Some(key),
                ..Default::default()
            })
        };
        // Each round but the last frees a record that does not stand in the call's way.
        for _ in 0..3 {
            match claim(self, own) {
                Err(Objection::Answered(Record::Mismatch(stored))) if is_derived => {
                    if stored[REFERENCE_BYTES..] != own[REFERENCE_BYTES..] {
                        return Err(Objection::Answered(Record::Withheld));
                    }
                    // Another spelling's record answers here, unless it was waiting for input.
                    let waiting = claim(self, stored)?;
                    waiting.into_iter().for_each(|claim| self.settle(claim, Outcome::Released));
                }
                // This very spelling made the record, and yet its first record was free: an operator has
                // released that, or it has just expired.
                Err(Objection::Answered(
                    Record::Unknown | Record::Finished(()) | Record::TooLarge,
                )) => {
                    let released = self.record.map(|record| self.gate.store.release(record));
                    released.transpose().map_err(|error| self.failed(&error))?;
                }
                claimed => return claimed,
            }
        }
        Err(Objection::Answered(Record::Running))
    }
}
