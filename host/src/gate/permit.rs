//! Stage 8: the right to run a handler, and the end of its call.

use std::borrow::Cow;
use std::time::Instant;

use argwall_compiler::document::collect_text;
use argwall_core::Tool;
use argwall_core::admit::{Conclusion, Decision, Ending, Mode, Stages, reference_text};
use argwall_core::image::layout::tool_flag;

use super::access::{CallInfo, EventDetails};
use super::converted_claims::ConvertedClaims;
use crate::secrets::SecretTexts;
use crate::store::Claim;
use crate::{Approval, Call, Guard, Kind, ToolError, Verdict};

/// The right to run a handler once. Dropping it unfinished records the outcome as unknown, without
/// waiting for the store.
#[derive(Debug)]
#[must_use = "finish it, or its call counts as cancelled"]
pub struct Permit<'a>(Option<Admitted<'a>>);

#[derive(Debug)]
pub(super) struct Admitted<'a> {
    pub(super) info: CallInfo<'a>,
    pub(super) verdict: Verdict<'a>,
    pub(super) claim: Option<Claim>,
    /// The check of converted values has been made.
    pub(super) is_checked_again: bool,
    /// Middleware answered before that check.
    pub(super) is_answered: bool,
    pub(super) converted: Option<Box<ConvertedClaims>>,
}

/// A permit that has been [suspended](Permit::suspend). Dropping it counts and logs nothing.
#[derive(Debug)]
#[must_use = "resume it, or its call is never counted"]
pub struct SuspendedPermit {
    started: Instant,
}

impl SuspendedPermit {
    /// The permit again, given a new one for the same call.
    #[inline]
    pub(crate) fn resume_as(self, mut permit: Permit<'_>) -> Permit<'_> {
        permit.admitted_mut().info.started = self.started;
        permit
    }
}

const HELD: &str = "only what consumes a permit empties it";
const UNAUTHORIZED: &str = "The result is withheld: the arguments as sent do not show that this call is \
    allowed. Send every value in full, as the tool will use it.";

impl<'a> Permit<'a> {
    #[inline]
    pub(super) fn new(info: CallInfo<'a>, verdict: Verdict<'a>, claim: Option<Claim>) -> Self {
        Self(Some(Admitted {
            info,
            verdict,
            claim,
            is_checked_again: false,
            is_answered: false,
            converted: None,
        }))
    }

    #[inline]
    pub(super) fn admitted(&self) -> &Admitted<'a> {
        self.0.as_ref().expect(HELD)
    }

    pub(super) fn admitted_mut(&mut self) -> &mut Admitted<'a> {
        self.0.as_mut().expect(HELD)
    }

    /// Ends the permit with nothing stored or logged.
    pub(super) fn into_admitted(mut self) -> Admitted<'a> {
        self.0.take().expect(HELD)
    }

    /// The JSON text to give the handler. Always use this, not what was sent: repairs and path
    /// guards may have changed it, and the fields that the policy added are gone.
    #[inline]
    pub fn arguments(&self) -> Cow<'_, [u8]> {
        let verdict = self.verdict();
        if self.is_observed() { verdict.input().into() } else { verdict.forwarded() }
    }

    /// Whether [`arguments`](Self::arguments) are the very bytes that were sent.
    #[inline]
    pub fn is_unchanged(&self) -> bool {
        self.is_observed() || self.verdict().is_unchanged()
    }

    /// Whether the call is only observed. Its arguments are then the bytes that were sent, valid or
    /// not, and whatever its handler gives or throws must reach the client as it would unguarded.
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.admitted().info.mode == Mode::Observe
    }

    /// Whether an exception's text may reach the client: under `errors = "shown"`, or observed.
    /// An adapter that gives [`finish`](Self::finish) a stack trace then leaves the reply to its SDK.
    pub fn shows_errors(&self) -> bool {
        self.is_observed()
            || self.verdict().tool().is_some_and(|tool| tool.has(tool_flag::SHOWS_ERRORS))
    }

    /// The check's verdict. In audit or observe mode it may be a refusal that was let through.
    #[inline]
    pub fn verdict(&self) -> &Verdict<'a> {
        &self.admitted().verdict
    }

    /// Whether the result is checked or stored. If not, [`Ending::Unread`] spares serialising it.
    #[inline]
    pub fn needs_result(&self) -> bool {
        self.verdict().tool().is_some_and(Tool::needs_result)
    }

    /// Whether the result is kept for replay. If not, its `content` is never read.
    #[inline]
    pub fn stores_result(&self) -> bool {
        self.verdict().tool().is_some_and(Tool::is_idempotent)
    }

    /// Whether [`finish`](Self::finish) may wait for a disk or a network.
    pub fn may_block(&self) -> bool {
        let Admitted { info, verdict, claim, .. } = self.admitted();
        info.gate.0.store.blocks()
            && (claim.is_some() || verdict.tool().is_some_and(Tool::is_charged))
    }

    /// Whether [`finish`](Self::finish) would replace this result. Nothing is stored or logged.
    pub fn would_replace(&self, result: &[u8]) -> bool {
        let verdict = self.verdict();
        let ending = Ending::Result(result);
        !self.is_observed()
            && verdict.tool().is_some_and(|tool| judge(verdict, tool, ending).0.replaces_result())
    }

    /// Checks, stores and logs how the handler ended.
    ///
    /// Returns the JSON of a tool result to send in place of what the handler gave: always for a
    /// `ToolError`, an exception or a cancellation, and for a result only if it is bad. For an
    /// observed call it is always `None`.
    #[must_use = "it replaces the handler's result"]
    pub fn finish(self, ending: Ending<'_>) -> Option<String> {
        self.finish_knowing(ending, b"")
    }

    /// [`finish`](Self::finish), given the JSON of `arguments` that the permit may not hold whole.
    #[inline]
    pub(crate) fn finish_knowing(mut self, ending: Ending<'_>, arguments: &[u8]) -> Option<String> {
        let ending = self.unless_unauthorized(ending);
        let Admitted { info, verdict, claim, converted, .. } = self.admitted_mut();
        let claims = (claim.take(), converted.take());
        let reply = verdict
            .tool()
            .and_then(|tool| conclude(info, verdict, tool, claims, ending, arguments));
        self.0 = None;
        reply
    }

    /// The same permit, borrowing nothing, so that it can go to another task or thread.
    pub fn into_owned(self) -> Permit<'static> {
        let Admitted { info, verdict, claim, is_checked_again, is_answered, converted } =
            self.into_admitted();
        let (info, verdict) = (info.into_owned(), verdict.into_owned());
        Permit(Some(Admitted { info, verdict, claim, is_checked_again, is_answered, converted }))
    }

    /// Lets a call wait without the copies that [`into_owned`](Self::into_owned) makes, for one who keeps the
    /// call anyway. [`Snapshot::resume`](crate::server::Snapshot::resume) goes on.
    ///
    /// The permit is given back if it holds more than its call says: a key, an approval or a full verdict.
    #[inline]
    #[expect(clippy::result_large_err, reason = "it is the permit itself")]
    pub fn suspend(mut self) -> Result<SuspendedPermit, Self> {
        let started = match self.admitted() {
            Admitted {
                info: CallInfo { approval: Approval::NobodyToAsk, started, .. },
                verdict,
                claim: None,
                is_checked_again: false,
                is_answered: false,
                converted: None,
            } if verdict.is_ok() && verdict.core().is_none() => *started,
            _ => return Err(self),
        };
        self.0 = None;
        Ok(SuspendedPermit { started })
    }

    /// Middleware such as a cache can answer before the tool's model has run. If a `deny` rule was
    /// waiting for that model's values, nothing has said that the caller may see the result.
    #[inline]
    fn unless_unauthorized<'e>(&self, ending: Ending<'e>) -> Ending<'e> {
        let Admitted { verdict, is_checked_again, .. } = self.admitted();
        let is_deferred = verdict.core().is_some_and(|verdict| verdict.has_deferred_denial());
        let is_result = |tool| Conclusion::of(tool, ending, |_, _| true).decision == Decision::Ok;
        if is_deferred && !is_checked_again && verdict.tool().is_some_and(is_result) {
            return Ending::ToolError(ToolError::new(UNAUTHORIZED));
        }
        ending
    }
}

#[inline]
fn check_output<'a>(guard: &'a Guard, schema: Tool<'a>, json: &'a [u8]) -> Verdict<'a> {
    guard
        .start_tool(schema, Call::new("", json), |check, context| check.run(context))
        .without_records()
}

/// `json` with U+FFFD for each lone surrogate. JavaScript makes those when it cuts a text short,
/// which is no reason to withhold a result.
#[cold]
fn well_formed(json: &[u8]) -> Vec<u8> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut at) = (json.to_vec(), 0);
    while at < json.len() {
        at += match (json[at], unit(at), unit(at + 6)) {
            (_, Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 12,
            (_, Some(0xD800..=0xDFFF), _) => {
                mended[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            (b'\\', ..) => 2,
            _ => 1,
        };
    }
    mended
}

/// What an ending comes to, with the check of its output if there was one.
#[inline]
fn judge<'a>(
    verdict: &'a Verdict<'_>,
    tool: Tool<'a>,
    ending: Ending<'a>,
) -> (Conclusion, Option<Verdict<'a>>) {
    let mut output = None;
    let conclusion = Conclusion::of(tool, ending, |schema, json| {
        let checked = output.insert(check_output(verdict.guard(), schema, json));
        if checked.kind() == Some(Kind::Malformed) {
            *checked = check_output(verdict.guard(), schema, &well_formed(json)).into_owned();
        }
        checked.is_ok()
    });
    (conclusion, output)
}

#[inline]
fn conclude<'a>(
    info: &CallInfo<'_>,
    verdict: &'a Verdict<'_>,
    tool: Tool<'a>,
    (claim, converted): (Option<Claim>, Option<Box<ConvertedClaims>>),
    ending: Ending<'a>,
    arguments: &[u8],
) -> Option<String> {
    let (mut access, is_observed) = (info.access(), info.mode == Mode::Observe);
    let (conclusion, output) = judge(verdict, tool, ending);
    let (reference, detail) = match ending {
        Ending::Exception(text) => {
            let name = String::from_utf8_lossy(tool.name());
            let text =
                SecretTexts::find(Some(verdict.guard()), &name, &[verdict.input(), arguments])
                    .hide(text);
            let text = text.map_or("an exception, whose text may hold a secret".into(), Cow::Owned);
            (Some(access.gate.events.new_reference()), Some(text))
        }
        Ending::ServerError(code) => (None, Some(Cow::Owned(format!("JSON-RPC error {code}")))),
        _ => (None, conclusion.fault().map(Cow::Borrowed)),
    };
    let reply = conclusion.replaces_result().then(|| {
        let mismatch = output.as_ref().map_or("", Verdict::message).as_bytes();
        collect_text(|out| conclusion.write_reply(ending, mismatch, reference.unwrap_or(0), out))
    });
    let result = match (&reply, ending) {
        (Some(reply), _) => Some(reply.as_bytes()),
        (None, Ending::Result(result)) => Some(result),
        (None, _) => None,
    };
    if let Some(converted) = converted {
        converted.settle(conclusion.outcome_with(result), &mut access);
    }
    Stages::settle(tool, verdict.input(), claim, &conclusion, result, &mut access);
    let reference = reference.map(reference_text);
    let details = EventDetails {
        waived_by: match conclusion.decision {
            _ if conclusion.audited => Mode::Audit,
            Decision::BadOutput | Decision::Exception if is_observed => Mode::Observe,
            _ => Mode::Enforce,
        },
        verdict: output.as_ref(),
        reference: reference.as_ref().and_then(|digits| str::from_utf8(digits).ok()),
        detail: detail.as_deref(),
        ..EventDetails::default()
    };
    if details.waived_by != Mode::Enforce {
        access.count(conclusion.decision, Mode::Enforce);
    }
    access.report(conclusion.decision, &details);
    reply.filter(|_| !is_observed)
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(Admitted { info, claim, .. }) = &mut self.0 {
            let mut access = info.access();
            access.record = claim.take().and_then(|claim| claim.reference());
            access.report(Decision::Cancelled, &EventDetails::default());
        }
    }
}
