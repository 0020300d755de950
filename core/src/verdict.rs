//! The outcome of a check, and the ways to read it.

use crate::eval::Declaration;
use crate::image::Tool;
use crate::json::{Json, TokenId, Value, mark, write};
use crate::memory::take;
use crate::policy_state::PolicyState;
use crate::problem::{Code, ProblemRecord};
use crate::stage::{Parked, Refusal, Stage};
use crate::{Limit, Sink};

/// Why a call did not reach its handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// No tool has that name.
    UnknownTool,
    /// The caller may not make this call.
    Denied,
    /// The arguments are not strict JSON.
    Malformed,
    /// The arguments are too large, too deep or too costly to check.
    Limit,
    /// The arguments break the schema, a guard or a rule.
    Invalid,
    /// A record that the call names is missing, or not the caller's to see.
    NotFound,
    /// The idempotency key is in use.
    Conflict,
    /// The caller has made too many calls.
    RateLimited,
    /// The check itself could not be made.
    Unavailable,
}

impl Kind {
    /// The stable name that verdicts and events use.
    pub fn name(self) -> &'static str {
        match self {
            Self::UnknownTool => "unknown_tool",
            Self::Denied => "denied",
            Self::Malformed => "malformed",
            Self::Limit => "limit",
            Self::Invalid => "invalid",
            Self::NotFound => "not_found",
            Self::Conflict => "conflict",
            Self::RateLimited => "rate_limited",
            Self::Unavailable => "unavailable",
        }
    }
}

impl Parked {
    /// Why the call is refused, or `None` if it is accepted. An unfinished check is a refusal.
    #[inline]
    pub fn kind(&self) -> Option<Kind> {
        self.stage.kind()
    }

    /// Whether the handler gets the very bytes that were sent.
    #[inline]
    pub fn is_unchanged(&self) -> bool {
        !self.edited
    }
}

impl Stage {
    #[inline]
    fn kind(self) -> Option<Kind> {
        Some(match self {
            Self::Accepted => return None,
            Self::Refused(Refusal::Closed) => Kind::Denied,
            Self::Refused(Refusal::Malformed(..)) => Kind::Malformed,
            Self::Refused(Refusal::Uncompiled | Refusal::Limit(Limit::Image)) => Kind::Unavailable,
            Self::Refused(Refusal::Limit(_)) => Kind::Limit,
            Self::Refused(Refusal::Invalid) => Kind::Invalid,
            #[cfg(feature = "rules")]
            Self::Refused(Refusal::Denied) => Kind::Denied,
            #[cfg(feature = "rules")]
            Self::Refused(Refusal::NotFound) => Kind::NotFound,
            Self::Start | Self::Authorized | Self::Lookups => Kind::Unavailable,
        })
    }
}

/// A view of a finished check.
#[derive(Clone, Copy, Debug)]
pub struct Verdict<'a> {
    pub(crate) tool: Tool<'a>,
    pub(crate) json: Json<'a>,
    pub(crate) stage: Stage,
    pub(crate) records: &'a [ProblemRecord],
    pub(crate) more: u32,
    pub(crate) declarations: &'a [Declaration],
    edited: bool,
    steps_left: u64,
    pub(crate) policy_state: PolicyState,
}

impl<'a> Verdict<'a> {
    /// The verdict of a parked check, with the tool, input and memory that it had.
    pub fn of(parked: &Parked, tool: Tool<'a>, input: &'a [u8], mut memory: &'a [u32]) -> Self {
        let (layout, memory) = (parked.layout, &mut memory);
        let (tokens, arena) = (take(memory, layout.tokens), take(memory, layout.arena));
        let json = Json { input, image: tool.image.bytes, tokens, arena };
        Self::new(
            parked,
            tool,
            json,
            take(memory, layout.problems),
            take(memory, layout.declarations),
        )
    }

    #[inline]
    pub(crate) fn new(
        parked: &Parked,
        tool: Tool<'a>,
        json: Json<'a>,
        records: &'a [ProblemRecord],
        declarations: &'a [Declaration],
    ) -> Self {
        let Parked { stage, edited, steps_left, policy_state, .. } = *parked;
        let has_problems =
            matches!(stage.kind(), Some(Kind::Invalid | Kind::Denied | Kind::NotFound));
        let (len, more) = if has_problems { parked.problems } else { (0, 0) };
        let records = records.get(..len).unwrap_or_default();
        let declarations = declarations.get(..parked.declarations).unwrap_or_default();
        Self { tool, json, stage, records, more, declarations, edited, steps_left, policy_state }
    }

    /// The verdict of a call that no [`Check`](crate::Check) has seen.
    #[cfg(feature = "device")]
    #[inline]
    pub(crate) fn of_refusal(tool: Tool<'a>, refusal: Refusal) -> Self {
        let (json, stage, policy_state) =
            (Json::new(&[], &[], &[]), Stage::Refused(refusal), PolicyState::default());
        Self {
            tool,
            json,
            stage,
            records: &[],
            more: 0,
            declarations: &[],
            edited: true,
            steps_left: 0,
            policy_state,
        }
    }

    /// Why the call is refused, or `None` if it is accepted.
    pub fn kind(&self) -> Option<Kind> {
        self.stage.kind()
    }

    /// The steps that the check took. The one-pass check takes none: it is linear by construction.
    pub fn steps(&self) -> u64 {
        let budget = self.tool.limits().steps_for(self.json.input.len());
        budget.saturating_add(self.policy_state.granted_steps()).saturating_sub(self.steps_left)
    }

    /// The arguments, unless they were not parsed. Only those of an accepted call are checked.
    pub fn arguments(&self) -> Option<Value<'a>> {
        (self.has_arguments() && !self.is_partial()).then(|| self.json.root())
    }

    #[inline(always)]
    fn has_arguments(&self) -> bool {
        matches!(self.kind(), None | Some(Kind::Invalid))
    }

    #[inline(always)]
    fn is_partial(&self) -> bool {
        mark::PARTIAL != 0 && self.json.token(TokenId::ROOT).has(mark::PARTIAL)
    }

    /// Writes the JSON text that the handler gets: the bytes sent, unless something was changed.
    pub fn write_arguments(&self, out: &mut impl Sink) {
        match self.has_arguments() {
            true if self.edited => write::value(self.json.root(), out),
            true => out.put(self.json.input),
            false => {}
        }
    }

    /// The distinct problems found, up to [`MAX_PROBLEMS`](crate::MAX_PROBLEMS).
    pub fn problems(&self) -> impl ExactSizeIterator<Item = Problem<'a>> + Clone + use<'a> {
        let verdict = *self;
        self.records.iter().map(move |record| Problem { verdict, record })
    }
}

/// One fault of a call.
#[derive(Clone, Copy, Debug)]
pub struct Problem<'a> {
    pub(crate) verdict: Verdict<'a>,
    pub(crate) record: &'a ProblemRecord,
}

impl Problem<'_> {
    /// What kind of fault it is.
    pub fn code(&self) -> Code {
        self.record.code()
    }

    /// How many items have this same fault. The path is that of the first.
    pub fn count(&self) -> u32 {
        self.record.count
    }
}
