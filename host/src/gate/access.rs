//! How a call reaches its gate's store, counters and log.

use std::borrow::Cow;
use std::time::Instant;

use argwall_compiler::Document;
use argwall_core::admit::{CallerState, Decision, Idempotency, Level, Mode, Objection, Request};
use argwall_core::message::POINTER_BYTES;
use argwall_core::{Buffer, Code, ObservedRule};

use super::event::{Event, shown};
use super::{Gate, Shared};
use crate::call::caller_json;
use crate::store::{Caller, Claim, Claimed, Outcome, Rate, Record, StoreError, StoreErrorKind};
use crate::{Call, Verdict};

/// The gate, name, caller and start time of a call, kept from its admission to its end.
#[derive(Debug)]
pub(super) struct CallInfo<'a> {
    pub(super) gate: Cow<'a, Gate>,
    pub(super) name: Cow<'a, str>,
    caller: Option<Cow<'a, Document>>,
    started: Instant,
    pub(super) mode: Mode,
    pub(super) refuses_nothing: bool,
}

impl<'a> CallInfo<'a> {
    #[inline]
    pub(super) fn new(gate: &'a Gate, call: &Call<'a>, mode: Mode, refuses_nothing: bool) -> Self {
        let caller = call.caller.map(Cow::Borrowed);
        Self {
            gate: Cow::Borrowed(gate),
            name: call.name.into(),
            caller,
            started: Instant::now(),
            mode,
            refuses_nothing,
        }
    }

    pub(super) fn into_owned(self) -> CallInfo<'static> {
        CallInfo {
            gate: Cow::Owned(self.gate.into_owned()),
            name: self.name.into_owned().into(),
            caller: self.caller.map(|caller| Cow::Owned(caller.into_owned())),
            started: self.started,
            mode: self.mode,
            refuses_nothing: self.refuses_nothing,
        }
    }

    #[inline]
    pub(super) fn access(&self, is_known: bool) -> GateAccess<'_> {
        let caller = Caller::read(&caller_json(self.caller.as_deref()));
        GateAccess {
            gate: &self.gate.0,
            name: &self.name,
            is_known,
            caller: caller.unwrap_or_default(),
            is_caller_valid: caller.is_ok(),
            started: self.started,
            mode: self.mode,
            refuses_nothing: self.refuses_nothing,
            stored: Vec::new(),
            failure: None,
        }
    }
}

/// A call's use of its gate, for as long as one method of the gate or the permit runs.
pub(super) struct GateAccess<'a> {
    pub(super) gate: &'a Shared,
    pub(super) name: &'a str,
    /// Whether `name` is a tool's.
    is_known: bool,
    pub(super) caller: Caller<'a>,
    pub(super) is_caller_valid: bool,
    started: Instant,
    pub(super) mode: Mode,
    refuses_nothing: bool,
    /// The result behind [`Objection::REPLAY`].
    pub(super) stored: Vec<u8>,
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

impl GateAccess<'_> {
    /// No details yet, for a decision that observe mode does not carry out.
    #[inline]
    pub(super) fn details(&self) -> EventDetails<'static> {
        let waived_by = if self.refuses_nothing { Mode::Observe } else { Mode::Enforce };
        EventDetails { waived_by, ..EventDetails::default() }
    }

    /// Counts a decision, and logs it if anyone listens.
    #[inline]
    pub(super) fn report(&self, decision: Decision, details: &EventDetails<'_>) {
        self.gate.shards.count(self.is_known.then_some(self.name), (decision, details.waived_by));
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
        let problems = details.verdict.into_iter().flat_map(Verdict::problems).map(|problem| {
            let room = &mut [0; POINTER_BYTES];
            (shown(Buffer::render(room, |out| problem.write_pointer(out))), problem.code().name())
        });
        let problems = problems.chain(details.rule.map(|rule| {
            let room = &mut [0; POINTER_BYTES];
            (shown(Buffer::render(room, |out| rule.write_pointer(out))), Code::Rule.name())
        }));
        self.gate.events.send(&Event {
            level,
            audited: details.waived_by == Mode::Audit,
            observed: details.waived_by == Mode::Observe,
            caller: self.caller.id.map(shown),
            tenant: self.caller.tenant.map(shown),
            reason: details.objection.map(Objection::name),
            problems: problems.collect(),
            duration: self.started.elapsed(),
            reference: details.reference,
            detail: details.detail,
            ..Event::new(decision, self.name)
        });
    }

    #[cold]
    fn failed(&mut self, error: &StoreError) -> Objection {
        self.failure = Some(error.to_string());
        if error.kind() == StoreErrorKind::Quota {
            Objection::Quota
        } else {
            Objection::StoreFailed
        }
    }

    fn keep(&mut self, record: Record<Vec<u8>>) -> Record<()> {
        record.map(|result| self.stored = result)
    }
}

impl CallerState for GateAccess<'_> {
    type Claim = Claim;

    fn caller(&self) -> &Caller<'_> {
        &self.caller
    }

    #[inline]
    fn charge(&mut self, rate: Rate) -> Result<(), Objection> {
        let limited =
            self.gate.store.charge(&self.caller, rate).map_err(|error| self.failed(&error))?;
        limited.map_or(Ok(()), |limited| Err(Objection::Limited(limited)))
    }

    fn peek(&mut self, tool: &str, key: &Idempotency<'_>) -> Result<Option<Record<()>>, Objection> {
        let record =
            self.gate.store.peek(&self.caller, tool, key).map_err(|error| self.failed(&error))?;
        Ok(record.map(|record| self.keep(record)))
    }

    #[inline]
    fn claim(&mut self, request: &Request<'_>) -> Result<Option<Claim>, Objection> {
        match self.gate.store.claim(&self.caller, request).map_err(|error| self.failed(&error))? {
            Claimed::Admitted(claim) => Ok(claim),
            Claimed::Answered(record) => Err(Objection::Answered(self.keep(record))),
            Claimed::Limited(limited) => Err(Objection::Limited(limited)),
        }
    }

    fn settle(&mut self, claim: Claim, outcome: Outcome<&[u8]>) {
        match claim.settle(outcome) {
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

    fn waive(&mut self, objection: Objection) {
        let details = EventDetails {
            waived_by: self.mode,
            objection: Some(objection),
            ..EventDetails::default()
        };
        let decision = match objection {
            Objection::REPLAY => Decision::Replayed,
            _ => Decision::Refused(objection.kind()),
        };
        self.report(decision, &EventDetails { detail: self.failure.as_deref(), ..details });
    }
}
