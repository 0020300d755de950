//! The second check of an admitted call, on the values that its tool's model made.

use std::fmt;

use argwall_core::admit::{Conclusion, Decision, Ending, Mode, Objection, Stages};
use argwall_core::{Buffer, Kind, Sink, message};

use super::access::EventDetails;
use super::permit::Admitted;
use super::{Permit, Reply};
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
        verdict.reads_converted() && (verdict.is_ok() || !info.refuses_nothing)
    }

    /// As [`Verdict::check_converted`], for this call. Give its verdict to
    /// [`conclude_converted`](Self::conclude_converted).
    pub fn check_converted(&self, converted: &[u8]) -> Step<'static> {
        let Admitted { info, verdict, .. } = self.admitted();
        verdict.check_converted_as((info.claims.as_deref(), info.now), converted).unwrap_or_else(
            || {
                let tool = verdict.tool();
                let accepted = tool.map(|tool| Verdict::accepted(verdict.guard(), tool, converted));
                Step::Done(accepted.unwrap_or_else(|| Verdict::unchecked(converted)).into_owned())
            },
        )
    }

    /// Acts on the verdict of the second check. A refusal is logged and frees the call's key and
    /// what it spent, unless the tool's mode lets the call through.
    pub fn conclude_converted(mut self, mut second: Verdict<'static>) -> ConvertedAdmission<'a> {
        self.note_second_check();
        let Admitted { info, verdict: first, .. } = self.admitted();
        let access = info.access();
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
        // The store was charged, and a person asked, for the values as they were sent.
        let is_waived = |verdict: &Verdict<'_>| {
            let is_invalid = verdict.kind() == Some(Kind::Invalid) && !verdict.is_binding();
            info.refuses_nothing || is_invalid && info.mode != Mode::Enforce
        };
        if second.is_ok() || is_waived(&second) {
            if second.needs_approval() && !first.needs_approval() {
                second.refuse(Kind::Denied, |out| {
                    write_excess(first, "need a person's approval", out)
                });
            } else if second.is_ok()
                && second.amounts().zip(first.amounts()).any(|(now, charged)| now > charged)
            {
                second.refuse(Kind::Invalid, |out| {
                    write_excess(first, "spend more of a budget", out)
                });
            }
        }
        match second.kind() {
            None if second.is_unchanged() || self.is_observed() => Ok((self, None)),
            None => Ok((self, Some(second.forwarded().into_owned()))),
            Some(kind) if is_waived(&second) => {
                if first.kind() != Some(kind) {
                    let details = EventDetails {
                        waived_by: info.mode,
                        verdict: Some(&second),
                        ..Default::default()
                    };
                    access.report(Decision::Refused(kind), &details);
                }
                Ok((self, None))
            }
            Some(_) => Err(self.refuse_converted(second, None)),
        }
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
            return Err(self.refuse_converted(pending.verdict, Some(error)));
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

    fn refuse_converted(self, second: Verdict<'static>, failure: Option<String>) -> Reply<'static> {
        let Admitted { info, verdict: first, claim, .. } = self.into_admitted();
        let mut access = info.access();
        if let Some(tool) = first.tool() {
            let never_ran = Conclusion::of(tool, Ending::Rejected, |_, _| true);
            Stages::settle(tool, first.input(), claim, &never_ran, None, &mut access);
        }
        let objection = failure.is_some().then_some(Objection::LookupFailed);
        access.failure = failure;
        access.refuse(second, objection)
    }
}

fn write_excess(first: &Verdict<'_>, excess: &str, out: &mut Buffer<'_>) {
    out.text("The call was not made: once ");
    message::write_name(first.tool().map_or(&[], |tool| tool.name()), out);
    out.text(" has converted the arguments and filled in its defaults, they ");
    out.text(excess);
    out.text(", which the arguments as sent did not show. Send every value in full, as the tool will use it.");
}
