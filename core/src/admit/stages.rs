//! The stages of a call that read or write state.

use super::keys::CallKey;
use super::{CallerState, Conclusion, IdempotencyKey, Mode, Objection, Request};
#[cfg(feature = "extended-rules")]
use super::{Charging, Unapproved, history};
use crate::json::Json;
use crate::state::{Digest, Fingerprint, Outcome, Record};
use crate::{Check, Context, Image, Kind, Progress, Sink, Tool};

/// How long a tool with no idempotency waits for a continuation that it need not charge.
const CONTINUATION_MS: u64 = 3_600_000;

/// What [`Stages::clear`] decided.
#[derive(Debug)]
pub enum Clearance<C> {
    /// The handler may run; under this claim, if the call has a key or spends anything.
    Run(Option<C>),
    /// The check's own refusal stands.
    Refused,
}

/// What is remembered of a call between its stages.
#[derive(Clone, Copy, Debug)]
pub struct Stages {
    keyed: Option<CallKey>,
    continuation: bool,
    /// What is waived on the way. A call that nothing refuses is taken through as if enforced.
    mode: Mode,
    /// The check found that a person must be asked, and no host has taken that on.
    #[cfg(feature = "extended-rules")]
    lacks_approval: bool,
    #[cfg(feature = "extended-rules")]
    charging: Charging,
}

impl Stages {
    /// Stage 1: counts the call towards its caller's overall rate. `continuation` says whether it
    /// carries `inputResponses` or `requestState`.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn enter(
        image: Image<'_>,
        tool: Option<Tool<'_>>,
        continuation: bool,
        state: &mut impl CallerState,
    ) -> Result<Self, Objection> {
        let mode = match image.mode(tool) {
            Mode::Observe if tool.is_none_or(Tool::refuses_nothing) => Mode::Enforce,
            mode => mode,
        };
        let stages = Self {
            keyed: None,
            continuation,
            mode,
            #[cfg(feature = "extended-rules")]
            lacks_approval: false,
            #[cfg(feature = "extended-rules")]
            charging: Charging::Whole,
        };
        let is_default = image.header().is_ok_and(|header| header.rate_is_default != 0);
        if let Some(rate) = image.rate()
            && let Err(objection) = state.charge(rate, is_default)
        {
            stages.waive(objection, state)?;
        }
        Ok(stages)
    }

    /// Stages 2 to 5: runs the check, and lets a record answer as soon as the caller is known to
    /// be allowed this call. So a caller who has lost a scope learns nothing of its old records.
    pub fn run(
        &mut self,
        tool: Tool<'_>,
        check: &mut Check<'_>,
        context: &Context<'_>,
        state: &mut impl CallerState,
    ) -> Result<Progress, Objection> {
        if tool.is_idempotent() && tool.key_name().is_none() {
            // A derived key needs the evaluator's marks of what is declared.
            check.skip_one_pass();
        }
        #[cfg(feature = "extended-rules")]
        history::read_marks(tool, check, state)?;
        let progress = check.advance(context);
        if progress != Progress::Authorized {
            self.note_approval(check);
            return Ok(progress);
        }
        if let Err(objection) = self.find_key(tool, check, &context.caller, state) {
            self.waive(objection, state)?;
            self.keyed = None;
        }
        let progress = check.advance(context);
        self.note_approval(check);
        Ok(progress)
    }

    /// Sets the call's key, and lets any record of it answer.
    #[cfg_attr(target_os = "none", inline(never))]
    fn find_key(
        &mut self,
        tool: Tool<'_>,
        check: &mut Check<'_>,
        claims: &Json<'_>,
        state: &mut impl CallerState,
    ) -> Result<(), Objection> {
        let mut keyed = CallKey::of(tool, check, (state.caller(), claims), self.continuation)?;
        if let Some(key) = &mut keyed {
            key.check_every_record(tool, claims, state)?;
        }
        self.keyed = keyed;
        Ok(())
    }

    #[inline]
    fn note_approval(&mut self, _check: &Check<'_>) {
        #[cfg(feature = "extended-rules")]
        {
            self.lacks_approval = _check.needs_approval();
        }
    }

    /// The same stages for a host that sees to approval itself.
    #[must_use]
    #[cfg(feature = "extended-rules")]
    pub fn charging(self, charging: Charging) -> Self {
        Self { charging, lacks_approval: false, ..self }
    }

    /// Whether [`clear`](Self::clear) goes on past this outcome of the check.
    #[inline]
    pub fn lets_through(&self, refusal: Option<Kind>) -> bool {
        refusal.is_none_or(|kind| kind == Kind::Invalid && self.mode != Mode::Enforce)
    }

    /// The same stages for a refusal that holds in every mode.
    #[must_use]
    pub fn enforcing(self) -> Self {
        Self {
            mode: Mode::Enforce,
            keyed: self.keyed.filter(|_| self.mode != Mode::Observe),
            ..self
        }
    }

    /// Stage 7, given the kind of the check's refusal, if any, the arguments as sent and what
    /// they spend.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn clear<L: CallerState>(
        &self,
        tool: Tool<'_>,
        refusal: Option<Kind>,
        (input, amounts): (&[u8], impl Iterator<Item = u64>),
        state: &mut L,
    ) -> Result<Clearance<L::Claim>, Objection> {
        match refusal {
            _ if self.lets_through(refusal) => {}
            Some(Kind::Invalid | Kind::NotFound)
                if tool.policy().is_ok_and(|policy| policy.lookups.is_some()) =>
            {
                // A twin of this call may have started, and changed the records, during the lookups.
                return self.check_record_again(tool, state).map(|()| Clearance::Refused);
            }
            _ => return Ok(Clearance::Refused),
        }
        #[cfg(feature = "extended-rules")]
        if self.lacks_approval {
            self.waive(Objection::Unapproved(Unapproved::NobodyToAsk), state)?;
        }
        if self.keyed.is_none() && !tool.is_charged() {
            return Ok(Clearance::Run(None));
        }
        #[cfg(feature = "extended-rules")]
        let (spends, marks) = (&*history::spends(tool, amounts), &*history::marks(tool));
        #[cfg(feature = "extended-rules")]
        let marks = if self.charging == Charging::Trial { &[] } else { marks };
        #[cfg(not(feature = "extended-rules"))]
        let (spends, marks, _) = (&[][..], &[][..], amounts);
        self.claim(tool, input, Request { spends, marks, ..Request::default() }, state)
            .map(Clearance::Run)
    }

    #[inline(never)]
    fn claim<L: CallerState>(
        &self,
        tool: Tool<'_>,
        input: &[u8],
        effects: Request<'_>,
        state: &mut L,
    ) -> Result<Option<L::Claim>, Objection> {
        let policy = tool.policy().map_err(|_| Objection::NotSetUp)?;
        let mut request = Request {
            tool: tool.name_text()?,
            rates: &tool.rates(policy.rates)?,
            session_rates: &tool.rates(policy.session_rates)?,
            idempotency: self.keyed.as_ref().map(|key| key.idempotency(tool)),
            ..effects
        };
        #[cfg(feature = "extended-rules")]
        if self.charging == Charging::Approved {
            (request.rates, request.session_rates) = (&[], &[]);
        }
        // Each round gives up one of three things that can be waived.
        for _ in 0..3 {
            let claimed = if self.continuation && self.keyed.is_none() {
                continue_unkeyed(&request, input, state)
            } else {
                state.claim(&request)
            };
            let objection = match claimed {
                Ok(claim) => return Ok(claim),
                // A twin has come between, perhaps under other claims.
                Err(objection @ Objection::Answered(Record::Mismatch(_))) => {
                    self.check_record_again(tool, state).err().unwrap_or(objection)
                }
                Err(objection) => objection,
            };
            self.waive(objection, state)?;
            match objection {
                Objection::Limited(_) => (request.rates, request.session_rates) = (&[], &[]),
                Objection::Overspent(_) => request.spends = &[],
                _ => return Ok(state.claim(&Request { spends: &[], ..effects }).unwrap_or(None)),
            }
        }
        Err(Objection::StoreFailed)
    }

    /// Stage 8: stores how the handler ended. `result` is the JSON that the client is sent.
    pub fn settle<L: CallerState>(
        tool: Tool<'_>,
        input: &[u8],
        claim: Option<L::Claim>,
        conclusion: &Conclusion,
        result: Option<&[u8]>,
        state: &mut L,
    ) {
        let outcome = conclusion.outcome_with(result);
        if let Some(claim) = claim {
            state.settle(claim, outcome);
        }
        if outcome == Outcome::Awaiting && tool.is_charged() && !tool.is_idempotent() {
            let name = continuation_name(input);
            let (tool, idempotency) = (tool.name_text(), Some(continuation_key(&name)));
            let request =
                Request { tool: tool.unwrap_or_default(), idempotency, ..Request::default() };
            // Without the record, the continuation is merely charged.
            if let Ok(Some(claim)) = state.claim(&request) {
                state.settle(claim, outcome);
            }
        }
    }

    fn waive(&self, objection: Objection, state: &mut impl CallerState) -> Result<(), Objection> {
        match (self.mode, objection.kind()) {
            (Mode::Observe, _) | (Mode::Audit, Kind::Invalid | Kind::RateLimited) => {}
            _ => return Err(objection),
        }
        state.waive(objection);
        Ok(())
    }

    fn check_record_again(
        &self,
        tool: Tool<'_>,
        state: &mut impl CallerState,
    ) -> Result<(), Objection> {
        self.keyed.map_or(Ok(()), |mut key| key.check_record(tool, None, state).map(drop))
    }
}

/// Names the record that lets one continuation of a call with no key go uncharged.
fn continuation_name(input: &[u8]) -> Digest {
    let mut hash = Fingerprint::new();
    hash.text("continue ");
    hash.put(input);
    hash.finish()
}

fn continuation_key(name: &Digest) -> IdempotencyKey<'_> {
    IdempotencyKey { key: name, fingerprint: *name, ttl_ms: CONTINUATION_MS, continuation: true }
}

/// Any client can say that it continues, so the rates are spared only if a handler did ask.
#[inline(never)]
fn continue_unkeyed<L: CallerState>(
    request: &Request<'_>,
    input: &[u8],
    state: &mut L,
) -> Result<Option<L::Claim>, Objection> {
    let name = continuation_name(input);
    let key = continuation_key(&name);
    if state.peek(None, request.tool, &key)? == Some(Record::Awaiting) {
        match state.claim(&Request { idempotency: Some(key), ..*request }) {
            Ok(Some(claim)) => return Ok(state.free_key(claim)),
            Err(Objection::Answered(_)) => {}
            other => return other,
        }
    }
    state.claim(request)
}
