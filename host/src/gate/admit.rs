//! Stages 1 to 7: from a call to a permit or a reply.

use std::borrow::Cow;
use std::fmt;

use argwall_compiler::{CompileError, Document, Policy};
use argwall_core::admit::{self, Clearance, Decision, Mode, Objection, Refused, Stages};
use argwall_core::json::Value;
use argwall_core::message::{MESSAGE_BYTES, RESERVED_BYTES};
use argwall_core::{Kind, Progress, Sink, Tool};

use super::access::{CallInfo, EventDetails, GateAccess};
use super::event::BAD_CALLER;
use super::question::Approval;
use super::{Gate, Permit, Reply};
use crate::guard::caller_json;
use crate::store::Claim;
use crate::{AcceptedCall, Call, Guard, LookupRequest, Pending, Step, Verdict};

/// A permit to run the handler, or else the reply to send in its place.
pub type Admission<'a> = Result<Permit<'a>, Reply<'a>>;

/// The tools that a call is admitted against, or why there are none.
pub(crate) type Tools<'a> = Result<&'a Guard, NotSetUp<'a>>;

/// Why there is no guard.
#[derive(Clone, Copy)]
pub(crate) struct NotSetUp<'a> {
    pub(crate) error: &'a CompileError,
    /// The policy in force, which says whether calls are then refused.
    pub(crate) policy: &'a Policy,
}

impl NotSetUp<'_> {
    #[cold]
    fn mode(self, name: &str) -> Mode {
        self.policy.for_tool(name).map_or(self.policy.mode(), |tool| tool.mode)
    }
}

/// How far [`Gate::start`] came.
#[derive(Debug)]
#[must_use]
pub enum Entry<'a> {
    /// All the way.
    Done(Admission<'a>),
    /// To the policy's lookups, which the server may now answer in its own time.
    Lookups(Waiting<'a>),
}

impl Entry<'_> {
    /// The same entry, borrowing nothing, so that it can go to another task or thread.
    pub fn into_owned(self) -> Entry<'static> {
        match self {
            Self::Done(done) => {
                Entry::Done(done.map(Permit::into_owned).map_err(Reply::into_owned))
            }
            Self::Lookups(waiting) => Entry::Lookups(waiting.into_owned()),
        }
    }
}

/// A call that is waiting for records. It holds no key yet, so it can simply be dropped.
#[derive(Debug)]
#[must_use]
pub struct Waiting<'a> {
    info: CallInfo<'a>,
    stages: Stages,
    pending: Pending<'a>,
}

impl Gate {
    /// Admits a call where nothing can be looked up: one that needs a record is `unavailable`.
    #[inline]
    pub fn admit<'a>(&'a self, call: Call<'a>) -> Admission<'a> {
        self.admit_with(call, |name, _| {
            Err(format!("the lookup `{name}` was not given to `admit`"))
        })
    }

    /// Admits a call, asking `lookup` for each record that the policy needs: it gets the lookup's
    /// name and the field's value. If it fails, the error is logged and the call is `unavailable`.
    #[inline]
    pub fn admit_with<'a, 'r, E: fmt::Display>(
        &'a self,
        call: Call<'a>,
        lookup: impl FnMut(&str, Value<'_>) -> Result<Option<Cow<'r, Document>>, E>,
    ) -> Admission<'a> {
        match self.start(call) {
            Entry::Done(admission) => admission,
            Entry::Lookups(waiting) => waiting.look_up(lookup),
        }
    }

    /// Admits a call as far as it can without records.
    pub fn start<'a>(&'a self, call: Call<'a>) -> Entry<'a> {
        self.start_with_approval(call, Approval::NobodyToAsk)
    }

    /// [`start`](Self::start), where a person can be asked or has answered.
    pub fn start_with_approval<'a>(&'a self, call: Call<'a>, approval: Approval) -> Entry<'a> {
        self.with_own_tools(|tools| self.start_with_tools(tools, call, approval))
    }

    #[inline]
    fn with_own_tools<T>(&self, work: impl FnOnce(Tools<'_>) -> T) -> T {
        let current = self.0.shards.guard().map_or_else(|| self.0.shards.current(), Ok);
        work(current.as_ref().map_err(|error| NotSetUp { error, policy: &self.0.builder.policy }))
    }

    #[inline]
    fn receive<'a, 'g>(
        &'a self,
        tools: Tools<'g>,
        call: &Call<'a>,
    ) -> (CallInfo<'a>, Option<Tool<'g>>) {
        let tool = tools.ok().and_then(|guard| guard.tool(call.name));
        let mode = match tools {
            Ok(guard) => guard.image().mode(tool),
            Err(not_set_up) => not_set_up.mode(call.name),
        };
        (CallInfo::new(self, call, (tools.ok(), tool), mode), tool)
    }

    /// [`start`](Self::start), against `tools` in place of the gate's own.
    pub(crate) fn start_with_tools<'a>(
        &'a self,
        tools: Tools<'_>,
        call: Call<'a>,
        approval: Approval,
    ) -> Entry<'a> {
        let (mut info, tool) = self.receive(tools, &call);
        info.approval = approval;
        let mut access = info.access();
        let (guard, mut stages) = match access.enter(tools, tool, &call) {
            Ok(entered) => entered,
            Err(reply) => return Entry::Done(refused(info, reply)),
        };
        let mut objection = None;
        let step = match tool {
            Some(tool) => guard.start_tool(tool, call, |check, context| {
                let progress = stages.run(tool, check, context, &mut access);
                progress.inspect_err(|&raised| objection = Some(raised)).unwrap_or(Progress::Done)
            }),
            None => guard.start(call),
        };
        let verdict = match step {
            Step::Done(verdict) => verdict.borrowing_only(call.arguments),
            Step::Lookups(pending) => {
                let pending = pending.borrowing_only(&call);
                return Entry::Lookups(Waiting { info, stages, pending });
            }
        };
        Entry::Done(match objection.map_or_else(|| access.clear(&stages, &verdict), Err) {
            Ok(Clearance::Run(claim)) => Ok(Permit::new(info, verdict, claim)),
            refusal => {
                let reply = access.refuse(verdict, refusal.err());
                refused(info, reply)
            }
        })
    }

    /// Admits a call that has been checked already, against the guard that checked it. Of `request`, the
    /// name, caller and arguments are not read. The permit has no arguments: hand on those sent.
    pub fn admit_accepted<'a>(
        &'a self,
        accepted: AcceptedCall<'a>,
        request: Call<'a>,
    ) -> Admission<'a> {
        let AcceptedCall { guard, tool, name, caller } = accepted;
        let call = Call { name, caller, arguments: b"", ..request };
        let (info, known) = self.receive(Ok(guard), &call);
        match info.access().enter(Ok(guard), known, &call) {
            Ok((_, stages)) => conclude(info, &stages, Verdict::accepted(guard, tool, b""), None),
            Err(reply) => refused(info, reply),
        }
    }

    /// A permit with no key and no charge, for a tool of `guard` whose call was admitted earlier.
    pub(crate) fn follow_up<'a>(&'a self, guard: &'a Guard, call: Call<'a>) -> Option<Permit<'a>> {
        let (info, tool) = self.receive(Ok(guard), &call);
        Some(Permit::new(info, Verdict::accepted(guard, tool?, call.arguments), None))
    }

    /// Refuses a call whose arguments a binding could not turn into JSON, with this kind and
    /// message. It is counted and logged like any other, and a refusal of stages 1 and 2 wins.
    /// Only observe mode gives a permit.
    pub fn refuse<'a>(&'a self, call: Call<'a>, kind: Kind, message: &str) -> Admission<'a> {
        self.with_own_tools(|tools| self.refuse_with_tools(tools, call, kind, message))
    }

    /// [`refuse`](Self::refuse), against `tools` in place of the gate's own.
    pub(crate) fn refuse_with_tools<'a>(
        &'a self,
        tools: Tools<'_>,
        call: Call<'a>,
        kind: Kind,
        message: &str,
    ) -> Admission<'a> {
        let (info, tool) = self.receive(tools, &call);
        let mut access = info.access();
        let guard = match access.enter(tools, tool, &call) {
            Ok((guard, _)) => guard,
            Err(reply) => return refused(info, reply),
        };
        let is_open = tool.is_some_and(|tool| tool.is_open_to(&caller_json(call.caller)));
        let verdict = if is_open || kind == Kind::UnknownTool {
            let end = message.floor_char_boundary(MESSAGE_BYTES - RESERVED_BYTES);
            Verdict::refused(guard, kind, |out| out.text(&message[..end]))
        } else {
            guard.start(call).without_records()
        };
        let reply = access.refuse(verdict.borrowing_only(call.arguments), None);
        refused(info, reply)
    }
}

impl GateAccess<'_> {
    /// Stage 1, and what must hold before it.
    #[inline]
    fn enter<'g, 'a>(
        &mut self,
        tools: Tools<'g>,
        tool: Option<Tool<'g>>,
        call: &Call<'a>,
    ) -> Result<(&'g Guard, Stages), Reply<'a>> {
        let objection = match tools {
            Ok(guard) if self.is_caller_valid => {
                match Stages::enter(guard.image(), tool, call.continuation, self) {
                    Ok(stages) => return Ok((guard, stages)),
                    Err(objection) => objection,
                }
            }
            Ok(_) => {
                self.failure = Some(BAD_CALLER.into());
                Objection::BadCaller
            }
            Err(NotSetUp { error, .. }) => {
                self.failure = error.clone().into_iter().next().map(|first| first.message().into());
                Objection::NotSetUp
            }
        };
        let unchecked = match (tools, tool) {
            (Ok(guard), Some(tool)) => Verdict::accepted(guard, tool, call.arguments),
            _ => Verdict::unchecked(call.arguments),
        };
        Err(self.refuse(unchecked.borrowing_only(call.arguments), Some(objection)))
    }

    /// Stage 7.
    #[inline]
    fn clear(
        &mut self,
        stages: &Stages,
        verdict: &Verdict<'_>,
    ) -> Result<Clearance<Claim>, Objection> {
        let Some(tool) = verdict.tool() else { return Ok(Clearance::Refused) };
        for rule in verdict.observed_rules() {
            let details =
                EventDetails { waived_by: Mode::Observe, rule: Some(rule), ..Default::default() };
            self.report(Decision::Refused(rule.kind()), &details);
        }
        let stages = if verdict.is_binding() { &stages.enforcing() } else { stages };
        let clear = |stages: &Stages, access: &mut Self| {
            stages.clear(tool, verdict.kind(), (verdict.input(), verdict.amounts()), access)
        };
        let clearance = if self.rests_on_approval(verdict) && stages.lets_through(verdict.kind()) {
            self.clear_with_approval(stages, verdict, clear)?
        } else {
            clear(stages, self)?
        };
        if matches!(clearance, Clearance::Run(_)) {
            self.gate.repeats.passed(&self.caller);
            if let Some(kind) = verdict.kind() {
                let details = EventDetails {
                    waived_by: self.info.mode,
                    verdict: Some(verdict),
                    ..EventDetails::default()
                };
                self.report(Decision::Refused(kind), &details);
            } else if self.info.mode == Mode::Observe
                && !verdict.is_unchanged()
                && verdict.input().trim_ascii() != b"null"
            {
                let details = EventDetails { waived_by: Mode::Observe, ..Default::default() };
                self.report(Decision::Rewritten, &details);
            }
        }
        Ok(clearance)
    }

    /// The reply to an objection or, with none, the verdict's own refusal.
    #[inline(never)]
    pub(super) fn refuse<'a>(
        &mut self,
        mut verdict: Verdict<'a>,
        mut objection: Option<Objection>,
    ) -> Reply<'a> {
        let is_replay = objection == Some(Objection::REPLAY);
        if let Some(tool) = verdict.tool().filter(|_| is_replay || self.info.refuses_nothing)
            && let Err(failure) = admit::set_marks(tool, self)
            && is_replay
        {
            objection = Some(failure);
        } else if is_replay {
            let mut result = Vec::with_capacity(self.stored.len() + 256);
            if admit::write_replay(&self.stored, &mut |piece: &[u8]| {
                result.extend_from_slice(piece)
            }) && let Ok(result) = String::from_utf8(result)
            {
                self.gate.repeats.passed(&self.caller);
                self.report(Decision::Replayed, &self.details());
                return Reply::replayed(verdict, result);
            }
            self.failure = Some("a stored result is unreadable".into());
            objection = Some(Objection::StoreFailed);
        }
        if let Some(objection) = objection {
            verdict.object(objection);
        }
        if let Some(question) = self.question.take() {
            self.report(Decision::InputRequired, &EventDetails { objection, ..self.details() });
            return Reply::asking(verdict, question);
        }
        let streak = self.gate.repeats.refused(&Refused {
            caller: self.gate.repeats.hash(&self.caller),
            name: self.name.as_bytes(),
            arguments: verdict.input(),
            objection,
            message: verdict.message().as_bytes(),
        });
        verdict.extend_message(|out| streak.write_warning(objection, out));
        let detail = self.failure.as_deref();
        let details = EventDetails { objection, verdict: Some(&verdict), detail, ..self.details() };
        self.report(Decision::Refused(verdict.kind().unwrap_or(Kind::Unavailable)), &details);
        Reply::refused(verdict, objection)
    }
}

impl<'a> Waiting<'a> {
    /// Each lookup's name, and the value to look up. With no value, nothing is to be looked up.
    pub fn lookups(&self) -> impl Iterator<Item = (&str, Option<Value<'_>>)> {
        self.pending.lookups()
    }

    /// Goes on with one record for each of [`lookups`](Self::lookups); `None` if none was found.
    /// A call that needs a second round is `unavailable`: see [`answer`](Self::answer).
    pub fn resume<'r>(
        self,
        records: impl IntoIterator<Item = Option<&'r Document>>,
    ) -> Admission<'a> {
        match self.pending.answer_each_lookup(records) {
            Step::Done(verdict) => conclude(self.info, &self.stages, verdict, None),
            Step::Lookups(pending) => {
                Self { pending, ..self }.fail("a second round of lookups was not answered")
            }
        }
    }

    /// The records that this round needs. They may be fetched in any order, or all at once.
    pub fn requests(&self) -> impl Iterator<Item = LookupRequest<'_>> {
        self.pending.requests()
    }

    /// Goes on with one record for each of [`requests`](Self::requests); `None` if none was found.
    /// Another round may follow.
    pub fn answer<'r>(self, records: impl IntoIterator<Item = Option<&'r Document>>) -> Entry<'a> {
        let Self { info, stages, pending } = self;
        match pending.answer(records) {
            Step::Done(verdict) => Entry::Done(conclude(info, &stages, verdict, None)),
            Step::Lookups(pending) => Entry::Lookups(Self { info, stages, pending }),
        }
    }

    /// Asks `lookup` for each record in turn, and goes on.
    pub fn look_up<'r, E: fmt::Display>(
        self,
        mut lookup: impl FnMut(&str, Value<'_>) -> Result<Option<Cow<'r, Document>>, E>,
    ) -> Admission<'a> {
        let mut failure = None;
        let verdict = self.pending.look_up(|name, value| {
            lookup(name, value).map_err(|error| failure = Some(error.to_string()))
        });
        conclude(self.info, &self.stages, verdict, failure)
    }

    /// Gives up, because a lookup failed. The call is `unavailable`, and `error` is only logged.
    /// Only observe mode gives a permit.
    pub fn fail(self, error: impl fmt::Display) -> Admission<'a> {
        conclude(self.info, &self.stages, self.pending.verdict, Some(error.to_string()))
    }

    /// The same call, borrowing nothing, so that it can wait in another task or thread.
    pub fn into_owned(self) -> Waiting<'static> {
        let Self { info, stages, pending } = self;
        Waiting { info: info.into_owned(), stages, pending: pending.into_owned() }
    }
}

fn conclude<'a>(
    info: CallInfo<'a>,
    stages: &Stages,
    verdict: Verdict<'a>,
    failure: Option<String>,
) -> Admission<'a> {
    let mut access = info.access();
    let objection = failure.is_some().then_some(Objection::LookupFailed);
    access.failure = failure;
    match objection.map_or_else(|| access.clear(stages, &verdict), Err) {
        Ok(Clearance::Run(claim)) => Ok(Permit::new(info, verdict, claim)),
        refusal => {
            let reply = access.refuse(verdict, refusal.err());
            refused(info, reply)
        }
    }
}

/// The reply or, in observe mode, a permit in its place.
fn refused<'a>(info: CallInfo<'a>, reply: Reply<'a>) -> Admission<'a> {
    if info.refuses_nothing {
        Ok(Permit::new(info, reply.into_verdict(), None))
    } else {
        Err(reply)
    }
}
