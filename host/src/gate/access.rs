//! How a call reaches its gate's store, counters and log.

use std::borrow::Cow;
use std::time::{Instant, SystemTime};

use argwall_compiler::Document;
use argwall_core::admit::{CallerState, Decision, IdempotencyKey, Level, Mode, Objection, Request};
use argwall_core::image::layout::tool_flag;
use argwall_core::message::POINTER_BYTES;
use argwall_core::{Buffer, Code, Kind, ObservedRule};

use super::event::{self, Event, EventProblem, shown};
use super::question::{Approval, Question};
use super::{Gate, GateState};
use crate::guard::caller_json;
use crate::store::{
    CallerClaims, Claim, Claimed, Outcome, Rate, Record, Reference, StoreError, StoreErrorKind,
};
use crate::{Call, Guard, Verdict};

/// What is kept of a call from its admission to its end.
#[derive(Debug)]
pub(super) struct CallInfo<'a> {
    pub(super) gate: Cow<'a, Gate>,
    name: Cow<'a, str>,
    /// Whether `name` is a tool's.
    is_known: bool,
    pub(super) claims: Option<Cow<'a, Document>>,
    /// The guard, if its policy has an `identity` to read the claims by.
    identifying: Option<Guard>,
    request_id: Option<Cow<'a, str>>,
    traceparent: Option<Cow<'a, str>>,
    pub(super) started: Instant,
    /// As in [`Call::now`].
    pub(super) now: Option<SystemTime>,
    pub(super) approval: Approval,
    pub(super) mode: Mode,
    pub(super) refuses_nothing: bool,
}

impl<'a> CallInfo<'a> {
    #[inline]
    pub(super) fn new(
        gate: &'a Gate,
        call: &Call<'a>,
        (guard, tool): (Option<&Guard>, Option<argwall_core::Tool<'_>>),
        mode: Mode,
    ) -> Self {
        Self {
            gate: Cow::Borrowed(gate),
            name: call.name.into(),
            is_known: tool.is_some(),
            claims: call.caller.map(Cow::Borrowed),
            identifying: guard.filter(|guard| guard.image().identity().is_some()).cloned(),
            request_id: call.request_id.map(Cow::Borrowed),
            traceparent: call.traceparent.map(Cow::Borrowed),
            started: Instant::now(),
            now: call.now,
            approval: Approval::NobodyToAsk,
            mode,
            refuses_nothing: mode == Mode::Observe
                && tool.is_none_or(|tool| tool.refuses_nothing()),
        }
    }

    pub(super) fn into_owned(self) -> CallInfo<'static> {
        let owned = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        CallInfo {
            gate: Cow::Owned(self.gate.into_owned()),
            name: owned(self.name),
            is_known: self.is_known,
            claims: self.claims.map(|claims| Cow::Owned(claims.into_owned())),
            identifying: self.identifying,
            request_id: self.request_id.map(owned),
            traceparent: self.traceparent.map(owned),
            started: self.started,
            now: self.now,
            approval: self.approval,
            mode: self.mode,
            refuses_nothing: self.refuses_nothing,
        }
    }

    #[inline]
    pub(super) fn access(&self) -> GateAccess<'_> {
        let identity = self.identifying.as_ref().and_then(|guard| guard.image().identity());
        let caller = CallerClaims::read(caller_json(self.claims.as_deref()).root(), identity);
        GateAccess {
            gate: &self.gate.0,
            info: self,
            name: &self.name,
            caller: caller.unwrap_or_default(),
            is_caller_valid: caller.is_ok(),
            stored: Vec::new(),
            record: None,
            budget: None,
            question: None,
            failure: None,
        }
    }
}

/// A call's use of its gate, for as long as one method of the gate or the permit runs.
pub(super) struct GateAccess<'a> {
    pub(super) gate: &'a GateState,
    pub(super) info: &'a CallInfo<'a>,
    pub(super) name: &'a str,
    pub(super) caller: CallerClaims<'a>,
    pub(super) is_caller_valid: bool,
    /// The result behind [`Objection::REPLAY`].
    pub(super) stored: Vec<u8>,
    /// The record that was found or claimed last.
    pub(super) record: Option<Reference>,
    /// The budget behind [`Objection::Overspent`].
    pub(super) budget: Option<String>,
    /// What to ask a person, if the call is turned back for that.
    pub(super) question: Option<Box<Question>>,
    /// What the operator is told of an `unavailable` call.
    pub(super) failure: Option<String>,
}

/// What an event says besides its decision.
#[derive(Clone, Copy, Default)]
pub(super) struct EventDetails<'a> {
    /// The mode that let the call or its result through all the same; `Enforce` if none did.
    pub(super) waived_by: Mode,
    pub(super) objection: Option<Objection>,
    pub(super) verdict: Option<&'a Verdict<'a>>,
    /// The rule that would have refused the call, had its own mode been `enforce`.
    pub(super) rule: Option<ObservedRule<'a>>,
    pub(super) reference: Option<&'a str>,
    pub(super) detail: Option<&'a str>,
}

fn problem(
    write_pointer: impl FnOnce(&mut Buffer<'_>),
    code: Code,
    rule: Option<&str>,
) -> EventProblem {
    let path = shown(Buffer::render(&mut [0; POINTER_BYTES], write_pointer));
    EventProblem { path, code: code.name(), rule: rule.map(str::to_owned) }
}

impl GateAccess<'_> {
    /// No details yet, for a decision that observe mode does not carry out.
    #[inline]
    pub(super) fn details(&self) -> EventDetails<'static> {
        let waived_by = if self.info.refuses_nothing { Mode::Observe } else { Mode::Enforce };
        EventDetails { waived_by, ..EventDetails::default() }
    }

    /// Counts a decision. One that no mode waived is the end of the call, and is timed.
    #[inline]
    pub(super) fn count(&self, decision: Decision, waived_by: Mode) {
        let duration = (waived_by == Mode::Enforce).then(|| self.info.started.elapsed());
        self.gate.shards.count(self.info.is_known.then_some(self.name), |tally| {
            tally.count((decision, waived_by), 1);
            duration.into_iter().for_each(|duration| tally.time(duration));
        });
    }

    /// Counts a decision, and logs it if anyone listens.
    #[inline]
    pub(super) fn report(&self, decision: Decision, details: &EventDetails<'_>) {
        self.count(decision, details.waived_by);
        let level = match details.waived_by {
            Mode::Audit => Level::Warn,
            Mode::Enforce | Mode::Observe => decision.level(),
        };
        if self.gate.events.is_wanted(level) {
            self.log(level, decision, details);
        }
    }

    #[cold]
    fn log(&self, level: Level, decision: Decision, details: &EventDetails<'_>) {
        let problems = details.verdict.into_iter().flat_map(Verdict::problems);
        let problems =
            problems.map(|one| problem(|out| one.write_pointer(out), one.code(), one.rule_name()));
        let rule = details.rule.iter();
        let rule =
            rule.map(|one| problem(|out| one.write_pointer(out), Code::Rule, Some(one.name())));
        let mut event = Event {
            level,
            audited: details.waived_by == Mode::Audit,
            observed: details.waived_by == Mode::Observe,
            caller: self.caller.id.map(shown),
            tenant: self.caller.tenant.map(shown),
            reason: details.objection.map(Objection::name),
            problems: problems.chain(rule).collect(),
            budget: self
                .budget
                .clone()
                .filter(|_| matches!(details.objection, Some(Objection::Overspent(_)))),
            request_id: self.info.request_id.as_deref().and_then(event::request_id),
            trace_id: self.info.traceparent.as_deref().and_then(event::trace_id).map(str::to_owned),
            record: self.record.map(|record| record.to_string()),
            duration: self.info.started.elapsed(),
            reference: details.reference,
            detail: details.detail,
            ..Event::new(decision, self.name)
        };
        let tool = details.verdict.and_then(Verdict::tool);
        if let Some(tool) = tool.filter(|_| decision == Decision::Refused(Kind::Denied)) {
            let claims = caller_json(self.info.claims.as_deref());
            let missing = tool.missing_scopes(&claims).map(String::from_utf8_lossy);
            event.missing_scopes = missing.map(Cow::into_owned).collect();
            if tool.has(tool_flag::BLOCKED) {
                event.reason = Some("not_allowed");
            } else if !event.missing_scopes.is_empty() {
                event.reason = Some("missing_scope");
            }
        }
        self.gate.events.send(&event);
    }

    #[cold]
    pub(super) fn failed(&mut self, error: &StoreError) -> Objection {
        self.failure = Some(error.to_string());
        if error.kind() == StoreErrorKind::Quota {
            Objection::Quota
        } else {
            Objection::StoreFailed
        }
    }

    /// Takes the result out of a record, for a replay.
    fn take_result(&mut self, record: Record<Vec<u8>>) -> Record<()> {
        record.map(|result| self.stored = result)
    }

    fn report_settling(&self, settled: Result<bool, StoreError>) {
        match settled {
            Ok(true) => {}
            Ok(false) => {
                self.gate.events.fault(self.name, &"a call's record was gone when it ended")
            }
            Err(error) => self.gate.events.fault(
                self.name,
                &format_args!(
                    "a call's outcome is not stored yet, and will be sent again: {error}"
                ),
            ),
        }
    }
}

impl CallerState for GateAccess<'_> {
    type Claim = Claim;

    fn caller(&self) -> &CallerClaims<'_> {
        &self.caller
    }

    #[inline]
    fn charge(&mut self, rate: Rate, is_default: bool) -> Result<(), Objection> {
        let GateState { store, default_rate, events, .. } = self.gate;
        let limited = if is_default {
            default_rate.charge(store, (&self.caller, rate), |error| {
                events.fault(
                    "",
                    &format_args!("the overall rate is counted in this process for now: {error}"),
                );
            })
        } else {
            store.charge(&self.caller, rate)
        };
        let limited = limited.map_err(|error| self.failed(&error))?;
        limited.map_or(Ok(()), |limited| Err(Objection::Limited(limited)))
    }

    fn peek(
        &mut self,
        former: Option<&CallerClaims<'_>>,
        tool: &str,
        key: &IdempotencyKey<'_>,
    ) -> Result<Option<Record<()>>, Objection> {
        let found = self.gate.store.find(former.unwrap_or(&self.caller), tool, key);
        Ok(found.map_err(|error| self.failed(&error))?.map(|(record, reference)| {
            self.record = Some(reference);
            self.take_result(record)
        }))
    }

    fn marks(&mut self, names: &mut dyn Iterator<Item = &str>) -> Result<u32, Objection> {
        let marks =
            self.gate.store.marks(&self.caller, names).map_err(|error| self.failed(&error))?;
        Ok(marks.iter().rev().fold(0, |bits, is_set| bits << 1 | u32::from(*is_set)))
    }

    #[inline]
    fn claim(&mut self, request: &Request<'_>) -> Result<Option<Claim>, Objection> {
        let store = &self.gate.store;
        match store.claim(&self.caller, request).map_err(|error| self.failed(&error))? {
            Claimed::Admitted(claim) => Ok(claim),
            Claimed::Answered(record) => {
                let key = request.idempotency.as_ref();
                self.record = key.map(|key| store.reference(&self.caller, request.tool, key));
                Err(Objection::Answered(self.take_result(record)))
            }
            Claimed::Limited(limited) => Err(Objection::Limited(limited)),
            Claimed::Overspent(overspent) => {
                let spending = request.spends.get(usize::from(overspent.index));
                self.budget = spending.map(|spending| spending.budget.to_owned());
                Err(Objection::Overspent(overspent))
            }
        }
    }

    fn settle(&mut self, claim: Claim, outcome: Outcome<&[u8]>) {
        self.record = claim.reference();
        self.report_settling(claim.settle(outcome));
    }

    fn free_key(&mut self, claim: Claim) -> Option<Claim> {
        let (rest, settled) = claim.free_key();
        self.report_settling(settled);
        rest
    }

    fn waive(&mut self, objection: Objection) {
        let decision = match objection {
            Objection::REPLAY => Decision::Replayed,
            _ => Decision::Refused(objection.kind()),
        };
        let (waived_by, detail) = (self.info.mode, self.failure.as_deref());
        let details =
            EventDetails { waived_by, objection: Some(objection), detail, ..Default::default() };
        self.report(decision, &details);
    }
}
