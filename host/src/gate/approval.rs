//! Puts a call to a person, once it has passed everything else.
//!
//! Nothing is held while the person thinks. The call is turned back with a [`Question`], and admitted
//! afresh with the answer, so its records and budgets are as they are then. What ties the two together
//! is a random token. The store keeps it, for that caller, tool and arguments, until it is used or expires.

use std::time::Duration;

use argwall_core::Sink;
use argwall_core::admit::{
    CallerState, Charging, Clearance, IdempotencyKey, Mode, Objection, Request, Stages, Unapproved,
    hash_claims,
};
use argwall_core::state::{Digest, Fingerprint, Outcome, Record};

use super::Permit;
use super::access::GateAccess;
use super::question::{Approval, Question};
use crate::Verdict;
use crate::guard::caller_json;
use crate::shown_call::ShownCall;
use crate::store::Claim;

/// How long a person has to answer.
pub const APPROVAL_TIME: Duration = Duration::from_secs(300);

fn record_key(token: &str) -> Digest {
    let mut hash = Fingerprint::new();
    hash.text("approval ");
    hash.text(token);
    hash.finish()
}

/// Whether a call may turn out to need approval once its tool's model has converted it.
#[inline]
fn may_need_it_late(verdict: &Verdict<'_>) -> bool {
    verdict.tool().is_some_and(|tool| tool.may_need_approval())
        && verdict.converted_check().is_some()
}

impl Permit<'_> {
    /// Whether a person approved the call.
    pub fn was_approved(&self) -> bool {
        let admitted = self.admitted();
        matches!(admitted.info.approval, Approval::Given(_))
            && (admitted.verdict.needs_approval() || may_need_it_late(&admitted.verdict))
            && !self.is_observed()
    }

    /// A new token for an approved call that is to be continued.
    pub(crate) fn renew_approval(&self) -> Option<String> {
        let admitted = self.was_approved().then(|| self.admitted())?;
        admitted.info.access().issue_token(&admitted.verdict).ok()
    }
}

impl GateAccess<'_> {
    /// Whether the call's fate rests on a person's answer. One that was withheld always denies.
    #[inline]
    pub(super) fn rests_on_approval(&self, verdict: &Verdict<'_>) -> bool {
        verdict.needs_approval()
            || match self.info.approval {
                Approval::Withheld(_) => true,
                // The second check relies on a yes, so its token is always redeemed.
                Approval::Given(_) => may_need_it_late(verdict),
                _ => may_need_it_late(verdict) && self.gate.late_approvals.contains(verdict),
            }
    }

    /// Stage 7 for such a call, which nothing else has refused. `clear` is that stage for any other.
    #[cold]
    pub(super) fn clear_with_approval(
        &mut self,
        stages: &Stages,
        verdict: &Verdict<'_>,
        clear: impl FnOnce(&Stages, &mut Self) -> Result<Clearance<Claim>, Objection>,
    ) -> Result<Clearance<Claim>, Objection> {
        let info = self.info;
        let unapproved = match &info.approval {
            _ if info.mode == Mode::Observe => {
                if verdict.needs_approval() {
                    self.waive(Objection::Unapproved(Unapproved::Asking));
                }
                return clear(&stages.charging(Charging::Whole), self);
            }
            Approval::NobodyToAsk => Unapproved::NobodyToAsk,
            Approval::Withheld(token) => {
                // It is denied whether or not the token was good.
                _ = self.redeem_token(token, verdict);
                Unapproved::Declined
            }
            Approval::Given(token) => {
                self.redeem_token(token, verdict)?;
                return clear(&stages.charging(Charging::Approved), self);
            }
            Approval::MayAsk => {
                let call = ShownCall::of(verdict, info.claims.as_deref());
                let call = call.ok_or(Objection::Unapproved(Unapproved::TooLong))?;
                if let Clearance::Run(Some(claim)) = clear(&stages.charging(Charging::Trial), self)?
                {
                    self.settle(claim, Outcome::Released);
                }
                self.question =
                    Some(Box::new(Question { token: self.issue_token(verdict)?, call }));
                Unapproved::Asking
            }
        };
        Err(Objection::Unapproved(unapproved))
    }

    fn approval_record<'k>(&self, key: &'k Digest, verdict: &Verdict<'_>) -> IdempotencyKey<'k> {
        let mut hash = Fingerprint::new();
        hash.put(&hash_claims(&caller_json(self.info.claims.as_deref())));
        ShownCall::write_identity(verdict, &mut hash);
        IdempotencyKey {
            key,
            fingerprint: hash.finish(),
            ttl_ms: APPROVAL_TIME.as_millis() as u64,
            continuation: true,
        }
    }

    /// A new token for this call.
    fn issue_token(&mut self, verdict: &Verdict<'_>) -> Result<String, Objection> {
        let mut random = [0; 16];
        getrandom::getrandom(&mut random).map_err(|_| Objection::StoreFailed)?;
        let token = format!("{:032x}", u128::from_le_bytes(random));
        let (key, record) = (record_key(&token), self.record);
        let idempotency = Some(self.approval_record(&key, verdict));
        let claim = self.claim(&Request { tool: self.name, idempotency, ..Request::default() })?;
        self.settle(claim.ok_or(Objection::StoreFailed)?, Outcome::Awaiting);
        self.record = record;
        Ok(token)
    }

    /// Uses up a token that was issued for this very call.
    fn redeem_token(&mut self, token: &str, verdict: &Verdict<'_>) -> Result<(), Objection> {
        let (key, record) = (record_key(token), self.record);
        let idempotency = self.approval_record(&key, verdict);
        // Claiming alone would succeed for any token that was never issued.
        let claim = match self.peek(None, self.name, &idempotency)? {
            Some(Record::Awaiting) => self.claim(&Request {
                tool: self.name,
                idempotency: Some(idempotency),
                ..Request::default()
            }),
            _ => Ok(None),
        };
        let redeemed = match claim {
            Ok(Some(claim)) => {
                self.settle(claim, Outcome::Finished(b""));
                Ok(())
            }
            Ok(None) | Err(Objection::Answered(_)) => Err(Objection::Unapproved(Unapproved::Stale)),
            Err(objection) => Err(objection),
        };
        self.record = record;
        redeemed
    }
}
