//! Stage 8: the right to run a handler, and the end of its call.

use std::borrow::Cow;

use argwall_core::Tool;
use argwall_core::admit::{Conclusion, Decision, Ending, Passage, reference_text};

use super::reply::collect;
use super::visit::{Notes, Party};
use crate::store::Claim;
use crate::{Call, Verdict};

/// The right to run a handler once. Dropping it unfinished records the outcome as unknown, without
/// waiting for the store.
#[derive(Debug)]
#[must_use = "finish it, or its call counts as cancelled"]
pub struct Permit<'a>(Option<Admitted<'a>>);

#[derive(Debug)]
struct Admitted<'a> {
    party: Party<'a>,
    verdict: Verdict<'a>,
    claim: Option<Claim>,
}

const HELD: &str = "only what consumes a permit empties it";

impl<'a> Permit<'a> {
    #[inline]
    pub(super) fn new(party: Party<'a>, verdict: Verdict<'a>, claim: Option<Claim>) -> Self {
        Self(Some(Admitted { party, verdict, claim }))
    }

    #[inline]
    fn admitted(&self) -> &Admitted<'a> {
        self.0.as_ref().expect(HELD)
    }

    /// The JSON text to give the handler. Always use this, not what was sent: repairs and path
    /// guards may have changed it, and the fields that the policy added are gone.
    #[inline]
    pub fn arguments(&self) -> Cow<'_, [u8]> {
        self.verdict().forwarded()
    }

    /// Whether [`arguments`](Self::arguments) are the very bytes that were sent.
    #[inline]
    pub fn is_unchanged(&self) -> bool {
        self.verdict().is_unchanged()
    }

    /// The check's verdict. In audit mode it may be a refusal that was let through.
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
        let Admitted { party, verdict, claim } = self.admitted();
        party.gate.0.store.blocks()
            && (claim.is_some() || verdict.tool().is_some_and(Tool::is_rated))
    }

    /// Whether [`finish`](Self::finish) would replace this result. Nothing is stored or logged.
    pub fn would_replace(&self, result: &[u8]) -> bool {
        let verdict = self.verdict();
        let ending = Ending::Result(result);
        verdict.tool().is_some_and(|tool| judge(verdict, tool, ending).0.replaces_result())
    }

    /// Checks, stores and logs how the handler ended.
    ///
    /// Returns the JSON of a tool result to send in place of what the handler gave: always for a
    /// `ToolError`, an exception or a cancellation, and for a result only if it is bad.
    #[must_use = "it replaces the handler's result"]
    pub fn finish(mut self, ending: Ending<'_>) -> Option<String> {
        let Admitted { party, verdict, claim } = self.0.as_mut().expect(HELD);
        let reply =
            verdict.tool().and_then(|tool| conclude(party, verdict, tool, claim.take(), ending));
        self.0 = None;
        reply
    }

    /// The same permit, borrowing nothing, so that it can go to another task or thread.
    pub fn into_owned(mut self) -> Permit<'static> {
        let Admitted { party, verdict, claim } = self.0.take().expect(HELD);
        Permit::new(party.into_owned(), verdict.into_owned(), claim)
    }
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
        let call = Call::new("", json);
        let step = verdict.guard().start_tool(schema, call, |check, context| check.run(context));
        output.insert(step.without_records()).is_ok()
    });
    (conclusion, output)
}

#[inline]
fn conclude<'a>(
    party: &Party<'_>,
    verdict: &'a Verdict<'_>,
    tool: Tool<'a>,
    claim: Option<Claim>,
    ending: Ending<'a>,
) -> Option<String> {
    let mut visit = party.visit(true);
    let (conclusion, output) = judge(verdict, tool, ending);
    let (reference, detail) = match ending {
        Ending::Exception(text) => (Some(visit.gate.events.new_reference()), Some(text.into())),
        Ending::ServerError(code) => (None, Some(Cow::Owned(format!("JSON-RPC error {code}")))),
        _ => (None, conclusion.fault().map(Cow::Borrowed)),
    };
    let reply = conclusion.replaces_result().then(|| {
        let mismatch = output.as_ref().map_or("", Verdict::message).as_bytes();
        collect(|out| conclusion.write_reply(ending, mismatch, reference.unwrap_or(0), out))
    });
    let result = match (&reply, ending) {
        (Some(reply), _) => Some(reply.as_bytes()),
        (None, Ending::Result(result)) => Some(result),
        (None, _) => None,
    };
    Passage::settle(tool, verdict.input(), claim, &conclusion, result, &mut visit);
    let reference = reference.map(reference_text);
    let notes = Notes {
        audited: conclusion.audited,
        verdict: output.as_ref(),
        reference: reference.as_ref().and_then(|digits| str::from_utf8(digits).ok()),
        detail: detail.as_deref(),
        objection: None,
    };
    visit.report(conclusion.decision, &notes);
    reply
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(Admitted { party, claim, .. }) = &mut self.0 {
            *claim = None;
            party.visit(true).report(Decision::Cancelled, &Notes::default());
        }
    }
}
