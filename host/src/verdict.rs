//! The answer to one call.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use argwall_core::admit::Objection;
use argwall_core::image::layout::Ref;
use argwall_core::{Buffer, Check, Kind, ObservedRule, Problem, Tool, reply};

use crate::Guard;
use crate::known_records::KnownRecords;
use crate::workspace::PooledWorkspace;

/// Whether a call may go to its handler: with which arguments, or else why not.
#[must_use]
pub struct Verdict<'a> {
    guard: Cow<'a, Guard>,
    place: Ref,
    input: Cow<'a, [u8]>,
    kind: Option<Kind>,
    /// None for a call that was accepted as sent, in one pass.
    lease: Option<PooledWorkspace>,
    /// For a tool whose converted values are checked too, once a record has been asked for.
    pub(crate) known_records: Option<Box<KnownRecords>>,
}

impl<'a> Verdict<'a> {
    #[inline]
    pub(crate) fn accepted(guard: &'a Guard, tool: Tool<'_>, input: &'a [u8]) -> Self {
        Self {
            guard: Cow::Borrowed(guard),
            place: tool.place(),
            input: input.into(),
            kind: None,
            lease: None,
            known_records: None,
        }
    }

    /// The verdict of the check that `lease` holds, still without its text.
    #[inline]
    pub(crate) fn checked(
        guard: &'a Guard,
        tool: Tool<'_>,
        input: &'a [u8],
        lease: PooledWorkspace,
    ) -> Self {
        let kind = lease.parked.as_ref().map_or(Some(Kind::Unavailable), |parked| parked.kind());
        Self { kind, lease: Some(lease), ..Self::accepted(guard, tool, input) }
    }

    /// A refusal that the core's check had no part in.
    pub(crate) fn refused(
        guard: &'a Guard,
        kind: Kind,
        write: impl FnOnce(&mut Buffer<'_>),
    ) -> Self {
        let mut verdict = Self {
            guard: Cow::Borrowed(guard),
            place: Ref::NONE,
            input: Cow::Borrowed(&[]),
            kind: None,
            lease: None,
            known_records: None,
        };
        verdict.refuse(kind, write);
        verdict
    }

    /// A refusal that is still to be given its words, of a call that no guard has seen.
    pub(crate) fn unchecked(input: &'a [u8]) -> Self {
        static NO_TOOLS: LazyLock<Guard> = LazyLock::new(|| Guard::of(Vec::new(), Vec::new()));
        Self { input: input.into(), ..Self::refused(&NO_TOOLS, Kind::Unavailable, |_| {}) }
    }

    /// The same verdict, holding on to its guard. `input` is the one that it was made from.
    #[inline]
    pub(crate) fn borrowing_only(self, input: &[u8]) -> Verdict<'_> {
        let Self { guard, place, kind, lease, known_records, .. } = self;
        Verdict {
            guard: Cow::Owned(guard.into_owned()),
            place,
            input: input.into(),
            kind,
            lease,
            known_records,
        }
    }

    #[inline]
    pub(crate) fn guard(&self) -> &Guard {
        &self.guard
    }

    #[inline]
    pub(crate) fn tool(&self) -> Option<Tool<'_>> {
        self.place.is_some().then(|| Tool::at(self.guard.image(), self.place).ok())?
    }

    #[inline]
    pub(crate) fn input(&self) -> &[u8] {
        &self.input
    }

    /// Turns it into the refusal that `objection` calls for.
    pub(crate) fn object(&mut self, objection: Objection) {
        let mut lease = self.lease.take().unwrap_or_else(|| PooledWorkspace::new(0));
        lease.write_message(|_, out| objection.write_message(self.tool(), out));
        lease.parked = None;
        (self.kind, self.lease) = (Some(objection.kind()), Some(lease));
    }

    /// Adds to a refusal's message.
    pub(crate) fn extend_message(&mut self, write: impl FnOnce(&mut Buffer<'_>)) {
        if let Some(lease) = &mut self.lease {
            lease.extend_message(write);
        }
    }

    /// Turns it into a refusal with no problems.
    pub(crate) fn refuse(&mut self, kind: Kind, write: impl FnOnce(&mut Buffer<'_>)) {
        let lease = self.lease.get_or_insert_with(|| PooledWorkspace::new(0));
        lease.write_message(|_, out| write(out));
        (self.kind, lease.parked) = (Some(kind), None);
    }

    #[inline]
    pub(crate) fn advance<T>(
        &mut self,
        work: impl FnOnce(Tool<'_>, &mut Check<'_>) -> T,
    ) -> Option<T> {
        let workspace = self.lease.as_deref_mut()?;
        let tool = Tool::at(self.guard.image(), self.place).ok()?;
        let parked = workspace.parked.as_mut()?;
        let mut check = Check::resume(parked, tool, &self.input, &mut workspace.memory);
        let result = work(tool, &mut check);
        *parked = check.park();
        self.kind = parked.kind();
        Some(result)
    }

    /// The same verdict, with its message written.
    #[inline]
    pub(crate) fn explained(mut self) -> Self {
        if self.kind.is_some()
            && let (Some(lease), Ok(tool)) =
                (&mut self.lease, Tool::at(self.guard.image(), self.place))
            && let Some(parked) = lease.parked
        {
            lease.write_message(|memory, out| {
                argwall_core::Verdict::of(&parked, tool, &self.input, memory).write_message(out)
            });
        }
        self
    }

    /// The core's view of the check, unless the call was settled without one.
    #[inline]
    pub fn core(&self) -> Option<argwall_core::Verdict<'_>> {
        let (lease, tool) = (self.lease.as_ref()?, Tool::at(self.guard.image(), self.place).ok()?);
        Some(argwall_core::Verdict::of(lease.parked.as_ref()?, tool, &self.input, &lease.memory))
    }

    /// Whether the call may go to its handler.
    #[inline]
    pub fn is_ok(&self) -> bool {
        self.kind.is_none()
    }

    /// Why the call is refused, if it is.
    #[inline]
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    /// The text for the model, of at most 2,048 bytes; empty if the call is accepted.
    pub fn message(&self) -> &str {
        self.lease.as_ref().map_or("", |lease| lease.message())
    }

    /// The distinct faults behind an `invalid`, `denied` or `not_found` verdict.
    pub fn problems(&self) -> impl Iterator<Item = Problem<'_>> + Clone {
        self.core().into_iter().flat_map(|verdict| verdict.problems())
    }

    /// The rules that would have refused the call, had their own mode been `enforce`.
    pub fn observed_rules(&self) -> impl Iterator<Item = ObservedRule<'_>> + Clone {
        self.core().into_iter().flat_map(|verdict| verdict.observed_rules())
    }

    /// What the call spends from each of its tool's budgets, in the order of [`Tool::spends`].
    pub fn amounts(&self) -> impl Iterator<Item = u64> + Clone + use<> {
        self.core().map(|verdict| verdict.amounts()).into_iter().flatten()
    }

    /// Whether the tool's `approval` applies to the call.
    pub fn needs_approval(&self) -> bool {
        self.core().is_some_and(|verdict| verdict.needs_approval())
    }

    /// Whether the refusal holds whatever the tool's mode: a rule with `mode = "enforce"` failed,
    /// or the check stopped before it could run.
    pub fn is_binding(&self) -> bool {
        self.core().is_some_and(|verdict| verdict.is_binding())
    }

    /// Whether the handler would get the very bytes that were sent.
    #[inline]
    pub fn is_unchanged(&self) -> bool {
        self.lease
            .as_ref()
            .and_then(|lease| lease.parked.as_ref())
            .is_none_or(|parked| parked.is_unchanged())
    }

    /// The JSON text to give the handler, if the call is accepted. Always use this, not what was
    /// sent: repairs and path guards may have changed it.
    pub fn arguments(&self) -> Option<Cow<'_, [u8]>> {
        self.is_ok().then(|| self.forwarded())
    }

    pub(crate) fn forwarded(&self) -> Cow<'_, [u8]> {
        let Some(verdict) = self.core().filter(|_| !self.is_unchanged()) else {
            return Cow::Borrowed(&self.input);
        };
        let mut text = Vec::with_capacity(self.input.len());
        verdict.write_arguments(&mut |piece: &[u8]| text.extend_from_slice(piece));
        text.into()
    }

    /// The JSON of the MCP tool result that tells the model of a refusal.
    pub fn result(&self) -> Option<String> {
        let mut room = [0; reply::TOOL_ERROR_BYTES];
        let length =
            self.kind.and_then(|_| reply::write_tool_error(self.message(), &mut room).ok())?;
        Some(String::from_utf8_lossy(&room[..length]).into_owned())
    }

    /// Appends `{"ok":true,"arguments":…}` or `{"ok":false,"kind":…,"message":…,"problems":[…]}`,
    /// on one line.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        let Some(kind) = self.kind else {
            out.extend_from_slice(br#"{"ok":true,"arguments":"#);
            // In JSON text, a raw line break can only be white space.
            let arguments = self.forwarded();
            if arguments.contains(&b'\n') || arguments.contains(&b'\r') {
                out.extend(arguments.iter().filter(|byte| !matches!(byte, b'\n' | b'\r')));
            } else {
                out.extend_from_slice(&arguments);
            }
            return out.push(b'}');
        };
        // Not a resize, which a build for size does byte by byte.
        let mut room = vec![0; reply::refusal_bytes(self.problems().count())];
        let length = reply::write_refusal(kind, self.message(), self.problems(), &mut room);
        out.extend_from_slice(&room[..length.expect("the room is enough for any refusal")]);
    }

    /// The same verdict, borrowing nothing.
    pub fn into_owned(self) -> Verdict<'static> {
        let Self { guard, place, input, kind, lease, known_records } = self;
        Verdict {
            guard: Cow::Owned(guard.into_owned()),
            place,
            input: Cow::Owned(input.into_owned()),
            kind,
            lease,
            known_records,
        }
    }
}

/// Arguments are left out, since they may hold secrets.
impl fmt::Debug for Verdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verdict")
            .field("kind", &self.kind)
            .field("message", &self.message())
            .finish_non_exhaustive()
    }
}
