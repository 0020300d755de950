//! `admit` and `finish` for one thread with no heap: memory is lent and the clock is passed in.
//!
//! Replies are JSON in the caller's [`Buffer`], whose `needed` tells if they fitted. Records are
//! kept in RAM, so they last until a reset.

use super::tables::{CallerTables, Claim};
use super::{
    Clearance, Conclusion, Decision, Ending, LOCAL_ID, Mode, Objection, Refused, Stages, Streak,
    Tables, write_error_result, write_protocol_error, write_replay,
};
use crate::message::{self, MESSAGE_BYTES};
use crate::state::{CallerClaims, ResultSpace, Subject};
use crate::workspace::Layout;
use crate::{Buffer, Check, Context, Image, Kind, Parked, Progress, Tool, Verdict};

/// One `tools/call`. Every step of a call is given the same one, but for the records and the clock.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The tool's name.
    pub name: &'a [u8],
    /// The JSON text of the arguments.
    pub arguments: &'a [u8],
    /// The caller, the time that rules see, and looked-up records.
    pub context: Context<'a>,
    /// Milliseconds from any origin, for rates and expiry.
    pub clock_ms: u64,
    /// The link has one caller, who is identified even with no `id`: stdio, or a serial line.
    pub is_local: bool,
    /// The request carries `inputResponses` or `requestState`.
    pub continuation: bool,
}

impl<'a> Call<'a> {
    fn caller(&self, image: Image<'_>) -> Result<CallerClaims<'a>, Objection> {
        let caller = CallerClaims::read(self.context.caller.root(), image.identity())?;
        let is_local = self.is_local && !caller.is_identified();
        Ok(CallerClaims { id: caller.id.or(is_local.then_some(LOCAL_ID)), ..caller })
    }
}

/// How far a call came.
#[derive(Debug)]
#[must_use]
#[allow(clippy::large_enum_variant, reason = "there is no heap to box a variant in")]
pub enum Admission {
    /// Run the handler, then [`Gate::finish`].
    Run(Permit),
    /// Find the records that [`Verdict::lookups`] names, then [`Gate::resume`].
    Lookups(Waiting),
    /// The buffer holds the tool result to send: a refusal or a replay.
    Result(Decision),
    /// No tool has that name, and the buffer holds the JSON-RPC error object to send.
    Error,
}

/// The right to run a handler. Until it is finished, its key reads as running.
#[derive(Debug)]
#[must_use]
pub struct Permit {
    claim: Option<Claim>,
    /// The refusal that audit or observe mode let pass, if any; of several, the last.
    pub audited: Option<Kind>,
}

/// Why [`Gate::finish`] stored nothing.
#[derive(Debug)]
pub enum Unfinished {
    /// The reply needs this many bytes. Finish again, with the same permit.
    ShortReply(Permit, usize),
    /// The call is not the one that was admitted.
    OtherCall,
}

/// A call that is waiting for records.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Waiting {
    stages: Stages,
    parked: Parked,
    audited: Option<Kind>,
}

/// An [`Admission`] while it is worked out. What a waiting call keeps lies in the [`LastCall`], so
/// that no frame around the check holds a copy.
enum GateOutcome {
    Run(Permit),
    Lookups {
        audited: Option<Kind>,
    },
    Replayed,
    /// With no objection, the refusal is the check's.
    Refused(Option<Objection>),
}

/// Admits calls to the tools of one image.
pub struct Gate<'a, R> {
    tables: Tables<'a, R>,
    last: LastCall<'a>,
}

/// What a gate knows of the call that it saw last.
struct LastCall<'a> {
    image: Image<'a>,
    room: &'a mut [u8; MESSAGE_BYTES],
    length: usize,
    parked: Option<Parked>,
    stages: Option<Stages>,
    streak: Streak,
    reference: u64,
}

impl<'a, R: ResultSpace + 'static> Gate<'a, R> {
    /// A gate that writes its messages in `room`.
    pub fn new(image: Image<'a>, tables: Tables<'a, R>, room: &'a mut [u8; MESSAGE_BYTES]) -> Self {
        let reference = tables.hasher.key_of(b"reference") as u64;
        Self {
            tables,
            last: LastCall {
                image,
                room,
                length: 0,
                parked: None,
                stages: None,
                streak: Streak::default(),
                reference,
            },
        }
    }

    /// Takes a call through every stage before its handler. `memory` is the check's workspace, and
    /// must be left alone while the call waits for records or its arguments are read.
    pub fn admit(
        &mut self,
        call: &Call<'_>,
        memory: &mut [u32],
        out: &mut Buffer<'_>,
    ) -> Admission {
        self.step(call, None, memory, out)
    }

    /// Goes on with the records in `call.context`.
    pub fn resume(
        &mut self,
        waiting: &Waiting,
        call: &Call<'_>,
        memory: &mut [u32],
        out: &mut Buffer<'_>,
    ) -> Admission {
        self.step(call, Some(waiting), memory, out)
    }

    /// Gives up on a waiting call because a lookup failed. It is `unavailable`.
    pub fn fail(&mut self, call: &Call<'_>, memory: &mut [u32], out: &mut Buffer<'_>) -> Admission {
        self.conclude(GateOutcome::Refused(Some(Objection::LookupFailed)), call, memory, out)
    }

    /// The check of the call that was last admitted or resumed, if it came to one: its arguments,
    /// lookups or problems. [`Verdict::of`] reads it. Copy it before the next call.
    pub fn parked(&self) -> Option<&Parked> {
        self.last.parked.as_ref()
    }

    /// The text of the last refusal or failed output check.
    pub fn message(&self) -> &[u8] {
        self.last.message()
    }

    /// The reference that the last masked exception was given, for the log.
    pub fn reference(&self) -> u64 {
        self.last.reference
    }

    /// Judges and stores how a handler ended. If the conclusion
    /// [replaces the result](Conclusion::replaces_result), `reply` is given the one to send, and
    /// its length is returned too. `memory` is overwritten by an output check.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn finish(
        &mut self,
        permit: Permit,
        call: &Call<'_>,
        ending: Ending<'_>,
        memory: &mut [u32],
        reply: &mut [u8],
    ) -> Result<(Conclusion, usize), Unfinished> {
        let tool = self.last.image.tool(call.name);
        let is_observed = self.last.image.mode(tool) == Mode::Observe;
        let (Some(tool), Ok(caller)) = (tool, call.caller(self.last.image)) else {
            return is_observed.then_some((Conclusion::UNJUDGED, 0)).ok_or(Unfinished::OtherCall);
        };
        let last = &mut self.last;
        let conclusion = Conclusion::of(tool, ending, |schema, json| {
            let parked = run_alone(schema, json, memory);
            last.write(|out| Verdict::of(&parked, schema, json, memory).write_message(out));
            parked.kind().is_none()
        });
        let is_exception = conclusion.decision == Decision::Exception;
        last.reference = last.reference.wrapping_add(is_exception.into());
        let mut out = Buffer::new(reply);
        conclusion.write_reply(ending, last.message(), last.reference, &mut out);
        let needed = out.needed();
        let result = match ending {
            Ending::Result(result) if !conclusion.replaces_result() => Some(result),
            _ => match out.finish() {
                None if !is_observed => return Err(Unfinished::ShortReply(permit, needed)),
                reply => reply,
            },
        };
        let mut state = CallerTables::new(&mut self.tables, caller, call.clock_ms);
        Stages::settle(tool, call.arguments, permit.claim, &conclusion, result, &mut state);
        Ok(if is_observed { (conclusion.unreplaced(), 0) } else { (conclusion, needed) })
    }

    fn step(
        &mut self,
        call: &Call<'_>,
        waiting: Option<&Waiting>,
        memory: &mut [u32],
        out: &mut Buffer<'_>,
    ) -> Admission {
        let outcome = self.attempt(call, waiting, memory, out);
        self.conclude(outcome, call, memory, out)
    }

    // The steps are not inlined, so that the stack of each is free while the next runs.
    #[inline(never)]
    fn attempt(
        &mut self,
        call: &Call<'_>,
        waiting: Option<&Waiting>,
        memory: &mut [u32],
        out: &mut Buffer<'_>,
    ) -> GateOutcome {
        (self.last.parked, self.last.length) = (None, 0);
        let mut state = match call.caller(self.last.image) {
            Ok(caller) => CallerTables::new(&mut self.tables, caller, call.clock_ms),
            Err(objection) => return GateOutcome::Refused(Some(objection)),
        };
        match self.last.advance(call, waiting, memory, &mut state) {
            Ok(outcome) => outcome,
            Err(Objection::REPLAY) if write_replay(state.stored(), out) => GateOutcome::Replayed,
            Err(objection) => GateOutcome::Refused(Some(objection)),
        }
    }

    /// What enforcing came to or, in observe mode, a permit for the call as it was sent.
    #[inline(never)]
    fn conclude(
        &mut self,
        outcome: GateOutcome,
        call: &Call<'_>,
        memory: &mut [u32],
        out: &mut Buffer<'_>,
    ) -> Admission {
        let (image, tool) = (self.last.image, self.last.image.tool(call.name));
        let is_observed = image.mode(tool) == Mode::Observe;
        let permit = match outcome {
            GateOutcome::Lookups { audited } => {
                let LastCall { stages: Some(stages), parked: Some(parked), .. } = self.last else {
                    return Admission::Error;
                };
                return Admission::Lookups(Waiting { stages, parked, audited });
            }
            GateOutcome::Run(permit) => {
                self.last.streak = Streak::default();
                permit
            }
            GateOutcome::Replayed => {
                self.last.streak = Streak::default();
                if !(is_observed && tool.is_none_or(Tool::refuses_nothing)) {
                    return Admission::Result(Decision::Replayed);
                }
                Permit { claim: None, audited: None }
            }
            GateOutcome::Refused(objection) => {
                let (kind, is_result) = self.refuse(call, objection, memory, out);
                if !(is_observed && tool.is_none_or(Tool::refuses_nothing)) {
                    return if is_result {
                        Admission::Result(Decision::Refused(kind))
                    } else {
                        Admission::Error
                    };
                }
                Permit { claim: None, audited: Some(kind) }
            }
        };
        if is_observed {
            out.truncate(0);
            self.last.parked = tool.and_then(|tool| accept_as_sent(tool, call.arguments, memory));
        }
        Admission::Run(permit)
    }

    /// Writes the refusal. Gives its kind, and whether it is a tool result.
    #[inline(never)]
    fn refuse(
        &mut self,
        call: &Call<'_>,
        objection: Option<Objection>,
        memory: &[u32],
        out: &mut Buffer<'_>,
    ) -> (Kind, bool) {
        let (last, hasher) = (&mut self.last, &self.tables.hasher);
        let (image, tool) = (last.image, last.image.tool(call.name));
        let mut text = Buffer::new(last.room);
        let kind = match (objection, tool.zip(last.parked.as_ref())) {
            (Some(objection), _) => {
                objection.write_message(tool, &mut text);
                objection.kind()
            }
            (None, Some((tool, parked))) => {
                Verdict::of(parked, tool, call.arguments, memory).write_message(&mut text);
                parked.kind().unwrap_or(Kind::Unavailable)
            }
            (None, None) => {
                message::write_unknown_tool(image, call.name, &call.context.caller, &mut text);
                Kind::UnknownTool
            }
        };
        let length = text.needed();
        let refused = Refused {
            caller: hasher.key(&call.caller(image).unwrap_or_default(), &Subject::Owner) as u64,
            name: call.name,
            arguments: call.arguments,
            objection,
            message: last.room.get(..length).unwrap_or_default(),
        };
        last.streak = last.streak.after(&refused, hasher);
        let mut warning = Buffer::new(last.room.get_mut(length..).unwrap_or_default());
        last.streak.write_warning(objection, &mut warning);
        last.length = length + warning.needed();
        if kind == Kind::UnknownTool && !image.unknown_tool_is_result() {
            write_protocol_error(last.message(), out);
            return (kind, false);
        }
        write_error_result(&[last.message()], out);
        (kind, true)
    }
}

#[inline(never)]
fn accept_as_sent(tool: Tool<'_>, arguments: &[u8], memory: &mut [u32]) -> Option<Parked> {
    Check::new(tool, arguments, memory).accept_as_sent()
}

#[inline(never)]
fn run_alone(schema: Tool<'_>, json: &[u8], memory: &mut [u32]) -> Parked {
    let parked = Parked::with_layout(Layout::for_result(schema, json, memory.len()), schema, json);
    let mut check = Check::resume(&parked, schema, json, memory);
    check.run(&Context::NONE);
    check.park()
}

impl LastCall<'_> {
    fn message(&self) -> &[u8] {
        self.room.get(..self.length).unwrap_or_default()
    }

    fn write(&mut self, write: impl FnOnce(&mut Buffer<'_>)) {
        let mut out = Buffer::new(self.room);
        write(&mut out);
        self.length = out.needed();
    }

    #[inline(always)]
    fn advance<R: ResultSpace + 'static>(
        &mut self,
        call: &Call<'_>,
        waiting: Option<&Waiting>,
        memory: &mut [u32],
        state: &mut CallerTables<'_, '_, R>,
    ) -> Result<GateOutcome, Objection> {
        let tool = self.image.tool(call.name);
        self.enter(tool, call.continuation, waiting, state)?;
        let (Some(tool), Some(stages)) = (tool, &mut self.stages) else {
            return Ok(GateOutcome::Refused(None));
        };
        let from = waiting.map(|waiting| &waiting.parked);
        if run_stages(stages, (tool, call), (from, &mut self.parked), memory, state)?
            == Progress::Lookups
        {
            return Ok(GateOutcome::Lookups { audited: state.waived });
        }
        let kind = self.parked.as_ref().map_or(Some(Kind::Unavailable), Parked::kind);
        // The tables refuse a call that spends, whatever the amounts.
        Ok(match stages.clear(tool, kind, (call.arguments, core::iter::repeat(0)), state)? {
            Clearance::Run(claim) => {
                GateOutcome::Run(Permit { claim, audited: kind.or(state.waived) })
            }
            Clearance::Refused => GateOutcome::Refused(None),
        })
    }

    /// Sets the stages of a new call, or takes up those of one that has waited.
    #[inline(never)]
    fn enter<R: ResultSpace + 'static>(
        &mut self,
        tool: Option<Tool<'_>>,
        continuation: bool,
        waiting: Option<&Waiting>,
        state: &mut CallerTables<'_, '_, R>,
    ) -> Result<(), Objection> {
        state.waived = waiting.and_then(|waiting| waiting.audited);
        self.stages = Some(match waiting {
            Some(waiting) => waiting.stages,
            None => Stages::enter(self.image, tool, continuation, state)?,
        });
        Ok(())
    }
}

/// Runs the check, from its start or from where it waited, and parks it.
#[inline(never)]
fn run_stages<R: ResultSpace + 'static>(
    stages: &mut Stages,
    (tool, call): (Tool<'_>, &Call<'_>),
    (from, parked): (Option<&Parked>, &mut Option<Parked>),
    memory: &mut [u32],
    state: &mut CallerTables<'_, '_, R>,
) -> Result<Progress, Objection> {
    let mut check = match from {
        Some(from) => Check::resume(from, tool, call.arguments, memory),
        None => Check::new(tool, call.arguments, memory),
    };
    let progress = stages.run(tool, &mut check, &call.context, state)?;
    *parked = Some(check.park());
    #[cfg(feature = "extended-rules")]
    if progress != Progress::Lookups && check.verdict().is_binding() {
        *stages = stages.enforcing();
    }
    Ok(progress)
}
