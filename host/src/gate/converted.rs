//! The second check of an admitted call, on the values that its tool's model made.

use std::fmt;

use argwall_compiler::ConvertedKey;
use argwall_core::admit::{Conclusion, Decision, Ending, Mode, Objection, Stages};
use argwall_core::{Buffer, Kind, Sink, message};

use super::access::{EventDetails, GateAccess};
use super::permit::Admitted;
use super::{Approval, Permit, Reply};
use crate::store::Claim;
use crate::{Pending, Step, Verdict};

/// The permit and, if the policy has changed the converted values, their JSON: the handler must get
/// each string that differs in it. Or else the reply to send, for a call that has ended.
pub type ConvertedAdmission<'a> = Result<(Permit<'a>, Option<Vec<u8>>), Reply<'static>>;

impl<'a> Permit<'a> {
    /// Whether the handler must wait for [`check_converted`](Self::check_converted): the tool has a
    /// model, and its policy reads its arguments.
    #[inline]
    pub fn reads_arguments(&self) -> bool {
        let Admitted { info, verdict, .. } = self.admitted();
        // An observed call that would have been refused has no more to tell.
        verdict.converted_check().is_some() && (verdict.is_ok() || !info.refuses_nothing)
    }

    /// Says that middleware has answered in the handler's place, before the second check. It may have
    /// had an effect, so a refusal then keeps the call's key and what it spent.
    pub fn note_answered(&mut self) {
        self.admitted_mut().is_answered = true;
    }

    /// As [`Verdict::check_converted`], for this call. Give its verdict to
    /// [`conclude_converted`](Self::conclude_converted).
    ///
    /// `exact` is JSON that two calls share only if their handlers get the same values, for their keys.
    /// It is often `converted`. There is none where an object's JSON only stands in for it.
    pub fn check_converted(&mut self, converted: &[u8], exact: Option<&[u8]>) -> Step<'static> {
        let Admitted { info, verdict, is_checked_again, is_answered, converted: claims, .. } =
            self.admitted_mut();
        let key = verdict.converted_check().and_then(|check| check.key.as_ref());
        let values = if let Some(ConvertedKey::Field(_)) = key { Some(converted) } else { exact };
        if let Some((key, values)) = key.zip(values).filter(|_| !*is_checked_again && !*is_answered)
        {
            claims.get_or_insert_default().name_record(key, verdict.input(), values);
        }
        verdict.check_converted_as((info.claims.as_deref(), info.now), converted).unwrap_or_else(
            || {
                let tool = verdict.tool();
                let accepted = tool.map(|tool| Verdict::accepted(verdict.guard(), tool, converted));
                Step::Done(accepted.unwrap_or_else(|| Verdict::unchecked(converted)).into_owned())
            },
        )
    }

    /// Acts on the verdict of the second check. A refusal, or the replay of a call that was spelled
    /// otherwise, is logged and frees the call's key and what it spent, unless the tool's mode lets the
    /// call through.
    pub fn conclude_converted(mut self, mut second: Verdict<'static>) -> ConvertedAdmission<'a> {
        let Admitted { info, verdict: first, claim, is_checked_again, converted, .. } =
            self.admitted_mut();
        *is_checked_again = true;
        let mut access = info.access();
        for rule in second.observed_rules() {
            if first.observed_rules().all(|known| known.name() != rule.name()) {
                let details = EventDetails {
                    waived_by: Mode::Observe,
                    rule: Some(rule),
                    ..Default::default()
                };
                access.report(Decision::Refused(rule.kind()), &details);
            }
        }
        let is_waived = |verdict: &Verdict<'_>| {
            let is_invalid = verdict.kind() == Some(Kind::Invalid) && !verdict.is_binding();
            info.refuses_nothing || is_invalid && info.mode != Mode::Enforce
        };
        // A person is asked before the model runs.
        if (second.is_ok() || is_waived(&second))
            && second.needs_approval()
            && !first.needs_approval()
            && !matches!(info.approval, Approval::Given(_))
        {
            access.gate.late_approvals.remember(first);
            second.refuse(Kind::Denied, |out| write_lacks_approval(first, out));
        }
        let waived_kind = second.kind().filter(|_| is_waived(&second));
        if let Some(kind) = waived_kind.filter(|&kind| first.kind() != Some(kind)) {
            let details =
                EventDetails { waived_by: info.mode, verdict: Some(&second), ..Default::default() };
            access.report(Decision::Refused(kind), &details);
        }
        let taken = if second.is_ok() || waived_kind.is_some() && !info.refuses_nothing {
            let first_record = claim.as_ref().and_then(Claim::reference);
            converted
                .get_or_insert_default()
                .take(&mut access, first_record, (first, &second))
                .map_err(Some)
        } else {
            waived_kind.map(drop).ok_or(None)
        };
        if let Err(objection) = taken {
            let found = (
                access.record,
                access.budget.take(),
                access.failure.take(),
                std::mem::take(&mut access.stored),
            );
            return Err(self.refuse_converted(second, objection, |access| {
                (access.record, access.budget, access.failure, access.stored) = found;
            }));
        }
        let is_changed = second.is_ok() && !second.is_unchanged() && !self.is_observed();
        Ok((self, is_changed.then(|| second.forwarded().into_owned())))
    }

    /// Gives up, because a lookup of the second check failed. The call is `unavailable`, and
    /// `error` is only logged. Only observe mode keeps the permit.
    pub fn fail_converted(
        self,
        pending: Pending<'static>,
        error: impl fmt::Display,
    ) -> ConvertedAdmission<'a> {
        let (info, error) = (&self.admitted().info, error.to_string());
        if !info.refuses_nothing {
            let objection = Some(Objection::LookupFailed);
            return Err(self.refuse_converted(pending.verdict, objection, |access| {
                access.failure = Some(error)
            }));
        }
        let details = EventDetails {
            waived_by: Mode::Observe,
            objection: Some(Objection::LookupFailed),
            detail: Some(&error),
            ..Default::default()
        };
        info.access().report(Decision::Refused(Kind::Unavailable), &details);
        Ok((self, None))
    }

    /// Ends the call. `explain` gives the access what the reply and its event are to tell.
    fn refuse_converted(
        self,
        second: Verdict<'static>,
        objection: Option<Objection>,
        explain: impl FnOnce(&mut GateAccess<'_>),
    ) -> Reply<'static> {
        let Admitted { info, verdict: first, claim, converted, is_answered, .. } =
            self.into_admitted();
        let mut access = info.access();
        if let Some(tool) = first.tool() {
            let ending = if is_answered { Ending::Cancelled } else { Ending::Rejected };
            let conclusion = Conclusion::of(tool, ending, |_, _| true);
            if let Some(converted) = converted {
                converted.settle(conclusion.outcome_with(None), &mut access);
            }
            Stages::settle(tool, first.input(), claim, &conclusion, None, &mut access);
        }
        let own_record = access.record;
        explain(&mut access);
        access.record = access.record.or(own_record);
        access.refuse(second, objection)
    }
}

fn write_lacks_approval(first: &Verdict<'_>, out: &mut Buffer<'_>) {
    out.text("The call was not made: once ");
    message::write_name(first.tool().map_or(&[], |tool| tool.name()), out);
    out.text(
        " has converted the arguments and filled in its defaults, they need a person's approval. \
        Send the same call again, unchanged, to have a person asked.",
    );
}
