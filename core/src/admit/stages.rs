//! The stages of a call that read or write state.

use super::{Conclusion, Mode, Objection};
use crate::format::is_uuid;
use crate::image::layout;
use crate::json::Value;
use crate::state::{Caller, Digest, Fingerprint, Outcome, Rate, Record, Scope};
use crate::{Check, Context, Image, Kind, Progress, Sink, Tool};

/// How long a tool with no idempotency waits for a continuation that it need not charge.
const CONTINUATION_MS: u64 = 3_600_000;

/// A call's idempotency key.
#[derive(Clone, Copy, Debug)]
pub struct Idempotency<'a> {
    /// What names the record, among those of its caller and tool.
    pub key: &'a [u8],
    /// The [`Fingerprint`] of the checked arguments.
    pub fingerprint: Digest,
    /// How long the record lives after its handler ends.
    pub ttl_ms: u64,
    /// Whether the call says that it continues one that asked for input. If the record agrees, no
    /// rate is charged.
    pub continuation: bool,
}

/// What a call needs before its handler may run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The tool.
    pub tool: &'a str,
    /// The caller's rate for this tool.
    pub rate: Option<Rate>,
    /// A further rate for the caller's session, if it has one.
    pub session_rate: Option<Rate>,
    /// The key to claim.
    pub idempotency: Option<Idempotency<'a>>,
}

/// A rate that has no room for a call. Of two, it is the one with the longer wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limited {
    /// Which rate.
    pub scope: Scope,
    /// Its setting.
    pub rate: Rate,
    /// When it has room again.
    pub retry_after_ms: u64,
}

/// One caller's state, for the length of one step of one call. After [`Objection::REPLAY`] it
/// must be able to produce the stored result.
pub trait CallerState {
    /// The right to run a handler under a key.
    type Claim;

    /// Who is calling.
    fn caller(&self) -> &Caller<'_>;

    /// Counts a call towards the overall rate.
    fn charge(&mut self, rate: Rate) -> Result<(), Objection>;

    /// The live record under a key.
    fn peek(&mut self, tool: &str, key: &Idempotency<'_>) -> Result<Option<Record<()>>, Objection>;

    /// Claims the request's key and charges its rates, all or nothing.
    fn claim(&mut self, request: &Request<'_>) -> Result<Option<Self::Claim>, Objection>;

    /// Records how a claimed call ended.
    fn settle(&mut self, claim: Self::Claim, outcome: Outcome<&[u8]>);

    /// Is told of an objection that the mode lets pass.
    fn waive(&mut self, objection: Objection);
}

/// What [`Stages::clear`] decided.
#[derive(Debug)]
pub enum Clearance<C> {
    /// The handler may run; under this claim, if the call has a key.
    Run(Option<C>),
    /// The check's own refusal stands.
    Refused,
}

/// What is remembered of a call between its stages.
#[derive(Clone, Copy, Debug)]
pub struct Stages {
    /// The hashes of its key and of its arguments.
    keyed: Option<[Digest; 2]>,
    continuation: bool,
    /// What is waived on the way. A call that nothing refuses is taken through as if enforced.
    mode: Mode,
}

fn rate(setting: layout::Rate) -> Option<Rate> {
    let (calls, period_ms) = (setting.count.get(), u64::from(setting.seconds.get()) * 1000);
    (calls != 0).then_some(Rate { calls, period_ms })
}

impl Image<'_> {
    /// Each caller's overall rate.
    #[inline]
    pub fn rate(self) -> Option<Rate> {
        rate(self.header().ok()?.rate)
    }
}

impl<'a> Tool<'a> {
    fn ttl_ms(self) -> u64 {
        self.policy().map_or(0, |policy| u64::from(policy.idempotency_seconds.get()) * 1000)
    }

    /// Whether its calls leave idempotency records.
    #[inline]
    pub fn is_idempotent(self) -> bool {
        self.ttl_ms() != 0
    }

    /// Whether it has a rate of its own.
    #[inline]
    pub fn is_rated(self) -> bool {
        self.policy().is_ok_and(|policy| rate(policy.rate).or(rate(policy.session_rate)).is_some())
    }

    /// Whether checking a call asks [`Context::links`].
    #[cfg(feature = "guards")]
    pub fn guards_paths(self) -> bool {
        use crate::guard::{Kind, kind};
        let guards = self.policy().and_then(|policy| self.image.list(policy.guards));
        let guards: &[layout::GuardRecord] = guards.unwrap_or_default();
        guards.iter().any(|guard| kind(self.image.text(guard.program)) == Some(Kind::Path))
    }

    /// The field that holds its idempotency key, unless the key is derived.
    pub(super) fn key_name(self) -> Option<&'a [u8]> {
        let name = self.policy().ok()?.idempotency_key;
        name.is_some().then(|| self.image.text(name))
    }

    fn request<'r>(self, idempotency: Option<Idempotency<'r>>) -> Result<Request<'r>, Objection>
    where
        'a: 'r,
    {
        let policy = self.policy().map_err(|_| Objection::NotSetUp)?;
        let tool = core::str::from_utf8(self.name()).map_err(|_| Objection::NotSetUp)?;
        let (rate, session_rate) = (rate(policy.rate), rate(policy.session_rate));
        Ok(Request { tool, rate, session_rate, idempotency })
    }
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
        let stages = Self { keyed: None, continuation, mode };
        if let Some(rate) = image.rate()
            && let Err(objection) = state.charge(rate)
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
        let progress = check.advance(context);
        if progress != Progress::Authorized {
            return Ok(progress);
        }
        let hashed = self.hash_call(tool, check, state.caller().id.is_some());
        if let Err(objection) = hashed.and_then(|()| self.check_record(tool, state)) {
            self.waive(objection, state)?;
            self.keyed = None;
        }
        Ok(check.advance(context))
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

    /// Stage 7, given the kind of the check's refusal, if any, and the arguments as sent.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn clear<L: CallerState>(
        &self,
        tool: Tool<'_>,
        refusal: Option<Kind>,
        input: &[u8],
        state: &mut L,
    ) -> Result<Clearance<L::Claim>, Objection> {
        match refusal {
            None => {}
            Some(Kind::Invalid) if self.mode != Mode::Enforce => {}
            Some(Kind::Invalid | Kind::NotFound)
                if tool.policy().is_ok_and(|policy| policy.lookups.is_some()) =>
            {
                // A twin of this call may have started, and changed the records, during the lookups.
                return self.check_record(tool, state).map(|()| Clearance::Refused);
            }
            Some(_) => return Ok(Clearance::Refused),
        }
        if self.keyed.is_none() && !tool.is_rated() {
            return Ok(Clearance::Run(None));
        }
        let request = tool.request(self.key(tool))?;
        let claimed = if self.continuation && self.keyed.is_none() {
            continue_unkeyed(&request, input, state)
        } else {
            state.claim(&request)
        };
        let claim = claimed.or_else(|objection| {
            self.waive(objection, state)?;
            let unrated = state.claim(&Request { rate: None, session_rate: None, ..request });
            if self.mode == Mode::Observe { Ok(unrated.unwrap_or(None)) } else { unrated }
        })?;
        Ok(Clearance::Run(claim))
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
        let outcome = match (conclusion.outcome, result) {
            (Outcome::Finished(()), None) => Outcome::Unknown,
            (outcome, result) => outcome.map(|()| result.unwrap_or_default()),
        };
        let claim = claim.or_else(|| {
            (outcome == Outcome::Awaiting && tool.is_rated()).then_some(())?;
            let name = continuation_name(input);
            let request = tool.request(Some(continuation_key(&name))).ok()?;
            // Without the record, the continuation is merely charged.
            state.claim(&Request { rate: None, session_rate: None, ..request }).ok()?
        });
        if let Some(claim) = claim {
            state.settle(claim, outcome);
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

    fn key(&self, tool: Tool<'_>) -> Option<Idempotency<'_>> {
        let [key, fingerprint] = self.keyed.as_ref()?;
        let (ttl_ms, continuation) = (tool.ttl_ms(), self.continuation);
        Some(Idempotency { key, fingerprint: *fingerprint, ttl_ms, continuation })
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn check_record(&self, tool: Tool<'_>, state: &mut impl CallerState) -> Result<(), Objection> {
        let Some(key) = self.key(tool) else { return Ok(()) };
        match state.peek(tool.request(None)?.tool, &key)? {
            None | Some(Record::Awaiting) => Ok(()),
            Some(record) => Err(Objection::Answered(record)),
        }
    }

    // Not inlined, so that the hashers' stack is not held while rules run.
    #[inline(never)]
    fn hash_call(
        &mut self,
        tool: Tool<'_>,
        check: &mut Check<'_>,
        is_identified: bool,
    ) -> Result<(), Objection> {
        let sent = match tool.key_name() {
            None if is_identified => None,
            None => return Err(Objection::Unidentified),
            Some(name) => {
                let mut members = check.arguments().children();
                let key = members.find(|member| member.key_bytes() == Some(name));
                // Only audit mode comes this far without a key, and the check has said so.
                let Some((key, digest)) = key.and_then(|key| Some((key, hash_key(key)?))) else {
                    return Ok(());
                };
                if !is_identified && !key.as_bytes().is_some_and(is_uuid) {
                    return Err(Objection::KeyNotUuid);
                }
                Some(digest)
            }
        };
        let mut hash = Fingerprint::new();
        check.write_canonical(&mut hash).map_err(|_| Objection::TooCostly)?;
        let fingerprint = hash.finish();
        self.keyed = Some([sent.unwrap_or(fingerprint), fingerprint]);
        Ok(())
    }
}

fn hash_key(key: Value<'_>) -> Option<Digest> {
    let mut hash = Fingerprint::new();
    hash.put(&[key.kind() as u8]);
    match key.as_decimal() {
        Some(number) => number.write_canonical(&mut hash),
        None => hash.put(key.as_bytes().filter(|text| !text.is_empty())?),
    }
    Some(hash.finish())
}

/// Names the record that lets one continuation of a call with no key go uncharged.
fn continuation_name(input: &[u8]) -> Digest {
    let mut hash = Fingerprint::new();
    hash.text("continue ");
    hash.put(input);
    hash.finish()
}

fn continuation_key(name: &Digest) -> Idempotency<'_> {
    Idempotency { key: name, fingerprint: *name, ttl_ms: CONTINUATION_MS, continuation: true }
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
    if state.peek(request.tool, &key)? == Some(Record::Awaiting) {
        match state.claim(&Request { idempotency: Some(key), ..*request }) {
            Ok(Some(claim)) => {
                state.settle(claim, Outcome::Released);
                return Ok(None);
            }
            Err(Objection::Answered(_)) => {}
            other => return other,
        }
    }
    state.claim(request)
}
