//! One call's dealings with its gate's store, counters and log.

use std::borrow::Cow;
use std::time::Instant;

use argwall_compiler::Document;
use argwall_core::Buffer;
use argwall_core::admit::{Decision, Idempotency, Ledger, Level, Objection, Request};
use argwall_core::message::POINTER_BYTES;

use super::event::{Event, shown};
use super::{Gate, Shared};
use crate::call::caller_json;
use crate::store::{Admission, Caller, Claim, Fault, Outcome, Rate, Record, StoreError};
use crate::{Call, Verdict};

/// Who called what, where and when: all that outlasts a step.
#[derive(Debug)]
pub(super) struct Party<'a> {
    pub(super) gate: Cow<'a, Gate>,
    pub(super) name: Cow<'a, str>,
    caller: Option<Cow<'a, Document>>,
    started: Instant,
}

impl<'a> Party<'a> {
    #[inline]
    pub(super) fn new(gate: &'a Gate, call: &Call<'a>) -> Self {
        let caller = call.caller.map(Cow::Borrowed);
        Self { gate: Cow::Borrowed(gate), name: call.name.into(), caller, started: Instant::now() }
    }

    pub(super) fn into_owned(self) -> Party<'static> {
        Party {
            gate: Cow::Owned(self.gate.into_owned()),
            name: self.name.into_owned().into(),
            caller: self.caller.map(|caller| Cow::Owned(caller.into_owned())),
            started: self.started,
        }
    }

    #[inline]
    pub(super) fn visit(&self, is_known: bool) -> Visit<'_> {
        let caller = Caller::read(&caller_json(self.caller.as_deref()));
        Visit {
            gate: &self.gate.0,
            name: &self.name,
            is_known,
            caller: caller.unwrap_or_default(),
            is_caller_sound: caller.is_ok(),
            started: self.started,
            stored: Vec::new(),
            failure: None,
        }
    }
}

/// One step of a call.
pub(super) struct Visit<'a> {
    pub(super) gate: &'a Shared,
    pub(super) name: &'a str,
    /// Whether `name` is a tool's.
    is_known: bool,
    pub(super) caller: Caller<'a>,
    pub(super) is_caller_sound: bool,
    started: Instant,
    /// The result behind [`Objection::REPLAY`].
    pub(super) stored: Vec<u8>,
    /// What the operator is told of an `unavailable` call.
    pub(super) failure: Option<String>,
}

/// What an event says besides its decision.
#[derive(Clone, Copy, Default)]
pub(super) struct Notes<'a> {
    pub(super) audited: bool,
    pub(super) objection: Option<Objection>,
    pub(super) verdict: Option<&'a Verdict<'a>>,
    pub(super) reference: Option<&'a str>,
    pub(super) detail: Option<&'a str>,
}

impl Visit<'_> {
    /// Counts a decision, and logs it if anyone listens.
    #[inline]
    pub(super) fn report(&self, decision: Decision, notes: &Notes<'_>) {
        self.gate.lanes.count(self.is_known.then_some(self.name), (decision, notes.audited));
        let level = if notes.audited { Level::Warn } else { decision.level() };
        if self.gate.events.is_wanted(level) {
            self.log(level, decision, notes);
        }
    }

    #[cold]
    fn log(&self, level: Level, decision: Decision, notes: &Notes<'_>) {
        let problems = notes.verdict.into_iter().flat_map(Verdict::problems).map(|problem| {
            let room = &mut [0; POINTER_BYTES];
            (shown(Buffer::render(room, |out| problem.write_pointer(out))), problem.code().name())
        });
        self.gate.events.send(&Event {
            level,
            audited: notes.audited,
            caller: self.caller.id.map(shown),
            tenant: self.caller.tenant.map(shown),
            reason: notes.objection.map(Objection::name),
            problems: problems.collect(),
            duration: self.started.elapsed(),
            reference: notes.reference,
            detail: notes.detail,
            ..Event::new(decision, self.name)
        });
    }

    #[cold]
    fn failed(&mut self, error: &StoreError) -> Objection {
        self.failure = Some(error.to_string());
        if error.fault() == Fault::Quota { Objection::Quota } else { Objection::StoreFailed }
    }

    fn keep(&mut self, record: Record<Vec<u8>>) -> Record<()> {
        record.map(|result| self.stored = result)
    }
}

impl Ledger for Visit<'_> {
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
            Admission::Admitted(claim) => Ok(claim),
            Admission::Answered(record) => Err(Objection::Answered(self.keep(record))),
            Admission::Limited(limited) => Err(Objection::Limited(limited)),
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
        let notes = Notes { audited: true, objection: Some(objection), ..Notes::default() };
        self.report(Decision::Refused(objection.kind()), &notes);
    }
}
